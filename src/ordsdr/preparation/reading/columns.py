"""A table in memory: its numbers in one matrix, and each column of text or dates by itself."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import require_memory
from ordsdr.preparation.reading.text import Text, factorize
from ordsdr.preparation.steps.limits import Extent, Survey, extent_of, survey
from ordsdr.wording import quoted


class Kind(IntEnum):
    """What a column holds. Model files store the values."""

    NUMBER = 0
    LEVELS = 1
    DATE = 2
    DAY_FIRST_DATE = 3


@dataclass(frozen=True)
class Layout:
    """The columns of the training table, which a new table is read to match.

    Attributes
    ----------
    names : ndarray of str, or None
        None for an array, whose columns go by position.
    kinds : ndarray of Kind
    is_identifier : ndarray of bool
    is_sparse : bool
    """

    names: NDArray[np.object_] | None
    kinds: IntArray
    is_identifier: NDArray[np.bool_]
    is_sparse: bool = False

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """The names, or x0, x1 and so on."""
        if self.names is not None:
            return self.names
        return np.array([f"x{j}" for j in range(len(self.kinds))], dtype=object)

    @cached_property
    def numeric(self) -> IntArray:
        """The position in the table of each column of numbers."""
        return np.flatnonzero(self.kinds == Kind.NUMBER)


@dataclass(frozen=True)
class Columns:
    """Some or all of the rows of a table.

    Attributes
    ----------
    layout : Layout
    numbers : ndarray or csr_array
        The numeric columns in float64, never written to. NaN is a gap, and minus infinity a
        value below a detection limit.
    others : dict
        By position, each other column: ``Text``, or dates as days since 1970.
    index : pandas.Index
        What the user calls each row.
    whole : Columns or None
        The table that these rows were taken from. It is scanned once, for all of its parts.
    """

    layout: Layout
    numbers: Matrix
    others: dict[int, Any]
    index: pd.Index
    whole: "Columns | None" = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of the user's columns."""
        return self.numbers.shape[0], len(self.layout.kinds)

    @property
    def names(self) -> NDArray[np.object_]:
        """The name of each of the user's columns; x0, x1 and so on for an array."""
        return self.layout.labels

    @cached_property
    def extent(self) -> Extent:
        """The range of each numeric column in the whole table, and whether it has gaps."""
        return self.whole.extent if self.whole else extent_of(self.numbers)

    @cached_property
    def survey(self) -> Survey:
        """The limits and the shape of each numeric column in the whole table."""
        return self.whole.survey if self.whole else survey(self.numbers, self.extent)

    def take(self, rows: Any) -> "Columns":
        """Return some rows, given as positions, a mask or a slice."""
        others = {j: column[rows] for j, column in self.others.items()}
        whole = self.whole or self
        return Columns(self.layout, self.numbers[rows], others, self.index[rows], whole)

    def values(self, position: int) -> FloatArray:
        """Return a column of numbers or dates."""
        if position in self.others:
            return self.others[position]
        column = self.numbers[:, [np.searchsorted(self.layout.numeric, position)]]
        return (column.toarray() if sparse.issparse(column) else column)[:, 0]

    def text(self, position: int) -> Text:
        """Return a column as levels, also if it holds numbers."""
        if self.layout.kinds[position] == Kind.LEVELS:
            return self.others[position]
        return factorize(self.values(position))

    def stored(self, is_sparse: bool) -> "Columns":
        """Return the same rows in a sparse or a dense matrix."""
        if is_sparse == sparse.issparse(self.numbers):
            return self
        if is_sparse:
            numbers = sparse.csr_array(self.numbers)
        else:
            remedy = "Keep fewer columns, or do without log-ratios, normal scores and covariates."
            require_memory(
                3.0 * self.shape[0] * self.shape[1], "Making the sparse table dense", remedy
            )
            numbers = self.numbers.toarray()
        return Columns(replace(self.layout, is_sparse=is_sparse), numbers, self.others, self.index)


def cell(row: Any, column: str) -> str:
    """Name a cell by its row's label and its column, for a message."""
    return f"row {row.item() if isinstance(row, np.generic) else row!r}, column {quoted(column)}"
