"""What the tables say, in sentences. The queries are in `sql/findings/`."""

from collections.abc import Iterator
from typing import Any

import duckdb

from whenwhere.database import statement
from whenwhere.settings import MINUTES_PER_DAY


def findings(connection: duckdb.DuckDBPyConnection) -> str:
    """`connection` has a view of each table that is built."""
    built = {name for (name,) in connection.sql("show tables").fetchall()}
    usage = _usage(connection) if {"fidelity_metrics", "privacy_metrics"} <= built else ()
    lifelog = _lifelog(connection) if "action_contrasts" in built else ()
    return "\n".join([*usage, *lifelog])


def _usage(connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
    yield "\nWhen, where and how phones are used: the largest pattern in each part of the day"
    for row in _rows(connection, "patterns"):
        yield (
            f"  around {_clock(row['mean_hour'])}, {row['share']:>3.0%} of records: "
            f"{row['app_category'] or 'unknown'} apps, near {row['poi_category'] or 'unknown'} POIs"
        )
    yield "\nPredicting each person's latest records from their earlier ones"
    for row in _rows(connection, "prediction"):
        yield (
            "  {target}: the model's first guess covers {best:.0%} of uses, the paper's "
            "{paper:.0%} and the person's favourite {own_frequencies:.0%}"
        ).format(**row)
    yield "\nSynthetic traces. Only synthetic_traces are private; `whenwhere export` writes them"
    for row in _rows(connection, "traces"):
        yield (
            "  {traces}: {locations:.0%} overlap with the log's places and {hours:.0%} with its "
            "hours; an attack tells who was in it with AUC {auc:.2f} (chance is 0.50)"
        ).format(**row)


def _lifelog(connection: duckdb.DuckDBPyConnection) -> Iterator[str]:
    for row in _rows(connection, "events"):
        yield (
            "\nDiaries of {users:,} people: {stays:,} stays at {places:,} places, {trips:,} trips "
            "and {routines:,} routines"
        ).format(**row)
        if row["nights_at_one_place"]:
            yield f"  people spend {row['nights_at_one_place']:.0%} of their nights at one place"
    for number, row in enumerate(_rows(connection, "routines")):
        if number == 0:
            yield f"  the main routines of {row['user_id']}:"
        span = f"{_clock(row['start_hour'])} to {_clock(row['end_hour'])}"
        yield f"    {span} {row['doing']}, {row['times_per_week']:.1f} times a week"
    for row in _rows(connection, "contrast"):
        yield (
            "  one contrast: {user_id} has {actions} in {support:.0%} of the routine {label!r}, "
            "and in {other_support:.0%} of the others"
        ).format(**row)


def _rows(connection: duckdb.DuckDBPyConnection, name: str) -> list[dict[str, Any]]:
    return list(connection.sql(statement(f"findings/{name}")).pl().iter_rows(named=True))


def _clock(hour: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(hour * 60) % MINUTES_PER_DAY, 60))
