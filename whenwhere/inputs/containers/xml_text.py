"""An XML document in pieces that expat has checked, and that hold nothing but tags and text."""

import re
from collections.abc import Iterator
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams

# Chunks grow, since a caller that only recognises the file stops within the first.
_FIRST_CHUNK_BYTES, _MAX_CHUNK_BYTES = 1 << 15, 1 << 21
# Expat knows UTF-16 by these first bytes, whatever it is told.
_UTF16 = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
_CDATA = b"<![CDATA["
_NOT_A_TAG = re.compile(
    rb"<(?:!\[CDATA\[(.*?)(?:]]>|\Z)|!--.*?(?:-->|\Z)|\?.*?(?:\?>|\Z))", re.DOTALL
)
_TAG_OR_SIGN = re.compile(rb"""<((?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+)>|<[^<]*|>""")


def plain_pieces(file: streams.File, encoding: str) -> Iterator[tuple[int, bytes]]:
    """Yields a document in pieces, in which each `<` begins a tag and each `>` ends it.

    Each comes with the line of the root element, where the first begins. Every tag stays in its
    line. What precedes a fault is yielded before the fault is raised.
    """
    with streams.open_bytes(file) as stream:
        encoding = _UTF16.get(stream.read(2), encoding)
    checker, size_bytes = _Checker(), _FIRST_CHUNK_BYTES
    with streams.open_text(file, encoding) as stream:
        while True:
            chunk = stream.read(size_bytes)
            yield from ((checker.root_line, _plain(text)) for text in checker.feed(chunk) if text)
            if not chunk:
                return
            size_bytes = min(4 * size_bytes, _MAX_CHUNK_BYTES)


class _Checker:
    """Runs expat chunk by chunk, with no handler for tags, which would take most of the time."""

    def __init__(self) -> None:
        # The stream is UTF-8 by now, whatever it declares. Prefixes need no declaration.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._on_root
        self._parser.StartCdataSectionHandler = self._parser.EndCdataSectionHandler = self._on_cdata
        self._parser.EntityDeclHandler = self._refuse_entities
        self.root_line = self._blank_lines = self._fed_bytes = 0
        self._unchecked = self._opening = b""
        self._is_in_cdata = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Parses the next chunk, and yields the text that is now known to be well formed."""
        # XML allows nothing before its declaration, but exporters leave blank lines there.
        text = chunk if self._fed_bytes else chunk.lstrip()
        self._blank_lines += chunk.count(b"\n", 0, len(chunk) - len(text))
        self._fed_bytes += len(text)
        self._unchecked += text
        try:
            if self._fed_bytes:
                self._parser.Parse(text, not chunk)
        except expat.ExpatError as error:
            sound = self._take_until(self._parser.ErrorByteIndex)
            yield sound[: sound.rfind(b">") + 1]
            cause = f"{expat.ErrorString(error.code)} in line {error.lineno + self._blank_lines}"
            raise streams.MalformedError(f"is not valid XML, or is cut short: {cause}") from error
        yield self._take_until(self._parser.CurrentByteIndex)
        if len(self._unchecked) > limits.ENTRY_BYTES:
            raise limits.exceeded("has a tag of", limits.ENTRY_BYTES, "bytes")

    def _take_until(self, byte_index: int) -> bytes:
        """Returns the text before a position that was not taken yet. It begins at the root."""
        size = max(byte_index - self._fed_bytes + len(self._unchecked), 0)
        taken, self._unchecked = self._opening + self._unchecked[:size], self._unchecked[size:]
        self._opening = _CDATA * self._is_in_cdata
        return taken if self.root_line else b""

    def _on_root(self, *_: object) -> None:
        self._take_until(self._parser.CurrentByteIndex)
        self.root_line = self._blank_lines + self._parser.CurrentLineNumber
        self._parser.StartElementHandler = None

    def _on_cdata(self) -> None:
        self._is_in_cdata = not self._is_in_cdata

    def _refuse_entities(self, *_: object) -> NoReturn:
        raise UserError(
            impersonal("declares XML entities, which no log needs and which can expand hugely.")
        )


def _plain(text: bytes) -> bytes:
    """Respells well-formed XML with one kind of line end, and with `<` and `>` only around tags."""
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"!" in text or b"?" in text:
        text = _NOT_A_TAG.sub(_as_text_or_tag, text)
    codes = np.frombuffer(text, np.uint8)
    if np.count_nonzero(codes == ord("<")) != np.count_nonzero(codes == ord(">")):
        text = _TAG_OR_SIGN.sub(_with_signs_escaped, text)
    return text


def _as_text_or_tag(found: re.Match[bytes]) -> bytes:
    """Turns CDATA into text, and a comment or an instruction into an empty tag of as many lines."""
    if found[1] is None:
        return b"<!%b/>" % (b"\n" * found[0].count(b"\n"))
    return found[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;").replace(b">", b"&gt;")


def _with_signs_escaped(found: re.Match[bytes]) -> bytes:
    """Escapes each `>` that ends no tag, and drops a tag that a fault has cut short."""
    if found[1] is None:
        return b"&gt;" if found[0] == b">" else b""
    return b"<%b>" % found[1].replace(b">", b"&gt;")
