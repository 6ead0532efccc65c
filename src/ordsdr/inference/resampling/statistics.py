"""What a ranking rewards in a direction, as numbers that resamples can be compared on."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.ordering.orders import score, signal_kinds
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings


def ranks_by_spread(settings: Settings) -> bool:
    """Say whether directions can earn their rank by a difference in spread that F does not show."""
    return settings.order == "auto" and settings.method.sees != "means"


def spread(projected: ProjectedMoments) -> FloatArray:
    """Return the variance of the slice variances, in units of their mean."""
    within = np.where(projected.within > 0, projected.within, np.inf)
    return projected.shares @ ((projected.variances - projected.within) / within) ** 2


def test_statistics(projected: ProjectedMoments, settings: Settings) -> FloatArray:
    """Return (r, 2) numbers that are larger for better directions: the score, and the spread.

    The spread counts only where the order would rank by it, and is 0 elsewhere.
    """
    scores, spreads = score(projected, settings.order), np.zeros(len(projected.eigenvalues))
    if settings.order == "eigenvalue":
        scores = np.abs(scores)
    elif settings.order == "bayes_error":
        scores = -scores
    elif ranks_by_spread(settings):
        differs = signal_kinds(replace(projected, means=0 * projected.means)) == 1
        spreads = differs * spread(projected)
    return np.column_stack([scores, spreads])


def fit_statistics(reduction: Reduction, settings: Settings) -> tuple[FloatArray, IntArray]:
    """Return the statistics of a fit's directions, best first, and each one's place in the fit.

    Variances are shrunk as the fit's were. Wide data leave almost none inside the slices whatever
    y is, so a test on the plain score would hold its level but miss even a strong signal.
    """
    # Stacked permutations have no fourth moments, so no fit may use its own.
    projected = replace(reduction.shrunk_projection, spread_ratio=None)
    ranking, places = replace(reduction.ranking, projected=projected).reordered(settings.order)
    return test_statistics(ranking.projected, settings), places


def best(statistics: FloatArray) -> FloatArray:
    """Return the greatest of each statistic over the directions."""
    return statistics.max(axis=-2, initial=-np.inf)
