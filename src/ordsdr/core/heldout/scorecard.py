"""Turn held-out predictions into figures with standard errors, for every fit and comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.heldout.folds import N_FOLDS, Folds, HeldOutSplit
from ordsdr.core.heldout.metrics import METRICS, Estimate, Predictions, Truth, row_losses
from ordsdr.core.heldout.scorers import LogLossScorer, Scorer, SquaredErrorScorer
from ordsdr.core.heldout.series import serial_design_effect

SIGNAL_GAIN = 3.0
"""The log-likelihood, in nats, by which held-out predictions must beat chance to be a signal."""

ALL_COLUMNS, LINEAR = "all columns", "linear"
"""The names of the rivals that every conclusion looks for."""

BASELINE, COMBINED = "baseline", "best with more"
"""Those of a model with a baseline: that alone, and the best single model that adds to it."""

# Once one class has this share of the rows, the error rate hardly tells models from chance.
_DOMINANT_SHARE = 0.75
_MANY_GROUPS = 20


@dataclass(frozen=True)
class Rival:
    """Another model's figures on the same held-out rows.

    Attributes
    ----------
    values : dict
        By metric.
    gap_error : float
        The standard error of the difference from the model's own figure, in the leading metric.
    share : float
        The model's gain over chance, as a share of the rival's.
    has_signal : bool
        Whether the rival clearly beats chance.
    """

    values: dict[str, float]
    gap_error: float = np.nan
    share: float = np.nan
    has_signal: bool = False


@dataclass(frozen=True)
class Figures:
    """All that is claimed about a model. Attributes, conclusion, JSON and report read only this.

    Attributes
    ----------
    metric : str
        The one that leads the conclusion, and by which rivals are compared.
    values, std_errors, chance : dict
        By metric: the model's figures, their standard errors, and those of ignoring the columns.
    has_signal : bool
        Whether the model clearly beats chance.
    rivals : dict of Rival
        By name.
    by_response : ndarray or None
        The R² of each of several responses.
    without_gross : dict
        The model's figures on all rows but those with a gross response; empty if there are none.
    time : str or None
        The column along which the rows form a series; the figures then speak of later rows.
    """

    metric: str
    values: dict[str, float]
    std_errors: dict[str, float]
    chance: dict[str, float]
    has_signal: bool
    rivals: dict[str, Rival] = field(default_factory=dict)
    by_response: FloatArray | None = None
    without_gross: dict[str, float] = field(default_factory=dict)
    time: str | None = None


class Scorecard:
    """Measures predictions of the held-out rows of some splits, laid end to end.

    Rows with a gross response are predicted too, but count only in ``as_given``.

    Parameters
    ----------
    folds, splits : Folds and sequence of HeldOutSplit
        The rows, and those of them that are judged.
    y : ndarray, optional
        In place of the sample's response: class codes, or numbers with a column for each response.
    priors : ndarray, optional
        The classes are weighed as if they occurred that often.
    """

    def __init__(
        self,
        folds: Folds,
        splits: Sequence[HeldOutSplit],
        y: np.ndarray | None = None,
        priors: FloatArray | None = None,
    ) -> None:
        sample, y = folds.sample, folds.sample.y if y is None else y
        self.places = places = np.concatenate([split.held_out for split in splits])
        self.fold = np.repeat(np.arange(len(splits)), [len(split.held_out) for split in splits])
        self.groups, self.times, self.blocks = (
            None if own is None else own[places]
            for own in (folds.groups, folds.times, folds.blocks)
        )
        self.time = None if folds.time is None else folds.time.name
        self.is_gross, self.is_relative = folds.is_gross[places], sample.weighting == "relative"
        self.is_ordered = sample.levels is not None
        weights, counts = np.concatenate([split.weights for split in splits]), weights_of(sample)
        self.priors, self.is_learnable = np.empty(0), np.ones(len(places), bool)
        if y.dtype.kind == "f":
            y, means = y.reshape(len(y), -1), None
            if folds.times is not None:  # the mean of later rows is not known in advance
                earlier = [np.average(y[own.train], 0, counts[own.train]) for own in splits]
                means = np.array(earlier)[self.fold]
            survival = sample.survival and sample.survival.take(places)
            self.as_given = Truth.of_numbers(y[places], weights, self.fold, means, survival)
            sound = weights * ~self.is_gross
            self.truth = Truth.of_numbers(y[places], sound, self.fold, means, survival)
            return
        # From all the rows: the shares in a fold's training rows lean away from its held-out ones.
        shares = np.bincount(y, counts) / counts.sum()
        self.priors = shares if priors is None else priors
        weights = weights * (self.priors / shares)[y[places]]
        chance = self.priors
        if folds.times is not None:  # calibration learns the later rows' shares, so chance does too
            chance = np.bincount(y[places], weights, len(shares)) / weights.sum()
        self.truth = self.as_given = Truth.of_classes(y[places], weights, self.fold, chance)
        self.is_learnable = np.concatenate(
            [
                np.bincount(y[own.train], minlength=len(shares))[y[own.held_out]] > 0
                for own in splits
            ]
        )

    @property
    def kind(self) -> str:
        """What is predicted: ``"classes"``, ``"numbers"``, ``"several"`` or ``"times"``."""
        if len(self.priors):
            return "classes"
        if self.truth.survival is not None:
            return "times"
        return "numbers" if self.truth.y.shape[1] == 1 else "several"

    @property
    def metrics(self) -> list[str]:
        """The metrics that suit the response, the usual one first."""
        kinds = {self.kind, "ordered"} if self.is_ordered and len(self.priors) > 2 else {self.kind}
        return [name for name, metric in METRICS.items() if kinds & {*metric.kinds}]

    @property
    def has_dominant_class(self) -> bool:
        """Whether one class has so many of the rows that error rates say little."""
        return bool(self.priors.max(initial=0) >= _DOMINANT_SHARE)

    @cached_property
    def has_few_groups(self) -> bool:
        """Whether even a calibration could fit the luck of the groups."""
        return self.groups is not None and len(np.unique(self.groups)) < _MANY_GROUPS

    @property
    def units(self) -> IntArray:
        """For each row, a code that it shares with the rows that it depends on."""
        known = [own for own in (self.blocks, self.groups) if own is not None]
        return known[0] if known else np.arange(len(self.places))

    @cached_property
    def scorer(self) -> Scorer:
        """What compares many rules; a class that its fold's training rows lack tells none apart."""
        truth = self.truth
        if self.kind != "classes":
            return SquaredErrorScorer(truth.y.T, truth.weights, truth.chance.values.T)
        if not (weights := truth.weights * self.is_learnable).any():
            raise ValueError(
                "No fold holds out a row whose class its training rows have. Give more rows, or "
                "groups that spread each class over several folds."
            )
        return LogLossScorer(truth.y.astype(np.intp), weights, self.priors)

    @cached_property
    def parts(self) -> list[tuple[NDArray[np.bool_], FloatArray]]:
        """Parts of the rows, each with the weights of the others, on which its choices are made.

        Whatever is chosen on held-out rows looks better on them than it is. So each part is
        predicted by the choice that the other parts make, and every figure allows for choosing.
        """
        codes = (self.fold if self.fold[-1] >= 2 else self.units) % N_FOLDS
        weights, parts = self.scorer.weights, []
        for code in np.unique(codes):
            others = weights * ~np.isin(self.places, self.places[codes == code], kind="table")
            others = others if others.any() else weights  # a lone group has only its own rows
            parts.append((codes == code, others * (weights.sum() / others.sum())))
        return parts

    def picks(self, losses: np.ndarray) -> IntArray:
        """For each row, the candidate whose ``losses`` (candidates, rows) are least elsewhere."""
        picked = np.empty(len(self.places), np.intp)
        for rows, others in self.parts:
            picked[rows] = np.argmin((losses @ others).astype(np.float32))
        return picked

    def predictions(self, outputs: np.ndarray) -> Predictions:
        """Turn a rule's (outputs, rows) into predictions; log-likelihoods are calibrated."""
        if not isinstance(scorer := self.scorer, LogLossScorer):
            return Predictions(outputs.T.astype(np.float64))
        if not self.has_few_groups:
            return Predictions.likeliest(scorer.calibrate(outputs)(outputs.T))
        probabilities = np.empty(outputs.T.shape)
        for rows, others in self.parts:
            probabilities[rows] = replace(scorer, weights=others).calibrate(outputs)(
                outputs.T[rows]
            )
        return Predictions.likeliest(probabilities)

    def measure(self, name: str, predictions: Predictions) -> tuple[float, float]:
        """Return a metric of the predictions against the response as given, and its error."""
        value, influence = METRICS[name].estimate(self.as_given, predictions)
        return value, self._std_error(influence, self.as_given.weights)

    def _std_error(self, influence: FloatArray, weights: FloatArray) -> float:
        """Count a row once however often it is held out; groups or periods if they vary more."""
        totals = np.bincount(self.places, weights * influence)
        sizes = np.bincount(self.places, weights)
        variance = np.sum(totals[sizes > 0] ** 2 / sizes[sizes > 0])
        for units in (self.groups, self.blocks, self.places if self.is_relative else None):
            if units is not None and (count := len(np.unique(units))) > 1:
                squares = np.square(np.bincount(units, weights * influence)).sum()
                variance = max(variance, squares * count / (count - 1))
        return float(np.sqrt(variance) / weights.sum())

    def serial_effect(self, predictions: Predictions) -> float:
        """Return how many rows of a series make one independent check of these predictions."""
        if self.times is None:
            return 1.0
        truth, order = self.truth, np.argsort(self.times, kind="stable")
        observed, own, chance = truth.y, predictions.values, truth.chance.values
        if predictions.probabilities is not None and truth.chance.probabilities is not None:
            observed, own = np.eye(len(self.priors))[truth.y], predictions.probabilities
            chance = truth.chance.probabilities
        roots = np.sqrt(truth.weights)[:, None]
        return serial_design_effect(
            ((observed - own) * roots)[order], ((own - chance) * roots)[order]
        )

    def gain(self, predictions: Predictions) -> float:
        """Return the log-likelihood ratio over chance, in nats of independent rows.

        Numbers are taken to have normal errors. Risks have no scale, so theirs is half the square
        of the concordance's lead in standard errors, which no pattern of censoring can raise.
        """
        truth = self.truth
        if self.kind == "times":
            value, error = self.measure("concordance", predictions)
            lead = np.nan_to_num((value - 0.5) / max(error, 1 / len(truth.y)))
            return float(lead * abs(lead) / 2)
        weights = truth.weights * self.is_learnable
        chance, loss = (row_losses(truth, own) @ weights for own in (truth.chance, predictions))
        nats = chance - loss
        if self.kind != "classes" and chance:
            nats = weights.sum() / 2 * np.log(chance / max(loss, 1e-30 * chance))
        return float(nats / self.serial_effect(predictions))

    def beats_chance(self, predictions: Predictions) -> bool:
        """Say whether the predictions are clearly better than those that ignore the columns."""
        return self.gain(predictions) > SIGNAL_GAIN

    def figures(self, own: Predictions, rivals: Mapping[str, Predictions]) -> Figures:
        """Measure a model's predictions, beside those of chance and of some rivals."""
        by_rank = self.has_dominant_class or (self.kind == "classes" and BASELINE in rivals)
        leading = "auc" if by_rank else self.metrics[0]
        estimates = self._estimates(self.as_given, own)
        sound = self._estimates(self.truth, own) if self.is_gross.any() else {}
        weights = self.as_given.weights

        def rival(other: Predictions) -> Rival:
            theirs = self._estimates(self.as_given, other)
            error = self._std_error(estimates[leading][1] - theirs[leading][1], weights)
            share = self._saved(own) / (self._saved(other) or np.nan)
            return Rival(_values(theirs), error, share, self.beats_chance(other))

        by_response = None
        if self.kind == "several":
            squares = [(own.values - self.as_given.y) ** 2 for own in (own, self.as_given.chance)]
            by_response = 1 - (weights @ squares[0]) / np.maximum(weights @ squares[1], 1e-300)
        return Figures(
            leading,
            _values(estimates),
            {name: self._std_error(own[1], weights) for name, own in estimates.items()},
            _values(self._estimates(self.as_given, self.as_given.chance)),
            self.beats_chance(own),
            {name: rival(other) for name, other in rivals.items()},
            by_response,
            _values(sound),
            self.time,
        )

    def _estimates(self, truth: Truth, own: Predictions) -> dict[str, Estimate]:
        return {name: METRICS[name].estimate(truth, own) for name in self.metrics}

    def _saved(self, predictions: Predictions) -> float:
        """Return the gain over chance on a scale that adds up: in loss, or in concordance."""
        truth = self.truth
        if self.kind == "times":
            return METRICS["concordance"].estimate(truth, predictions)[0] - 0.5
        losses = row_losses(truth, truth.chance) - row_losses(truth, predictions)
        return float(losses @ (truth.weights * self.is_learnable))


def _values(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    return {name: float(value) for name, (value, _) in estimates.items()}
