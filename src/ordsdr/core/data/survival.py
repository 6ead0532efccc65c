"""Censored times, and the number that stands for them where a method needs a plain response."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from ordsdr.core.data.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Survival:
    """Each row's time, and whether it ended in the event or was censored."""

    event: NDArray[np.bool_]
    time: FloatArray

    def take(self, rows: IntArray) -> "Survival":
        """Copy the given rows."""
        return Survival(self.event[rows], self.time[rows])


def deviance_residuals(survival: Survival, weights: FloatArray | None = None) -> FloatArray:
    """Return the deviance residuals of the Cox model with no columns; higher is sooner.

    The hazard is the Nelson-Aalen estimate, which treats tied times as Breslow's method does.
    """
    event = survival.event
    weights = np.ones(len(event)) if weights is None else weights
    places = np.unique(survival.time, return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(places, weights)[::-1])[::-1]
    expected = np.cumsum(np.bincount(places, weights * event) / at_risk)[places]
    martingale = event - expected
    deviance = -2 * (martingale + xlogy(event, expected))
    return np.sign(martingale) * np.sqrt(np.maximum(deviance, 0))
