"""How heavy each column's tails are, as mergeable sums: what a stream knows of fourth moments."""

from dataclasses import dataclass
from functools import lru_cache, partial
from math import comb

import numpy as np

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import DeviceRows, to_host

_FEWEST_ROWS, _LONGEST_STEP = 512, 64


@lru_cache(maxsize=8)
def spaced_rows(n_rows: int, n_columns: int) -> IntArray:
    """Pick all the rows of a small table, and of a large one a row from each short run.

    The result is shared between callers, and must not be changed.
    """
    step = min(n_rows // max(CACHE_NUMBERS // 2 // n_columns, _FEWEST_ROWS), _LONGEST_STEP)
    if step <= 1:
        return np.arange(n_rows)
    starts = np.arange(n_rows // step) * step
    return starts + np.random.default_rng(0).integers(step, size=len(starts))


def _read(X: Matrix, rows: IntArray) -> FloatArray:
    return np.asarray(X[rows], dtype=np.float64)


@dataclass(frozen=True)
class Tails:
    """The weighted sums (5, p) of ``(x - origin) ** j``, for j from 0 to 4 and each column."""

    origin: FloatArray
    powers: FloatArray

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")
    def of(cls, X: Matrix, weights: FloatArray | None) -> "Tails":
        """Take the sums over :func:`spaced_rows`, scaled up to stand for all rows."""
        n, p = X.shape
        read, put = (
            (X.gather, X.put) if isinstance(X, DeviceRows) else (partial(_read, X), np.asarray)
        )
        rows, powers = spaced_rows(n, p), np.zeros((5, p))
        origin = read(rows[:1])[0, :]
        for run in runs(0, len(rows), max(CACHE_NUMBERS // 4 // p, _FEWEST_ROWS)):
            own = np.ones(len(rows[run])) if weights is None else weights[rows[run]]
            powers[0] += own.sum()
            own, gaps = put(own), read(rows[run]) - origin
            squares = gaps * gaps
            terms = gaps, squares, squares * gaps, squares * squares
            powers[1:] += [to_host(own @ term) for term in terms]
        return cls(to_host(origin), powers * (n / len(rows)))

    @np.errstate(invalid="ignore", over="ignore")
    def _about(self, origin: FloatArray) -> FloatArray:
        """Return the sums about another point, by the binomial theorem."""
        terms = (self.origin - origin) ** np.arange(5)[:, None]
        binomials = [[comb(j, i) for i in range(j + 1)] for j in range(5)]
        return np.array([binomials[j] @ (self.powers[: j + 1] * terms[j::-1]) for j in range(5)])

    def __add__(self, other: "Tails") -> "Tails":
        return Tails(self.origin, self.powers + other._about(self.origin))

    @np.errstate(invalid="ignore", over="ignore", divide="ignore")
    def kurtosis_along(self, directions: FloatArray, sd: FloatArray) -> FloatArray:
        """Estimate it from the columns' own, averaged by their share of each direction.

        A direction that draws on k columns may single out a source that they all mix, whose
        excess kurtosis is about k times theirs. To be cautious, that is assumed.
        """
        sums = self._about(self.origin + self.powers[1] / self.powers[0])
        variances, fourths = sums[[2, 4]] / sums[0]
        # A column whose variance the sampled rows missed has values as rare as one in so many.
        columns = np.where(variances < sd * sd / 2, sums[0] / _LONGEST_STEP, fourths / variances**2)
        shares = np.square(directions * sd)
        shares /= shares.sum(axis=1, keepdims=True)
        excess = shares @ np.where(np.isfinite(columns), columns - 3, 0.0)
        return 3 + excess / np.vecdot(shares, shares)
