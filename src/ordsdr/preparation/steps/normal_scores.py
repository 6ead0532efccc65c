"""A rising map that makes a skewed column near normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.data.arrays import FloatArray, IntArray

# Half a standard deviation apart on 500 rows. More would follow the noise of the quantiles.
_N_KNOTS = 13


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
    ranks = np.rint(ndtr(grid) * n_filled - 0.5 + 1e-9).astype(np.intp)
    knots = values[np.arange(len(columns)), ranks]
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
