"""Shrinkage as a change to the moments, after which every kernel runs as it is."""

from typing import Literal, TypeAlias

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import ROWS_A_COLUMN
from ordsdr.core.moments.sliced import SliceMoments

Shrinkage: TypeAlias = float | Literal["auto"]

# At 1 all slices would get the same covariance, and differences in spread would be lost.
_MOST = 0.99


def shrink(moments: SliceMoments, intensity: float, target: float) -> SliceMoments:
    """Replace each covariance S by ``(1 - intensity) S + intensity * target * I``."""
    if intensity == 0:
        return moments

    def change(matrix: FloatArray) -> FloatArray:
        shrunk = (1 - intensity) * matrix
        shrunk.flat[:: len(shrunk) + 1] += intensity * target
        return shrunk

    return moments.map_covariances(change)


def rows_are_plentiful(size: float, n_varying: int) -> bool:
    """Say whether the classical estimate is sound."""
    return size * (1 + 1e-12) >= ROWS_A_COLUMN * n_varying


def oracle_formula(squares: float, trace: float, n_varying: int, degrees: float) -> float:
    """Return the oracle-approximating intensity of Chen, Wiesel, Eldar and Hero (2010).

    ``squares`` and ``trace`` are the sum of squares and the trace of the within-slice covariance,
    and ``degrees`` its degrees of freedom.
    """
    excess = (degrees + 1) * (squares - trace**2 / n_varying)
    return min(_MOST, (squares + trace**2) / excess) if excess > 0 else _MOST


def oracle_intensity(working: WorkingBasis) -> float:
    """Apply :func:`oracle_formula` to a working basis' moments."""
    within, degrees = working.moments.within, working.moments.size - len(working.moments.counts)
    squares, trace = float(np.vdot(within, within)), float(within.trace())
    return oracle_formula(squares, trace, working.n_varying, degrees)


def most_for_spreads(working: WorkingBasis) -> float:
    """Return the strongest shrinkage that leaves differences in spread visible.

    The oracle intensity is near 1 for uncorrelated columns, however the slices differ. That is
    right below about 3 rows a column, where no such difference can be found anyway.
    """
    return float(np.interp(working.moments.size / working.n_varying, [3, 7], [_MOST, 0.3]))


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
