"""Each score as ramps between its quantiles, on which a rule can place thresholds as trees do."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.matern import Matern


@dataclass(frozen=True)
class Ramps:
    """Features that are 0 up to ``lower``, rise evenly until ``upper``, and stay at ``heights``.

    ``sources`` says which score each is made from, and ``rule`` is a function of the features.
    """

    sources: IntArray
    lower: FloatArray
    upper: FloatArray
    heights: FloatArray
    rule: Affine | Matern

    @classmethod
    def spanning(cls, scores: FloatArray, count: int) -> "Ramps":
        """Give each score up to ``count`` ramps, with a total variance of 1, and no rule yet."""
        places = np.linspace(0, len(scores) - 1, count + 1).round().astype(np.intp)
        knots = np.sort(scores, axis=0)[places].T
        sources, steps = np.nonzero(np.diff(knots) > 1e-6)
        lower, upper = knots[sources, steps], knots[sources, steps + 1]
        ramps = cls(sources, lower, upper, np.ones(len(sources)), Affine(np.zeros(1)))
        variances = np.bincount(sources, ramps.features(scores).var(axis=0))
        return replace(ramps, heights=1 / np.sqrt(variances[sources], dtype=np.float64))

    def features(self, scores: FloatArray) -> FloatArray:
        """Evaluate the ramps: one row a row of ``scores``."""
        features = np.clip(scores[:, self.sources], self.lower, self.upper)
        features -= self.lower
        features *= self.heights / (self.upper - self.lower)
        return features

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the rule's outputs: one row a row of ``scores``."""
        return self.rule(self.features(scores))
