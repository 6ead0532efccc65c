"""Open a file as a table, telling its format from its first bytes."""

import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ordsdr.io.atomic import StrPath
from ordsdr.io.formats import expression, single_cell, typed
from ordsdr.io.formats.delimited import DelimitedTable
from ordsdr.io.formats.workbook import read_workbook
from ordsdr.io.held_tables import MatrixTable
from ordsdr.io.table import ReadOptions, Table, naming
from ordsdr.io.text.stored import StoredFile, temporary_path
from ordsdr.io.transposed import TransposedTable
from ordsdr.preparation.roles import NOT_GENES

Reader = Callable[[StoredFile, ReadOptions], Table]

# How each format starts, once unpacked. Any other file is taken for delimited text.
_READERS: dict[bytes, Reader] = {
    rb"PAR1(?![\t\n\r -~]{4})": typed.read_parquet,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": read_workbook,
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": partial(typed.read_labelled, "read_dta"),
    rb"\$FL[23]": partial(typed.read_labelled, "read_sav"),
    rb"\x00{12}\xc2\xea\x81\x60": typed.read_sas,
    rb"HEADER RECORD\*{7}LIB": partial(typed.read_labelled, "read_xport"),
    rb"(?i)(\s++|%.*+)*+@relation\s": typed.read_arff,
    rb"!(Series|Sample)_": expression.read_series_matrix,
    rb"#1\.[23]\s+\d+\s+\d": expression.read_gct,
    rb"\d+[ \t]+\d+[ \t]+1\s+#|#numeric\s": expression.read_cls,
    rb"%%MatrixMarket": single_cell.read_matrix_market,
    rb"\x89HDF": single_cell.read_hdf5,
}
_NOT_READ = {
    rb"RD[XA][23]\n|X\n\x00\x00\x00": "an R data file",
    rb"MATLAB \d": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"(ARROW1|FEA1)\x00": "an Arrow or Feather file",
    rb"SQLite format": "an SQLite database",
    rb"(?s).{40}ASCII SPSS PORT": "an SPSS portable file",
    rb"\^(DATABASE|SERIES|PLATFORM|SAMPLE) =": "a GEO SOFT file, not a series matrix",
    rb"##fileformat=VCF": "a VCF file",
    rb'\s*(\{\s*"|\[\s*[\[{])': "a JSON file",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "an XML or HTML file",
    rb"%PDF": "a PDF file",
    rb"(?s).{257}ustar *\x00": "a tar archive",
    rb"7z\xbc\xaf|Rar!": "a 7z or RAR archive",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}


class TableFile(StoredFile):
    """A file on disk that can be read as a table, one way up or the other."""

    def read(self, options: ReadOptions, labelled: Collection[str] = ()) -> Table:
        """Find the table in the file; the rows of a text or Parquet file are not read yet.

        ``labelled`` names the samples among the columns of a table that is to be transposed.
        """
        options = replace(options, missing=options.missing or options.fitted.missing)
        with naming(self.source):
            table = _reader_for(self.start.removeprefix(b"\xef\xbb\xbf"))(self, options)
            if options.transpose and not isinstance(table, MatrixTable):
                table = TransposedTable(table, labelled)
        table.annotations |= set(filter(NOT_GENES.fullmatch, table.names))
        table.declare_missing(options.missing)
        return table


def _reader_for(start: bytes) -> Reader:
    for signature, name in _NOT_READ.items():
        if re.match(signature, start):
            raise ValueError(
                f"it is {name}, which ordsdr does not read. Save the table in it as CSV or Parquet."
            )
    return next(
        (read for magic, read in _READERS.items() if re.match(magic, start)), DelimitedTable
    )


@contextmanager
def open_file(path: StrPath) -> Iterator[TableFile]:
    """Open a file, a 10x folder, or ``-`` for standard input."""
    location = Path(path)
    source = "standard input" if path == "-" else location.name
    with ExitStack() as cleanup:
        if path == "-" or location.is_fifo() or location.is_char_device():
            pipe = sys.stdin.buffer if path == "-" else cleanup.enter_context(location.open("rb"))
            location = temporary_path(cleanup)  # A pipe cannot be read twice.
            with location.open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        elif location.is_dir():
            location = single_cell.matrix_in(location)
        yield TableFile(location, source or location.name, cleanup)
