"""Gather the rows of each slice into cache-sized float64 blocks, without copying X."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import ColumnRows, DeviceRows, SparseRows

_DEVICE_BLOCK_NUMBERS = 2**24
_SPAN_ROWS = 2**16
_STAGE_NUMBERS = 2**19

# Given a span of rows and the order that sorts it by slice, returns a reader of runs of that order.
_Reader: TypeAlias = Callable[[slice, IntArray], Callable[[slice], Any]]


def block_rows(X: Matrix) -> int:
    """Return enough rows to fill the L2 cache, or to outweigh adding up a p x p product."""
    p = X.shape[1]
    numbers = _DEVICE_BLOCK_NUMBERS if isinstance(X, DeviceRows) else CACHE_NUMBERS
    return max(numbers // p, min(2 * p, 4096))


def slice_blocks(
    X: Matrix, codes: IntArray, n_slices: int, start: int, stop: int
) -> Iterator[tuple[int, IntArray, Any]]:
    """Yield ``(slice, row indices, block)`` until rows ``start:stop`` are used up.

    X is walked once from top to bottom, a span of rows at a time, which suits memory maps too.
    A block may be overwritten by the caller, and is overwritten by the next one. It lies on the
    device of X. Rows whose code is ``n_slices`` are skipped.
    """
    most = block_rows(X)
    span_rows, reader = _reader(X, n_slices, max(stop - start, 1))
    code_type = np.min_scalar_type(n_slices)  # small integers are sorted by radix
    every_code = np.arange(n_slices + 1, dtype=code_type)

    for span in runs(start, stop, span_rows):
        local = codes[span].astype(code_type, copy=False)
        order = local.argsort(kind="stable")
        ends = local.searchsorted(every_code, sorter=order).tolist()
        read, rows = reader(span, order), order + span.start
        for h in range(n_slices):
            for first in range(ends[h], ends[h + 1], most):
                run = slice(first, min(first + most, ends[h + 1]))
                yield h, rows[run], read(run)


def _reader(X: Matrix, n_slices: int, n_rows: int) -> tuple[int, _Reader]:
    """Choose the length of a span, and how to read it, from the way that X is stored."""
    n, p = X.shape
    if isinstance(X, DeviceRows):
        return 64 * _SPAN_ROWS, lambda span, order: lambda run: X.gather(order[run] + span.start)
    if isinstance(X, SparseRows):
        return _SPAN_ROWS, lambda span, order: lambda run: X[order[run] + span.start][:]
    if isinstance(X, np.ndarray) and abs(X.strides[1]) <= abs(X.strides[0]):
        return _SPAN_ROWS, _by_rows(X, min(block_rows(X), n_rows))
    # A span is sorted as a whole: long for many slices, but within 2% of X. Its length is never
    # a power of two, which would put all its columns in the same few cache lines.
    wanted = min(_SPAN_ROWS, max(8192, 512 * n_slices), n // 64)
    span_rows = min(max(_STAGE_NUMBERS // p, wanted, 256) | 8, n_rows)
    return span_rows, _by_columns(X, span_rows)


def _by_rows(X: Matrix, most: int) -> _Reader:
    buffer = np.empty((most, X.shape[1]))

    def reader(span: slice, order: IntArray) -> Callable[[slice], FloatArray]:
        return lambda run: _take(X[span], order[run], buffer[: run.stop - run.start])

    return reader


def _by_columns(X: Matrix, span_rows: int) -> _Reader:
    p = X.shape[1]
    columns = X.columns if isinstance(X, ColumnRows) else X.T
    width = max(1, CACHE_NUMBERS // span_rows)
    sorted_buffer, plain_buffer = np.empty(p * span_rows), np.empty(width * span_rows)

    def reader(span: slice, order: IntArray) -> Callable[[slice], FloatArray]:
        # A few columns at a time are read in sequence, and then shuffled while in the cache.
        staged = sorted_buffer[: p * len(order)].reshape(p, -1)
        for left in range(0, p, width):
            group, target = columns[left : left + width], staged[left : left + width]
            plain = plain_buffer[: target.size]
            if isinstance(group, np.ndarray):
                plain.reshape(target.shape)[...] = group[:, span]
            else:
                np.concatenate([column[span] for column in group], out=plain)
            plain.reshape(target.shape).take(order, axis=1, out=target, mode="clip")
        return lambda run: staged[:, run].T

    return reader


def _take(source: Matrix, rows: IntArray, out: FloatArray) -> FloatArray:
    if not source.flags.c_contiguous:
        out[...] = source[rows]  # take would first copy all of the source
        return out
    # It would also copy numbers that are not aligned, as in a network buffer; bytes always are.
    take = partial(source.view(np.uint8).take, rows, axis=0, mode="clip")
    if source.dtype == out.dtype:
        take(out=out.view(np.uint8))  # the default mode would buffer its output
    else:
        out[...] = take().view(source.dtype)
    return out
