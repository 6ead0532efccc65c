"""Kernels of whitened slice moments, whose total covariance is the identity."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.moments.sliced import SliceMoments


def mean_square_gap(moments: SliceMoments, centre: FloatArray) -> FloatArray:
    """Return ``sum_h share_h (C_h - centre)^2`` over the slice covariances ``C_h``."""
    kernel = np.zeros_like(centre)
    for share, covariance in zip(moments.shares, moments.covariances, strict=True):
        gap = covariance - centre
        gap *= np.sqrt(share)
        kernel += gap.T @ gap
    return kernel


def save_kernel(moments: SliceMoments) -> FloatArray:
    """Measure how far the slice covariances are from the total (Cook and Weisberg, 1991)."""
    return mean_square_gap(moments, np.eye(moments.n_features))


def sir2_kernel(moments: SliceMoments) -> FloatArray:
    """Measure how far the slice covariances are from their average (Li, 1991)."""
    return mean_square_gap(moments, moments.within)


def dr_kernel(moments: SliceMoments) -> FloatArray:
    """Combine means and spreads as directional regression does (Li and Wang, 2007).

    The slices' second moments ``C_h + z_h z_h'`` average to I, so their mean square less I is
    their mean square gap from I, which has no cancellation.
    """
    factor, k = moments.between_factor, moments.n_features
    images = np.linalg.multi_dot([factor, factor.T, factor])
    kernel = factor.T @ (images + np.vdot(factor, factor) * factor)
    for share, z, covariance in zip(
        moments.shares, moments.offsets, moments.covariances, strict=True
    ):
        gap = z[:, None] * z
        gap += covariance
        gap.flat[:: k + 1] -= 1
        gap *= np.sqrt(share)
        kernel += gap.T @ gap
    return 2 * kernel
