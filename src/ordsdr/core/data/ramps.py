"""Ramps between a column's quantiles. A weighted sum of them is any broken line of that column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import Rows
from ordsdr.core.memory import CACHE_NUMBERS, runs

GROUP_SIZE = 5
"""The fewest rows behind any stored centre, knot or bound."""


def quantile_means(X: FloatArray, n_intervals: int) -> FloatArray:
    """Return evenly spaced quantiles, a row for each column, that are no single row's value.

    Each is the mean of one of some disjoint groups of neighbours in the column's order. With
    under ten rows, the groups are its two halves.
    """
    size = min(GROUP_SIZE, max(len(X) // 2, 1))
    starts = np.linspace(0, len(X) - size, min(n_intervals + 1, len(X) // size)).astype(np.intp)
    groups = np.sort(X, axis=0)[starts[:, None] + np.arange(size)].astype(np.float64)
    return (groups[:, 0] + (groups - groups[:, :1]).mean(axis=1)).T  # exact for equal values


@dataclass(frozen=True)
class Ramps:
    """Features that are 0 up to ``lower``, rise evenly to 1 at ``upper``, and stay there.

    ``sources`` says which column each is made from, and never decreases.
    """

    sources: IntArray
    lower: FloatArray
    upper: FloatArray

    @classmethod
    def spanning(cls, X: FloatArray, count: int) -> Self:
        """Give each column up to ``count`` ramps."""
        knots = quantile_means(X, count)
        sources, steps = np.nonzero(np.diff(knots) > 1e-9 * np.ptp(knots, axis=1, keepdims=True))
        return cls(sources, knots[sources, steps], knots[sources, steps + 1])

    def take(self, which: Any) -> "Ramps":
        """Return some of the ramps."""
        return Ramps(self.sources[which], self.lower[which], self.upper[which])

    def features(self, X: FloatArray) -> FloatArray:
        """Evaluate the ramps: one row a row of X."""
        features = X.take(self.sources, axis=1) - self.lower
        features /= self.upper - self.lower
        return features.clip(0, 1, out=features)

    def folded(self, directions: FloatArray, mean: FloatArray, sd: FloatArray) -> FloatArray:
        """Give each column one weight: the standard deviation of its curve, signed by its trend.

        The arguments are over the columns and then the ramps. Where a later ramp of a column has
        begun to rise an earlier one is 1, so their covariance follows from their means.
        """
        p = len(mean) - len(self.sources)
        weights = directions[:, :p] * sd[:p]
        for column in np.unique(self.sources):
            own = np.flatnonzero(self.sources == column)
            widths, means = (self.upper - self.lower)[own], mean[p + own]
            covariance = np.minimum.outer(means, means) - np.outer(means, means)
            np.fill_diagonal(covariance, sd[p + own] ** 2)
            rises = directions[:, p + own] + directions[:, [column]] * widths
            spreads = np.sqrt(np.abs(np.vecdot(rises @ covariance, rises)))
            weights[:, column] = np.copysign(spreads, rises @ covariance @ widths)
        return weights


NO_RAMPS = Ramps(np.empty(0, np.intp), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class RampedRows(Rows):
    """The columns of X and then their ramps, which are made for a block of rows at a time."""

    X: Matrix
    ramps: Ramps

    __array_ufunc__ = None  # so that NumPy leaves ``weights @ rows`` to this class

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), self.X.shape[1] + len(self.ramps.sources)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, slice):
            return RampedRows(self.X[key], self.ramps)
        block = np.asarray(self.X[key], dtype=np.float64)
        return np.hstack([block, self.ramps.features(block)])

    def __rmatmul__(self, weights: FloatArray) -> FloatArray:
        blocks = runs(0, len(self), max(CACHE_NUMBERS // self.shape[1], 64))
        return np.sum([weights[..., rows] @ self[rows] for rows in blocks], axis=0)
