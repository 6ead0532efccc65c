"""One way to predict, and what it becomes when fitted to some rows."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.search.constants import (
    CURVE_PRICE,
    DIMENSION_PRICE,
    NETWORK_PENALTIES,
    NETWORK_PRICE,
    SCREEN_PRICE,
)
from ordsdr.core.search.screening import Screen

Source: TypeAlias = Literal["ridge", "moments", "index", "metric", "columns"]
RuleName: TypeAlias = Literal["line", "normal", "logistic", "network", "spline", "additive"]


@dataclass(frozen=True)
class Candidate:
    """Everything that turns training rows into a predictor.

    Attributes
    ----------
    method : {"ridge", "moments", "index", "metric", "columns"}
        Where the directions come from; see ``fits``.
    rule : {"line", "normal", "logistic", "network", "spline", "additive"}
        What predicts from their scores.
    screen : Screen
        The columns that it sees.
    n_components : int
        The most directions that it uses.
    penalty : float
        On the rule, or on ridge's coefficients.
    blend : float
        Of a normal rule, from 0 (LDA) to 1 (QDA).
    kernel, shrinkage, order
        Of the moment method, as in the named estimators.
    start : int
        The dimension of the larger fit that this one is cut down from, if any.
    """

    method: Source
    rule: RuleName
    screen: Screen
    n_components: int
    penalty: float = 0.0
    blend: float = 0.0
    kernel: str = "none"
    shrinkage: float = 0.0
    order: Order = "eigenvalue"
    start: int = 0

    @property
    def rule_name(self) -> str:
        """The rule as users name it."""
        return (
            {0.0: "lda", 1.0: "qda"}.get(self.blend, "blend")
            if self.rule == "normal"
            else self.rule
        )

    @property
    def is_line(self) -> bool:
        """Whether its scores are its outputs, so that it adds up with others like it."""
        return self.method == "ridge" or (self.method, self.rule) == ("columns", "logistic")

    @property
    def is_linear(self) -> bool:
        """Whether its outputs are linear in the columns."""
        return self.rule in ("line", "logistic") or (self.rule == "normal" and not self.blend)

    @property
    def complexity_penalty(self) -> float:
        """The held-out loss, in nats, that the candidate must save to be preferred."""
        return (
            SCREEN_PRICE * (self.screen.count is not None)
            + CURVE_PRICE * (not self.is_linear)
            + (
                NETWORK_PRICE * (1 + NETWORK_PENALTIES.index(self.penalty))
                if self.rule == "network"
                else 0.0
            )
            + DIMENSION_PRICE * math.log(min(self.n_components, 20))
        )


@dataclass(frozen=True)
class Model:
    """A fitted candidate: ``rule((X - mean)[:, columns] @ directions.T)``.

    Directions are in the columns' own units, and a score's variance says how much it matters.
    A moment method brings their ``ranking``, and ``longer``, a list of directions that they lead.
    """

    columns: IntArray | slice
    directions: FloatArray
    rule: Rule
    ranking: Ranking | None = None
    longer: FloatArray | None = None
