"""Changes of scale: counts to logs or log-ratios, and skewed columns to normal scores."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.errors import InputError, Setting

# Half a standard deviation apart on 500 rows. More would follow the noise of the quantiles.
_N_KNOTS = 13
# Reference genes are sought among so many of the most abundant, on at most so many rows.
_REFERENCE_POOL, _REFERENCE_ROWS = 300, 2000
# With fewer reads, a gene would seem steady only for being near zero in every library.
_REFERENCE_READS = 50
# A list that is to travel adds this many reads before the log, and not one. That keeps it from
# leaning on scarce genes, which a shallower library shows as zeros.
_LIST_PRIOR_COUNT = 3.0


@dataclass(frozen=True)
class LogCounts:
    """``log(1 + size * x / row total)`` for some ``columns``.

    A row that lacks some of the counts has its total scaled up by their usual share of it.

    Attributes
    ----------
    columns : ndarray
        The counts.
    rare : ndarray
        Those among them that too few rows have, and that are left out of the result.
    size : float
        The median total of the training rows, over the count that is added before the log.
    centred : bool
        Whether each row's mean is taken off, which gives centred log-ratios.
    reference : ndarray or None
        The few of ``columns`` over which a row's total and mean are taken; None for all.
    shares, levels : ndarray or None
        For each column in the total: its usual share of it, and its mean log-ratio.
    """

    columns: IntArray
    rare: IntArray
    size: float
    centred: bool
    reference: IntArray | None = None
    shares: FloatArray | None = None
    levels: FloatArray | None = None

    @property
    def library(self) -> IntArray:
        """The columns that add up to a row's total."""
        return self.columns if self.reference is None else self.reference

    def apply(self, X: Matrix, is_absent: NDArray[np.bool_] | None = None) -> Matrix:
        """Return the logs: in place if X is dense, and with the same zeros if it is sparse.

        A sparse matrix has no gaps, so the columns that it lacks are flagged in ``is_absent``.
        """
        if sparse.issparse(X):
            if X.data.min(initial=0.0) < 0:
                raise InputError("The sparse matrix was to hold counts, but has negative values.")
            gaps = None if is_absent is None else is_absent[None, self.library]
            factors = self._factors(_part(X, self.library).sum(axis=1), gaps)
            data = np.repeat(factors, np.diff(X.indptr))
            data *= X.data
            return sparse.csr_array((np.log1p(data, out=data), X.indices, X.indptr), X.shape)
        logs, places = _part(X, self.columns), self.columns.searchsorted(self.library)
        counts = _part(logs, places)
        gaps = np.isnan(counts)
        logs *= self._factors(counts.sum(axis=1, where=~gaps), gaps)[:, None]
        np.log1p(logs, out=logs)
        if self.centred:
            counted = np.isin(self.library, self.rare, invert=True) & ~gaps
            sums = _part(logs, places).sum(axis=1, where=counted)
            if self.levels is not None:  # which add up to 0, unless some are missing
                sums += gaps @ self.levels
            logs -= (sums / np.maximum(counted.sum(axis=1), 1))[:, None]
        if logs is not X:
            X[:, self.columns] = logs
        return X

    def _factors(self, totals: FloatArray, gaps: NDArray[np.bool_] | None) -> FloatArray:
        factors = self.size / np.where(totals > 0, totals, 1.0)
        if gaps is None or self.shares is None or not gaps.any():
            return factors
        present = ~gaps @ self.shares
        return np.where(present > 0, present * factors, np.nan)


def learn_log_counts(
    X: Matrix, columns: IntArray, centred: bool, fewest_rows: int, n_reference: int | None = None
) -> LogCounts:
    """Learn the scaling for ``columns``, which hold no negative value."""
    if not len(columns):
        raise InputError(Setting("counts"), " needs numeric columns that are never negative.")
    counts = _part(X, columns)
    is_rare, reference = rows_seen(counts) < fewest_rows, None
    values = counts.data if sparse.issparse(X) else counts
    # In a table of proportions, the least one stands for a count of 1.
    unit = values.min(where=values > 0, initial=1.0)
    if not sparse.issparse(X) and (gaps := np.isnan(counts)).any():
        means = counts.sum(axis=0, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1)
        counts = np.where(gaps, means, counts)
    if n_reference is not None:
        places = reference_genes(counts / unit, n_reference)
        counts, reference = counts[:, places], columns[places]
    totals = counts.sum(axis=1)
    size = float(np.median(totals[totals > 0]) / unit) if totals.any() else 1.0
    size /= 1.0 if reference is None else _LIST_PRIOR_COUNT
    shares = _mean_shares(counts, totals)
    found = LogCounts(columns, columns[is_rare], size, centred, reference, shares)
    if not centred:
        return found
    is_counted = np.isin(found.library, found.rare, invert=True)
    levels = np.log1p(counts * found._factors(totals, None)[:, None]).mean(axis=0) * is_counted
    return replace(found, levels=(levels - levels.sum() / max(is_counted.sum(), 1)) * is_counted)


def _mean_shares(counts: Matrix, totals: FloatArray) -> FloatArray:
    sums = 1 / np.where(totals > 0, totals, np.inf) @ counts
    return sums / (sums.sum() or 1.0)


def reference_genes(counts: Matrix, n_genes: int) -> IntArray:
    """Pick abundant genes, one at a time, whose sum is the steadiest share of the library."""
    totals = counts.sum(axis=1)
    # Rows and genes are taken by their size, so that their order in the table plays no part.
    rows = np.argsort(totals, kind="stable")[:: 1 + len(totals) // _REFERENCE_ROWS]
    genes = np.argsort(-_mean_shares(counts, totals), kind="stable")[:_REFERENCE_POOL]
    pool = counts[:, genes][rows]
    pool = pool.toarray() if sparse.issparse(pool) else pool
    is_picked, sums = np.zeros(len(genes), bool), np.ones((len(rows), 1))
    is_scarce = np.median(pool, axis=0) < min(_REFERENCE_READS, np.median(pool, axis=0).max() / 2)
    for _ in range(min(n_genes, len(genes))):
        spreads = np.log((sums + pool) / (1 + totals[rows, None])).var(axis=0)
        best = np.argmin(np.where(is_picked, np.inf, spreads + 1e6 * is_scarce))
        is_picked[best], sums = True, sums + pool[:, [best]]
    return np.sort(genes[is_picked])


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

    def of(self, is_kept: NDArray[np.bool_]) -> "NormalScores | None":
        """Return the map of some of the columns, if any."""
        knots, scores = (own.compress(is_kept, axis=1) for own in (self.knots, self.scores))
        return NormalScores(self.columns[is_kept], knots, scores) if is_kept.any() else None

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
    places = ndtr(grid) * n_filled - 0.5
    ranks = (np.rint(places + nudge).astype(np.intp) for nudge in (-1e-9, 1e-9))
    below, above = (values[np.arange(len(columns)), own] for own in ranks)
    knots = below + (above - below) / 2
    middle = (_count(values, knots, np.less) + _count(values, knots, np.less_equal)) / 2
    return NormalScores(columns, knots, ndtri(middle / n_filled)).of(knots[-1] > knots[0])


def _count(values: FloatArray, knots: FloatArray, precedes: np.ufunc) -> IntArray:
    """Count the sorted values that precede each knot, by one binary search of all columns."""
    each, length = np.arange(len(values)), values.shape[1]
    count = np.zeros(knots.shape, dtype=np.intp)
    for power in reversed(range(length.bit_length())):
        trial = np.minimum(count + 2**power, length)
        count = np.where(precedes(values[each, trial - 1], knots), trial, count)
    return count
