"""Counts to logs on a common library size, or to centred log-ratios."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ordsdr.core.compute.spans import runs
from ordsdr.core.data.arrays import IntArray, Matrix
from ordsdr.errors import InputError, Setting


@dataclass(frozen=True)
class LogCounts:
    """``log(1 + size * x / row total)`` for some ``columns``.

    Attributes
    ----------
    columns : ndarray
        The counts, all of which add to a row's total.
    rare : ndarray
        Those among them that too few rows have, and that are left out of the result.
    size : float
        The median total of the training rows.
    centred : bool
        Whether each row's mean is taken off, which gives centred log-ratios.
    """

    columns: IntArray
    rare: IntArray
    size: float
    centred: bool

    def apply(self, X: Matrix) -> Matrix:
        """Return the logs: in place if X is dense, and with the same zeros if it is sparse."""
        if sparse.issparse(X):
            if X.data.min(initial=0.0) < 0:
                raise InputError("The sparse matrix was to hold counts, but has negative values.")
            data = np.repeat(self._factors(X.sum(axis=1)), np.diff(X.indptr))
            data *= X.data
            return sparse.csr_array((np.log1p(data, out=data), X.indices, X.indptr), X.shape)
        logs = _part(X, self.columns)
        logs *= self._factors(np.nansum(logs, axis=1))[:, None]
        np.log1p(logs, out=logs)
        if self.centred:
            counted = np.isin(self.columns, self.rare, invert=True) & ~np.isnan(logs)
            n_counted = np.maximum(counted.sum(axis=1, keepdims=True), 1)
            logs -= logs.sum(axis=1, where=counted, keepdims=True) / n_counted
        if logs is not X:
            X[:, self.columns] = logs
        return X

    def _factors(self, totals: Matrix) -> Matrix:
        return self.size / np.where(totals > 0, totals, 1.0)


def learn_log_counts(X: Matrix, columns: IntArray, centred: bool, fewest_rows: int) -> LogCounts:
    """Learn the scaling for ``columns``, which hold no negative value."""
    if not len(columns):
        raise InputError(Setting("counts"), " needs numeric columns that are never negative.")
    if sparse.issparse(X):
        counts, values, totals = X, X.data, X.sum(axis=1)
    else:
        counts = values = _part(X, columns)
        totals = np.nansum(values, axis=1)
    # In a table of proportions, the least one stands for a count of 1.
    unit = values.min(where=values > 0, initial=1.0)
    size = float(np.median(totals[totals > 0]) / unit) if totals.any() else 1.0
    return LogCounts(columns, columns[rows_seen(counts) < fewest_rows], size, centred)


def rows_seen(X: Matrix) -> IntArray:
    """Count the rows in which each column is above zero."""
    if not sparse.issparse(X):
        return np.count_nonzero(X > 0, axis=0)
    seen = np.zeros(X.shape[1], np.intp)
    for run in runs(0, X.nnz, 2**20):  # bincount copies what it is given
        seen += np.bincount(X.indices[run][X.data[run] > 0], minlength=len(seen))
    return seen


def _part(X: Matrix, columns: IntArray) -> Matrix:
    return X if len(columns) == X.shape[1] else X[:, columns]
