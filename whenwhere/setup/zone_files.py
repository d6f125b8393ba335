"""Guesses the layer of a file of polygons, and which properties say what of its zones."""

from pathlib import Path

import polars as pl

from whenwhere.inputs.containers.layout import columns_named, find_column
from whenwhere.inputs.formats import outlines
from whenwhere.setup.columns import AmbiguityError
from whenwhere.setup.groups import Group
from whenwhere.setup.options import Options

# The likeliest first. A number that a GIS gave each feature comes last, since it may not stay.
_IDS = (
    "zoneid",
    r"zone|geoid\d*|ags|(code)?insee(com)?|nutsid|giscoid",
    r".*(code|cd)\d*|cod.*",
    r"(?!(f|object|global|ogcf)id$).*id\d*",
    "fid|objectid|ogcfid",
)
_NAMES = ("name|zonename", r"nom|naam|nombre|nome|gen|.*(name|nm|naam)\d*")
_POPULATIONS = (
    "population",
    r"(tot(al)?)?pop(ulation)?(tot(al)?|est)?\d*|inhabitants|residents|ewz|einwohner"
    r"|(aantal)?inwoners|poblacion",
)


def as_zones(path: Path, options: Options) -> Group:
    """Returns the group of a file of polygons, still without files."""
    layers = outlines.layers_of(path, options.encoding)
    samples = {
        layer.name: pl.DataFrame({k: outlines.as_texts(v) for k, v in layer.properties.items()})
        for layer in layers
    }

    def rank(name: str) -> tuple[int, int]:
        chosen = (find_column(samples[name].columns, c) for c in options.columns.values())
        return sum(at is not None for at in chosen), samples[name].height

    layer = max(samples, key=rank)
    sample = samples[layer]
    columns = details_of_zones(sample, options)
    if ids := _ids(sample, columns.get("name")):
        columns = {"zone_id": ids[0]} | columns
    if (at := find_column(sample.columns, options.columns.get("zone_id", ""))) is not None:
        columns["zone_id"] = sample.columns[at]
    if "zone_id" not in columns:
        raise AmbiguityError("has polygons, but no plain id. Name it with --column zone_id=NAME.")
    group = Group("zones", "table", [], columns, sample=sample)
    if len(layers) > 1:
        group.layer = layer
        group.notes.append(f"The layers to choose from: {', '.join(map(repr, samples))}.")
    return group


def details_of_zones(sample: pl.DataFrame, options: Options) -> dict[str, str]:
    """Returns the columns of the zones' `name` and `population`, where only one can be meant."""
    columns = {}
    for ours, patterns in {"name": _NAMES, "population": _POPULATIONS}.items():
        if (at := find_column(sample.columns, options.columns.get(ours, ""))) is not None:
            columns[ours] = sample.columns[at]
        elif len(names := columns_named(sample.columns, *patterns)) == 1:
            columns[ours] = names[0]
    return columns


def _ids(sample: pl.DataFrame, name: str | None) -> list[str]:
    """Returns the columns that may be the zones' ids, the likeliest first."""
    whole = [column.name for column in sample if not column.null_count()]
    distinct = [column for column in whole if sample[column].is_unique().all()]
    # The features of one zone share its name. Those that only share their region's code do not.
    named = [c for c in whole if name and sample.n_unique(list({c, name})) == sample[c].n_unique()]
    return (
        columns_named(sample.columns, _IDS[0])
        or columns_named(distinct, *_IDS[:-1])
        or columns_named(named, *_IDS[:-1])
        or columns_named(distinct, *_NAMES, _IDS[-1])
    )
