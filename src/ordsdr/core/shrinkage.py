"""Shrinkage as a change to the moments, after which every kernel runs as it is."""

import numpy as np

from ordsdr.core.arrays import FloatArray
from ordsdr.core.eigen import checked_inverse_root
from ordsdr.core.frame import Frame
from ordsdr.core.moments import SliceMoments

ROWS_A_COLUMN = 10
"""From this many rows for each varying column, ``"auto"`` keeps the classical estimate."""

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


def oracle_intensity(frame: Frame) -> float:
    """Return the oracle-approximating intensity of Chen, Wiesel, Eldar and Hero (2010)."""
    within, p = frame.moments.within, frame.n_varying
    squares, trace = float(np.vdot(within, within)), float(within.trace())
    degrees = frame.moments.size - len(frame.moments.counts) + 1
    excess = degrees * (squares - trace**2 / p)
    return min(_MOST, (squares + trace**2) / excess) if excess > 0 else _MOST


def most_for_spreads(frame: Frame) -> float:
    """Return the strongest shrinkage that leaves differences in spread visible.

    The oracle intensity is near 1 for uncorrelated columns, however the slices differ. That is
    right below about 3 rows a column, where no such difference can be found anyway.
    """
    return float(np.interp(frame.moments.size / frame.n_varying, [3, 7], [_MOST, 0.3]))


def slices_are_invertible(frame: Frame) -> bool:
    """Say whether every slice covariance has an inverse that is fit to use."""
    moments = frame.moments
    variances = moments.total.diagonal()
    return bool(moments.counts.min() >= 2 * moments.n_features) and all(
        checked_inverse_root(matrix, variances, most=1e8) is not None
        for matrix in moments.covariances
    )


def slice_intensity(frame: Frame) -> float:
    """Return a light intensity for data with many rows but a small or degenerate slice."""
    return float(np.clip(frame.n_varying / frame.moments.counts.min(), 0.01, 0.5))
