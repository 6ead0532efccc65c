"""The working coordinates of wide data, from the n x n Gram matrix: no p x p matrix is formed."""

from collections.abc import Iterator

import numpy as np

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.coordinates.basis import (
    Scaling,
    WorkingBasis,
    column_factors,
    column_sds,
    shrinkage_target,
    varying_columns,
)
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.finite import require_finite
from ordsdr.core.linalg.eigen import RANK_TOLERANCE
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments


def row_space_basis(
    X: Matrix, codes: IntArray, n_slices: int, weights: FloatArray | None, scaling: Scaling
) -> WorkingBasis:
    """Express the rows in an orthonormal basis of their span, after scaling the columns."""
    n, p = X.shape
    weights = np.ones(n) if weights is None else weights
    counts = np.bincount(codes, weights, n_slices).astype(np.float64)
    averages = (codes == np.arange(n_slices)[:, None]) * weights / counts[:, None]
    shares, row_shares = counts / counts.sum(), weights / counts.sum()
    first = X[0].astype(np.float64)
    mean, sd, factors, variances = np.empty((4, p))

    @np.errstate(invalid="ignore", over="ignore")
    def gram_of(start: int, stop: int) -> FloatArray:
        gram = np.zeros((n, n))
        for columns, block in _column_blocks(X, first, start, stop):
            shift = row_shares @ block
            block -= shift
            mean[columns] = first[columns] + shift
            variances[columns] = np.einsum("i,ij,ij->j", row_shares, block, block)
            sd[columns] = column_sds(mean[columns], variances[columns])
            within = variances[columns] - shares @ (averages @ block) ** 2
            factors[columns] = column_factors(sd[columns], within, scaling)
            block *= factors[columns]
            gram += block @ block.T
        return gram

    gram = sum(map_ranges(gram_of, p, n, most=max(1, p // (2 * n))), np.zeros((n, n)))
    require_finite(variances)
    n_varying = len(varying_columns(sd))

    if scaling == "none" and sd.max() > 1e3 * np.median(sd[sd > 0]):
        # The Gram matrix would round the small columns away.
        left, roots, right = np.linalg.svd((np.asarray(X) - mean) * factors, full_matrices=False)
        rank = min(n - 1, np.count_nonzero(roots > RANK_TOLERANCE * roots[0]))
        rows, basis = left[:, :rank] * roots[:rank], right[:rank] * factors

        def to_columns(vectors: FloatArray) -> FloatArray:
            return vectors @ basis

        origin = basis @ mean
    else:
        rows, duals = _gram_coordinates(gram)

        def to_columns(vectors: FloatArray) -> FloatArray:
            return _combine_rows(vectors @ duals, X, mean, factors**2)

        origin = np.zeros(len(duals))
        if scaling == "none":
            for columns, block in _column_blocks(X, mean, 0, p):
                origin += duals @ (block @ (mean[columns] * factors[columns]))

    moments = _moments_of(rows, codes, counts, averages)
    target = shrinkage_target(moments, n_varying, scaling)
    return WorkingBasis(moments, mean, sd, n_varying, origin, target, to_columns, lambda _: rows)


def _column_blocks(
    X: Matrix, centre: FloatArray, start: int, stop: int
) -> Iterator[tuple[slice, FloatArray]]:
    """Yield ``X[:, columns] - centre[columns]`` for runs of columns, in one reused buffer."""
    n = X.shape[0]
    step = min(max(CACHE_NUMBERS // n, 2 * n), stop - start)
    buffer = np.empty(n * step)
    for columns in runs(start, stop, step):
        part = X[:, columns]
        by_column = part.strides[0] < part.strides[1]
        block = buffer[: part.size].reshape(part.shape, order="F" if by_column else "C")
        yield columns, np.subtract(part, centre[columns], out=block)


def _gram_coordinates(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the rows' coordinates, and the basis as combinations of the rows."""
    values, vectors = np.linalg.eigh(gram)
    rank = min(len(gram) - 1, int(np.sum(values > RANK_TOLERANCE * values[-1])))
    roots, vectors = np.sqrt(values[-rank:]), vectors[:, -rank:]
    return vectors * roots, (vectors / roots).T


def _combine_rows(
    coefficients: FloatArray, X: Matrix, mean: FloatArray, scale: FloatArray
) -> FloatArray:
    """Compute ``coefficients @ (X - mean) * scale`` without a centred copy of X."""
    directions = np.empty((len(coefficients), X.shape[1]))

    def work(start: int, stop: int) -> None:
        for columns, block in _column_blocks(X, mean, start, stop):
            np.multiply(coefficients @ block, scale[columns], out=directions[:, columns])

    map_ranges(work, X.shape[1], X.shape[0])
    return directions


def _moments_of(
    rows: FloatArray, codes: IntArray, counts: FloatArray, averages: FloatArray
) -> SliceMoments:
    means = averages @ rows
    residuals = (rows - means[codes]) * np.sqrt(averages.sum(axis=0))[:, None]

    def covariance(h: int) -> FloatArray:
        own = residuals[codes == h]
        return own.T @ own

    pooled = residuals * np.sqrt(counts / counts.sum())[codes, None]
    return SliceMoments(counts, means, pooled.T @ pooled, LazyCovariances(covariance, len(counts)))
