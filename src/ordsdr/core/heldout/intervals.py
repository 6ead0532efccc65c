"""Prediction intervals from held-out residuals, with a width that follows the prediction.

The residuals' size is smoothed against the prediction. The quantiles of the residuals over that
size then give the interval, as in normalised conformal prediction (Papadopoulos et al., 2008).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from ordsdr.core.data.arrays import FloatArray

_N_KNOTS, _N_QUANTILES = 5, 61
# How many rows' worth of evidence it takes to bend the curve of sizes, and to tilt it.
_BEND_PRICE, _TILT_PRICE = 10.0, 1.0


@dataclass(frozen=True)
class Intervals:
    """How far the response lies from a prediction.

    Attributes
    ----------
    knots, log_sizes : ndarray
        Predictions, and the log of the residuals' usual size there; level beyond the ends.
    logits, quantiles : ndarray
        Probabilities on the logit scale, and those quantiles of a residual over its size.
    """

    knots: FloatArray
    log_sizes: FloatArray
    logits: FloatArray
    quantiles: FloatArray

    @classmethod
    def learn(cls, predicted: FloatArray, y: FloatArray, weights: FloatArray, n_rows: int) -> Self:
        """Learn from held-out predictions, among which ``n_rows`` are of different rows."""
        residuals, weights = y - predicted, weights * n_rows / weights.sum()
        knots = np.unique(np.quantile(predicted, np.linspace(0.02, 0.98, _N_KNOTS)))
        basis = np.column_stack([np.interp(predicted, knots, own) for own in np.eye(len(knots))])
        log_sizes = _smooth_sizes(basis, np.abs(residuals), weights)
        scaled = residuals / np.exp(basis @ log_sizes)
        order = np.argsort(scaled, kind="stable")
        # A new row falls below the k-th of n with probability k / (n + 1).
        below = (np.cumsum(weights[order]) - weights[order] / 2 + 0.5) / (n_rows + 1)
        logits = np.linspace(-1, 1, _N_QUANTILES) * np.log(max(n_rows / 1.5, 2))
        return cls(knots, log_sizes, logits, np.interp(logits, logit(below), scaled[order]))

    def __call__(self, predicted: FloatArray, level: float) -> FloatArray:
        """Return the lower and the upper end for each prediction, with equal tails."""
        reach = logit((1 + level) / 2)
        ends = np.interp([-reach, reach], self.logits, self.quantiles)
        # Past what the rows can show, each tail is taken to be exponential.
        ends *= max(reach / self.logits[-1], 1.0)
        ends = np.array([min(ends[0], 0.0), max(ends[1], 0.0)])
        sizes = np.exp(np.interp(predicted, self.knots, self.log_sizes))
        return predicted[:, None] + sizes[:, None] * ends


def _smooth_sizes(basis: FloatArray, sizes: FloatArray, weights: FloatArray) -> FloatArray:
    """Fit a gamma regression with a log link, by Fisher scoring; a wild residual counts less."""
    eye = np.eye(basis.shape[1])
    tilts, bends = np.diff(eye, 1, axis=0), np.diff(eye, 2, axis=0)
    penalty = _TILT_PRICE * tilts.T @ tilts + _BEND_PRICE * bends.T @ bends
    weighted = basis.T * weights
    solver = np.linalg.inv(weighted @ basis + penalty)
    start = np.quantile(sizes, 0.75) or sizes.mean() or 1e-300
    log_sizes = np.full(len(eye), np.log(start))
    for _ in range(20):
        misses = np.minimum(sizes / np.exp(basis @ log_sizes), 5.0) - 1
        log_sizes += 0.7 * solver @ (weighted @ misses - penalty @ log_sizes)
    return log_sizes
