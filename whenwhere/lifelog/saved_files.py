"""The order in which files of labels, or of corrections, apply."""

import polars as pl

# A browser adds this to the name of a second download.
_COPY_NUMBER = r" ?\((\d{1,9})\)(\.\w+)$"


def oldest_file_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Makes the rows' `file` sort by when a page saved it, after all other files by name."""
    name = pl.col("file")
    copy_number = name.str.extract(_COPY_NUMBER).cast(pl.Int64)
    files = rows.group_by("file").agg(pl.max("saved_at"))
    files = files.sort("saved_at", name.str.replace(_COPY_NUMBER, "$2"), copy_number, name)
    return rows.with_columns(name.cast(pl.Enum(files["file"])))
