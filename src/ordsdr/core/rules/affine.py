"""Linear functions of the scores, and the losses by which they and the networks are fitted.

A loss takes outputs with a column for each row, and returns its value in nats and its gradient.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Survival
from ordsdr.core.linalg.descent import minimise


class LogLoss:
    """The loss of these classes and weights, in single precision.

    ``floor`` is added to the probability of each row's class, so that a few rows on the wrong side
    cannot bend the rule.
    """

    def __init__(self, codes: IntArray, weights: FloatArray, floor: float = 1e-20) -> None:
        counts = np.bincount(codes, weights)
        self.levels = np.log(counts / counts.sum()).astype(np.float32)[:, None]
        self.codes, self.weights, self.floor = codes, weights.astype(np.float32), floor
        self.n_outputs, self.curvature = len(counts), 0.2 / len(counts)

    def __call__(
        self, outputs: NDArray[Any], rows: Any = slice(None)
    ) -> tuple[float, NDArray[Any]]:
        """Take log-likelihoods, one row a class, and overwrite them with the gradient."""
        weights, n = self.weights[rows], outputs.shape[1]
        own = self.codes[rows] * n + np.arange(n)
        outputs += self.levels
        outputs -= outputs.max(axis=0)
        odds = np.exp(np.maximum(outputs, -40, out=outputs), out=outputs)
        totals = odds.sum(axis=0)
        chances = odds.take(own) / totals
        floored = chances + self.floor
        pulls = weights * chances / floored
        odds *= pulls / totals
        odds.ravel()[own] -= pulls
        return -float(np.log(floored) @ weights), odds


class SquaredLoss:
    """The loss of numbers whose errors are normal, with the variance that each response shows.

    Batches of rows share a running estimate of that variance, so each fit takes its own copy.
    """

    def __init__(self, numbers: FloatArray, weights: FloatArray) -> None:
        self.numbers, self.weights = numbers.T.astype(np.float32), weights.astype(np.float32)
        self.n_outputs = len(self.numbers)
        self.noise: NDArray[np.float32] | None = None

    def __call__(
        self, outputs: NDArray[Any], rows: Any = slice(None)
    ) -> tuple[float, NDArray[Any]]:
        """Take predictions, one row a response."""
        errors, weights = outputs - self.numbers[:, rows], self.weights[rows]
        pulls, size = errors * weights, float(weights.sum())
        noise = np.vecdot(pulls, errors) / size + 1e-4
        earlier = None if isinstance(rows, slice) else self.noise
        self.noise = noise if earlier is None else 0.98 * earlier + 0.02 * noise
        return size / 2 * float(np.log(noise).sum()), pulls / self.noise[:, None]


class CoxLoss:
    """Minus Cox's partial log-likelihood, with ties by Breslow's method."""

    def __init__(self, survival: Survival, weights: FloatArray) -> None:
        self.places = np.unique(survival.time, return_inverse=True)[1]
        self.weights, self.events = weights, weights * survival.event
        self.n_outputs, self.curvature = 1, self.events.sum() / weights.sum()

    def __call__(self, outputs: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """Take log relative risks; the gradient is minus the martingale residuals."""
        logs = np.maximum(outputs[0] - outputs.max(), -80, dtype=np.float64)
        risks, events = self.weights * np.exp(logs), np.bincount(self.places, self.events)
        at_risk = np.cumsum(np.bincount(self.places, risks)[::-1])[::-1]
        pulls = risks * np.cumsum(events / at_risk)[self.places] - self.events
        return events @ np.log(at_risk) - self.events @ logs, pulls[None].astype(outputs.dtype)


@dataclass(frozen=True)
class Affine:
    """``scores @ coefficients + intercept``; without coefficients, each score is an output."""

    intercept: FloatArray
    coefficients: FloatArray | None = None

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        linear = scores if self.coefficients is None else scores @ self.coefficients
        return linear + self.intercept


def _axes(features: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the features' mean, and the eigenvalues and eigenvectors of their scatter."""
    mean = weights @ features / weights.sum()
    scaled = (features - mean) * np.sqrt(weights)[:, None]
    is_wide = len(scaled) < scaled.shape[1]
    values, vectors = np.linalg.eigh(scaled @ scaled.T if is_wide else scaled.T @ scaled)
    values = np.maximum(values, 1e-12 * values[-1] + 1e-100)
    return mean, values, scaled.T @ vectors / np.sqrt(values) if is_wide else vectors


def least_squares_path(
    features: FloatArray, targets: FloatArray, weights: FloatArray, penalties: Sequence[float]
) -> Iterator[Affine]:
    """Yield ridge regression at each penalty."""
    mean, values, vectors = _axes(features, weights)
    level = weights @ targets / weights.sum()
    cross = vectors.T @ (features.T @ ((targets - level) * weights[:, None]))
    for penalty in penalties:
        coefficients = vectors @ (cross / (values + penalty)[:, None])
        yield Affine(level - mean @ coefficients, coefficients)


def likelihood_path(
    features: FloatArray, loss: LogLoss | CoxLoss, penalties: Sequence[float]
) -> Iterator[Affine]:
    """Yield ridge logistic or Cox regression at each penalty, each started from the last.

    For classes the outputs are log-likelihoods: the log of the classes' shares is left out.
    """
    mean, values, vectors = _axes(features, loss.weights.astype(np.float64))
    rotated = np.ones((len(values) + 1, len(features)), np.float32)
    rotated[:-1] = vectors.T @ (features - mean).T
    solution = np.zeros((loss.n_outputs, len(rotated)), np.float32)
    for penalty in penalties:
        ridge = np.append(np.full(len(values), penalty), 0.0).astype(np.float32)
        # Steps are measured against a rough curvature, which makes the search nearly Newton's.
        curvature = np.append(values, loss.weights.sum()) * loss.curvature + ridge + 1e-12
        steps = curvature.astype(np.float32) ** -0.5

        def objective(flat: NDArray[Any], ridge: Any = ridge, steps: Any = steps) -> Any:
            slopes = flat.reshape(loss.n_outputs, -1) * steps
            (value, pulls), held = loss(slopes @ rotated), ridge * slopes
            gradient = (pulls @ rotated.T + held) * steps
            return value + 0.5 * float(np.vdot(slopes, held)), gradient.ravel()

        found = minimise(objective, (solution / steps).ravel(), n_steps=30, gain=0.002)
        solution = found.reshape(solution.shape) * steps
        coefficients = vectors @ solution[:, :-1].T
        yield Affine(solution[:, -1] - mean @ coefficients, coefficients)
