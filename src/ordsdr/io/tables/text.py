"""The bytes of a text file: unpacked, and in UTF-8 whatever they were saved in."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from ordsdr.io.tables.table import FileError

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ": lzma}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE_BYTES = 2**24
_MAX_LINE = 2**26


class Lines:
    """An open text file that gives whole lines as UTF-8, each ending in a line feed."""

    def __init__(self, content: IO[Any], raw: IO[bytes], size: int, source: str) -> None:
        self._content, self._raw, self._size, self._source = content, raw, size, source

    @property
    def done(self) -> float:
        """The share of the file on disk that has been read."""
        return self._raw.tell() / max(1, self._size)

    def read(self, size: int = 0) -> bytes:
        """Read about ``size`` bytes and the rest of their last line."""
        start, end = self._content.read(size), self._content.readline(_MAX_LINE)
        if len(end) == _MAX_LINE:
            raise FileError(
                f"{self._source} has a line over the limit of {_MAX_LINE:,} characters."
            )
        data = (start + end).encode() if isinstance(start, str) else start + end
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return data if data[-1:] in b"\n" else data + b"\n"

    def __iter__(self) -> Iterator[str]:
        return (line.decode().removeprefix("\ufeff") for line in iter(self.read, b""))


class TextFile:
    """A plain or compressed text file, which can be opened any number of times."""

    def __init__(self, path: Path, source: str, encoding: str | None) -> None:
        self._path, self._source = path, source
        with self._unpacked() as (content, _):
            start = content.read(_SAMPLE_BYTES)
        if len(start) == _SAMPLE_BYTES:  # Cut between two characters in any of the encodings.
            start = start[: start.rfind(b"\n") + 1]
            start += b"\0" * (len(start) % 2) * start.startswith(codecs.BOM_UTF16_LE)
        self.encoding = codecs.lookup(encoding or _detect_encoding(start)).name
        top = start[: 2**20]
        # UTF-8 goes to the parser as it is, unless a bare carriage return ends some lines.
        self._is_ready = self.encoding == "utf-8" and top.count(b"\r") == top.count(b"\r\n")

    @contextmanager
    def open(self) -> Iterator[Lines]:
        with self._unpacked() as (content, raw):
            stream = content if self._is_ready else io.TextIOWrapper(content, self.encoding)
            try:
                with stream:
                    yield Lines(stream, raw, self._path.stat().st_size, self._source)
            except UnicodeError:
                raise FileError(
                    f"{self._source} is not {self.encoding} text throughout. "
                    "Name its encoding with --encoding, such as cp1252."
                ) from None

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self._path.open("rb") as raw:
            start = raw.peek(8)
            codec = next((c for magic, c in _COMPRESSIONS.items() if start.startswith(magic)), None)
            try:
                yield (codec.open(raw) if codec else raw), raw
            except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
                raise FileError(f"{self._source} is cut short or damaged: {error}.") from None


def _detect_encoding(content: bytes) -> str:
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise ValueError(
            "it is not a Parquet file, a workbook, or text in UTF-8, UTF-16 or Windows-1252. "
            "Name any other encoding with --encoding, such as cp1251, gb18030 or cp932."
        )
    return match.encoding
