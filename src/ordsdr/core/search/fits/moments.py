"""Directions of a named method, straight from the pipeline, and a rule of their leading scores."""

from dataclasses import replace

import numpy as np

from ordsdr.core.coordinates.basis import column_factors
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.methods.inverse.classical import CLASSICAL
from ordsdr.core.methods.inverse.means_then_spreads import MEANS_THEN_SPREADS
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, SlicedData, read_slices, reduce
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import affine_rules, smooth_rule
from ordsdr.core.search.training import Training, remembered, select

KERNELS = {"sir+sir2": MEANS_THEN_SPREADS, **CLASSICAL}

# Exactly 0 may leave nothing to invert, and exactly 1 no differences in spread to order by.
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 1e-9, 1 - 1e-4


def slices_of(X: Matrix, response: Response) -> SlicedData:
    """Take the moments of each class or slice."""
    weights = None if (response.counts == 1).all() else response.counts
    labels, codes = np.arange(response.n_slices), response.codes
    return read_slices(Sample(X, codes, labels, weights), Slicing(labels, None, codes[0]), codes)


def reduce_slices(data: SlicedData, kernel: str, shrinkage: float, order: Order) -> Reduction:
    """Run the pipeline."""
    shrinkage = min(max(shrinkage, _LEAST_SHRINKAGE), _MOST_SHRINKAGE)
    found = reduce(data, Settings(KERNELS[kernel], order, shrinkage))
    if len(found.ranking.scores):
        return found
    return reduce_slices(data, "sir2", shrinkage, order)  # the class means are equal


@remembered
def _sliced(training: Training, screen: Screen) -> SlicedData:
    return slices_of(select(training.X, training.columns(screen)), training.response)


@remembered
def _reduction(
    training: Training, screen: Screen, kernel: str, shrinkage: float, order: Order
) -> Reduction:
    return reduce_slices(_sliced(training, screen), kernel, shrinkage, order)


@remembered
def _leading(training: Training, whole: Candidate) -> FloatArray:
    """Return the leading directions, as one array for every rule and dimension."""
    found = _reduction(training, whole.screen, whole.kernel, whole.shrinkage, whole.order)
    return found.leading(whole.n_components)


@remembered
def _normal_rule(training: Training, whole: Candidate) -> GaussianRule:
    """Fit the rule of the scores of many directions; its leading part serves any fewer."""
    found = _reduction(training, whole.screen, whole.kernel, whole.shrinkage, whole.order)
    directions, data = (
        _leading(training, replace(whole, blend=0.0)),
        _sliced(training, whole.screen),
    )
    columns, response = training.columns(whole.screen), training.response
    if data.moments is None:
        scores = training.scores(training.X, columns, directions)
        moments = slice_moments(scores, response.codes, response.n_slices, response.counts)
    else:
        moments = data.moments.transformed(directions)
    factors = column_factors(training.sd, training.within, "within")[columns]
    scaled = directions / np.where(factors > 0, factors, np.inf)
    target, a = scaled @ scaled.T, found.shrinkage
    return GaussianRule.of(moments.map_covariances(lambda C: (1 - a) * C + a * target), whole.blend)


def fit_moments(training: Training, own: Candidate) -> Model:
    """Fit a moment method, and the candidate's rule."""
    found = _reduction(training, own.screen, own.kernel, own.shrinkage, own.order)
    whole = own if training.final else replace(own, n_components=own.start)
    longer = _leading(training, replace(whole, blend=0.0))
    directions, columns = longer[: own.n_components], training.columns(own.screen)
    ranking = found.ranking.head(len(directions)) if training.final else None
    rule: Rule
    if own.rule == "normal":
        rule = _normal_rule(training, whole).head(len(directions))
        return Model(columns, directions, rule, ranking, longer)
    rows, response = training.response.thinned(constants.FINAL_ROWS)
    scores = training.scores(training.X[rows], columns, directions)
    if own.rule == "spline":
        scale, rule = smooth_rule(scores, response, training.final)
        return Model(columns, directions * scale, rule, ranking)
    rule = next(affine_rules(scores, response, [own.penalty]))
    return Model(columns, directions, rule, ranking)
