"""Whether the slices differ in spread by more than chance, however heavy their tails are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.tails import spaced_rows

Residuals: TypeAlias = Callable[[IntArray | None, IntArray], FloatArray]
"""From some rows (None for all) and some directions to those scores less their slice's mean."""

# Normal slices have a kurtosis of 3, and by chance up to about this.
_NORMAL_KURTOSIS = 4.0


@dataclass(frozen=True)
class SpreadTest:
    """Compares the variances (H, r) of H slices along r directions found among ``n_features``.

    Each method returns a statistic over about the most that chance gives along the best of all
    directions, so a ratio above 1 is a real difference.
    """

    counts: FloatArray
    variances: FloatArray
    n_features: float

    @cached_property
    def _within(self) -> FloatArray:
        return self.counts @ self.variances / self.counts.sum()

    @cached_property
    def _relative(self) -> FloatArray:
        out = np.ones_like(self.variances)
        return np.divide(self.variances, self._within, out=out, where=self._within > 0)

    @property
    def _bound(self) -> float:
        return (self.n_features**0.5 + (len(self.counts) - 1) ** 0.5 / 2) ** 2

    @cached_property
    def if_normal(self) -> FloatArray:
        """The ratio for normal slices, from their standard deviations."""
        return self.counts @ (np.sqrt(self._relative) - 1) ** 2 / self._bound

    def given(self, kurtosis: FloatArray) -> FloatArray:
        """Return the ratio when the residuals of all slices together have this kurtosis.

        Slices with heavy tails must also pass Levene's (1960) test on the squared residuals,
        whose statistic is twice the other one on normal data.
        """
        heavy = kurtosis > _NORMAL_KURTOSIS * (self.counts @ self._relative**2) / self.counts.sum()
        levene = self.counts @ (self._relative - 1) ** 2 / np.where(heavy, kurtosis - 1, 1.0)
        return np.minimum(self.if_normal, np.where(heavy, levene / (2 * self._bound), np.inf))

    def from_rows(
        self, residuals: Residuals, shape: tuple[int, int], weights: FloatArray | None
    ) -> FloatArray:
        """Return the ratio, with the kurtosis taken from rows of this shape where it can matter.

        Of many rows, a sample serves for each direction that it leaves in no doubt.
        """
        kurtosis, doubtful = np.zeros(len(self._within)), np.flatnonzero(self.if_normal > 1)

        def measure(rows: IntArray | None) -> FloatArray:
            """Fill in the doubtful directions' kurtosis; return the share of variance seen."""
            squares = np.square(residuals(rows, doubtful)) / self._within[doubtful]
            own = weights if weights is None or rows is None else weights[rows]
            kurtosis[doubtful] = np.average(squares * squares, axis=0, weights=own)
            return np.average(squares, axis=0, weights=own)

        if len(doubtful) and len(rows := spaced_rows(*shape)) < shape[0]:
            missed = 1 - measure(rows)
            errors = np.sqrt(np.maximum(kurtosis[doubtful] - 1, 0) / len(rows))
            close = (self.given(kurtosis / 2) > 1) & (self.given(2 * kurtosis) <= 1)
            doubtful = doubtful[close[doubtful] | (missed > 3 * errors)]
        if len(doubtful):
            measure(None)
        return self.given(kurtosis)
