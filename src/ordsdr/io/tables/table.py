"""A table as the rest of the package sees it, whatever file it came from."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.tables.cells import clean_row, listed, quoted
from ordsdr.io.tables.names import Names, distinct

MAX_COLUMNS = 2_000_000
LARGE_CELLS = 2**26

_Item = TypeVar("_Item")


class FileError(ValueError):
    """A fault in a file, in a message that already names the file."""


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name in front of the errors that reading it raises."""
    try:
        yield
    except FileError:
        raise
    except ValueError as error:
        raise FileError(f"Cannot read {source}: {error}") from None


@dataclass(frozen=True)
class ReadOptions:
    """What a user may say about a file; whatever is left as None is worked out.

    ``header_row`` counts from 1, and 0 means that there is no header. ``expected`` holds names
    that the header is thought to contain.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    transpose: bool = False
    batch_rows: int | None = None
    expected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Batch:
    """Consecutive rows: Float64 or String cells, and each row's number in the file.

    ``done`` is the share of the file that has been read.
    """

    cells: pl.DataFrame
    rows: NDArray[np.int64]
    done: float = 1.0


class Table(ABC):
    """Named columns whose rows can be read in batches, as often as needed.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    names : list of str
        Distinct column names.
    head : dict
        The first rows of each column, as cleaned text.
    n_rows : int
        The number of rows; an estimate for a long text file.
    has_index : bool
        Whether the first column is known to name the rows, as it does when it alone is unnamed.
    numeric : set of str
        Columns that are already known to open with numbers.
    notes : list of str
        What was skipped or renamed.
    """

    head: dict[str, Sequence[str]]
    n_rows: int
    decimal = "."
    has_header = True

    def __init__(self, source: str, header: Sequence[str], notes: Sequence[str] = ()) -> None:
        if len(header) > MAX_COLUMNS:
            raise ValueError(f"it has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
        self.source, self.notes = source, list(notes)
        self.numeric: set[str] = set()
        self.names, self.repeated = distinct(clean_row(header))
        self.has_index = not "".join(header[:1]).strip() and any(header)
        if self.repeated:
            self.notes.append(
                f"Repeated names were numbered, as in {quoted(self.repeated[0] + ' (2)')}: "
                f"{listed(map(quoted, self.repeated))}."
            )

    @cached_property
    def lookup(self) -> Names:
        return Names(self.names, self.source)

    @cached_property
    def is_large(self) -> bool:
        """Whether the rows are better read in batches than held in memory."""
        return self.n_rows * len(self.names) > LARGE_CELLS

    @abstractmethod
    def batches(self, names: Sequence[str], text: Collection[str] = ()) -> Iterator[Batch]:
        """Read at least the columns ``names``; those in ``text`` come as they were written."""

    def locate(self, row: int, name: str) -> str:
        """Say where a cell is, as its owner would look for it."""
        return f"{self.source}, row {row}, column {quoted(name)}"


class LoadedTable(Table):
    """A table whose cells are all in memory, as text."""

    def __init__(
        self, source: str, header: Sequence[str], batch: Batch, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(source, header, notes)
        batch.cells.columns = self.names
        self._batch, self.n_rows = batch, len(batch.rows)
        self.head = head_of(self.names, batch.cells.head(head_rows(len(header))).rows())

    def batches(self, names: Sequence[str], text: Collection[str] = ()) -> Iterator[Batch]:
        yield self._batch


def read_ahead(batches: Generator[_Item, None, None]) -> Generator[_Item, None, None]:
    """Read each batch in a second thread while the one before it is being used."""
    with closing(batches), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def head_rows(width: int) -> int:
    """Say how many rows to look at in Python before leaving the rest to Polars."""
    return min(1000, max(6, 50_000 // max(width, 1)))


def head_of(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, Sequence[str]]:
    """Turn the first rows into a column of cleaned text for each name."""
    if not rows:
        raise ValueError("it has no rows of data below the column names.")
    cleaned = [clean_row(["" if cell is None else str(cell) for cell in row]) for row in rows]
    return dict(zip(names, zip(*cleaned, strict=True), strict=True))


def text_frame(names: Sequence[str], rows: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Make a frame of text from rows that each have one cell for each name."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    pairs = zip(names, columns, strict=True)
    return pl.DataFrame([pl.Series(name, cells, dtype=pl.String) for name, cells in pairs])
