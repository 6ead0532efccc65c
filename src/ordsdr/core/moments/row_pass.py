"""The one pass over the rows: blocked, threaded, centred and in float64."""

from functools import partial
from typing import Any

import numpy as np

from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.finite import require_finite
from ordsdr.core.data.matrices import DeviceRows, to_host
from ordsdr.core.moments.blocks import block_rows, slice_blocks
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments, merge

MOST_KEPT_NUMBERS = 2**25
"""Beyond this many numbers in all (256 MiB), slice covariances are not kept by a plain fit."""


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

    for h, rows, block in slice_blocks(X, codes, n_slices, start, stop):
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
