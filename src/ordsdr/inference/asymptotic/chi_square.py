"""Weighted sums of chi-squares, whose weights are the eigenvalues of a covariance of products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from ordsdr.core.data.arrays import FloatArray

# Multiplications to spend on one exact sum of squared weights, about a second.
_MOST_EXACT_WORK = 1e10
_SAMPLED_PAIRS = 2**24


@dataclass(frozen=True)
class ChiSquareWeights:
    """The sum, and the sum of squares, of the weights in ``sum_j w_j chi2_j(1)``."""

    total: float
    squares: float

    def __add__(self, other: "ChiSquareWeights") -> "ChiSquareWeights":
        return ChiSquareWeights(self.total + other.total, self.squares + other.squares)

    def scaled(self, factor: float, repeats: int = 1) -> "ChiSquareWeights":
        """Multiply every weight by ``factor``, and take it ``repeats`` times."""
        return ChiSquareWeights(repeats * factor * self.total, repeats * factor**2 * self.squares)

    def tail(self, statistic: float) -> float:
        """Return the upper tail by the two-moment approximation of Bentler and Xie (2000)."""
        if self.total <= 1e-12 or self.squares <= 0:
            # The statistic has no sampling error to first order, as when y is an exact function.
            return float(statistic <= 1e-6)
        ratio = self.total / self.squares
        return float(chdtrc(self.total * ratio, max(statistic, 0.0) * ratio))


@dataclass(frozen=True)
class ChiSquareTest:
    """A statistic, its nominal degrees of freedom, and its weights unless they are all 1."""

    statistic: float
    df: int
    weights: ChiSquareWeights | None = None

    def __add__(self, other: "ChiSquareTest") -> "ChiSquareTest":
        """Combine the tests of two independent samples."""
        statistic, df = self.statistic + other.statistic, self.df + other.df
        return ChiSquareTest(statistic, df, self.law + other.law)

    @property
    def law(self) -> ChiSquareWeights:
        """The weights of the null distribution."""
        return self.weights or ChiSquareWeights(self.df, self.df)

    @cached_property
    def p_value(self) -> float:
        """The upper tail."""
        return self.law.tail(self.statistic)


def product_weights(
    left: FloatArray, right: FloatArray, shares: FloatArray, shifts: FloatArray | None = None
) -> ChiSquareWeights:
    """Summarise the covariance, over rows, of ``outer(left_i, right_i) - shifts_i * I``.

    The covariance has ``(q r)^2`` entries, so it is formed only when that is the cheaper way.
    """
    q, r = left.shape[1], right.shape[1]
    mean = (left * shares[:, None]).T @ right
    lengths = np.vecdot(left, left) * np.vecdot(right, right)
    if shifts is not None:
        mean -= shares @ shifts * np.eye(q)
        lengths += shifts * (q * shifts - 2 * np.vecdot(left, right))
    along = np.vecdot(left @ mean, right) - (0 if shifts is None else shifts * mean.trace())
    centre = np.vdot(mean, mean)

    n = len(left)
    by_entries, by_pairs = n * (q * r) ** 2 / 2, n * n * (q + r + 60) / 2
    if by_entries <= min(by_pairs, max(_MOST_EXACT_WORK, _SAMPLED_PAIRS * (q + r + 60))):
        raw = _square_by_entries(left, right, shares, shifts)
    else:
        diagonal = np.sum((shares * lengths) ** 2)
        raw = diagonal + _square_by_pairs(left, right, shares, shifts, by_pairs < _MOST_EXACT_WORK)
    return ChiSquareWeights(
        float(shares @ lengths - centre), float(raw - 2 * shares @ along**2 + centre**2)
    )


def _square_by_entries(
    left: FloatArray, right: FloatArray, shares: FloatArray, shifts: FloatArray | None
) -> float:
    """Return the squared norm of the products' second moment, by forming it."""
    width = left.shape[1] * right.shape[1]
    moment, step = np.zeros((width, width)), max(2**17 // width, width)
    for top in range(0, len(left), step):
        rows = slice(top, top + step)
        products = (left[rows].T[:, None] * right[rows].T).reshape(width, -1).T
        if shifts is not None:
            products[:, :: left.shape[1] + 1] -= shifts[rows, None]
        products *= np.sqrt(shares[rows, None])
        moment += products.T @ products
    return float(np.vdot(moment, moment))


def _square_by_pairs(
    left: FloatArray, right: FloatArray, shares: FloatArray, shifts: FloatArray | None, exact: bool
) -> float:
    """Sum the squared inner products of distinct rows' products: all pairs, or millions of them."""
    n, q = left.shape
    step = 256 if exact else int(np.clip(_SAMPLED_PAIRS // n, 64, 256))
    order = np.random.default_rng(0).permutation(n)
    blocks = [order[top : top + step] for top in range(0, n, step)]
    reach = len(blocks) if exact else max(1, _SAMPLED_PAIRS // (n * step))
    traces = np.zeros(0) if shifts is None else np.vecdot(left, right) - q * shifts / 2

    total = covered = 0.0
    for place, a in enumerate(blocks):
        for b in blocks[place : place + reach]:
            inner = (left[a] @ left[b].T) * (right[a] @ right[b].T)
            if shifts is not None:
                inner -= np.outer(shifts[a], traces[b]) + np.outer(traces[a], shifts[b])
            mass, times = shares[a].sum() * shares[b].sum(), 2
            if a is b:
                np.fill_diagonal(inner, 0)
                mass, times = mass - shares[a] @ shares[a], 1
            total += times * float(shares[a] @ np.square(inner, out=inner) @ shares[b])
            covered += times * float(mass)
    return float(total * (1 - shares @ shares) / covered)
