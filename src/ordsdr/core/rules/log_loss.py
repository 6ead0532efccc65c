"""The log-loss of training rows, and its gradient, for rules that are fitted by descent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray


class LogLoss:
    """The loss of these classes and weights, in single precision.

    ``floor`` is added to the probability of each row's class, so that a few rows on the wrong side
    cannot bend the rule.
    """

    def __init__(self, codes: IntArray, weights: FloatArray, floor: float = 1e-20) -> None:
        counts = np.bincount(codes, weights)
        self.levels = np.log(counts / counts.sum()).astype(np.float32)[:, None]
        self.own = codes * len(codes) + np.arange(len(codes))
        self.weights, self.floor = weights.astype(np.float32), floor

    def __call__(self, outputs: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """Take log-likelihoods, one row a class, and overwrite them with the gradient."""
        outputs += self.levels
        outputs -= outputs.max(axis=0)
        odds = np.exp(np.maximum(outputs, -40, out=outputs), out=outputs)
        totals = odds.sum(axis=0)
        chances = odds.take(self.own) / totals
        floored = chances + self.floor
        pulls = self.weights * chances / floored
        odds *= pulls / totals
        odds.ravel()[self.own] -= pulls
        return -float(np.log(floored) @ self.weights), odds
