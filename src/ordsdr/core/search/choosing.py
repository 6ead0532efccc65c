"""Search the candidates in stages, and choose one of them or an average."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.search import constants
from ordsdr.core.search.averaging import Averager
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
    """Try the candidates of the search space, and choose."""
    count = len(trials.preparations.names)
    plans = [Plan(space, trials.folds(k)[0].training) for k in range(count)]
    for k, plan in enumerate(plans):
        trials.run(k, plan.linear())
        best = _leader(trials, [entry for entry in trials.entries if entry.preparation == k])
        trials.run(k, plan.moments(best.candidate.screen))
        for stage in (plan.metric, plan.columns, plan.index):
            trials.run(k, stage())
        progress((k + 1) / count)
    return choose(trials, space, plans)


def _leader(trials: Trials, entries: Sequence[Entry]) -> Entry:
    return entries[trials.table(entries).leader(np.arange(len(entries) + 1) > 0) - 1]


def choose(trials: Trials, space: SearchSpace, plans: Sequence[Plan]) -> Choice:
    """Choose among the entries so far."""
    entries = [own for own in trials.entries if plans[own.preparation].is_allowed(own.candidate)]
    widths = np.array([plans[own.preparation].width(own.candidate.screen) for own in entries])
    table, scorer = trials.table(entries), trials.scorer
    screened = np.array([own.candidate.screen.count is not None for own in entries])
    luck = constants.SCREEN_LUCK * np.log(plans[0].p) * screened
    trust = float(expit((table.costs[0] - table.costs[1:] - luck).max()))
    means = np.array([own.losses for own in entries]) @ scorer.weights / scorer.weights.sum()
    chance = float(np.average(scorer.chance.losses[0], weights=scorer.weights))
    slack = constants.ALMOST_NOTHING * scorer.gain(chance, means.min()) * scorer.weights.sum()

    among = np.ones(len(entries), bool)
    if space.max_features == "auto":
        among = widths <= widths[_smallest(table, widths, among, slack)]
    weights = np.zeros(len(entries))
    if space.averages:
        kept = [own for own, is_kept in zip(entries, among, strict=True) if is_kept]
        averager = Averager(kept, scorer, scorer.nats(means.min()), bool(space.max_features))
        weights[among], outputs = _cross_fit(averager)
        loss = float(np.average(scorer(outputs[None]).reported[0], weights=scorer.weights))
    else:
        sizes = np.array([own.candidate.n_components for own in entries])
        if space.n_components == "auto":
            place = _smallest(table, sizes, among, 0.0 if space.predicts else slack)
        else:
            prices = constants.DIMENSION_PRICE * np.log(np.minimum(sizes, 20))
            place = int(np.argmin(np.where(among, table.costs[1:] - prices, np.inf).round(3)))
        weights[place], outputs = 1.0, entries[place].outputs
        loss = max(table.bias_corrected_loss(), table.means(table.reported)[place + 1])
    return Choice(entries, widths, weights, outputs, loss, trust)


def _smallest(
    table: CVLosses[Entry | None], sizes: IntArray, among: NDArray[np.bool_], slack: float
) -> int:
    """Return the best entry of the least size that does about as well as the leader."""
    return table.smallest(np.r_[0, sizes], np.r_[False, among], slack) - 1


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
