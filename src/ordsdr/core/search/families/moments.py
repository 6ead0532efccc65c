"""Directions of a named method, straight from the pipeline, and a rule of their leading scores."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ordsdr.core.coordinates.basis import column_factors
from ordsdr.core.coordinates.sliced_data import SlicedData, read_slices
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.eigen import signed
from ordsdr.core.methods.inverse.solvers import CLASSICAL, MEANS_THEN_SPREADS
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, reduce
from ordsdr.core.rules.affine import LogLoss, least_squares_path, likelihood_path
from ordsdr.core.rules.gaussian import BLENDS, GaussianRule, dimension_grid
from ordsdr.core.rules.held import Held, box_around
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.smooth import smooth_rule
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, remembered, select

KERNELS = {"sir+sir2": MEANS_THEN_SPREADS, **CLASSICAL}

_SHRINKAGES = (0.75, 0.15, 0.001)  # the paper's designs need all of them


@dataclass(frozen=True)
class Moments(Candidate):
    """A moment method with ``kernel``, ``shrinkage`` and ``order`` as in the named estimators.

    A normal rule has a ``blend`` from 0 (LDA) to 1 (QDA). In a fold, the directions are cut from a
    list of the ``most`` that any such candidate has.
    """

    kernel: str
    shrinkage: float
    order: Order = "eigenvalue"
    blend: float = np.nan
    most: int = 0

    method = "moments"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        space, found = plan.space, _sir_on_all_columns(plan)
        if not plan.response.is_classes:  # several responses may share their directions
            most = min(plan.response.n_outputs, plan.response.n_slices) - 1
            sizes = plan.dimensions(best, range(1, 9), most) if most else []
            return [cls(best, d, "line", "sir", 0.15, most=most) for d in sizes] + found
        if plan.lists_genes:  # ridge serves, unless fewer directions than LDA's are wanted
            screens = [] if space.averages else plan.screens(plan.by_mean, min(plan.most, plan.n))
            bases = [cls(own, 0, "lda", "sir", 0.5) for own in screens]
            return [own for base in bases for own in base._with_rules(plan) if own.is_linear]
        widest, *narrow = plan.curved_screens()
        shrinkages = space.shrinkages or _SHRINKAGES[: 3 if plan.is_curved else 2]
        pairs = list(product([widest, *narrow] if space.screens else [widest], shrinkages))
        # Where spreads cannot be seen the method is SIR, which an average already has from ridge.
        if _sees_spreads(plan, best) or not space.averages:
            narrow.insert(0, best)
        pairs += product(narrow, space.shrinkages or _SHRINKAGES[1:2])
        for (screen, a), order in product(dict.fromkeys(pairs), space.orders or ["eigenvalue"]):
            for kernel in space.kernels or ["sir+sir2" if _sees_spreads(plan, screen) else "sir"]:
                found += cls(screen, 0, "lda", kernel, a, order)._with_rules(plan)
        return found

    def variations(self, plan: Plan) -> list[Candidate]:
        """If this quadratic rule leads, list DR, which can put a spread before every mean."""
        space = plan.space
        if not self.blend > 0 or space.kernels:
            return []
        settings = product(space.shrinkages or _SHRINKAGES, space.orders or ["auto"])
        bases = [replace(self, kernel="dr", shrinkage=a, order=order) for a, order in settings]
        return [own for base in bases for own in base._with_rules(plan) if not own.is_linear]

    def _with_rules(self, plan: Plan) -> list[Candidate]:
        """Give the method each rule, in each dimension."""
        H = plan.response.n_slices
        largest = H - 1 if self.kernel == "sir" else plan.p
        grid = dimension_grid(min(largest, plan.width(self.screen)), H)
        sizes = plan.dimensions(self.screen, grid, largest)
        base, names = replace(self, most=max(sizes)), {0.0: "lda", 1.0: "qda"}
        return [
            replace(base, n_components=d, rule=rule)
            if isinstance(rule, str)
            else replace(base, n_components=d, rule=names.get(rule, "blend"), blend=rule)
            for rule, d in product(plan.space.rules or BLENDS, sizes)
            # LDA has no use for the differences in spread that follow those in mean.
            if rule or d < H or d == sizes[0] or self.kernel != "sir+sir2"
        ]

    def fit(self, training: Training) -> Model:
        found = _reduction(training, self.screen, self.kernel, self.shrinkage, self.order)
        whole = self if training.final else replace(self, n_components=self.most)
        longer = _leading(training, replace(whole, rule="lda", blend=0.0))
        directions, columns = longer[: self.n_components], training.columns(self.screen)
        ranking = found.ranking.head(len(directions)) if training.final else None
        if not np.isnan(self.blend):
            normal = _normal_rule(training, whole).head(len(directions))
            rule = Held.of_normal(normal) if training.final and self.blend else normal
            return Model(columns, directions, rule, ranking, longer)
        rows, response = training.response.thinned(constants.FINAL_ROWS)
        scores, weights = training.scores(training.X[rows], columns, directions), response.weights
        if self.rule == "spline":
            scale, smooth = smooth_rule(scores, response, training.final)
            return Model(
                columns,
                directions * scale,
                Held(smooth, *box_around(scores * scale), True),
                ranking,
            )
        if response.numbers is None:
            (line,) = likelihood_path(scores, LogLoss(response.codes, weights), [1.0])
        else:
            (line,) = least_squares_path(scores, response.numbers, weights, [1.0])
        return Model(columns, directions, line, ranking)


def _sees_spreads(plan: Plan, screen: Screen) -> bool:
    return plan.is_curved and plan.width(screen) <= constants.MOST_CURVED_COLUMNS


def _sir_on_all_columns(plan: Plan) -> list[Candidate]:
    """Stand in for ridge where rows and columns are both too many for it."""
    if min(plan.n, plan.most) <= constants.MOST_RIDGE_SIDE or plan.space.names_a_method:
        return []
    rule, blend = ("lda", 0.0) if plan.response.is_classes else ("line", np.nan)
    screen, shrinkage = plan.screen(None), plan.most / (plan.most + plan.n)
    size = min(plan.n_lines(screen), plan.asked or plan.p)
    return [Moments(screen, size, rule, "sir", shrinkage, blend=blend, most=size)]


def slices_of(X: Matrix, response: Response) -> SlicedData:
    """Take the moments of each class or slice."""
    weights = None if (response.counts == 1).all() else response.counts
    labels, codes = np.arange(response.n_slices), response.codes
    return read_slices(Sample(X, codes, labels, weights), Slicing(labels, None, codes[0]), codes)


def reduce_slices(data: SlicedData, kernel: str, shrinkage: float, order: Order) -> Reduction:
    """Run the pipeline."""
    # Exactly 0 may leave nothing to invert, and exactly 1 no differences in spread to order by.
    shrinkage = min(max(shrinkage, 1e-9), 1 - 1e-4)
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
def _leading(training: Training, whole: Moments) -> FloatArray:
    """Return the leading directions, as one array for every rule and dimension."""
    found = _reduction(training, whole.screen, whole.kernel, whole.shrinkage, whole.order)
    return found.leading(whole.n_components)


@remembered
def _normal_rule(training: Training, whole: Moments) -> GaussianRule:
    """Fit the rule of the scores of many directions; its leading part serves any fewer."""
    found = _reduction(training, whole.screen, whole.kernel, whole.shrinkage, whole.order)
    directions = _leading(training, replace(whole, rule="lda", blend=0.0))
    data = _sliced(training, whole.screen)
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


def moment_directions(training: Training, screen: Screen, order: str = "auto") -> FloatArray:
    """Return SIR's and SIR-II's directions in the block, as a start for other families."""
    block = training.block(screen)
    shrinkage = min(0.8, 0.05 + 2 * len(block.columns) / len(block.rows))
    data = slices_of(block.rows, block.response)
    return signed(reduce_slices(data, "sir+sir2", shrinkage, order).directions)


def uncorrelated(directions: FloatArray, covariance: FloatArray, count: int) -> FloatArray:
    """Return what is new in the first ``count`` directions that are at least a quarter new."""
    kept = np.empty((0, len(covariance)))
    for direction in directions:
        rest = direction - (kept @ covariance @ direction) @ kept
        variance = rest @ covariance @ rest
        if variance > direction @ covariance @ direction / 4 + 1e-12 * rest @ rest:
            kept = np.vstack([kept, rest / np.sqrt(variance)])
        if len(kept) == count:
            break
    return kept
