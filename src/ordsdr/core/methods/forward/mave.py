"""Minimum average variance estimation (Xia, Tong, Li and Zhu, 2002)."""

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.compute.spans import spans
from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.methods.forward.local import LocalFits, Smoother
from ordsdr.core.methods.forward.opg import narrow_by_rounds
from ordsdr.core.methods.spectra import axes_within, orthonormal

_MOST_ROUNDS = 25


def solve_mave(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Alternate local linear fits inside a span with least squares for the span.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    k = shrunk.moments.n_features
    d = min(dimension, k)
    require_memory(
        3 * (k * d) ** 2,
        f"MAVE with {d:,} directions of {k:,} columns",
        "Ask for fewer directions.",
    )
    smoother = Smoother.of(shrunk, "MAVE")
    bandwidth = smoother.bandwidth(d, 1.0, k if shrunk.shrinkage else d + 1)

    def step(basis: FloatArray) -> Spectrum:
        fits = smoother.fit(basis, bandwidth, basis)
        inside = (basis @ fits.slopes) * np.sqrt(fits.fit_weights)[:, None, None]
        kernel = np.tensordot(inside, inside, axes=([0, 2], [0, 2]))
        return axes_within(basis if d == k else _best_span(smoother, fits, basis), kernel)

    rounds, tolerance = (_MOST_ROUNDS // 4, 0.01) if rough else (_MOST_ROUNDS, 1e-4)
    return narrow_by_rounds(smoother, d, step, rounds, tolerance)


def _best_span(smoother: Smoother, fits: LocalFits, basis: FloatArray) -> FloatArray:
    """Minimise the local residual variances over the basis, with the slopes held fixed.

    The normal equations sum ``(c c') (x) covariance`` over the anchors. Summing over anchors first
    gives each row one weight for each pair of directions, so no local covariance is formed.
    """
    (k, d), z = basis.shape, smoother.z
    first, second = np.triu_indices(d)
    pairs = np.vecdot(fits.slopes[:, first], fits.slopes[:, second]) * fits.fit_weights[:, None]
    local = pairs * fits.kept[:, None]
    row_weights = fits.near.row_sums((local / fits.masses[:, None]).T)

    def scatters(start: int, stop: int) -> FloatArray:
        total = np.zeros((len(row_weights), k, k))
        for rows in spans(start, stop, k):
            for scatter, weights in zip(total, row_weights, strict=True):
                scatter += (z[rows].T * weights[rows]) @ z[rows]
        return total

    normal, blocks = np.empty((d, k, d, k)), np.sum(map_ranges(scatters, *z.shape), axis=0)
    for a, b, own, block, whole in zip(
        first, second, local.T, blocks, pairs.sum(axis=0), strict=True
    ):
        block += own.sum() * smoother.ridge - (fits.means.T * own) @ fits.means
        normal[a, :, b] = normal[b, :, a] = block + (whole - own.sum()) * np.eye(k)
    right = np.tensordot(
        fits.slopes * fits.fit_weights[:, None, None], fits.cross, axes=([0, 2], [0, 2])
    )
    # A direction along which y has no slope is left where it is.
    matrix = normal.reshape(d * k, d * k)
    damping = 1e-10 * matrix.diagonal().max() + 1e-300
    solved = np.linalg.solve(matrix + damping * np.eye(d * k), (right + damping * basis.T).ravel())
    return orthonormal(solved.reshape(d, k).T)
