"""An XML document as a stream of elements. No tree is built, so memory stays bounded."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams

# Chunks grow, since a caller that only recognises the file stops within the first.
_FIRST_CHUNK_BYTES, _MAX_CHUNK_BYTES = 1 << 13, 1 << 20
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


@dataclass(slots=True)
class Element:
    """Holds an XML element, named without prefix. The document is nameless, and its own parent."""

    name: str
    attributes: dict[str, str]
    line: int
    parent: "Element" = field(init=False, repr=False)
    text: str = ""


def walk(
    file: streams.File, encoding: str, names: Collection[str], texts: Collection[str]
) -> Iterator[Element]:
    """Yields the elements of these `names`, and of `texts` with stripped text, as each ends.

    Those before a fault are yielded before it is raised.
    """
    with streams.open_bytes(file) as stream:
        if stream.read(2) in _UTF16_MARKS:
            encoding = "utf-16"
    walker, size_bytes = _Walker(names, texts), _FIRST_CHUNK_BYTES
    with streams.open_text(file, encoding) as stream:
        while True:
            chunk = stream.read(size_bytes)
            yield from walker.feed(chunk)
            if not chunk:
                return
            size_bytes = min(2 * size_bytes, _MAX_CHUNK_BYTES)


class _Walker:
    """Parses XML chunk by chunk, and holds it to the limits."""

    def __init__(self, names: Collection[str], texts: Collection[str]) -> None:
        # The stream is UTF-8 by now, whatever it declares. Prefixes need no declaration.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._on_start_tag
        self._parser.EndElementHandler = self._on_end_tag
        self._parser.CharacterDataHandler = self._on_text
        self._parser.EntityDeclHandler = self._refuse_entities
        self._names, self._texts = {*names, *texts}, set(texts)
        self._open = Element("", {}, 0)
        self._open.parent = self._open
        self._finished: list[Element] = []
        self._depth = self._blank_lines = self._fed_bytes = 0

    def feed(self, chunk: bytes) -> Iterator[Element]:
        """Parses the next chunk, and yields the wanted elements that ended in it."""
        # XML allows nothing before its declaration, but exporters leave blank lines there.
        text = chunk if self._fed_bytes else chunk.lstrip()
        self._blank_lines += chunk.count(b"\n", 0, len(chunk) - len(text))
        self._fed_bytes += len(text)
        try:
            if self._fed_bytes:
                self._parser.Parse(text, not chunk)
        except expat.ExpatError as error:
            yield from self._finished
            cause = f"{expat.ErrorString(error.code)} in line {error.lineno + self._blank_lines}"
            raise streams.MalformedError(f"is not valid XML, or is cut short: {cause}") from error
        if self._fed_bytes - self._parser.CurrentByteIndex > limits.ENTRY_BYTES:
            raise limits.exceeded("has a tag of", limits.ENTRY_BYTES, "bytes")
        finished, self._finished = self._finished, []
        yield from finished

    def _on_start_tag(self, qualified_name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.NESTING_DEPTH:
            raise streams.too_deep()
        line = self._parser.CurrentLineNumber + self._blank_lines
        element = Element(qualified_name.rpartition(":")[2], attributes, line)
        element.parent, self._open = self._open, element

    def _on_end_tag(self, _: str) -> None:
        element, self._open = self._open, self._open.parent
        self._depth -= 1
        if element.name in self._names:
            element.text = element.text.strip()
            self._finished.append(element)

    def _on_text(self, text: str) -> None:
        element = self._open
        if element.name in self._texts:
            # Python appends in place only to a text that nothing else refers to.
            whole, element.text = element.text, ""
            whole += text
            if len(whole) > limits.ENTRY_BYTES:
                raise limits.exceeded("has a text of", limits.ENTRY_BYTES, "bytes")
            element.text = whole

    def _refuse_entities(self, *_: object) -> NoReturn:
        raise UserError(
            impersonal("declares XML entities, which no log needs and which can expand hugely.")
        )
