"""What the held-out rows of a search say about its choice, in the user's units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.heldout.folds import Folds
from ordsdr.core.heldout.intervals import Intervals
from ordsdr.core.heldout.metrics import Predictions
from ordsdr.core.heldout.scorecard import (
    ALL_COLUMNS,
    BASELINE,
    COMBINED,
    LINEAR,
    SIGNAL_GAIN,
    Figures,
    Scorecard,
)
from ordsdr.core.heldout.scorers import Calibration, LogLossScorer
from ordsdr.core.search.choice import Choice, weigh
from ordsdr.core.search.covariates import adds_to_covariates
from ordsdr.core.search.response import Targets
from ordsdr.core.search.trials import Entry, Trials

_OWN = "own"

# Beyond this gain over chance, in nats, the luck of the choice no longer shows in the figures.
_MOST_LUCK = 10.0
# A fit to noise predicts nearly the mean, but still ranks the rows by their scores.
_LEAST_TRUST = 1e-3
_FITTED_ROWS = 500
_MOST_DIMENSIONS = 8


@dataclass(frozen=True)
class Evidence:
    """The rows that judged a search, and what it predicted for them. No model file holds this.

    ``rows`` are the judged ones and ``gross_rows`` those left out of the fit, as places in the
    sample that was given. ``by_dimension`` has the outputs of the best single candidate with at
    most so many directions, which ``card.predictions`` reads.
    """

    card: Scorecard
    predictions: Predictions
    rows: IntArray
    gross_rows: IntArray
    by_dimension: dict[int, NDArray[Any]] = field(default_factory=dict)

    def intervals(self, fitted: Callable[[IntArray], FloatArray], share: float) -> Intervals | None:
        """Learn the prediction intervals of a numeric response; new rows have gross ones too.

        The held-out rows were predicted from a ``share`` of the rows, and the final model has them
        all. Its errors are smaller by part of the gap to its own residuals, which come from the
        values ``fitted`` at places in the folds. The part is that of least squares, where the
        excess over the noise is in proportion to 1 / rows. A series has no such gain to count on.
        """
        if (card := self.card).kind != "numbers":
            return None
        y, held_out = card.as_given.y[:, 0], self.predictions.values[:, 0]
        found = Intervals.learn(held_out, y, card.as_given.weights, len(np.unique(self.rows)))
        rows = np.flatnonzero(~card.is_gross)[:: 1 + len(y) // _FITTED_ROWS]
        if card.times is not None or not (outer := np.abs(y - held_out)[rows].sum()):
            return found
        ratio = min(np.abs(y[rows] - fitted(card.places[rows])).sum() / outer, 1.0)
        factor = np.sqrt(1 - (1 - share) / (1 + share) * (1 - ratio**2))
        return replace(found, quantiles=factor * found.quantiles)


class Outcome(NamedTuple):
    """The figures, the rows behind them, and how far the rule is to be trusted.

    Classes get a ``calibration``; numbers are drawn towards their mean by ``factor``.
    """

    figures: Figures
    evidence: Evidence
    calibration: Calibration | None
    factor: float


def judge(
    trials: Trials, choice: Choice, folds: Folds, targets: Targets, given: FloatArray | None
) -> Outcome:
    """Measure the choice and its rivals against the classes, or the numbers as ``given``."""
    card, outputs, calibration, factor = trials.card, _held_out_outputs(trials, choice), None, 1.0
    mine, by_dimension = outputs.pop(_OWN), _best_by_dimension(trials, choice.entries)
    rivals = {name: card.predictions(other) for name, other in outputs.items()}
    own, chance = card.predictions(mine), card.truth.chance.values
    if isinstance(card.scorer, LogLossScorer):
        calibration = card.scorer.calibrate(mine)
        if not card.beats_chance(own):  # the probabilities then stay near the classes' shares
            sureness = calibration.inverse_temperature * max(
                _share_of_signal(card, own), _LEAST_TRUST
            )
            calibration = replace(calibration, inverse_temperature=sureness)
    else:
        factor = _trust(card, own)
        own = Predictions(chance + factor * (own.values - chance))
        if alone := rivals.get(BASELINE):  # or the factor alone would pass for a gain
            rivals[BASELINE] = Predictions(chance + _trust(card, alone) * (alone.values - chance))
    if given is not None:  # One response gets its own units back; several stay standardised.
        mean, sd, _ = targets.units
        level, unit = (0.0, 1.0) if card.kind == "several" else (mean, sd)
        card = Scorecard(folds, trials.splits, (given[folds.rows] - mean) / sd * unit + level)
        own = Predictions(own.values * unit + level)
        rivals = {name: Predictions(other.values * unit + level) for name, other in rivals.items()}
        by_dimension = {d: (best.T * unit + level).T for d, best in by_dimension.items()}
    gross = np.flatnonzero(folds.is_gross[folds.source])
    evidence = Evidence(card, own, folds.rows[card.places], gross, by_dimension)
    figures = card.figures(own, rivals)
    figures = replace(figures, has_signal=figures.has_signal and adds_to_covariates(trials, mine))
    return Outcome(figures, evidence, calibration, factor)


def _trust(card: Scorecard, own: Predictions) -> float:
    """Return the factor on numbers that do not clearly beat chance, so that they do no worse.

    It is the slope of the response on the predictions, and less if even that gains too little.
    """
    if card.kind == "times" or card.beats_chance(own):
        return 1.0
    truth, chance = card.truth, card.truth.chance.values
    gaps = own.values - chance
    weighted = gaps * truth.weights[:, None]
    slope = np.clip(np.vdot(weighted, truth.y - chance) / (np.vdot(weighted, gaps) or 1.0), 0, 1)
    share = _share_of_signal(card, Predictions(chance + slope * gaps))
    return max(float(slope * share), _LEAST_TRUST)


def _share_of_signal(card: Scorecard, own: Predictions) -> float:
    """Return the gain over chance, as a share of the least that counts as a signal."""
    return float(np.clip(card.gain(own) / SIGNAL_GAIN, 0, 1))


Chooser: TypeAlias = Callable[[Sequence[Entry], Trials, FloatArray | None], FloatArray]
"""Gives each entry its part in a prediction, as held-out rows of some weights decide it."""


def _held_out_outputs(trials: Trials, choice: Choice) -> dict[str, NDArray[np.float32]]:
    """Predict the held-out rows by choices that did not see them: the model's, and its rivals'.

    Each part of the rows gets the choice that the other parts make. But their models were fitted
    to this part, so luck that runs through all the rows still helps: a column that is lucky in one
    fold is lucky in every fold. That is worth a few nats. Where the gain over chance is no larger,
    or the luck is that of a few groups, each fold's choice is made again inside its own training
    rows, as in nested cross-validation.
    """
    tried = [own for own in trials.entries if own.preparation == choice.entries[0].preparation]
    whole = [own for own in tried if own.candidate.screen.count is None]
    contests: dict[str, tuple[Sequence[Entry], Chooser]] = {
        _OWN: (choice.entries, partial(weigh, choice.plan)),
        ALL_COLUMNS: (whole, _best),
        LINEAR: ([own for own in whole if own.candidate.is_linear], _best),
    }
    if alone := [own for own in tried if own.candidate.screen.count == 0]:
        more = [own for own in tried if own.candidate.screen.count != 0]
        contests = {_OWN: contests[_OWN], BASELINE: (alone, _best), COMBINED: (more, _best)}
    contests = {name: own for name, own in contests.items() if own[0]}
    outputs = {name: np.zeros_like(tried[0].outputs) for name in contests}
    finalists, card = {own.candidate for own in tried if own.candidate.is_line}, trials.card
    for name, (entries, chooser) in contests.items():
        for rows, others in card.parts:
            for entry, weight in zip(entries, chooser(entries, trials, others), strict=True):
                if weight:
                    outputs[name][:, rows] += weight * entry.outputs[:, rows]
                    finalists.add(entry.candidate)
    gain = card.gain(card.predictions(outputs[_OWN]))
    if BASELINE in outputs:  # luck is then measured against what the other columns add
        gain -= max(card.gain(card.predictions(outputs[BASELINE])), 0.0)
    is_clear = not card.has_few_groups and gain >= _MOST_LUCK
    if is_clear or len(trials.splits) == 1:
        return outputs
    if card.has_few_groups:  # to be a finalist at all is luck with each group's offset
        finalists = {own.candidate for own in tried}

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


def _best_by_dimension(trials: Trials, entries: Sequence[Entry]) -> dict[int, NDArray[Any]]:
    """Predict each part of the rows by the best entry on the others, up to each dimension."""
    sizes = np.array([own.candidate.n_components for own in entries])
    tried = np.unique(sizes[sizes <= _MOST_DIMENSIONS]).tolist()
    outputs = {size: np.empty_like(entries[0].outputs) for size in tried}
    for rows, others in trials.card.parts:
        costs = trials.costs(entries, others)
        for size, own in outputs.items():
            best = int(np.where(sizes <= size, costs, np.inf).argmin())
            own[:, rows] = entries[best].outputs[:, rows]
    return outputs


def _best(entries: Sequence[Entry], trials: Trials, row_weights: FloatArray | None) -> FloatArray:
    return 1.0 * (np.arange(len(entries)) == trials.costs(entries, row_weights).argmin())


def candidate_table(choice: Choice, trials: Trials, targets: Targets) -> dict[str, NDArray[Any]]:
    """Tabulate the candidates and their held-out losses."""
    costs, names = trials.costs(choice.entries), trials.preparations.names
    candidates = [entry.candidate for entry in choice.entries]
    weights = trials.scorer.weights
    loss, reported = (
        np.array([(own.loss, own.reported) for own in choice.entries]).T / weights.sum()
    )
    orders = [getattr(own, "order", "eigenvalue") for own in candidates]
    columns: dict[str, Any] = {
        "preparation": [names[entry.preparation] for entry in choice.entries],
        "screening": [choice.plan.width(own.screen) for own in candidates],
        "screened_by": [
            "none" if own.screen.count is None else own.screen.by for own in candidates
        ],
        "method": [own.method for own in candidates],
        "splines": [own.splines for own in candidates],
        "shrinkage": [round(getattr(own, "shrinkage", 0.0), 6) for own in candidates],
        "kernel": [getattr(own, "kernel", "none") for own in candidates],
        "order": [own if isinstance(own, str) else "custom" for own in orders],
        "n_components": [own.n_components for own in candidates],
        "rule": [own.rule for own in candidates],
        "blend": [
            getattr(own, "blend", 0.0 if own.rule == "lda" else np.nan) for own in candidates
        ],
        "penalty": [getattr(own, "penalty", np.nan) for own in candidates],
    }
    if targets.values is None:
        columns |= {"log_loss": loss, "error": reported}
    else:
        del columns["blend"], columns["kernel"], columns["order"]
        chance = trials.scorer.chance.losses[0] @ weights / weights.sum()
        mse = loss * np.mean(targets.units[1] ** 2)
        columns |= {"mse": mse, "r2": 1 - loss / max(chance, 1e-300)}
    columns |= {"cost": costs - costs.min(), "weight": choice.weights}
    return {name: np.asarray(values) for name, values in columns.items()}
