"""The fitted state of a tuned predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.rules.calibration import Calibration
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import Spline

# The final spline is fitted to at most this many rows, around at most this many centres.
FINAL_ROWS, FINAL_CENTRES = 30_000, 500


@dataclass(frozen=True)
class Tuned:
    """Directions, the function of their scores that predicts, and the evidence for both.

    Attributes
    ----------
    components : ndarray of shape (d, p)
        The directions, in the columns' own units.
    mean, sd : ndarray of shape (p,)
        Of the columns.
    ranking : Ranking
        How the classes or slices look along each direction.
    rule : GaussianRule or Spline
        From scores to log-likelihoods, or to the response.
    calibration : Calibration or None
        From log-likelihoods to probabilities.
    results : dict of ndarray
        One row a candidate.
    chosen : int
        The row of the chosen one.
    loss, chance_loss : float
        The held-out error rate or squared error, allowing for the choice; and that of ignoring X.
    has_signal : bool
        Whether the best candidate clearly beat ignoring X.
    """

    components: FloatArray
    mean: FloatArray
    sd: FloatArray
    ranking: Ranking
    rule: GaussianRule | Spline
    calibration: Calibration | None
    results: dict[str, NDArray[Any]]
    chosen: int
    loss: float
    chance_loss: float
    has_signal: bool


def widen(directions: FloatArray, columns: IntArray | slice, n_columns: int) -> FloatArray:
    """Give the columns that were screened out a weight of 0."""
    wide = np.zeros((len(directions), n_columns))
    wide[:, columns] = directions
    return wide


def final_centres(searched: int) -> int:
    """Give the final spline more centres than the search could afford."""
    return min(FINAL_CENTRES, 4 * searched)
