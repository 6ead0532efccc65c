"""Spreadsheets: xlsx, xlsm, xlsb, xls and ods."""

from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ordsdr.io.tables.cells import clean, decimal_mark, listed, quoted
from ordsdr.io.tables.layout import find_layout, footer_note, is_footer
from ordsdr.io.tables.names import loose
from ordsdr.io.tables.table import Batch, LoadedTable, ReadOptions, head_rows, text_frame


def read_workbook(path: Path, source: str, options: ReadOptions) -> LoadedTable:
    """Read the sheet that was asked for, or else the one that holds the data."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet, notes = _choose_sheet(book, options)
        values = _values(sheet)
    except CalamineError as error:
        raise ValueError(
            f"it is not a workbook that can be opened ({error}). Unpack a zip archive, remove "
            "any password, or save the sheet again as xlsx or CSV."
        ) from None

    typed = ([clean(cell) for cell in row if isinstance(cell, str)] for row in values[:1000])
    decimal = options.decimal or decimal_mark(typed)
    rows = [[_as_text(cell, decimal) for cell in row] for row in values]
    layout = find_layout(rows[: 1200 + (options.header_row or 0)], options)
    filled = [i for i in range(layout.start, len(rows)) if any(map(clean, rows[i]))]
    first, footer = [rows[i] for i in filled[: head_rows(len(layout.header))]], []
    while filled and is_footer(rows[filled[-1]], first):
        footer.append(rows[filled.pop()])
    cells = text_frame([str(j) for j in range(len(layout.header))], [rows[i] for i in filled])
    notes += layout.notes + footer_note(footer)
    table = LoadedTable(source, layout.header, Batch(cells, np.array(filled) + 1), notes)
    table.decimal, table.has_header = decimal, layout.has_header
    return table


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> tuple[Any, list[str]]:
    sheets = [meta for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
    names = [meta.name for meta in sheets]
    if options.sheet is not None:
        spellings = {str(number): name for number, name in enumerate(names, 1)}
        spellings |= {name.casefold(): name for name in names}
        if options.sheet.casefold() not in spellings:
            raise ValueError(
                f"it has no sheet {quoted(options.sheet)}, only {listed(map(quoted, names))}."
            )
        return _load(book, spellings[options.sheet.casefold()]), []

    shown = [meta.name for meta in sheets if meta.visible == SheetVisibleEnum.Visible]
    filled = [sheet for name in shown if (sheet := _load(book, name)).start is not None]
    if not filled:
        raise ValueError("it is empty.")
    if len(filled) == 1:
        return filled[0], []
    expected = set(map(loose, options.expected))
    sizes = [sheet.height * sheet.width for sheet in filled]

    def merit(index: int) -> tuple[bool, bool]:
        top = filled[index].to_python(nrows=30)
        named = any(loose(str(cell)) in expected for row in top for cell in row)
        return 5 * sizes[index] >= max(sizes), named

    chosen = filled[max(range(len(filled)), key=merit)]
    others = listed(quoted(sheet.name) for sheet in filled if sheet is not chosen)
    return chosen, [f"Read the sheet {quoted(chosen.name)}, not {others}; --sheet picks another."]


def _load(book: CalamineWorkbook, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _values(sheet: Any) -> list[list[Any]]:
    """List the rows from the sheet's first, with a cell merged downwards repeated in each."""
    if sheet.start is None:
        return []
    top, left = sheet.start
    rows = sheet.to_python()
    for (first, column), (last, right) in sheet.merged_cell_ranges or ():
        if column == right and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [[]] * top + rows


def _as_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
