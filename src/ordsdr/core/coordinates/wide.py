"""The working coordinates of wide data, from the n x n Gram matrix: no p x p matrix is formed."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from ordsdr.core.coordinates.basis import (
    MethodNeeds,
    ScaledData,
    Scaling,
    ToColumns,
    WorkingBasis,
    column_factors,
    column_sds,
    shrinkage_target,
    varying_columns,
)
from ordsdr.core.coordinates.shrinkage import shrink_matrix
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_finite
from ordsdr.core.linalg.eigen import RANK_TOLERANCE
from ordsdr.core.linalg.triangular import divide_by_lower
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.moments.sliced import SlicedRows
from ordsdr.core.parallel import map_ranges


@dataclass(frozen=True)
class WideData(ScaledData):
    """The centred and scaled rows ``(X - mean) * factors``, known by their inner products."""

    X: Matrix
    slices: SlicedRows
    scaling: Scaling
    mean: FloatArray
    sd: FloatArray
    factors: FloatArray
    gram: FloatArray

    @classmethod
    def of(
        cls, X: Matrix, codes: IntArray, n_slices: int, weights: FloatArray | None, scaling: Scaling
    ) -> "WideData":
        """Scale the columns and take the Gram matrix, in one pass."""
        (n, p), slices = X.shape, SlicedRows.of(codes, n_slices, weights)
        averages, shares, row_shares = slices.averages, slices.shares, slices.row_shares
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
                if columns.start == start:
                    np.matmul(block, block.T, out=gram)
                else:
                    gram += block @ block.T
            return gram

        gram, *others = map_ranges(gram_of, p, n, most=max(1, p // (2 * n)))
        require_finite(variances)
        n_varying = len(varying_columns(sd))
        return cls(n_varying, X, slices, scaling, mean, sd, factors, sum(others, gram))

    @cached_property
    def _between(self) -> tuple[FloatArray, FloatArray]:
        """The inner products of the slice means with the rows, and with each other."""
        with_rows = self.slices.averages @ self.gram
        return with_rows, with_rows @ self.slices.averages.T

    def within_sums(self) -> tuple[float, float]:
        (with_rows, means), codes = self._between, self.slices.codes
        shares, half = self.slices.row_shares, with_rows - means[:, codes] / 2
        trace = squares = 0.0
        for rows in runs(0, len(codes), CACHE_NUMBERS // len(codes)):
            residual = self.gram[rows] - half[codes[rows]] - half[:, rows].T[:, codes]
            trace += float(shares[rows] @ residual.diagonal(rows.start))
            squares += float(shares[rows] @ np.square(residual, out=residual) @ shares)
        return trace, squares

    @cached_property
    def _target(self) -> float:
        between = float(self.slices.shares @ self._between[1].diagonal())
        within = float(self.slices.row_shares @ self.gram.diagonal()) - between
        return shrinkage_target(within, between, self.n_varying, self.scaling)

    @cached_property
    def _gram_is_accurate(self) -> bool:
        """Whether no column is so much larger than the others that it rounds them away."""
        return self.scaling != "none" or self.sd.max() <= 1e3 * np.median(self.sd[self.sd > 0])

    @cached_property
    def full_basis(self) -> WorkingBasis:
        if self._gram_is_accurate:
            rows, axes = _principal_axes(self.gram, len(self.gram) - 1)
            return self._span(rows, lambda vectors: vectors @ axes)
        scaled = (np.asarray(self.X) - self.mean) * self.factors
        left, roots, right = np.linalg.svd(scaled, full_matrices=False)
        rank = min(len(left) - 1, np.count_nonzero(roots > RANK_TOLERANCE * roots[0]))
        basis = right[:rank] * self.factors
        return self._basis(left[:, :rank] * roots[:rank], lambda vectors: vectors @ basis)

    def basis_for(self, method: MethodNeeds, intensity: float) -> WorkingBasis:
        # Only principal coordinates let a nearly singular covariance be inverted accurately.
        inverts_singular = method.inverts != "nothing" and intensity < self.WELL_SHRUNK
        if inverts_singular or not self._gram_is_accurate:
            return self.full_basis
        if method.family == "sir":
            return self._discriminants(intensity)
        return self._triangular or self.full_basis

    def _discriminants(self, intensity: float) -> WorkingBasis:
        """Span the slice means times the inverse shrunk covariance, as combinations of rows."""
        shares = self.slices.row_shares
        shrunk = shrink_matrix(self.gram * shares[:, None], intensity, self._target)
        combinations = np.linalg.solve(shrunk, (self.slices.averages[1:] - shares).T).T
        with_rows = combinations @ self.gram
        axes = _principal_axes(with_rows @ combinations.T, len(combinations))[1]
        return self._span(with_rows.T @ axes.T, lambda vectors: vectors @ axes @ combinations)

    @cached_property
    def _triangular(self) -> WorkingBasis | None:
        """Take coordinates from a Cholesky factor, if the rows span all n - 1 dimensions."""
        shares = self.slices.row_shares
        try:
            lower = np.asarray(np.linalg.cholesky(self.gram[:-1, :-1]))
        except np.linalg.LinAlgError:
            return None
        # The squared length of a random vector divided by it estimates the trace of the inverse.
        probes = divide_by_lower(np.random.default_rng(0).normal(size=(4, len(lower))), lower)
        if not np.vecdot(probes, probes).mean() * self.gram.trace() < 10 / RANK_TOLERANCE:
            return None
        # Centred rows sum to zero. With the columns reversed, whitening keeps the corner of zeros.
        rows = np.vstack([lower[:, ::-1], -(shares[:-1] @ lower)[::-1] / shares[-1]])

        def to_rows(vectors: FloatArray) -> FloatArray:
            return np.pad(divide_by_lower(vectors[:, ::-1], lower), ((0, 0), (0, 1)))

        return self._span(rows, to_rows)

    def _span(self, rows: FloatArray, to_rows: Callable[[FloatArray], FloatArray]) -> WorkingBasis:
        """Describe a basis; ``to_rows`` writes vectors in it as combinations of the rows."""
        mean, scale, copied = self.mean, self.factors**2, self._copied

        def mapping(X: Matrix) -> ToColumns:
            return lambda vectors: _combine_rows(to_rows(vectors), X, mean, scale)

        return replace(self._basis(rows, mapping(self.X)), detached=lambda: mapping(copied()))

    @cached_property
    def _copied(self) -> Callable[[], Matrix]:
        """Makes one copy of X for all the fits to these data."""
        return cache(partial(_copy, self.X))

    def _basis(self, rows: FloatArray, to_columns: ToColumns) -> WorkingBasis:
        moments, k = self.slices.moments(rows), self.n_varying
        return WorkingBasis(moments, self.mean, self.sd, k, self._target, to_columns, rows)


def _copy(X: Matrix) -> Matrix:
    if not isinstance(X, np.ndarray):
        return deepcopy(X)
    copy = np.empty_like(X, subok=False)
    source, target = (X.T, copy.T) if copy.flags.f_contiguous else (X, copy)
    map_ranges(lambda a, b: np.copyto(target[a:b], source[a:b]), *source.shape)
    return copy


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


def _principal_axes(gram: FloatArray, most: int) -> tuple[FloatArray, FloatArray]:
    """From vectors' inner products to their coordinates, and the axes as combinations of them."""
    values, vectors = np.linalg.eigh(gram)
    first = len(gram) - min(most, int(np.sum(values > RANK_TOLERANCE * values[-1])))
    roots, vectors = np.sqrt(values[first:]), vectors[:, first:]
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
