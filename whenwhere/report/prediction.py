"""The section on prediction: whether to use it, and how every model scores."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from whenwhere.report import usage_charts
from whenwhere.report.blocks import Block, Details, Grid, Section, Sentences, Terms
from whenwhere.report.built_tables import Tables

MODELS = {
    "best": "whenwhere's default. It weighs many kinds of evidence, such as habits, the latest "
    "records and what other people do.",
    "paper": "The mixture of usage patterns, as Wang et al. (2019) published it.",
    "own_frequencies": "Each person's favourite: what they use most, whatever the time.",
    "habits": "What each person uses most at about that hour, on that type of day.",
    "repeat_previous": "The same as in the person's previous record.",
    "hmm": "A hidden Markov model: a person passes through a few states, each with its locations.",
    "pred": "How often the person goes to each location, and whether there was time to get there.",
    "nn": "A small neural network for each person, on the previous item and the hour.",
    "law": "A Lévy flight: short moves from the previous location are likelier than long ones.",
    "single": "The paper's model, fitted to each person alone.",
    "mm": "A Markov chain: the app that tends to follow the previous one.",
    "nb": "Naive Bayes, which takes the location, the hour and the previous app as separate clues.",
    "rf": "A random forest, which is a vote of 40 decision trees on those clues.",
    "tan": "Tree-augmented naive Bayes, which lets each of those clues depend on one other.",
    "mf": "Most frequent: the paper's name for each person's favourite app.",
}
_TRAITS = {
    "records": "How many time bins a person has any use in.",
    "entropy": "How evenly a person's use is spread over locations or apps.",
    "missing ratio": "The share of time bins in which a person has no use.",
    "apps": "How many different apps a person uses.",
}


def section(tables: Tables) -> Section:
    """Returns the section on prediction, which is empty without scores."""
    if not tables.has("prediction_breakdown", "prediction_calibration"):
        return Section("Prediction", [])
    return Section("Prediction", [*_section_blocks(tables)], advice(tables))


def advice(tables: Tables) -> str:
    """Says whether the predictions beat the simplest rule, as far as their 95% interval tells."""
    scores = tables.ask("prediction")
    if scores.is_empty():
        return "Do not rely on the predictions yet: the log is too short to score them."
    row = scores.row(0, named=True)
    when = "of tomorrow's" if row["split"] == "day_ahead" else "of a person's next"
    facts = (
        f"the first guess {when} {_target_text(row)} is right {row['best']:.0%} of the time, "
        f"against {row['simple']:.0%} for simply counting what each person usually does"
    )
    if row["best_low"] is not None and row["best_low"] > row["simple"]:
        return f"Use the predictions: {facts}."
    if row["best_high"] is not None and row["best_high"] < row["simple"]:
        return f"Use a simple count, and not the predictions: {facts}."
    return f"Use the predictions or a simple count, since this log proves neither better: {facts}."


def _target_text(row: Mapping[str, Any]) -> str:
    """Words what was guessed, with the clue that makes its score higher than a forecast's."""
    return f"{row['target']}, given the {row['given']}," if row["given"] else str(row["target"])


def _section_blocks(tables: Tables) -> Iterator[Block]:
    splits = {
        "day_ahead": "On the log's last dates, given only who and when",
        "forward": "On each person's latest records, knowing those before",
    }
    yield Sentences(
        "The default model's first guess",
        [
            f"{splits[row['split']]}, the {_target_text(row)} is right for {row['best']:.0%} of "
            f"uses. The paper's model gets {row['paper']:.0%}, and simple counts get "
            f"{row['simple']:.0%}."
            for row in tables.ask("prediction").to_dicts()
        ],
    )
    scores = tables.read("prediction_scores")
    forward = scores.filter(split="forward")
    scored = forward.drop_nulls("top1")["model"]
    yield usage_charts.scores(scores, "top1")
    yield Terms({name: meaning for name, meaning in MODELS.items() if name in scored})
    unscored = forward.drop_nulls("reason").unique(["model", "reason"], maintain_order=True)
    what = pl.col("model").replace_strict(MODELS)
    yield Details(
        "How sure the guesses are, and for whom they work",
        [
            usage_charts.scores(scores, "log_loss"),
            usage_charts.breakdown(tables.read("prediction_breakdown")),
            Terms(_TRAITS if len(scored) else {}),
            usage_charts.calibration(tables.read("prediction_calibration")),
            Grid("Not scored", unscored.select("model", what.alias("what_it_is"), "reason")),
        ],
    )
