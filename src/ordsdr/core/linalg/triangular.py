"""Products, inverses and quotients of triangular matrices, at about half the cost of full ones.

NumPy has no such routines, and SciPy's BLAS threads would slow NumPy's.
"""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.memory import runs

_SMALL, _PANEL = 48, 256


def lean_product(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return ``left @ right``, skipping the corners of zeros that either may have."""
    if min(*left.shape, right.shape[1]) < 2 * _PANEL:
        return left @ right
    product, column_panels = np.empty((len(left), right.shape[1])), _panels(right.T)
    for rows, first, last in _panels(left):
        for columns, start, stop in column_panels:
            inner = slice(max(first, start), min(last, stop))
            np.matmul(left[rows, inner], right[inner, columns], out=product[rows, columns])
    return product


def _panels(matrix: FloatArray) -> list[tuple[slice, int, int]]:
    """Cut the rows into runs, each with the range of columns outside which it is zero."""
    panels: list[tuple[slice, int, int]] = []
    for rows in runs(0, len(matrix), _PANEL):
        used = np.asarray(matrix[rows].any(axis=0))
        extent = int(used.argmax()), len(used) - int(used[::-1].argmax())
        if panels and panels[-1][1:] == extent:  # one large product is faster than several
            rows = slice(panels.pop()[0].start, rows.stop)
        panels.append((rows, *extent))
    return panels


def invert_lower(lower: FloatArray) -> FloatArray:
    """Invert a lower triangular matrix, by halves."""
    if len(lower) <= _SMALL:
        scale = lower.diagonal()
        return np.linalg.inv(lower / scale[:, None]) / scale
    half = len(lower) // 2
    inverse = np.zeros(lower.shape)
    inverse[:half, :half] = top = invert_lower(lower[:half, :half])
    inverse[half:, half:] = bottom = invert_lower(lower[half:, half:])
    inverse[half:, :half] = lean_product(bottom, lean_product(lower[half:, :half], -top))
    return inverse


def divide_by_lower(rows: FloatArray, lower: FloatArray) -> FloatArray:
    """Return ``rows @ inv(lower)``, by halves."""
    if len(lower) <= _SMALL:
        return rows @ invert_lower(lower)
    half = len(lower) // 2
    right = divide_by_lower(rows[:, half:], lower[half:, half:])
    left = divide_by_lower(rows[:, :half] - right @ lower[half:, :half], lower[:half, :half])
    return np.hstack([left, right])
