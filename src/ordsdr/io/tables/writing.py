"""Write result tables as CSV, Parquet or Excel, whole or not at all."""

import gzip
import io
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ordsdr.io.atomic import StrPath, atomic_write

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
# A copied cell that a spreadsheet can hold as a number without changing how it reads.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_FORMULA = r"^[\s]*[=+\-@].|^[\t\r]"


def write_table(frames: Iterable[pl.DataFrame], path: StrPath) -> None:
    """Write the rows of one or more frames in the format that the extension names.

    ``-`` is CSV on standard output. Text that a spreadsheet would run as a formula is stored as
    text: by its cell type in a workbook, and behind an apostrophe in CSV.
    """
    if path == "-":
        _write_csv(frames, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    write = writer_for(path)
    with atomic_write(path) as file:
        write(frames, file)


def writer_for(path: StrPath) -> Callable[[Iterable[pl.DataFrame], Any], None]:
    """Choose the writer for a file name, or refuse an extension that would mislead."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ValueError(
            f"Cannot tell which format to write to {path}. "
            "End its name in .csv, .csv.gz, .tsv, .parquet or .xlsx."
        )
    return _WRITERS[suffix]


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    name, cells = cells.name, cells.alias("text")
    formula = cells.str.contains(_FORMULA) & cells.cast(pl.Float64, strict=False).is_null()
    cells = cells.str.replace_all(r"[\x00-\x1f\x7f-\x9f]", " ")
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(name)


def _write_csv(frames: Iterable[pl.DataFrame], file: Any, separator: str = ",") -> None:
    for index, frame in enumerate(frames):
        if index == 0:
            header = _as_text(pl.Series(frame.columns)).to_frame().transpose()
            file.write(header.write_csv(include_header=False, separator=separator).encode())
        safe = pl.DataFrame([_as_text(cells) for cells in frame])
        file.write(safe.write_csv(include_header=False, separator=separator).encode())


def _write_tsv(frames: Iterable[pl.DataFrame], file: Any) -> None:
    _write_csv(frames, file, "\t")


def _write_gzip(frames: Iterable[pl.DataFrame], file: Any) -> None:
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
        _write_csv(frames, packed)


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
        if height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
            raise ValueError(
                f"A sheet holds at most {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, and "
                "this table is larger. Write it to a .csv or .parquet file."
            )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, held[0].width - 1, 16)
        for i, row in enumerate(chain([held[0].columns], *(f.iter_rows() for f in held))):
            for j, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write(i, j, cell)
                elif i and len(cell) <= 15 and _PLAIN_NUMBER.fullmatch(cell):
                    sheet.write_number(i, j, float(cell))
                else:
                    sheet.write_string(i, j, cell)
    file.write(content.getbuffer())


_WRITERS: dict[str, Callable[[Iterable[pl.DataFrame], Any], None]] = {
    "": _write_csv,
    ".csv": _write_csv,
    ".txt": _write_csv,
    ".tsv": _write_tsv,
    ".gz": _write_gzip,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
