"""Turn held-out predictions into figures with standard errors.

With few rows for its columns, a fit predicts its own training rows whatever their response. Each
fold's choice is therefore made on the held-out rows of the other folds, and never on its own.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, Survival, weights_of
from ordsdr.core.heldout.concordance import concordances
from ordsdr.core.heldout.losses import SIGNAL_MARGIN
from ordsdr.errors import InputError, Setting, ignoring
from ordsdr.evaluation.metrics import METRICS, Predictions, row_losses
from ordsdr.evaluation.refitting import HeldOut

_N_FACTORS, _SCALING_STEPS = 24, 8
# Factors are compared on about this many log-likelihoods, but on no fewer rows than the second.
_MOST_NUMBERS, _FEWEST_ROWS = 40_000, 500

UNREDUCED, CHANCE = "all columns", "no columns"
# Once one class has this share of the rows, the error rate hardly tells models from chance.
DOMINANT_SHARE = 0.75
# Bootstrap draws for the standard error of the concordance.
_N_DRAWS = 30


class OtherFolds:
    """Chooses among candidates for each fold.

    Parameters
    ----------
    truth : Sample
        The folds' held-out rows, laid end to end, with their indices as ``X``.
    fold : ndarray
        The fold of each of those rows.
    chance : ndarray or float
        The classes' shares, or the mean: the prediction that ignores the columns.
    """

    def __init__(self, truth: Sample, fold: IntArray, chance: FloatArray) -> None:
        self.truth, self.fold, self.chance = truth, fold, chance
        others = np.array([~np.isin(truth.X, truth.X[fold == k]) for k in range(fold[-1] + 1)])
        others[~others.any(axis=1)] = True  # a lone split has only its own rows
        self._weights = others.T * weights_of(truth)[:, None]

    def totals(self, losses: FloatArray, rows: slice = slice(None)) -> FloatArray:
        """Sum losses of shape (candidates, rows) over the other folds: (candidates, folds)."""
        return losses @ self._weights[rows]

    def combine(self, candidates: Sequence[Predictions], chosen: IntArray) -> Predictions:
        """Take each fold's predictions from the candidate that was chosen for it."""
        return Predictions.joined(
            [candidates[c].take(self.fold == k) for k, c in enumerate(chosen)]
        )

    def shrunk(self, values: FloatArray) -> Predictions:
        """Draw predicted numbers towards the mean."""
        factors, gaps = np.linspace(1, 0, _N_FACTORS), values - self.chance
        losses = (self.chance + factors[:, None] * gaps - self.truth.y) ** 2
        return Predictions(self.chance + factors[self.totals(losses).argmin(0)][self.fold] * gaps)

    def calibrated(self, log_likelihoods: FloatArray) -> Predictions:
        """Pick a rule from log-likelihoods of shape (rules, rows, classes), and its temperature."""
        n_rows, n_classes = log_likelihoods.shape[1:]
        rows = slice(None, None, -(-n_rows // max(_MOST_NUMBERS // n_classes, _FEWEST_ROWS)))
        gaps = log_likelihoods.transpose(0, 2, 1).copy()
        gaps -= gaps.max(axis=1, keepdims=True)
        y, factors, priors, losses = self.truth.y[rows], [], [], []
        for rule in gaps[:, :, rows]:
            factors.append(_inverse_temperatures(rule))
            odds = _exp(factors[-1][:, None, None].astype(np.float32) * rule.astype(np.float32))
            priors.append(self._matching_priors(odds, weights_of(self.truth)[rows]))
            own = priors[-1][:, y] * odds[:, y, np.arange(len(y))]
            own /= (priors[-1][:, None] @ odds)[:, 0]
            losses.append(-np.log(self._floored(own, self.chance[y])))
        chosen = self.totals(np.vstack(losses), rows).argmin(axis=0)[self.fold]
        picked = gaps[chosen // _N_FACTORS, :, np.arange(n_rows)]
        joint = np.vstack(priors)[chosen] * _exp(np.ravel(factors)[chosen, None] * picked)
        probabilities = self._floored(joint / joint.sum(axis=1, keepdims=True), self.chance)
        return Predictions(probabilities.argmax(axis=1), probabilities)

    def _matching_priors(self, odds: FloatArray, weights: FloatArray) -> FloatArray:
        """Scale the priors until each class is expected about as often as it occurs.

        ``odds`` has shape (temperatures, classes, rows). No row's own class is looked at.
        """
        shares, weights = (
            part.astype(odds.dtype) for part in (self.chance, weights / weights.sum())
        )
        priors = np.tile(shares, (len(odds), 1))
        for _ in range(_SCALING_STEPS):
            inverse = weights / (priors[:, None] @ odds)
            priors = shares / np.vecdot(odds, inverse)
            priors /= priors.sum(axis=1, keepdims=True)
        return priors

    def _floored(self, probabilities: FloatArray, shares: FloatArray) -> FloatArray:
        """Mix in a little of the classes' shares, so that none is ever ruled out."""
        floor = 1 / (len(self.fold) + 100)
        return (1 - floor) * probabilities + floor * shares


def _exp(logs: FloatArray) -> FloatArray:
    """Exponentiate in place, stopping short of underflow, which is slow and rules a class out."""
    return np.exp(np.maximum(logs, -30, out=logs), out=logs)


def _inverse_temperatures(gaps: FloatArray) -> FloatArray:
    """List factors from one that makes a typical row's odds nearly even, to 2; and then 0."""
    margin = -np.median(np.partition(gaps, -2, axis=0)[-2])
    return np.r_[np.geomspace(0.1 / max(margin, 1), 2, _N_FACTORS - 1), 0]


def apply_scorer(scorer: Any, truth: Sample, predicted: Predictions, rows: IntArray) -> float:
    """Score the predictions of some of the held-out rows."""
    y = truth.y[rows]
    model: _Replay = _ReplayRegressor(predicted, None)
    if truth.labels is not None:
        y, model = truth.labels[y], _ReplayClassifier(predicted, truth.labels)
    weights = weights_of(truth)[rows]
    return scorer(model, rows, y, **({"sample_weight": weights} if np.ptp(weights) else {}))


class _Replay(BaseEstimator):
    """A model whose X is the places of rows among stored predictions."""

    def __init__(self, predicted: Predictions, labels: Any) -> None:
        self.predicted = predicted
        self.labels = labels


class _ReplayRegressor(RegressorMixin, _Replay):
    def predict(self, places: np.ndarray) -> np.ndarray:
        return self.predicted.values[places]


class _ReplayClassifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    def predict(self, places: np.ndarray) -> np.ndarray:
        return self.labels[self.predicted.values[places]]

    def predict_proba(self, places: np.ndarray) -> np.ndarray:
        assert self.predicted.probabilities is not None
        return self.predicted.probabilities[places][:, np.argsort(self.labels)]


@dataclass(frozen=True)
class Result:
    """One method in one order and dimension, with its predictions of the held-out rows."""

    method: str
    order: str
    n_components: int
    predictions: Predictions


class Scorecard:
    """Measures predictions of the held-out rows of ``data``, laid end to end."""

    def __init__(self, data: HeldOut, scoring: Any = None) -> None:
        self.data = data
        sample, splits = data.sample, data.splits
        places = np.concatenate([split.held_out for split in splits])
        self.truth = replace(
            sample,
            X=places,
            y=sample.y[places],
            weights=np.concatenate([split.weights for split in splits]),
            survival=sample.survival and sample.survival.take(places),
        )
        self.fold = np.repeat(np.arange(len(splits)), [len(split.held_out) for split in splits])
        self.n_classes = 0 if sample.labels is None else len(sample.labels)
        self.kind = "classes" if self.n_classes else "survival" if sample.survival else "numbers"
        self.largest = int(np.clip(self.n_classes + 6, 8, 32))
        # Made from all the rows: one from a fold's training rows leans away from its held-out ones.
        if self.n_classes:
            self.prior = np.bincount(sample.y, weights_of(sample)) / sample.size
            shares = np.tile(self.prior, (len(places), 1))
            self.chance = Predictions(shares.argmax(axis=1), shares)
        else:
            self.prior = np.average(self.truth.y, weights=self.truth.weights)
            self.chance = Predictions(np.full(len(places), self.prior))
        self.others = OtherFolds(self.truth, self.fold, self.prior)
        self.metric, self._scorer = self._check_scoring(scoring)

    def _check_scoring(self, scoring: Any) -> tuple[str, Any]:
        """Return the name of the measure that ranks results, and its scorer unless it is ours."""
        ours = [name for name, metric in METRICS.items() if metric.kind == self.kind]
        if scoring is None:
            dominated = self.n_classes and self.prior.max() >= DOMINANT_SHARE
            return "log_loss" if dominated else ours[0], None
        if scoring in ours:
            return scoring, None
        is_scorer = callable(scoring) or scoring in set(get_scorer_names()) - set(METRICS)
        if is_scorer and self.kind != "survival":
            scorer = get_scorer(scoring)
            if callable(scoring):
                return "score", scorer
            # It fails if it is for another kind of response.
            with suppress(ValueError, AttributeError), ignoring(UserWarning):
                apply_scorer(scorer, self.truth, self.chance, np.arange(len(self.fold)))
                return scoring, scorer
        others = "" if self.kind == "survival" else ", or one of scikit-learn's scorers"
        raise InputError(
            Setting("scoring", scoring),
            f" is not known for {self.kind}. Use {', '.join(ours)}{others}.",
        )

    def beats_chance(self, predictions: Predictions) -> bool:
        """Say whether the held-out log-likelihood is clearly above that of ignoring the columns.

        Probabilities that fail are calibrated and tried again, as they may be for other priors.
        """
        if self.gain(predictions) > SIGNAL_MARGIN:
            return True
        if (own := predictions.probabilities) is None:
            return False
        ratios = np.log(own + 1e-3) - np.log(own.mean(axis=0) + 1e-3)
        return self.gain(self.others.calibrated(ratios[None])) > SIGNAL_MARGIN

    def gain(self, predictions: Predictions) -> float:
        """Return the log-likelihood ratio over chance; for numbers, that of normal errors."""
        weights = weights_of(self.truth)
        chance = float(row_losses(self.truth, self.chance) @ weights)
        loss = float(self.losses(predictions) @ weights)
        if self.n_classes or not chance:
            return chance - loss
        return float(weights.sum() / 2 * np.log(chance / max(loss, 1e-30 * chance)))

    def lead(self, one: Result, other: Result) -> int:
        """Return 1 or -1 if one result's loss is two standard errors lower or higher, or else 0."""
        gaps = self.losses(other.predictions) - self.losses(one.predictions)
        mean = np.average(gaps, weights=self.truth.weights)
        return int(np.sign(mean)) if abs(mean) > 2 * self._std_error(gaps - mean) else 0

    def losses(self, predictions: Predictions) -> FloatArray:
        """Return each row's proper score. Risks have no scale, so their ranks predict residuals."""
        if self.kind == "survival":
            ranks = pd.Series(predictions.values).groupby(self.fold).rank().to_numpy()
            normal = ndtri(ranks / (np.bincount(self.fold)[self.fold] + 1))
            predictions = self.others.shrunk(self.prior + normal * self.truth.y.std())
        return row_losses(self.truth, predictions)

    def table(self, results: list[Result]) -> pd.DataFrame:
        """Tabulate results: the measure that ranks them and its standard error, then the others."""
        others = [n for n, m in METRICS.items() if m.kind == self.kind and n != self.metric]
        rows = [
            (
                result.method,
                result.order,
                result.n_components,
                *self.measure(self.metric, result.predictions),
                *(self.measure(name, result.predictions)[0] for name in others),
                self.beats_chance(result.predictions),
            )
            for result in results
        ]
        columns = ["method", "order", "n_components", self.metric, "std_error", *others]
        return pd.DataFrame(rows, columns=[*columns, "beats_chance"])

    def measure(self, name: str, predictions: Predictions) -> tuple[float, float]:
        """Return a measure of the predictions, and its standard error."""
        if name in METRICS and (estimate := METRICS[name].estimate):
            value, influence = estimate(self.truth, predictions)
            return value, self._std_error(influence)
        folds = [np.flatnonzero(self.fold == k) for k in range(len(self.data.splits))]
        if self.truth.survival is not None:
            return self._concordance(self.truth.survival, predictions.values, folds)
        values = pd.Series([apply_scorer(self._scorer, self.truth, predictions, f) for f in folds])
        return values.mean(), values.sem() * np.sqrt(self.repeats)

    def _concordance(
        self, survival: Survival, risk: FloatArray, folds: Sequence[IntArray]
    ) -> tuple[float, float]:
        """Average over the folds, whose risks differ in scale; bootstrap the rows or groups."""
        units = self.truth.X if self.data.groups is None else self.data.groups[self.truth.X]
        draws = np.random.default_rng(0).exponential(size=(_N_DRAWS, units.max() + 1))[:, units]
        weights = (weights_of(self.truth) * np.vstack([np.ones(len(units)), draws])).T
        table = [concordances(survival.take(rows), risk[rows], weights[rows]) for rows in folds]
        means = pd.DataFrame(table).mean()  # skipping folds with no comparable pair
        return means[0], means[1:].std()

    @property
    def repeats(self) -> float:
        """How often a row is held out, on average."""
        return len(self.truth.X) / len(np.unique(self.truth.X))

    def _std_error(self, influence: FloatArray) -> float:
        """Count a row once however often it is held out, and groups if they vary more than rows."""
        places, weights, groups = self.truth.X, weights_of(self.truth), self.data.groups
        totals, sizes = np.bincount(places, weights * influence), np.bincount(places, weights)
        variance = np.sum(totals[sizes > 0] ** 2 / sizes[sizes > 0])
        if groups is not None or self.truth.weighting == "relative":
            units = places if groups is None else groups[places]
            variance = max(variance, np.square(np.bincount(units, weights * influence)).sum())
        return float(np.sqrt(variance) / weights.sum())

    def predictions(self, result: Result) -> pd.DataFrame:
        """Tabulate a result's predictions, with a line for each of the user's rows and repeat."""
        truth, own = self.truth, result.predictions
        columns: dict[str, Any] = {"place": truth.X, "fold": self.fold + 1}
        if truth.survival is not None:
            columns |= {"time": truth.survival.time, "event": truth.survival.event}
            columns["risk"] = own.values
        elif truth.labels is None or own.probabilities is None:
            columns |= {"observed": truth.y, "predicted": own.values}
        else:
            columns["observed"] = pd.Categorical.from_codes(truth.y, truth.labels)
            columns["predicted"] = pd.Categorical.from_codes(own.values, truth.labels)
            for label, column in zip(truth.labels, own.probabilities.T, strict=True):
                columns[f"probability_{label}"] = column
        data = self.data
        # Where rows are thinned or held out repeatedly, a line counts more or less than its row.
        columns["weight"] = weights_of(truth) / weights_of(data.sample)[truth.X]
        rows = pd.DataFrame({"row": np.arange(len(data.source)), "place": data.source})
        table = rows.merge(pd.DataFrame(columns), on="place").drop(columns="place")
        table["weight"] *= data.weights[table["row"]]
        table["weight"] *= data.weights[table["row"].unique()].sum() / table["weight"].sum()
        return table.drop(columns="weight") if np.allclose(table["weight"], 1, atol=0) else table
