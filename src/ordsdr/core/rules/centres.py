"""Centres for radial functions. Those of a saved rule are synthetic, so it gives no row back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray

# A local mean mixes a point with its two nearest. Unequal parts keep it off a regular grid.
_PARTS = (0.45, 0.33, 0.22)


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


def _outer_first(points: NDArray[Any], count: int) -> NDArray[Any]:
    """Pick from points sorted from the outside in: all of the outermost, and ever fewer after."""
    count = min(count, len(points))
    skipped = (len(points) - count) * (np.arange(count) / max(count - 1, 1)) ** 2
    return points[np.arange(count) + skipped.astype(np.intp)]


def spread_rows(points: NDArray[Any], count: int) -> FloatArray:
    """Pick up to ``count`` distinct points from centred ones, from the outside in."""
    lengths = np.vecdot(points, points, dtype=np.float64)
    # One sort finds the copies too; the tilt tells apart points that are equally far out.
    keys = -(lengths + 1e-2 * points @ np.cos(np.arange(points.shape[1]))).round(6)
    return points[_outer_first(np.unique(keys, return_index=True)[1], count)].astype(np.float64)


def synthetic_centres(points: NDArray[Any], count: int) -> FloatArray:
    """Scatter ``count`` centres where the centred points lie, out to their tails.

    Each is a local mean plus normal noise as wide as the points are about such means. There are at
    most half as many means as distinct points, so the points cannot be solved for.
    """
    points = spread_rows(points, 4 * count)
    seeds = _outer_first(points, min(count, max(len(points) // 2, 1)))
    # The tilt settles ties, which discrete columns make common, whatever the rounding.
    gaps = np.vecdot(points, points) + 1e-7 * np.arange(len(points)) - 2 * seeds @ points.T
    means, parts = np.zeros_like(seeds), _PARTS[: len(points)]
    for part in parts:
        nearest = gaps.argmin(axis=1)
        means += part / sum(parts) * points[nearest]
        gaps[np.arange(len(seeds)), nearest] = np.inf
    variances, axes = np.linalg.eigh((seeds - means).T @ (seeds - means) / len(seeds))
    width = (axes * np.sqrt(np.maximum(variances, 1e-12))) @ axes.T
    noise = np.random.default_rng(0).normal(size=(min(count, len(points)), points.shape[1]))
    return np.resize(means, noise.shape) + noise @ width
