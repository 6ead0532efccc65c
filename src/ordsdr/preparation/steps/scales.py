"""Changes of scale: counts to logs or log-ratios, and skewed columns to normal scores."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.errors import InputError, Setting

# Half a standard deviation apart on 500 rows. More would follow the noise of the quantiles.
_N_KNOTS = 13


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


@dataclass(frozen=True)
class NormalScores:
    """For some ``columns``, quantiles (a row each) and the normal scores that they map to.

    The map is linear between the quantiles, and goes on as a logarithm beyond the ends.
    """

    columns: IntArray
    knots: FloatArray
    scores: FloatArray

    def apply(self, X: FloatArray) -> None:
        """Map the columns in place. A gap stays a gap."""
        steps = np.diff(self.knots, axis=0, append=self.knots[-1:])
        rises = np.diff(self.scores, axis=0, append=self.scores[-1:])
        slopes = rises / np.where(steps > 0, steps, 1.0)
        low, high, width = self.knots[0], self.knots[-1], len(self.columns)
        for rows in runs(0, len(X), CACHE_NUMBERS // width):
            values = X[rows, self.columns]
            inside = values.clip(low, high)
            segment = np.zeros_like(inside, dtype=np.int8)
            for knot in self.knots[1:]:
                segment += inside >= knot
            at = segment.astype(np.intp) * width + np.arange(width)
            mapped = self.scores.take(at) + slopes.take(at) * (inside - self.knots.take(at))
            if (beyond := values - inside).any():
                mapped += np.copysign(np.log1p(np.abs(beyond) / (high - low)), beyond)
            X[rows, self.columns] = mapped


def learn_normal_scores(X: FloatArray, columns: IntArray) -> NormalScores | None:
    """Learn the map for those of ``columns`` that vary. Tied values share their middle rank."""
    values = np.sort(np.ascontiguousarray(X.T[columns]))
    n_filled = np.maximum((~np.isnan(values)).sum(axis=1), 1)
    grid = np.linspace(1, -1, _N_KNOTS)[:, None] * ndtri(0.5 / n_filled)
    # The median of an even number of values lies between two ranks.
    ranks = (
        np.rint(ndtr(grid) * n_filled - 0.5 + nudge).astype(np.intp) for nudge in (-1e-9, 1e-9)
    )
    below, above = (values[np.arange(len(columns)), own] for own in ranks)
    knots = below + (above - below) / 2
    varies = knots[-1] > knots[0]
    if not varies.any():
        return None
    middle = (_count(values, knots, np.less) + _count(values, knots, np.less_equal)) / 2
    scores = ndtri(middle / n_filled)
    return NormalScores(columns[varies], *(a.compress(varies, axis=1) for a in (knots, scores)))


def _count(values: FloatArray, knots: FloatArray, precedes: np.ufunc) -> IntArray:
    """Count the sorted values that precede each knot, by one binary search of all columns."""
    each, length = np.arange(len(values)), values.shape[1]
    count = np.zeros(knots.shape, dtype=np.intp)
    for power in reversed(range(length.bit_length())):
        trial = np.minimum(count + 2**power, length)
        count = np.where(precedes(values[each, trial - 1], knots), trial, count)
    return count
