"""Spreadsheets: xlsx, xlsm, xlsb, xls and ods."""

import re
import struct
import zipfile
import zlib
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ordsdr.io.names import loose
from ordsdr.io.table import Batch, LoadedTable, Notation, ReadOptions, Table
from ordsdr.io.text.cells import clean, decimal_mark
from ordsdr.io.text.layout import find_footer, find_layout
from ordsdr.io.text.stored import StoredFile
from ordsdr.wording import quoted, quoted_list

# calamine holds every cell between the first and the last, and aborts if memory runs out.
_MAX_CELLS = 30_000_000
_MAX_UNPACKED_BYTES = 400_000_000


def read_workbook(file: StoredFile, options: ReadOptions) -> Table:
    """Read the sheet that was asked for, or else the one that holds the data."""
    try:
        _check_archive(file.plain_path)
        with file.plain_path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheet, notes = _choose_sheet(book, options)
        values = _values(sheet)
    except (CalamineError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"it is not a workbook that can be opened ({error}). Remove any password, or save "
            "the sheet again as xlsx or CSV."
        ) from None

    typed = ([clean(cell) for cell in row if isinstance(cell, str)] for row in values[:1000])
    decimal = options.decimal or decimal_mark(typed, None, options.fitted.decimal)
    rows = [_as_text(row, decimal or ".") for row in values]
    layout = find_layout(rows, options)
    filled = [i for i in range(layout.start, len(rows)) if any(map(clean, rows[i]))]
    every_row = options.every_row and not options.transpose
    count, footer_notes = find_footer([rows[i] for i in filled], decimal or ".", True, every_row)
    del filled[len(filled) - count :]
    if every_row and filled:
        filled = list(range(layout.start, filled[-1] + 1))
    schema = {str(j): pl.String for j in range(len(layout.header))}
    cells = pl.DataFrame([rows[i] or [""] * len(schema) for i in filled], schema, orient="row")
    notes += layout.notes + footer_notes
    table = LoadedTable(file.source, layout.header, Batch(cells, np.array(filled) + 1), notes)
    table.notation, table.has_header = Notation(decimal), layout.has_header
    return table


def _check_archive(path: Path) -> None:
    """Refuse a zipped workbook that is past the limits, before it is loaded."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        if sum(part.file_size for part in parts) > _MAX_UNPACKED_BYTES:
            raise ValueError(
                f"its sheets unpack to over the limit of {_MAX_UNPACKED_BYTES // 10**6} MB. "
                "Save the table as CSV or Parquet."
            )
        if "content.xml" in archive.namelist():
            _check_cells(sum(map(_ods_span, archive.read("content.xml").split(b"</table:table>"))))
        sheets = (part for part in parts if "/worksheets/" in part.filename)
        spans = {".xml": _xlsx_span, ".bin": _xlsb_span}
        _check_cells(sum(spans[part.filename[-4:]](archive.read(part)) for part in sheets))


def _xlsx_span(xml: bytes) -> int:
    """Count the cells from A1 to the last row and column of a sheet that hold a value."""
    columns = set(re.findall(rb' r="([A-Z]{1,3})\d+"[^<>/]*+>', xml))
    last = re.match(rb'(?s).* r="[A-Z]{1,3}(\d+)"[^<>/]*+>', xml) if columns else None
    widths = (sum((c - 64) * 26**k for k, c in enumerate(letters[::-1])) for letters in columns)
    return max(widths) * int(last[1]) if last else 0


def _xlsb_span(records: bytes) -> int:
    """Take the last row and column from the record BrtWsDim, near the start of a sheet."""
    found = re.search(rb"(?s)\x94\x01\x10(.{16})", records[:1000])
    _, last_row, _, last_column = struct.unpack("<4I", found[1] if found else bytes(16))
    return (last_row + 1) * (last_column + 1)


def _ods_span(xml: bytes) -> int:
    """Count as for xlsx, where one element can stand for a run of rows or of cells."""

    def reach(text: bytes, element: bytes, repeats: bytes) -> int:
        used = text[: text.find(b">", text.rfind(b"office:value-type=")) + 1]
        runs = re.findall(rb'number-%b-repeated="(\d+)"' % repeats, used)
        return used.count(element) + sum(int(run) - 1 for run in runs)

    rows = [row for row in xml.split(b"<table:table-row") if b"office:value-type=" in row]
    width = max((reach(row, b"<table:table-cell", b"columns") for row in rows), default=0)
    return width * reach(xml, b"<table:table-row", b"rows")


def _check_cells(count: int) -> None:
    if count > _MAX_CELLS:
        raise ValueError(
            f"its values spread over {count:,} cells, and the limit is {_MAX_CELLS:,}. Delete any "
            "stray cell far from the table (Ctrl+End finds it), or save the table as CSV."
        )


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> tuple[Any, list[str]]:
    sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
    names = [meta.name for meta in sheets]
    if options.sheet is not None:
        spellings = {str(number): name for number, name in enumerate(names, 1)}
        spellings |= {name.casefold(): name for name in names}
        if options.sheet.casefold() not in spellings:
            raise ValueError(f"it has no sheet {quoted(options.sheet)}, only {quoted_list(names)}.")
        return _load(book, spellings[options.sheet.casefold()]), []

    shown = [meta.name for meta in sheets if meta.visible == SheetVisibleEnum.Visible]
    filled = [sheet for name in shown if (sheet := _load(book, name)).start is not None]
    if not filled:
        raise ValueError("it is empty.")
    if len(filled) == 1:
        return filled[0], []
    expected = set(map(loose, options.expected))
    largest = max(sheet.height * sheet.width for sheet in filled)

    def rank(sheet: Any) -> tuple[bool, bool, bool]:
        """Prefer the names in a header to names anywhere, as in a sheet that explains them."""
        top = [_as_text(row, ".") for row in sheet.to_python(nrows=30)]
        header: list[str] = []
        with suppress(ValueError):
            header = find_layout(top, ReadOptions()).header
        is_large = 5 * sheet.height * sheet.width >= largest
        has_names = any(loose(cell) in expected for row in top for cell in row)
        return is_large and has_names, not expected.isdisjoint(map(loose, header)), is_large

    chosen = max(filled, key=rank)
    others = quoted_list(sheet.name for sheet in filled if sheet is not chosen)
    return chosen, [f"Read the sheet {quoted(chosen.name)}, not {others}; --sheet picks another."]


def _load(book: CalamineWorkbook, name: str) -> Any:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    _check_cells(sheet.height * sheet.width)
    return sheet


def _values(sheet: Any) -> list[list[Any]]:
    """List the rows from the sheet's first, with a cell merged downwards repeated in each."""
    if sheet.start is None:
        return []
    top, left = sheet.start
    rows = sheet.to_python()
    with suppress(MergedCellsNotSupported):
        for (first, column), (last, right) in sheet.merged_cell_ranges:
            if column == right and first >= top and 0 <= column - left < sheet.width:
                for row in rows[first - top + 1 : last - top + 1]:
                    row[column - left] = rows[first - top][column - left]
    return [[]] * top + [row if row.count("") < len(row) else [] for row in rows]


def _as_text(row: list[Any], decimal: str) -> list[str]:
    def written(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return _as_clock(cell) if isinstance(cell, timedelta) else str(cell)

    return list(map(written, row))


def _as_clock(duration: timedelta) -> str:
    """Write a duration as the sheet shows it, ``26:30:00``, and not as ``1 day, 2:30:00``."""
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
