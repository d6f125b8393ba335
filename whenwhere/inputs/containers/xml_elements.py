"""An XML document as frames of elements. No tree is built, so memory stays bounded."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl
import pyarrow as pa

from whenwhere.base.arrays import Flags, Ints
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.xml_text import plain_pieces

NAME, PARENT, GRANDPARENT, TEXT = map(pl.col, ("name", "parent", "grandparent", "text"))
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_REFERENCE = re.compile(r"&(?:#x(\w+)|#(\d+)|([^;]+));")


def walk(
    file: streams.File, encoding: str, names: Collection[str], texts: Collection[str]
) -> Iterator[pl.DataFrame]:
    """Yields the elements of these `names`, and of `texts`, in the order in which they end.

    Each has its `line`, and its `name`, `parent` and `grandparent` without prefix. Those of `texts`
    have a stripped `text`. `attributes` and `parent_attributes` are for `read_attributes`.
    The elements before a fault are yielded before it is raised.
    """
    # Each piece begins with the elements that are still open, of which the document is the first.
    reopening, open_lines, line = b"<>", np.zeros(1, np.int64), 1
    for piece in plain_pieces(file, encoding):
        tags = _Tags(reopening + piece)
        is_wanted, has_text = tags.are_named({*names, *texts}), tags.are_named(texts)
        ended, still_open = tags.ended[is_wanted[tags.ended]], tags.still_open()
        breaks = np.flatnonzero(tags.codes == ord("\n"))
        line -= reopening.count(b"\n")
        lines = line + np.searchsorted(breaks, tags.starts)
        lines[: len(open_lines)] = open_lines
        content = tags.texts(has_text)
        if len(ended):
            parents = tags.parents[ended]
            yield pl.DataFrame(
                {
                    "line": lines[ended],
                    "name": tags.names(ended),
                    "parent": tags.names(parents),
                    "grandparent": tags.names(tags.parents[parents]),
                    "text": _decoded(content.gather(ended)).str.strip_chars(),
                    "attributes": tags.attributes.gather(ended),
                    "parent_attributes": tags.attributes.gather(parents),
                }
            )
        reopening = b"".join(map(tags.respelled, still_open, content.gather(still_open)))
        open_lines, line = lines[still_open], line + len(breaks)


def read_attributes(attributes: pl.Series, *names: str) -> list[pl.Series]:
    """Returns each element's values of the named attributes, with null where it lacks one."""
    quote = '"'
    if attributes.str.contains("'", literal=True).any():
        # No value can hold this sign.
        attributes, quote = attributes.str.replace_all(""""([^"]*)"|'([^']*)'""", "<$1$2<"), "<"
    # Names and values take turns, and the rest of the tag follows.
    split = attributes.fill_null("").str.split(quote)
    parts = split.explode()
    owners = np.repeat(np.arange(len(split)), split.list.len().to_numpy() // 2)
    at = 2 * np.arange(len(owners)) + owners
    keys, values = parts.gather(at).str.strip_chars(" \t\n="), _decoded(parts.gather(at + 1))
    return [
        _last_by_group(values, (keys == name).to_numpy(), owners, len(split)).alias(name)
        for name in names
    ]


class Records:
    """Gathers records, such as a track's points, from the frames that `walk` yields.

    A record ends with an element that `is_end`. Each of its `fields` is the text of the last
    element since the record before that meets the field's condition.
    """

    def __init__(self, is_end: pl.Expr, **fields: pl.Expr) -> None:
        self._is_end, self._fields = is_end, fields
        self._unfinished: dict[str, str | None] = dict.fromkeys(fields)

    def ending_in(self, elements: pl.DataFrame) -> pl.DataFrame:
        """Returns the elements of the next frame that end a record, each with its fields."""
        meets = elements.select(self._is_end.alias("is_end"), **self._fields).fill_null(False)
        records, numbers = elements.filter(meets["is_end"]), meets["is_end"].cum_sum().to_numpy()
        fields = []
        for name, before in self._unfinished.items():
            texts = _last_by_group(
                elements["text"], meets[name].to_numpy(), numbers, records.height + 1
            )
            if before is not None and texts[0] is None:
                texts = pl.Series([before]).append(texts[1:])
            fields.append(texts.slice(0, records.height).alias(name))
            self._unfinished[name] = texts[-1]
        return records.with_columns(fields)


class _Tags:
    """Finds the tags in one of `plain_pieces`. An element has the number of its start tag."""

    def __init__(self, text: bytes) -> None:
        self._text, self.codes = text, np.frombuffer(text, np.uint8)
        # The two signs differ in one bit.
        signs = np.flatnonzero(self.codes | 2 == ord(">"))
        starts, ends = signs[0::2], signs[1::2]
        is_end, is_empty = self.codes[starts + 1] == ord("/"), self.codes[ends - 1] == ord("/")
        steps = 1 - 2 * is_end.view(np.int8) - is_empty
        depths = np.cumsum(steps, dtype=np.int32)
        if depths.max() > limits.NESTING_DEPTH + 1:
            raise streams.too_deep()
        numbers = np.cumsum(~is_end, dtype=np.int32) - 1
        # After any tag, the open element is the last that began at that depth.
        order = np.argsort(depths.astype(np.int16), kind="stable")
        begun = np.maximum.accumulate(np.arange(len(order)) * (steps[order] > 0))
        self._open = np.empty_like(numbers)
        self._open[order] = numbers[order[begun]]
        open_before, beginning = np.append(0, self._open[:-1]), np.flatnonzero(~is_end)
        self.parents = open_before[beginning]
        self.ended = np.where(is_end, open_before, numbers)[np.flatnonzero(steps <= 0)]
        self.starts, self._ends = starts[beginning], ends[beginning]
        self._text_starts, self._text_ends = ends + 1, np.append(starts[1:], len(text))
        self._find_names(self._ends - is_empty[beginning])

    def _find_names(self, ends: Ints) -> None:
        """Splits each start tag at its first white space, into a name and attributes."""
        is_blank = self.codes <= ord(" ")
        blanks = np.append(np.flatnonzero(is_blank[1:] > is_blank[:-1]) + 1, len(self.codes))
        name_ends = np.minimum(blanks[np.searchsorted(blanks, self.starts)], ends)
        names = self._slices(self.starts + 1, name_ends).dictionary_encode()
        self._names = [name.rpartition(":")[2] for name in names.dictionary.to_pylist()]
        self._name_numbers = names.indices.to_numpy()
        self._categories = pl.Series(self._names, dtype=pl.Categorical)
        self.attributes = pl.Series(self._slices(name_ends, ends))

    def are_named(self, names: Collection[str]) -> Flags:
        """Marks the elements that have one of the names."""
        return np.array([name in names for name in self._names]).take(self._name_numbers)

    def names(self, elements: Ints) -> pl.Series:
        """Returns the names of some elements."""
        return self._categories.gather(self._name_numbers[elements])

    def texts(self, is_wanted: Flags) -> pl.Series:
        """Returns the text of each wanted element as written, without that of its children."""
        after = np.flatnonzero(is_wanted.take(self._open))
        owners = self._open[after]
        texts = pl.Series(self._slices(self._text_starts[after], self._text_ends[after]))
        if (np.diff(owners) <= 0).any():
            parts = pl.DataFrame({"owner": owners, "text": texts})
            whole = parts.group_by("owner").agg(TEXT.str.join())
            owners, texts = whole["owner"].to_numpy(), whole["text"]
        if len(self._text) > limits.ENTRY_BYTES < texts.str.len_bytes().to_numpy().max(initial=0):
            raise limits.exceeded("has a text of", limits.ENTRY_BYTES, "bytes")
        at = np.full(len(self.starts), len(texts))
        at[owners] = np.arange(len(owners))
        return texts.extend_constant("", 1).gather(at)

    def still_open(self) -> list[int]:
        """Returns the elements that have not ended, the outermost first."""
        elements = [int(self._open[-1])]
        while elements[-1]:
            elements.append(int(self.parents[elements[-1]]))
        return elements[::-1]

    def respelled(self, element: int, text: str) -> bytes:
        """Returns an element's start tag, with a text after it."""
        return self._text[self.starts[element] : self._ends[element] + 1] + text.encode()

    def _slices(self, starts: Ints, ends: Ints) -> pa.Array:
        """Returns parts of the text, which must be in order."""
        offsets = np.append(np.column_stack([starts, ends]), len(self._text))
        with_gaps = pa.LargeStringArray.from_buffers(
            len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(self._text)
        )
        return with_gaps.take(np.arange(0, len(with_gaps), 2))


def _last_by_group(texts: pl.Series, is_chosen: Flags, groups: Ints, count: int) -> pl.Series:
    """Returns the last chosen text of each of `count` groups, or null for a group with none."""
    chosen, last = np.flatnonzero(is_chosen), np.full(count, -1)
    if not len(chosen):
        return texts.clear(count)
    np.maximum.at(last, groups[chosen], chosen)
    return texts.gather(pl.Series(pa.array(last, mask=last < 0)))


def _decoded(texts: pl.Series) -> pl.Series:
    """Replaces references such as `&amp;` with their characters."""

    def character(found: re.Match[str]) -> str:
        if found[3]:
            return _ENTITIES.get(found[3], "")
        return chr(int(found[1], 16) if found[1] else int(found[2].lstrip("0")))

    has_reference = texts.str.contains("&", literal=True)
    if not has_reference.any():
        return texts
    written = texts.filter(has_reference).unique()
    return texts.replace(written, [_REFERENCE.sub(character, text) for text in written])
