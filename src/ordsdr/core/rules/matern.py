"""A smooth function of many scores: Gaussian process regression with a Matern 3/2 kernel.

It is fitted in the span of a bounded number of centres, so the cost is linear in the rows. A plane
is added, which the function follows far from the data.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtrs

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.memory import runs
from ordsdr.core.rules.centres import distances

_BLOCK_ROWS = 512
# Ratios of noise to signal, tried from the usual one outwards while the marginal likelihood rises.
_PENALTIES, _USUAL_PLACE = (20.0, 3.0, 0.5, 0.1, 0.02, 3e-3, 3e-4), 2
_PLANE_PENALTY = 10.0
# A class's fitted probability is bent to stay above 0, from about this part of its share.
_BEND = 0.2


def _decay(r: NDArray[Any]) -> NDArray[Any]:
    """Return ``exp(-r)``, having capped ``r`` in place short of where ``exp`` becomes slow."""
    negative = -np.minimum(r, 30, out=r)
    return np.exp(negative, out=negative)


def _kernel(points: NDArray[Any], centres: NDArray[Any]) -> NDArray[Any]:
    """Return ``(1 + r) exp(-r)`` of each distance."""
    r = distances(points, centres)
    decay = _decay(r)
    r += 1
    return np.multiply(r, decay, out=r)


@dataclass(frozen=True)
class Matern:
    """``[kernel(scores, centres), scores] @ coefficients + intercept``.

    With the classes' ``shares``, these are their probabilities, and the outputs log-likelihoods.
    """

    centres: FloatArray
    coefficients: FloatArray
    intercept: FloatArray
    shares: FloatArray | None = None

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        curved, slopes = np.split(self.coefficients, [len(self.centres)])
        values = scores @ slopes + self.intercept
        for rows in runs(0, len(scores), _BLOCK_ROWS):
            values[rows] += _kernel(scores[rows], self.centres) @ curved
        if self.shares is None:
            return values
        # Up to a constant, this is log((f + hypot(f, bend)) / share).
        return np.arcsinh(values / (_BEND * self.shares))

    def gradients(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Differentiate the fit: one row for each output and row, one column a score."""
        curved, slopes = np.split(self.coefficients.astype(scores.dtype), [len(self.centres)])
        centres = self.centres.astype(scores.dtype)
        decay = _decay(distances(scores, centres))
        return np.vstack(
            [
                decay @ (own[:, None] * centres) - (decay @ own)[:, None] * scores + slope
                for own, slope in zip(curved.T, slopes.T, strict=True)
            ]
        )


def fit_matern(
    scores: NDArray[Any], targets: FloatArray, weights: FloatArray, centres: FloatArray
) -> Matern:
    """Fit the targets, with the penalty of the highest marginal likelihood."""
    (m, d), size, roots = centres.shape, weights.sum(), np.sqrt(weights)[:, None]
    level = weights @ targets / size
    padded = np.hstack([(targets - level) * roots, roots])
    scatter, cross = np.zeros((m + d, m + d)), np.zeros((m + d, padded.shape[1]))
    for rows in runs(0, len(scores), 4 * _BLOCK_ROWS):
        features = np.empty((rows.stop - rows.start, m + d))
        np.multiply(_kernel(scores[rows], centres), roots[rows], out=features[:, :m])
        np.multiply(scores[rows], roots[rows], out=features[:, m:])
        scatter += features.T @ features
        cross += features.T @ padded[rows]
    mean, cross, total = cross[:, -1] / size, cross[:, :-1], np.square(padded[:, :-1]).sum()
    scatter -= np.outer(size * mean, mean)
    roughness = np.diag(np.repeat([1e-6, _PLANE_PENALTY], [m, d]))
    roughness[:m, :m] += _kernel(centres, centres)

    @cache
    def posterior(place: int) -> tuple[float, FloatArray]:
        """Return the deviance and the coefficients at one of the penalties."""
        if not 0 <= place < len(_PENALTIES):
            return np.inf, 0 * cross
        system = _PENALTIES[place] * roughness
        system += scatter
        root, failed = dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
        if failed:
            return np.inf, 0 * cross
        half = dtrtrs(root, cross, lower=True)[0]
        unexplained = max(total - np.vdot(half, half), 1e-12 * total, 1e-300)
        volume = 2 * np.log(root.diagonal()).sum() - (m + d) * np.log(_PENALTIES[place])
        return size * np.log(unexplained) + volume, dtrtrs(root, half, lower=True, trans=True)[0]

    place = _USUAL_PLACE
    for step in (1, -1):
        while posterior(place + step)[0] < posterior(place)[0]:
            place += step
    coefficients = posterior(place)[1]
    return Matern(centres, coefficients, level - mean @ coefficients)
