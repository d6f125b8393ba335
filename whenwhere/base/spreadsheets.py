"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text."""

import polars as pl

_FORMULA = r"([\t\r]|\s*[=@+\-＝＠＋－])"
# Such as +15550100, which is harmless.
_SIGNED_NUMBER = r"^[+-]([\d .,]*(e[+-]?\d+)?|inf)$"


def with_apostrophe(text: pl.Expr) -> pl.Expr:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)


def without_apostrophe(text: pl.Expr) -> pl.Expr:
    """Undoes `with_apostrophe`, for a file that we wrote and a person has filled in."""
    return text.str.replace(f"^'{_FORMULA}", "$1")
