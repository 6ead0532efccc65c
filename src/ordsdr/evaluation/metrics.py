"""Measures of held-out predictions, each with every row's influence on it.

A measure's standard error is that of the weighted mean of those influences (the delta method).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample, weights_of

Estimate: TypeAlias = tuple[float, FloatArray]
"""A measure's value, and the influence of each row."""


@dataclass(frozen=True)
class Predictions:
    """Class codes or numbers for some rows; for classes, also probabilities, one column a class."""

    values: np.ndarray
    probabilities: FloatArray | None = None

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Lay the predictions of several folds end to end."""
        tables = [part.probabilities for part in parts if part.probabilities is not None]
        return cls(np.concatenate([p.values for p in parts]), np.vstack(tables) if tables else None)

    def take(self, rows: np.ndarray) -> "Predictions":
        """Copy the given rows."""
        table = self.probabilities
        return Predictions(self.values[rows], None if table is None else table[rows])


def _mean(truth: Sample, values: np.ndarray) -> Estimate:
    mean = float(np.average(values, weights=truth.weights))
    return mean, values - mean


def row_losses(truth: Sample, predicted: Predictions) -> FloatArray:
    """Return the proper score of each row: its log-loss, or its squared error."""
    if predicted.probabilities is None:
        return (predicted.values - truth.y) ** 2
    own = predicted.probabilities[np.arange(len(truth.y)), truth.y]
    return -np.log(np.maximum(own, np.finfo(np.float64).eps))


def _error(truth: Sample, predicted: Predictions) -> Estimate:
    return _mean(truth, 1.0 * (predicted.values != truth.y))


def _balanced_error(truth: Sample, predicted: Predictions) -> Estimate:
    codes, weights = np.unique(truth.y, return_inverse=True)[1], weights_of(truth)
    wrong, totals = predicted.values != truth.y, np.bincount(codes, weights)
    rates = np.bincount(codes, weights * wrong) / totals
    return rates.mean(), (wrong - rates[codes]) * totals.mean() / totals[codes]


def _auc(truth: Sample, predicted: Predictions) -> Estimate:
    """Average, over the classes, the area under the ROC curve of each against the rest."""
    assert predicted.probabilities is not None
    present = np.unique(truth.y)
    if len(present) == 1:
        return np.nan, np.full(len(truth.y), np.nan)
    classes = present[1:] if predicted.probabilities.shape[1] == 2 else present
    area, influence = 0.0, np.zeros(len(truth.y))
    for h in classes:
        own = _area(truth.y == h, predicted.probabilities[:, h], weights_of(truth))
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


def _mean_loss(truth: Sample, predicted: Predictions) -> Estimate:
    return _mean(truth, row_losses(truth, predicted))


def _r2(truth: Sample, predicted: Predictions) -> Estimate:
    loss, own = _mean_loss(truth, predicted)
    variance, spread = _mean(truth, _mean(truth, truth.y)[1] ** 2)
    ratio = loss / (variance or 1.0)
    return 1 - ratio, (ratio * spread - own) / (variance or 1.0)


def _rmse(truth: Sample, predicted: Predictions) -> Estimate:
    loss, influence = _mean_loss(truth, predicted)
    return loss**0.5, influence / (2 * loss**0.5 or 1.0)


def _mae(truth: Sample, predicted: Predictions) -> Estimate:
    return _mean(truth, np.abs(predicted.values - truth.y))


@dataclass(frozen=True)
class Metric:
    """One of our measures, and the kind of response that it suits.

    Without an ``estimate`` it is averaged over the folds, as scikit-learn's scorers are.
    """

    label: str
    kind: str
    estimate: Callable[[Sample, Predictions], Estimate] | None
    is_loss: bool = True
    format_spec: str = ".3f"

    def show(self, value: float, like: float | None = None) -> str:
        """Write a value. In the response's units it gets three digits, or ``like``'s decimals."""
        size = abs(value if like is None else like)
        if self.format_spec or not 1e-4 <= size < 1e9:
            return format(value, self.format_spec or ".3g")
        return f"{value:,.{max(0, 2 - int(np.floor(np.log10(size))))}f}"


METRICS = {
    "error": Metric("error rate", "classes", _error, format_spec=".1%"),
    "balanced_error": Metric("balanced error", "classes", _balanced_error, format_spec=".1%"),
    "log_loss": Metric("log-loss", "classes", _mean_loss),
    "auc": Metric("AUC", "classes", _auc, is_loss=False),
    "r2": Metric("R²", "numbers", _r2, is_loss=False),
    "rmse": Metric("RMSE", "numbers", _rmse, format_spec=""),
    "mae": Metric("MAE", "numbers", _mae, format_spec=""),
    "concordance": Metric("concordance", "survival", None, is_loss=False),
}
