"""Text tables: the dialect and layout are found on the first lines, and Polars reads the rows."""

import csv
import re
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from io import StringIO
from itertools import islice

import clevercsv
import numpy as np
import polars as pl

from ordsdr.io.table import (
    Batch,
    FileError,
    Notation,
    ReadOptions,
    Table,
    check_width,
    head_of,
    head_rows,
    read_ahead,
)
from ordsdr.io.text.cells import decimal_mark
from ordsdr.io.text.layout import FOOTER_ROWS, find_footer, find_layout, may_be_footer
from ordsdr.io.text.stored import Lines, StoredFile
from ordsdr.spelling import MISSING

_SEPARATORS = [",", ";", "\t", "|", " "]
_MAX_LINES = 200_000_000
_HEAD_SIZE = 2**17
_BLOCK_SIZE = 2**23
# Columns to the right of the table, which catch the cells of a row that is too long.
_OVERFLOW = ["\t1", "\t2", "\t3"]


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
    rows = [line.strip(" \n") for line in lines[:300]]
    rows = [row for row in rows if row and not row.startswith(("# ", "##"))]
    rows = rows[:20] + rows[20:][-30:]
    # Long lines are cut short for the detector, which then cannot see that they split evenly.
    even = [s for s in _SEPARATORS if len({row.count(s) for row in rows}) == 1 and s in rows[0]]
    is_spaced = all(" " in row for row in rows[len(rows) // 2 : -1])  # Or it is one column.
    possible = _SEPARATORS if is_spaced else _SEPARATORS[:-1]
    marks = even if set(even) - {" "} else possible
    shown = (re.sub(" +", " ", row[:400].replace("\0", "")) for row in rows)
    sample = "\n".join(line + '"' if line.count('"') % 2 else line for line in shown)
    dialect = clevercsv.Detector().detect(sample, marks)
    if dialect is None:
        raise ValueError("its separator is unclear. Name it with --separator.")
    filled = [line for line in lines if line.strip()]
    if dialect.delimiter == "\t" and len({line.count("\t") for line in filled}) > 1:
        # Tabs that only align the columns come in runs, which count as one.
        return " " if len({len(line.split()) for line in filled}) == 1 else "\t"
    return dialect.delimiter or ","


class DelimitedTable(Table):
    """A CSV file in any dialect, plain or compressed."""

    def __init__(self, file: StoredFile, options: ReadOptions, skipped: int = 0) -> None:
        self._file, self._encoding, self._skipped = file, file.encoding(options), skipped
        self._every_row = options.every_row and not options.transpose
        _check_length(n_lines := file.estimate_lines())
        with self._open() as text:
            lines, is_whole = _first_lines(text, options.header_row or 0)
        separator = options.separator or detect_separator(lines)
        self._dialect = Dialect(separator)
        check_width(max((line.count(separator) + 1 for line in lines), default=0))
        rows = list(self._dialect.split(lines))
        if not is_whole and len(rows) < len(lines):
            rows.pop()  # It may end inside a quoted cell.
        layout = find_layout(rows, options)
        super().__init__(file.source, layout.header, layout.notes)
        if self._encoding == "cp1252" and not options.encoding:
            self.notes.append("Read as Windows-1252 text. If letters look wrong, use --encoding.")
        self.has_header, self._start = layout.has_header, layout.start

        width = len(self.names)
        body = [row for row in rows[layout.start :] if self._is_row(row)]
        separator = separator if width > 1 else " "
        decimal = options.decimal or decimal_mark(body, separator, options.fitted.decimal)
        self.notation = Notation(decimal, encoding=options.encoding)
        if is_whole:
            del body[len(body) - find_footer(body, self.decimal, True, self._every_row)[0] :]
        self.n_rows = len(body) if is_whole else int(n_lines * len(body) / len(lines))
        first = [row[:width] + [""] * (width - len(row)) for row in body[: head_rows(width)]]
        self.head = head_of(self.names, first)
        gaps = {"", *options.missing, *(() if "" in options.missing else MISSING)}
        self.numeric = _plain_columns(self.names, first, self.decimal, gaps)
        self._null_values = list(gaps.intersection(set().union(*first)) - {""})

        line = max(len(lines[-1]), len(lines[-1 - len(lines) // 3]))
        # Polars pays for each column in each block, so a wide table needs long blocks.
        self._block_size = max(_BLOCK_SIZE, min(256 * line, 2**27))
        if options.batch_rows:
            self._block_size, self.is_large = options.batch_rows * line, True
        self._held: deque[Batch] = deque()

    def _is_row(self, cells: list[str]) -> bool:
        """Tell a row from a blank line, and from empty cells unless every row is wanted."""
        return any(map(str.strip, cells)) or (self._every_row and len(cells) >= len(self.names))

    @contextmanager
    def _open(self) -> Iterator[Lines]:
        with self._file.open_text(self._encoding) as text:
            list(islice(text, self._skipped))
            yield text

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        if self.is_large or not self.numeric.isdisjoint(text):
            return read_ahead(self._read(names, self.numeric.difference(text)))
        if self.numeric.isdisjoint(names):
            # Text is looked at first. Splitting the lines is most of the work, so all is kept.
            self._held = self._held or deque(self._read(self.names, self.numeric))
            return iter(self._held)
        held, self._held = self._held, deque()
        if held:
            return (held.popleft() for _ in range(len(held)))
        return read_ahead(self._read(names, self.numeric))

    def _read(self, names: Sequence[str], numeric: set[str]) -> Generator[Batch, None, None]:
        row = self._skipped + self._start + 1
        with self._open() as text, closing(read_ahead(self._blocks(text))) as blocks:
            for block in blocks:
                n_lines = count(block, b"\n")
                _check_length(int((row + n_lines) / text.done))
                if not block.strip(b"\n" if self._every_row else None):
                    row += n_lines
                    continue
                if n_lines * len(self.names) > 2**25 + 4 * len(block):  # Too much to pad out.
                    raise self._uneven(row, "most lines from here on have far fewer cells")
                cells = self._parse(block, names, numeric, row)
                rows, row = np.arange(row, row + cells.height), row + cells.height
                overflow = pl.DataFrame([cells.drop_in_place(name) for name in _OVERFLOW])
                is_filled = pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)
                if len(too_long := rows[overflow.select(is_filled).to_series().to_numpy()]):
                    raise self._uneven(too_long[0], "more cells")
                is_full = any(c.dtype == pl.Float64 and not c.has_nulls() for c in cells[:, :10])
                if not is_full and self._dialect.has_blank_row(block):
                    lines = self._dialect.split(StringIO(block.decode()))
                    is_kept = np.fromiter(map(self._is_row, lines), bool)
                    cells, rows = cells.filter(is_kept), rows[is_kept]
                if cells.height:
                    yield Batch(cells, rows, text.done)

    def _blocks(self, text: Lines) -> Generator[bytes, None, None]:
        """Cut the data between rows, in UTF-8."""
        list(islice(self._dialect.split(text), self._start))
        block, is_whole = self._dialect.unpadded(text.read(self._block_size)), True
        while following := text.read(self._block_size):
            ends_in_cell = self._dialect.quote(block) and count(block, b'"') % 2
            if len(following) >= self._block_size and not (ends_in_cell and len(block) < 2**27):
                yield block
                block, is_whole = b"", False
            block += self._dialect.unpadded(following)
        yield self._without_footer(block, is_whole)

    def _without_footer(self, block: bytes, is_whole: bool) -> bytes:
        def split(line: bytes) -> list[str]:
            is_part = line.count(b'"') % 2  # Of a longer row, which is no footer.
            text = "0" if is_part else line[:4000].decode(errors="ignore")
            return next(self._dialect.split([text]))

        end = block.find(b"\n", len(block.rstrip(f"{self._dialect.separator} \n".encode())))
        is_whole &= count(block, b"\n") <= FOOTER_ROWS
        if not (is_whole or may_be_footer(split(block[block.rfind(b"\n", 0, end) + 1 : end]))):
            return block
        lines = block[:end].rsplit(b"\n", FOOTER_ROWS)
        rows = [split(line) for line in lines[-FOOTER_ROWS:]]
        n_rows, notes = find_footer(rows, self.decimal, is_whole, self._every_row)
        self.notes += [note for note in notes if note not in self.notes]
        return b"\n".join([*lines[:-n_rows], b""]) if n_rows else block

    def _parse(
        self, block: bytes, names: Sequence[str], numeric: set[str], row: int
    ) -> pl.DataFrame:
        """Read the columns in ``numeric`` as numbers, or as text if any cell is no plain number."""
        if self.decimal == "," and b"." in block:  # Polars would read 1.500 as one and a half.
            numeric = set()
        columns, separator = [*self.names, *_OVERFLOW], self._dialect.separator
        # Polars takes the width from the first row, so an empty one of full width goes first.
        first = f"{separator * (len(columns) - 1)}\n".encode()
        for numbers, tidy in (numeric, bytes), (set(), self._dialect.requoted):
            scan = pl.scan_csv(
                first + tidy(block),
                has_header=False,
                separator=separator,
                quote_char=self._dialect.quote(block),
                schema={name: pl.Float64 if name in numbers else pl.String for name in columns},
                null_values=(numbers and self._null_values) or None,
                decimal_comma=self.decimal == ",",
                truncate_ragged_lines=True,
            )
            if 2 * len(names) < len(columns):
                scan = scan.select(pl.selectors.by_name(*dict.fromkeys(names), *_OVERFLOW))
            with suppress(pl.exceptions.ComputeError):
                return scan.slice(1).collect()
        odd = next((at for at, line in enumerate(block.split(b"\n")) if line.count(b'"') % 2), 0)
        raise FileError(
            f"{self.source}, from row {row + odd}: a quote is never closed, or closes before its "
            "cell ends. Between quotes, write a quote twice."
        )

    def _uneven(self, row: int, fault: str) -> FileError:
        remedy = {
            " ": "Fixed-width columns are read only if each cell with a space in it is quoted",
            "\t": "Use --separator space if several tabs count as one",
        }.get(self._dialect.separator, f"Quote any cell that holds {self._dialect.separator!r}")
        return FileError(
            f"{self.source}, row {row}: {fault} than the table's {len(self.names):,} columns. "
            f"{remedy}; --separator and --header-row correct a misjudged file."
        )


def _check_length(n_lines: int) -> None:
    if n_lines > _MAX_LINES:
        raise ValueError(
            f"it has about {n_lines:,} lines, and the limit for text is {_MAX_LINES:,}. "
            "Remove blank lines, take a sample of its rows, or save it as Parquet."
        )


def _plain_columns(
    names: list[str], rows: list[list[str]], decimal: str, gaps: set[str]
) -> set[str]:
    """Find the columns that open with numbers as Polars reads them."""
    number = rf" *-?(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    is_plain = re.compile(rf"(?:{number}\n)++").fullmatch
    plain = set()
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        if is_plain("".join([cell + "\n" for cell in cells if cell not in gaps])):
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
        if size > _HEAD_SIZE + 7 * longest:
            return lines, False
    return lines, True
