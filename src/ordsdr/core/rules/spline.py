"""Penalised polyharmonic splines: smooth functions of a few scores, with no bandwidth.

A spline is ``a + b'z + sum_j c_j phi(|z - z_j|)`` with ``phi(r) = r^3`` or ``-r``. The side
conditions on ``c`` (Duchon, 1977) cancel the leading terms far from the centres, so the function
grows at most linearly outside the data. In one dimension the cubic is the natural cubic spline.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.memory import runs
from ordsdr.core.parallel import map_ranges
from ordsdr.core.rules.centres import distances, synthetic_centres

_BLOCK_ROWS = 512
# The penalty on the linear part, relative to that on the curved part.
_SLOPE_PENALTY = {1: 0.3, 3: 0.0}
# Scores are drawn in to this many standard deviations, and the spline continued as a line, before
# rounding in the cancelling cubes could show.
_HORIZON = 1e3


@dataclass(frozen=True)
class SplineBasis:
    """Radial features around ``centres``, followed by the scores themselves.

    Scores are divided by ``scale`` first, which gives them a total variance of 1.
    """

    centres: FloatArray
    scale: float
    power: int

    @classmethod
    def spanning(
        cls, scores: FloatArray, weights: FloatArray, n_centres: int, power: int
    ) -> "SplineBasis":
        """Spread centres over centred ``scores``."""
        scale = float(np.sqrt(weights @ np.vecdot(scores, scores) / weights.sum())) or 1.0
        return cls(synthetic_centres(scores / scale, min(n_centres, len(scores))), scale, power)

    def features(self, scores: FloatArray) -> FloatArray:
        """Evaluate the basis: one row a row of ``scores``."""
        points = scores / self.scale
        return np.concatenate([self._radial(points), points], axis=1)

    def _radial(self, points: FloatArray) -> FloatArray:
        r = distances(points, self.centres)
        return np.multiply(r * r, r, out=r) if self.power == 3 else np.negative(r, out=r)

    def cubic_gradients(self, scores: FloatArray, coefficients: FloatArray) -> FloatArray:
        """Differentiate a cubic spline: an array of shape (rows, outputs, scores)."""
        centres, points = self.centres, scores / self.scale
        curved, slopes = coefficients[: len(centres)], coefficients[len(centres) :]
        r = distances(points, centres)
        pulls = r @ (curved[:, :, None] * centres[:, None, :]).reshape(len(centres), -1)
        gradients = (r @ curved)[:, :, None] * points[:, None, :]
        gradients -= pulls.reshape(gradients.shape)
        return (3.0 * gradients + slopes.T) / self.scale

    def sums(
        self, scores: FloatArray, targets: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the features' mean, their scatter and their cross-products with ``targets``."""
        roots = np.sqrt(weights)[:, None]
        padded = np.hstack([targets * roots, roots])

        def of_rows(start: int, stop: int) -> FloatArray:
            sums = np.zeros((size, size + padded.shape[1]))
            for rows in runs(start, stop, _BLOCK_ROWS):
                features = self.features(scores[rows])
                features *= roots[rows]
                sums[:, :size] += features.T @ features
                sums[:, size:] += features.T @ padded[rows]
            return sums

        size = sum(self.centres.shape)
        sums = np.sum(map_ranges(of_rows, len(scores), 2 * size), axis=0)
        gram, cross = sums[:, :size], sums[:, size:]
        total = cross[:, -1]
        mean = total / weights.sum()
        return mean, gram - np.outer(total, mean), cross[:, :-1] - np.outer(mean, weights @ targets)

    def solve(
        self, scatter: FloatArray, cross: FloatArray, smoothings: Sequence[float]
    ) -> FloatArray:
        """Solve ``(scatter + smoothing * roughness) coefficients = cross``, once a smoothing."""
        m, d = self.centres.shape
        sides = np.ones((m, 1)) if self.power == 1 else np.hstack([np.ones((m, 1)), self.centres])
        size = m + d + sides.shape[1]
        system, roughness = np.zeros((2, size, size))
        system[: m + d, : m + d] = scatter
        system[:m, m + d :], system[m + d :, :m] = sides, sides.T
        jitter = 1e-11 * (np.trace(scatter) / (m + d) + 1.0)
        system.flat[:: size + 1] += np.repeat([jitter, -1e-12], [m + d, sides.shape[1]])
        roughness[:m, :m] = self._radial(self.centres)
        roughness[m : m + d, m : m + d] = _SLOPE_PENALTY[self.power] * np.eye(d)
        right = np.vstack([cross, np.zeros((sides.shape[1], cross.shape[1]))])
        return np.stack(
            [np.linalg.solve(system + value * roughness, right)[: m + d] for value in smoothings]
        )


@dataclass(frozen=True)
class Spline:
    """A fitted spline with one output for each column of ``coefficients``."""

    basis: SplineBasis
    coefficients: FloatArray
    intercept: FloatArray

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Evaluate the spline: one row a row of ``scores``, one column an output."""
        values = np.empty((len(scores), len(self.intercept)))
        for rows in runs(0, len(scores), _BLOCK_ROWS):
            block = scores[rows]
            reach = np.maximum(np.abs(block).max(axis=1) / (_HORIZON * self.basis.scale), 1.0)
            features = self.basis.features(block / reach[:, None])
            values[rows] = reach[:, None] * (features @ self.coefficients) + self.intercept
        return values


def regress(
    basis: SplineBasis,
    scores: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    smoothings: Sequence[float],
) -> Spline:
    """Fit ``targets`` by penalised least squares; the outputs repeat for each smoothing."""
    mean, scatter, cross = basis.sums(scores, targets, weights)
    coefficients = np.hstack(list(basis.solve(scatter, cross, smoothings)))
    level = np.tile(weights @ targets / weights.sum(), len(smoothings))
    return Spline(basis, coefficients, level - mean @ coefficients)
