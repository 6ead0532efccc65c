"""The plain rules by which reductions are compared: normal rules, ridge regression and splines."""

from dataclasses import replace

import numpy as np

from ordsdr.core.coordinates.shrinkage import shrink
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.pipeline import read_rows, regularize
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import SplineBasis, regress

# The share of a class's own covariance, against the pooled one, in the normal rules on offer.
_BLENDS = {"auto": (0.0, 0.3, 0.95), "lda": (0.0,), "qda": (1.0,)}
# Penalties to try for each power of the radial function. The cubic follows a trend out to the
# tails, but in d scores its coefficients obey d + 1 constraints, so it needs more centres.
_SMOOTHINGS = {3: (10.0, 1.0, 0.1, 0.01, 1e-3), 1: (30.0, 3.0, 0.3, 0.03)}
_RIDGES = 10.0 ** np.arange(4.0, -6.1, -0.5)
_SPLINE_ROWS, _MOST_CENTRES = 4000, 100


def predict_from_scores(train: Sample, new: FloatArray, rule: str, curved: bool) -> FloatArray:
    """Predict the rows ``new``; ``curved`` allows more than a plane.

    Returns numbers, or for classes the log-likelihoods under each normal rule on offer, with shape
    (rules, rows, classes).
    """
    mean = np.average(train.X, axis=0, weights=train.weights)
    sd = np.sqrt(np.average((train.X - mean) ** 2, axis=0, weights=train.weights))
    scale = np.divide(1.0, sd, out=np.zeros_like(sd), where=sd > 0)
    scores, new = (train.X - mean) * scale, (new - mean) * scale
    if train.labels is None:
        return _regress(replace(train, X=scores), new, curved)
    moments = slice_moments(scores, train.y, len(train.labels), train.weights)
    return _log_likelihoods(moments, new, rule, curved)


def predict_from_columns(train: Sample, new: Matrix, rule: str, curved: bool) -> FloatArray:
    """Do the same with no reduction, but with the shrinkage that the reductions get."""
    shrunk = regularize(read_rows(train, SlicePlan()), Method(solve_sir, sees="means"), "auto")
    working, size = shrunk.working, shrunk.working.moments.n_features
    new = project_rows(new, working.mean, working.to_columns(np.eye(size)))
    if train.labels is None:
        return _regress(replace(train, X=working.coordinates(train.X)), new, curved)
    return _log_likelihoods(shrunk.moments, new, rule, curved)


def _log_likelihoods(moments: SliceMoments, new: FloatArray, rule: str, curved: bool) -> FloatArray:
    moments = shrink(moments, 1e-8, 1.0)
    blends = _BLENDS[rule] if curved or rule == "qda" else _BLENDS["lda"]
    return np.array([GaussianRule.of(moments, blend)(new) for blend in blends])


def _regress(train: Sample, new: FloatArray, curved: bool) -> FloatArray:
    """Fit ridge regression and splines, and let generalised cross-validation pick one."""
    weights = weights_of(train)
    fits = [_ridge(train.X, train.y, weights / weights.mean(), new)]
    if curved:
        rows = slice(None, None, -(-len(weights) // _SPLINE_ROWS))
        X, y, weights = train.X[rows], train.y[rows], weights[rows] / weights[rows].mean()
        if len(X) < len(train.X):  # scores from different rows would differ by chance
            fits = [(_ridge(X, y, weights, new[:1])[0], fits[0][1])]
        powers = [1, 3] if 4 * X.shape[1] + 4 <= min(len(y), _MOST_CENTRES) else [1]
        fits += [_spline(X, y, weights, new, power) for power in powers]
    return min(fits, key=lambda fit: fit[0])[1]


def _gcv(squares: FloatArray, degrees: FloatArray, n_rows: int) -> FloatArray:
    """Return the criterion, with the degrees of freedom inflated as Kim and Gu (2004) advise."""
    spare = n_rows - 1 - 1.4 * degrees
    return np.where(spare > 0, squares / np.maximum(spare, 1e-9) ** 2, np.inf)


def _ridge(
    X: FloatArray, y: FloatArray, weights: FloatArray, new: FloatArray
) -> tuple[float, FloatArray]:
    """Fit to centred ``X``; return the criterion and the predictions."""
    level, weighted = weights @ y / len(y), X.T * weights
    values, vectors = np.linalg.eigh(weighted @ X)
    values, cross = np.maximum(values, 0), weighted @ (y - level) @ vectors
    inverses = 1 / (values + _RIDGES[:, None] * max(values.mean(), 1e-300))
    explained = (inverses * (2 - values * inverses)) @ cross**2
    criteria = _gcv(
        np.maximum(weights @ (y - level) ** 2 - explained, 0), inverses @ values, len(y)
    )
    best = criteria.argmin()
    return criteria[best], level + new @ (vectors @ (inverses[best] * cross))


def _spline(
    X: FloatArray, y: FloatArray, weights: FloatArray, new: FloatArray, power: int
) -> tuple[float, FloatArray]:
    smoothings = _SMOOTHINGS[power]
    basis = SplineBasis.spanning(X, weights, min(25 * X.shape[1], _MOST_CENTRES), power)
    _, scatter, cross = basis.sums(X, y[:, None], weights)
    solved = basis.solve(scatter, np.hstack([cross, scatter]), smoothings)
    slopes, degrees = solved[:, :, 0], np.trace(solved[:, :, 1:], axis1=1, axis2=2)
    explained = np.vecdot(slopes, 2 * cross[:, 0] - slopes @ scatter)
    total = weights @ (y - weights @ y / len(y)) ** 2
    criteria = _gcv(np.maximum(total - explained, 0), degrees, len(y))
    best = criteria.argmin()
    spline = regress(basis, X, y[:, None], weights, [smoothings[best]])
    return criteria[best], spline(new)[:, 0]
