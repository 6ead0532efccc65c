"""Whitening and the symmetric eigenproblem."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.triangular import invert_lower, lean_product

RANK_TOLERANCE = 1e-13
"""Eigenvalues below this share of the largest are rounding error."""


@dataclass(frozen=True)
class Spectrum:
    """A method's directions in its own order.

    Attributes
    ----------
    values : ndarray of shape (r,)
        Eigenvalues, or whatever the method ranks by.
    vectors : ndarray of shape (r, k)
        One direction a row.
    tied : ndarray of shape (r - 1,) or None
        Whether each value equals the next, so that any rotation of their vectors would serve.
    extras : dict
        What else the solver found, such as a BIC table or penalties.
    """

    values: FloatArray
    vectors: FloatArray
    tied: np.ndarray | None = None
    extras: dict[str, Any] = field(default_factory=dict)

    def head(self, count: int) -> "Spectrum":
        """Keep the first ``count`` directions."""
        tied = None if self.tied is None else self.tied[: max(count - 1, 0)]
        return Spectrum(self.values[:count], self.vectors[:count], tied)

    def mapped(self, basis: FloatArray) -> "Spectrum":
        """Read the vectors as coefficients of the rows of ``basis``."""
        return replace(self, vectors=lean_product(self.vectors, basis))

    def split_at(self, vectors: FloatArray) -> "Spectrum":
        """Solve a complete eigenproblem again: inside the span of ``vectors``, and outside it."""
        inside = np.linalg.solve(self.vectors.T, vectors.T)
        blocks = np.split(np.linalg.qr(inside, "complete")[0].T, [len(vectors)])
        parts = [decompose(block * self.values @ block.T).mapped(block) for block in blocks]
        values = np.concatenate([part.values for part in parts])
        turn, order = np.vstack([part.vectors for part in parts]), np.argsort(-np.abs(values))
        return Spectrum(values[order], turn[order] @ self.vectors, extras=self.extras)


def _tied(values: FloatArray, unit: float) -> np.ndarray:
    sizes = np.abs(values)
    floor = RANK_TOLERANCE * sizes.max(initial=unit)
    return np.abs(values[:-1] - values[1:]) <= 1e-9 * sizes[1:] + floor


def decompose(kernel: FloatArray, unit: float = 0.0) -> Spectrum:
    """Decompose a symmetric matrix, largest eigenvalue first.

    ``unit`` is the size of the terms that the kernel was computed from, if they may cancel.
    """
    values, vectors = np.linalg.eigh(kernel)
    return Spectrum(values[::-1], vectors.T[::-1].copy(), _tied(values[::-1], unit))


def signed(vectors: FloatArray) -> FloatArray:
    """Settle the sign of each row by a fixed mixture of its entries, which is seldom near 0."""
    return vectors * np.copysign(1.0, vectors @ np.cos(np.arange(vectors.shape[1])))[:, None]


def decompose_factor(factor: FloatArray) -> Spectrum:
    """Decompose ``factor.T @ factor`` without forming it, which keeps twice the digits."""
    _, roots, vectors = np.linalg.svd(factor, full_matrices=False)
    return Spectrum(roots**2, vectors, _tied(roots, 0.0))


def _standardized_axes(covariance: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Decompose the correlations; rounding error is 0 among the values. Also return the scales."""
    sds = np.sqrt(np.maximum(covariance.diagonal(), 0))
    scale = np.where(sds > 0, sds, 1.0)
    values, vectors = np.linalg.eigh(covariance / scale / scale[:, None])
    return values * (values > RANK_TOLERANCE * values[-1]), vectors.T, sds


def factor_of(covariance: FloatArray) -> FloatArray:
    """Return F of full row rank with ``F.T @ F = covariance``, whatever the columns' scales."""
    values, vectors, sds = _standardized_axes(covariance)
    return vectors[values > 0] * np.sqrt(values[values > 0, None]) * sds


def span_of(covariance: FloatArray) -> FloatArray:
    """Return orthonormal rows that span a covariance with no zero on its diagonal."""
    if covariance.diagonal().max() > 1e6 * covariance.diagonal().min():
        return decompose_factor(factor_of(covariance)).vectors  # keeps small columns accurate
    values, vectors, sds = _standardized_axes(covariance)
    null = vectors[values == 0] / sds
    return np.linalg.qr(null.T, "complete")[0].T[len(null) :]


def inverse_root(covariance: FloatArray) -> FloatArray:
    """Return a triangular R with ``R @ covariance @ R.T = I``; raise LinAlgError if none exists."""
    return invert_lower(np.asarray(np.linalg.cholesky(covariance)))


def checked_inverse_root(
    covariance: FloatArray, variances: FloatArray, most: float = 1e14
) -> FloatArray | None:
    """Return :func:`inverse_root`, or None for a singular matrix.

    Singular means that the inverse has a trace above ``most``, in units of ``variances``.
    """
    try:
        root = inverse_root(covariance)
    except np.linalg.LinAlgError:
        return None
    return root if np.vecdot(root.T, root.T) @ variances < most else None


def symmetric_inverse_root(covariance: FloatArray) -> FloatArray:
    """Return the symmetric ``covariance ** -0.5``."""
    _, roots, vectors = np.linalg.svd(inverse_root(covariance))
    return (vectors.T * roots) @ vectors
