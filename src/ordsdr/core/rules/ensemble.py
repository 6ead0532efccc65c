"""A weighted sum of rules, each of which sees its own linear map of the same scores."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.ramps import Ramps
from ordsdr.core.memory import runs
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.held import Curve, Held
from ordsdr.core.rules.matern import Matern

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class RampRule(Ramps):
    """``rule`` of the ramps, each with its own height; it places thresholds as trees do."""

    heights: FloatArray
    rule: Affine | Matern

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the rule's outputs: one row a row of ``scores``."""
        return self.rule(self.features(scores) * self.heights)


@dataclass(frozen=True)
class SideBySide:
    """A rule for each response, of ``scores @ inputs``."""

    inputs: tuple[FloatArray, ...]
    rules: tuple["Rule", ...]

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        pairs = zip(self.rules, self.inputs, strict=True)
        return np.hstack([rule(scores @ inputs) for rule, inputs in pairs])


Rule: TypeAlias = Affine | Curve | Held | RampRule | SideBySide
"""A function from rows of scores to predictions, or to the log-likelihood of each class."""


@dataclass(frozen=True)
class Term:
    """``weight * rule(scores @ inputs)``."""

    inputs: FloatArray
    rule: Rule
    weight: float


@dataclass(frozen=True)
class Ensemble:
    """``offset + scale * (the sum of the terms)``.

    Below ``least``, outputs level off towards 0 and do not cross it. It is half the smallest
    training response, or minus infinity if that was negative.
    """

    terms: tuple[Term, ...]
    offset: FloatArray
    scale: FloatArray
    least: FloatArray

    def __post_init__(self) -> None:
        """Refuse parts that do not fit together, as those of a damaged file may not."""
        for term in self.terms:
            if term.rule(np.zeros((2, term.inputs.shape[1]))).shape != (2, len(self.offset)):
                raise ValueError("A rule has the wrong number of outputs.")

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        total = np.zeros((len(scores), len(self.offset)))
        for rows in runs(0, len(scores), _BLOCK_ROWS):
            for term in self.terms:
                total[rows] += term.weight * term.rule(scores[rows] @ term.inputs)
        total = self.offset + self.scale * total
        low = total < self.least
        least = np.broadcast_to(self.least, total.shape)[low]
        total[low] = least * least / (2 * least - total[low])
        return total
