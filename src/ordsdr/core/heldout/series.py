"""Rows in time: whether they form a series, and how much their dependence costs."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.stats import rankdata

from ordsdr.core.data.arrays import FloatArray, IntArray

SERIES_EVIDENCE = 3.0
"""Standard errors by which neighbours in time must be alike for the rows to be a series."""

# A weaker correlation is what a smooth trend leaves of a threshold, as in age at retirement.
_LEAST_CORRELATION = 0.05
_MOST_DEGREE, _TREND_BINS, _MOST_CLASSES = 30, 2000, 8
_FEWEST_BLOCKS = 5
# In typical steps: a calendar may skip a weekend.
_LONGEST_GAP = 3


def _tame(y: np.ndarray) -> FloatArray:
    """Return centred columns with no long tails: ranks, or the largest classes' indicators."""
    if y.dtype.kind == "f":
        columns = rankdata(y)[:, None] / len(y)
    else:
        columns = 1.0 * (y[:, None] == np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES])
    return columns - columns.mean(axis=0)


def _totals(codes: IntArray, columns: FloatArray) -> FloatArray:
    return np.column_stack([np.bincount(codes, column) for column in columns.T])


def _less_trend(steps: IntArray, columns: FloatArray) -> FloatArray:
    """Subtract a polynomial in time, whose degree grows slowly with the rows."""
    n_steps = int(steps.max()) + 1
    bins = steps * min(n_steps, _TREND_BINS) // n_steps
    sizes = np.bincount(bins)
    places = 2 * (np.cumsum(sizes) - sizes / 2) / len(steps) - 1
    degree = int(min(len(steps) ** (1 / 3), max(n_steps / 8, 1), _MOST_DEGREE))
    basis, roots = np.polynomial.legendre.legvander(places, degree), np.sqrt(sizes)[:, None]
    return (
        columns - (basis @ np.linalg.lstsq(basis * roots, _totals(bins, columns) / roots)[0])[bins]
    )


def _over_neighbours(steps: IntArray, columns: FloatArray) -> float:
    """Sum the products of all pairs of rows that are at the same step, or at adjacent ones."""
    distinct, codes = np.unique(steps, return_inverse=True)
    totals = _totals(codes, columns)
    adjacent = np.vecdot(totals[:-1], totals[1:]) @ (np.diff(distinct) == 1)
    return float((np.vdot(totals, totals) - np.vdot(columns, columns)) / 2 + adjacent)


def serial_evidence(times: FloatArray, y: np.ndarray, groups: IntArray | None = None) -> float:
    """Say by how many standard errors neighbours in time are alike in y: numbers or class codes.

    Unless the times form a regular calendar, a smooth trend is removed first. So a date of birth
    gives about 0, however strongly y depends on age. Two rows of one group are alike for another
    reason, and do not count.
    """
    distinct, steps, sizes = np.unique(times, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    is_calendar = len(gaps) and np.ptp(sizes) == 0 and gaps.max() <= _LONGEST_GAP * np.median(gaps)
    residuals = _tame(y) if is_calendar else _less_trend(steps, _tame(y))

    def over_pairs(columns: FloatArray) -> float:
        total = _over_neighbours(steps, columns)
        if groups is None:
            return total
        return total - _over_neighbours(groups * (len(steps) + 1) + steps, columns)

    squares = np.vecdot(residuals, residuals)[:, None]
    total, n_pairs = over_pairs(residuals), over_pairs(np.ones_like(squares))
    if not n_pairs or total <= _LEAST_CORRELATION * n_pairs * squares.mean() + 1e-12:
        return 0.0
    return total / np.sqrt(over_pairs(squares))


def time_blocks(times: FloatArray, y: np.ndarray) -> IntArray:
    """Number each row's block of time; blocks are long enough for y to be nearly independent.

    Each spans twice the integrated autocorrelation time of y, and equal times share a block.
    """
    steps = np.unique(times, return_inverse=True)[1]
    sizes = np.bincount(steps)
    series, size = _totals(steps, _tame(y)) / np.sqrt(sizes)[:, None], next_fast_len(2 * len(sizes))
    covariances = irfft((np.abs(rfft(series, size, axis=0)) ** 2).sum(axis=1), size)[: len(sizes)]
    positive = covariances[: np.argmax(np.append(covariances, 0) <= 0)]
    span = 2 * positive.sum() / positive[0] - 1 if len(positive) else 1.0
    count = max(int(len(sizes) / (2 * span)), _FEWEST_BLOCKS)
    starts = np.cumsum(sizes) - sizes
    return np.unique(starts * count // len(steps), return_inverse=True)[1][steps]


def serial_design_effect(residuals: FloatArray, predictions: FloatArray) -> float:
    """Return how many rows make one independent check of the predictions.

    Both have a row for each observation, in the order of time. The answer is the sum over all lags
    of the product of their autocorrelations (Bartlett, 1935): two series that drift can agree by
    luck for a long time.
    """
    size = next_fast_len(2 * len(residuals))
    first, second = (
        irfft(np.abs(rfft(own, size, axis=0)) ** 2, size, axis=0)
        for own in (residuals, predictions)
    )
    return max(float(np.vdot(first, second) / (first[0] @ second[0] or np.inf)), 1.0)
