"""Least squares on polynomial terms that no outlier can bend, also with some terms left out."""

from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from ordsdr.core.data.arrays import FloatArray, IntArray

# Lets terms be copies of each other. They have mean square about 1.
_RIDGE = 1e-9
# Deleted terms stay in place, with no weight, until this share is left: copying costs a regression.
_LEAST_IN_USE = 0.95
# Deleting a term whose variance the others inflate by more would leave few digits in the inverse.
_MOST_INFLATION = 1e5


def standardized(scores: FloatArray) -> FloatArray:
    """Centre each column at its median; scale it by its mean distance, the top 2% capped."""
    ranked = np.sort(scores, axis=0)
    centred = scores - (ranked[len(scores) // 2] + ranked[(len(scores) - 1) // 2]) / 2
    distances = np.abs(centred)
    cap = np.sort(distances, axis=0)[int(0.98 * (len(scores) - 1))]
    spread = np.minimum(distances, np.where(cap > 0, cap, np.inf)).mean(axis=0)
    return centred / np.where(spread > 0, spread, 1.0)


@cache
def _hyperbolic_cross(n_scores: int, bound: int) -> tuple[tuple[int, ...], ...]:
    """List the degrees ``(d_1, d_2, ...)`` with ``(1 + d_1)(1 + d_2)... <= bound``."""
    if n_scores == 0:
        return ((),)
    return tuple(
        (degree, *rest)
        for degree in range(bound)
        for rest in _hyperbolic_cross(n_scores - 1, bound // (degree + 1))
    )


def term_degrees(n_scores: int, highest: int, most_terms: int) -> IntArray:
    """Give each term's degree in each score: up to ``highest`` alone, and lower in products."""
    while highest > 2 and len(_hyperbolic_cross(n_scores, highest + 1)) > most_terms:
        highest -= 1
    return np.array(_hyperbolic_cross(n_scores, highest + 1), dtype=np.intp)


def curve_terms(scores: FloatArray, degrees: IntArray) -> FloatArray:
    """Evaluate products of Legendre polynomials, of standardised scores squeezed into (-1, 1)."""
    terms = np.ones((len(degrees), len(scores)))
    for squeezed, own in zip(np.arctan(scores.T / 1.5) * (2 / np.pi), degrees.T, strict=True):
        terms[own > 0] *= legvander(squeezed, own.max()).T[own[own > 0]]
    return terms.T


class LeastSquares:
    """Regresses on some ``terms`` (n x r), which may be nearly redundant."""

    def __init__(self, terms: FloatArray, ridge: float = 1e-6) -> None:
        self.terms = terms
        self.inverse: Any = np.linalg.inv(terms.T @ terms + ridge * np.eye(terms.shape[1]))

    def coefficients(self, targets: FloatArray) -> FloatArray:
        return self.inverse @ (self.terms.T @ targets)

    def residuals(self, targets: FloatArray) -> FloatArray:
        return targets - self.terms @ self.coefficients(targets)


def _inverse(terms: FloatArray) -> Any:
    return LeastSquares(terms, _RIDGE * len(terms)).inverse


class DeletableRegression:
    """Holds ``terms`` (n x r); ``uses`` (r x p) says which columns of X each is computed from."""

    def __init__(self, terms: FloatArray, uses: np.ndarray) -> None:
        self.terms, self._uses = np.ascontiguousarray(terms.T), uses.copy()
        self.n_terms = len(uses)
        self.inverse = _inverse(terms)

    def _own(self, columns: IntArray) -> np.ndarray:
        return np.asarray(self._uses[:, columns].any(axis=1))

    def _without(self, own: np.ndarray, solutions: FloatArray) -> FloatArray:
        """Turn solutions of the normal equations into those with the ``own`` terms held at 0."""
        rows = self.inverse[own]
        return solutions - np.dot(rows.T, np.linalg.solve(rows[:, own], solutions[own]))

    def residuals(self, targets: FloatArray, without: IntArray) -> FloatArray:
        """Regress ``targets`` on the terms that use none of the columns ``without``."""
        own = self._own(without)
        targets = np.asfortranarray(targets)  # like the terms, which is twice as fast
        products = (targets.T @ self.terms.T).T
        products[own] = 0
        return targets - (self._without(own, self.inverse @ products).T @ self.terms).T

    def own_parts(self, columns: IntArray) -> FloatArray:
        """Return the residuals of these columns' terms, in their order, on all the other terms."""
        own = self._own(columns)
        rows = self.inverse[own]
        return (np.linalg.solve(rows[:, own], rows) @ self.terms).T

    def drop(self, columns: IntArray) -> None:
        """Delete these columns' terms, by an update of the inverse whose rank is their number."""
        own = self._own(columns)
        is_copy = (self.inverse.diagonal()[own] * self.terms.shape[1] > _MOST_INFLATION).any()
        self.inverse = self._without(own, self.inverse)
        self.inverse[own] = self.inverse[:, own] = self._uses[own] = 0
        self.n_terms -= int(own.sum())
        if is_copy or self.n_terms < _LEAST_IN_USE * len(self.terms):
            kept = self.inverse.diagonal() != 0
            self.terms, self._uses = self.terms[kept], self._uses[kept]
            self.inverse = _inverse(self.terms.T) if is_copy else self.inverse[kept][:, kept]
