"""The candidates beyond ridge and the moment methods, and the fits of metrics and columns."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.rules.affine import Affine
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import affine_rules, learn_metric, learn_scales, smooth_rule
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered


def scouts(plan: Plan) -> list[Candidate]:
    """List the cheapest curves, by which two preparations can be compared."""
    if (screen := _widest(plan)) is None:
        return []
    width = plan.width(screen)
    if plan.response.is_classes and (plan.asked or 2) <= constants.INDEX_DIMENSIONS[0]:
        return _networks(screen, [min(plan.asked or 2, width)])
    return [Candidate("metric", "spline", screen, min(plan.asked or width, width))]


def curves(plan: Plan, best: Candidate) -> list[Candidate]:
    """List the curves, given the ``best`` candidate so far."""
    if (screen := _widest(plan)) is None:
        return []
    found = _metrics(plan, screen) + _columns(plan, screen) + _indices(plan, screen)
    # Ridge says nothing of numbers' spreads, but the moment methods show whether classes' matter.
    if not plan.response.is_classes or (best.screen.by == "spread" and not plan.space.averages):
        found += [own for narrow in plan.curved_screens()[1:2] for own in _indices(plan, narrow)]
    return [own for own in found if plan.is_allowed(own)]


def sequels(ranked: list[Candidate]) -> list[Candidate]:
    """List each network at the penalty after its best one; ``ranked`` has the best first."""
    leaders: dict[Candidate, float] = {}
    for own in ranked:
        if own.rule == "network":
            leaders.setdefault(replace(own, penalty=0.0), own.penalty)
    lighter = dict(pairwise(constants.NETWORK_PENALTIES))
    return [replace(own, penalty=lighter[a]) for own, a in leaders.items() if a in lighter]


def _widest(plan: Plan) -> Screen | None:
    """Return the screen for curves, if the user's choices and the data leave room for any."""
    if plan.space.names_a_method or plan.lists_genes or not plan.is_curved:
        return None
    screen = plan.curved_screens()[0]
    return screen if plan.width(screen) <= plan.room else None


def _metrics(plan: Plan, screen: Screen) -> list[Candidate]:
    """List smooth rules of the learned metric, or of its leading axes."""
    space, width, is_classes = plan.space, plan.width(screen), plan.response.is_classes
    if space.averages:
        sizes = [width]
    elif is_classes and plan.asked in (1, 2):  # the network does better, and sooner
        sizes = []
    else:
        grid = [d for d in dimension_grid(width, 0) if d in (2, 4, width) or d > 7]
        sizes = plan.dimensions(screen, grid, width)
    found = [Candidate("metric", "spline", screen, d) for d in sizes]
    if is_classes and space.n_components == "auto" and width > 4 and not space.screens:
        # A winding boundary in two columns is lost among idle ones, but a screen finds them.
        found.append(Candidate("metric", "spline", plan.screen(2), min(2, plan.most)))
    if space.max_features and not space.screens:
        for short in plan.screens("slope", min(plan.most, constants.MOST_INDEX_COLUMNS)):
            size = min(plan.width(short), plan.asked or plan.p)
            found.append(Candidate("metric", "spline", short, size))
    return found


def _columns(plan: Plan, screen: Screen) -> list[Candidate]:
    """List the rules that take the columns as they are."""
    found, penalties, width = [], constants.LOGISTIC_PENALTIES, plan.width(screen)
    if plan.response.is_classes:
        size = plan.n_lines(screen)
        found += [Candidate("columns", "logistic", screen, size, own) for own in penalties]
    if plan.space.averages:
        found += [Candidate("columns", "additive", screen, width, own) for own in penalties]
        found.append(Candidate("columns", "spline", screen, width))
    return found


def _indices(plan: Plan, screen: Screen) -> list[Candidate]:
    """List refined directions in each small dimension."""
    grid, width, asked = constants.INDEX_DIMENSIONS, plan.width(screen), plan.asked
    most = grid[0] + 2  # two spare directions keep a weak one from being missed
    sizes = plan.dimensions(screen, grid, min(most, max(plan.n // 10, asked or 2)))
    if not plan.response.is_classes:
        start = min(max(sizes) + 2 * bool(asked), width, most)
        pairs = product(sizes, constants.SMOOTHINGS)
        return [Candidate("index", "spline", screen, d, a, start=start) for d, a in pairs]
    if asked:
        return _networks(screen, sizes)
    if plan.space.averages:
        return _networks(screen, (min(d, width) for d in constants.NETWORK_DIMENSIONS), width)
    # A plane is easily missed, so it is sought from both the moments and the metric.
    return _networks(screen, {2} & set(sizes)) + _networks(screen, sizes, width)


def _networks(screen: Screen, sizes: Iterable[int], start: int = 0) -> list[Candidate]:
    """List networks at the two heaviest penalties; ``sequels`` goes on from there."""
    pairs = product(sizes, constants.NETWORK_PENALTIES[:2])
    return [Candidate("index", "network", screen, d, a, start=start) for d, a in pairs]


@remembered
def metric_axes(training: Training, screen: Screen) -> FloatArray:
    """Return the learned metric as directions in the block, by how much the fit varies on each."""
    block = training.block(screen)
    stretch = learn_metric(block.rows, block.response)
    scores = evenly_spaced(block.rows, 2 * constants.CURVE_ROWS) @ stretch
    return signed(np.linalg.eigh(scores.T @ scores)[1].T[::-1] @ stretch)


def fit_metric(training: Training, own: Candidate) -> Model:
    """Fit the smooth rule to the leading axes of the metric."""
    block, axes = training.block(own.screen), metric_axes(training, own.screen)[: own.n_components]
    scale, rule = smooth_rule(block.rows @ axes.T, block.response, training.final)
    return Model(block.columns, axes * (scale * block.factors), rule)


@remembered
def _ramps(training: Training, screen: Screen) -> tuple[Ramps, FloatArray]:
    rows = training.block(screen).rows
    count = np.clip(constants.ALL_RAMPS // rows.shape[1], 2, constants.RAMPS)
    ramps = Ramps.spanning(rows, count)
    return ramps, ramps.features(rows)


@remembered
def _path(training: Training, screen: Screen, additive: bool) -> dict[float, Affine]:
    block, penalties = training.block(screen), constants.LOGISTIC_PENALTIES
    features = _ramps(training, screen)[1] if additive else block.rows
    return dict(zip(penalties, affine_rules(features, block.response, penalties), strict=True))


def fit_columns(training: Training, own: Candidate) -> Model:
    """Fit a rule to every column that passes the screen."""
    block = training.block(own.screen)
    if own.rule == "logistic":
        line = _path(training, own.screen, False)[own.penalty]
        assert line.coefficients is not None
        return Model(block.columns, line.coefficients.T * block.factors, Affine(line.intercept))
    ramps, features = _ramps(training, own.screen)
    if own.rule == "additive":
        ramps = replace(ramps, rule=_path(training, own.screen, True)[own.penalty])
    else:
        stretch = learn_scales(features, block.response, ramps.sources)
        scale, rule = smooth_rule(features * stretch, block.response, training.final)
        ramps = replace(ramps, heights=ramps.heights * stretch * scale, rule=rule)
    return Model(block.columns, np.diag(block.factors), ramps)
