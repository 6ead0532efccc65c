"""The rows of a fit, for the methods that need more than moments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample


@dataclass(frozen=True)
class RowSource:
    """Rows that are not copied: a method takes sums over them, and then whitens the sums.

    Attributes
    ----------
    X : matrix of shape (n, m)
        The user's columns, or the working coordinates if those are far fewer.
    mean : ndarray of shape (m,)
        Of those columns.
    basis : ndarray of shape (k, m)
        ``(X - mean) @ basis.T`` are the working coordinates.
    shrunk : ShrunkMoments
        The moments of those rows.
    sample : Sample
        The response and the weights.
    """

    X: Matrix
    mean: FloatArray
    basis: FloatArray
    shrunk: ShrunkMoments
    sample: Sample

    @cached_property
    def whitener(self) -> FloatArray:
        """``(X - mean) @ whitener.T`` are the whitened rows."""
        return self.shrunk.whitener @ self.basis


def row_source(shrunk: ShrunkMoments, needed_by: str) -> RowSource:
    """Reach the rows without a copy of tall data."""
    sample, k = shrunk.sample, shrunk.moments.n_features
    if sample is not None and sample.X.shape[1] < min(len(sample.y), 2 * k):
        basis = shrunk.working.to_columns(np.eye(k))
        return RowSource(sample.X, shrunk.working.mean, basis, shrunk, sample)
    coordinates, sample, _ = shrunk.rows(needed_by)
    return RowSource(coordinates, np.zeros(k), np.eye(k), shrunk, sample)


def whitened_rows(shrunk: ShrunkMoments, needed_by: str) -> tuple[FloatArray, Sample, IntArray]:
    """Return the whitened rows as a new array, the sample, and each row's slice."""
    coordinates, sample, codes = shrunk.rows(needed_by)
    return coordinates @ shrunk.whitener.T, sample, codes


def representatives(
    points: FloatArray, weights: FloatArray, most: int
) -> tuple[IntArray, FloatArray]:
    """Pick at most about ``most`` distinct rows of centred points, with weights that total all.

    They are evenly spaced in distance from the centre, so neither the order of the rows nor a
    rotation matters, and whole-number weights act as repeated rows.
    """
    keys = np.vecdot(points, points)
    nudge = np.random.default_rng(0).normal(size=points.shape[1])  # breaks ties in distance
    keys += 1e-7 * np.sqrt(keys.mean()) * (points @ nudge)
    order = keys.argsort()
    starts = np.flatnonzero(np.diff(keys[order], prepend=-np.inf) > 1e-13 * keys.mean())
    rows, weights = order[starts], np.add.reduceat(weights[order], starts)
    if len(rows) <= most:
        return rows, weights
    running = np.cumsum(weights)
    places = running[-1] / most * (np.arange(most) + 0.5 - 1e-6)
    picked, counts = np.unique(running.searchsorted(places), return_counts=True)
    return rows[picked], counts * (running[-1] / most)
