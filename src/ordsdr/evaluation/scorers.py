"""Apply scikit-learn's scorers, which ask a model, to predictions that are already made."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.evaluation.metrics import Predictions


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
