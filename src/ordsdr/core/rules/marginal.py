"""Learn the prior of a Gaussian process by its marginal likelihood (Rasmussen and Williams, 2006).

Each column gets a scale, and a bend that stretches one of its ends, as a logarithm would.
"""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.descent import minimise
from ordsdr.core.rules.centres import distances
from ordsdr.core.rules.matern import STEEPEST, Prior, kernel, warped

# A bend's standard deviation, for each standard deviation of its column.
_BEND = 0.3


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
