"""Polynomial terms in a few scores, for smooth curves and surfaces that no outlier can bend."""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander

from ordsdr.core.data.arrays import FloatArray, IntArray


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
