"""Principal Hessian directions (Li, 1992; Cook, 1998)."""

import numpy as np

from ordsdr.core.compute.spans import spans
from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import numeric_response, shares_of
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.methods.row_access import RowSource, row_source
from ordsdr.core.methods.spectra import decompose_by_size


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

    return np.sum(map_ranges(work, *X.shape), axis=0) - near * weights.sum() * mean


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
