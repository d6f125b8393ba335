"""Fits the classifier of travel modes, and scores it on diaries that it has not seen.

    python fitting/travel_modes.py utrecht-diaries.csv.gz mobilitynet.csv.gz

Both files have `user_id`, `latitude`, `longitude` and `mode`. The first has an ISO `timestamp`.
The second has `time` in Unix seconds, `accuracy_m` and `route`. docs/travel-modes.md credits them.
"""

import argparse
import json
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from invented_trips import invent_diaries
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.neural_network import MLPClassifier

from whenwhere.api.readings import as_actions
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.legs.classifier import FITTED_MODES, Classifier, scaled
from whenwhere.lifelog.legs.cutting import cut_legs
from whenwhere.lifelog.legs.features import describe_motion
from whenwhere.lifelog.legs.modes import IS_SEEN
from whenwhere.lifelog.legs.steps import list_steps

PARAMETERS = Path(__file__).parents[1] / "whenwhere/lifelog/legs/travel_modes.json"
CREDIT = (
    "Fitted by fitting/travel_modes.py on the travel diaries of Statistics Netherlands and Utrecht "
    "University (EUPL-1.2), and on MobilityNet (Shankari et al. 2020, BSD-3-Clause)."
)
WORDS = {
    "walk": ["walk", "walking"],
    "cycle": ["bike", "bicycling", "e_bike"],
    "road": ["bus", "car"],
    "rail": ["train", "metro", "tram", "subway", "light_rail"],
}
THINNINGS_S, SCORED_THINNINGS_S = (1, 5, 30, 45, 60, 90, 150), (1, 60)
NETWORKS, UNITS, PENALTY, DRAWS = 4, 16, 1.2, 30_000
MODE_WEIGHTS = {"cycle": 1.5}  # it is on the fewest routes, and lies between the others
RUN_M_PER_S, RUN_WEIGHT = 2.5, 0.5
INVENTED_JOURNEYS = 300
SET_WEIGHTS = {"utrecht": 1.6, "mobilitynet": 2.5, "invented": 1.5}


class Sample(NamedTuple):
    """One set at one thinning. `examples` has features, `truth`, `set`, `group`, `minutes`."""

    name: str
    every_s: int
    fixes: pl.DataFrame
    actions: pl.DataFrame
    events: pl.DataFrame
    examples: pl.DataFrame


def read_diaries(path: Path) -> pl.DataFrame:
    """Fixes in order, with their `truth`. A `group` is a route, or else the whole set."""
    rows = pl.read_csv(path, infer_schema=False)
    modes = {word: mode for mode, words in WORDS.items() for word in words}
    if "timestamp" in rows:
        time = pl.col("timestamp").str.to_datetime("%FT%TZ")
    else:
        time = pl.from_epoch(pl.col("time").cast(pl.Int64))
    return rows.select(
        "user_id",
        pl.col("^(latitude|longitude|accuracy_m)$").cast(pl.Float64),
        time=time.dt.replace_time_zone("UTC"),
        truth=pl.col("mode").str.to_lowercase().replace_strict(modes, default=None),
        group="route" if "route" in rows else pl.lit(path.name),
    ).sort("user_id", "time", maintain_order=True)


def thinned(fixes: pl.DataFrame, every_s: int) -> pl.DataFrame:
    """The first fix in each span of that length."""
    return fixes.filter(
        (pl.col("time").dt.epoch("s") // every_s).is_first_distinct().over("user_id")
    )


def sample(name: str, fixes: pl.DataFrame, every_s: int) -> Sample:
    """The steps of the trips that the default method finds, with the label at their middle."""
    readings = thinned(fixes, every_s).drop("truth", "group")
    actions, _ = as_actions(readings, "UTC", False)
    events = detect_events(actions)
    trips, steps = list_steps(actions.lazy(), events)
    labels = fixes.select("user_id", "truth", "group", at_us=pl.col("time").dt.epoch("us"))
    middles = steps.select(
        is_seen=IS_SEEN,
        set=pl.lit(name),
        user_id=trips["user_id"].gather(steps["trip"]),
        at_us=(pl.col("time_us") + pl.col("until_us")) // 2,
        minutes=pl.col("step_s") / 60,
    ).join_asof(labels, on="at_us", by="user_id", check_sortedness=False)
    examples = describe_motion(steps).hstack(middles).filter("is_seen")
    examples = examples.drop("is_seen", "user_id", "at_us").drop_nulls("truth")
    return Sample(name, every_s, fixes, actions, events, examples)


def fit(examples: pl.DataFrame) -> Classifier:
    """The mean of a few penalised networks, each fitted on a draw of the examples.

    Each set has a fixed share of a draw. Within it, a mode on a route counts by the root of its
    minutes, so that long rides on one line do not outweigh all else.
    """
    features = examples.drop("truth", "group", "set", "minutes")
    ranges = {c.name: np.quantile(c, [0.005, 0.995]).round(2).tolist() for c in features}
    inputs = scaled(features, ranges)
    truth = examples["truth"].cast(pl.Enum(FITTED_MODES)).to_physical().to_numpy()
    weight = pl.col("minutes") / pl.col("minutes").sum().over("group", "truth").sqrt()
    # Runs are labelled as walks, and in most people's days are much rarer than slow bicycles.
    is_run = (pl.col("truth") == "walk") & (pl.col("log_speed") > np.log1p(RUN_M_PER_S))
    weight *= pl.col("truth").replace_strict(MODE_WEIGHTS, default=1.0)
    weight *= pl.when(is_run).then(RUN_WEIGHT).otherwise(1)
    share = pl.col("set").replace_strict(SET_WEIGHTS)
    chance = examples.with_columns(w=weight).select(
        share * pl.col("w") / pl.col("w").sum().over("set")
    )
    chance = chance.to_series().to_numpy()
    hidden, output, bias = [], [], 0
    for seed in range(NETWORKS):
        drawn = np.random.default_rng(seed).choice(len(chance), DRAWS, p=chance / chance.sum())
        network = MLPClassifier(
            (UNITS,), "tanh", solver="lbfgs", alpha=PENALTY, max_iter=300, random_state=seed
        )
        # Stopping early is part of the penalty.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(inputs[drawn], truth[drawn])
        hidden.append(np.vstack([network.coefs_[0], network.intercepts_[0]]))
        output.append(network.coefs_[1] / NETWORKS)
        bias += network.intercepts_[1] / NETWORKS
    layers = np.hstack(hidden), np.vstack([*output, bias])
    return Classifier(ranges, *(layer.T.round(3).tolist() for layer in layers))


def judged(one: Sample, classifier: Classifier) -> pl.DataFrame:
    """Each labelled minute, with the `mode` of its leg, or `none` within a stay."""
    legs = cut_legs(one.actions, one.events, classifier=classifier)
    minutes = thinned(one.fixes, 60).drop_nulls("truth")
    return minutes.join_asof(
        legs, left_on="time", right_on="start_time", by="user_id", check_sortedness=False
    ).with_columns(
        mode=pl.when(pl.col("time") <= pl.col("end_time")).then("mode").otherwise(pl.lit("none"))
    )


def mean_f1(minutes: pl.DataFrame) -> str:
    """Of three modes, with road and rail as one, and of four."""
    scores = []
    for merged in ({"rail": "road"}, {}):
        truth, said = (minutes[name].replace(merged) for name in ("truth", "mode"))
        scores.append(f1_score(truth, said, labels=truth.unique().to_list(), average="macro"))
    return "{:.3f} / {:.3f}".format(*scores)


def report(samples: list[Sample], whole: Classifier) -> None:
    """Prints the scores in sample, with each group left out, and with each set left out."""
    examples = pl.concat(one.examples for one in samples)
    real = [one for one in samples if one.name != "invented"]
    groups = {one.name: tuple(one.examples["group"].unique().sort()) for one in real}
    left_out = {*groups.values(), *((group,) for some in groups.values() for group in some)}
    without = {some: fit(examples.filter(~pl.col("group").is_in(some))) for some in left_out}
    for one in real:
        if one.every_s in SCORED_THINNINGS_S:
            own = groups[one.name]
            by_group = pl.concat(judged(one, without[g,]).filter(group=g) for g in own)
            print(
                f"{one.name}, every {one.every_s} s: in sample {mean_f1(judged(one, whole))};",
                f"group left out {mean_f1(by_group)};",
                f"set left out {mean_f1(judged(one, without[own]))}",
            )


def main() -> None:
    """Writes the parameters into the package, and prints the scores."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("utrecht", type=Path)
    parser.add_argument("mobilitynet", type=Path)
    sets = {name: read_diaries(path) for name, path in vars(parser.parse_args()).items()}
    sets["invented"] = invent_diaries(INVENTED_JOURNEYS)
    samples = [sample(name, sets[name], every_s) for name in sets for every_s in THINNINGS_S]
    whole = fit(pl.concat(one.examples for one in samples))
    text = json.dumps({"credit": CREDIT, "modes": FITTED_MODES, **whole._asdict()}, indent=1)
    one_row_a_line = re.sub(r"\[[^][]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    PARAMETERS.write_text(one_row_a_line + "\n")
    report(samples, whole)


if __name__ == "__main__":
    main()
