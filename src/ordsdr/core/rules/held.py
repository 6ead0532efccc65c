"""A curved rule beyond its training rows, where its trend runs on or stays level."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.ramps import quantile_means
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.network import Network
from ordsdr.core.rules.spline import Spline

Curve: TypeAlias = GaussianRule | Matern | Network | Spline


def box_around(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return bounds a little beyond the training scores, which are no single row's."""
    lower, upper = quantile_means(scores, 1)[:, [0, -1]].T
    margin = 0.1 * (upper - lower + scores.std(axis=0)) + 1e-12
    return lower - margin, upper + margin


@dataclass(frozen=True)
class Held:
    """``rule`` inside the box from ``lower`` to ``upper``, and a straight line on from its edge.

    The line has the rule's slope at the edge, but at most twice the slope from the middle of the
    box. Where the two disagree in sign it is level, so no output turns back to its average.
    """

    rule: Curve
    lower: FloatArray
    upper: FloatArray
    is_classes: bool

    @classmethod
    def of_normal(cls, rule: GaussianRule) -> Self:
        """Hold a quadratic rule to four standard deviations from its classes' means."""
        sds = np.linalg.norm(np.linalg.inv(rule.roots), axis=2)
        return cls(
            rule, (rule.means - 4 * sds).min(axis=0), (rule.means + 4 * sds).max(axis=0), True
        )

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        inside = scores.clip(self.lower, self.upper)
        outputs, beyond = self.rule(inside), scores - inside
        if not len(rows := np.flatnonzero(beyond.any(axis=1))):
            return outputs
        reach = 2 * np.abs(beyond[rows] / (self.upper - self.lower)).max(axis=1, keepdims=True)
        shares = np.array([1, 0.125])[:, None, None]  # of the way back to the middle
        earlier = self.rule(np.vstack(inside[rows] - shares * beyond[rows] / reach))
        slopes = (outputs[rows] - earlier.reshape(2, len(rows), -1)) / shares
        if self.is_classes:  # only the differences between classes matter
            slopes -= slopes.mean(axis=2, keepdims=True)
        overall, at_edge = slopes
        outputs[rows] += reach * at_edge.clip(2 * overall.clip(None, 0), 2 * overall.clip(0))
        return outputs
