"""The first kind of evidence: a new file repeats most of the instants of an old one.

The same test is put to the two files as wholes, and then to each writer that they share. It finds
the stretch of time in which repeated old rows most outnumber the others, and asks that this stretch
holds most of the new rows that fall within the old ones. Late rows therefore neither pass for a
replacement nor widen one.
"""

from collections.abc import Sequence

import polars as pl

from whenwhere.inputs.replacement.pairs import PAIR

_COUNTS = ("old_rows", "new_rows", "copies", "repeats")
_WRITER = (*PAIR, "writer")


def count_instants(paired: pl.DataFrame) -> pl.DataFrame:
    """Returns, for each instant of each writer of a pair, how many of its old rows are repeated.

    Late rows share the instants of a coarse clock too. So an instant is replaced only by just as
    many rows. Otherwise only copies count, and only if rows were just added or just taken out.
    """
    is_old, is_copy = pl.col("is_old"), pl.col("is_copy")
    # Some of several equal rows may as well be late ones.
    paired = paired.with_columns(are_all_copied=(is_copy | ~is_old).all().over(*PAIR, "content"))
    counts = paired.group_by(*_WRITER, "time", "local_date").agg(
        old_rows=is_old.sum(),
        new_rows=(~is_old).sum(),
        copies=(is_old & is_copy).sum(),
        whole_copies=(is_old & pl.col("are_all_copied")).sum(),
        replacing=pl.sum("may_replace"),
        rows_together=pl.first("rows_together"),
    )
    copies = pl.col("copies")
    repeats = (
        pl.when(pl.col("new_rows") == pl.coalesce("rows_together", "old_rows"))
        .then(pl.min_horizontal(copies + pl.col("replacing"), "old_rows"))
        .when(copies == pl.min_horizontal("old_rows", "new_rows"))
        .then("whole_copies")
        .otherwise(0)
    )
    counts = counts.with_columns(repeats=repeats)
    return counts.select(*_WRITER, "time", "local_date", pl.col(_COUNTS).cast(pl.Int64))


def mark_repeated(paired: pl.DataFrame, instants: pl.DataFrame) -> pl.DataFrame:
    """Returns the old rows of each pair, and whether each is replaced if the pair passes."""
    time, old_time = pl.col("time"), pl.col("time").filter(pl.col("old_rows") > 0)
    within = instants.filter(time.is_between(old_time.min(), old_time.max()).over(_WRITER))
    stretches = _repeated_stretches(within.with_columns(first=time, last=time), _WRITER)
    is_repeated = pl.col("is_copy") | time.is_between("first", "last").fill_null(False)
    old = paired.filter("is_old").join(stretches, on=_WRITER, how="left")
    return old.select(*PAIR, "row", is_repeated=is_repeated)


def count_minutes(instants: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Returns the sums of each pair's counts by minute, within the span that both files hold."""
    spans, time = files.select("file_id", "first_time", "last_time"), pl.col("time")
    for side in PAIR:
        instants = instants.join(spans, left_on=side, right_on="file_id")
        instants = instants.filter(time.is_between("first_time", "last_time"))
        instants = instants.drop("first_time", "last_time")
    minutes = instants.group_by(*PAIR, "local_date", minute=time.dt.truncate("1m"))
    return minutes.agg(pl.sum(*_COUNTS), first=time.min(), last=time.max())


def repeating_pairs(minutes: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Returns the pairs that pass as wholes. `minutes` has the counts of every shard."""
    sums = minutes.group_by(*PAIR, "minute").agg(pl.sum(*_COUNTS), pl.min("first"), pl.max("last"))
    is_instant = pl.col("first_time") == pl.col("last_time")
    of_one_instant = files.filter(is_instant)["file_id"].implode()
    # A file may end in the instant in which the next begins, so one instant alone proves nothing.
    is_evidence = (
        (pl.col("first") < pl.col("last"))
        | pl.all_horizontal(pl.col(PAIR).is_in(of_one_instant))
        | ((pl.col("copies") == pl.col("repeats")) & (pl.col("copies") > 1))
    )
    return _repeated_stretches(sums, PAIR).filter(is_evidence).select(PAIR)


def _repeated_stretches(counts: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Returns the `first` and `last` time and the sums of each group's stretch, if it passes."""
    # The stretch is the maximum subarray of the surplus, and of equal ones the longest.
    surplus = 2 * pl.col("repeats") - pl.col("old_rows")
    before, through = surplus.cum_sum() - surplus, surplus.cum_sum()
    lowest, gain = pl.col("lowest"), pl.col("gain")
    at_end = pl.int_range(pl.len()).filter(gain == gain.max()).max()
    is_inside = (lowest == lowest.get(at_end)) & (pl.int_range(pl.len()) <= at_end)
    return (
        counts.lazy()
        .filter((pl.max("repeats") > 0).over(keys))
        .sort("first")
        .with_columns(lowest=before.cum_min().over(keys), through=through.over(keys))
        .with_columns(gain=pl.col("through") - lowest)
        .with_columns(is_inside=is_inside.over(keys), all_new_rows=pl.sum("new_rows").over(keys))
        .filter("is_inside")
        .group_by(keys)
        .agg(
            pl.sum(*_COUNTS),
            pl.col("first").filter(pl.col("repeats") > 0).min(),
            pl.col("last").filter(pl.col("repeats") > 0).max(),
            pl.first("all_new_rows"),
        )
        .filter(surplus > 0, 2 * pl.col("new_rows") > pl.col("all_new_rows"))
        .collect()
    )
