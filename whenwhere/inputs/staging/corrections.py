"""The rows of gone and overwritten files that a newer file replaces."""

import datetime as dt
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from whenwhere.database import query
from whenwhere.inputs.staging.manifest import Segment, StagedFile
from whenwhere.inputs.staging.rows import scan_parts
from whenwhere.inputs.staging.segments import rewrite, stored_schema
from whenwhere.tables.schema import INSTANT

# Two files overlap by design, and not by rows that came late, past any one of these.
_SHARE_OF_NEW, _SHARE_OF_OLD, _LONG_OVERLAP = 0.1, 0.5, dt.timedelta(hours=12)
_SPANS: dict[str, pl.DataType | type[pl.DataType]] = {
    "file_id": pl.Int64,
    "role": pl.String,
    "name": pl.String,
    "owner_key": pl.Int64,
    "first": INSTANT,
    "last": INSTANT,
}


def pair_files(old: Sequence[StagedFile], new: Sequence[StagedFile]) -> pl.DataFrame:
    """The old and new files of one source whose spans overlap, as `replaced_rows.sql` takes them.

    A file that ends in the second in which the next begins does not overlap it.
    """
    first, last, new_first, new_last = map(pl.col, ("first", "last", "first_new", "last_new"))
    shared = pl.min_horizontal(last, new_last) - pl.max_horizontal(first, new_first)
    is_correction = (
        (shared >= _SHARE_OF_NEW * (new_last - new_first))
        | (shared >= _SHARE_OF_OLD * (last - first))
        | (shared >= _LONG_OVERLAP)
    )
    return (
        _spans(old)
        .join_where(_spans(new), first <= new_last, last >= new_first, suffix="_new")
        .filter(
            pl.col("role") == pl.col("role_new"),
            (pl.col("owner_key") == pl.col("owner_key_new")).fill_null(True),
            is_correction | (shared > dt.timedelta(0)),
        )
        .select(
            old_id="file_id",
            new_id="file_id_new",
            is_same_name=pl.col("name") == pl.col("name_new"),
            is_correction=is_correction,
            new_first=new_first,
            new_last=new_last,
        )
    )


def without_replaced(
    area: Path, segments: Sequence[Segment], pairs: pl.DataFrame, segment: Segment
) -> Segment:
    """One of `segments`, which are all in one form, without the rows that `pairs` replace."""
    pairs = pairs.filter(pl.col("old_id").is_in([file.file_id for file in segment.files]))
    if pairs.is_empty():
        return segment
    replaced = {
        str(shard): query(
            "inputs/replaced_rows",
            {
                "pairs": pairs,
                "old_rows": _moments(area, [segment], shard, set(pairs["old_id"])),
                "new_rows": _moments(area, segments, shard, set(pairs["new_id"])),
            },
        )
        for shard in range(segment.form.shard_count)
        if segment.part(area, shard)
    }
    if not any(rows.height for rows in replaced.values()):
        return segment

    def keep(rows: pl.DataFrame, part: str) -> pl.DataFrame:
        if part not in replaced:
            return rows
        moment = [name for name in replaced[part].columns if name in rows]
        return rows.join(replaced[part], on=moment, how="anti", maintain_order="left")

    return rewrite(area, segment, segment.form, keep, "rows_replaced")


def _spans(files: Sequence[StagedFile]) -> pl.DataFrame:
    rows = [(f.file_id, f.role, f.name, f.owner_key, *s) for f in files if (s := f.contents.span)]
    return pl.DataFrame(rows, _SPANS, orient="row")


def _moments(
    area: Path, segments: Sequence[Segment], shard: int, ids: Collection[int]
) -> pl.DataFrame:
    holding = [s for s in segments if any(file.file_id in ids for file in s.files)]
    schema = stored_schema(holding[0].files[0].shape)
    rows = scan_parts([path for s in holding if (path := s.part(area, shard))], schema)
    sensor = pl.col("sensor") if "sensor" in schema else pl.lit("usage")
    wanted = rows.filter(pl.col("file_id").is_in(list(ids)))
    return wanted.select("file_id", "user_id", "time", sensor=sensor).collect()
