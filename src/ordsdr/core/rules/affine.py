"""Linear functions of the scores, fitted by penalised least squares or logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from ordsdr.core.data.arrays import FloatArray

_MOST_STEPS = 40


@dataclass(frozen=True)
class Affine:
    """``scores @ coefficients + intercept``; without coefficients, each score is an output."""

    intercept: FloatArray
    coefficients: FloatArray | None = None

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        linear = scores if self.coefficients is None else scores @ self.coefficients
        return linear + self.intercept


def log_loss(logits: NDArray[Any], members: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    """Return the summed log-loss and its gradient in the logits, which are overwritten.

    Both arguments have one row a class; ``members`` holds each row's weight under its class.
    """
    logits -= logits.max(axis=0)
    odds, weights = np.exp(np.maximum(logits, -60)), members.sum(axis=0)
    totals = odds.sum(axis=0)
    loss = float(np.log(totals) @ weights) - float(np.vdot(logits, members))
    odds *= weights / totals
    odds -= members
    return loss, odds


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
    features: FloatArray, indicators: FloatArray, weights: FloatArray, penalties: Sequence[float]
) -> Iterator[Affine]:
    """Yield multinomial logistic regression at each penalty, each started from the last.

    The outputs are log-likelihoods: the log of the classes' shares is left out.
    """
    mean, values, vectors = _axes(features, weights)
    members = np.ascontiguousarray(indicators.T * weights, dtype=np.float32)
    shares = weights @ indicators / weights.sum()
    levels = np.log(shares).astype(np.float32)[:, None]
    rotated = np.ones((len(values) + 1, len(weights)), np.float32)
    rotated[:-1] = vectors.T @ (features - mean).T
    solution = np.zeros((len(shares), len(rotated)))
    for penalty in penalties:
        ridge = np.append(np.full(len(values), penalty), 0.0)
        # Steps are measured against a rough curvature, which makes the search nearly Newton's.
        steps = (np.append(values, weights.sum()) * 0.2 / len(shares) + ridge) ** -0.5

        def objective(flat: FloatArray, ridge: Any = ridge, steps: Any = steps) -> Any:
            slopes = flat.reshape(-1, len(steps)) * steps
            loss, pulls = log_loss(slopes.astype(np.float32) @ rotated + levels, members)
            gradient = (pulls @ rotated.T + ridge * slopes) * steps
            return loss + 0.5 * np.vdot(slopes, ridge * slopes), gradient.ravel()

        options = {"maxiter": _MOST_STEPS, "gtol": 1e-2, "ftol": 1e-5}
        start = (solution / steps).ravel()
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
        solution = found.reshape(solution.shape) * steps
        coefficients = vectors @ solution[:, :-1].T
        yield Affine(solution[:, -1] - mean @ coefficients, coefficients)
