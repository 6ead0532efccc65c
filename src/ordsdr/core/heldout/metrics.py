"""Measures of held-out predictions, each with every row's influence on it.

A measure's standard error is that of the weighted mean of those influences (the delta method).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Survival
from ordsdr.core.heldout.concordance import partners

Estimate: TypeAlias = tuple[float, FloatArray]
"""A measure's value, and the influence of each row."""


@dataclass(frozen=True)
class Predictions:
    """Class codes with each class's probability, or numbers with a column for each response."""

    values: np.ndarray
    probabilities: FloatArray | None = None

    @classmethod
    def likeliest(cls, probabilities: FloatArray) -> Self:
        """Predict each row's most probable class."""
        return cls(probabilities.argmax(axis=1), probabilities)

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Lay the predictions of several folds end to end."""
        tables = [part.probabilities for part in parts if part.probabilities is not None]
        return cls(np.concatenate([p.values for p in parts]), np.vstack(tables) if tables else None)

    @classmethod
    def picked(cls, candidates: Sequence["Predictions"], picks: IntArray) -> "Predictions":
        """Take each row's prediction from the candidate that was picked for it."""
        rows, every = picks * len(picks) + np.arange(len(picks)), cls.joined(candidates)
        table = every.probabilities
        return cls(every.values[rows], None if table is None else table[rows])


@dataclass(frozen=True)
class Truth:
    """Held-out rows: the response in the form of its predictions, and what chance predicts."""

    y: np.ndarray
    weights: FloatArray
    fold: IntArray
    chance: Predictions
    survival: Survival | None = None

    @classmethod
    def of_classes(
        cls, y: IntArray, weights: FloatArray, fold: IntArray, priors: FloatArray
    ) -> Self:
        """Chance gives every row the priors."""
        shares = np.broadcast_to(priors, (len(y), len(priors)))
        return cls(y, weights, fold, Predictions(np.full(len(y), priors.argmax()), shares))

    @classmethod
    def of_numbers(
        cls,
        y: FloatArray,
        weights: FloatArray,
        fold: IntArray,
        means: FloatArray | None = None,
        survival: Survival | None = None,
    ) -> Self:
        """Chance gives each row its ``means``, or else the mean of these rows."""
        if means is None or survival is not None:
            means = np.broadcast_to(np.average(y, 0, weights), y.shape)
        return cls(y, weights, fold, Predictions(means), survival)


def _mean(truth: Truth, values: np.ndarray) -> Estimate:
    mean = float(np.average(values, weights=truth.weights))
    return mean, values - mean


def row_losses(truth: Truth, predicted: Predictions) -> FloatArray:
    """Return the proper score of each row: its log-loss, or its squared error."""
    if predicted.probabilities is None:
        return np.square(predicted.values - truth.y).mean(axis=1)
    own = predicted.probabilities[np.arange(len(truth.y)), truth.y]
    return -np.log(np.maximum(own, np.finfo(np.float64).eps))


def _error(truth: Truth, predicted: Predictions) -> Estimate:
    return _mean(truth, 1.0 * (predicted.values != truth.y))


def _balanced_error(truth: Truth, predicted: Predictions) -> Estimate:
    codes, weights = np.unique(truth.y, return_inverse=True)[1], truth.weights
    wrong, totals = predicted.values != truth.y, np.bincount(codes, weights)
    occurs, sizes = totals > 0, np.where(totals > 0, totals, 1.0)
    rates = np.bincount(codes, weights * wrong) / sizes
    return rates[occurs].mean(), (wrong - rates[codes]) * totals[occurs].mean() / sizes[codes]


def _auc(truth: Truth, predicted: Predictions) -> Estimate:
    """Average, over the classes, the area under the ROC curve of each against the rest."""
    assert predicted.probabilities is not None
    present = np.unique(truth.y[truth.weights > 0])
    if len(present) == 1:
        return np.nan, np.full(len(truth.y), np.nan)
    classes = present[1:] if predicted.probabilities.shape[1] == 2 else present
    area, influence = 0.0, np.zeros(len(truth.y))
    for h in classes:
        own = _area(truth.y == h, predicted.probabilities[:, h], truth.weights)
        area, influence = area + own[0], influence + own[1]
    return area / len(classes), influence / len(classes)


def _area(positive: np.ndarray, scores: FloatArray, weights: FloatArray) -> Estimate:
    """Place each row among those of the other side (DeLong, DeLong and Clarke-Pearson, 1988)."""
    ranks = np.unique(scores, return_inverse=True)[1]

    def share_below(side: np.ndarray) -> FloatArray:
        shares = np.bincount(ranks, weights * side) / (weights @ side)
        return (np.cumsum(shares) - shares / 2)[ranks]

    places = np.where(positive, share_below(~positive), 1 - share_below(positive))
    area = float(np.average(places, weights=weights * positive))
    share = np.average(positive, weights=weights)
    return area, (places - area) / np.where(positive, share, 1 - share)


def _rank_correlation(truth: Truth, predicted: Predictions) -> Estimate:
    """Return Somers' D between ordered classes and the mean rank that is predicted."""
    given = predicted.probabilities
    ranks = 1.0 * predicted.values if given is None else given @ np.arange(given.shape[1])
    order = Survival(np.ones(len(ranks), bool), -1.0 * truth.y)
    as_times = replace(truth, survival=order, fold=np.zeros_like(truth.fold))
    share, influence = _concordance(as_times, Predictions(ranks[:, None]))
    return 2 * share - 1, 2 * influence


def _mean_loss(truth: Truth, predicted: Predictions) -> Estimate:
    return _mean(truth, row_losses(truth, predicted))


def _r2(truth: Truth, predicted: Predictions) -> Estimate:
    loss, own = _mean_loss(truth, predicted)
    variance, spread = _mean_loss(truth, truth.chance)
    ratio = loss / (variance or 1.0)
    return 1 - ratio, (ratio * spread - own) / (variance or 1.0)


def _rmse(truth: Truth, predicted: Predictions) -> Estimate:
    loss, influence = _mean_loss(truth, predicted)
    return loss**0.5, influence / (2 * loss**0.5 or 1.0)


def _mae(truth: Truth, predicted: Predictions) -> Estimate:
    return _mean(truth, np.abs(predicted.values - truth.y)[:, 0])


def _concordance(truth: Truth, predicted: Predictions) -> Estimate:
    """Compare rows within their fold, since each fold's risks have a scale of their own."""
    assert truth.survival is not None
    weights, sums = truth.weights, np.empty((2, len(truth.y)))
    for k in np.unique(truth.fold):
        rows = np.flatnonzero(truth.fold == k)
        sums[:, rows] = partners(
            truth.survival.take(rows), predicted.values[rows, 0], weights[rows]
        )
    concordant, comparable = sums @ weights
    if not comparable:
        return np.nan, np.full(len(weights), np.nan)
    value = concordant / comparable
    return value, 2 * (sums[0] - value * sums[1]) * weights.sum() / comparable


@dataclass(frozen=True)
class Metric:
    """One of our measures, and the kinds of response that it suits."""

    label: str
    kinds: tuple[str, ...]
    estimate: Callable[[Truth, Predictions], Estimate]
    is_loss: bool = True
    format_spec: str = ".3f"

    def show(self, value: float, like: float | None = None) -> str:
        """Write a value. In the response's units it gets three digits, or ``like``'s decimals."""
        size = abs(value if like is None else like)
        if self.format_spec or not 1e-4 <= size < 1e9:
            return format(value, self.format_spec or ".3g")
        return f"{value:,.{max(0, 2 - int(np.floor(np.log10(size))))}f}"


METRICS = {
    "error": Metric("error rate", ("classes",), _error, format_spec=".1%"),
    "balanced_error": Metric("balanced error", ("classes",), _balanced_error, format_spec=".1%"),
    "log_loss": Metric("log-loss", ("classes",), _mean_loss),
    "auc": Metric("AUC", ("classes",), _auc, is_loss=False),
    "rank_correlation": Metric("rank correlation", ("ordered",), _rank_correlation, is_loss=False),
    "r2": Metric("R²", ("numbers", "several"), _r2, is_loss=False),
    "rmse": Metric("RMSE", ("numbers",), _rmse, format_spec=""),
    "mae": Metric("MAE", ("numbers",), _mae, format_spec=""),
    "concordance": Metric("concordance", ("times",), _concordance, is_loss=False),
}
