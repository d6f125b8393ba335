"""Columns of text in Arrow, worked on with NumPy's flags and positions.

A call to Arrow costs far less than one to Polars, which counts over thousands of small files.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whenwhere.base.arrays import Flags, Ints

Texts: TypeAlias = pa.LargeStringArray
TEXT = pa.large_string()


def as_texts(values: Iterable[str | None]) -> Texts:
    """Returns Python's strings as a column."""
    return pa.array(values, TEXT)


def take(texts: Texts, positions: Ints) -> Texts:
    """Returns the texts at these positions, with null for a position of -1."""
    return texts.take(pa.array(positions, mask=positions < 0))


def only(texts: Texts | str, is_kept: Flags) -> Texts:
    """Returns the texts, or one text in every row, with null where they are not kept."""
    if isinstance(texts, str):
        return take(as_texts([texts]), is_kept.view(np.int8) - 1)
    return texts if is_kept.all() else pc.if_else(is_kept, texts, None)


def flags(answers: pa.BooleanArray) -> Flags:
    """Returns Arrow's answers as NumPy's, with false for null."""
    return np.asarray(answers.fill_null(False))


def equal(texts: Texts, text: str) -> Flags:
    """Marks the rows that have this text."""
    return flags(pc.equal(texts, pa.scalar(text, TEXT)))


def is_given(texts: Texts) -> Flags:
    """Marks the texts that are not null."""
    return np.asarray(texts.is_valid())


def is_filled(texts: Texts) -> Flags:
    """Marks the texts that are neither null nor empty."""
    return is_given(texts) & (np.diff(offsets(texts)) > 0)


def offsets(texts: Texts) -> Ints:
    """Returns where each text begins in `codes`, and where the last one ends."""
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)


def codes(texts: Texts) -> Ints:
    """Returns the bytes that hold the texts. A slice has those of its whole column."""
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)


def respelled(texts: Texts, respell: Callable[[str], str | None]) -> Texts:
    """Calls a function once for each distinct text, and returns its answers row by row."""
    coded = texts.dictionary_encode()
    return as_texts([*map(respell, coded.dictionary.to_pylist())]).take(coded.indices)


def last_by_group(texts: Texts, is_chosen: Flags, groups: Ints, count: int) -> Texts:
    """Returns the last chosen text of each of `count` groups, or null for a group with none."""
    if not is_chosen.any():
        return pa.nulls(count, TEXT)
    chosen, last = np.flatnonzero(is_chosen), np.full(count, -1)
    np.maximum.at(last, groups[chosen], chosen)
    return take(texts, last)
