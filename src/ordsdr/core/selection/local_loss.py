"""Judge a subspace by local linear prediction, which sees any smooth link."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.linalg.local_linear import local_linear, reference_bandwidth
from ordsdr.core.methods.forward.local import local_weights
from ordsdr.core.selection.holdout import Trial

_WIDTHS = (0.5, 1.0, 2.0)
# Errors below this share of the variance of y are the smoother's own, and tell nothing.
_LEAST_ERROR = 2e-3


def local_loss(sample: Sample, trials: list[Trial], scores: list[FloatArray]) -> FloatArray:
    """Return each held-out row's normal log-loss for standardised y, at the best bandwidth."""
    weights = local_weights(sample)
    y = sample.y - np.average(sample.y, weights=weights)
    y /= np.abs(y).max()
    y /= np.sqrt(np.average(y * y, weights=weights))
    fitted = [
        _predict(own, y[trial.train], weights[trial.train])
        for trial, own in zip(trials, scores, strict=True)
    ]
    held_out = np.concatenate([trial.held_out for trial in trials])
    errors = (y[held_out] - np.hstack(fitted)) ** 2 + _LEAST_ERROR
    variances = np.average(errors, weights=weights[held_out], axis=1)
    return (np.log(2 * np.pi * variances.min()) + errors[variances.argmin()] / variances.min()) / 2


def _predict(scores: FloatArray, y: FloatArray, weights: FloatArray) -> FloatArray:
    """Predict the rows after the first ``len(y)`` from those, once for each bandwidth."""
    n, d = len(y), scores.shape[1]
    bandwidths = reference_bandwidth(d, weights.sum()) * np.array(_WIDTHS if d else _WIDTHS[:1])
    return np.array([local_linear(scores[:n], y, weights, scores[n:], h)[0] for h in bandwidths])
