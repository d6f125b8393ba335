"""What the tables say, in the few sentences that a page opens with."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from whenwhere.base.errors import counted
from whenwhere.report import person_findings as of_person
from whenwhere.report import prediction, privacy, zones
from whenwhere.report.attention import Item, Problem, items
from whenwhere.report.built_tables import Tables
from whenwhere.report.location_names import location_labels
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.load.outlook import OUTLOOK_WEEKS

ATTENTION = "Needs attention"
_MAX_FINDINGS = 6
_MIN_PEAK = 1.05
_ANOMALIES = {"drop": "drop", "surge": "surge", "feed": "fault of the feed"}


def findings(tables: Tables, problems: Sequence[Problem] = ()) -> pl.DataFrame:
    """Returns the table `report`: the findings, `problems`, and what else needs attention."""
    topics: dict[str, Iterable[str]]
    if (user_id := tables.sole_user) is not None:
        topics = {"Diaries": of_person.sentences(tables, user_id)}
    elif tables.has_usage_log:
        topics = {
            "Load": _load_findings(tables),
            "Capacity": _capacity_findings(tables),
            zones.TITLE: zones.sentences(tables),
            **_usage_topics(tables),
            "Diaries": _diary_findings(tables),
        }
    else:
        topics = {"Diaries": _diary_findings(tables), **_usage_topics(tables)}
    return _table(topics, items(tables, problems))


def person_findings(tables: Tables, user_id: str) -> pl.DataFrame:
    """Returns up to six findings for one person's page, in the columns of the table `report`."""
    return _table({"Diaries": of_person.sentences(tables, user_id)}, [])


def _table(topics: Mapping[str, Iterable[str]], attention: Sequence[Item]) -> pl.DataFrame:
    """Numbers the findings and warnings. Each topic gets one, and more while there is room."""
    schema = {"topic": pl.String, "sentence": pl.String}
    rows = [(topic, text) for topic, sentences in topics.items() for text in sentences if text]
    turn = pl.int_range(pl.len()).over("topic")
    found = pl.DataFrame(rows, schema, orient="row").with_columns(turn=turn)
    has_room = pl.col("turn").rank("ordinal") <= _MAX_FINDINGS
    chosen = found.filter(has_room | (pl.col("turn") == 0)).drop("turn")
    rows_with_links = [(ATTENTION, *item) for item in attention]
    urgent = pl.DataFrame(rows_with_links, schema | {"link": pl.String}, orient="row")
    return pl.concat([chosen, urgent], how="diagonal").with_row_index("number")


def _usage_topics(tables: Tables) -> dict[str, Iterable[str]]:
    return {
        "Flows": _flow_findings(tables),
        "Patterns": _pattern_findings(tables),
        "Prediction": [prediction.advice(tables)] if tables.has("prediction_scores") else [],
        "Synthetic traces": [privacy.advice(tables)],
    }


def _load_findings(tables: Tables) -> Iterator[str]:
    if not (span := tables.load_span):
        return
    hours = tables.typical_hours
    locations = hours.group_by("location_id").agg(pl.sum("total")).sort("total", "location_id")
    if total := locations["total"].sum():
        slots = hours.group_by("slot").agg(pl.sum("amount")).sort("amount", "slot")
        slot, peak = slots.row(-1)
        times = peak * int(tables.slots["bins"].sum()) / total
        if tables.bin_minutes < MINUTES_PER_DAY and times >= _MIN_PEAK:
            when = f"{_hour(tables, slot % 24)} {'at weekends' if slot >= 24 else 'on weekdays'}"
            yield f"Load peaks {when}, at {times:.1f} times its average."
        location, amount = locations.row(-1)
        label = location_labels(tables, [location])[location]
        digits = 1 if amount >= total / 100 else 3
        yield f"The busiest location, {label}, has {amount / total:.{digits}%} of the load."
    if tables.has("load_forecast_scores"):
        scores = tables.read("load_forecast_scores").filter(measure=span["measure"])
        squares = scores.select((pl.col("error", "last_week_error") ** 2 * pl.col("bins")).sum())
        own, simple = squares.row(0)
        if simple:
            change = (own / simple) ** 0.5 - 1
            yield (
                f"Tried on the log's last {counted(len(scores), 'day')}, the "
                f"forecast's error was {abs(change):.0%} "
                f"{'smaller' if change < 0 else 'larger'} than that of repeating the week before."
            )
    if tables.has("load_anomalies"):
        spans = _anomaly_counts(tables)
        yield f"The log has {spans}." if spans else "No drop or surge was found."
    yield (
        f"The log covers {counted(span['locations'], 'location')}, from {span['first_date']} to "
        f"{span['last_date']}{'' if tables.has('usage_records') else ', and names no users'}."
    )


def _capacity_findings(tables: Tables) -> Iterator[str]:
    if not (tables.load_span and len(known := tables.capacities)):
        return
    over = known.filter("is_over")
    of_known = f"Of {counted(len(known), 'location')} with a capacity"
    if over.is_empty():
        yield f"{of_known}, none should pass it in the next {OUTLOOK_WEEKS} weeks."
        return
    location, week = over.select("location_id", "week_start").row(0)
    yield (
        f"{of_known}, {len(over):,} may pass it in the next {OUTLOOK_WEEKS} weeks. The first is "
        f"{location_labels(tables, [location])[location]}, in the week of {week}."
    )


def _hour(tables: Tables, hour: int) -> str:
    """Words an hour of the day as `at 08:00` or, if bins are longer, as the span of its bin."""
    if tables.bin_minutes <= 60:
        return f"at {hour:02}:00"
    bin_hours = tables.bin_minutes / 60
    start = math.ceil(60 * hour / tables.bin_minutes) * bin_hours
    return f"from {of_person.clock(start)} to {of_person.clock(start + bin_hours)}"


def _anomaly_counts(tables: Tables) -> str:
    """Words the counts of anomalies, such as `2 drops and 1 surge`."""
    counts = tables.ask("load/anomaly_counts").rows()
    words = {kind: _ANOMALIES[kind].partition(" ") for kind, _ in counts}
    parts = [counted(n, words[kind][0]) + "".join(words[kind][1:]) for kind, n in counts if n]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _flow_findings(tables: Tables) -> Iterator[str]:
    if tables.has_usage_log and tables.has("location_flows", "hourly_flows"):
        for row in tables.ask("load/largest_flow").to_dicts():
            # Stays are in half hours whatever the bins, but a daily log may have no times of day.
            when = f"People move most at {row['busiest_hour']:02}:00. "
            ends = row["origin_id"], row["destination_id"]
            origin, destination = map(location_labels(tables, ends).get, ends)
            yield (
                f"{when if tables.bin_minutes < MINUTES_PER_DAY else ''}The largest flow, of "
                f"{counted(row['moves'], 'move')}, is from {origin} to {destination}."
            )


def _pattern_findings(tables: Tables) -> Iterator[str]:
    if tables.has("pattern_profiles"):
        patterns = tables.patterns.sort("share", descending=True, maintain_order=True)
        for row in patterns.head(1).to_dicts():
            yield (
                f"Phone use falls into {counted(len(patterns), 'pattern')}. The largest, "
                f"“{row['name']}”, holds {row['share']:.0%} of records."
            )


def _diary_findings(tables: Tables) -> Iterator[str]:
    if not tables.has_diaries:
        return
    size = tables.ask("study/size").row(0, named=True)
    if not size["users"]:
        yield "The lifelog has no readings. See what became of its rows."
        return
    yield (
        f"The diaries of {counted(size['users'], 'user')} have {counted(size['stays'], 'stay')} at "
        f"{counted(size['places'], 'place')}, {counted(size['trips'], 'trip')} and "
        f"{counted(size['routines'], 'routine')}."
    )
    if tables.attendance:
        people = tables.attendance.people
        share = int(people["days_with_readings"].sum()) / int(people["days"].sum())
        yield f"Phones sent something on {share:.0%} of the days on which people were enrolled."
    if size["nights_at_home"]:
        yield f"{size['nights_at_home']:.0%} of the observed nights were spent at home."
    if size["unusual_share"] is not None:
        yield f"{size['unusual_share']:.1%} of the stays and trips were unusual for their person."
    if size["known_share"] is not None:
        yield f"The diaries say where people were for {size['known_share']:.0%} of their time."
