"""What the held-out rows of a search say about its choice, and about each column.

A column's importance is the rise in held-out loss when it is shuffled. No model is refitted for it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.heldout.metrics import Predictions
from ordsdr.core.heldout.scorecard import ALL_COLUMNS, LINEAR, Scorecard
from ordsdr.core.memory import runs
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.rules.spline import Spline
from ordsdr.core.search import constants
from ordsdr.core.search.choice import Choice, weigh
from ordsdr.core.search.final import Weighted, merge_lines
from ordsdr.core.search.response import Targets
from ordsdr.core.search.training import select
from ordsdr.core.search.trials import Entry, Fold, Trials

OWN = "own"

# Beyond this gain over chance, in nats, the luck of the choice no longer shows in the figures.
_MOST_LUCK = 10.0
_MOST_NUMBERS = 2**21


@dataclass(frozen=True)
class Evidence:
    """The rows that judged a search, and what it predicted for them. No model file holds this.

    ``rows`` are the judged ones and ``gross_rows`` those left out of the fit, as places in the
    sample that was given.
    """

    card: Scorecard
    predictions: Predictions
    rows: IntArray
    gross_rows: IntArray


Chooser: TypeAlias = Callable[[Sequence[Entry], Trials, FloatArray | None], FloatArray]
"""Gives each entry its part in a prediction, as held-out rows of some weights decide it."""


def held_out_outputs(trials: Trials, choice: Choice) -> dict[str, NDArray[np.float32]]:
    """Predict the held-out rows by choices that did not see them: the model's, and its rivals'.

    Each part of the rows gets the choice that the other parts make. But their models were fitted
    to this part, so luck that runs through all the rows still helps: a column that is lucky in one
    fold is lucky in every fold. That is worth a few nats. Where the gain over chance is no larger,
    each fold's choice is made again inside its own training rows, as in nested cross-validation.
    """
    tried = [own for own in trials.entries if own.preparation == choice.entries[0].preparation]
    whole = [own for own in tried if own.candidate.screen.count is None]
    contests: dict[str, tuple[Sequence[Entry], Chooser]] = {
        OWN: (choice.entries, partial(weigh, choice.plan)),
        ALL_COLUMNS: (whole, _best),
        LINEAR: ([own for own in whole if own.candidate.is_linear], _best),
    }
    contests = {name: own for name, own in contests.items() if own[0]}
    outputs = {name: np.zeros_like(tried[0].outputs) for name in contests}
    finalists, card = {own.candidate for own in tried if own.candidate.is_line}, trials.card
    for name, (entries, chooser) in contests.items():
        for rows, others in card.parts:
            for entry, weight in zip(entries, chooser(entries, trials, others), strict=True):
                if weight:
                    outputs[name][:, rows] += weight * entry.outputs[:, rows]
                    finalists.add(entry.candidate)
    if card.gain(card.predictions(outputs[OWN])) >= _MOST_LUCK or len(trials.splits) == 1:
        return outputs

    for k, split in enumerate(trials.splits):
        try:
            inner = trials.within(split)
        except ValueError:  # so few rows cannot be split again
            continue
        inner.run(
            tried[0].preparation, [own.candidate for own in tried if own.candidate in finalists]
        )
        again, rows = {own.candidate: own for own in inner.entries}, card.fold == k
        for name, (entries, chooser) in contests.items():
            pairs = [(own, again[own.candidate]) for own in entries if own.candidate in again]
            weights = chooser([own for _, own in pairs], inner, None)
            outputs[name][:, rows] = sum(
                weight * own.scale / outer.scale * outer.outputs[:, rows]
                for (outer, own), weight in zip(pairs, weights, strict=True)
                if weight
            )
    return outputs


def _best(entries: Sequence[Entry], trials: Trials, row_weights: FloatArray | None) -> FloatArray:
    return 1.0 * (np.arange(len(entries)) == trials.table(entries, row_weights).costs[1:].argmin())


def candidate_table(choice: Choice, trials: Trials, targets: Targets) -> dict[str, NDArray[Any]]:
    """Tabulate the candidates and their held-out losses."""
    table, names = trials.table(choice.entries), trials.preparations.names
    candidates = [entry.candidate for entry in choice.entries]
    reported = table.means(table.reported)
    columns: dict[str, Any] = {
        "preparation": [names[entry.preparation] for entry in choice.entries],
        "screening": [choice.plan.width(own.screen) for own in candidates],
        "screened_by": [
            "none" if own.screen.count is None else own.screen.by for own in candidates
        ],
        "method": [own.method for own in candidates],
        "shrinkage": [round(own.shrinkage, 6) for own in candidates],
        "kernel": [own.kernel for own in candidates],
        "order": [own.order if isinstance(own.order, str) else "custom" for own in candidates],
        "n_components": [own.n_components for own in candidates],
        "rule": [own.rule_name for own in candidates],
        "blend": [own.blend if own.rule == "normal" else np.nan for own in candidates],
        "penalty": [own.penalty or np.nan for own in candidates],
    }
    if targets.values is None:
        columns |= {"log_loss": table.means(table.losses)[1:], "error": reported[1:]}
    else:
        del columns["blend"], columns["kernel"], columns["order"]
        mse = reported[1:] * np.mean(targets.units[1] ** 2)
        columns |= {"mse": mse, "r2": 1 - reported[1:] / max(reported[0], 1e-300)}
    columns |= {"cost": table.costs[1:] - table.costs[1:].min(), "weight": choice.weights}
    return {name: np.asarray(values) for name, values in columns.items()}


def permutation_importance(trials: Trials, choice: Choice, n_sources: int) -> FloatArray:
    """Return the rise in held-out loss for each of the user's columns; a factor is one column."""
    rises, response = np.zeros(n_sources), trials.response
    folds = trials.folds(choice.members[0][0].preparation)
    for k, (fold, split) in enumerate(zip(folds, trials.splits, strict=True)):
        members = merge_lines([(own.models[k], w) for own, w in choice.members], fold.training)
        held = response.take(split.held_out)
        # Plain rules can afford many rows, and few rows are shuffled several times over.
        cost = sum(_work_a_row(own.rule) for own, _ in members)
        count = np.clip(constants.IMPORTANCE_WORK // (n_sources * cost), 300, 3000) // len(folds)
        rows, part = held.thinned(count)
        again = np.tile(np.arange(len(rows)), min(count // len(rows), 20) or 1)
        rows, part = rows[again], part.take(again)
        weights = split.weights[rows] * part.counts / held.counts[rows]
        weights *= split.weights.sum() / weights.sum()
        codes = fold.present.searchsorted(response.codes[split.held_out[rows]])
        if part.numbers is None:
            loss = partial(_log_loss, codes, np.log(fold.training.counts)[:, None], weights)
        else:
            loss = partial(_squared_error, part.numbers.T, weights)
        rises += _fold_rises(fold, rows, members, loss, n_sources)
    return rises


def _work_a_row(rule: Rule) -> int:
    return constants.SEARCH_CENTRES if isinstance(rule, Matern | Ramps | Spline) else 20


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
