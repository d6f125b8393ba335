"""What the tables say, in sentences."""

from collections.abc import Callable, Iterator

import polars as pl

from whenwhere.errors import counted
from whenwhere.report.built_tables import Tables
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.private.release_summary import latest_release, name_exposure, totals_so_far

_TRACES = {
    "synthetic_traces": "The private traces",
    "personal_synthetic_traces": "The paper's personal traces",
}


def findings(tables: Tables) -> pl.DataFrame:
    """The table `report`."""
    topics: dict[str, tuple[Callable[[Tables], Iterator[str]], tuple[str, ...]]] = {
        "Patterns": (_patterns, ("pattern_profiles",)),
        "Prediction": (_prediction, ("prediction_scores",)),
        "Synthetic traces": (_traces, ("personal_synthetic_traces",)),
        "Diaries": (_diaries, ("action_contrasts",)),
    }
    if not tables.has("usage_records"):
        topics = {"Load": (_load, ("location_load",))} | topics
    rows = [
        (topic, sentence)
        for topic, (write, needs) in topics.items()
        if tables.has(*needs)
        for sentence in write(tables)
    ]
    schema = {"topic": pl.String, "sentence": pl.String}
    return pl.DataFrame(rows, schema, orient="row").with_row_index("number")


def clock(hour: float) -> str:
    """Writes an hour such as 8.5 as 08:30, wrapping at midnight."""
    return "{:02}:{:02}".format(*divmod(round(hour * 60) % MINUTES_PER_DAY, 60))


def _load(tables: Tables) -> Iterator[str]:
    for row in tables.ask("load_span").to_dicts():
        yield (
            f"The log has totals for {counted(row['locations'], 'location')}, from "
            f"{row['first_date']} to {row['last_date']}. It names no users."
        )
    for row in tables.ask("busiest_locations").head(1).to_dicts():
        yield "The busiest location is {location}. Its peak is at {busiest_hour}.".format(**row)


def _patterns(tables: Tables) -> Iterator[str]:
    patterns = tables.ask("patterns")
    yield f"Phone use falls into {len(patterns)} pattern" + "s" * (len(patterns) > 1) + "."
    for row in patterns.sort("share", descending=True, maintain_order=True).head(3).to_dicts():
        yield f"“{row['name']}” holds {row['share']:.0%} of records."


def _prediction(tables: Tables) -> Iterator[str]:
    sentences = {
        "forward": "The model's first guess of the {target} is right for {best:.0%} of later uses, "
        "against {paper:.0%} for the paper's model and {own_frequencies:.0%} for each "
        "person's favourite.",
        "day_ahead": "Given only who and when, its first guess of the {target} is "
        "right for {best:.0%}, against {habits:.0%} for each person's habits at that hour.",
    }
    for row in tables.ask("prediction").to_dicts():
        yield sentences[row["split"]].format(**row)


def _traces(tables: Tables) -> Iterator[str]:
    """Private traces may be handed out. Personal ones imitate real people, and never may."""
    if not (tables.has("releases") and latest_release(tables.read("releases"), "traces")):
        yield (
            "The private traces and their audit wait for `whenwhere run`, or a run launched in the "
            "UI. Drawing them spends privacy budget, so choose privacy.epsilon first."
        )
        return
    is_audited = tables.has("fidelity_metrics", "privacy_metrics")
    for row in tables.ask("traces").to_dicts() if is_audited else []:
        yield _TRACES[row["traces"]] + (
            " match the log's locations by {locations:.0%}. An attack tells who was in the log "
            "with an AUC of {auc:.2f}, where 0.50 is chance."
        ).format(**row)
    if exposure := name_exposure(totals_so_far(tables.read("releases"))):
        yield f"No traces may be shared. Even {exposure}."
    else:
        yield "Only the private traces may be shared, as the export command writes them."


def _diaries(tables: Tables) -> Iterator[str]:
    for row in tables.ask("events").to_dicts():
        whose = "The diary has" if row["users"] == 1 else "The diaries of {users:,} people have"
        yield (
            whose + " {stays:,} stays at {places:,} places, {trips:,} trips and {routines:,} "
            "routines."
        ).format(**row)
        if row["nights_at_home"]:
            yield f"{row['nights_at_home']:.0%} of the observed nights were spent at home."
    for user_id in tables.ask("people", most=1)["user_id"]:
        for row in tables.ask("routines", user_id=user_id).head(3).to_dicts():
            yield (
                f"{user_id} is {row['doing']} between {clock(row['start_hour'])} and "
                f"{clock(row['end_hour'])}, about {row['times_per_week']:.1f} times a week."
            )
        yield from (f"{user_id}: {text}" for text in contrasts(tables, user_id)[:1])


def contrasts(tables: Tables, user_id: str) -> list[str]:
    """The surest first."""
    return tables.ask("contrasts", user_id=user_id)["description"].to_list()
