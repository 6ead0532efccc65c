"""Rows, a response and weights, and the rules for reading the last two."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix

MOST_SLICES = 10_000
"""More classes or slices than this are refused."""

ROWS_A_COLUMN = 10
"""From this many rows for each varying column, ``"auto"`` keeps the classical estimate."""

MOST_COPIES = 10
"""Where too few distinct rows would spoil a fit, each is worth at most this many on average."""

Weighting: TypeAlias = Literal["none", "counts", "relative"]


@dataclass(frozen=True)
class Sample:
    """Checked data, ready for any method.

    Attributes
    ----------
    X : matrix of shape (n_rows, n_features)
        Not yet known to be finite: the first pass over it finds out.
    y : ndarray of shape (n_rows,)
        Indices into ``labels`` for classes, float64 values for a continuous response.
    labels : ndarray or None
        The sorted classes, each of which occurs; None for a continuous response.
    weights : ndarray of shape (n_rows,) or None
        Positive, and on the scale of counts.
    weighting : {"none", "counts", "relative"}
        How the user's weights were read.
    """

    X: Matrix
    y: NDArray[Any]
    labels: NDArray[Any] | None = None
    weights: FloatArray | None = None
    weighting: Weighting = "none"

    @property
    def size(self) -> float:
        """The number of rows, or their total weight."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def take(self, rows: IntArray) -> "Sample":
        """Copy the given rows; classes that none of them has are dropped and the rest recoded."""
        y, labels = self.y[rows], self.labels
        if labels is not None:
            present, y = compact(y, len(labels))
            labels = labels[present]
        weights = None if self.weights is None else self.weights[rows]
        return Sample(self.X[rows], y, labels, weights, self.weighting)


def weights_of(sample: Sample) -> FloatArray:
    """Return the weights, which are 1 where the sample has none."""
    return np.ones(len(sample.y)) if sample.weights is None else sample.weights


def strata_of(sample: Sample) -> IntArray:
    """Return the classes' codes, or one code for all rows of a continuous response."""
    return np.zeros(len(sample.y), np.intp) if sample.labels is None else sample.y


def numeric_response(sample: Sample) -> FloatArray:
    """Return y as numbers: whole numbers that were read as classes get their values back."""
    if sample.labels is None:
        return sample.y.astype(np.float64, copy=False)
    is_numeric = sample.labels.dtype.kind in "iuf"
    return (sample.labels[sample.y] if is_numeric else sample.y).astype(np.float64)


def compact(codes: IntArray, n_codes: int) -> tuple[IntArray, IntArray]:
    """Return the codes in ``range(n_codes)`` that occur, and ``codes`` renumbered without gaps."""
    occurs = np.bincount(codes, minlength=n_codes) > 0
    if occurs.all():
        return np.arange(n_codes), codes
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def is_whole(values: NDArray[Any]) -> bool:
    """Say whether every value is a whole number."""
    if values.dtype.kind != "f":
        return True
    return all(np.array_equal(part, np.rint(part)) for part in (values[:64], values))


def distinct(values: NDArray[Any], whole: bool) -> tuple[NDArray[Any], IntArray]:
    """Return the sorted distinct numbers and each value's index among them."""
    low, high = values.min().item(), values.max().item()
    if not whole or high - low > max(len(values), 1024) or max(high, -low) > 2**53:
        return np.unique(values, return_inverse=True)
    numbers = values.astype(np.intp, copy=False)
    present, codes = compact(numbers - int(low) if low else numbers, int(high - low) + 1)
    return (present + int(low)).astype(values.dtype), codes


def are_classes(counts: NDArray[Any]) -> bool:
    """Say whether whole numbers, which occur this often each, are best read as classes."""
    if len(counts) <= 20:
        return len(counts) <= 2 or bool(counts.max() > 1)
    return bool(counts.mean() >= 20 and counts.min() >= 5 and len(counts) <= MOST_SLICES)


def is_table(X: Matrix, rows: IntArray) -> bool:
    """Say whether rows look like the cells of a table of counts: few columns, with few levels."""
    cells = np.sort(np.asarray(X[rows[:: max(1, len(rows) // 200)]]), axis=0)
    levels = 1 + np.count_nonzero(cells[1:] != cells[:-1], axis=0)
    return bool(len(rows) >= np.count_nonzero(levels > 1) and levels.max() <= len(cells) / 2 + 1)


def are_counts(weights: FloatArray) -> bool:
    """Say whether weights are whole numbers; beyond 2**53, every float is one by accident."""
    return is_whole(weights) and bool(weights.max() <= 2**53)


def relative_scale(total: float, norm: float) -> float:
    """Return the factor that makes relative weights, of this sum and length, sum to their size."""
    return total / norm / norm


def read_weights(weights: FloatArray, X: Matrix) -> tuple[FloatArray, Weighting]:
    """Keep whole-number weights as counts; rescale any others to their effective size.

    Large whole numbers on rows that are few for their columns, and no table, are survey weights.
    As counts they would pass those rows off as plenty, and turn off the shrinkage that they need.
    """
    n, p = X.shape
    if are_counts(weights) and (
        n >= ROWS_A_COLUMN * p or weights.mean() <= MOST_COPIES or is_table(X, np.arange(n))
    ):
        return weights, "counts"
    weights = weights / weights.max()  # equal weights become exactly 1
    return weights * (weights.sum() / (weights @ weights)), "relative"
