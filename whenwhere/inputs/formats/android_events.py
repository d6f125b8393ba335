"""Android's usage events, as Chronicle and LSApp write them: apps come and go, and the screen."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats import known_tables
from whenwhere.inputs.formats.known_tables import PADDING, Match, SensorTable, rejecting, skipping
from whenwhere.inputs.parsing import app_events, dates
from whenwhere.inputs.parsing.stated_zones import to_stated_instants
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.reading import ReadPlan

_FIELDS = ("user_id", "time", "value", "kind")


def _table_of_events(*names: str, **optional: str) -> SensorTable:
    return SensorTable("app", dict(zip(_FIELDS, names, strict=True)), optional)


_TABLES = (
    _table_of_events(
        "participant_id", "event_timestamp", "app_package_name", "interaction_type", zone="timezone"
    ),
    _table_of_events(
        "participant_id", "app_date_logged", "app_full_name", "app_record_type", zone="app_timezone"
    ),
    _table_of_events("user_id", "timestamp", "app_name", "event_type", session="session_id"),
)
# With one of these a table is not raw events: it has places, or its uses are paired already.
_OTHER_LOGS = re.compile(f"lat|.*latitude|location(id)?|{known_tables.TOWER}|.*durationseconds")
_RESUMED, _PAUSED = "resumed", "paused"
# As `app_events.event_word` spells them, each with Android's number.
_KINDS = {
    _RESUMED: "1 movetoforeground activityresumed opened",
    _PAUSED: "2 movetobackground activitypaused closed",
    "on": "15 screeninteractive",
    "off": "16 screennoninteractive 26 deviceshutdown",
    "lock": "17 keyguardshown",
    "unlock": "18 keyguardhidden",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}
# Android pauses and resumes an app at every change between that app's own screens.
_SAME_USE = pl.duration(seconds=1)
_ROWS_AT_ONCE = 500_000
_KIND, _INSTANT = pl.col("kind"), pl.col("instant")


def recognises(path: Path) -> bool:
    """Returns whether a table has the columns of Chronicle, or the columns and words of LSApp."""
    table = known_tables.match(path, _TABLES)
    if table is None or any(_OTHER_LOGS.fullmatch(folded(name)) for name in table.layout.header):
        return False
    is_chronicles = folded(table.layout.header[table.fields["kind"]]) != "eventtype"
    return is_chronicles or _has_words_of_lsapp(path, table)


def _has_words_of_lsapp(path: Path, table: Match) -> bool:
    first = next(filter(len, table.batches(path)), None)
    is_known = app_events.event_word(_KIND) == "opened"
    return first is not None and bool(first.select(is_known.any()).item())


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the uses of apps and the screen's changes in a file of Android's events."""
    # A use's start and end may lie far apart in the file, so it is read whole.
    table = known_tables.match(path, _TABLES, plan.layout.encoding)
    if table is None or (rows := known_tables.read_whole(table.batches(path))) is None:
        return
    texts = pl.col(_FIELDS).cast(pl.String).str.strip_chars(PADDING).str.normalize("NFC")
    rows = rows.with_columns(texts.replace("", None))
    rows = _with_kinds(rows).with_columns(instant=_parse_instants(rows, plan))
    rows = rows.join(_uses(rows), on="line", how="left", maintain_order="left")
    is_app = _KIND.is_in([_RESUMED, _PAUSED])
    # An opening whose time cannot be read is left to be rejected.
    goes_on = _INSTANT.is_not_null() & pl.col("is_use").is_null()
    rows = skipping(rows, (_KIND == _PAUSED) | ((_KIND == _RESUMED) & goes_on))
    rows = rows.with_columns(
        sensor=pl.when(is_app).then(pl.lit("app")).otherwise(pl.lit("screen")),
        value=pl.when(is_app).then("value").otherwise(_KIND),
    )
    rows = rejecting(rows, pl.col("value").is_null(), "value is missing")
    yield from rows.drop("kind", "instant", "is_use").iter_slices(_ROWS_AT_ONCE)


def _with_kinds(rows: pl.DataFrame) -> pl.DataFrame:
    """Turns `kind` into a key of `_KINDS`, skips Android's other events, and rejects the rest."""
    word = app_events.event_word(_KIND).str.strip_prefix("unknownimportance")
    kinds = rows.select(_KIND.unique()).with_columns(
        known=word.replace_strict(_KIND_OF, default=None, return_dtype=pl.String),
        is_androids=word.str.contains(r"^\d+$") | word.str.contains(app_events.NOT_A_USE),
    )
    rows = rows.join(kinds, on="kind", how="left", maintain_order="left").with_columns(kind="known")
    rows = skipping(rows, _KIND.is_null() & pl.col("is_androids"))
    return rejecting(rows, _KIND.is_null(), "is not a known kind of event").drop(
        "known", "is_androids"
    )


def _parse_instants(rows: pl.DataFrame, plan: ReadPlan) -> pl.Series:
    texts = rows["time"]
    times = parse_times(texts, plan.time_format, lambda: dates.settle_order([texts]))
    has_zones = "zone" in rows and not plan.input_timezone
    zones = rows["zone"].str.strip_chars() if has_zones else texts.clear(rows.height)
    otherwise = plan.input_timezone or plan.timezone
    return to_stated_instants(times, zones, otherwise, [rows["user_id"]])["instant"]


def _uses(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the `line` that starts each use, `is_use`, and `duration_s` if its pause is logged.

    A use is cut where the screen goes off, in case the pause is that of a later, lost opening.
    """
    phone = ["user_id", *(["session"] if "session" in rows else [])]
    events = rows.filter(_KIND.is_in([_RESUMED, _PAUSED, "off"]), _INSTANT.is_not_null())
    # Events of one moment keep the file's order, which may be newest first.
    step = (
        _INSTANT.diff()
        .dt.total_microseconds()
        .sign()
        .filter(pl.col("user_id").rle_id().diff() == 0)
    )
    is_backwards = events.select(step.sum() < 0).item()
    events = events.select(*phone, "line", "value", "kind", "instant").sort(
        *phone, "instant", "line", descending=[False] * (len(phone) + 1) + [is_backwards]
    )
    is_resumed, app = _KIND == _RESUMED, [*phone, "value"]
    events = events.with_columns(
        off=pl.when(_KIND == "off").then(_INSTANT).backward_fill().over(phone),
        last_app=pl.when(is_resumed).then("value").shift().forward_fill().over(phone),
    ).filter(_KIND != "off")
    goes_on = (pl.col("last_app") == pl.col("value")) & (_INSTANT.diff().over(app) <= _SAME_USE)
    events = events.with_columns(
        is_use=is_resumed & ~goes_on.fill_null(False),
        pause=pl.when(_KIND == _PAUSED).then(_INSTANT).shift(-1).over(app),
    ).filter(is_resumed)
    end = pl.when(pl.col("pause").is_not_null()).then(pl.min_horizontal("pause", "off"))
    seconds = (end.last() - _INSTANT.first()).dt.total_milliseconds() / 1000
    return (
        events.group_by(use=pl.col("is_use").cum_sum())
        .agg(pl.first("line", "is_use"), duration_s=seconds.cast(pl.String))
        .drop("use")
    )
