"""A method made from a user's kernel of the whitened slice moments."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.methods.spectra import decompose_by_size, without_noise
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.errors import InputError

Kernel: TypeAlias = Callable[[SliceMoments], ArrayLike]


def solve_custom(kernel: Kernel, shrunk: ShrunkMoments) -> Spectrum:
    """Check what the kernel returns, and decompose it by absolute eigenvalue."""
    H, k = shrunk.moments.means.shape
    require_memory(
        2 * H * k * k,
        f"Holding {H:,} slice covariances of {k:,} columns for the kernel",
        "Use fewer slices or columns.",
    )
    matrix = np.asarray(kernel(shrunk.whitened.dense()), dtype=np.float64)
    if matrix.shape != (k, k):
        raise InputError(
            f"The kernel returned shape {matrix.shape}. It must return a square matrix of side "
            f"moments.n_features, which is {k} here."
        )
    if not np.isfinite(matrix).all():
        raise InputError(
            "The kernel returned NaN or infinity. If it inverts the slice covariances or takes "
            "their logarithms, set invertible=True."
        )
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max() + 1e-14:
        raise InputError("The kernel returned a matrix K that is not symmetric. Return K @ K.T.")
    return without_noise(decompose_by_size(matrix)).mapped(shrunk.whitener)
