"""What a ranking rewards in a direction, as numbers that resamples can be compared on."""

import numpy as np

from ordsdr.core.arrays import FloatArray
from ordsdr.core.pipeline import Settings
from ordsdr.core.projection import ProjectedMoments


def ranks_by_spread(settings: Settings) -> bool:
    """Say whether directions can earn their rank by a difference in spread that F does not show."""
    return settings.order == "auto" and settings.method.sees != "means"


def spread(projected: ProjectedMoments) -> FloatArray:
    """Return the variance of the slice variances, in units of their mean."""
    within = np.where(projected.within > 0, projected.within, np.inf)
    return projected.shares @ ((projected.variances - projected.within) / within) ** 2
