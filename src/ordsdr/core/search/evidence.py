"""What the held-out rows of a search say about its choice, and about each column.

A column's importance is the rise in held-out loss when it is shuffled. No model is refitted for it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Survival
from ordsdr.core.heldout.concordance import concordance
from ordsdr.core.heldout.folds import Folds
from ordsdr.core.heldout.scorers import LogLossScorer
from ordsdr.core.memory import runs
from ordsdr.core.rules.ensemble import Rule
from ordsdr.core.rules.matern import Matern
from ordsdr.core.rules.ramps import Ramps
from ordsdr.core.rules.spline import Spline
from ordsdr.core.search import constants
from ordsdr.core.search.choice import Choice
from ordsdr.core.search.final import Weighted, merge_lines
from ordsdr.core.search.response import Targets
from ordsdr.core.search.training import select
from ordsdr.core.search.trials import Entry, Fold, Trials

_MOST_NUMBERS = 2**21


def held_out_losses(choice: Choice, trials: Trials, folds: Folds, targets: Targets) -> FloatArray:
    """Return the ``loss``, ``linear_loss`` and ``chance_loss`` that ``Tuned`` describes."""
    scorer, survival, lines = trials.scorer, folds.sample.survival, _lines(trials)
    if survival is not None:
        times = survival.take(np.concatenate([split.held_out for split in trials.splits]))
        risks = [_ranks_in_folds(own[0], trials) for own in _outputs(choice, lines)]
        return 1 - np.append(_concordances(times, risks, scorer.weights), 0.5)
    shares, of_line = scorer.weights / scorer.weights.sum(), np.nan
    if lines:  # This rule was picked from several too, and allows for that as the choice does.
        corrected = trials.table(lines).bias_corrected_loss(np.arange(len(lines) + 1) > 0)
        of_line = max(lines[0].reported @ shares, corrected)
    losses = np.array([choice.loss, of_line, scorer.chance.reported[0] @ shares])
    if isinstance(scorer, LogLossScorer):
        return losses + scorer.unseen * (1 - losses)
    return losses * np.mean(targets.units[1] ** 2)


def held_out_aucs(choice: Choice, trials: Trials) -> list[float]:
    """Return its ``auc`` and ``linear_auc``: the concordance when one class "happens first"."""
    scorer = trials.scorer
    if not isinstance(scorer, LogLossScorer) or len(scorer.priors) != 2:
        return [np.nan, np.nan]
    times = Survival(scorer.labels == 1, np.where(scorer.labels == 1, 0.0, 1.0))
    odds = [(own[1] - own[0]).astype(float) for own in _outputs(choice, _lines(trials))]
    return _concordances(times, odds, scorer.weights)


def _lines(trials: Trials) -> list[Entry]:
    """List the linear rules of all the columns, best first."""
    lines = [e for e in trials.entries if e.candidate.is_linear and not e.candidate.screen.count]
    return sorted(lines, key=lambda entry: entry.losses @ trials.scorer.weights)


def _outputs(choice: Choice, lines: list[Entry]) -> list[NDArray[Any]]:
    return [choice.outputs, *(entry.outputs for entry in lines[:1])]


def _ranks_in_folds(risks: NDArray[Any], trials: Trials) -> FloatArray:
    """Each fold has a scale of its own, so risks are compared by their rank within it."""
    parts = np.split(risks, np.cumsum([len(split.held_out) for split in trials.splits[:-1]]))
    return np.concatenate([(own.argsort().argsort() + 0.5) / len(own) for own in parts])


def _concordances(times: Survival, risks: list[FloatArray], weights: FloatArray) -> list[float]:
    """Return the concordance of the choice's risks, and of the linear rule's or else NaN."""
    return [*(concordance(times, own, weights) for own in risks), np.nan][:2]


def candidate_table(choice: Choice, trials: Trials, targets: Targets) -> dict[str, NDArray[Any]]:
    """Tabulate the candidates and their held-out losses."""
    table, names = trials.table(choice.entries), trials.preparations.names
    candidates = [entry.candidate for entry in choice.entries]
    reported = table.means(table.reported)
    columns: dict[str, Any] = {
        "preparation": [names[entry.preparation] for entry in choice.entries],
        "screening": choice.widths,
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
