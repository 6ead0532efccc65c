"""The one pass over the rows: blocked, threaded, centred and in float64, with no copy of X."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_finite
from ordsdr.core.data.matrices import ChosenRows, ColumnRows, DeviceRows, SparseRows, to_host
from ordsdr.core.data.ramps import RampedRows
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments, merge
from ordsdr.core.parallel import map_ranges

_DEVICE_BLOCK_NUMBERS = 2**24
_SPAN_ROWS = 2**16
_STAGE_NUMBERS = 2**19

# Given a span of rows and the order that sorts it by slice, returns a reader of runs of that order.
_Reader: TypeAlias = Callable[[slice, IntArray], Callable[[slice], Any]]

MOST_KEPT_NUMBERS = 2**25
"""Beyond this many numbers in all (256 MiB), slice covariances are not kept by a plain fit."""


def block_rows(X: Matrix) -> int:
    """Return enough rows to fill the L2 cache, or to outweigh adding up a p x p product."""
    p = X.shape[1]
    numbers = _DEVICE_BLOCK_NUMBERS if isinstance(X, DeviceRows) else CACHE_NUMBERS
    return max(numbers // p, min(2 * p, 4096))


def slice_blocks(
    X: Matrix, codes: IntArray, n_slices: int, start: int, stop: int, most: int
) -> Iterator[tuple[int, IntArray, Any]]:
    """Yield ``(slice, row indices, block)``, of at ``most`` so many rows, from ``start:stop``.

    X is walked once from top to bottom, a span of rows at a time, which suits memory maps too.
    A block may be overwritten by the caller, and is overwritten by the next one. It lies on the
    device of X. Rows whose code is ``n_slices`` are skipped.
    """
    span_rows, reader = _reader(X, n_slices, max(stop - start, 1), most)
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


def _reader(X: Matrix, n_slices: int, n_rows: int, most: int) -> tuple[int, _Reader]:
    """Choose the length of a span, and how to read it, from the way that X is stored."""
    n, p = X.shape
    if isinstance(X, DeviceRows):
        return 64 * _SPAN_ROWS, lambda span, order: lambda run: X.gather(order[run] + span.start)
    if isinstance(X, SparseRows | RampedRows | ChosenRows):
        return _SPAN_ROWS, lambda span, order: lambda run: X[order[run] + span.start][:]
    if isinstance(X, np.ndarray) and abs(X.strides[1]) <= abs(X.strides[0]):
        return _SPAN_ROWS, _by_rows(X, min(most, n_rows))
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


def slice_moments(
    X: Matrix,
    codes: IntArray,
    n_slices: int,
    weights: FloatArray | None = None,
    *,
    keep: bool = True,
) -> SliceMoments:
    """Compute the moments of the rows in each slice.

    Parameters
    ----------
    X : matrix of shape (n, p)
        Any real dtype and layout; neither copied nor changed.
    codes : ndarray of shape (n,)
        Each row's slice. Slices may be empty, and rows coded ``n_slices`` are left out.
    n_slices : int
        The number of slices, H.
    weights : ndarray of shape (n,), optional
        Positive weights.
    keep : bool
        Whether to store all H covariances. If not, each is computed from X when it is asked for.
    """
    n, p = X.shape

    def covariance(h: int) -> FloatArray:
        return slice_moments(X, (codes != h).view(np.uint8), 1, weights).within

    lazy = None if keep else LazyCovariances(covariance, n_slices)
    # Each thread has sums of its own; together they may take a tenth of the size of X.
    own_numbers = (n_slices if keep else 1) * p * p + block_rows(X) * p
    threads = 1 if isinstance(X, DeviceRows) else 1 + max(n * p // 10, 2**20) // own_numbers
    parts = map_ranges(partial(_accumulate, X, codes, n_slices, weights, lazy), n, p, threads)
    parts = [part for part in parts if part.size > 0] or parts[:1]
    for part in parts:
        require_finite(part.within.diagonal())
    if len(parts) == 1:
        return parts[0]
    out = parts[0].covariances if isinstance(parts[0].covariances, np.ndarray) else None
    whole = merge(parts, out)
    return whole if lazy is None else SliceMoments(whole.counts, whole.means, whole.within, lazy)


@np.errstate(invalid="ignore", over="ignore")
def _accumulate(
    X: Matrix,
    codes: IntArray,
    n_slices: int,
    weights: FloatArray | None,
    lazy: LazyCovariances | None,
    start: int,
    stop: int,
) -> SliceMoments:
    p = X.shape[1]
    xp, put = (X.xp, X.put) if isinstance(X, DeviceRows) else (np, np.asarray)
    ones = put(np.ones(min(block_rows(X), stop - start)))
    zeros = partial(xp.zeros, dtype=ones.dtype, device=ones.device)
    counts, anchors, sums = np.zeros(n_slices), zeros((n_slices, p)), zeros((n_slices, p))
    scatters = zeros((n_slices if lazy is None else 1, p, p))
    product = np.empty((p, p))
    np.setbufsize(2048)  # stops NumPy copying short columns to subtract; errstate restores it

    for h, rows, block in slice_blocks(X, codes, n_slices, start, stop, block_rows(X)):
        if counts[h] == 0:
            # A point near the slice's mean, which equals any constant column exactly.
            anchors[h, :] = block[0, :]
            if len(rows) >= 512:
                anchors[h, :] += ones[:32] @ (block[:32, :] - block[0, :]) / 32
        _subtract(block, anchors[h, :])
        if weights is None:
            roots = ones[: len(rows)]
            counts[h] += len(rows)
        else:
            own = weights[rows]
            roots = put(np.sqrt(own))
            block *= roots[:, None]
            counts[h] += own.sum()
        own_sum, own_scatter = _products(roots, block, product)
        sums[h, :] += own_sum
        scatters[h if lazy is None else 0, ...] += own_scatter

    anchors, sums, scatters = map(to_host, (anchors, sums, scatters))
    divisors = np.where(counts > 0, counts, 1.0)
    shifts, size = sums / divisors[:, None], counts.sum() or 1.0
    if lazy is not None:
        return SliceMoments(counts, anchors + shifts, (scatters[0] - sums.T @ shifts) / size, lazy)
    scatters /= divisors[:, None, None]
    for scatter, shift in zip(scatters, shifts, strict=True):
        scatter -= np.multiply(shift[:, None], shift, out=product)
    within = ((counts / size) @ scatters.reshape(n_slices, -1)).reshape(p, p)
    return SliceMoments(counts, anchors + shifts, within, scatters)


def _products(roots: Any, block: Any, out: FloatArray) -> tuple[Any, Any]:
    """Return ``roots @ block`` and ``block.T @ block``; NumPy writes the second to ``out``."""
    if not isinstance(block, np.ndarray):
        return roots @ block, block.T @ block
    # matmul keeps the interpreter's lock for results of up to 500 numbers; dot copies a view.
    multiply: Any = np.dot if block.flags.c_contiguous or out.size <= 500 else np.matmul
    return multiply(roots, block), multiply(block.T, block, out=out)


def _subtract(block: Any, anchor: Any) -> None:
    """Subtract in place. NumPy pays for each row, so many short ones are taken 64 at a time."""
    n, p = block.shape
    if p <= 48 and n >= 1024 and isinstance(block, np.ndarray) and block.flags.c_contiguous:
        joined, block = block[n % 64 :].reshape(-1, 64, p), block[: n % 64]
        joined -= anchor[None].repeat(64, axis=0)
    block -= anchor
