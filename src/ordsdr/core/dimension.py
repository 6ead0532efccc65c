"""Choose how many directions a named method keeps, and their order, on held-out folds.

Each fold refits the method. Its leading scores then predict the held-out rows' slices by normal
rules from LDA to QDA, so that a direction earns its place by a change in mean or in spread.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.coordinates.sliced_data import SlicedData, read_rows
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, compact, strata_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.heldout.folds import HeldOutSplit, make_folds, scoring_limit, thin, usable_splits
from ordsdr.core.heldout.losses import CVLosses
from ordsdr.core.heldout.scorecard import Scorecard
from ordsdr.core.heldout.scorers import Scorer
from ordsdr.core.linalg.local_linear import local_linear, reference_bandwidth
from ordsdr.core.memory import runs
from ordsdr.core.methods.local import local_weights
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.pipeline import Settings, reduce, regularize
from ordsdr.core.rules.gaussian import BLENDS, GaussianRule, among_all_classes, dimension_grid

ScoreMap: TypeAlias = FloatArray | Callable[[Matrix], FloatArray]
"""Directions as rows, or a function from rows to their scores; best first."""
Refit: TypeAlias = Callable[[Sample, int | None], Sequence[ScoreMap]]
Loss: TypeAlias = Callable[[Sample, list[HeldOutSplit], list[FloatArray]], FloatArray]
"""Each held-out row's loss in nats, from each trial's training and then held-out scores."""

_MOST_DIMENSIONS = 64
# With many classes, the dimensions are scored a few at a time, in about this many numbers.
_MOST_LIKELIHOODS = 2**22
# Each refit sees at most this many rows, or this many for each column if that is more.
_MOST_ROWS, _ROWS_A_COLUMN = 20_000, 100
# Each further direction must save this many times log(n) nats.
_PRICE = 0.75
# The best of all the dimensions must beat ignoring X by this many nats to be a signal.
_SIGNAL_MARGIN = 4.0
# What a later order must gain over the first, in nats.
_ORDER_PRICE = 1.0
# Methods fitted for one dimension at a time stop after this many that bring nothing.
_PATIENCE = 2

_WIDTHS = (0.5, 1.0, 2.0)
# Errors below this share of the variance of y are the smoother's own, and tell nothing.
_LEAST_ERROR = 2e-3

# The dimension is chosen on at most this many rows; local fits cost far more for each.
_MOST_SUBSPACE_ROWS, _MOST_LOCAL_ROWS = 20_000, 3000


@dataclass(frozen=True)
class DimensionChoice:
    """The outcome of :func:`choose_dimension`.

    Attributes
    ----------
    n_components : int
        The smallest dimension that does about as well as the best; 1 if there is no signal.
    order : str or callable
        The order that goes with it.
    has_signal : bool
        Whether any directions predicted held-out slices better than their shares alone do.
    results : dict of ndarray
        Columns ``order``, ``n_components`` (0 for no direction at all), ``log_loss`` (the mean a
        row) and ``std_error`` (of its gap from the lowest).
    """

    n_components: int
    order: Order
    has_signal: bool
    results: dict[str, NDArray[Any]]


def choose_dimension(
    sample: Sample,
    refit: Refit,
    *,
    orders: Sequence[Order] = ("auto",),
    largest: int = _MOST_DIMENSIONS,
    nested: bool = True,
    groups: IntArray | None = None,
    loss: Loss | None = None,
) -> DimensionChoice:
    """Choose the dimension and the order together.

    Parameters
    ----------
    sample : Sample
        All the rows.
    refit : callable
        ``refit(train, d)`` fits the method to a sample and returns, for each of ``orders``, its
        directions as rows, best first, or a function from rows to their scores. ``d`` is None if
        ``nested``, and else the dimension.
    orders : sequence
        The orders on offer; earlier ones win ties.
    largest : int
        The most directions worth trying.
    nested : bool
        Whether the leading directions of one fit serve every dimension.
    groups : ndarray of shape (n_rows,), optional
        Rows of one group are held out together.
    loss : callable, optional
        Scores in place of the normal rules. Scores without columns stand for no direction.
    """
    folds = make_folds(sample, groups=groups)
    codes = slice_sample(folds.sample, SlicePlan())[1].astype(np.intp)
    trials = usable_splits(folds, scoring_limit(len(codes)), codes)
    card = Scorecard(folds, trials, codes)
    scorer = card.scorer
    limit = max(_MOST_ROWS, _ROWS_A_COLUMN * sample.X.shape[1])
    trials = [replace(t, train=t.train[thin(codes[t.train], limit)[0]]) for t in trials]
    table: CVLosses[tuple[int, int]] = CVLosses(scorer.weights, card.units)
    chance = scorer.chance.losses
    if loss is not None:
        nothing = [np.empty((len(trial.train) + len(trial.held_out), 0)) for trial in trials]
        chance = loss(folds.sample, trials, nothing)[None]
    table.add([(0, 0)], chance, [-_SIGNAL_MARGIN])

    largest = min(largest, _MOST_DIMENSIONS)
    price = _PRICE * np.log(max(scorer.weights.sum(), 2.0))
    for wanted in [None] if nested else range(1, largest + 1):
        fits = [refit(folds.sample.take(trial.train), wanted) for trial in trials]
        for place, maps in enumerate(zip(*fits, strict=True)):
            pairs = zip(maps, trials, strict=True)
            most = wanted or largest
            scores = [_scores(own, folds.sample.X, trial, most) for own, trial in pairs]
            count = min(part.shape[1] for part in scores)
            dimensions = dimension_grid(count, len(card.priors)) if nested else [count]
            if count and (nested or count == wanted):
                if loss is None:
                    losses = _losses(folds.sample, codes, trials, scorer, scores, dimensions)
                else:
                    heads = ([part[:, :d] for part in scores] for d in dimensions)
                    losses = np.array([loss(folds.sample, trials, head) for head in heads])
                penalties = [price * (d - 1) + _ORDER_PRICE * (place > 0) for d in dimensions]
                table.add([(place, d) for d in dimensions], losses, penalties)
        if wanted and wanted >= table.candidates[_pick(table)][1] + _PATIENCE:
            break

    place, dimension = table.candidates[_pick(table)]
    places, sizes = np.array(table.candidates).T
    names = np.array([order if isinstance(order, str) else "custom" for order in orders])
    results = {
        "order": names[places],
        "n_components": sizes,
        "log_loss": table.losses.sum(axis=1) / table.sizes.sum(),
        "std_error": table.gap_errors(table.leader()) / table.sizes.sum(),
    }
    return DimensionChoice(max(dimension, 1), orders[place], dimension > 0, results)


def _pick(table: CVLosses[tuple[int, int]]) -> int:
    """Return the best candidate of the smallest dimension that the leader does not clearly beat."""
    sizes = np.array([dimension for _, dimension in table.candidates])
    return table.smallest(sizes, sizes > 0) if table.leader() else 0


def _scores(own: ScoreMap, X: Matrix, trial: HeldOutSplit, most: int) -> FloatArray:
    """Return the leading scores of a trial's training rows, and then of its held-out rows."""
    rows = X[np.r_[trial.train, trial.held_out]]
    if callable(own):
        return np.asarray(own(rows), dtype=np.float64)[:, :most]
    return project_rows(rows, rows[0].astype(np.float64), own[:most])


def _losses(
    sample: Sample,
    codes: IntArray,
    trials: list[HeldOutSplit],
    scorer: Scorer,
    all_scores: list[FloatArray],
    dimensions: list[int],
) -> NDArray[np.float32]:
    """Return each held-out row's log-loss under the best rule for each dimension."""
    fitted, n_classes = [], int(codes.max()) + 1
    for trial, scores in zip(trials, all_scores, strict=True):
        train, held_out = np.split(scores[:, : dimensions[-1]], [len(trial.train)])
        weights = None if sample.weights is None else sample.weights[trial.train]
        present, slices = compact(codes[trial.train], n_classes)
        moments = slice_moments(train, slices, len(present), weights)
        scaling = np.diag(1 / np.sqrt(moments.total.diagonal() + 1e-200))
        held_out = (held_out - moments.mean) @ scaling
        moments = shrink(moments.transformed(scaling), 1e-6, 1.0).dense()
        fitted.append(([GaussianRule.of(moments, blend) for blend in BLENDS], held_out, present))

    def best(sizes: list[int]) -> NDArray[np.float32]:
        parts = []
        for rules, held_out, present in fitted:
            leading = held_out[:, : sizes[-1]]
            outputs = [rule.head(sizes[-1]).nested(leading, sizes) for rule in rules]
            parts.append(among_all_classes(np.vstack(outputs), present, n_classes))
        losses = scorer(np.concatenate(parts, axis=2)).losses.reshape(len(BLENDS), len(sizes), -1)
        return losses[np.argmin(losses @ scorer.weights, axis=0), np.arange(len(sizes))]

    at_once = _MOST_LIKELIHOODS // (len(BLENDS) * n_classes * len(scorer.weights))
    return np.vstack([best(dimensions[run]) for run in runs(0, len(dimensions), at_once)])


def local_loss(sample: Sample, trials: list[HeldOutSplit], scores: list[FloatArray]) -> FloatArray:
    """Return each held-out row's normal log-loss for standardised y, at the best bandwidth."""
    weights = local_weights(sample)
    y = sample.y - np.average(sample.y, weights=weights)
    y /= np.abs(y).max()
    y /= np.sqrt(np.average(y * y, weights=weights))
    fitted = [
        _predict(own, y[trial.train], weights[trial.train])
        for trial, own in zip(trials, scores, strict=True)
    ]
    held_out = np.concatenate([trial.held_out for trial in trials])
    errors = (y[held_out] - np.hstack(fitted)) ** 2 + _LEAST_ERROR
    variances = np.average(errors, weights=weights[held_out], axis=1)
    return (np.log(2 * np.pi * variances.min()) + errors[variances.argmin()] / variances.min()) / 2


def _predict(scores: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Predict the rows after the first ``len(y)`` from those, once for each bandwidth."""
    n, d = len(y), scores.shape[1]
    bandwidths = reference_bandwidth(d, weights.sum()) * np.array(_WIDTHS if d else _WIDTHS[:1])
    return np.array([local_linear(scores[:n], y, weights, scores[n:], h)[0] for h in bandwidths])


def choose_subspace(
    data: SlicedData, settings: Settings, groups: IntArray | None, limit: int | None = None
) -> DimensionChoice:
    """Fit one dimension after another on held-out folds, up to ``limit``, while they help."""
    sample, method = data.rows()[0], settings.method
    working = regularize(data, method, settings.shrinkage).working
    largest, is_local = working.moments.n_features, method.chooses_by == "local fits"
    if len(sample.y) > (most := _MOST_LOCAL_ROWS if is_local else _MOST_SUBSPACE_ROWS):
        mixture = np.random.default_rng(0).normal(size=(1, largest))
        keys = project_rows(sample.X, working.mean, working.to_columns(mixture))[:, 0]
        ranked = np.lexsort((keys, sample.y))  # so that the order of the rows plays no part
        rows = ranked[thin(strata_of(sample)[ranked], most)[0]]
        sample, groups = sample.take(rows), None if groups is None else groups[rows]

    def refit(train: Sample, dimension: int | None) -> list[FloatArray]:
        rough = replace(settings, method=method.at(dimension, rough=True))
        return [reduce(read_rows(train, settings.slices), rough).directions]

    loss = local_loss if is_local and sample.labels is None else None
    orders, largest = (settings.order,), limit or largest
    return choose_dimension(
        sample, refit, orders=orders, largest=largest, nested=False, groups=groups, loss=loss
    )
