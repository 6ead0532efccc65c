"""Centres for radial functions.

Those of a saved rule come from disjoint groups of at least five rows, so no row can be solved for.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import GROUP_SIZE


def distances(points: NDArray[Any], centres: NDArray[Any]) -> NDArray[Any]:
    """Return every distance; with each side's squared lengths appended, one product gives all."""
    left = np.ones((len(points), points.shape[1] + 2), points.dtype)
    right = np.ones((len(centres), points.shape[1] + 2), points.dtype)
    left[:, 2:], right[:, 2:] = points, -2.0 * centres
    left[:, 0], right[:, 1] = np.vecdot(points, points), np.vecdot(centres, centres)
    squares = left @ right.T
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def evenly_spaced(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """Return at most ``most`` of the rows, from the first to the last."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]


def spread_rows(points: NDArray[Any], count: int) -> FloatArray:
    """Pick up to ``count`` distinct centred points: all of the outermost, and ever fewer after."""
    lengths = np.vecdot(points, points, dtype=np.float64)
    # One sort finds the copies too; the jitter tells apart points that are equally far out.
    keys = -(lengths + 1e-2 * points @ np.cos(np.arange(points.shape[1]))).round(6)
    distinct = np.unique(keys, return_index=True)[1]
    count = min(count, len(distinct))
    skipped = (len(distinct) - count) * np.linspace(0, 1, count) ** 2
    return points[distinct[np.arange(count) + skipped.astype(np.intp)]].astype(np.float64)


def _median_splits(points: FloatArray, n_groups: int) -> tuple[FloatArray, IntArray]:
    """Halve the points along their widest axis, again and again, into groups of equal size.

    Returns the points, group after group, and the place at which each group starts.
    """
    n, cuts = len(points), np.array([0, n_groups])
    while len(cuts) <= n_groups:
        starts, sizes = cuts[:-1] * n // n_groups, np.diff(cuts * n // n_groups)
        squares = np.add.reduceat(points**2, starts) * sizes[:, None]
        axes = (squares - np.add.reduceat(points, starts) ** 2).round(6).argmax(axis=1)
        values = points[np.arange(n), axes.repeat(sizes)].round(6)
        points = points[np.lexsort((values, starts.repeat(sizes)))]
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return points, cuts[:-1] * n // n_groups


def synthetic_centres(points: NDArray[Any], count: int) -> FloatArray:
    """Scatter ``count`` centres where the centred points lie, out to their tails.

    The first are the means of groups of neighbours. The rest add draws from the pooled covariance
    within groups, scaled by each group's own spread.
    """
    points = spread_rows(points, GROUP_SIZE * count // 2)
    points, starts = _median_splits(points, max(len(points) // GROUP_SIZE, 1))
    sizes = np.diff(starts, append=len(points))
    means = np.add.reduceat(points, starts) / sizes[:, None]
    gaps = points - means.repeat(sizes, axis=0)
    spreads = np.sqrt(np.add.reduceat(np.vecdot(gaps, gaps), starts) / (sizes - 1).clip(1)) + 1e-9
    gaps /= spreads.repeat(sizes)[:, None]
    variances, axes = np.linalg.eigh(gaps.T @ gaps / max(len(gaps) - len(means), 1))
    root = (axes * np.sqrt(np.maximum(variances, 1e-12))) @ axes.T
    groups = np.arange(count - len(means)) % len(means)
    draws = np.random.default_rng(0).normal(size=(len(groups), len(root))) @ root
    return np.vstack([means, means[groups] + spreads[groups, None] * draws])
