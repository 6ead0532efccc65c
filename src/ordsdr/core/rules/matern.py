"""Gaussian process regression with a Matern kernel, and a plane.

It is fitted in the span of a bounded number of centres, so the cost is linear in the rows.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs
from scipy.spatial.distance import cdist

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.parallel import map_ranges
from ordsdr.core.rules.centres import distances

STEEPEST = 6.0
"""A warp is level once its exponent passes this."""


def kernel(r: NDArray[Any], smoothness: float, slope: bool = False) -> NDArray[Any]:
    """Return the correlation at distances r, or its ``slope`` in ``-r**2 / 2``.

    A smoothness of 1.5 or 2.5 is Matern's, and infinity is the squared exponential.
    """
    r = np.minimum(r, 8 if smoothness == np.inf else 40)  # farther out, exp is slow
    decay = np.exp(r * r / -2 if smoothness == np.inf else -r)
    if smoothness == 2.5:
        decay *= (1 + r) / 3 if slope else 1 + r * (1 + r / 3)
    elif smoothness == 1.5 and not slope:
        decay *= 1 + r
    return decay


def warped(scores: FloatArray, warp: FloatArray | None) -> FloatArray:
    """Return ``scale * (exp(bend * z) - 1) / bend`` of each score z; ``warp`` is (scale, bend)."""
    if warp is None:
        return scores
    return np.expm1(np.minimum(scores * warp[1], STEEPEST)) * (warp[0] / warp[1])


@dataclass(frozen=True)
class Matern:
    """``[kernel of warped scores and centres, scores] @ coefficients + intercept``.

    With the classes' ``shares``, these are their probabilities, and the outputs log-likelihoods.
    """

    centres: FloatArray
    coefficients: FloatArray
    intercept: FloatArray
    shares: FloatArray | None = None
    smoothness: float = 1.5
    warp: FloatArray | None = None

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        curved, slopes = np.split(self.coefficients, [len(self.centres)])
        values, points = scores @ slopes + self.intercept, warped(scores, self.warp)
        for rows in runs(0, len(scores), CACHE_NUMBERS // len(self.centres)):
            values[rows] += kernel(distances(points[rows], self.centres), self.smoothness) @ curved
        if self.shares is None:
            return values
        # Up to a constant, this is log(f + hypot(f, share / 5)): a probability bent to stay > 0.
        return np.arcsinh(5 * values / self.shares)

    def gradients(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Differentiate a fit with no warp: one row for each output and row, one column a score."""
        curved, slopes = np.split(self.coefficients.astype(scores.dtype), [len(self.centres)])
        centres = self.centres.astype(scores.dtype)
        decay = kernel(distances(scores, centres), self.smoothness, slope=True)
        return np.vstack(
            [
                decay @ (own[:, None] * centres) - (decay @ own)[:, None] * scores + slope
                for own, slope in zip(curved.T, slopes.T, strict=True)
            ]
        )


@dataclass(frozen=True)
class Prior:
    """A Gaussian process before it has seen rows.

    ``noise`` and ``plane`` are the variances of an error and of a slope, over that of the curve.
    """

    smoothness: float = 1.5
    warp: FloatArray | None = None
    noise: float = 0.5
    plane: float = 0.1

    def fit(
        self, scores: NDArray[Any], targets: FloatArray, weights: FloatArray, centres: FloatArray
    ) -> Matern:
        """Fit the targets, with ``noise`` times the likeliest power of five."""
        (m, d), size, roots = centres.shape, weights.sum(), np.sqrt(weights)[:, None]
        points, level = warped(scores, self.warp), weights @ targets / size
        among = kernel(cdist(centres, centres), self.smoothness)
        among.flat[:: m + 1] += min(max(self.noise / 100, 1e-10), 1e-5)
        whitener = dtrtri(np.linalg.cholesky(among), lower=True)[0].T
        narrow = whitener.astype(points.dtype)
        padded = np.hstack([(targets - level) * roots, roots])

        def products(start: int, stop: int) -> FloatArray:
            sums = np.zeros((m + d, m + d + padded.shape[1]))
            for rows in runs(start, stop, 2048):
                curved = kernel(distances(points[rows], centres), self.smoothness) @ narrow
                features = np.hstack([curved, scores[rows] * self.plane**0.5]) * roots[rows]
                sums[:, : m + d] += features.T @ features
                sums[:, m + d :] += features.T @ padded[rows]
            return sums

        sums = sum(map_ranges(products, len(scores), 2 * m, most=len(scores) // m + 1))
        scatter, cross = np.hsplit(np.asarray(sums), [m + d])
        mean, cross, total = cross[:, -1] / size, cross[:, :-1], np.square(padded[:, :-1]).sum()
        scatter -= np.outer(size * mean, mean)

        @cache
        def posterior(step: int) -> tuple[float, FloatArray]:
            """Return the deviance and the coefficients, so many steps from ``noise``."""
            system, noise = scatter.copy(), self.noise * 5.0**step
            system.flat[:: m + d + 1] += noise
            root, failed = dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
            if failed or not -5 <= step <= 3:
                return np.inf, 0 * cross
            half = dtrtrs(root, cross, lower=True)[0]
            unexplained = max(total - np.vdot(half, half), 1e-13 * total, 1e-300)
            volume = 2 * np.log(root.diagonal()).sum() - (m + d) * np.log(noise)
            return size * np.log(unexplained) + volume, dtrtrs(root, half, lower=True, trans=1)[0]

        step = 0
        for way in (1, -1):
            while posterior(step + way)[0] < posterior(step)[0]:
                step += way
        found = posterior(step)[1]
        coefficients = np.vstack([whitener @ found[:m], found[m:] * self.plane**0.5])
        return Matern(centres, coefficients, level - mean @ found, None, self.smoothness, self.warp)
