"""Directions of a named method, straight from the pipeline, and a rule of their leading scores."""

from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np

from ordsdr.core.coordinates.basis import column_factors
from ordsdr.core.coordinates.sliced_data import SlicedData, read_slices
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.methods.inverse.classical import CLASSICAL, MEANS_THEN_SPREADS
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.rules.gaussian import BLENDS, GaussianRule, dimension_grid
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import affine_rules, smooth_rule
from ordsdr.core.search.space import Plan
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


def methods(plan: Plan, best: Screen) -> list[Candidate]:
    """List the moment methods with their rules, also on the ``best`` screen of ridge."""
    space, found = plan.space, []
    if not plan.response.is_classes:
        return _fewer_than_responses(plan, best) + _sir_on_all_columns(plan)
    if plan.lists_genes:  # ridge serves, unless fewer directions than LDA's are wanted
        screens = [] if space.averages else plan.screens(plan.by_mean, min(plan.most, plan.n))
        bases = [
            Candidate("moments", "normal", own, 0, kernel="sir", shrinkage=0.5) for own in screens
        ]
        return [own for base in bases for own in _with_rules(plan, base) if own.is_linear]
    widest, *narrow = plan.curved_screens()
    shrinkages = space.shrinkages or constants.SHRINKAGES[: 3 if plan.is_curved else 2]
    pairs = list(product([widest, *narrow] if space.screens else [widest], shrinkages))
    # Where spreads cannot be seen the method is SIR, which an average already has from ridge.
    if _sees_spreads(plan, best) or not space.averages:
        narrow.insert(0, best)
    pairs += product(narrow, space.shrinkages or constants.SHRINKAGES[1:2])
    for (screen, shrinkage), order in product(dict.fromkeys(pairs), space.orders or ["eigenvalue"]):
        for kernel in space.kernels or ["sir+sir2" if _sees_spreads(plan, screen) else "sir"]:
            base = Candidate(
                "moments", "normal", screen, 0, kernel=kernel, shrinkage=shrinkage, order=order
            )
            found += _with_rules(plan, base)
    return found + _sir_on_all_columns(plan)


def variations(plan: Plan, best: Candidate) -> list[Candidate]:
    """List DR on the screen of the ``best`` candidate so far, if that is a quadratic rule."""
    space = plan.space
    if not best.blend or space.kernels:
        return []
    settings = product(space.shrinkages or constants.SHRINKAGES, space.orders or ["auto"])
    bases = [replace(best, kernel="dr", shrinkage=a, order=own, blend=0.0) for a, own in settings]
    return [own for base in bases for own in _with_rules(plan, base) if own.blend]


def _sees_spreads(plan: Plan, screen: Screen) -> bool:
    return plan.is_curved and plan.width(screen) <= constants.MOST_CURVED_COLUMNS


def _with_rules(plan: Plan, base: Candidate) -> list[Candidate]:
    """Give a moment method each rule, in each dimension."""
    H = plan.response.n_slices
    largest = H - 1 if base.kernel == "sir" else plan.p
    grid = dimension_grid(min(largest, plan.width(base.screen)), H)
    sizes = plan.dimensions(base.screen, grid, largest)
    base = replace(base, start=max(sizes))
    return [
        replace(base, n_components=d, rule=rule, penalty=1.0)
        if isinstance(rule, str)
        else replace(base, n_components=d, blend=rule)
        for rule, d in product(plan.space.rules or BLENDS, sizes)
        # LDA has no use for the differences in spread that follow those in mean.
        if rule or d < H or d == sizes[0] or base.kernel != "sir+sir2"
    ]


def _fewer_than_responses(plan: Plan, screen: Screen) -> list[Candidate]:
    """List SIR with a linear rule, for several responses that may share their directions."""
    largest = min(plan.response.n_outputs, plan.response.n_slices) - 1
    sizes = plan.dimensions(screen, range(1, 9), largest) if largest else []
    base = Candidate("moments", "line", screen, 0, 1.0, kernel="sir", shrinkage=0.15)
    return [replace(base, n_components=d, start=largest) for d in sizes]


def _sir_on_all_columns(plan: Plan) -> list[Candidate]:
    """Stand in for ridge where rows and columns are both too many for it."""
    if min(plan.n, plan.most) <= constants.MOST_RIDGE_SIDE or plan.space.names_a_method:
        return []
    rule: Literal["normal", "line"] = "normal" if plan.response.is_classes else "line"
    screen, shrinkage = plan.screen(None), plan.most / (plan.most + plan.n)
    size = min(plan.n_lines(screen), plan.asked or plan.p)
    return [
        Candidate("moments", rule, screen, size, 1.0, kernel="sir", shrinkage=shrinkage, start=size)
    ]
