"""Whether the slices differ in spread by more than chance, however heavy their tails are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from math import comb
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import DeviceRows, to_host
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.parallel import map_ranges

_FEWEST_ROWS, _LONGEST_STEP = 512, 64

Residuals: TypeAlias = Callable[[IntArray, IntArray], FloatArray]
"""From some rows and some directions to a new array of those scores less their slice's mean."""

# Normal slices have a kurtosis of 3, and by chance up to about this.
_NORMAL_KURTOSIS = 4.0
# A sample with heavy tails has wide margins, yet may lack no more than this share of the variance.
_MOST_MISSED = 0.1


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


def chance_bound(n_features: Any, n_slices: int) -> Any:
    """Return about the largest statistic that normal noise gives along any direction."""
    return (n_features**0.5 + (n_slices - 1) ** 0.5 / 2) ** 2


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
        return chance_bound(self.n_features, len(self.counts))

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
        doubtful = np.flatnonzero(self.if_normal > 1)
        if not len(doubtful):
            return self.if_normal
        # The means of the squared residuals, in units of the variance, and of higher powers.
        second, fourth, eighth = means = np.zeros((3, len(self._within)))

        def sums(rows: IntArray) -> FloatArray:
            powers = residuals(rows, doubtful)
            powers /= np.sqrt(self._within[doubtful])
            own = np.ones(len(powers)) if weights is None else weights[rows]
            return np.array([own @ np.square(powers, out=powers) for _ in means])

        def over_blocks(start: int, stop: int) -> FloatArray:
            blocks = runs(start, stop, max(4 * CACHE_NUMBERS // p, p))
            return reduce(np.add, (sums(np.arange(run.start, run.stop)) for run in blocks))

        n, p = shape
        samples = {len(rows): rows for rows in (spaced_rows(n, p), spaced_rows(n, p // 4 + 1))}
        for size, rows in samples.items():  # the second is denser
            if size == n or not len(doubtful):
                break
            means[:, doubtful] = sums(rows) / (size if weights is None else weights[rows].sum())
            # Allow four standard errors. A sample that misses variance has missed extreme rows.
            margins = 4 * np.sqrt(np.abs([fourth - second**2, eighth - fourth**2]) / size)
            missed = second + np.minimum(margins[0], _MOST_MISSED) < 1
            low, high = self.given(fourth + [[1], [-1]] * margins[1])
            doubtful = doubtful[((high > 1) & (missed | (low <= 1)))[doubtful]]
        if len(doubtful):
            total = n if weights is None else weights.sum()
            means[:, doubtful] = np.sum(map_ranges(over_blocks, n, p), axis=0) / total
        return self.given(fourth)
