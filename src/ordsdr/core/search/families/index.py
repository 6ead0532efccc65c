"""A few directions refined against the loss, starting from those of the moments.

Classes are fitted with a small network. Numbers are fitted with an index model, which begins with
more directions than are wanted, some from the learned metric, and drops the least useful in steps.
"""

from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.rules.index_model import IndexModel, response_features
from ordsdr.core.rules.network import Network, Prototypes, Refinement
from ordsdr.core.rules.spline import Spline, SplineBasis, regress
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.families.curves import metric_axes
from ordsdr.core.search.families.moments import reduce_slices, slices_of
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import n_centres
from ordsdr.core.search.training import Training, remembered


def _uncorrelated(directions: FloatArray, covariance: FloatArray, count: int) -> FloatArray:
    """Take the first ``count`` directions that add enough, less their part along the others."""
    kept = np.empty((0, len(covariance)))
    for direction in directions:
        rest = direction - (kept @ covariance @ direction) @ kept
        variance = rest @ covariance @ rest
        if (
            variance
            > constants.NOVELTY * (direction @ covariance @ direction) + 1e-12 * rest @ rest
        ):
            kept = np.vstack([kept, rest / np.sqrt(variance)])
        if len(kept) == count:
            break
    return kept


def _moment_directions(training: Training, screen: Screen, order: str) -> FloatArray:
    """Return SIR's and SIR-II's directions in the block."""
    block = training.block(screen)
    shrinkage = min(0.8, 0.05 + 2 * len(block.columns) / len(block.rows))
    data = slices_of(block.rows, block.response)
    return signed(reduce_slices(data, "sir+sir2", shrinkage, order).directions)


@remembered
def _is_common(training: Training, screen: Screen) -> NDArray[np.bool_]:
    """Flag the columns of the block, except those that are nearly always at one value.

    Such columns set a few rows far apart, which smooth fits mistake for a slope. So a start is also
    tried without them; the refinement brings back those that matter.
    """
    low, high = np.quantile(evenly_spaced(training.block(screen).rows, 500), [0.1, 0.9], axis=0)
    return (low < high) | (low == high).all()


def _start(training: Training, screen: Screen) -> FloatArray:
    """List directions in the block, taking in turn by mean, by spread and by the metric."""
    found = _moment_directions(training, screen, "eigenvalue")
    means, spreads = np.split(found, [training.response.n_slices - 1])
    turns = zip_longest(spreads, metric_axes(training, screen), [None, *means[1:]])
    return np.array([*means[:1], *(own for own in chain(*turns) if own is not None)])


def _larger(own: Candidate) -> Candidate | None:
    """Return the candidate that this one is refined from."""
    sizes = [
        d for d in (own.start, *constants.INDEX_DIMENSIONS) if own.n_components < d <= own.start
    ]
    return replace(own, n_components=min(sizes)) if sizes else None


@remembered
def _refinement(training: Training, screen: Screen) -> Refinement:
    block = training.block(screen)
    return Refinement(block.rows, block.response.codes, block.response.weights)


@remembered
def _network(training: Training, own: Candidate) -> tuple[FloatArray, Network]:
    """Refine directions for classes; each penalty goes on from the one before."""
    refinement, place = (
        _refinement(training, own.screen),
        constants.NETWORK_PENALTIES.index(own.penalty),
    )
    if place:
        start = _network(training, replace(own, penalty=constants.NETWORK_PENALTIES[place - 1]))
    else:
        axes = (
            metric_axes(training, own.screen)
            if own.start
            else _moment_directions(training, own.screen, "auto")
        )
        directions = _uncorrelated(axes, refinement.covariance, own.n_components)
        scores = training.block(own.screen).rows @ directions.T
        kind = Prototypes if len(directions) <= 2 else Network
        start = directions, kind.flat(scores, training.response.n_slices)
    n_steps = constants.PLANE_STEPS if own.n_components <= 2 else constants.NETWORK_STEPS
    n_steps *= 3 if training.final else training.response.effort
    return refinement.fit(*start, own.penalty, n_steps)


@remembered
def _index_model(training: Training, screen: Screen) -> tuple[IndexModel, IntArray]:
    """Set the model up on the columns that weigh most in the metric, and say which they are."""
    block = training.block(screen)
    sizes = np.linalg.norm(metric_axes(training, screen), axis=0)
    kept = np.sort(np.argsort(-sizes, kind="stable")[: constants.MOST_INDEX_COLUMNS])
    targets, weights = block.response.targets, block.response.weights
    features = response_features(targets[:, 0], weights) if targets.shape[1] == 1 else targets
    return IndexModel(block.rows[:, kept], features, weights), kept


@remembered
def _index(training: Training, own: Candidate) -> FloatArray:
    """Refine directions for numbers, over the index model's columns."""
    model, kept = _index_model(training, own.screen)
    larger = _larger(own)
    if larger is None:
        starts = [_start(training, own.screen)[:, kept]]
    else:
        found, is_common = _index(training, larger), _is_common(training, own.screen)[kept]
        starts = [found, metric_axes(training, own.screen)[:, kept] * is_common]
        if not is_common.all():
            starts.append(found * is_common)
    starts = [_uncorrelated(start, model.covariance, own.n_components) for start in starts]
    starts = [start for start in starts if len(start) == len(starts[0])]
    return model.refine(starts, n_steps=2 + bool(larger))


@remembered
def _links(training: Training, own: Candidate) -> tuple[FloatArray, Spline]:
    """Return directions in the block, and the spline of their scores at every smoothing."""
    block, found = training.block(own.screen), _index(training, own)
    directions = np.zeros((len(found), len(block.columns)))
    directions[:, _index_model(training, own.screen)[1]] = found
    scores, weights = block.rows @ directions.T, block.response.weights
    basis = SplineBasis.spanning(scores, weights, n_centres(len(found), training.final), 3)
    return directions, regress(basis, scores, block.response.targets, weights, constants.SMOOTHINGS)


def fit_index(training: Training, own: Candidate) -> Model:
    """Refine the directions, and return them with their rule."""
    block = training.block(own.screen)
    if own.rule == "network":
        directions, network = _network(training, own)
        return Model(block.columns, directions * block.factors, network)
    directions, links = _links(training, replace(own, penalty=0.0))
    outputs = np.arange(len(links.intercept)).reshape(len(constants.SMOOTHINGS), -1)
    mine = outputs[constants.SMOOTHINGS.index(own.penalty)]
    link = Spline(links.basis, links.coefficients[:, mine], links.intercept[mine])
    return Model(block.columns, directions * block.factors, link)
