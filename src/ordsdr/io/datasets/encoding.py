"""How a table's columns become a matrix: decided once, stored with the model, applied again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ordsdr.io.tables.cells import FLAGS, MISSING, clean, clean_all, fold, quoted, to_number
from ordsdr.io.tables.table import Batch, Table

Matrix = NDArray[np.float64]

_BATCH_CELLS = 2**22


@dataclass(frozen=True)
class Column:
    """One column of a file: a number with an optional unit, a true/false flag, or levels."""

    name: str
    kind: str = "number"
    unit: str = ""
    levels: tuple[str, ...] = ()

    @property
    def features(self) -> list[str]:
        """The names of the matrix columns that it becomes."""
        if self.kind == "levels":
            return [f"{self.name}={level}" for level in self.levels]
        return [self.name]


@dataclass(frozen=True)
class ColumnEncoding:
    """All that is needed to read a new file as the training file was read.

    Attributes
    ----------
    columns : tuple of Column
        The predictors, in the order of the matrix.
    targets : tuple of str
        The response columns.
    label : str or None
        The column that named the rows.
    width : int or None
        The number of columns, if the file had no header and they go by position.
    """

    columns: tuple[Column, ...]
    targets: tuple[str, ...] = ()
    label: str | None = None
    width: int | None = None

    @cached_property
    def features(self) -> list[str]:
        """The names of the matrix's columns."""
        return [feature for column in self.columns for feature in column.features]

    def to_dict(self) -> dict[str, Any]:
        """Give the record as plain JSON types, with a plain number column as just its name."""
        columns = [
            c.name if c == Column(c.name) else {**vars(c), "levels": list(c.levels)}
            for c in self.columns
        ]
        targets = list(self.targets)
        return {"columns": columns, "targets": targets, "label": self.label, "width": self.width}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a record from `to_dict`, refusing anything else."""
        try:
            columns = tuple(
                Column(c) if isinstance(c, str) else Column(**{**c, "levels": tuple(c["levels"])})
                for c in stored["columns"]
            )
            record = cls(columns, tuple(stored["targets"]), stored["label"], stored["width"])
        except (TypeError, KeyError):
            record = cls(())
        texts = [text for c in record.columns for text in (c.name, c.unit, *c.levels)]
        if not (
            record.columns
            and all(isinstance(text, str) for text in (*texts, *record.targets, record.label or ""))
            and all(c.kind in ("number", "flag", "levels") for c in record.columns)
            and all(bool(c.levels) == (c.kind == "levels") for c in record.columns)
            and isinstance(record.width, int | None)
        ):
            raise ValueError("The model file's record of columns is damaged. Fit the model again.")
        return record


class CellParser:
    """Turns the batches of one table into matrices that hold NaN where a cell is missing.

    A label that is not among its column's levels counts as missing, and ``unseen`` says where
    the first of each was met.
    """

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self._table = table
        self.names = [column.name for column in columns]
        self._text = {column.name for column in columns if column.kind != "number"}
        self.unseen: dict[tuple[str, str], str] = {}
        widths = np.array([len(column.levels) or 1 for column in columns], dtype=np.intp)
        self.starts, self.width = np.cumsum(widths) - widths, int(widths.sum())
        self._is_text = np.array([column.kind == "levels" for column in columns], dtype=bool)
        self._numbers = [column for column in columns if column.kind != "levels"]
        self._labels = [column for column in columns if column.kind == "levels"]

    def batches(self, numbers: Sequence[str], text: Sequence[str]) -> Iterator[Batch]:
        """Read its own columns and some others, in batches that stay small once encoded."""
        names = list(dict.fromkeys([*self.names, *numbers, *text]))
        step = max(256, _BATCH_CELLS // max(self.width, 1))
        for batch in self._table.batches(names, {*self._text, *text}):
            for start in range(0, len(batch.rows), step):
                rows = slice(start, start + step)
                yield Batch(batch.cells[rows], batch.rows[rows], batch.done)

    def __call__(self, batch: Batch) -> Matrix:
        numbers = read_numbers(self._table, batch, self._numbers)
        if not self._labels:
            return numbers
        X = np.zeros((len(numbers), self.width), order="F")
        X[:, self.starts[~self._is_text]] = numbers
        values, codes = factorize(batch, [column.name for column in self._labels])
        for column, start, cells in zip(
            self._labels, self.starts[self._is_text], codes, strict=True
        ):
            present, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
            found = [
                self._level(column, values[code], batch.rows[at])
                for code, at in zip(present, first, strict=True)
            ]
            level = np.array(found)[inverse]
            block = X[:, start : start + len(column.levels)]
            block[np.arange(len(level)), level] = 1.0
            block[level < 0] = np.nan
        return X

    def _level(self, column: Column, text: str, row: int) -> int:
        if text in column.levels:
            return column.levels.index(text)
        if text in MISSING:
            return -1
        alike = [at for at, level in enumerate(column.levels) if fold(level) == fold(text)]
        if len(alike) == 1:
            return alike[0]
        self.unseen.setdefault((column.name, text), self._table.locate(row, column.name))
        return -1


def factorize(batch: Batch, names: Sequence[str]) -> tuple[list[str], NDArray[np.uint32]]:
    """Give the distinct cleaned texts of some columns, and each column's cells as codes."""
    stacked = clean_all(_stack(batch.cells, names))
    values = stacked.unique()
    codes = stacked.cast(pl.Enum(values)).to_physical().to_numpy()
    return values.to_list(), codes.reshape(len(names), -1)


def count_values(batch: Batch, names: Sequence[str]) -> list[Counter[str]]:
    """Count each cleaned text in each of some columns."""
    values, codes = factorize(batch, names)
    tallies = (np.unique(cells, return_counts=True) for cells in codes)
    return [
        Counter({values[code]: count for code, count in zip(a.tolist(), b.tolist(), strict=True)})
        for a, b in tallies
    ]


def read_labels(batch: Batch, name: str) -> pl.Series:
    """Read a column as cleaned text, with null where it is missing."""
    cells = clean_all(batch.cells[name])
    return cells.set(cells.is_in(list(MISSING)), None)


def read_numbers(table: Table, batch: Batch, columns: Sequence[Column]) -> Matrix:
    """Read columns as numbers, with NaN for a gap; any other cell is an error that locates it."""
    names = [column.name for column in columns]
    if not names:
        return np.empty((len(batch.rows), 0))
    cells = batch.cells[names]
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    if not is_text.any():
        X = cells.to_numpy(writable=True)
    else:
        X = np.empty(cells.shape, order="F")
        if not is_text.all():
            X[:, ~is_text] = cells[list(compress(names, ~is_text))].to_numpy()
        X[:, is_text] = _parse(table, batch, list(compress(columns, is_text)))
    if (infinite := np.isinf(X)).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"{table.locate(batch.rows[row], names[column])}: the value is infinite. Replace it "
            "with a number, empty the cell to leave its row out, or use --drop for the column."
        )
    return X


def _parse(table: Table, batch: Batch, columns: Sequence[Column]) -> Matrix:
    """Let Polars read the plain numbers, and take what is left one distinct text at a time."""
    cells = _stack(batch.cells, [column.name for column in columns]).fill_null("")
    plain = cells.str.strip_chars(" ")
    if table.decimal == ",":
        plain = plain.str.replace_many([".", ","], ["_", "."])
    numbers = plain.cast(pl.Float64, strict=False)
    left = (numbers.is_null() & (plain != "")).arg_true()
    X = numbers.to_numpy(writable=True)
    height, known, faults = len(batch.rows), {}, []
    for at, text in zip(left.to_list(), cells.gather(left).to_list(), strict=True):
        column = columns[at // height]
        if (key := (text, column.kind, column.unit)) not in known:
            text = clean(text)
            flag = FLAGS.get(text.lower()) if column.kind == "flag" else None
            known[key] = to_number(text, table.decimal, column.unit) if flag is None else flag
        if known[key] is None:
            faults.append((at % height, at // height, key[0]))
        else:
            X[at] = known[key]
    if faults:
        row, index, text = min(faults)
        raise ValueError(_not_a_number(table, batch.rows[row], columns[index], text, len(faults)))
    return X.reshape(len(columns), height).T


def _not_a_number(table: Table, row: int, column: Column, text: str, count: int) -> str:
    text, other_mark = clean(text), {".": "comma", ",": "point"}[table.decimal]
    expected = "true or false" if column.kind == "flag" else "a number"
    if to_number(text, "," if table.decimal == "." else ".") is not None:
        remedy = f"Correct it, or use --decimal {other_mark} if that is the file's decimal mark."
    else:
        remedy = (
            "Correct or empty the cell. If the column is not meant as numbers, name it with "
            "--categorical, --id or --drop when fitting."
        )
    more = f" (the first of {count:,} such cells)" if count > 1 else ""
    return f"{table.locate(row, column.name)}: {quoted(text)} is not {expected}{more}. {remedy}"


def _stack(cells: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Put columns end to end, so that a wide table costs one call and not one a column."""
    return pl.concat(cells[list(names)].get_columns()).alias("cells").rechunk()
