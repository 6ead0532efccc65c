"""Points that span a kernel's features, and that are not training rows."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.slicing import members
from ordsdr.core.methods.row_access import representatives

_ROWS_A_LANDMARK = 3
# Below this many landmarks, narrow data get two more along each column.
_FEW = 24


def landmarks(points: FloatArray, weights: FloatArray, codes: IntArray, most: int) -> FloatArray:
    """Return at most ``most`` means, each of three distinct neighbours among centred points.

    Neighbours come from one slice, so that the landmarks span the differences between slices.
    """
    means = []
    for own in members(codes):
        count = max(int(most * weights[own].sum() / weights.sum() + 1e-9), 1)
        rows = representatives(points[own], weights[own], _ROWS_A_LANDMARK * count)[0]
        means += _neighbour_means(points[own[rows]])
    if not means:  # no slice has three distinct rows
        rows = representatives(points, weights, _ROWS_A_LANDMARK * most)[0]
        means = _neighbour_means(points[rows]) or [np.zeros(points.shape[1])]
    if len(means) + 2 * points.shape[1] <= _FEW:
        steps = np.diag(np.sqrt(np.average(points**2, weights=weights, axis=0)) / 2)
        means += [*steps, *-steps]
    return np.array(means[:most])


def _neighbour_means(points: FloatArray) -> list[FloatArray]:
    """Group each point with its nearest free neighbours, from the last point to the first."""
    products = points @ points.T
    lengths = products.diagonal()
    # Rounded, so that equal distances are settled by the order of the points.
    distances = np.round((lengths[:, None] + lengths - 2 * products) / (lengths.mean() or 1), 9)
    free, means = np.ones(len(points), bool), []
    for _ in range(len(points) // _ROWS_A_LANDMARK):
        others = np.flatnonzero(free)
        group = others[distances[others[-1], others].argsort(kind="stable")[:_ROWS_A_LANDMARK]]
        free[group] = False
        means.append(points[group].mean(axis=0))
    return means
