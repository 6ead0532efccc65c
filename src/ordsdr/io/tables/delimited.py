"""Text tables, read a block of lines at a time.

Polars parses each regular block. A block with blank lines, odd quotes or a cell that is not the
expected number goes through the csv module, which can name the row at fault.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import clevercsv
import numpy as np
import polars as pl

from ordsdr.io.tables.cells import MISSING, clean, decimal_mark
from ordsdr.io.tables.layout import find_layout, footer_note, is_footer
from ordsdr.io.tables.table import (
    Batch,
    FileError,
    ReadOptions,
    Table,
    head_of,
    head_rows,
    read_ahead,
    text_frame,
)
from ordsdr.io.tables.text import Lines, TextFile

_HEAD_BYTES = 2**17
_BLOCK_BYTES = 2**23


class DelimitedTable(Table):
    """A CSV file in any dialect, plain or compressed."""

    def __init__(self, path: Path, source: str, options: ReadOptions) -> None:
        self.source, self._file = source, TextFile(path, source, options.encoding)
        with self._file.open() as file:
            lines, self._is_short = _first_lines(file, options.header_row or 0)
            share_read = file.done
        self._separator = options.separator or _detect_separator(lines)
        rows = list(self._split(lines, 1))
        if not self._is_short and len(rows) < len(lines):
            rows.pop()  # It may end inside a quoted cell.
        layout = find_layout(rows[: 1200 + (options.header_row or 0)], options)
        super().__init__(source, layout.header, layout.notes)
        if self._file.encoding == "cp1252" and not options.encoding:
            self.notes.append("Read as Windows-1252 text. If letters look wrong, use --encoding.")
        self.has_header, self._start = layout.has_header, layout.start

        body, shown = rows[layout.start :], head_rows(len(self.names))
        self._first_rows = [row for row in body if any(map(str.strip, row))][:shown]
        while self._is_short and body and is_footer(body[-1], self._first_rows):
            body.pop()
        first = self._squared(body, layout.start + 1)[0][:shown]
        self.head = head_of(self.names, first)
        self.decimal = options.decimal or decimal_mark(body, self._separator)
        self.numeric = _plain_columns(self.names, first, self.decimal)
        self._gaps = [text for text in MISSING.intersection(set().union(*first)) if text]

        self.n_rows = int(len(body) / share_read)
        line = max(len(lines[-1]), len(lines[-1 - len(lines) // 3]))
        # Polars pays for each column in each block, so a wide table needs long blocks.
        self._block = max(_BLOCK_BYTES, min(256 * line, 2**27))
        if options.batch_rows:
            self._block, self.is_large = options.batch_rows * line, True
        self._held: deque[Batch] = deque()

    def preview(self, names: Sequence[str]) -> Iterator[Batch]:
        if self.is_large or not self.numeric.isdisjoint(names):
            return self.batches(names, set(names))
        self._held = deque(self.batches(self.names))  # Splitting the lines is most of the work.
        return iter(self._held)

    def batches(self, names: Sequence[str], text: Collection[str] = ()) -> Iterator[Batch]:
        held, self._held = self._held, deque()
        if held and self.numeric.isdisjoint(text):
            return (held.popleft() for _ in range(len(held)))
        return read_ahead(self._read(names, text))

    def _read(self, names: Sequence[str], text: Collection[str]) -> Generator[Batch, None, None]:
        numeric = self.numeric.difference(text)
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.names}
        with self._file.open() as file, closing(read_ahead(self._blocks(file))) as blocks:
            row = self._start + 1
            for block in filter(None, blocks):
                cells = None if self._is_short else self._parse_regular(block, names, schema)
                if cells is not None:
                    count, numbers = cells.height, np.arange(row, row + cells.height)
                else:
                    records = list(self._split(io.StringIO(block.decode()), row))
                    rows, kept = self._squared(records, row)
                    count, numbers = len(records), np.array(kept, dtype=np.int64)
                    cells = text_frame(self.names, rows)
                row += count
                if cells.height:
                    yield Batch(cells, numbers, file.done)

    def _blocks(self, file: Lines) -> Generator[bytes, None, None]:
        """Cut the data between rows, and leave out totals and footnotes at the end."""
        above = self._split(file, 1)
        for _ in range(self._start):
            next(above, None)
        block = self._read_block(file).removeprefix(b"\xef\xbb\xbf")
        while following := self._read_block(file):
            if len(following) < min(self._block, 2**12):
                block += following
            else:
                yield block
                block = following
        end, footer = len(block.rstrip(b"\n")) + 1, []
        while end:
            start = block.rfind(b"\n", 0, end - 1) + 1
            line = block[start:end].decode()
            if line.count('"') % 2:
                break
            row = next(self._split([line], 1), [])
            if not is_footer(row, self._first_rows):
                break
            end = start
            footer.append(row)
        self.notes += [note for note in footer_note(footer) if note not in self.notes]
        yield block[:end]

    def _read_block(self, file: Lines) -> bytes:
        parts = [file.read(self._block)]
        quotes = _count(parts[0], '"') if b'"' in parts[0] else 0
        while quotes % 2 and len(parts) < 1000 and parts[-1]:
            parts.append(file.read())
            quotes += parts[-1].count(b'"')
        return b"".join(parts)

    def _parse_regular(
        self, block: bytes, names: Sequence[str], schema: Mapping[str, type[pl.DataType]]
    ) -> pl.DataFrame | None:
        """Parse a block that has one row on each line; give None for any other."""
        separator, width, height = self._separator, len(self.names), _count(block, "\n")
        if b'"' in block and (f'{separator} "'.encode() in block or block.startswith(b" ")):
            return None
        is_narrow = 2 * len(names) < width
        is_even = (is_narrow or separator == " ") and _count(block, separator) == height * (
            width - 1
        )
        if separator == " " and (b"\t" in block or not is_even):
            return None
        if self.decimal == "," and b"." in block:  # Polars would read 1.500 as one and a half.
            schema = dict.fromkeys(schema, pl.String)
        for gaps in (self._gaps, list(MISSING)):
            scan = pl.scan_csv(
                block,
                has_header=False,
                separator=separator,
                schema=schema,
                null_values=gaps or None,
                decimal_comma=self.decimal == ",",
            )
            # Polars notices a row with too many cells only when it reads every column.
            scan = scan.select(pl.selectors.by_name(names)) if is_narrow and is_even else scan
            try:
                cells = scan.collect()
            except pl.exceptions.PolarsError:
                continue
            return cells if cells.height == height and not _has_empty_row(cells, block) else None
        return None

    def _split(self, lines: Iterable[str], first_row: int) -> Iterator[list[str]]:
        if self._separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
        row = first_row
        try:
            for cells in csv.reader(lines, delimiter=self._separator, skipinitialspace=True):
                yield cells
                row += 1
        except csv.Error:
            raise FileError(
                f"{self.source}, row {row}: a cell has a stray line end or is over "
                f"{csv.field_size_limit():,} characters long. Close its quote, or name the right "
                "separator with --separator."
            ) from None

    def _squared(
        self, records: list[list[str]], first_row: int
    ) -> tuple[list[list[str]], list[int]]:
        """Drop blank rows and give the others one cell a column; return them with their numbers."""
        width, rows, numbers = len(self.names), [], []
        allowance = 10**6 + 3 * sum(map(len, records))
        for number, row in enumerate(records, first_row):
            if not any(map(clean, row)):
                continue
            if "\n" in row[-1] and (len(row) < width or row[-1].count(self._separator) >= width):
                raise FileError(
                    f"{self.source}, row {number}, column {len(row)}: a quote is never closed."
                )
            if len(row) != width:
                allowance -= width - len(row)
                if any(map(clean, row[width:])) or allowance < 0:
                    raise FileError(
                        f"{self.source}, row {number}: {len(row):,} cells where the table has "
                        f"{width:,} columns. Quote any cell that holds {self._separator!r}, or "
                        "use --separator or --header-row if the file was misjudged."
                    )
                row = row[:width] + [""] * (width - len(row))
            rows.append(row)
            numbers.append(number)
        return rows, numbers


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _has_empty_row(cells: pl.DataFrame, block: bytes) -> bool:
    for index in (-1, 0):
        ends = cells.to_series(index).alias("ends")
        is_blank = ends.dtype == pl.String and (ends.str.strip_chars() == "").any()
        if not ends.null_count() and not is_blank:
            return False
    return re.search(rb'\n[ ,;|\t"]*\n', b"\n" + block) is not None


def _plain_columns(names: list[str], rows: list[list[str]], decimal: str) -> set[str]:
    """Find the columns that open with numbers as Polars reads them."""
    number = rf" *-?(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    is_plain = re.compile(rf"(?:{number}\n)++").fullmatch
    plain = set()
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        if is_plain("".join([cell + "\n" for cell in cells if cell not in MISSING])):
            plain.add(name)
    if len({row[0] for row in rows if row[0].isdigit()}) == len(rows):
        plain.discard(names[0])  # It may number the rows, and then its spelling matters.
    return plain


def _first_lines(file: Lines, header_row: int) -> tuple[list[str], bool]:
    """Read enough lines to get past any titles; also tell whether that was the whole file."""
    lines: list[str] = []
    size = longest = 0
    for line in file:
        lines.append(line)
        size += len(line) if len(lines) > header_row else 0
        longest = max(longest, len(line))
        if size > _HEAD_BYTES + 7 * longest:
            return lines, False
    return lines, True


def _detect_separator(lines: list[str]) -> str:
    shown = [re.sub(" +", " ", line[:400].replace("\0", "")).strip(" \n") for line in lines[:300]]
    shown = [line for line in shown if line and not line.startswith(("# ", "##"))]
    sample = "\n".join(line + '"' * (line.count('"') % 2) for line in shown[:20] + shown[20:][-30:])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
    if dialect is None:
        raise ValueError("its separator is unclear. Name it with --separator.")
    return dialect.delimiter or ","
