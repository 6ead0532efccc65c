"""Turn a criterion into a ranking of directions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.moments.spread import SpreadTest, chance_bound
from ordsdr.core.ordering import criteria
from ordsdr.errors import InputError, Phrase, Setting

Criterion: TypeAlias = Callable[[ProjectedMoments], FloatArray]
Order: TypeAlias = str | Criterion

CRITERIA: dict[str, Criterion] = {
    "auto": criteria.shrunk_f_statistic,
    "t": criteria.t_statistic,
    "f": criteria.f_statistic,
    "welch": criteria.welch_statistic,
    "bayes_error": criteria.bayes_error,
    "eigenvalue": lambda projected: np.abs(projected.eigenvalues),  # pHd has signed ones
}
SIGNALS = np.array(["mean", "spread", "unclear"])


def criterion_for(order: Order) -> Criterion:
    """Look an order up, or say which ones exist."""
    if callable(order):
        return order
    if not isinstance(order, str) or order not in CRITERIA:
        names = ", ".join(map(repr, CRITERIA))
        raise InputError(
            Setting("order", order),
            f" is not known. Use one of {names}",
            Phrase(", or a callable.", "."),
        )
    return CRITERIA[order]


def score(projected: ProjectedMoments, order: Order) -> FloatArray:
    """Score each direction. Larger is better, except for ``"bayes_error"``."""
    scores = np.asarray(criterion_for(order)(projected), dtype=np.float64)
    if callable(order) and (scores.shape != projected.eigenvalues.shape or np.isnan(scores).any()):
        raise InputError(
            f"A callable order must return one number, not NaN, for each of the "
            f"{len(projected.eigenvalues)} directions; it returned shape {scores.shape} "
            f"with {np.isnan(scores).sum()} NaN."
        )
    return scores


def signal_kinds(projected: ProjectedMoments) -> IntArray:
    """Index into ``SIGNALS``: do the slices differ in mean, only in spread, or not clearly?

    Each bound is about the most that chance gives along the best of all directions in p features.
    A bound for one fixed direction would pass fitted noise.
    """
    root_p, root_h = projected.n_features**0.5, (len(projected.counts) - 1) ** 0.5
    size, ratio = projected.counts.sum(), projected.spread_ratio
    if projected.shrunk_within is not None and projected.n_features >= size:
        return np.full(len(projected.eigenvalues), 2)  # wide rows cannot tell signal from noise
    in_mean = size * criteria.shrunk_f_statistic(projected) > (root_p + root_h + 1) ** 2
    if ratio is None:
        ratio = SpreadTest(projected.counts, projected.variances, projected.n_features).if_normal
    return np.where(in_mean, 0, 2 - (ratio > 1))


def after_pre_reduction(projected: ProjectedMoments, n_searched: int) -> ProjectedMoments:
    """Judge directions from a few coordinates that were themselves found among many columns.

    Means are judged against all the columns. So are the spreads along a direction that was fitted
    to chance differences in mean, which shows in an F near the one that chance gives.
    """
    k, H = projected.n_features, len(projected.counts)
    fitted = np.minimum(projected.counts.sum() * criteria.f_statistic(projected) / n_searched, 1)
    factors = chance_bound(k, H) / chance_bound(k + n_searched * fitted**2, H)
    return replace(projected, n_features=n_searched, spread_ratio=projected.spread_ratio * factors)


def rank(
    projected: ProjectedMoments, order: Order, eigen_rank: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return the indices of the directions, best first, and their scores in that order.

    Equal scores keep the order of ``eigen_rank``. ``"auto"`` puts directions that differ in mean
    first, by F; then those that differ in spread, by eigenvalue; then the rest, by F.
    """
    scores = score(projected, order)
    keys: list[NDArray[Any]] = [eigen_rank]
    if order == "auto":
        kinds = signal_kinds(projected)
        keys += [np.where(kinds == 1, 0.0, -_rounded(scores)), kinds]
    elif order != "eigenvalue":
        keys.append(_rounded(scores) if order == "bayes_error" else -_rounded(scores))
    best_first = np.lexsort(keys)
    return best_first, scores[best_first]


def _rounded(scores: FloatArray) -> FloatArray:
    """Keep 11 digits, so that rounding error does not decide between equal scores."""
    mantissa, exponent = np.frexp(scores)
    return np.ldexp(np.rint(mantissa * 2.0**36), exponent - 36)
