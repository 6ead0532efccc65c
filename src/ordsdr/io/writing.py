"""Write result tables as CSV, Parquet or Excel, whole or not at all."""

import gzip
import io
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ordsdr.io.atomic import StrPath, atomic_write

Writer = Callable[[Iterable[pl.DataFrame], Any], None]

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
# A copied cell that a spreadsheet can hold as a number without changing how it reads.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_FORMULA = r"^[\s]*[=+\-@].|^[\t\r]"


def write_table(frames: Iterable[pl.DataFrame], path: StrPath) -> None:
    """Write the rows of one or more frames in the format that the extension names.

    ``-`` is CSV on standard output. Text that a spreadsheet would run as a formula is stored as
    text: by its cell type in a workbook, and behind an apostrophe in CSV.
    """
    if path == "-":
        _write_csv(",", frames, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    write = writer_for(path)
    with atomic_write(path) as file:
        write(frames, file)


def writer_for(path: StrPath) -> Writer:
    """Choose the writer for a file name, or refuse an extension that would mislead."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _SEPARATORS:
        return partial(_write_gzip if name.endswith(".gz") else _write_csv, _SEPARATORS[suffix])
    if name.endswith((".parquet", ".xlsx")):
        return _write_parquet if suffix == ".parquet" else _write_excel
    raise ValueError(
        f"Cannot tell which format to write to {path}. "
        "End its name in .csv, .tsv, .csv.gz, .tsv.gz, .parquet or .xlsx."
    )


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    name, cells = cells.name, cells.alias("text")
    formula = cells.str.contains(_FORMULA) & cells.cast(pl.Float64, strict=False).is_null()
    cells = cells.str.replace_all(r"[\x00-\x1f\x7f-\x9f]", " ")
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(name)


def _write_csv(separator: str, frames: Iterable[pl.DataFrame], file: Any) -> None:
    for index, frame in enumerate(frames):
        if index == 0:
            header = _as_text(pl.Series(frame.columns)).to_frame().transpose()
            file.write(header.write_csv(include_header=False, separator=separator).encode())
        safe = pl.DataFrame([_as_text(cells) for cells in frame])
        file.write(safe.write_csv(include_header=False, separator=separator).encode())


def _write_gzip(separator: str, frames: Iterable[pl.DataFrame], file: Any) -> None:
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
        _write_csv(separator, frames, packed)


def _write_parquet(frames: Iterable[pl.DataFrame], file: Any) -> None:
    """Set the batches down one by one, then stream them into one file."""
    with tempfile.TemporaryDirectory(prefix="ordsdr-") as folder:
        parts: list[Path] = []
        try:
            for frame in frames:
                parts.append(Path(folder) / f"{len(parts)}.parquet")
                frame.write_parquet(parts[-1], compression="uncompressed", statistics=False)
            pl.scan_parquet(parts, glob=False).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(f"Could not write the Parquet file: {error}") from None


def _write_excel(frames: Iterable[pl.DataFrame], file: Any) -> None:
    import xlsxwriter

    held, height = [], 1
    for frame in frames:
        held.append(frame)
        height += frame.height
        texts = [pl.Series(frame.columns), *(c for c in frame if c.dtype == pl.String)]
        is_long = any((cells.str.len_chars() > _EXCEL_CHARACTERS).any() for cells in texts)
        if height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS or is_long:
            raise ValueError(
                f"A sheet holds at most {_EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns and "
                f"{_EXCEL_CHARACTERS:,} characters in a cell, and this table needs more. "
                "Write it to a .csv or .parquet file."
            )
    content = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="ordsdr-") as folder:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(content, options)
        _fill_sheet(book.add_worksheet(), held)
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(f"Could not write the workbook: {error}") from None
    file.write(content.getbuffer())


def _fill_sheet(sheet: Any, frames: list[pl.DataFrame]) -> None:
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, frames[0].width - 1, 16)
    for i, row in enumerate(chain([frames[0].columns], *(f.iter_rows() for f in frames))):
        for j, cell in enumerate(row):
            if not isinstance(cell, str):
                sheet.write(i, j, cell)
            elif i and len(cell) <= 15 and _PLAIN_NUMBER.fullmatch(cell):
                sheet.write_number(i, j, float(cell))
            else:
                sheet.write_string(i, j, cell)
