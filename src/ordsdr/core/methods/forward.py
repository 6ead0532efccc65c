"""Directions from one regression of y on X, or one for each cut of y.

These are the principal Hessian directions (Li, 1992; Cook, 1998) and the principal support vector
machine (Li, Artemiou and Li, 2011).
"""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import numeric_response, shares_of
from ordsdr.core.linalg.descent import settle
from ordsdr.core.linalg.eigen import Spectrum, decompose_factor
from ordsdr.core.memory import spans
from ordsdr.core.methods.inverse.solvers import decompose_by_size, without_noise
from ordsdr.core.methods.method import RowSource, ShrunkMoments, row_source, whitened_rows
from ordsdr.core.parallel import map_ranges

# The hinge's corner is rounded this far to each side. That makes the loss smooth, so that its
# cost is linear in the rows and its answer does not depend on their order.
_ROUNDING = 0.01


def solve_phd(shrunk: ShrunkMoments, residuals: bool = True) -> Spectrum:
    """Decompose the mean of ``r z z'``, where r is the centred y or its least-squares residual."""
    source = row_source(shrunk, "PHD")
    shares, y = shares_of(source.sample), numeric_response(source.sample)
    y = y - shares @ y
    slope = None
    if residuals:
        slope = source.whitener.T @ (source.whitener @ _weighted_sum(source, shares * y))
    kernel = source.whitener @ _weighted_scatter(source, shares, y, slope) @ source.whitener.T
    return decompose_by_size(kernel, unit=float(np.abs(y).max())).mapped(shrunk.whitener)


def _weighted_sum(source: RowSource, weights: FloatArray) -> FloatArray:
    """Return ``weights @ (X - mean)`` for weights that sum to 0."""
    X, mean = source.X, source.mean
    # Near the origin, centring afterwards loses few digits and saves writing every block.
    near = np.abs(source.whitener).max(axis=0) @ np.abs(mean) < 100

    def work(start: int, stop: int) -> FloatArray:
        total = np.zeros(len(mean))
        for rows in spans(start, stop, len(mean), 2**17):
            total += weights[rows] @ (X[rows] if near else X[rows] - mean)
        return total

    total = np.sum(map_ranges(work, *X.shape), axis=0)
    return total - weights.sum() * mean if near else total


def _weighted_scatter(
    source: RowSource, shares: FloatArray, y: FloatArray, slope: FloatArray | None
) -> FloatArray:
    """Return the sum over centred rows x of ``share * (y - x @ slope) * x x'``."""
    X, mean = source.X, source.mean

    def work(start: int, stop: int) -> FloatArray:
        scatter = np.zeros((len(mean), len(mean)))
        for rows in spans(start, stop, len(mean)):
            block = X[rows] - mean
            weights = shares[rows] * (y[rows] if slope is None else y[rows] - block @ slope)
            scatter += (block * weights[:, None]).T @ block
        return scatter

    return np.sum(map_ranges(work, *X.shape), axis=0)


def solve_principal_svm(shrunk: ShrunkMoments, cost: float) -> Spectrum:
    """Decompose the sum of ``w w'`` over linear machines: one for each cut of y, or each class."""
    z, sample, codes = whitened_rows(shrunk, "PrincipalSVM")
    H = len(shrunk.slicing)
    ordered = shrunk.slicing.labels is None or H == 2
    sides = 2.0 * (np.tri(H, H - 1, -1) if ordered else np.eye(H)) - 1
    weights, k = cost * shares_of(sample), z.shape[1]
    start = np.vstack([np.zeros((k, sides.shape[1])), -np.sign(shrunk.moments.shares @ sides)])

    def objective(flat: FloatArray) -> tuple[float, FloatArray]:
        machines = flat.reshape(start.shape)
        slopes = machines[:k]
        value, gradient = np.vdot(slopes, slopes), np.vstack([2 * slopes, 0 * machines[k]])
        for rows in spans(0, len(z), k + H):
            signs = sides[codes[rows]]
            short = 1 + _ROUNDING - signs * (z[rows] @ slopes - machines[k])
            steep = np.clip(short * (0.5 / _ROUNDING), 0, 1)
            pull = steep * weights[rows, None]
            value += np.vdot(pull, short - _ROUNDING * steep)
            pull *= signs
            gradient[:k] -= z[rows].T @ pull
            gradient[k] += pull.sum(axis=0)
        return float(value), gradient.ravel()

    spectrum = decompose_factor(settle(objective, start.ravel()).reshape(start.shape)[:k].T)
    return without_noise(spectrum).mapped(shrunk.whitener)
