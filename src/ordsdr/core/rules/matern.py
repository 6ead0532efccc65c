"""Gaussian process regression with a Matern kernel, and a plane.

It is fitted in the span of a bounded number of centres, so the cost is linear in the rows. Its
prior is learnt by the marginal likelihood (Rasmussen and Williams, 2006): each column gets a scale,
and a bend that stretches one of its ends, as a logarithm would.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri, dtrtrs
from scipy.spatial.distance import cdist

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.descent import minimise
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.parallel import map_ranges
from ordsdr.core.rules.centres import distances

STEEPEST = 6.0
"""A warp is level once its exponent passes this."""

# A bend's standard deviation, for each standard deviation of its column.
_BEND = 0.3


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


def _prior(point: FloatArray, smoothness: float) -> Prior:
    """Read the logs of the noise, the plane and the scales, and then the bends."""
    scales, bends = point[2:].reshape(2, -1)
    warp = np.array([np.exp(scales), _BEND * np.where(np.abs(bends) < 1e-5, 1e-5, bends)])
    return Prior(smoothness, warp, np.exp(point[0]) + 1e-8, np.exp(point[1]) / len(scales))


def minus_log_posterior(
    point: FloatArray, X: FloatArray, Y: FloatArray, weights: FloatArray, smoothness: float
) -> tuple[float, FloatArray]:
    """Return that and its gradient. The log scales are drawn weakly towards their mean."""
    (n, k), (scales, bends) = Y.shape, point[2:].reshape(2, -1)
    if np.abs(point).max() > 20 or (X * bends).max() * _BEND > STEEPEST or scales.max() > 4:
        return np.inf, point
    prior = _prior(point, smoothness)
    assert prior.warp is not None
    Z, plane = warped(X, prior.warp), prior.plane * X @ X.T
    r = distances(Z, Z)
    covariance = kernel(r, smoothness) + plane + 1
    covariance.flat[:: n + 1] += prior.noise / weights
    root, failed = dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        return np.inf, point
    volume, pulls = np.log(root.diagonal()).sum(), dpotri(root, lower=True, overwrite_c=True)[0].T
    pulls += np.triu(pulls, 1).T
    duals = pulls @ Y
    misfit = np.vdot(duals, Y) + 1e-100
    # The gradient in the covariance is k / 2 times this.
    pulls -= np.dot(duals, duals.T * (n / misfit))

    pairs = pulls * kernel(r, smoothness, slope=True)
    on_Z = k * (pairs @ Z - pairs.sum(axis=1, keepdims=True) * Z)
    scale, bend = prior.warp
    gaps = scales - scales.mean()
    sizes = np.hypot(1, gaps)
    gradient = [
        k / 2 * np.exp(point[0]) * (pulls.diagonal() / weights).sum(),
        k / 2 * np.vdot(pulls, plane),
        (on_Z * Z).sum(axis=0) + gaps / sizes - np.mean(gaps / sizes),
        (on_Z * (X * (bend * Z + scale) - Z)).sum(axis=0) * _BEND / bend + bends,
    ]
    value = k * (n / 2 * np.log(misfit) + volume) + sizes.sum() + bends @ bends / 2
    return value, np.concatenate(gradient, axis=None)


def learn_prior(X: FloatArray, targets: FloatArray, weights: FloatArray) -> Prior:
    """Return the likeliest prior for standardised X: a Matern one, or perhaps a smoother one.

    The smoother one is tried where there is almost no noise, and with few columns also from short
    lengths, as the likelihood has a second peak for a wave that long ones take for noise.
    """
    Y, p = targets - weights @ targets / weights.sum(), X.shape[1]

    def climb(start: FloatArray, smoothness: float) -> tuple[float, Prior, FloatArray]:
        objective = partial(minus_log_posterior, X=X, Y=Y, weights=weights, smoothness=smoothness)
        point = minimise(objective, start, n_steps=20, gain=0.05)
        return objective(point)[0], _prior(point, smoothness), point

    found = [climb(np.repeat([-2, -np.log(p) / 2, 0], [2, p, p]), 2.5)]
    if found[0][1].noise < 0.01:
        found.append(climb(found[0][2] - np.repeat([0, 0.5, 0], [2, p, p]), np.inf))
    if p <= 4:
        found.append(climb(np.repeat([-4, 0.3, 0], [2, p, p]), np.inf))
    return min(found, key=lambda own: own[0])[1]
