"""Principal components, which only the ordering ties to the response."""

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor, factor_of


def solve_pca(shrunk: ShrunkMoments, within: bool = False) -> Spectrum:
    """Find the principal axes of the total covariance, or of that within slices."""
    covariance = shrunk.moments.within if within else shrunk.moments.total
    variances, sd = covariance.diagonal(), shrunk.working.sd
    if variances.max() < 1e6 * variances.min() or sd.max() < 1e2 * sd[sd > 0].min():
        return decompose(covariance)
    # On such different scales, only a factor of the covariance keeps the small axes accurate.
    factor = factor_of(covariance)
    return decompose_factor(np.pad(factor, ((0, len(covariance) - len(factor)), (0, 0))))
