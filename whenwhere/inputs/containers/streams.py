"""A file as a stream of UTF-8, decompressed and held to the limits."""

import codecs
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.object_storage.paths import ObjectPath

BATCH_BYTES = 16 << 20
_SAMPLE_BYTES = 1 << 18
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}

Guard = Callable[[bytes], None]


class Member(NamedTuple):
    """A member is a file in an open zip. If it is packed itself, it may expand to `max_bytes`."""

    archive: zipfile.ZipFile
    info: zipfile.ZipInfo
    max_bytes: float
    # The name of the zip that holds it, with a slash, if that is a member too.
    within: str = ""

    @property
    def name(self) -> str:
        """Returns the member's path within the zip, which is never used as one on disk."""
        return self.info.filename


File = Path | Member


class MalformedError(UserError):
    """Reports a file that breaks the syntax of its kind, as against one that passes a limit."""


def content_suffix(file: File) -> str:
    """Returns a file's suffix without that of compression, such as `.csv` for `log.CSV.gz`."""
    path = file if isinstance(file, Path) else Path(file.name)
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    """Returns whether a file is named as gzip or zstd."""
    return path.suffix.lower() in _COMPRESSIONS


@contextmanager
def open_bytes(
    file: File, convert: Callable[[pa.Buffer], bytes] = bytes
) -> Iterator[pa.NativeFile]:
    """Opens a file's decompressed bytes. Each chunk, and an empty last one, passes `convert`."""
    with _open_raw(file) as raw:
        compression = _COMPRESSIONS.get(Path(file.name).suffix.lower())
        size_bytes = file.stat().st_size if isinstance(file, Path) else file.info.file_size
        if compression and not size_bytes:
            raise EOFError("it has no bytes")
        expanded_bytes = 0

        def counted(chunk: pa.Buffer) -> bytes:
            nonlocal expanded_bytes
            expanded_bytes += chunk.size
            if expanded_bytes > (
                max_expanded_bytes(raw.tell()) if isinstance(file, Path) else file.max_bytes
            ):
                raise too_compressed()
            return convert(chunk)

        yield pa.TransformInputStream(pa.input_stream(raw, compression=compression), counted)


def _open_raw(file: File) -> Any:  # noqa: ANN401
    """Opens a file's bytes as they are stored. Arrow reads a local one without Python's help."""
    if isinstance(file, Member):
        return file.archive.open(file.info)
    return file.open("rb") if isinstance(file, ObjectPath) else pa.OSFile(str(file))


def check_compression(path: Path) -> None:
    """Raises if a compressed file is cut short or fails its checksum, which only its end shows."""
    if is_compressed(path):
        with open_bytes(path) as stream:
            while stream.read(_SAMPLE_BYTES):
                pass


def open_text(
    file: File, encoding: str, guard: Guard | None = None
) -> AbstractContextManager[pa.NativeFile]:
    """Opens a file as UTF-8. Bytes that are not text become U+FFFD, and spoil only their field."""
    name = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decode = codecs.getincrementaldecoder(name)(errors="replace").decode

    def to_utf8(chunk: pa.Buffer) -> bytes:
        text = decode(chunk, not chunk).encode()
        if guard:
            guard(text)
        return text

    return open_bytes(file, to_utf8)


def read_sample(path: File, encoding: str = "utf-8", guard: Guard | None = None) -> str:
    """Returns the start of a file as text. Its last line may be cut."""
    with open_text(path, encoding, guard) as stream:
        return str(stream.read(_SAMPLE_BYTES), "utf-8", "ignore")


def is_whole_file(sample: str) -> bool:
    """Returns whether `read_sample` reached the end. It may drop three bytes of a character."""
    return len(sample.encode()) < _SAMPLE_BYTES - 3


def first_lines(path: File, encoding: str = "utf-8") -> list[str]:
    """Returns the lines of a file's first bytes, stripped and without the blank ones."""
    return [line.strip() for line in read_sample(path, encoding).splitlines() if line.strip()]


def read_lines(path: File, encoding: str) -> Iterator[pl.DataFrame]:
    """Yields a file in batches of `line` and `text`, in which blank lines are `skipped`."""
    first_line, unfinished = 1, b""
    with open_text(path, encoding, LineLimit()) as stream:
        while (chunk := stream.read(BATCH_BYTES)) or unfinished:
            finished, ending, unfinished = (unfinished + (chunk or b"\n")).rpartition(b"\n")
            if ending:
                lines = pl.Series("text", [finished.decode()]).str.replace_all("\r\n?", "\n")
                text = lines.str.strip_suffix("\n" * finished.endswith(b"\r")).str.split("\n")
                yield (
                    text.explode()
                    .str.strip_chars()
                    .to_frame()
                    .with_columns(
                        line=pl.int_range(pl.len()) + first_line, skipped=pl.col("text") == ""
                    )
                )
                first_line += text.list.len()[0]


class LineLimit:
    """Refuses a stream as soon as one of its lines passes `limits.LINE_BYTES`."""

    def __init__(self) -> None:
        self._line_start = 0

    def __call__(self, chunk: bytes) -> None:
        """Checks the next chunk. A line may have begun in an earlier one."""
        while True:
            stop = self._line_start + limits.LINE_BYTES + 1
            end = max(chunk.rfind(ending, max(self._line_start, 0), stop) for ending in b"\n\r")
            if end < 0 and stop <= len(chunk):
                raise limits.exceeded("has a line of", limits.LINE_BYTES, "bytes")
            if end < 0:
                break
            self._line_start = end + 1
        self._line_start -= len(chunk)


class NestingLimit:
    """Refuses JSON that is nested too deep. Brackets in strings count too, with ample room."""

    _STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
    _OTHERS = bytes(set(range(256)) - set(b"[{]}"))

    def __init__(self) -> None:
        self._depth = 0

    def __call__(self, chunk: bytes) -> None:
        """Checks the next chunk, starting from the depth at which the last one ended."""
        steps = np.frombuffer(chunk.translate(self._STEPS, self._OTHERS), np.int8)
        if self._depth + steps.cumsum().max(initial=0) > limits.NESTING_DEPTH:
            raise too_deep()
        self._depth = max(self._depth + int(steps.sum()), 0)


def too_deep() -> UserError:
    """Returns the error to raise for a file that passes `limits.NESTING_DEPTH`."""
    return limits.exceeded("is nested", limits.NESTING_DEPTH, "levels deep")


def max_expanded_bytes(packed_bytes: int) -> int:
    """Returns the size to which so many compressed bytes may expand."""
    return max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION_RATIO * packed_bytes)


def too_compressed() -> UserError:
    """Returns the error to raise for a file that passes `max_expanded_bytes`."""
    return UserError(
        impersonal(
            f"expands to over {limits.EXPANSION_RATIO} times its size, which is the limit. "
            "If it really is a log, decompress it first."
        )
    )
