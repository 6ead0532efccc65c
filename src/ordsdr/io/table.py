"""A table as the rest of the package sees it, whatever file it came from, and how to read one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.names import Names, distinct
from ordsdr.io.text.cells import clean_row
from ordsdr.spelling import MISSING, to_number
from ordsdr.wording import quoted, quoted_list

MAX_COLUMNS = 2_000_000
LARGE_CELLS = 2**26

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Notation:
    """How a table was written. A model keeps this, to read later files in the same way.

    ``decimal`` is None if no cell showed it, and ``encoding`` is None unless the user named it.
    ``is_turned`` says that a matrix without names had its samples in columns.
    """

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    is_turned: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """What a user may say about a file; whatever is left as None is worked out.

    ``header_row`` counts from 1, and 0 means that there is no header. ``expected`` holds names
    that the header is thought to contain. ``missing`` adds markers of a gap to the usual ones; an
    empty one switches those off. ``fitted`` settles whatever the file and the user leave open.
    ``every_row`` keeps totals and rows of gaps, as each row of a new file gets a result.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    transpose: bool = False
    batch_rows: int | None = None
    expected: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    fitted: Notation = Notation()
    every_row: bool = False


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
    names_samples : bool
        False if the file cannot name its rows, so that a second file must go by position.
    numeric : set of str
        Columns that are already known to open with numbers.
    text : set of str
        Columns that the file declares to be categories, however much they look like numbers.
    ordered : dict
        The levels of each column whose order the file declares.
    value_labels : dict
        For each column that has them, the label of each code. The cells hold the codes.
    annotations : set of str
        Columns that describe the samples, and are no predictors unless the user names them.
    gaps : frozenset of str
        The texts that are missing among labels.
    notes : list of str
        What was skipped or renamed.
    """

    head: dict[str, Sequence[str]]
    n_rows: int
    notation = Notation()
    gaps = MISSING
    has_header = names_samples = True
    is_sparse = False

    def __init__(self, source: str, header: Sequence[str], notes: Sequence[str] = ()) -> None:
        check_width(len(header))
        self.source, self.notes = source, list(notes)
        self.numeric: set[str] = set()
        self.text: set[str] = set()
        self.annotations: set[str] = set()
        self.ordered: dict[str, tuple[str, ...]] = {}
        self.value_labels: dict[str, dict[str, str]] = {}
        self._markers: list[str] = []
        self.names, self.repeated = distinct(clean_row(header))
        self.has_index = not "".join(header[:1]).strip() and any(header)
        if self.repeated:
            self.notes.append(
                f"Repeated names were numbered, as in {quoted(self.repeated[0] + ' (2)')}: "
                f"{quoted_list(self.repeated)}."
            )

    @property
    def decimal(self) -> str:
        return self.notation.decimal or "."

    @cached_property
    def lookup(self) -> Names:
        return Names(self.names, self.source)

    @cached_property
    def is_large(self) -> bool:
        """Whether the rows are better read in batches than held in memory."""
        return self.n_rows * len(self.names) > LARGE_CELLS

    def batches(self, names: Sequence[str], text: Collection[str] = ()) -> Iterator[Batch]:
        """Read at least the columns ``names``; those in ``text`` come as they were written."""
        for batch in self._batches(names, text):
            yield replace(batch, cells=self._without_markers(batch.cells))

    @abstractmethod
    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]: ...

    def sparse(self, names: Sequence[str]) -> Any:
        """Give every row of some columns as a CSR array; only for a table that ``is_sparse``."""
        raise NotImplementedError

    def declare_missing(self, markers: tuple[str, ...]) -> None:
        """Empty the cells that hold one of ``markers``; an empty one makes ``NA`` a label."""
        self.notation = replace(self.notation, missing=markers)
        self.gaps = frozenset({""}) if "" in markers else self.gaps
        self._markers = [marker.strip() for marker in markers if marker.strip()]
        if self._markers:
            stacked = pl.DataFrame({"head": list(chain.from_iterable(self.head.values()))})
            cells = iter(self._without_markers(stacked)["head"].fill_null(""))
            self.head = {name: [next(cells) for _ in old] for name, old in self.head.items()}

    def _without_markers(self, cells: pl.DataFrame) -> pl.DataFrame:
        if not self._markers:
            return cells
        codes = pl.Series([to_number(m, self.decimal) for m in self._markers], dtype=pl.Float64)
        codes = codes.implode()
        numbers, text = pl.col(pl.Float64), pl.col(pl.String)
        stripped = text.str.strip_chars()
        as_number = stripped.str.replace(self.decimal, ".", literal=True).cast(float, strict=False)
        is_marker = stripped.is_in(self._markers) | as_number.is_in(codes).fill_null(False)
        return cells.with_columns(
            pl.when(~numbers.is_in(codes)).then(numbers), pl.when(~is_marker).then(text)
        )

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

    def _batches(self, names: Sequence[str], text: Collection[str]) -> Iterator[Batch]:
        yield self._batch


def text_table(source: str, columns: Mapping[str, Sequence[str]]) -> LoadedTable:
    """Make a table from columns of text."""
    if len(set(map(len, columns.values()))) != 1:
        raise ValueError("its lines disagree on the number of samples.")
    cells = pl.DataFrame(dict(columns), dict.fromkeys(columns, pl.String))
    return LoadedTable(source, list(columns), Batch(cells, np.arange(cells.height) + 1))


def read_all(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, list[int]]:
    """Read some columns whole, as text, with the number of each row."""
    batches = list(table.batches(names, set(names)))
    rows = [row for batch in batches for row in batch.rows.tolist()]
    return pl.concat([batch.cells[list(names)] for batch in batches]), rows


def read_ahead(batches: Generator[_Item, None, None]) -> Generator[_Item, None, None]:
    """Read each batch in a second thread while the one before it is being used."""
    with closing(batches), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def check_width(width: int) -> None:
    """Refuse a table with more columns than the limit."""
    if width > MAX_COLUMNS:
        raise ValueError(f"it has a row of {width:,} cells, and the limit is {MAX_COLUMNS:,}.")


def head_rows(width: int) -> int:
    """Say how many rows to look at in Python before leaving the rest to Polars."""
    return min(1000, max(6, 50_000 // max(width, 1)))


def head_of(names: Sequence[str], rows: Sequence[Sequence[object]]) -> dict[str, Sequence[str]]:
    """Turn the first rows into a column of cleaned text for each name."""
    if not rows:
        raise ValueError("it has no rows of data below the column names.")
    cleaned = [clean_row(["" if cell is None else str(cell) for cell in row]) for row in rows]
    return dict(zip(names, zip(*cleaned, strict=True), strict=True))
