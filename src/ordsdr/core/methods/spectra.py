"""Ways from a method's own result to a spectrum."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor
from ordsdr.core.methods.inverse.solvers import NO_SIGNAL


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
