"""Numbers as people and spreadsheets write them."""

from collections.abc import Collection

import polars as pl

_ABSENT = r"(?i-u)^(?:na|#?n/a|nan|null|none|unknown|-|\\n)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(MARK\d{3})+$"
_SIDES = {"latitude": ("N", "S"), "longitude": ("E", "W")}
_ANGLE = (
    r"(?i)^(SIDE)? *([+-])?([0-9]+(?:[.,][0-9]+)?) *(?:[°º ] *(?:([0-5]?[0-9](?:[.,][0-9]+)?) *"
    r"""(?:['′’ ] *(?:([0-5]?[0-9](?:[.,][0-9]+)?) *(?:["″”]|'')?)?)?)?)? *(SIDE)?$"""
)


def is_absent(text: pl.Expr) -> pl.Expr:
    """Tells whether a number or a time is null or a word such as NA. It is not for ids."""
    return text.is_null() | text.str.contains(_ABSENT)


def parse_numbers(
    texts: pl.Series, *, is_whole: bool = False, comma_is_decimal: bool = False
) -> pl.Series:
    """Parses texts as finite floats, with null for any other text.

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


def without_thousands_points(
    rows: pl.DataFrame, numbers: Collection[str], names: Collection[str], batches: pl.Series
) -> pl.DataFrame:
    """Turns `1.200` in `names` into 1200, if any of the columns `numbers` has a decimal comma.

    Each of the rows' `batches` is judged by itself.
    """
    commas = (pl.col(name).str.contains(r"\d,(\d\d?|\d{4,})$") for name in numbers)
    has_comma = pl.any_horizontal(False, *commas).any().over(batches)
    texts = [pl.col(name) for name in numbers if name in names]
    return rows.with_columns(
        pl.when(has_comma, text.str.contains(_THOUSANDS.replace("MARK", r"\.")))
        .then(text.str.replace_all(".", "", literal=True))
        .otherwise(text)
        for text in texts
    )


def ungrouped(text: pl.Expr, batches: pl.Series) -> pl.Expr:
    """Removes the points in a column of a file with decimal commas, if all part thousands.

    A column in which every number has one point and three more digits holds fractions.
    """
    has_point = text.str.contains(".", literal=True)
    could_group = text.str.contains(_THOUSANDS.replace("MARK", r"\.").replace("$", r"(,\d+)?$"))
    are_fractions = text.str.contains(r"^\d+\.\d{3}$").all()
    is_grouped = ((could_group == has_point).all() & ~are_fractions).over(batches)
    return pl.when(is_grouped).then(text.str.replace_all(".", "", literal=True)).otherwise(text)


def parse_degrees(
    texts: pl.Series, name: str, scale: float | None = None, sides: pl.Series | None = None
) -> pl.Series:
    """Parses a coordinate: signed, with N, S, E or W, or in degrees, minutes and seconds.

    `scale` is that of whole numbers such as E7. `sides` are letters from a column of their own.
    """
    degrees = parse_numbers(texts, comma_is_decimal=True)
    positive, negative = _SIDES[name]
    is_odd = degrees.is_null() & texts.is_not_null()
    if is_odd.any():
        side = f"[{positive}{negative}]"
        parts = texts.filter(is_odd).str.extract_groups(_ANGLE.replace("SIDE", side))
        before, sign, *sizes, after = parts.struct.unnest()
        whole, minutes, seconds = (size.str.replace(",", ".").cast(pl.Float64) for size in sizes)
        size = whole + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
        # Two numbers in one cell are no degrees and minutes.
        size = size.set(minutes.is_not_null() & (whole != whole.floor()).fill_null(False), None)
        is_negative = (sign == "-") | (before.fill_null(after).str.to_uppercase() == negative)
        angles = (-size).zip_with(is_negative.fill_null(False), size)
        degrees = degrees.scatter(is_odd.arg_true(), angles)
    number = pl.lit(degrees)
    if scale:
        # Some exports wrote negative numbers as unsigned.
        signed = pl.when(number >= 2**31).then(number - 2**32).otherwise(number)
        number = pl.when(number == number.floor()).then((signed * scale).round(7)).otherwise(number)
    if sides is not None:
        is_beyond = sides.str.strip_chars().str.to_uppercase().str.starts_with(negative)
        number = pl.when(is_beyond).then(-number.abs()).otherwise(number)
    return pl.select(number.alias(name)).to_series()


def parse_clock_durations(texts: pl.Series) -> pl.Series:
    """Parses `1:02:03` as seconds. `1:02` gives null, since it may be hours or minutes."""
    parts = texts.str.extract_groups(r"^([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$")
    hours, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
    return hours * 3600 + minutes * 60 + seconds


def _plain(text: pl.Expr, is_whole: bool, comma_is_decimal: bool) -> pl.Expr:
    """Respells a number without a unit or marks of thousands, and with a decimal point."""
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
