"""Numbers as people and spreadsheets write them."""

import polars as pl

_ABSENT = r"(?i-u)^(?:na|#?n/a|nan|null|none|unknown|-|\\n)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(MARK\d{3})+$"


def is_absent(text: pl.Expr) -> pl.Expr:
    """Whether a number or a time was left out. An id such as NA is an id."""
    return text.is_null() | text.str.contains(_ABSENT)


def parse_numbers(
    texts: pl.Series, *, is_whole: bool = False, comma_is_decimal: bool = False
) -> pl.Series:
    """Finite floats, or null.

    With both marks, the last is the decimal one. In `1,200` or `1.200` the mark parts thousands if
    the number must be whole. Where that leaves a choice, `comma_is_decimal` makes it.
    """
    numbers = texts.cast(pl.Float64, strict=False)
    is_odd = numbers.is_null() & texts.is_not_null()
    if is_whole:
        is_odd |= texts.str.contains(".", literal=True).fill_null(False)
    if is_odd.any():
        plain = _plain(pl.lit(texts.filter(is_odd)), is_whole, comma_is_decimal)
        odd = pl.select(plain.cast(pl.Float64, strict=False)).to_series()
        numbers = numbers.scatter(is_odd.arg_true(), odd)
    return pl.select(pl.when(numbers.is_finite()).then(numbers).alias(texts.name)).to_series()


def _plain(text: pl.Expr, is_whole: bool, comma_is_decimal: bool) -> pl.Expr:
    text = text.str.normalize("NFKC").str.replace("−", "-").str.replace_all(r"[ '’](\d{3})", "$1")
    text = text if is_whole else text.str.replace(r"\s*(°|m|dBm|s)$", "")
    grouped_by_commas = text.str.contains(_THOUSANDS.replace("MARK", ","))
    grouped_by_points = text.str.contains(_THOUSANDS.replace("MARK", r"\."))
    could_be_whole_either_way = text.str.contains(r"^\d+[.,]000$")
    commas_part_thousands = grouped_by_commas & (
        (is_whole & ~could_be_whole_either_way) | (not comma_is_decimal)
    )
    points_part_thousands = (
        grouped_by_points & is_whole & (~could_be_whole_either_way | comma_is_decimal)
    )
    return (
        pl.when(commas_part_thousands | text.str.contains(r",.*\."))
        .then(text.str.replace_all(",", ""))
        .when(points_part_thousands | text.str.contains(r"\..*,"))
        .then(text.str.replace_all(".", "", literal=True))
        .otherwise(text)
        .str.replace(",", ".")
    )
