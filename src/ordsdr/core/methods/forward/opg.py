"""The outer product of gradients (Xia, Tong, Li and Zhu, 2002)."""

from collections.abc import Callable

import numpy as np

from ordsdr.core.compute.threads import threads_for_passes
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor
from ordsdr.core.methods.forward.local import MANY_ROWS, Smoother
from ordsdr.core.methods.spectra import span_gap, without_noise

# Beyond this many columns, a local covariance is estimated only along the current directions.
_MOST_SOLVED = 32
_LINEAR_TRENDS = 4
_MOST_ROUNDS = 10
# With many rows, a smaller move than this is well within sampling error.
_WITHIN_NOISE = 5e-3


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


def narrow_by_rounds(
    smoother: Smoother,
    dimension: int,
    step: Callable[[FloatArray], Spectrum],
    rounds: int,
    tolerance: float,
) -> Spectrum:
    """Start from the gradients in all the columns, and take steps until the span stops moving."""
    if smoother.size > MANY_ROWS:
        tolerance = max(tolerance, _WITHIN_NOISE)
    with threads_for_passes():
        spectrum = gradient_axes(smoother).head(dimension)
        for _ in range(rounds):
            basis = spectrum.vectors.T
            spectrum = step(basis)
            if span_gap(basis, spectrum.vectors.T) < tolerance:
                break
    return spectrum.mapped(smoother.whitener)


def solve_opg(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Find the leading axes of the gradients, narrowing the neighbourhoods to them by rounds.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    smoother = Smoother.of(shrunk, "OPG")

    def step(basis: FloatArray) -> Spectrum:
        return gradient_axes(smoother, basis).head(dimension)

    rounds, tolerance = (_MOST_ROUNDS // 2, 0.02) if rough else (_MOST_ROUNDS, 1e-3)
    return narrow_by_rounds(smoother, dimension, step, rounds, tolerance)
