"""How much held-out loss rises when a column is shuffled. No model is refitted for it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import RampedRows
from ordsdr.core.memory import runs
from ordsdr.core.parallel import side_by_side
from ordsdr.core.rules.affine import Affine
from ordsdr.core.search import constants
from ordsdr.core.search.choice import Choice
from ordsdr.core.search.final import Weighted, merge_lines
from ordsdr.core.search.training import select
from ordsdr.core.search.trials import Fold, Trials

_MOST_NUMBERS = 2**21


def permutation_importance(trials: Trials, choice: Choice, n_sources: int) -> FloatArray:
    """Return the rise in held-out loss for each of the user's columns; a factor is one column."""
    folds, response = trials.folds(choice.members[0][0].preparation), trials.response

    def rises(k: int) -> FloatArray:
        fold, split = folds[k], trials.splits[k]
        members = merge_lines([(own.models[k], w) for own, w in choice.members], fold.training)
        held = response.take(split.held_out)
        # Plain rules can afford many rows, and few rows are shuffled several times over.
        cost = sum(20 if isinstance(own.rule, Affine) else 200 for own, _ in members)
        count = np.clip(constants.IMPORTANCE_WORK // (n_sources * cost), 300, 3000) // len(folds)
        rows, part = held.thinned(count)
        again = np.tile(np.arange(len(rows)), min(count // len(rows), 20) or 1)
        rows, part = rows[again], part.take(again)
        weights = split.weights[rows] * part.counts / held.counts[rows]
        weights *= split.weights.sum() / weights.sum()
        if part.numbers is None:
            classes = response.codes[split.held_out[rows]]
            is_known = np.isin(classes, fold.present)  # no column helps with a class never seen
            codes, weights = fold.present.searchsorted(classes) * is_known, weights * is_known
            loss = partial(_log_loss, codes, np.log(fold.training.counts)[:, None], weights)
        else:
            loss = partial(_squared_error, part.numbers.T, weights)
        return _fold_rises(fold, rows, members, loss, n_sources)

    return np.sum(side_by_side(rises, range(len(folds)), folds[0].training.is_large), axis=0)


def _squared_error(truth: FloatArray, weights: FloatArray, outputs: FloatArray) -> FloatArray:
    return np.square(outputs - truth).sum(axis=-2) @ weights


def _log_loss(
    codes: IntArray, levels: FloatArray, weights: FloatArray, outputs: FloatArray
) -> FloatArray:
    chances = softmax(outputs + levels, axis=-2)[..., codes, np.arange(len(codes))]
    return -np.log(chances + 1e-3) @ weights


def _fold_rises(
    fold: Fold,
    rows: IntArray,
    members: Weighted,
    loss: Callable[[FloatArray], FloatArray],
    n_sources: int,
) -> FloatArray:
    if any(fold.training.bends(model.columns) for model, _ in members):
        ramps = fold.training.ramps  # which are shuffled along with their columns
        sources = np.r_[fold.sources, fold.sources[ramps.sources]]
        fold = Fold(fold.training.bent, RampedRows(fold.held_out, ramps), sources, fold.present)
    X, order = fold.held_out[rows], np.random.default_rng(0).permutation(len(rows))
    shuffled = np.roll(order, 1)[order.argsort()]
    every = np.arange(len(fold.sources))
    scores = [fold.training.scores(X, model.columns, model.directions) for model, _ in members]
    before = [w * model.rule(own).T for (model, w), own in zip(members, scores, strict=True)]
    base, rises = np.sum(before, axis=0), np.zeros(n_sources)
    used = np.unique(np.concatenate([fold.sources[model.columns] for model, _ in members]))
    width = max(len(base), *(own.shape[1] for own in scores))
    for run in runs(0, len(used), _MOST_NUMBERS // (len(rows) * width)):
        sources = used[run]
        outputs = np.repeat(base[None], len(sources), axis=0)
        for (model, weight), own, old in zip(members, scores, before, strict=True):
            columns = every[model.columns]
            inside = np.flatnonzero(np.isin(fold.sources[columns], sources))
            if not len(inside):
                continue
            places, owners = np.unique(
                sources.searchsorted(fold.sources[columns[inside]]), return_inverse=True
            )
            values = np.asarray(select(X, columns[inside]), dtype=np.float64)
            moves = (values[shuffled] - values).T[:, :, None] * model.directions.T[inside, None]
            together = sparse.csr_array((np.ones(len(inside)), (owners, np.arange(len(inside)))))
            moved = (together @ moves.reshape(len(inside), -1)).reshape(-1, *own.shape) + own
            new = model.rule(moved.reshape(-1, own.shape[1])).reshape(len(places), len(rows), -1)
            outputs[places] += weight * new.transpose(0, 2, 1) - old
        rises[sources] = loss(outputs) - loss(base)
    return rises
