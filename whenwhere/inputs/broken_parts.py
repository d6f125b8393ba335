"""The rejected rows that stand for a broken file, a broken member of a zip, or a missing end."""

import polars as pl

NO_LINE = 0
"""The `line` of the one row that takes the place of a whole file or member."""
ENDS_WITHIN_A_LINE = "is cut short: the file ends within this line"


def broken_part(why: str) -> pl.DataFrame:
    """Returns the batch of a part that is left out. `why` is a sentence without the file's name."""
    return pl.DataFrame({"line": NO_LINE, "problem": why.removesuffix("."), "skipped": False})
