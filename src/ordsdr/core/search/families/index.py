"""A few straight directions for numbers, refined with a cubic spline of their scores.

The fit begins with more directions than are wanted, from the moments and the learned metric, and
drops the least useful in steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.rules.held import Held, box_around
from ordsdr.core.rules.index_model import IndexModel, response_features
from ordsdr.core.rules.spline import Spline, SplineBasis, regress
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.constants import INDEX_DIMENSIONS, MOST_INDEX_COLUMNS, SMOOTHINGS
from ordsdr.core.search.families.metric import metric_axes
from ordsdr.core.search.families.moments import moment_directions, uncorrelated
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import n_centres
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered, rounded


@dataclass(frozen=True, eq=False)
class _Found:
    """A fold's directions in the columns' units, and the user's column behind each of those."""

    directions: FloatArray
    sources: IntArray


@dataclass(frozen=True)
class Index(Candidate):
    """An index model that was cut down from ``start`` directions, with this spline ``penalty``.

    In a final fit, what the folds ``found`` competes with that.
    """

    penalty: float
    start: int
    found: tuple[_Found, ...] = ()

    method = "index"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        if plan.response.is_classes or not plan.curve_screen:
            return []
        found: list[Candidate] = []
        for screen in plan.curved_screens()[:2]:
            sizes = plan.index_dimensions(screen)
            spare = 2 * bool(plan.asked)  # which keep a weak direction from being missed
            start = min(max(sizes) + spare, plan.width(screen), INDEX_DIMENSIONS[0] + 2)
            found += [cls(screen, d, "spline", a, start) for d, a in product(sizes, SMOOTHINGS)]
        return found

    def resumed(self, folds: Sequence[Training], models: Sequence[Model]) -> Self:
        pairs = zip(folds, models, strict=True)
        found = [_Found(model.widened(len(fold.sd)), fold.sources) for fold, model in pairs]
        return replace(self, found=tuple(found))

    def fit(self, training: Training) -> Model:
        return _models(training, replace(self, penalty=0.0))[self.penalty]


@remembered
def _models(training: Training, own: Index) -> dict[float, Model]:
    """Fit the spline of the refined directions' scores, at every smoothing."""
    block, found = training.block(own.screen), _best_with_folds(training, own)
    directions = np.zeros((len(found), len(block.columns)))
    directions[:, _index_model(training, own.screen)[1]] = found
    scores, weights = block.rows @ directions.T, block.response.weights
    basis = SplineBasis.spanning(scores, weights, n_centres(len(found), training.final), 3)
    links = regress(basis, scores, block.response.targets, weights, SMOOTHINGS)
    box, directions, models = box_around(scores), directions * block.factors, {}
    for penalty, part in zip(
        SMOOTHINGS, np.split(np.arange(len(links.intercept)), len(SMOOTHINGS)), strict=True
    ):
        link = Spline(basis, links.coefficients[:, part], links.intercept[part])
        models[penalty] = Model(block.columns, directions, Held(link, *box, is_classes=False))
    return models


def _best_with_folds(training: Training, own: Index) -> FloatArray:
    """Return the refined directions, or go on from a fold's if those fit these rows better."""
    block, (model, kept) = training.block(own.screen), _index_model(training, own.screen)
    fresh = _refined(training, replace(own, found=()))
    rivals = [
        rounded(fold.directions[:, block.columns] / block.factors)[:, kept]
        for fold in own.found
        if np.array_equal(fold.sources, training.sources)
    ]
    rivals = [uncorrelated(rival, model.covariance, len(fresh)) for rival in rivals]
    rivals = [rival for rival in rivals if len(rival) == len(fresh)]
    return model.refine([fresh, *rivals], n_steps=2) if rivals else fresh


@remembered
def _refined(training: Training, own: Index) -> FloatArray:
    """Return directions over the index model's columns, each size from the next larger one."""
    (model, kept), axes = _index_model(training, own.screen), metric_axes(training, own.screen)
    if larger := [d for d in (own.start, *INDEX_DIMENSIONS) if own.n_components < d <= own.start]:
        found = _refined(training, replace(own, n_components=min(larger)))
        is_common = _is_common(training, own.screen)[kept]
        starts = [found, axes[:, kept] * is_common] + (
            [] if is_common.all() else [found * is_common]
        )
    else:  # take in turn by mean, by spread and by the metric
        found = moment_directions(training, own.screen, "eigenvalue")
        means, spreads = np.split(found, [training.response.n_slices - 1])
        turns = chain(*zip_longest(spreads, axes, [None, *means[1:]]))
        starts = [np.array([*means[:1], *(axis for axis in turns if axis is not None)])[:, kept]]
    starts = [uncorrelated(start, model.covariance, own.n_components) for start in starts]
    starts = [start for start in starts if len(start) == len(starts[0])]
    return model.refine(starts, n_steps=2 + bool(larger))


@remembered
def _is_common(training: Training, screen: Screen) -> NDArray[np.bool_]:
    """Flag the columns of the block, except those that are nearly always at one value.

    Such columns set a few rows far apart, which smooth fits mistake for a slope. So a start is also
    tried without them; the refinement brings back those that matter.
    """
    low, high = np.quantile(evenly_spaced(training.block(screen).rows, 500), [0.1, 0.9], axis=0)
    return (low < high) | (low == high).all()


@remembered
def _index_model(training: Training, screen: Screen) -> tuple[IndexModel, IntArray]:
    """Set the model up on the columns that weigh most in the metric, and say which they are."""
    block = training.block(screen)
    sizes = np.linalg.norm(metric_axes(training, screen), axis=0)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_INDEX_COLUMNS])
    targets, weights = block.response.targets, block.response.weights
    features = response_features(targets[:, 0], weights) if targets.shape[1] == 1 else targets
    return IndexModel(block.rows[:, kept], features, weights), kept
