"""Counts, times, lengths and actions, as sentences about a diary give them."""

import polars as pl

from whenwhere.settings import MINUTES_PER_DAY

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
"""In the order in which Polars numbers them from 1."""


def readable(label: str) -> pl.Expr:
    """Gives a column of labels, with null for Google's ids, which stand where it has no name."""
    return pl.when(~pl.col(label).str.contains(r"^ChIJ[\w-]{20,}$")).then(pl.col(label))


def with_place_names(rows: pl.DataFrame, places: pl.DataFrame, label: str) -> pl.DataFrame:
    """Fills a null `label` of rows with a `place_id` with a name such as "Place 3, Utrecht"."""
    number = pl.format("Place {}", pl.col("rank") + 1)
    in_town = pl.concat_str(number, "town", separator=", ", ignore_nulls=True)
    name = pl.coalesce(pl.format("{} (guess)", "guessed_name"), in_town)
    names = places.select("user_id", "place_id", numbered=name)
    named = rows.join(names, on=["user_id", "place_id"], how="left", maintain_order="left")
    return named.with_columns(readable(label).fill_null(pl.col("numbered"))).drop("numbered")


def clock_text(minute: pl.Expr) -> pl.Expr:
    """Writes a minute of the day such as 510 as 08:30, wrapping at midnight."""
    whole = minute.floor().cast(pl.Int64) % MINUTES_PER_DAY
    parts = (part.cast(pl.String).str.zfill(2) for part in (whole // 60, whole % 60))
    return pl.concat_str(parts, separator=":")


def count_text(count: pl.Expr) -> pl.Expr:
    """Writes a count with commas between its thousands, such as `12,345`."""
    backwards = count.cast(pl.String).str.reverse()
    return backwards.str.replace_all(r"(\d{3})\B", "$1,").str.reverse()


def duration_text(minutes: pl.Expr) -> pl.Expr:
    """Writes a duration in minutes or hours, such as `45 min` or `8.5 h`."""
    return _in_units(minutes, "min", "h", 60)


def distance_text(metres: pl.Expr) -> pl.Expr:
    """Writes a distance in metres or kilometres, such as `800 m` or `25.2 km`."""
    return _in_units(metres, "m", "km", 1000)


def _in_units(amount: pl.Expr, small: str, large: str, factor: int) -> pl.Expr:
    """Writes an amount in the small unit or, from `factor` upwards, in the large one."""
    in_large = (amount / factor).round(1).cast(pl.String).str.strip_suffix(".0") + f" {large}"
    in_small = amount.round().cast(pl.Int64).cast(pl.String) + f" {small}"
    return pl.when(amount.round() < factor).then(in_small).otherwise(in_large)


def action_text(action: pl.Expr) -> pl.Expr:
    """Writes `app:maps` as `app “maps”`, and a bare `call` as `any call`."""
    named = action.str.replace(r"(?s)^([^:]*):(.*)$", "$1 “$2”")
    return pl.when(action.str.contains(":", literal=True)).then(named).otherwise("any " + action)
