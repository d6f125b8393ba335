"""The kinds of activity whose minutes are measured."""

import re

import polars as pl

from whenwhere.base.database import Rows, as_lazy
from whenwhere.lifelog.legs.labels import VEHICLE, label_of

_OF_MODE = {"cycle": "cycling"} | dict.fromkeys((VEHICLE, "road", "rail", "air"), "vehicle")
# Modes know no rest, and their `walk` holds running and every sport that is played on foot.
_OF_WORD = {
    "still": r"^(still|stationary|sedentary|sit(ting)?|stand(ing)?|lying(down)?)$",
    "running": r"run$|running|^jog",
    "walking": r"walk|^(on)?foot$|hik(e|ing)",
}


def activity_kinds(lifelog_actions: Rows) -> pl.DataFrame:
    """Returns each `value` of the sensor `activity` with its `kind`, which is null for others."""
    readings = as_lazy(lifelog_actions).filter(sensor="activity")
    names = readings.select(pl.col("value").drop_nulls().unique()).collect().to_series()
    kinds = pl.Series("kind", [_kind_of(name) for name in names], pl.String)
    return pl.DataFrame([names, kinds])


def _kind_of(name: str) -> str | None:
    """Returns the kind of activity that a name stands for, or None."""
    word = re.sub("[^a-z]", "", name.lower())
    named = (kind for kind, pattern in _OF_WORD.items() if re.search(pattern, word))
    return next(named, _OF_MODE.get(label_of(word) or ""))
