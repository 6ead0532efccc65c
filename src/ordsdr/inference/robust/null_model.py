"""The null hypothesis "k directions suffice", fitted by least squares over directions and surface.

A moment method's directions are biased on skewed columns, so a further direction would really
improve on them. Only against the best k directions does an improvement show a further dimension.
"""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.inference.robust.curves import curve_terms, standardized, term_degrees
from ordsdr.inference.robust.observations import Observations
from ordsdr.inference.robust.regression import LeastSquares

_MOST_STEPS = 15
_NUDGE = 1e-5


class Linearization:
    """Least squares on all that a new surface and a small turn of the directions can change.

    ``slopes`` (n x q x k) holds the derivative of each fitted response in each score.
    """

    def __init__(self, surface: LeastSquares, z: FloatArray, slopes: FloatArray) -> None:
        # The part of a turn that is itself a function of the scores only changes the surface.
        z = surface.residuals(z)
        self.surface, self.z, self.slopes = surface, z, slopes
        k, m = slopes.shape[2], z.shape[1]
        products, blocks = slopes.mT @ slopes, np.empty((k, m, k, m))
        for a, b in combinations_with_replacement(range(k), 2):
            blocks[a, :, b] = blocks[b, :, a] = (z.T * products[:, a, b]) @ z
        self._curvature = blocks.reshape(k * m, k * m) + np.eye(k * m)  # with a ridge of one row

    def take(self, rows: IntArray) -> "Linearization":
        return Linearization(
            LeastSquares(self.surface.terms[rows]), self.z[rows], self.slopes[rows]
        )

    def turn(self, targets: FloatArray) -> FloatArray:
        """Return the change of the directions (m x k) that best reproduces ``targets`` (n x q)."""
        gradient = np.einsum("iq,iqk->ki", self.surface.residuals(targets), self.slopes) @ self.z
        return np.linalg.solve(self._curvature, gradient.ravel()).reshape(gradient.shape).T

    def residuals(self, targets: FloatArray) -> FloatArray:
        """Remove the two parts in turn; they are nearly uncorrelated, so a few rounds suffice."""
        for _ in range(3):
            targets = targets - np.vecdot(self.slopes, (self.z @ self.turn(targets))[:, None])
        return self.surface.residuals(targets)


class NullModel:
    """The response as a smooth function of the scores on some ``directions`` (m x k)."""

    def __init__(self, rows: Observations, directions: FloatArray, degree: int = 2) -> None:
        self.degree = degree
        self.rows, raw = rows, rows.coordinates @ directions
        self.scores = standardized(raw)
        self.directions = directions * (self.scores.std(axis=0) / raw.std(axis=0))
        self._degrees = term_degrees(directions.shape[1], degree, rows.most_terms)
        self.surface = LeastSquares(rows.regressors(curve_terms(self.scores, self._degrees)))
        self.residuals = self.surface.residuals(rows.response)
        self.loss = float(np.vdot(self.residuals, self.residuals))

    @cached_property
    def linearization(self) -> Linearization:
        """The fits that lie near this one."""
        coefficients, k = self.surface.coefficients(self.rows.response), self.scores.shape[1]
        slopes = np.empty((*self.residuals.shape, k))
        for j, nudge in enumerate(_NUDGE * np.eye(k)):
            moving = self._degrees[:, j] > 0
            own = np.tile(moving, len(coefficients) // len(moving))  # in every stratum
            nudged = self.rows.regressors(curve_terms(self.scores + nudge, self._degrees[moving]))
            slopes[..., j] = (nudged - self.surface.terms[:, own]) @ coefficients[own] / _NUDGE
        return Linearization(self.surface, self.rows.coordinates, slopes)

    def refined(self) -> "NullModel":
        """Take Gauss-Newton steps until they gain little beside what noise alone would give."""
        model = self
        for _ in range(_MOST_STEPS):
            turn = model.linearization.turn(model.residuals)
            tries = (
                NullModel(self.rows, model.directions + turn / 3**i, self.degree) for i in range(4)
            )
            better = next((each for each in tries if each.loss < model.loss), model)
            noise = np.sqrt(turn.size) * model.loss / model.residuals.size
            if model.loss - better.loss < noise / 2:
                return better
            model = better
        return model


def fit_null_model(rows: Observations, start: FloatArray) -> NullModel:
    """Fit a cubic surface first: from a poor start, a wavy one would stop in a local minimum."""
    rough = NullModel(rows, start, 3).refined()
    return NullModel(rows, rough.directions, rows.degree).refined()
