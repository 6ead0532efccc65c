"""Minimum average variance estimation (Xia, Tong, Li and Zhu, 2002)."""

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.methods.forward.local import LocalFits, Smoother
from ordsdr.core.methods.forward.opg import gradient_axes
from ordsdr.core.methods.spectra import axes_within, orthonormal, span_gap

_MOST_ROUNDS = 25


def solve_mave(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Alternate local linear fits inside a span with least squares for the span.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    smoother = Smoother(shrunk, "MAVE")
    basis = gradient_axes(smoother).head(dimension).vectors.T
    k, d = basis.shape
    require_memory(
        3 * (k * d) ** 2,
        f"MAVE with {d:,} directions of {k:,} columns",
        "Ask for fewer directions.",
    )
    bandwidth = smoother.bandwidth(d, 1.0, k if shrunk.shrinkage else d + 1)
    for _ in range(_MOST_ROUNDS // 4 if rough else _MOST_ROUNDS):
        fits = smoother.fit(basis, bandwidth, basis)
        inside = basis @ fits.slopes
        if d == k:
            break
        previous, basis = basis, _best_span(smoother, fits, basis)
        if span_gap(previous, basis) < (0.01 if rough else 1e-4):
            break
    kernel = np.tensordot(inside * fits.fit_weights[:, None, None], inside, axes=([0, 2], [0, 2]))
    return axes_within(basis, kernel).mapped(smoother.whitener)


def _best_span(smoother: Smoother, fits: LocalFits, basis: FloatArray) -> FloatArray:
    """Minimise the local residual variances over the basis, with the slopes held fixed.

    The normal equations sum ``(c c') (x) covariance`` over the anchors. Summing over anchors first
    gives each row one weight for each pair of directions, so no local covariance is formed.
    """
    (k, d), z = basis.shape, smoother.z
    first, second = np.triu_indices(d)
    pairs = np.vecdot(fits.slopes[:, first], fits.slopes[:, second]) * fits.fit_weights[:, None]
    local = pairs * fits.kept[:, None]
    scaled = (local / fits.masses[:, None]).T
    row_weights = np.hstack([scaled @ weights for _, weights in fits.near])

    normal = np.empty((d, k, d, k))
    for a, b, own, rows, whole in zip(
        first, second, local.T, row_weights, pairs.sum(axis=0), strict=True
    ):
        block = (z.T * rows) @ z - (fits.means.T * own) @ fits.means + own.sum() * smoother.ridge
        normal[a, :, b] = normal[b, :, a] = block + (whole - own.sum()) * np.eye(k)
    right = np.tensordot(
        fits.slopes * fits.fit_weights[:, None, None], fits.cross, axes=([0, 2], [0, 2])
    )
    # A direction along which y has no slope is left where it is.
    matrix = normal.reshape(d * k, d * k)
    damping = 1e-10 * matrix.diagonal().max() + 1e-300
    solved = np.linalg.solve(matrix + damping * np.eye(d * k), (right + damping * basis.T).ravel())
    return orthonormal(solved.reshape(d, k).T)
