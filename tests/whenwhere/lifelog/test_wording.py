import polars as pl

from whenwhere.lifelog.wording import count_text


def test_counts_have_thousands_separators():
    counts = [0, 7, 999, 1000, 123_456, 1_234_567]
    written = pl.select(count_text(pl.lit(pl.Series(counts)))).to_series()
    assert written.to_list() == [f"{count:,}" for count in counts]
