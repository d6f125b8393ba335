"""A table of features with a plain column for everything, as statistics programs want it."""

import re
from collections.abc import Iterator

import polars as pl

_NESTED = ("answers", "app_categories", "numeric_sensors", "other_sensors")
_STATISTICS = ("count", "sum", "mean", "min", "max", "range")
# Words in a sensor's name. The sum of a level only says how often it was read.
_LEVEL = re.compile(
    r"battery|charge|voltage|heart(rate)?|pulse|hrv?|bpm|rate|spo2|oxygen|saturation|glucose|eda"
    r"|weight|mass|bmi|fat|height|stress|mood|light|lux|brightness|noise|volume|db|proximity"
    r"|temp(erature)?|pressure|barometer|humidity|altitude|elevation|speed|pace|cadence|power"
    r"|heading|bearing|signal|rssi|level|percent(age)?|pct|ratio|score|index|efficiency"
    r"|mean|average|avg|median|max"
)
_AMOUNT = re.compile(r"minutes|seconds|hours|duration|time|sleep|count|steps|calories|gain|total")
# A code with a leading zero, or with more digits than a float holds, stays text.
_WHOLE = r"^-?(0|[1-9][0-9]{0,14})$"
_DECIMAL = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-][0-9]{1,2})?$"
# As R, pandas and spreadsheets write a missing number. Among words, these are words.
_MISSING = r"(?i)^(#?n/?a|nan|null)$"


def spread_features(
    features: pl.DataFrame, participants: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Spreads the lists of a table of features, and the participants' `attributes`, into columns.

    A name that is taken gets `answer_`, `participant_`, `app_` or `sensor_` before it. Columns
    that are null in every row are left out, and so are the sums of levels, such as a battery's.
    """
    added: list[tuple[str, pl.Series]] = []
    if "answers" in features:
        added += (("answer", column) for column in _named_columns(features["answers"]))
    if participants is not None:
        people = participants.select("user_id", "attributes").unique("user_id", keep="first")
        rows = features.select("user_id").join(people, "user_id", "left", maintain_order="left")
        added += (("participant", column) for column in _named_columns(rows["attributes"]))
    if "app_categories" in features:
        added += (("app", column) for column in _app_columns(features))
        added += (("sensor", column) for column in _sensor_columns(features))
    columns = features.drop(_NESTED, strict=False).get_columns()
    taken = {column.name.lower() for column in columns}
    for kind, column in added:
        name = column.name
        while name.lower() in taken:
            name = f"{kind}_{name}"
        taken.add(name.lower())
        columns.append(column.alias(name))
    return pl.DataFrame([column for column in columns if column.count() or features.is_empty()])


def _by_name(lists: pl.Series, key: str) -> dict[str, pl.DataFrame]:
    """Returns for each name in the lists its fields in every row, null in rows without it."""
    rows = pl.DataFrame({"entry": lists}).with_row_index("row")
    entries = rows.explode("entry").unnest("entry").drop_nulls(key)
    return {
        str(name): rows.select("row").join(
            own.unique("row", keep="first"), "row", "left", maintain_order="left"
        )
        for (name,), own in entries.group_by(key, maintain_order=True)
    }


def _named_columns(lists: pl.Series) -> Iterator[pl.Series]:
    """Yields a column for each name in lists of names and values, as numbers if all of them are."""
    for name, fields in _by_name(lists, "name").items():
        values = fields["value"]
        given = values.filter(~values.str.contains(_MISSING))
        if given.len() or not values.count():
            if given.str.contains(_WHOLE).all():
                values = values.cast(pl.Int64, strict=False)
            elif given.str.contains(_DECIMAL).all():
                values = values.cast(pl.Float64, strict=False).fill_nan(None)
        yield values.alias(name)


def _app_columns(features: pl.DataFrame) -> Iterator[pl.Series]:
    """Yields each category's uses and minutes: 0 in a span without it, if apps were observed."""
    for name, fields in sorted(_by_name(features["app_categories"], "category").items()):
        for unit in ("uses", "minutes"):
            none = features[f"app_{unit}"] * 0
            values = fields[unit].zip_with(fields["category"].is_not_null(), none)
            yield values.alias(f"app_{name}_{unit}")


def _sensor_columns(features: pl.DataFrame) -> Iterator[pl.Series]:
    """Yields a column for each statistic that means something for a sensor."""
    for name, fields in sorted(_by_name(features["numeric_sensors"], "sensor").items()):
        for statistic in _STATISTICS:
            if statistic != "sum" or not _is_level(name):
                yield fields[statistic].alias(f"{name}_{statistic}")
    for name, fields in sorted(_by_name(features["other_sensors"], "sensor").items()):
        yield fields["count"].alias(f"{name}_readings")
        yield fields["minutes"].alias(f"{name}_minutes")


def _is_level(sensor: str) -> bool:
    """Returns whether a sensor's name says that it measures a level, and not an amount."""
    words = re.findall("[a-z]+2?", sensor)
    # The last word that tells decides: `light_sleep` is an amount, and `sleep_score` a level.
    telling = [word for word in words if _LEVEL.fullmatch(word) or _AMOUNT.fullmatch(word)]
    return bool(telling and _LEVEL.fullmatch(telling[-1]))
