"""The rows of gone and overwritten files that a newer file replaces."""

import datetime as dt
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from whenwhere.database import query, scan
from whenwhere.inputs.shapes import writer_columns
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
    is_same_name = pl.col("name") == pl.col("name_new")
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
            is_same_name | (pl.col("owner_key") == pl.col("owner_key_new")).fill_null(True),
            is_correction | (shared > dt.timedelta(0)),
        )
        .select(
            old_id="file_id",
            new_id="file_id_new",
            is_same_name=is_same_name,
            is_correction=is_correction,
            new_first=new_first,
            new_last=new_last,
        )
    )


def without_replaced(area: Path, segments: Sequence[Segment], pairs: pl.DataFrame) -> list[Segment]:
    """The segments, which are all in one form, without the rows that `pairs` replace."""
    if pairs.is_empty():
        return list(segments)
    shards = range(segments[0].form.shard_count)

    def ask(statement: str, shard: int, **tables: pl.DataFrame) -> pl.DataFrame:
        rows = {
            f"{age}_rows": _moments(area, segments, shard, set(pairs[f"{age}_id"]))
            for age in ("old", "new")
        }
        return query(f"inputs/{statement}", {"pairs": pairs, **rows, **tables})

    evidence = pl.concat(ask("correction_evidence", shard) for shard in shards)
    overwritten = _corrected_dates(evidence).join(pairs, on=("old_id", "new_id"))
    with tempfile.TemporaryDirectory(dir=area) as folder:
        paths = {str(shard): Path(folder, f"{shard}.parquet") for shard in shards}
        touched: set[int] = set()
        for shard in shards:
            replaced = ask("replaced_rows", shard, overwritten=overwritten)
            replaced.write_parquet(paths[str(shard)])
            touched.update(replaced["file_id"].unique())

        def keep(rows: pl.DataFrame, part: str) -> pl.DataFrame:
            if part not in paths:
                return rows
            moments = rows.lazy().with_columns(writer=_writer(rows.columns))
            on = ("file_id", "writer", "time")
            rest = moments.join(scan([paths[part]]), on=on, how="anti", maintain_order="left")
            return rest.drop("writer").collect()

        return [
            rewrite(area, segment, segment.form, keep, "rows_replaced")
            if any(file.file_id in touched for file in segment.files)
            else segment
            for segment in segments
        ]


def _writer(columns: Collection[str]) -> pl.Expr:
    """Whose row it is. Each of a user's devices writes its own."""
    return pl.struct(*writer_columns(columns), pl.selectors.matches("^device$")).hash()


def _corrected_dates(evidence: pl.DataFrame) -> pl.DataFrame:
    """For each pair, from the first to the last date on which the new file is no mere backlog."""
    old, new, common = (pl.col(f"{name}_count") for name in ("old", "new", "common"))
    pair = ("old_id", "new_id")
    is_corrected = (new > 0) & (
        (2 * new >= old) | (10 * common >= old) | (2 * common >= new.sum().over(pair))
    )
    days = evidence.group_by(*pair, "local_date").sum().filter(is_corrected)
    return days.group_by(pair).agg(first_date=pl.min("local_date"), last_date=pl.max("local_date"))


def _spans(files: Sequence[StagedFile]) -> pl.DataFrame:
    rows = [(f.file_id, f.role, f.name, f.owner_key, *s) for f in files if (s := f.contents.span)]
    return pl.DataFrame(rows, _SPANS, orient="row")


def _moments(
    area: Path, segments: Sequence[Segment], shard: int, ids: Collection[int]
) -> pl.DataFrame:
    holding = [s for s in segments if any(file.file_id in ids for file in s.files)]
    schema = stored_schema(holding[0].files[0].shape)
    rows = scan_parts([path for s in holding if (path := s.part(area, shard))], schema)
    content = pl.struct(pl.exclude("file_id", "line")).hash()
    wanted = rows.filter(pl.col("file_id").is_in(list(ids)))
    writer = _writer(schema.names())
    return wanted.select("file_id", "time", "local_date", writer=writer, content=content).collect()
