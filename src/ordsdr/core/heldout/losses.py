"""Keep every candidate's held-out losses, to pick one and to say how good the pick really is."""

from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ordsdr.core.data.arrays import FloatArray, IntArray

T = TypeVar("T")

SIGNAL_MARGIN = 4.0
"""The held-out loss, in nats, by which the best candidate must beat ignoring X to be a signal."""

_N_BINS = 250
_N_RESAMPLES = 200


class CVLosses(Generic[T]):
    """Candidates with their losses, summed over at most a few hundred bins of held-out rows.

    A candidate's cost is its total loss plus a penalty for being more complex. Beside the loss
    that decides, there is one to report, such as the error rate.
    """

    def __init__(self, weights: FloatArray) -> None:
        n = len(weights)
        self._bins = csc_array((weights, np.arange(n) % _N_BINS, np.arange(n + 1)))
        self.sizes = self._bins.sum(axis=1)
        self.candidates: list[T] = []
        self.losses = np.empty((0, len(self.sizes)))
        self.reported = np.empty((0, len(self.sizes)))
        self.penalties = np.empty(0)
        self.costs = np.empty(0)

    def add(
        self,
        candidates: list[T],
        losses: NDArray[np.floating],
        reported: NDArray[np.floating] | NDArray[np.bool_],
        penalties: FloatArray | list[float],
    ) -> None:
        """Record candidates; ``losses`` and ``reported`` have one row each, one column a row."""
        self.candidates += candidates
        binned = (self._bins @ losses.T).T
        self.losses = np.vstack([self.losses, binned])
        self.reported = np.vstack([self.reported, (self._bins @ reported.T).T])
        self.penalties = np.r_[self.penalties, penalties]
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

    def means(self, totals: FloatArray) -> FloatArray:
        """Turn binned totals into means a row."""
        return totals.sum(axis=1) / self.sizes.sum()

    def bias_corrected_loss(self, among: NDArray[np.bool_] | bool = True) -> float:
        """Estimate the leader's reported loss without the luck of having been picked.

        The pick is repeated on bootstrap draws of the bins and judged on the bins that each draw
        leaves out (Tsamardinos, Greasidou and Borboudakis, 2018).
        """
        n = len(self.sizes)
        draws = np.random.default_rng(0).integers(n, size=(_N_RESAMPLES, n))
        draws += n * np.arange(_N_RESAMPLES)[:, None]
        counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        picks = np.argmin(
            counts.astype(np.float64) @ self.losses.T + np.where(among, self.penalties, np.inf),
            axis=1,
        )
        left_out = counts == 0 if n > 1 else counts > 0
        # Averaging within each bin first keeps the draws' own noise out of a clear winner's figure.
        averages = (self.reported[picks] * left_out).sum(axis=0) / left_out.sum(axis=0)
        return float(averages.sum() / self.sizes.sum())
