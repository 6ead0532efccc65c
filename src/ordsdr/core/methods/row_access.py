"""The rows of a problem, in the forms that methods which need them ask for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of


@dataclass(frozen=True)
class RowSource:
    """Rows that are left where they lie; their sums are moved to whitened coordinates after.

    Attributes
    ----------
    X : matrix of shape (n, m)
        The user's columns, or the working coordinates if those are far fewer.
    mean : ndarray of shape (m,)
        Of those columns.
    basis : ndarray of shape (k, m)
        ``(X - mean) @ basis.T`` are the working coordinates.
    problem : ShrunkMoments
        Which they belong to.
    sample : Sample
        The response and the weights.
    """

    X: Matrix
    mean: FloatArray
    basis: FloatArray
    problem: ShrunkMoments
    sample: Sample

    @cached_property
    def whitener(self) -> FloatArray:
        """``(X - mean) @ whitener.T`` are the whitened rows."""
        return self.problem.whitener @ self.basis


def row_source(problem: ShrunkMoments, needed_by: str) -> RowSource:
    """Reach the rows of a problem without a copy of tall data."""
    sample, k = problem.sample, problem.moments.n_features
    if sample is not None and sample.X.shape[1] < min(len(sample.y), 2 * k):
        basis = problem.working.to_columns(np.eye(k))
        return RowSource(sample.X, problem.working.mean, basis, problem, sample)
    coordinates, sample, _ = problem.rows(needed_by)
    return RowSource(coordinates, np.zeros(k), np.eye(k), problem, sample)


def whitened_rows(problem: ShrunkMoments, needed_by: str) -> tuple[FloatArray, Sample, IntArray]:
    """Return the whitened rows as a new array, the sample, and each row's slice."""
    coordinates, sample, codes = problem.rows(needed_by)
    return coordinates @ problem.whitener.T, sample, codes


def shares_of(sample: Sample) -> FloatArray:
    """Return each row's share of the total weight."""
    return weights_of(sample) / sample.size


def representatives(
    points: FloatArray, weights: FloatArray, most: int
) -> tuple[IntArray, FloatArray]:
    """Pick at most about ``most`` distinct rows of centred points, and say what each stands for.

    They are evenly spaced in distance from the centre, so neither the order of the rows nor a
    rotation matters, and whole-number weights act as repeated rows.
    """
    keys = np.vecdot(points, points)
    nudge = np.random.default_rng(0).normal(size=points.shape[1])  # parts equally distant rows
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
