"""Score many rules at once on the same held-out rows, and calibrate their probabilities."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray, IntArray

_SEARCH_FLOOR = 0.03
# Shares of the greatest inverse temperature allowed, and then multiples of the best of them.
_COARSE, _FINE = np.r_[0.0, 3.0 ** np.arange(-6, 1)], np.array([0.7, 1.0, 1.3])
_NARROW, _REACH = 0.1, 0.6


@dataclass(frozen=True)
class Calibration:
    """Class h gets ``prior_h * exp(inverse_temperature * log_likelihood_h + offset_h)``, rescaled.

    That is mixed with a small ``floor`` of the priors, so that no row can cost an unbounded loss.
    """

    priors: FloatArray
    inverse_temperature: float
    floor: float
    offsets: FloatArray | float = 0.0

    def __call__(self, log_likelihoods: NDArray[Any]) -> FloatArray:
        """Return probabilities: one row a row, one column a class."""
        with np.errstate(divide="ignore"):
            logits = np.float64(self.inverse_temperature) * log_likelihoods + np.log(self.priors)
        return (1.0 - self.floor) * softmax(
            logits + self.offsets, axis=1
        ) + self.floor * self.priors


class Scored(NamedTuple):
    """For each rule: the best factor for its outputs, and each row's loss and loss to report."""

    scales: FloatArray
    losses: NDArray[Any]
    reported: NDArray[Any]


@dataclass(frozen=True)
class SquaredErrorScorer:
    """Held-out responses and the training means that stand for chance, both (responses, rows)."""

    truth: FloatArray
    weights: FloatArray
    means: FloatArray

    @property
    def chance(self) -> Scored:
        """The losses when the training mean is the prediction."""
        return self(self.means[None])

    def __call__(self, outputs: NDArray[Any]) -> Scored:
        """Score predictions of shape (rules, responses, rows)."""
        squares = np.square(outputs - self.truth).mean(axis=1)
        return Scored(np.ones(len(outputs)), squares, squares)

    def nats(self, least: float) -> float:
        """Return the factor from loss to nats, for a normal error with the ``least`` mean loss."""
        return 0.5 / max(least, 1e-8)

    def positions(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Place each rule so that squared distances say what averaging two of them saves."""
        return (outputs * np.sqrt(self.weights / outputs.shape[1])).reshape(len(outputs), -1)


@dataclass(frozen=True)
class LogLossScorer:
    """Held-out rows' classes and weights."""

    labels: IntArray
    weights: FloatArray
    priors: FloatArray

    @property
    def _own_priors(self) -> FloatArray:
        return np.maximum(self.priors[self.labels], 1e-12)  # a class of prior 0 has no weight

    @property
    def chance(self) -> Scored:
        """The losses when the priors are the prediction."""
        wrong = self.labels != np.argmax(self.priors)
        return Scored(np.zeros(1), -np.log(self._own_priors)[None], wrong[None])

    def __call__(
        self, log_likelihoods: NDArray[Any], floor: float = _SEARCH_FLOOR, reach: float = _REACH
    ) -> Scored:
        """Score log-likelihoods of shape (rules, classes, rows), each at its best temperature.

        A rule that separates the held-out rows would become infinitely sure of them, though n rows
        can only show odds of about n to 1. So the tenth of the rows that are nearest to a boundary
        may have log-odds of at most ``reach * log(n)``, and such rules differ by their margins.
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
        own = self._own_priors.astype(np.float32)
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
        # A rule that is no better than chance still bets a little, so that its failure shows.
        spread = np.sqrt(np.square(gaps.clip(-1e3, 1e3)).max(axis=1) @ weights)
        steps = np.maximum(steps, np.minimum(1 / (spread + 1e-30), 1.0))
        best = losses(steps)
        odds[:, self.labels, rows] = 0.0
        odds *= priors[:, None]
        rival = odds.max(axis=1)
        wrong = (rival > own) | ((rival == own) & (self.labels != np.argmax(priors)))
        return Scored(steps * limit, best, wrong)

    def nats(self, least: float) -> float:
        """Return 1: log-loss is in nats already."""
        return 1.0

    def positions(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Place each rule so that squared distances say what averaging two of them saves."""
        odds = np.exp(np.maximum(outputs - outputs.max(axis=1, keepdims=True), -40))
        odds *= self.priors[:, None]
        shares = odds * (2 * self.weights / odds.sum(axis=1, keepdims=True))
        return np.sqrt(shares).reshape(len(outputs), -1)

    def calibrate(self, log_likelihoods: NDArray[Any]) -> Calibration:
        """Calibrate a rule, given its held-out log-likelihoods of shape (classes, rows).

        The offsets make each class about as frequent in the probabilities as in the rows.
        """
        floors = np.geomspace(1.0 / (self.weights.sum() + 100.0), _SEARCH_FLOOR, 3)
        scored = [self(log_likelihoods[None], float(floor), 2 * _REACH) for floor in floors]
        best = int(np.argmin([round(own.losses[0] @ self.weights, 2) for own in scored]))
        found = Calibration(self.priors, float(scored[best].scales[0]), float(floors[best]))
        observed = np.bincount(self.labels, self.weights, len(self.priors))
        for _ in range(12):  # Newton's steps, under a standard normal prior on each offset
            chances = found(log_likelihoods.T)
            excess = self.weights @ chances - observed + found.offsets
            curvature = 2 * self.weights @ (chances * (1 - chances)) + 1
            found = replace(found, offsets=found.offsets - excess / curvature)
        return found


Scorer: TypeAlias = SquaredErrorScorer | LogLossScorer


def _vertex(grid: FloatArray, totals: FloatArray) -> FloatArray:
    """Minimise the parabola through each rule's lowest total and its two neighbours."""
    lowest = totals.argmin(axis=0)
    around = lowest.clip(1, len(grid) - 2) + np.array([[-1], [0], [1]])
    x, y = grid[around], totals[around, np.arange(len(lowest))]
    left, right = (y[1:] - y[:-1]) / (x[1:] - x[:-1])
    curvature = (right - left) / (x[2] - x[0])
    vertex = 0.5 * (x[0] + x[1] - left / np.maximum(curvature, 1e-300 + 1e-9 * np.abs(left)))
    return np.where(curvature > 0, vertex.clip(x[0], x[2]), grid[lowest])
