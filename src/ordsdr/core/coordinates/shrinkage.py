"""Shrinkage as a change to the moments, after which every kernel runs as it is."""

from typing import Literal, TypeAlias

import numpy as np

from ordsdr.core.coordinates.basis import ScaledData, WorkingBasis
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import ROWS_A_COLUMN
from ordsdr.core.moments.sliced import SliceMoments

Shrinkage: TypeAlias = float | Literal["auto"]

# At 1 all slices would get the same covariance, and differences in spread would be lost.
_MOST = 0.99


def shrink_matrix(covariance: FloatArray, intensity: float, target: float) -> FloatArray:
    """Return ``(1 - intensity) * covariance + intensity * target * I``."""
    shrunk = (1 - intensity) * covariance
    shrunk.flat[:: len(shrunk) + 1] += intensity * target
    return shrunk


def shrink(moments: SliceMoments, intensity: float, target: float) -> SliceMoments:
    """Shrink every covariance."""
    if intensity == 0:
        return moments
    return moments.map_covariances(lambda matrix: shrink_matrix(matrix, intensity, target))


def rows_are_plentiful(size: float, n_varying: int) -> bool:
    """Say whether the classical estimate is sound."""
    return size * (1 + 1e-12) >= ROWS_A_COLUMN * n_varying


def oracle_intensity(data: ScaledData, degrees: float) -> float:
    """Return the oracle-approximating intensity of Chen, Wiesel, Eldar and Hero (2010).

    ``degrees`` are the degrees of freedom of the covariance within slices.
    """
    trace, squares = data.within_sums()
    excess = (degrees + 1) * (squares - trace**2 / data.n_varying)
    return min(_MOST, (squares + trace**2) / excess) if excess > 0 else _MOST


def most_for_spreads(rows_a_column: float) -> float:
    """Return the strongest shrinkage that leaves differences in spread visible.

    The oracle intensity is near 1 for uncorrelated columns, however the slices differ. That is
    right below about 3 rows a column, where no such difference can be found anyway.
    """
    return float(np.interp(rows_a_column, [3, 7], [_MOST, 0.3]))


def slices_are_invertible(working: WorkingBasis) -> bool:
    """Say whether every slice covariance has an inverse that is fit to use."""
    moments = working.moments
    if moments.counts.min() < 2 * moments.n_features:
        return False
    floor = np.diag(1e-8 * (moments.within.diagonal() + moments.shares @ moments.offsets**2))
    try:
        for matrix in moments.covariances:
            np.linalg.cholesky(matrix - floor)
    except np.linalg.LinAlgError:
        return False
    return True


def slice_intensity(working: WorkingBasis) -> float:
    """Return a light intensity for data with many rows but a small or degenerate slice."""
    return float(np.clip(working.moments.n_features / working.moments.counts.min(), 0.01, 0.5))
