"""From shrunk moments to eigenvectors, for the methods that need one eigenproblem."""

from collections.abc import Callable

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import (
    Spectrum,
    decompose,
    decompose_factor,
    symmetric_inverse_root,
)
from ordsdr.core.methods.inverse.kernels import add_squares
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments

# Whitened slice means closer than 1e-7 standard deviations differ by rounding error alone.
NO_SIGNAL = 1e-14


def solve_kernel(kernel: Callable[[SliceMoments], FloatArray], shrunk: ShrunkMoments) -> Spectrum:
    """Decompose a kernel of the whitened slice means and the contrasts of their covariances."""
    return decompose(kernel(shrunk.whitened_for_contrasts()), unit=1.0).mapped(shrunk.whitener)


def solve_sir(shrunk: ShrunkMoments) -> Spectrum:
    """Find the at most H - 1 directions along which the slice means differ."""
    spectrum = decompose_factor(shrunk.moments.between_factor @ shrunk.whitener.T)
    rank = min(len(shrunk.slicing) - 1, int(np.sum(spectrum.values > NO_SIGNAL)))
    return spectrum.head(rank).mapped(shrunk.whitener)


def unbiased(moments: SliceMoments) -> SliceMoments:
    """Put each slice covariance on the divisor ``count - 1``, as the published code does."""
    counts = moments.counts
    factors = counts / np.where(counts >= 2, counts - 1, counts)
    lazy = LazyCovariances(lambda h: factors[h] * moments.covariances[h], len(counts))
    return SliceMoments(counts, moments.means, moments.within, lazy)


def solve_paper_sir2(shrunk: ShrunkMoments) -> Spectrum:
    """Solve SIR-II as Boonstra, Kim and Young's code does.

    It builds the kernel on the whitened scale and then uses it on the scale of the columns.
    """
    size = shrunk.moments.size
    root = symmetric_inverse_root(shrunk.moments.total * (size / (size - 1)))
    whitened = unbiased(shrunk.moments).transformed(root)
    pairs = zip(whitened.shares, whitened.covariances, strict=True)
    gaps = (share**0.5 * (covariance - np.eye(len(root))) for share, covariance in pairs)
    kernel = add_squares(-whitened.between @ whitened.between, gaps)
    return decompose(root @ kernel @ root).mapped(root)
