"""Choose how many directions to keep, and their order, on held-out folds.

Each fold refits the method. Its leading scores then predict the held-out rows' slices by normal
rules from LDA to QDA, so that a direction earns its place by a change in mean or in spread.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.compute.spans import runs
from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, compact
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.ordering.orders import Order
from ordsdr.core.rules.gaussian import GaussianRule, among_all_classes, dimension_grid
from ordsdr.core.selection.folds import make_folds, scoring_limit, thin
from ordsdr.core.selection.holdout import Trial, set_trials
from ordsdr.core.selection.losses import SIGNAL_MARGIN, CVLosses
from ordsdr.core.selection.scorers import LogLossScorer

ScoreMap: TypeAlias = FloatArray | Callable[[Matrix], FloatArray]
"""Directions as rows, or a function from rows to their scores; best first."""
Refit: TypeAlias = Callable[[Sample, int | None], Sequence[ScoreMap]]
Loss: TypeAlias = Callable[[Sample, list[Trial], list[FloatArray]], FloatArray]
"""Each held-out row's loss in nats, from each trial's training and then held-out scores."""

_BLENDS = (0.0, 0.6, 0.95)
_MOST_DIMENSIONS = 64
# With many classes, the dimensions are scored a few at a time, in about this many numbers.
_MOST_LIKELIHOODS = 2**22
# Each refit sees at most this many rows, or this many for each column if that is more.
_MOST_ROWS, _ROWS_A_COLUMN = 20_000, 100
# Each further direction must save this many times log(n) nats.
_PRICE = 0.75
# What a later order must gain over the first, in nats.
_ORDER_PRICE = 1.0
# Methods fitted for one dimension at a time stop after this many that bring nothing.
_PATIENCE = 2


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
    groups: NDArray[Any] | None = None,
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
    trials, scorer = set_trials(folds, codes, scoring_limit(len(codes)))
    limit = max(_MOST_ROWS, _ROWS_A_COLUMN * sample.X.shape[1])
    trials = [replace(t, train=t.train[thin(codes[t.train], limit)[0]]) for t in trials]
    table: CVLosses[tuple[int, int]] = CVLosses(scorer.weights)
    chance = scorer.chance.losses
    if loss is not None:
        nothing = [np.empty((len(trial.train) + len(trial.held_out), 0)) for trial in trials]
        chance = loss(folds.sample, trials, nothing)[None]
    table.add([(0, 0)], chance, chance, [-SIGNAL_MARGIN])

    largest = min(largest, _MOST_DIMENSIONS)
    price = _PRICE * np.log(max(scorer.weights.sum(), 2.0))
    for wanted in [None] if nested else range(1, largest + 1):
        fits = [refit(folds.sample.take(trial.train), wanted) for trial in trials]
        for place, maps in enumerate(zip(*fits, strict=True)):
            pairs = zip(maps, trials, strict=True)
            scores = [
                _scores(own, folds.sample.X, trial, wanted or largest) for own, trial in pairs
            ]
            count = min(part.shape[1] for part in scores)
            dimensions = dimension_grid(count, len(scorer.priors)) if nested else [count]
            if count and (nested or count == wanted):
                if loss is None:
                    losses = _losses(folds.sample, codes, trials, scorer, scores, dimensions)
                else:
                    heads = ([part[:, :d] for part in scores] for d in dimensions)
                    losses = np.array([loss(folds.sample, trials, head) for head in heads])
                penalties = [price * (d - 1) + _ORDER_PRICE * (place > 0) for d in dimensions]
                table.add([(place, d) for d in dimensions], losses, losses, penalties)
        if wanted and wanted >= table.candidates[_pick(table)][1] + _PATIENCE:
            break

    place, dimension = table.candidates[_pick(table)]
    places, sizes = np.array(table.candidates).T
    names = np.array([order if isinstance(order, str) else "custom" for order in orders])
    results = {
        "order": names[places],
        "n_components": sizes,
        "log_loss": table.means(table.losses),
        "std_error": table.gap_errors(table.leader()) / table.sizes.sum(),
    }
    return DimensionChoice(max(dimension, 1), orders[place], dimension > 0, results)


def _pick(table: CVLosses[tuple[int, int]]) -> int:
    """Return the best candidate of the smallest dimension that the leader does not clearly beat."""
    sizes = np.array([dimension for _, dimension in table.candidates])
    return table.smallest(sizes, sizes > 0) if table.leader() else 0


def _scores(own: ScoreMap, X: Matrix, trial: Trial, most: int) -> FloatArray:
    """Return the leading scores of a trial's training rows, and then of its held-out rows."""
    rows = X[np.r_[trial.train, trial.held_out]]
    if callable(own):
        return np.asarray(own(rows), dtype=np.float64)[:, :most]
    return project_rows(rows, rows[0].astype(np.float64), own[:most])


def _losses(
    sample: Sample,
    codes: IntArray,
    trials: list[Trial],
    scorer: LogLossScorer,
    all_scores: list[FloatArray],
    dimensions: list[int],
) -> NDArray[np.float32]:
    """Return each held-out row's log-loss under the best rule for each dimension."""
    fitted, n_classes = [], len(scorer.priors)
    for trial, scores in zip(trials, all_scores, strict=True):
        train, held_out = np.split(scores[:, : dimensions[-1]], [len(trial.train)])
        weights = None if sample.weights is None else sample.weights[trial.train]
        slices = compact(codes[trial.train], n_classes)[1]
        moments = slice_moments(train, slices, len(trial.present), weights)
        scaling = np.diag(1 / np.sqrt(moments.total.diagonal() + 1e-200))
        held_out = (held_out - moments.mean) @ scaling
        moments = shrink(moments.transformed(scaling), 1e-6, 1.0).dense()
        fitted.append(([GaussianRule.of(moments, blend) for blend in _BLENDS], held_out))

    def best(sizes: list[int]) -> NDArray[np.float32]:
        parts = []
        for trial, (rules, held_out) in zip(trials, fitted, strict=True):
            outputs = [
                rule.head(sizes[-1]).nested(held_out[:, : sizes[-1]], sizes) for rule in rules
            ]
            parts.append(among_all_classes(np.vstack(outputs), trial.present, n_classes))
        losses = scorer(np.concatenate(parts, axis=2)).losses.reshape(len(_BLENDS), len(sizes), -1)
        return losses[np.argmin(losses @ scorer.weights, axis=0), np.arange(len(sizes))]

    at_once = _MOST_LIKELIHOODS // (len(_BLENDS) * n_classes * len(scorer.labels))
    return np.vstack([best(dimensions[run]) for run in runs(0, len(dimensions), at_once)])
