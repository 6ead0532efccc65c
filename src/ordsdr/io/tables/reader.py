"""Open a file as a table, telling its format from its first bytes."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ordsdr.io.atomic import StrPath
from ordsdr.io.tables.delimited import DelimitedTable
from ordsdr.io.tables.parquet import ParquetTable
from ordsdr.io.tables.reshape import TransposedTable
from ordsdr.io.tables.table import ReadOptions, Table, naming
from ordsdr.io.tables.workbook import read_workbook


class TableFile:
    """A file on disk that can be read as a table, one way up or the other."""

    def __init__(self, path: Path, source: str) -> None:
        self.path, self.source = path, source

    def read(self, options: ReadOptions) -> Table:
        """Find the table in the file; the rows of a text or Parquet file are not read yet."""
        with self.path.open("rb") as file:
            start = file.read(4)
        table: Table
        with naming(self.source):
            if start == b"PAR1":
                table = ParquetTable(self.path, self.source, options)
            elif start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                table = read_workbook(self.path, self.source, options)
            else:
                table = DelimitedTable(self.path, self.source, options)
            return TransposedTable(table) if options.transpose else table


@contextmanager
def open_file(path: StrPath) -> Iterator[TableFile]:
    """Open a path, or ``-`` for standard input. A pipe is copied, to be read more than once."""
    location = Path(path)
    if path != "-" and not location.is_fifo() and not location.is_char_device():
        if location.is_dir():
            raise ValueError(f"{location} is a folder. Give the name of a file in it.")
        yield TableFile(location, location.name)
        return
    with ExitStack() as stack:
        pipe = sys.stdin.buffer if path == "-" else stack.enter_context(location.open("rb"))
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ordsdr-"))) / "table"
        with copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield TableFile(copy, "standard input" if path == "-" else location.name)
