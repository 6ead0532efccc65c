"""Linear functions of the scores, fitted by penalised least squares or logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.descent import minimise

_MOST_STEPS, _LEAST_GAIN = 30, 0.002


class LogLoss:
    """The loss of these classes and weights, in single precision.

    ``floor`` is added to the probability of each row's class, so that a few rows on the wrong side
    cannot bend the rule.
    """

    def __init__(self, codes: IntArray, weights: FloatArray, floor: float = 1e-20) -> None:
        counts = np.bincount(codes, weights)
        self.levels = np.log(counts / counts.sum()).astype(np.float32)[:, None]
        self.own = codes * len(codes) + np.arange(len(codes))
        self.weights, self.floor = weights.astype(np.float32), floor

    def __call__(self, outputs: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        """Take log-likelihoods, one row a class, and overwrite them with the gradient."""
        outputs += self.levels
        outputs -= outputs.max(axis=0)
        odds = np.exp(np.maximum(outputs, -40, out=outputs), out=outputs)
        totals = odds.sum(axis=0)
        chances = odds.take(self.own) / totals
        floored = chances + self.floor
        pulls = self.weights * chances / floored
        odds *= pulls / totals
        odds.ravel()[self.own] -= pulls
        return -float(np.log(floored) @ self.weights), odds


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
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    return mean, np.maximum(values, 0), vectors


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


def logistic_path(
    features: FloatArray, codes: IntArray, weights: FloatArray, penalties: Sequence[float]
) -> Iterator[Affine]:
    """Yield multinomial logistic regression at each penalty, each started from the last.

    The outputs are log-likelihoods: the log of the classes' shares is left out.
    """
    mean, values, vectors = _axes(features, weights)
    log_loss, n_classes = LogLoss(codes, weights), int(codes.max()) + 1
    rotated = np.ones((len(values) + 1, len(weights)), np.float32)
    rotated[:-1] = vectors.T @ (features - mean).T
    solution = np.zeros((n_classes, len(rotated)), np.float32)
    for penalty in penalties:
        ridge = np.append(np.full(len(values), penalty), 0.0).astype(np.float32)
        # Steps are measured against a rough curvature, which makes the search nearly Newton's.
        curvature = np.append(values, weights.sum()) * 0.2 / n_classes + ridge
        steps = curvature.astype(np.float32) ** -0.5

        def objective(flat: NDArray[Any], ridge: Any = ridge, steps: Any = steps) -> Any:
            slopes = flat.reshape(n_classes, -1) * steps
            (loss, pulls), held = log_loss(slopes @ rotated), ridge * slopes
            gradient = (pulls @ rotated.T + held) * steps
            return loss + 0.5 * float(np.vdot(slopes, held)), gradient.ravel()

        found = minimise(objective, (solution / steps).ravel(), _MOST_STEPS, _LEAST_GAIN)
        solution = found.reshape(solution.shape) * steps
        coefficients = vectors @ solution[:, :-1].T
        yield Affine(solution[:, -1] - mean @ coefficients, coefficients)
