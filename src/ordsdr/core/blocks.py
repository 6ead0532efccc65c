"""Gather the rows of each slice into cache-sized float64 blocks, without copying X."""

from collections.abc import Iterator

import numpy as np

from ordsdr.core.arrays import FloatArray, IntArray, Matrix

_BLOCK_NUMBERS = 2**16
_SPAN_ROWS = 2**16
_STAGE_NUMBERS = 2**19


def block_rows(n_features: int) -> int:
    """Return enough rows to fill the L2 cache, or to outweigh adding up a p x p product."""
    return max(_BLOCK_NUMBERS // n_features, min(2 * n_features, 4096))


def slice_blocks(
    X: Matrix, codes: IntArray, n_slices: int, start: int, stop: int
) -> Iterator[tuple[int, IntArray, FloatArray]]:
    """Yield ``(slice, row indices, block)`` until rows ``start:stop`` are used up.

    X is walked once from top to bottom, a span of rows at a time, which suits memory maps too.
    A block may be overwritten by the caller, and is overwritten by the next one. Rows whose code
    is ``n_slices`` or more are skipped.
    """
    p = X.shape[1]
    most = block_rows(p)
    by_rows = isinstance(X, np.ndarray) and X.flags.c_contiguous
    span_rows = _SPAN_ROWS if by_rows else _staged_rows(X.shape, n_slices)
    span_rows = max(1, min(span_rows, stop - start))
    buffer = np.empty((min(most, span_rows) if by_rows else span_rows) * p)
    code_type = np.min_scalar_type(n_slices)  # small integers are sorted by radix

    for top in range(start, stop, span_rows):
        bottom = min(top + span_rows, stop)
        span, local = np.asarray(X[top:bottom]), codes[top:bottom].astype(code_type, copy=False)
        order = local.argsort(kind="stable")
        ends = local.searchsorted(np.arange(n_slices + 1, dtype=code_type), sorter=order).tolist()
        if not by_rows:
            staged = buffer[: span.size].reshape(p, -1)
            for column, target in zip(span.T, staged, strict=True):
                _take(column, order, target)
        for h in range(n_slices):
            for first in range(ends[h], ends[h + 1], most):
                last = min(first + most, ends[h + 1])
                if by_rows:
                    block = buffer[: (last - first) * p].reshape(-1, p)
                    _take(span, order[first:last], block)
                else:
                    block = staged[:, first:last].T
                yield h, order[first:last] + top, block


def _staged_rows(shape: tuple[int, int], n_slices: int) -> int:
    """Rows to sort at once, a column at a time: more for many slices, within 3% of X."""
    n, p = shape
    return max(_STAGE_NUMBERS // p, min(_SPAN_ROWS, max(8192, 512 * n_slices), n // 32), 256)


def _take(source: Matrix, rows: IntArray, out: FloatArray) -> None:
    if source.dtype == out.dtype:
        source.take(rows, axis=0, out=out, mode="clip")  # the default mode buffers its output
    else:
        out[...] = source.take(rows, axis=0, mode="clip")
