"""Text tables: the layout is found on the first lines, and Polars reads the rows in blocks."""

import csv
import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice

import clevercsv
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.tables.cells import MISSING, decimal_mark
from ordsdr.io.tables.footer import SEARCHED_ROWS, find_footer
from ordsdr.io.tables.layout import find_layout
from ordsdr.io.tables.stored import Lines, StoredFile
from ordsdr.io.tables.table import (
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

_MAX_LINES = 200_000_000
_HEAD_SIZE = 2**17
_BLOCK_SIZE = 2**23
# Columns to the right of the table, which catch the cells of a row that is too long.
_OVERFLOW = ["\t1", "\t2", "\t3"]


class DelimitedTable(Table):
    """A CSV file in any dialect, plain or compressed."""

    def __init__(self, file: StoredFile, options: ReadOptions, skipped: int = 0) -> None:
        self._file, self._encoding, self._skipped = file, file.encoding(options), skipped
        _check_length(n_lines := file.estimate_lines())
        with self._open() as text:
            lines, is_whole = _first_lines(text, options.header_row or 0)
        self._separator = options.separator or _detect_separator(lines)
        check_width(max((line.count(self._separator) + 1 for line in lines), default=0))
        rows = list(self._split(lines))
        if not is_whole and len(rows) < len(lines):
            rows.pop()  # It may end inside a quoted cell.
        layout = find_layout(rows[: 1200 + (options.header_row or 0)], options)
        super().__init__(file.source, layout.header, layout.notes)
        if self._encoding == "cp1252" and not options.encoding:
            self.notes.append("Read as Windows-1252 text. If letters look wrong, use --encoding.")
        self.has_header, self._start = layout.has_header, layout.start

        width = len(self.names)
        body = [row for row in rows[layout.start :] if any(map(str.strip, row))]
        separator = self._separator if width > 1 else " "
        decimal = options.decimal or decimal_mark(body, separator, options.fitted.decimal)
        self.notation = Notation(decimal, encoding=options.encoding)
        if is_whole:
            del body[len(body) - find_footer(body, self.decimal, True)[0] :]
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

    @contextmanager
    def _open(self) -> Iterator[Lines]:
        with self._file.open_text(self._encoding) as text:
            list(islice(text, self._skipped))
            yield text

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        return read_ahead(self._read(names, self.numeric.difference(text)))

    def _read(self, names: Sequence[str], numeric: set[str]) -> Generator[Batch, None, None]:
        row = self._skipped + self._start + 1
        with self._open() as text, closing(read_ahead(self._blocks(text))) as blocks:
            for block in blocks:
                n_lines = block.count("\n")
                if not block.strip():
                    row += n_lines
                    continue
                if n_lines * len(self.names) > 2**25 + 4 * len(block):  # Too much to pad out.
                    raise self._uneven(row, "most lines from here on have far fewer cells")
                cells = self._parse(block, names, numeric, row)
                rows, row = np.arange(row, row + cells.height), row + cells.height
                _check_length(int(row / text.done))
                overflow = pl.DataFrame([cells.drop_in_place(name) for name in _OVERFLOW])
                if len(too_long := rows[_is_filled(overflow)]):
                    raise self._uneven(too_long[0], "more cells")
                if self._has_blank_row(block, cells):
                    is_kept = _is_filled(self._parse(block, self.names, set(), row))
                    cells, rows = cells.filter(is_kept), rows[is_kept]
                if cells.height:
                    yield Batch(cells, rows, text.done)

    def _blocks(self, text: Lines) -> Generator[str, None, None]:
        """Cut the data between rows."""
        list(islice(self._split(text), self._start))
        block, is_whole = self._unpadded(text.read(self._block_size)), True
        while following := text.read(self._block_size):
            ends_in_cell = self._quote(block) and block.count('"') % 2 and len(block) < 2**27
            if not ends_in_cell and len(following) >= self._block_size:
                yield block
                block, is_whole = "", False
            block += self._unpadded(following)
        yield self._without_footer(block, is_whole)

    def _without_footer(self, block: str, is_whole: bool) -> str:
        end = block.find("\n", len(block.rstrip(self._separator + " \n")))
        lines = block[:end].rsplit("\n", SEARCHED_ROWS)
        # A line with an odd number of quotes is part of a longer row, which is no footer.
        tail = ("0" if line.count('"') % 2 else line[:4000] for line in lines[-SEARCHED_ROWS:])
        rows = [next(self._split([line])) for line in tail]
        count, notes = find_footer(rows, self.decimal, is_whole and len(rows) == len(lines))
        self.notes += [note for note in notes if note not in self.notes]
        return "\n".join([*lines[: len(lines) - count], ""])

    def _parse(self, block: str, names: Sequence[str], numeric: set[str], row: int) -> pl.DataFrame:
        """Read the columns in ``numeric`` as numbers, or as text if any cell is no plain number."""
        if self.decimal == "," and "." in block:  # Polars would read 1.500 as one and a half.
            numeric = set()
        columns = [*self.names, *_OVERFLOW]
        # Polars takes the width from the first row, so an empty one of full width goes first.
        content = self._separator * (len(columns) - 1) + "\n" + block
        for numbers in numeric, set():
            scan = pl.scan_csv(
                content.encode(),
                has_header=False,
                separator=self._separator,
                quote_char=self._quote(block),
                schema={name: pl.Float64 if name in numbers else pl.String for name in columns},
                null_values=(numbers and self._null_values) or None,
                decimal_comma=self.decimal == ",",
                truncate_ragged_lines=True,
            )
            with suppress(pl.exceptions.ComputeError):
                if 2 * len(names) < len(columns):
                    scan = scan.select(pl.selectors.by_name(*dict.fromkeys(names), *_OVERFLOW))
                return scan.slice(1).collect()
        odd = next((at for at, line in enumerate(block.split("\n")) if line.count('"') % 2), 0)
        raise FileError(
            f"{self.source}, from row {row + odd}: a quote is never closed. A cell that holds a "
            "quote goes between quotes, with that quote written twice."
        )

    def _uneven(self, row: int, fault: str) -> FileError:
        remedy = f"Quote any cell that holds {self._separator!r}"
        if self._separator == " ":
            remedy = "Fixed-width columns are read only if each cell with a space in it is quoted"
        elif self._separator == "\t":
            remedy = "Use --separator space if several tabs count as one"
        return FileError(
            f"{self.source}, row {row}: {fault} than the table's {len(self.names):,} columns. "
            f"{remedy}; --separator and --header-row correct a misjudged file."
        )

    def _quote(self, block: str) -> str | None:
        """Give the quote character, or None if it opens no cell and so is text, as in 5" pot."""
        opens = f'"(?<![^\n{re.escape(self._separator)}]")'
        return '"' if '"' in block and re.search(opens, block) else None

    def _has_blank_row(self, block: str, cells: pl.DataFrame) -> bool:
        if any(c.dtype == pl.Float64 and not c.has_nulls() for c in cells[:, :10]):
            return False
        blank = rf'[\s"{re.escape(self._separator)}]*\n'
        return bool(re.match(blank, block) or re.search("\n" + blank, block))

    def _unpadded(self, text: str) -> str:
        """Remove the spaces that align cells, or that stand between a separator and a quote."""
        if self._separator == " ":
            text = re.sub("  +", " ", text.replace("\t", " "))
            return text.replace("\n ", "\n").replace(" \n", "\n").lstrip(" ")
        if '"' not in text or (' "' not in text and '" ' not in text):
            return text
        inside = f"[^\n{re.escape(self._separator)}]"
        return re.sub(f' (?<!{inside} ) *(?="(?!"{inside}))| (?<=" ) *+(?!{inside})', "", text)

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Split a few lines into cells, to find the table among them."""
        try:
            yield from csv.reader(map(self._unpadded, lines), delimiter=self._separator)
        except csv.Error:
            raise ValueError(
                f"a cell is over the limit of {csv.field_size_limit():,} characters. Close its "
                "quote, or name the right separator with --separator."
            ) from None


def _check_length(n_lines: int) -> None:
    if n_lines > _MAX_LINES:
        raise ValueError(
            f"it has about {n_lines:,} lines, and the limit for text is {_MAX_LINES:,}. "
            "Remove blank lines, take a sample of its rows, or save it as Parquet."
        )


def _is_filled(cells: pl.DataFrame) -> NDArray[np.bool_]:
    """Tell which rows of a frame of text hold anything but spaces."""
    is_filled = pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)
    return cells.select(is_filled).to_series().to_numpy()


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


def _detect_separator(lines: list[str]) -> str:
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
