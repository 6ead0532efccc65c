"""The outer product of gradients (Xia, Tong, Li and Zhu, 2002)."""

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor
from ordsdr.core.methods.forward.local import Smoother
from ordsdr.core.methods.spectra import span_gap, without_noise

# Beyond this many columns, a local covariance is estimated only along the current directions.
_MOST_SOLVED = 32
_LINEAR_TRENDS = 4
_MOST_ROUNDS = 10


def gradient_axes(smoother: Smoother, basis: FloatArray | None = None) -> Spectrum:
    """Decompose the gradients of fits that are local in a span, or at first in all the columns."""
    k = smoother.z.shape[1]
    distances = along = np.eye(k)
    if basis is not None:
        distances = basis
    if k > _MOST_SOLVED:
        linear = without_noise(decompose_factor(smoother.linear.T), _LINEAR_TRENDS).vectors.T
        along = linear if basis is None else basis
    bandwidth = smoother.bandwidth(distances.shape[1], 2.0 if basis is None else 1.5, k)
    factor = smoother.fit(distances, bandwidth, along).gradient_factor
    return decompose(factor.T @ factor)


def solve_opg(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Find the leading axes of the gradients, narrowing the neighbourhoods to them by rounds.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    smoother = Smoother(shrunk, "OPG")
    spectrum = gradient_axes(smoother).head(dimension)
    for _ in range(_MOST_ROUNDS // 2 if rough else _MOST_ROUNDS):
        basis = spectrum.vectors.T
        spectrum = gradient_axes(smoother, basis).head(dimension)
        if span_gap(basis, spectrum.vectors.T) < (0.02 if rough else 1e-3):
            break
    return spectrum.mapped(smoother.whitener)
