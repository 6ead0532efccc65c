"""Choose one of the candidates that were tried, or an average of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.search import constants
from ordsdr.core.search.averaging import Averager
from ordsdr.core.search.plans.plan import Plan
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
        The candidates that could be chosen, which share a preparation.
    widths : ndarray
        The columns that each one uses.
    weights : ndarray
        Each one's part in the prediction.
    outputs : ndarray of shape (outputs, held-out rows)
        What the choice predicts for each held-out row, by weights that did not see the row.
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
    def fitted_outputs(self) -> NDArray[np.float32]:
        """The held-out outputs under ``weights`` themselves, on the scale of the final rule."""
        return np.sum(
            [factor * own.outputs / (own.scale or 1) for own, factor in self.members], axis=0
        )

    @property
    def members(self) -> list[tuple[Entry, float]]:
        """The entries that take part, each with the factor on its rule's outputs."""
        pairs = zip(self.entries, self.weights, strict=True)
        # A rule that is no better than chance has a scale of 0, yet must still give directions.
        return [(entry, weight * max(entry.scale, 1e-15)) for entry, weight in pairs if weight]


def choose(trials: Trials, preparation: int, plan: Plan) -> Choice:
    """Choose among the entries of one preparation that the plan allows."""
    entries = [own for own in trials.entries if own.preparation == preparation]
    entries = [own for own in entries if plan.is_allowed(own.candidate)]
    table, scorer, space = trials.table(entries), trials.scorer, plan.space
    widths = np.array([plan.width(own.candidate.screen) for own in entries])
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
    # More directions of wide data than half its rows would give the rows back.
    most = len(trials.response.codes) / 2 if plan.is_wide else np.inf
    if space.n_components == "auto" and (among & (sizes <= most)).any():
        among &= sizes <= most
    if space.averages:
        averaged = among
    else:
        place = table.leader(np.r_[False, among]) - 1
        if space.n_components == "auto":
            # Of two with the same dimension, a line is the smaller.
            ranks = np.r_[0, 2 * sizes - [own.candidate.is_linear for own in entries]]
            margins = (0.5, 0.0) if space.predicts else (1.0, slack)
            place = table.smallest(ranks, np.r_[False, among], *margins) - 1
        # Lines add up to one line, which is steadier than the luckiest of them.
        is_line = np.array([own.candidate.is_line for own in entries])
        adds_up = is_line[place] and not space.names_a_method
        averaged = among & is_line if adds_up else np.arange(len(entries)) == place

    weights, kept = np.zeros(len(entries)), list(compress(entries, averaged))
    weights[averaged], outputs = _cross_fit(Averager(kept, scorer, scorer.nats(least), most))
    loss = float(np.average(scorer(outputs[None]).reported[0], weights=scorer.weights))
    if not space.averages:
        loss = max(loss, table.bias_corrected_loss(np.r_[False, among]))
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
    return np.array([own.candidate.screen == entries[best].candidate.screen for own in entries])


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
