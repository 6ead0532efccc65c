"""Columns and responses side by side, centred and weighted, in the forms that a lasso needs.

A combination of the columns, such as a residual, is given by a column of ``coefficients``.
"""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import factor_of


class DenseTable:
    """Rows, no more than there are columns, with the mean squares and products of those given."""

    def __init__(self, rows: FloatArray, weights: FloatArray, centre: FloatArray) -> None:
        used = weights > 0
        rows = (rows[used] - centre) * np.sqrt(weights[used] / weights.sum())[:, None]
        if len(rows) > rows.shape[1]:
            rows = factor_of(rows.T @ rows)
        self._rows = np.asfortranarray(rows)

    def products(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean product of each column with each combination."""
        used = coefficients.any(axis=1)
        return ((self._rows[:, used] @ coefficients[used]).T @ self._rows).T

    def mean_squares(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean square of each combination."""
        return np.sum((self._rows @ coefficients) ** 2, axis=0)

    def rows(self, columns: IntArray) -> FloatArray:
        """Return rows with the mean squares and products of some columns."""
        return self._rows[:, columns] * np.sqrt(len(self._rows))


class SparseTable:
    """The same for a sparse matrix, which is shared between folds and never centred."""

    def __init__(self, matrix: sparse.csc_array, weights: FloatArray, centre: FloatArray) -> None:
        self._matrix, self._centre = matrix, centre
        self._shares = (weights / weights.sum())[:, None]

    def _combine(self, coefficients: FloatArray) -> FloatArray:
        used = coefficients.any(axis=1)
        return self._matrix[:, used] @ coefficients[used] - self._centre @ coefficients

    def products(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean product of each column with each combination."""
        values = self._shares * self._combine(coefficients)
        return self._matrix.T @ values - np.outer(self._centre, values.sum(axis=0))

    def mean_squares(self, coefficients: FloatArray) -> FloatArray:
        """Return the mean square of each combination."""
        return np.sum(self._shares * self._combine(coefficients) ** 2, axis=0)

    def rows(self, columns: IntArray) -> FloatArray:
        """Return dense rows, no more than there are columns, with their mean products."""
        part, centre, shares = self._matrix[:, columns], self._centre[columns], self._shares[:, 0]
        size = min(part.shape) * len(columns)
        require_memory(4 * size, f"A lasso on {len(columns):,} columns", "Use a larger penalty.")
        if len(shares) <= len(columns):
            return DenseTable(part.toarray(), shares, centre).rows(np.arange(len(columns)))
        mean, squares = shares @ part, (part.T @ part.multiply(self._shares)).toarray()
        squares += np.outer(mean - centre, mean - centre) - np.outer(mean, mean)
        factor, pivots, rank, _ = dpstrf(squares)  # Cholesky, which pivots past repeated columns
        return np.triu(factor)[:rank, pivots.argsort()] * np.sqrt(rank)


Table: TypeAlias = DenseTable | SparseTable
