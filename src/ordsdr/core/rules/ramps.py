"""A rule of ramps of the scores, on which it can place thresholds as trees do."""

from dataclasses import dataclass

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.ramps import Ramps
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.matern import Matern


@dataclass(frozen=True)
class RampRule(Ramps):
    """``rule`` of the ramps, each of which rises to its own height."""

    heights: FloatArray
    rule: Affine | Matern

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the rule's outputs: one row a row of ``scores``."""
        return self.rule(self.features(scores) * self.heights)
