"""The text of a file, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet

from ordsdr.io.tables.table import naming

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 2**24
_MAX_LINE = 2**26


class Lines:
    """An open text file that gives whole lines, each ending in a line feed."""

    def __init__(self, text: IO[str], raw: IO[bytes], size: int) -> None:
        self._text, self._raw, self._size = text, raw, size

    @property
    def done(self) -> float:
        """The share of the file on disk that has been read."""
        return self._raw.tell() / max(1, self._size)

    def read(self, size: int = 0) -> str:
        """Read ``size`` characters and the rest of their last line."""
        start, end = self._text.read(size), self._text.readline(_MAX_LINE)
        if len(end) == _MAX_LINE:
            raise ValueError(f"it has a line over the limit of {_MAX_LINE:,} characters.")
        text = start + end
        return text if text[-1:] in "\n" else text + "\n"

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")


class TextFile:
    """A plain or compressed text file, which can be opened any number of times."""

    def __init__(self, path: Path, source: str, encoding: str | None) -> None:
        self._path, self._source = path, source
        with self._unpacked() as (content, _):
            self.encoding = encoding or _detect_encoding(content.read(_SAMPLE_BYTES))

    @contextmanager
    def open(self) -> Iterator[Lines]:
        with self._unpacked() as (content, raw), io.TextIOWrapper(content, self.encoding) as text:
            try:
                yield Lines(text, raw, self._path.stat().st_size)
            except UnicodeError:
                raise ValueError(
                    f"it is not {self.encoding} text throughout. "
                    "Name its encoding with --encoding, such as cp1252."
                ) from None

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with naming(self._source), self._path.open("rb") as raw:
            start = raw.peek(8)
            codec = next((c for magic, c in _COMPRESSIONS.items() if start.startswith(magic)), None)
            try:
                yield (codec.open(raw) if codec else raw), raw
            except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
                raise ValueError(f"it is cut short or damaged: {error}.") from None


def _detect_encoding(sample: bytes) -> str:
    match = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )
    if match["encoding"] is None:
        raise ValueError(
            "it is neither a known format nor text in UTF-8, UTF-16 or Windows-1252. "
            "Name any other encoding with --encoding, such as cp1251, gb18030 or cp932."
        )
    return match["encoding"].replace("ascii", "utf-8")  # The rest may hold other letters.
