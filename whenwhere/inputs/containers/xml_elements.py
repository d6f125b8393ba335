"""An XML document as columns of elements. No tree is built, so memory stays bounded."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whenwhere.base.arrays import Flags, Ints
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.texts import (
    TEXT,
    Texts,
    as_texts,
    codes,
    equal,
    last_by_group,
    offsets,
    respelled,
)
from whenwhere.inputs.containers.xml_text import plain_pieces

_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_REFERENCE = re.compile(r"&(?:#x(\w+)|#(\d+)|([^;]+));")


def walk(
    file: streams.File, encoding: str, names: Collection[str], texts: Collection[str]
) -> Iterator["Elements"]:
    """Yields the elements of these `names`, and of `texts` with their text, a piece at a time.

    Those before a fault are yielded before it is raised.
    """
    # Each piece begins with the elements that are still open, of which the document is the first.
    reopening, open_lines, lines_passed = b"<>", np.zeros(1, np.int64), 0
    for root_line, piece in plain_pieces(file, encoding):
        tags = _Tags(reopening + piece)
        breaks = np.flatnonzero(tags.codes == ord("\n"))
        lines_passed -= reopening.count(b"\n")
        lines = root_line + lines_passed + np.searchsorted(breaks, tags.starts)
        lines[: len(open_lines)] = open_lines
        content, places = tags.texts(tags.are_named(texts, tags.name_numbers))
        ended = tags.ended[tags.are_named({*names, *texts}, tags.name_numbers[tags.ended])]
        if len(ended):
            stripped = pc.utf8_trim_whitespace(_decoded(content.take(places[ended])))
            yield Elements(tags, ended, lines[ended], stripped)
        still_open = tags.still_open()
        reopening = b"".join(
            map(tags.reopened, still_open, content.take(places[still_open]).to_pylist())
        )
        open_lines, lines_passed = lines[still_open], lines_passed + len(breaks)


class Elements:
    """Holds elements in the order of their ends, with their first `lines` and stripped `texts`.

    Their names have no prefix.
    """

    def __init__(self, tags: "_Tags", numbers: Ints, lines: Ints, texts: Texts) -> None:
        self.lines, self.texts, self._tags = lines, texts, tags
        parents = tags.parents[numbers]
        self._lineage = numbers, parents, tags.parents[parents]
        self._names = [tags.name_numbers[generation] for generation in self._lineage]

    def named(self, *names: str, up: int = 0) -> Flags:
        """Marks the elements with one of these names, or with such an ancestor 1 or 2 `up`."""
        return self._tags.are_named(names, self._names[up])

    def attributes(self, at: Ints, *names: str, up: int = 0) -> list[Texts]:
        """Returns attributes of some elements, or of those 1 or 2 `up`. A missing one is null."""
        written, quote = self._tags.attributes(self._lineage[up][at]), '"'
        if (codes(written) < ord(" ")).any():
            # XML reads these as spaces, within a value too.
            written = pc.replace_substring_regex(written, "[\t\n]", " ")
        if (codes(written) == ord("'")).any():
            # No value can hold this sign.
            written = pc.replace_substring_regex(written, """"([^"]*)"|'([^']*)'""", r"<\1\2<")
            quote = "<"
        # Names and values take turns, and the rest of the tag follows.
        split = pc.split_pattern(written, quote)
        owners = np.repeat(np.arange(len(at)), np.diff(split.offsets) // 2)
        firsts = 2 * np.arange(len(owners)) + owners
        keys = pc.ascii_trim(split.values.take(firsts), " =")
        values = _decoded(split.values.take(firsts + 1))
        return [last_by_group(values, equal(keys, name), owners, len(at)) for name in names]


class Records:
    """Gathers records, such as a track's points, from the pieces that `walk` yields."""

    def __init__(self) -> None:
        self._unfinished: dict[str, Texts] = {}

    def gather(self, texts: Texts, is_end: Flags, **fields: Flags) -> dict[str, Texts]:
        """Returns the fields of the records that end in the next piece.

        A field is the last of the marked `texts` since the end of the record before.
        """
        numbers, count, records = np.cumsum(is_end, dtype=np.int64), int(is_end.sum()), {}
        for name, is_field in fields.items():
            column = last_by_group(texts, is_field, numbers, count + 1)
            before = self._unfinished.get(name)
            if before is not None and not (before.null_count or column[0].is_valid):
                column = pa.concat_arrays([before, column[1:]])
            records[name], self._unfinished[name] = column[:count], column[count:]
        return records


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
        self._name_ends, self._attribute_ends = name_ends, ends
        names = self._slices(self.starts + 1, name_ends).dictionary_encode()
        self._names = [name.rpartition(":")[2] for name in names.dictionary.to_pylist()]
        self.name_numbers = names.indices.to_numpy().astype(np.intp)

    def are_named(self, names: Collection[str], name_numbers: Ints) -> Flags:
        """Marks the numbers that stand for one of the names."""
        return np.array([name in names for name in self._names]).take(name_numbers)

    def attributes(self, elements: Ints) -> Texts:
        """Returns what follows the name in the start tags of some elements."""
        is_wanted = np.bincount(elements, minlength=len(self.starts)) > 0
        wanted = self._slices(self._name_ends[is_wanted], self._attribute_ends[is_wanted])
        return wanted.take(np.cumsum(is_wanted)[elements] - 1)

    def texts(self, is_wanted: Flags) -> tuple[Texts, Ints]:
        """Returns the wanted elements' own texts as written, and each one's place."""
        after = np.flatnonzero(is_wanted.take(self._open))
        owners = self._open[after]
        texts = self._slices(self._text_starts[after], self._text_ends[after])
        if (np.diff(owners) <= 0).any():
            # A child or a comment has cut a text in parts.
            order = np.argsort(owners, kind="stable")
            owners, firsts = np.unique(owners[order], return_index=True)
            parts = pa.LargeListArray.from_arrays(np.append(firsts, len(order)), texts.take(order))
            texts = pc.binary_join(parts, pa.scalar("", TEXT))
        if np.diff(offsets(texts)).max(initial=0) > limits.ENTRY_BYTES:
            raise limits.exceeded("has a text of", limits.ENTRY_BYTES, "bytes")
        places = np.full(len(self.starts), len(texts))
        places[owners] = np.arange(len(owners))
        return pa.concat_arrays([texts, as_texts([""])]), places

    def still_open(self) -> list[int]:
        """Returns the elements that have not ended, the outermost first."""
        elements = [int(self._open[-1])]
        while elements[-1]:
            elements.append(int(self.parents[elements[-1]]))
        return elements[::-1]

    def reopened(self, element: int, text: str) -> bytes:
        """Returns an element's start tag, with a text after it."""
        return self._text[self.starts[element] : self._ends[element] + 1] + text.encode()

    def _slices(self, starts: Ints, ends: Ints) -> Texts:
        """Returns parts of the text, which must be in order."""
        bounds = np.append(np.column_stack([starts, ends]), len(self._text))
        with_gaps = pa.LargeStringArray.from_buffers(
            len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(self._text)
        )
        return with_gaps.take(np.arange(0, len(with_gaps), 2))


def _decoded(texts: Texts) -> Texts:
    """Replaces references such as `&amp;` with their characters."""

    def character(found: re.Match[str]) -> str:
        if found[3]:
            return _ENTITIES.get(found[3], "")
        return chr(int(found[1], 16) if found[1] else int(found[2].lstrip("0")))

    if not (codes(texts) == ord("&")).any():
        return texts
    has_reference = pc.match_substring(texts, "&")
    decoded = respelled(texts.filter(has_reference), lambda text: _REFERENCE.sub(character, text))
    return pc.replace_with_mask(texts, has_reference, decoded)
