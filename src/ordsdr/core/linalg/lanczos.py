"""The leading eigenvectors of a matrix that is known only by its products.

SciPy's ``eigsh`` multiplies one vector at a time, and a sparse product with a block of vectors
costs a third as much for each. This is the block Lanczos method with thick restarts (Wu and
Simon, 2000).
"""

from collections.abc import Callable

import numpy as np

from ordsdr.core.data.arrays import FloatArray

_BLOCK = 8
# Multiples of the count wanted: the basis grows to the first, and a restart keeps the second.
_GROWN, _KEPT = 6, 3


def leading_eigenvectors(
    multiply: Callable[[FloatArray], FloatArray], size: int, count: int, tolerance: float
) -> FloatArray:
    """Return ``count`` eigenvectors as rows, of a positive semidefinite matrix of side ``size``.

    ``multiply`` applies it to columns. Each residual ends below ``tolerance`` times the eigenvalue.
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
