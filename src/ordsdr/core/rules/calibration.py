"""Turn log-likelihoods into probabilities that held-out rows bear out.

The probability of class h is proportional to ``prior_h * exp(sharpness * log_likelihood_h)``,
mixed with a small ``floor`` of the priors, so that no single row can cost an unbounded loss.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray, IntArray

SEARCH_FLOOR = 0.03
# Shares of the greatest sharpness allowed, and then multiples of the best of them.
_COARSE, _FINE = np.r_[0.0, 3.0 ** np.arange(-6, 1)], np.array([0.7, 1.0, 1.3])
_NARROW, _REACH = 0.1, 0.6


@dataclass(frozen=True)
class Calibration:
    """The map from a rule's log-likelihoods to probabilities."""

    priors: FloatArray
    sharpness: float
    floor: float

    def __call__(self, log_likelihoods: FloatArray) -> FloatArray:
        """Return probabilities: one row a row, one column a class."""
        with np.errstate(divide="ignore"):
            logits = self.sharpness * log_likelihoods + np.log(self.priors)
        return (1.0 - self.floor) * softmax(logits, axis=1) + self.floor * self.priors


@dataclass(frozen=True)
class Verdict:
    """How each of several rules does on held-out rows, at its best sharpness."""

    sharpness: FloatArray
    losses: NDArray[np.float32]  # (rules, rows)
    wrong: NDArray[np.bool_]  # (rules, rows)


@dataclass(frozen=True)
class LogLossScorer:
    """Held-out rows' classes and weights, against which rules are scored."""

    labels: IntArray
    weights: FloatArray
    priors: FloatArray

    @property
    def chance_losses(self) -> FloatArray:
        """The log-loss of each row when the priors are the prediction."""
        return -np.log(self.priors[self.labels])

    @property
    def least_loss(self) -> float:
        """The total loss in the search of a rule that is always right and sure."""
        return float(-np.log1p(SEARCH_FLOOR * (self.priors[self.labels] - 1)) @ self.weights)

    def __call__(
        self,
        log_likelihoods: NDArray[np.floating],
        floor: float = SEARCH_FLOOR,
        reach: float = _REACH,
    ) -> Verdict:
        """Score log-likelihoods of shape (rules, classes, rows).

        The log-odds of the closest tenth of the rows are held within ``reach * log(n)`` of
        outweighing the priors, as n rows cannot vouch for more. Rules that all separate the
        classes then differ by their margins.
        """
        rows = np.arange(len(self.labels))
        gaps = log_likelihoods - log_likelihoods[:, self.labels, rows][:, None]
        gaps = gaps.astype(np.float32, copy=False)
        gaps[:, self.labels, rows] = -1e30
        margins = np.abs(gaps.max(axis=1))
        margins[margins < 1e-12] = 1e20  # a rule that cannot tell has no margin to measure
        place = int(_NARROW * len(rows))
        narrow = np.partition(margins, place, axis=1)[:, place].astype(np.float64)
        imbalance = np.ptp(np.log(self.priors[self.priors > 0]))
        limit = (reach * np.log(max(self.weights.sum(), 20.0)) + imbalance) / narrow
        gaps[:, self.labels, rows] = 0.0
        gaps *= limit.astype(np.float32)[:, None, None]

        own = self.priors[self.labels].astype(np.float32)
        priors, weights = self.priors.astype(np.float32), self.weights.astype(np.float32)
        odds = np.empty_like(gaps)

        def losses(steps: FloatArray) -> NDArray[np.float32]:
            np.multiply(gaps, steps.astype(np.float32)[:, None, None], out=odds)
            np.exp(odds.clip(-40.0, 40.0, out=odds), out=odds)
            return -np.log(own * ((1.0 - floor) / (priors @ odds) + floor))

        steps = np.ones(len(gaps))
        for factors in (_COARSE, _FINE):
            trials = factors[:, None] * steps
            totals = np.array([losses(row) @ weights for row in trials], dtype=np.float64)
            steps = np.minimum(steps * _vertex(factors, totals), 1.0)
        best = losses(steps)
        odds[:, self.labels, rows] = 0.0
        odds *= priors[:, None]
        rival = odds.max(axis=1)
        wrong = (rival > own) | ((rival == own) & (self.labels != np.argmax(priors)))
        return Verdict(steps * limit, best, wrong)

    def calibrate(self, log_likelihoods: NDArray[np.floating], trust: float) -> Calibration:
        """Calibrate the chosen rule, given its (classes, rows) held-out log-likelihoods.

        Its sharpness is discounted by ``trust``, the chance that its win was not luck.
        """
        least = 1.0 / (self.weights.sum() + 100.0)
        floors = np.geomspace(least, SEARCH_FLOOR, 4)
        verdicts = [self(log_likelihoods[None], float(floor), reach=2 * _REACH) for floor in floors]
        best = int(np.argmin([round(v.losses[0] @ self.weights, 2) for v in verdicts]))
        sharpness = trust * float(verdicts[best].sharpness[0])
        return Calibration(self.priors, sharpness, float(floors[best]))


def _vertex(grid: FloatArray, totals: FloatArray) -> FloatArray:
    """Minimise the parabola through each rule's lowest total and its two neighbours."""
    lowest = totals.argmin(axis=0)
    around = lowest.clip(1, len(grid) - 2) + np.array([[-1], [0], [1]])
    x, y = grid[around], totals[around, np.arange(len(lowest))]
    left, right = (y[1:] - y[:-1]) / (x[1:] - x[:-1])
    curvature = (right - left) / (x[2] - x[0])
    vertex = 0.5 * (x[0] + x[1] - left / np.maximum(curvature, 1e-300 + 1e-9 * np.abs(left)))
    return np.where(curvature > 0, vertex.clip(x[0], x[2]), grid[lowest])
