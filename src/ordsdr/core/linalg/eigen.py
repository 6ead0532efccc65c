"""Whitening, the symmetric eigenproblem, and the distance between subspaces."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.triangular import invert_lower, lean_product
from ordsdr.errors import InputError

RANK_TOLERANCE = 1e-13
"""Eigenvalues below this share of the largest are rounding error."""

_BLOCK = 8
# Multiples of the count wanted: the basis grows to the first, and a restart keeps the second.
_GROWN, _KEPT = 6, 3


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


def leading_eigenvectors(
    multiply: Callable[[FloatArray], FloatArray], size: int, count: int, tolerance: float
) -> FloatArray:
    """Return ``count`` eigenvectors as rows, of a positive semidefinite matrix of side ``size``.

    ``multiply`` applies it to columns. Each residual ends below ``tolerance`` times the eigenvalue.
    This is the block Lanczos method with thick restarts (Wu and Simon, 2000). SciPy's ``eigsh``
    multiplies one vector at a time, which for sparse rows costs three times as much.
    """
    width, rng = _GROWN * max(count, _BLOCK), np.random.default_rng(0)
    if size <= width + _BLOCK:
        return np.linalg.eigh(multiply(np.eye(size)))[1].T[-count:]
    basis, projected = np.empty((width, size)), np.zeros((width, width))
    block, used = np.linalg.qr(rng.normal(size=(size, _BLOCK)))[0].T, 0
    while True:
        newest, used = slice(used, used + _BLOCK), used + _BLOCK
        basis[newest], known = block, basis[:used]
        images = multiply(np.ascontiguousarray(block.T)).T
        projected[newest, :used] = images @ known.T
        # The noise gives new directions where the products bring none.
        noise = 1e-15 * (np.abs(images).max() or 1.0) * rng.normal(size=images.shape)
        outside = images - projected[newest, :used] @ known
        block = np.linalg.qr((outside + noise).T)[0].T
        block = np.linalg.qr((block - block @ known.T @ known).T)[0].T
        is_full = used + _BLOCK > width
        if used < _KEPT * count or (used % (4 * _BLOCK) and not is_full):
            continue
        values, vectors = np.linalg.eigh(projected[:used, :used])
        residuals = np.linalg.norm(block @ outside.T @ vectors[newest, -count:], axis=0)
        if (residuals <= tolerance * np.abs(values[-count:]) + 1e-13 * values[-1]).all():
            return vectors[:, -count:].T @ known
        if is_full:
            used = _KEPT * count
            basis[:used] = vectors[:, -used:].T @ known
            projected[:used, :used] = np.diag(values[-used:])


def subspace_distance(A: ArrayLike, B: ArrayLike) -> float:
    """Measure how far apart two spans are: 0 when equal, 1 when orthogonal.

    With projectors P and Q on spans of dimension a and b, this is ``||P - Q||_F / sqrt(a + b)``.

    Parameters
    ----------
    A, B : array-like of shape (n_directions, n_features) or (n_features,)
        Directions as rows, like ``components_``. They need not be orthogonal or of unit length.

    Returns
    -------
    float
        A number from 0 to 1.

    Examples
    --------
    >>> from ordsdr import subspace_distance
    >>> round(subspace_distance([1, 0, 0], [1, 1, 0]), 4)
    0.7071
    """
    a, b = _orthonormal(A, "A"), _orthonormal(B, "B")
    if a.shape[1] != b.shape[1]:
        raise InputError(
            f"A has {a.shape[1]} features and B has {b.shape[1]}. "
            "Give directions as rows, over the same features."
        )
    overlap = a @ b.T
    # Residuals keep small distances exact, where a + b - 2 ||overlap||^2 would cancel.
    outside = np.sum((a - overlap @ b) ** 2) + np.sum((b - overlap.T @ a) ** 2)
    return min(1.0, float(np.sqrt(outside / (len(a) + len(b)))))


def _orthonormal(directions: ArrayLike, name: str) -> FloatArray:
    rows = np.atleast_2d(np.asarray(directions, dtype=np.float64))
    if rows.ndim != 2 or not np.isfinite(rows).all() or not rows.any():
        raise InputError(f"{name} must hold finite directions as rows, not all of them zero.")
    if len(rows) > rows.shape[1]:
        raise InputError(
            f"{name} has {len(rows)} directions in {rows.shape[1]} features. "
            f"Directions are rows: pass {name}.T."
        )
    rows = rows[rows.any(axis=1)]
    _, sizes, basis = np.linalg.svd(rows / np.abs(rows).max(axis=1)[:, None], full_matrices=False)
    return basis[sizes > 1e-13 * sizes[0]]
