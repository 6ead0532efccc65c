"""Choose one of the candidates that were tried, or an average that does better than any of them.

The loss of an average is the average of its members' losses, less their spread about it (Krogh and
Vedelsby, 1995): exactly so for squared error, and nearly so for log-loss. The weights minimise
that, with a little less credit for the spread and a pull towards equal weights.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.heldout.losses import CVLosses
from ordsdr.core.heldout.scorers import LogLossScorer, Scorer
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.covariates import without_batch_readers
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training
from ordsdr.core.search.trials import Entry, Trials

# Of the linear candidates, only so many of the best are averaged.
_MOST_LINES = 16
# Columns that were screened on the training rows look stronger there than the baseline does.
_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])


class _Member(NamedTuple):
    """An average of entries: their weights, and its loss, penalty, position and dimension."""

    weights: FloatArray
    loss: float
    penalty: float
    position: FloatArray
    size: int


def _average(members: Sequence[_Member]) -> _Member:
    """Return the best average of the members."""
    each, losses, penalties, positions, sizes = map(np.array, zip(*members, strict=True))
    gram = (positions - positions[0]) @ (positions - positions[0]).T
    linear = losses + penalties - constants.DIVERSITY * gram.diagonal()
    curvature = 2 * constants.DIVERSITY * gram + constants.EVENNESS * np.eye(len(gram))
    # A heavy price on the weights' sum, less 1, stands for the constraint.
    price = 1e4 * (curvature.diagonal().max() + np.ptp(linear))
    root = np.linalg.cholesky(curvature + price)
    weights = nnls(root.T, np.linalg.solve(root, price - (linear - linear.min())))[0]
    weights *= weights >= constants.LEAST_WEIGHT * weights.max()
    weights /= weights.sum()
    loss = weights @ (losses - gram.diagonal()) + weights @ gram @ weights
    return _Member(
        weights @ each, loss, weights @ penalties, weights @ positions, sizes @ (weights > 0)
    )


class Averager:
    """Finds weights for entries of one preparation, from any number of sets of their losses.

    The best entry of each kind takes part. Linear rules add up to one linear rule, so the good
    ones among them take part as one. One small model is taken instead if it does about as
    well, or if the average would have more than ``most`` directions.
    """

    def __init__(self, entries: Sequence[Entry], scorer: Scorer, nats: float, most: float) -> None:
        self.entries, self.scorer, self.nats, self.most = entries, scorer, nats, most
        self.penalties = np.array([entry.complexity_penalty for entry in entries])
        self.sizes = np.array([entry.candidate.n_components for entry in entries])
        self.kinds: dict[object, list[int]] = defaultdict(list)
        for k, own in enumerate(entry.candidate for entry in entries):
            self.kinds["lines" if own.is_line else own.kind].append(k)
        self._positions: dict[int, FloatArray] = {}

    def _member(self, k: int, loss: float) -> _Member:
        entry = self.entries[k]
        if k not in self._positions:
            self._positions[k] = self.scorer.positions(entry.outputs[None])[0] * np.sqrt(self.nats)
        alone = 1.0 * (np.arange(len(self.entries)) == k)
        return _Member(alone, loss, self.penalties[k], self._positions[k], self.sizes[k])

    def weights(self, losses: FloatArray) -> FloatArray:
        """Return a weight for each entry, given their total losses in nats."""
        costs = (losses + self.penalties).round(3)
        ranked = {kind: sorted(own, key=costs.__getitem__) for kind, own in self.kinds.items()}
        lines = [self._member(k, losses[k]) for k in ranked.pop("lines", [])[:_MOST_LINES]]
        line = [_average(lines)._replace(size=max(own.size for own in lines))] if lines else []
        members = line + [self._member(own[0], losses[own[0]]) for own in ranked.values()]
        whole = _average([member._replace(penalty=0.0) for member in members])

        most = self.most if whole.size > self.most else min(whole.size, self.sizes.max() + 1) / 2
        small = [k for own in ranked.values() for k in own if self.sizes[k] <= most]
        fewer = line + [
            self._member(k, losses[k]) for k in sorted(small, key=costs.__getitem__)[:1]
        ]
        if whole.size > self.most and fewer:
            return min(fewer, key=lambda own: round(own.loss + own.penalty, 3)).weights
        trust = np.clip(np.log(self.scorer.weights.sum() / constants.ROWS_TO_TRUST_ONE), -1, 1)
        for one in sorted(fewer, key=lambda own: own.size):
            error = np.sqrt(2) * np.linalg.norm(one.position - whole.position)  # of the gap in loss
            # Among classes, one curved rule that only comes close errs more on new rows.
            used = compress(self.entries, one.weights)
            is_linear = all(own.candidate.is_linear for own in used)
            is_curve = isinstance(self.scorer, LogLossScorer) and not is_linear
            if one.loss <= whole.loss + min(trust, not is_curve) * (error + constants.CURVE_PRICE):
                return one.weights
        return whole.weights


@dataclass(frozen=True)
class Choice:
    """The outcome of a search.

    Attributes
    ----------
    entries : sequence of Entry
        The candidates that could be chosen, which share a preparation.
    plan : Plan
        What they were allowed to be.
    weights : ndarray
        Each one's part in the prediction.
    """

    entries: Sequence[Entry]
    plan: Plan
    weights: FloatArray

    @property
    def outputs(self) -> NDArray[np.float32]:
        """What the choice predicts for the held-out rows that made it: (outputs, rows)."""
        return np.sum(
            [w * own.outputs for own, w in zip(self.entries, self.weights, strict=True) if w],
            axis=0,
        )

    @property
    def leader(self) -> int:
        """The place of the entry with the most weight; a baseline leads only where it is alone."""
        is_alone = np.array([own.candidate.screen.count == 0 for own in self.entries])
        return int(np.where(is_alone, 1e-9 * self.weights, self.weights).argmax())

    @property
    def members(self) -> list[tuple[Entry, float]]:
        """The entries that take part, each with the factor on its rule's outputs."""
        pairs = zip(self.entries, self.weights, strict=True)
        return [(entry, weight * entry.scale) for entry, weight in pairs if weight]

    def finalists(self, folds: Sequence[Training] = ()) -> dict[Candidate, float]:
        """Return the candidates to fit again, each with that factor, resumed from any folds."""
        found: dict[Candidate, float] = {}
        for entry, factor in self.members:
            own = entry.candidate
            fits = own.replicas() if self.plan.space.averages else [own]
            if folds:
                fits[0] = own.resumed(folds, entry.models)
            found |= dict.fromkeys(fits, factor / len(fits))
        return found


def choose(trials: Trials, preparation: int, plan: Plan) -> Choice:
    """Choose among the entries of one preparation that the plan allows."""
    entries = [own for own in trials.entries if own.preparation == preparation]
    fair = without_batch_readers(trials, entries)
    if len(fair) < len(entries) and any(own.candidate.is_allowed(plan) for own in fair):
        trials.entries = entries = fair  # nor are the others rivals
    entries = [own for own in entries if own.candidate.is_allowed(plan)]
    if plan.space.splines is True:
        entries = [own for own in entries if own.candidate.splines] or entries
    return Choice(entries, plan, weigh(plan, entries, trials))


def weigh(
    plan: Plan, entries: Sequence[Entry], trials: Trials, row_weights: FloatArray | None = None
) -> FloatArray:
    """Return each entry's part in the prediction, as held-out rows of these weights decide it.

    Straight directions win a tie with bent ones: that is, within a standard error.
    """
    if plan.space.baseline:
        return _beside_baseline(plan, entries, trials, row_weights)
    weights = _weights(plan, entries, trials, row_weights)
    is_straight = np.array([not own.candidate.splines for own in entries])
    if not (is_straight.any() and weights[~is_straight].any()):
        return weights
    straight = np.zeros(len(entries))
    straight[is_straight] = _weights(plan, [*compress(entries, is_straight)], trials, row_weights)
    scored = trials.scorer(
        np.array([Choice(entries, plan, own).outputs for own in (weights, straight)])
    )
    table: CVLosses[None] = CVLosses(
        trials.scorer.weights if row_weights is None else row_weights, trials.card.units
    )
    table.add(
        [None, None],
        trials.nats(entries) * scored.losses,
        [constants.SPLINE_PRICE, 0.0],
    )
    return straight if table.costs[1] - table.costs[0] <= table.gap_errors(0)[1] else weights


def _beside_baseline(
    plan: Plan, entries: Sequence[Entry], trials: Trials, row_weights: FloatArray | None
) -> FloatArray:
    """Choose among the models of more columns, and then how far to go from the baseline to that."""
    is_alone = np.array([own.candidate.screen.count == 0 for own in entries])
    if is_alone.all():
        return 1.0 * is_alone
    whole = np.zeros(len(entries))
    whole[~is_alone] = _weights(plan, [*compress(entries, ~is_alone)], trials, row_weights)
    mixes = np.outer(1 - _SHARES, is_alone) + np.outer(_SHARES, whole)
    losses = trials.scorer(np.array([Choice(entries, plan, own).outputs for own in mixes])).losses
    costs = (
        trials.nats(entries)
        * losses
        @ (trials.scorer.weights if row_weights is None else row_weights)
    )
    return mixes[np.argmin((costs + constants.BASELINE_PRICE * (_SHARES > 0)).round(3))]


def _weights(
    plan: Plan, entries: Sequence[Entry], trials: Trials, row_weights: FloatArray | None
) -> FloatArray:
    table, space = trials.table(entries, row_weights), plan.space
    widths = np.array([plan.width(own.candidate.screen) for own in entries])
    sizes = np.array([own.candidate.n_components for own in entries])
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
    averager = Averager(kept, trials.scorer, trials.nats(entries), most)
    weights[averaged] = averager.weights(totals[1:][averaged])
    return weights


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
