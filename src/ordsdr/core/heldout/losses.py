"""Keep every candidate's held-out losses, to pick one that does about as well as the best."""

from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ordsdr.core.data.arrays import FloatArray, IntArray

T = TypeVar("T")

_N_BINS = 250


class CVLosses(Generic[T]):
    """Candidates with their losses, summed over at most a few hundred bins of held-out rows.

    A candidate's cost is its total loss plus a penalty for being more complex. Rows of one of the
    ``units``, such as a group, share a bin.
    """

    def __init__(self, weights: FloatArray, units: IntArray) -> None:
        self._bins = csc_array((weights, units % _N_BINS, np.arange(len(weights) + 1)))
        self.sizes = self._bins.sum(axis=1)
        self.candidates: list[T] = []
        self.losses = np.empty((0, len(self.sizes)))
        self.costs = np.empty(0)

    def add(
        self, candidates: list[T], losses: NDArray[np.floating], penalties: FloatArray | list[float]
    ) -> None:
        """Record candidates; ``losses`` has one row for each, and one column a held-out row."""
        self.candidates += candidates
        binned = (self._bins @ losses.T).T
        self.losses = np.vstack([self.losses, binned])
        self.costs = np.r_[self.costs, binned.sum(axis=1) + penalties]

    def leader(self, among: list[bool] | NDArray[np.bool_] | None = None) -> int:
        """Return the first candidate whose cost is the lowest, give or take rounding."""
        costs = self.costs if among is None else np.where(among, self.costs, np.inf)
        return int(np.argmax(costs <= costs.min() + 1e-5 * abs(costs.min())))

    def smallest(
        self, sizes: IntArray, among: NDArray[np.bool_], errors: float = 0.5, slack: float = 0.0
    ) -> int:
        """Return the best candidate of the least size that does about as well as the leader.

        That is within so many standard ``errors`` of it, or within ``slack`` nats for each
        halving of the size.
        """
        best = self.leader(among)
        halvings = np.log2(np.maximum(sizes[best] / np.maximum(sizes, 1), 2))
        margins = np.maximum(errors * self.gap_errors(best), slack * halvings)
        close = among & (self.costs - self.costs[best] <= margins)
        return self.leader(close & (sizes == sizes[close].min()))

    def gap_errors(self, reference: int) -> FloatArray:
        """Return the standard error of each candidate's total loss less that of ``reference``."""
        gaps = self.losses - self.losses[reference]
        gaps -= np.outer(gaps.sum(axis=1), self.sizes / self.sizes.sum())
        return np.sqrt(np.vecdot(gaps, gaps))
