"""The distance between two subspaces."""

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray
from ordsdr.errors import InputError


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
