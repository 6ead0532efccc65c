"""Mergeable sums from which the columns can be regressed on a polynomial in y."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.data.arrays import FloatArray, Matrix


@dataclass(frozen=True)
class Trend:
    """Weighted sums over rows, with ``t = y - centre``, for a polynomial of degree r.

    Attributes
    ----------
    centre : float
        The mean of y.
    origin : ndarray of shape (p,)
        A point among the rows.
    powers : ndarray of shape (2 r + 1,)
        The sums of ``t ** j``.
    products : ndarray of shape (r + 1, p)
        The sums of ``t ** j * (x - origin)``.
    """

    centre: float
    origin: FloatArray
    powers: FloatArray
    products: FloatArray

    def moved(self, centre: float, origin: FloatArray) -> "Trend":
        """Measure the same sums from other points, by the binomial theorem."""
        j, size = np.arange(len(self.powers)), len(self.products)
        expand = comb(j[:, None], j) * (self.centre - centre) ** np.maximum(j[:, None] - j, 0)
        products = self.products + self.powers[:size, None] * (self.origin - origin)
        return Trend(centre, origin, expand @ self.powers, expand[:size, :size] @ products)


def trend_of(X: Matrix, y: FloatArray, weights: FloatArray | None, degree: int) -> Trend:
    """Take the sums in one pass over the rows."""
    n, p = X.shape
    centre, origin = float(np.average(y, weights=weights)), np.asarray(X[0], dtype=np.float64)
    powers, products = np.zeros(2 * degree + 1), np.zeros((degree + 1, p))
    for rows in runs(0, n, max(CACHE_NUMBERS // p, 16)):
        terms = np.empty((len(powers), rows.stop - rows.start))
        terms[0], terms[1:] = 1.0 if weights is None else weights[rows], y[rows] - centre
        for j in range(1, len(powers)):
            terms[j] *= terms[j - 1]
        powers += terms.sum(axis=1)
        products += terms[: degree + 1] @ (X[rows] - origin)
    return Trend(centre, origin.copy(), powers, products)


def merge_trends(a: Trend | None, b: Trend | None) -> Trend | None:
    """Return the sums over the rows of both, if both have them to the same degree."""
    if a is None or b is None or len(a.powers) != len(b.powers):
        return None
    centre = a.centre + (b.centre - a.centre) * b.powers[0] / (a.powers[0] + b.powers[0])
    a, b = a.moved(centre, a.origin), b.moved(centre, a.origin)
    return Trend(centre, a.origin, a.powers + b.powers, a.products + b.products)
