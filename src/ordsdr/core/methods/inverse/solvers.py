"""From shrunk moments, or a method's own kernel, to eigenvectors.

Beside SIR, SAVE, SIR-II and DR are SIR followed by SIR-II, the ridge forms of SIR and SAVE, and
principal components, which only the ordering ties to the response.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import (
    Spectrum,
    decompose,
    decompose_factor,
    factor_of,
    symmetric_inverse_root,
)
from ordsdr.core.memory import require_memory
from ordsdr.core.methods.inverse.kernels import add_squares, dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.methods.method import Method, ShrunkMoments, Solver
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments
from ordsdr.errors import InputError

# Whitened slice means closer than 1e-7 standard deviations differ by rounding error alone.
NO_SIGNAL = 1e-14

Kernel: TypeAlias = Callable[[SliceMoments], ArrayLike]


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


def decompose_by_size(kernel: FloatArray, unit: float = 0.0) -> Spectrum:
    """Decompose a kernel that may be indefinite: by absolute eigenvalue, keeping the signs."""
    spectrum = decompose(kernel, unit)
    assert spectrum.tied is not None
    runs = np.cumsum(np.r_[False, ~spectrum.tied])
    values = np.bincount(runs, spectrum.values) / np.bincount(runs)
    sizes = np.abs(values) + 1e-9 * values  # of two opposite eigenvalues, the positive comes first
    order = np.argsort(-sizes[runs], kind="stable")
    return Spectrum(spectrum.values[order], spectrum.vectors[order], np.diff(runs[order]) == 0)


def without_noise(spectrum: Spectrum, most: int | None = None) -> Spectrum:
    """Keep at most ``most`` directions, and none whose eigenvalue is rounding error."""
    sizes = np.abs(spectrum.values)
    rank = int(np.count_nonzero(sizes > NO_SIGNAL * max(1.0, 10 * sizes.max(initial=0))))
    return spectrum.head(rank if most is None else min(rank, most))


def axes_within(basis: FloatArray, kernel: FloatArray) -> Spectrum:
    """Fix a basis for a span, which has orthonormal columns: the kernel's axes inside it."""
    return decompose(basis.T @ kernel @ basis, unit=1.0).mapped(basis.T)


def orthonormal(columns: NDArray[Any]) -> FloatArray:
    """Return orthonormal columns with the same span."""
    return decompose_factor(columns.T).vectors.T


def span_gap(a: FloatArray, b: FloatArray) -> float:
    """Measure how far orthonormal columns ``b`` reach outside the span of ``a``."""
    return float(np.linalg.norm(b - a @ (a.T @ b)))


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


KERNELS = {"save": save_kernel, "sir2": sir2_kernel, "dr": dr_kernel}

CLASSICAL = {
    "sir": Method(solve_sir, sees="means", family="sir"),
    "save": Method(partial(solve_kernel, save_kernel), family="save"),
    "sir2": Method(partial(solve_kernel, sir2_kernel), family="sir2"),
    "dr": Method(partial(solve_kernel, dr_kernel), family="dr"),
}


def solve_means_then_spreads(shrunk: ShrunkMoments, most_means: int | None = None) -> Spectrum:
    """Find at most ``most_means`` differences in mean, and then all those in spread."""
    means = solve_sir(shrunk).head(most_means or len(shrunk.slicing))
    taken = means.vectors @ shrunk.moments.total @ shrunk.whitener.T
    inside = taken.T @ taken
    outside = np.eye(len(inside)) - inside
    spreads = sir2_kernel(shrunk.whitened_for_contrasts())
    rest = decompose(outside @ spreads @ outside - inside, unit=1.0)
    rest = rest.head(len(inside) - len(taken)).mapped(shrunk.whitener)
    tied = [means.tied, np.zeros(int(len(means.values) * len(rest.values) > 0), bool), rest.tied]
    return Spectrum(
        np.r_[means.values, rest.values],
        np.vstack([means.vectors, rest.vectors]),
        np.concatenate([part for part in tied if part is not None]),
    )


MEANS_THEN_SPREADS = Method(solve_means_then_spreads)


def solve_with_ridge(solve: Solver, ridge: float, shrunk: ShrunkMoments) -> Spectrum:
    """Solve as if each covariance had ``ridge`` more on its diagonal."""
    added = ridge * np.eye(shrunk.moments.n_features)
    moments = shrunk.moments.map_covariances(lambda matrix: matrix + added)
    working = replace(shrunk.working, moments=moments, rows=None, whitener=None)
    return solve(replace(shrunk, working=working, shrinkage=0.0))


def solve_pca(shrunk: ShrunkMoments, within: bool = False) -> Spectrum:
    """Find the principal axes of the total covariance, or of that within slices."""
    covariance = shrunk.moments.within if within else shrunk.moments.total
    variances, sd = covariance.diagonal(), shrunk.working.sd
    if variances.max() < 1e6 * variances.min() or sd.max() < 1e2 * sd[sd > 0].min():
        return decompose(covariance)
    # On such different scales, only a factor of the covariance keeps the small axes accurate.
    factor = factor_of(covariance)
    return decompose_factor(np.pad(factor, ((0, len(covariance) - len(factor)), (0, 0))))
