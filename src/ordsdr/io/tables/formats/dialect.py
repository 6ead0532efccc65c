"""How a text table marks its cells: the separator, quotes and padding."""

import csv
import re
from collections.abc import Iterable, Iterator

import clevercsv
import numpy as np


class Dialect:
    """The rules for one separator. A space stands for any run of spaces and tabs."""

    def __init__(self, separator: str) -> None:
        self.separator, escaped = separator, re.escape(separator).encode()
        inside = rb"[^\n%b]" % escaped
        self._opening_quote = re.compile(rb'"(?<!%b")' % inside)
        self._blank_row = re.compile(rb'\n[\s"%b]*\n' % escaped)
        plain = rb'[^"\n%b]++' % escaped
        self._cell = re.compile(rb'(?<!%b)(?:"(?:[^"]++|"")*+"|(%b"%b*))' % (inside, plain, inside))
        before_quote = rb' (?<!%b ) *(?="(?!"%b))' % (inside, inside)
        self._padding = re.compile(before_quote + rb'| (?<=" ) *+(?!%b)' % inside)

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Split a few lines into cells, to find where the table starts or ends among them."""
        plain = (self.unpadded(line).decode() for line in lines)
        try:
            yield from csv.reader(plain, delimiter=self.separator)
        except csv.Error:
            raise ValueError(
                f"a cell is over the limit of {csv.field_size_limit():,} characters. Close its "
                "quote, or name the right separator with --separator."
            ) from None

    def unpadded(self, text: str) -> bytes:
        """Encode lines, without the spaces that align cells or stand outside their quotes."""
        block = text.encode()
        if self.separator == " ":
            block = block.replace(b"\t", b" ").lstrip(b" ")
            for padded, plain in (b"  ", b" "), (b"\n ", b"\n"), (b" \n", b"\n"):
                while count(block, padded):
                    block = block.replace(padded, plain)
        elif b'"' in block and (count(block, b' "') or count(block, b'" ')):
            block = self._padding.sub(b"", block)
        return block

    def quote(self, block: bytes) -> str | None:
        """Give the quote character, or None if it opens no cell and so is text, as in 5" pot."""
        return '"' if b'"' in block and self._opening_quote.search(block) else None

    def requoted(self, block: bytes) -> bytes:
        """Put quotes around each cell that holds one, as Polars requires beside quoted cells."""
        if not self.quote(block):
            return block
        return self._cell.sub(
            lambda m: b'"%b"' % m[1].replace(b'"', b'""') if m[1] else m[0], block
        )

    def has_blank_row(self, block: bytes) -> bool:
        return bool(self._blank_row.search(b"\n" + block))


def count(block: bytes, part: bytes) -> int:
    """Count one or two bytes, several times faster than `bytes.count` in a long block."""
    if len(block) < 2**12:
        return block.count(part)
    codes = np.frombuffer(block, np.uint8)
    found = codes == part[0]
    return int(np.count_nonzero(found[:-1] & (codes[1:] == part[1]) if part[1:] else found))


def detect_separator(lines: list[str]) -> str:
    """Choose among comma, semicolon, tab, bar and space, from the first lines of a file."""
    shown = [re.sub(" +", " ", line[:400].replace("\0", "")).strip(" \n") for line in lines[:300]]
    shown = [line for line in shown if line and not line.startswith(("# ", "##"))]
    sample = "\n".join(line + '"' * (line.count('"') % 2) for line in shown[:20] + shown[20:][-30:])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    if dialect is None:
        raise ValueError("its separator is unclear. Name it with --separator.")
    filled = [line for line in lines if line.strip()]
    if dialect.delimiter == "\t" and len({line.count("\t") for line in filled}) > 1:
        # Tabs that only align the columns come in runs, which count as one.
        return " " if len({len(line.split()) for line in filled}) == 1 else "\t"
    return dialect.delimiter or ","
