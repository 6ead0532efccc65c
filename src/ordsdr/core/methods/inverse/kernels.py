"""Kernels of whitened slice moments, whose total covariance is the identity.

They read only the differences between the slice covariances.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.moments.sliced import SliceMoments


def contrasts(shares: FloatArray, matrices: Iterable[FloatArray]) -> Iterator[FloatArray]:
    """Yield H - 1 matrices whose squares add up to ``sum_h share_h (M_h - average)^2``.

    These are Helmert's contrasts: each matrix less the average of those before it.
    """
    pairs = zip(shares.tolist(), matrices, strict=True)
    before, average = next(pairs)
    average = average.copy()
    for share, matrix in pairs:
        gap, step = matrix - average, share / (before + share)
        gap *= step
        average += gap
        gap *= (before / step) ** 0.5
        before += share
        yield gap


def add_squares(kernel: FloatArray, gaps: Iterable[FloatArray]) -> FloatArray:
    """Add the squares of some symmetric matrices to ``kernel``, in place."""
    square = np.empty_like(kernel)
    for gap in gaps:
        kernel += np.matmul(gap.T, gap, out=square)
    return kernel


def save_kernel(moments: SliceMoments) -> FloatArray:
    """Measure how far the slice covariances are from the total (Cook and Weisberg, 1991).

    Their average lies as far from the total as the covariance of the slice means.
    """
    factor = moments.between_factor
    of_means = factor.T @ np.linalg.multi_dot([factor, factor.T, factor])
    return add_squares(of_means, contrasts(moments.shares, moments.covariances))


def sir2_kernel(moments: SliceMoments) -> FloatArray:
    """Measure how far the slice covariances are from their average (Li, 1991)."""
    nothing = np.zeros((moments.n_features,) * 2)
    return add_squares(nothing, contrasts(moments.shares, moments.covariances))


def dr_kernel(moments: SliceMoments) -> FloatArray:
    """Combine means and spreads as directional regression does (Li and Wang, 2007).

    The slices' second moments ``C_h + z_h z_h'`` average to I, so their mean square less I is
    their mean square gap from the average, which has no cancellation.
    """
    factor, pairs = moments.between_factor, zip(moments.offsets, moments.covariances, strict=True)
    images = np.linalg.multi_dot([factor, factor.T, factor])
    of_means = factor.T @ (2 * (images + np.vdot(factor, factor) * factor))
    second_moments = (z[:, None] * z + covariance for z, covariance in pairs)
    return add_squares(of_means, contrasts(2 * moments.shares, second_moments))
