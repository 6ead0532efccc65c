"""Search the candidates in stages, and choose one of them or an average."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.search import constants
from ordsdr.core.search.averaging import Averager
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan, SearchSpace
from ordsdr.core.search.trials import Entry, Trials
from ordsdr.core.selection.losses import CVLosses

# An average is scored on each of this many parts of the held-out rows by weights from the others.
_PARTS = 4


@dataclass(frozen=True)
class Choice:
    """The outcome of a search.

    Attributes
    ----------
    entries : sequence of Entry
        The candidates that could be chosen.
    widths : ndarray
        The columns that each one uses.
    weights : ndarray
        Each one's part in the prediction; those above 0 share a preparation.
    outputs : ndarray of shape (outputs, held-out rows)
        What the choice predicts for the held-out rows.
    loss : float
        Its error rate or squared error, allowing for having been chosen.
    trust : float
        The chance that the best candidate beat ignoring the columns by more than luck.
    """

    entries: Sequence[Entry]
    widths: IntArray
    weights: FloatArray
    outputs: NDArray[np.float32]
    loss: float
    trust: float

    @property
    def members(self) -> list[tuple[Entry, float]]:
        """The entries that take part, each with the factor on its rule's outputs."""
        pairs = zip(self.entries, self.weights, strict=True)
        # A rule that is no better than chance has a scale of 0, yet must still give directions.
        return [(entry, weight * max(entry.scale, 1e-9)) for entry, weight in pairs if weight]


def search(trials: Trials, space: SearchSpace, progress: Callable[[float], None]) -> Choice:
    """Try the candidates of the search space, and choose.

    Where a few extreme values hold most of y's variance, they would decide between directions by
    luck. The directions are then chosen with y's tails drawn in, and only their rule with y itself.
    """
    tamed = None if space.averages else trials.response.with_tails_drawn_in()
    if tamed is None:
        return _choose(trials, space, _try_all(trials, space, progress))
    others = trials.of(tamed)
    first = _choose(others, space, _try_all(others, space, progress))
    chosen = first.members[0][0]
    kept = replace(chosen.candidate, penalty=0.0, shrinkage=0.0)
    rules = [
        own.candidate
        for own in first.entries
        if own.preparation == chosen.preparation
        and replace(own.candidate, penalty=0.0, shrinkage=0.0) == kept
    ]
    trials.run(chosen.preparation, rules)
    plan = Plan(space, trials.folds(chosen.preparation)[0].training)
    return replace(_choose(trials, space, {chosen.preparation: plan}), trust=first.trust)


def _try_all(
    trials: Trials, space: SearchSpace, progress: Callable[[float], None]
) -> dict[int, Plan]:
    """Try ridge under every preparation and all else under the best; return the plans of those."""
    plans: dict[int, Plan] = {}
    leaders: dict[int, Screen] = {}
    for k in range(1 if space.names_a_method else len(trials.preparations.names)):
        plans[k] = Plan(space, trials.folds(k)[0].training)
        trials.run(k, plans[k].linear())
    costs = trials.table(trials.entries).costs[1:]
    for place in np.argsort(costs.round(3), kind="stable").tolist():
        leaders.setdefault(
            trials.entries[place].preparation, trials.entries[place].candidate.screen
        )
    # An average can bend each column itself. A few directions need the scale that suits curves.
    kept = list(leaders)[: 1 if space.averages or plans[0].room < plans[0].p else 2]
    trials.forget_rows(but=kept)
    for done, k in enumerate(kept):
        progress((0.3 + done) / len(kept))
        trials.run(k, plans[k].moments(leaders[k]))
        own = [entry for entry in trials.entries if entry.preparation == k]
        best = own[int(trials.table(own).costs[1:].round(3).argmin())]
        trials.run(k, plans[k].variations(best.candidate) + plans[k].curves())
    return {k: plans[k] for k in kept}


def _choose(trials: Trials, space: SearchSpace, plans: dict[int, Plan]) -> Choice:
    """Choose among the entries that the plans allow."""
    entries = [
        own
        for own in trials.entries
        if own.preparation in plans and plans[own.preparation].is_allowed(own.candidate)
    ]
    table, scorer, plan = trials.table(entries), trials.scorer, plans[entries[0].preparation]
    widths = np.array([plans[own.preparation].width(own.candidate.screen) for own in entries])
    sizes = np.array([own.candidate.n_components for own in entries])
    screened = np.array([own.candidate.screen.count is not None for own in entries])
    luck = constants.SCREEN_LUCK * np.log(plan.p) * screened
    trust = float(expit((table.costs[0] - table.costs[1:] - luck).max()))
    least = min(own.losses @ scorer.weights for own in entries) / scorer.weights.sum()
    totals = table.losses.sum(axis=1)
    slack = constants.ALMOST_NOTHING * (totals[0] - totals.min())

    among = np.ones(len(entries), bool)
    if space.max_features:
        among = _one_list(entries, table, widths, plan, slack)
    weights = np.zeros(len(entries))
    if space.averages:
        kept = [own for own, is_kept in zip(entries, among, strict=True) if is_kept]
        # More directions of wide data than half its rows would give the rows back.
        most = len(trials.response.codes) / 2 if plan.is_wide else np.inf
        weights[among], outputs = _cross_fit(
            Averager(kept, scorer, scorer.nats(least), most, slack / 10)
        )
        loss = float(np.average(scorer(outputs[None]).reported[0], weights=scorer.weights))
    else:
        place = table.leader(np.r_[False, among]) - 1
        if space.n_components == "auto":
            ranks = np.r_[0, 2 * sizes - [own.candidate.is_linear for own in entries]]
            margins = (0.5, 0.0) if space.predicts else (1.0, slack)
            place = table.smallest(ranks, np.r_[False, among], *margins) - 1
        weights[place], outputs = 1.0, entries[place].outputs
        loss = max(
            table.bias_corrected_loss(np.r_[False, among]), table.means(table.reported)[place + 1]
        )
    return Choice(entries, widths, weights, outputs, loss, trust)


def _one_list(
    entries: Sequence[Entry],
    table: CVLosses[Entry | None],
    widths: IntArray,
    plan: Plan,
    slack: float,
) -> NDArray[np.bool_]:
    """Choose one list of columns, and mark the entries that use it."""
    costs = table.costs[1:] - constants.SCREEN_PRICE * (widths < plan.p)
    usual = constants.USUAL_LIST if plan.space.max_features == "auto" else plan.most
    prior = constants.LIST_PRICE * np.abs(np.log(widths / usual)) * plan.is_wide
    best = int(np.argmin((costs + prior).round(3)))
    if plan.space.max_features == "auto":
        if plan.is_wide:  # a shorter list that seems as good is mostly lucky, unless near perfect
            losses = table.losses.sum(axis=1)
            close = (losses[1:] < 0.1 * losses[0]) & (10 * widths <= widths[best])
        else:
            close = costs <= costs[best] + np.maximum(slack, table.gap_errors(best + 1)[1:])
        close[best] = True
        best = int(
            np.argmin(np.where(close & (widths == widths[close].min()), costs.round(3), np.inf))
        )
    wanted = entries[best].preparation, entries[best].candidate.screen
    return np.array([(own.preparation, own.candidate.screen) == wanted for own in entries])


def _cross_fit(averager: Averager) -> tuple[FloatArray, NDArray[np.float32]]:
    """Return the weights, and held-out outputs from weights that did not see their own row."""
    entries, row_weights = averager.entries, averager.scorer.weights
    losses = averager.nats * np.array([own.losses for own in entries]) * row_weights
    outputs = np.zeros_like(entries[0].outputs)
    for part in range(_PARTS):
        rows = slice(part, None, _PARTS)
        share = row_weights[rows].sum() / row_weights.sum()
        others = (losses.sum(axis=1) - losses[:, rows].sum(axis=1)) / max(1 - share, 1e-9)
        weights = averager.weights(others)
        for k in np.flatnonzero(weights).tolist():
            outputs[:, rows] += weights[k] * entries[k].outputs[:, rows]
    return averager.weights(losses.sum(axis=1)), outputs
