"""Google's location history, in each of its shapes. An entry's number stands for its line."""

from collections.abc import Iterator

import polars as pl

from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.json_documents import DocumentShape, read_document, shape_of
from whenwhere.inputs.containers.streams import File
from whenwhere.inputs.reading import ReadPlan

_MACROS = [f"formats/google_{name}" for name in ("codes", "likeliest", "metres", "signal_rows")]
_RECORDS = DocumentShape(
    (r"locations\.item\.latitudeE7", r"locations\.item\.timestamp(Ms)?"),
    {"locations.item": "formats/google_records"},
)
_SHAPES = (
    _RECORDS,
    DocumentShape(("timelineObjects",), {"timelineObjects.item": "formats/google_objects"}),
    DocumentShape(
        ("semanticSegments|rawSignals|userLocationProfile",),
        {
            "semanticSegments.item": "formats/google_segments",
            "rawSignals.item": "formats/google_signals",
        },
        "userLocationProfile.frequentPlaces.item",
    ),
    DocumentShape(
        (r"item\.((visit|activity)\.topCandidate|timelinePath|timelineMemory)",),
        {"item": "formats/google_segments"},
    ),
    DocumentShape(
        (r"timelineEdits\.item\.(deviceId|rawSignal|placeAggregates|\w+SemanticSegment)",),
        {"timelineEdits.item": "formats/google_edits"},
        "timelineEdits.item.userEditedSemanticSegment",
    ),
)


def recognises(path: File) -> bool:
    """Returns whether a file has keys that only Google uses. Other apps write `locations` too."""
    return _shape_of(path) is not None


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields fixes, visits, trips, Wi-Fi scans and activities. Any other entry is skipped."""
    return map(_with_degrees, read_document(path, _shape_of(path), plan.layout, _MACROS))


def _shape_of(path: File) -> DocumentShape | None:
    if streams.content_suffix(path) != ".json":
        return None
    if "".join(streams.read_sample(path).split()) == '{"locations":[]}':
        return _RECORDS
    return shape_of(path, _SHAPES)


def _with_degrees(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `latitude` and `longitude` from the column `point`.

    A point is `52.5°, 13.4°`, `geo:52.5,13.4`, or `E7:` and two integers in 10⁻⁷ degrees.
    """
    point = pl.col("point")
    degrees = {}
    parts = (
        rows["point"].str.extract_groups(r"^(?:geo:|E7:)?([^,°]*)°?,([^,°]*)°?$").struct.unnest()
    )
    for name, text in zip(("latitude", "longitude"), map(pl.lit, parts), strict=True):
        e7 = text.cast(pl.Float64, strict=False)
        # Some exports wrote negative numbers as unsigned.
        signed = pl.when(e7 >= 2**31).then(e7 - 2**32).otherwise(e7)
        scaled = (signed / 1e7).round(7).cast(pl.String)
        degrees[name] = pl.when(point.str.starts_with("E7:")).then(scaled).otherwise(text)
    return rows.with_columns(**degrees)
