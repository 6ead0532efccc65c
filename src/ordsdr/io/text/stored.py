"""The bytes and text of a file, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import chardet

from ordsdr.io.table import ReadOptions, naming
from ordsdr.wording import quoted_list

_MAX_LINE_LENGTH = 2**26
_MAX_UNPACKED_BYTES = 2**32
_SAMPLE_BYTES = 2**24

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_BESIDE_TABLE = re.compile(r"(?i)__MACOSX/.*|(.*/)?(|\..*|(readme|licen[cs]e).*)")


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
        start, end = self._text.read(size), self._text.readline(_MAX_LINE_LENGTH)
        if len(end) == _MAX_LINE_LENGTH:
            raise ValueError(f"it has a line over the limit of {_MAX_LINE_LENGTH:,} characters.")
        text = start + end
        return text if text[-1:] in "\n" else text + "\n"

    def __iter__(self) -> Iterator[str]:
        return iter(self.read, "")


class StoredFile:
    """A plain or compressed file, which can be opened any number of times.

    ``source`` names it in messages, and ``cleanup`` removes any temporary copy.
    """

    def __init__(self, path: Path, source: str, cleanup: ExitStack) -> None:
        self.path, self.source, self.cleanup = path, source, cleanup

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with naming(self.source), self.path.open("rb") as raw:
            try:
                yield _unpacked(raw), raw
            except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                if getattr(error, "errno", None):
                    raise
                raise ValueError(f"it is cut short or damaged ({error}).") from None

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[Lines]:
        with self._open() as (content, raw), io.TextIOWrapper(content, encoding) as text:
            try:
                yield Lines(text, raw, self.path.stat().st_size)
            except UnicodeError:
                raise ValueError(
                    f"it is not {encoding} text throughout. "
                    "Name its encoding with --encoding, such as cp1252."
                ) from None

    @cached_property
    def start(self) -> bytes:
        """The first 16 MiB, unpacked."""
        with self._open() as (content, raw):
            start = content.read(_SAMPLE_BYTES)
            self._share_in_start = raw.tell() / max(1, self.path.stat().st_size)
        return start

    def encoding(self, options: ReadOptions) -> str:
        """Give the encoding that was named, or else detect it."""
        candidates = [*_UNICODE, options.fitted.encoding or "cp1252"]
        encoding = (
            options.encoding
            or chardet.detect(
                self.start,
                max_bytes=_SAMPLE_BYTES,
                include_encodings=candidates,
                compat_names=False,
            )["encoding"]
        )
        if encoding is None:
            raise ValueError(
                "it is neither a known format nor text in UTF-8, UTF-16 or Windows-1252. "
                "Name any other encoding with --encoding, such as cp1251, gb18030 or cp932."
            )
        return encoding.replace("ascii", "utf-8")  # Other letters may come further on.

    def estimate_lines(self) -> int:
        """Estimate the number of lines from the start of the file."""
        lines = self.start.count(b"\n") or self.start.count(b"\r")
        return int((lines + 1) / self._share_in_start) if self.start else 0

    @cached_property
    def plain_path(self) -> Path:
        """The path of the file or of an unpacked copy, for a library that needs to seek in it."""
        with self._open() as (content, raw):
            if content is raw:
                return self.path
            with (copy := temporary_path(self.cleanup)).open("wb") as file:
                while part := content.read(_SAMPLE_BYTES):
                    file.write(part)
                    if file.tell() > _MAX_UNPACKED_BYTES:
                        raise ValueError("it unpacks to over 4 GiB. Unpack it first.")
        return copy


def temporary_path(cleanup: ExitStack) -> Path:
    """Name a file in a private folder that lasts until ``cleanup`` closes."""
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ordsdr-"))) / "table"


def _unpacked(raw: io.BufferedReader) -> Any:
    for magic, unpack in _COMPRESSIONS.items():
        if re.match(magic, raw.peek(10)):
            return unpack(raw)
    return raw


def _open_zip(raw: IO[bytes]) -> IO[bytes]:
    """Open the one table in an archive. A workbook is an archive too, and is left as it is."""
    archive = zipfile.ZipFile(raw)
    if {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
        raw.seek(0)
        return raw
    names = [name for name in archive.namelist() if not _BESIDE_TABLE.fullmatch(name)]
    if len(names) != 1:
        raise ValueError(
            f"it is a zip archive of {len(names):,} files ({quoted_list(names)}), not of "
            "one table. Unpack it, and give the file that holds the table."
        )
    try:
        return archive.open(names[0])
    except RuntimeError:
        raise ValueError("it needs a password or a rare kind of zip. Unpack it first.") from None


_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"PK\x03\x04": _open_zip,
}
