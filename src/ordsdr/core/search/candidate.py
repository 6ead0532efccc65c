"""One way to predict, and what it becomes when fitted to some rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.search.constants import CURVE_PRICE, DIMENSION_PRICE, SCREEN_PRICE
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training


@dataclass(frozen=True)
class Model:
    """A fitted candidate: ``rule((X - mean)[:, columns] @ directions.T)``.

    Directions are in the columns' own units, and a score's variance says how much it matters.
    Columns past the last of X are its ramps. A moment method brings the directions' ``ranking``,
    and ``longer``, a list of directions that they lead.
    """

    columns: IntArray | slice
    directions: FloatArray
    rule: Rule
    ranking: Ranking | None = None
    longer: FloatArray | None = None

    def widened(self, n_columns: int) -> FloatArray:
        """Return the directions over all the columns: 0 on those that were screened out."""
        wide = np.zeros((len(self.directions), n_columns))
        wide[:, self.columns] = self.directions
        return wide


@dataclass(frozen=True)
class Candidate(ABC):
    """Everything that turns training rows into a predictor. Each family adds its own settings.

    Attributes
    ----------
    screen : Screen
        The columns that it sees.
    n_components : int
        The most directions that it uses.
    rule : str
        What predicts from their scores.
    splines : bool
        Whether each column enters the directions through a curve of its own.
    """

    screen: Screen
    n_components: int
    rule: str
    splines: bool = field(default=False, kw_only=True)

    method: ClassVar[str]
    """Where the family's directions come from."""

    @classmethod
    @abstractmethod
    def proposals(cls, plan: Plan, best: Screen) -> Sequence["Candidate"]:
        """List the family's candidates, given the screen that has done ``best`` so far."""

    @abstractmethod
    def fit(self, training: Training) -> Model:
        """Fit this candidate."""

    @classmethod
    def fit_all(cls, training: Training, candidates: Sequence[Self]) -> list[Model]:
        """Fit several, whose screens rank the columns alike."""
        return [own.fit(training) for own in candidates]

    def sequel(self) -> Self | None:
        """Return the candidate to try next, if this one is the best of its ``lineage``."""
        return None

    def replicas(self) -> list[Self]:
        """List the fits that share its place in a final average: their luck partly cancels."""
        return [self]

    def resumed(self, folds: Sequence[Training], models: Sequence[Model]) -> Self:
        """Return the candidate to fit to all the rows, given its model in each fold.

        A fit that begins anew may end in a worse optimum than the ones that held-out rows judged.
        """
        return self

    @property
    def lineage(self) -> Self:
        """The candidate of which this one is a sequel, or else itself."""
        return self

    def is_allowed(self, plan: Plan) -> bool:
        """Say whether it may be chosen; the others only guide the search."""
        return self.n_components <= (plan.asked or self.n_components)

    @property
    def kind(self) -> tuple[str, str, bool]:
        """What it shares with the candidates that err as it does."""
        return (
            self.method,
            "normal" if self.rule in ("lda", "blend", "qda") else self.rule,
            self.splines,
        )

    @property
    def is_line(self) -> bool:
        """Whether its scores are its outputs, so that it adds up with others like it."""
        return self.method == "ridge"

    @property
    def is_linear(self) -> bool:
        """Whether its outputs are linear in the columns."""
        return self.rule in ("line", "lda", "logistic", "cox")

    @property
    def complexity_penalty(self) -> float:
        """The held-out loss, in nats, that the candidate must save to be preferred."""
        return (
            SCREEN_PRICE * (self.screen.count is not None)
            + CURVE_PRICE * (not self.is_linear)
            + DIMENSION_PRICE * math.log(min(self.n_components, 20))
        )
