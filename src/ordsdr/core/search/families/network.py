"""Directions, straight or bent, learnt together with a small neural network on their scores.

A network is fitted in stages, each with lighter penalties than the last, until its held-out loss
stops falling. One of two layers sees the rows in batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self, cast

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import NO_RAMPS, RampedRows, Ramps
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.parallel import side_by_side
from ordsdr.core.rules.affine import LogLoss, SquaredLoss
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.rules.held import Held, box_around
from ordsdr.core.rules.network import Network, Penalties, Prototypes, Refinement
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.constants import DEEP_ROWS
from ordsdr.core.search.families.metric import metric_axes
from ordsdr.core.search.families.moments import moment_directions, uncorrelated
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.splines import Features
from ordsdr.core.search.training import Training, remembered

# From noisy rows to clean ones: for one layer, and for two.
_STAGES = [Penalties(a, a / 2, 0.3 * a) for a in (15.0, 3.5, 0.8, 0.2)]
_DEEP_STAGES = [Penalties(a / 20, a, a / 20) for a in (80.0, 40.0, 20.0, 10.0)]

# The rows on which a fold's scores are matched by the final fit's features.
_MATCHED_ROWS = 8000


@dataclass(frozen=True, eq=False)
class _Start:
    """A fold's network, and its directions over that fold's columns and ramps."""

    network: Network
    directions: FloatArray
    mean: FloatArray
    ramps: Ramps
    sources: IntArray

    def suits(self, training: Training) -> bool:
        """Say whether these rows have the fold's columns and classes; a fold may lack rare ones."""
        has_classes = len(self.network.output) == training.response.n_outputs
        return has_classes and np.array_equal(self.sources, training.sources)

    def among(self, training: Training, features: Features) -> tuple[FloatArray, Network]:
        """Return the weights of other features that give the same scores, and their network."""
        rows = evenly_spaced(np.arange(len(features.places)), _MATCHED_ROWS)
        X, values = RampedRows(training.X[features.places[rows]], self.ramps), features.values[rows]
        scores = project_rows(X, self.mean, self.directions)
        centred = values - (middle := values.mean(axis=0, dtype=float))
        weights = np.linalg.solve(centred.T @ centred + np.diag(features.price), centred.T @ scores)
        return weights.T, self.network.shifted(middle @ weights - scores.mean(axis=0))


@dataclass(frozen=True)
class Neural(Candidate):
    """A network after ``stage`` lighter penalties.

    One layer begins ``from_moments`` or from the metric, and two from random numbers of a ``seed``.
    In a final fit, two layers have the last fold's network as their ``start``.
    """

    stage: int = 0
    from_moments: bool = False
    seed: int = 0
    start: _Start | None = None

    method = "index"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        found: list[Neural] = []
        for screen in plan.curve_screen:
            found += cls._straight(plan, screen) if plan.response.is_classes else []
            if plan.response.is_classes and best.by == "spread" and not plan.space.averages:
                found += cls._straight(plan, plan.curved_screens()[1])
            if plan.is_large:  # only to show whether two layers are worth trying
                sizes = [] if plan.goes_deep else [2]
            else:
                sizes = [plan.asked] if plan.asked else [1, 2]
            if plan.may_bend and (not plan.space.averages or plan.space.splines is True):
                found += [
                    cls(screen, d, "network", splines=True)
                    for d in sizes
                    if d <= plan.width(screen)
                ]
        return [replace(own, stage=stage) for own, stage in product(found, range(2))]

    @classmethod
    def deeper(cls, plan: Plan) -> list[Candidate]:
        """List the networks of two layers, which cost more than all the other candidates."""
        sizes = [plan.asked] if plan.asked else [24] if plan.space.averages else [2, 8]
        has_rows = plan.is_large or (plan.space.averages and plan.n > max(DEEP_ROWS, plan.p))
        return [
            cls(screen, d, "deep network", stage, splines=plan.may_bend)
            for screen, d, stage in product(plan.curve_screen * has_rows, sizes, range(2))
        ]

    @classmethod
    def _straight(cls, plan: Plan, screen: Screen) -> list[Self]:
        """An average takes a plane, and a model that can follow interactions of many columns."""
        if plan.space.averages:
            return [cls(screen, min(d, plan.width(screen)), "network") for d in (2, 16)]
        sizes = plan.index_dimensions(screen)
        # A plane is easily missed, so it is sought from both the moments and the metric.
        found = [
            cls(screen, d, "network", from_moments=True) for d in sizes if d == 2 or plan.asked
        ]
        return found if plan.asked else found + [cls(screen, d, "network") for d in sizes]

    @property
    def complexity_penalty(self) -> float:
        """Later stages pay more, as scores that overfit mislead whatever is fitted to them."""
        return super().complexity_penalty + 2.5 * (1 + self.stage)

    @property
    def penalty(self) -> float:
        """On each column's length among the directions."""
        return (_STAGES if self.rule == "network" else _DEEP_STAGES)[self.stage].lengths

    @property
    def lineage(self) -> Self:
        return replace(self, stage=0)

    def sequel(self) -> Self | None:
        return replace(self, stage=self.stage + 1) if self.stage + 1 < len(_STAGES) else None

    def replicas(self) -> list[Self]:
        return [self] if self.rule == "network" else [self, replace(self, seed=1)]

    def resumed(self, folds: Sequence[Training], models: Sequence[Model]) -> Self:
        if self.rule == "network":
            return self
        fold, model = folds[-1], models[-1]
        mean, ramps = (fold.bent.mean, fold.ramps) if self.splines else (fold.mean, NO_RAMPS)
        network = cast(Network, cast(Held, model.rule).rule)
        start = _Start(network, model.widened(len(mean)), mean, ramps, fold.sources)
        return replace(self, start=start)

    @classmethod
    def fit_all(cls, training: Training, candidates: Sequence[Self]) -> list[Model]:
        """Train the lineages side by side; the stages of one follow each other."""
        last_stages = list({own.lineage: own for own in candidates}.values())
        side_by_side(partial(_refined, training), last_stages, training.is_large)
        return [own.fit(training) for own in candidates]

    def fit(self, training: Training) -> Model:
        features = _features(training, self.screen, self.splines, self.rule)[0]
        weights, network = _refined(training, self)
        directions, shift = features.directions(weights)
        scores = features.values @ weights.T.astype(np.float32) + shift
        held = Held(network.shifted(shift), *box_around(scores), training.response.is_classes)
        return Model(features.columns, directions, held)


@remembered
def _features(
    training: Training, screen: Screen, splines: bool, rule: str
) -> tuple[Features, Refinement]:
    features = Features.of(training, screen, splines, rule != "network")
    response = features.response
    loss: LogLoss | SquaredLoss
    if response.numbers is not None:
        loss = SquaredLoss(response.numbers, response.weights)
    else:  # On a small table, a twentieth of the rows may have a class that is a mistake.
        strays = 0.05 if rule == "network" else 1e-6
        loss = LogLoss(response.codes, response.weights, strays / response.n_outputs)
    return features, Refinement(features.values, loss, features.owners, features.price)


@remembered
def _refined(training: Training, own: Neural) -> tuple[FloatArray, Network]:
    """Return the features' weights and the network; each stage goes on from the one before."""
    features, refinement = _features(training, own.screen, own.splines, own.rule)
    d, width, n_outputs = own.n_components, refinement.features.shape[1], refinement.loss.n_outputs
    if own.start and own.start.suits(training):
        start = own.start.among(training, features)
    elif own.stage:
        start = _refined(training, replace(own, stage=own.stage - 1))
    elif own.rule == "network":
        axes = (moment_directions if own.from_moments else metric_axes)(training, own.screen)
        axes = np.pad(axes, ((0, 0), (0, width - axes.shape[1])))
        if own.splines and not training.response.is_classes:
            axes = np.vstack([_additive(refinement, features.response), axes])
        axes = uncorrelated(axes, refinement.covariance, d)
        start = axes, Network.flat(len(axes), (8 + 3 * len(axes) // 2,), n_outputs)
        if len(axes) <= 2 and training.response.is_classes:
            start = axes, Prototypes.among(refinement.features @ axes.T, n_outputs)
    else:
        axes = np.random.default_rng(own.seed).normal(size=(d, width)) * 0.3 / np.sqrt(width)
        start = axes, Network.flat(d, (64, 32), n_outputs)
    if own.rule != "network":
        n_steps = min(len(refinement.features) // 16, 400) * 2 ** (own.stage + training.final)
        return refinement.fit(*start, _DEEP_STAGES[own.stage], n_steps, own.seed)
    n_steps = (20 if d <= 2 else 35) * (3 if training.final else training.response.effort)
    return refinement.fit(*start, _STAGES[own.stage], n_steps)


def _additive(refinement: Refinement, response: Response) -> FloatArray:
    """Return the weights of a ridge fit of each response, as a start that is already bent."""
    penalties = np.diag(refinement.price / response.weights.sum())
    cross = (response.targets.T * response.shares) @ refinement.features
    return np.linalg.solve(refinement.covariance + penalties, cross.T).T
