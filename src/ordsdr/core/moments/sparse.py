"""The covariances of a large sparse matrix, as products with vectors: neither is ever formed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ordsdr.core.compute.spans import CACHE_NUMBERS, runs
from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.finite import require_finite
from ordsdr.core.data.slicing import members

_PARTS = 16
# Multiply-adds, and entries of the covariance, that its sum of squares may cost.
_MOST_PRODUCTS, _MOST_ENTRIES = 3e8, 1e8
# From this many multiply-adds for each column, a product a column beats SciPy's sparse product.
_LONG_COLUMN = 20_000


@dataclass(frozen=True)
class SparseMoments:
    """Sparse rows in slices, with each column multiplied by a factor.

    Attributes
    ----------
    matrix : sparse array of shape (n, p)
        The rows less ``anchor``.
    anchor : ndarray of shape (p,)
        Zero, but for columns far from the origin: those are dense anyway, and would lose digits.
    codes : ndarray of shape (n,)
        Each row's slice.
    row_shares, shares : ndarray of shape (n,) and (H,)
        Each row's and each slice's share of the weight.
    means : ndarray of shape (H, p)
        Slice means of ``matrix``.
    squares, factors : ndarray of shape (p,)
        Each column's mean square in ``matrix``, and its factor.
    """

    matrix: sparse.csr_array
    anchor: FloatArray
    codes: IntArray
    row_shares: FloatArray
    shares: FloatArray
    means: FloatArray
    squares: FloatArray
    factors: FloatArray

    @classmethod
    def of(
        cls, X: sparse.csr_array, codes: IntArray, n_slices: int, weights: FloatArray | None
    ) -> "SparseMoments":
        """Take the first moments, with every factor 1."""
        n, p = X.shape
        row_shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        shares = np.bincount(codes, row_shares, n_slices).astype(np.float64)
        anchor, squares = np.zeros(p), row_shares @ X.power(2)
        require_finite(squares)
        far = np.flatnonzero((row_shares @ X) ** 2 > 0.99 * squares)
        if len(far):
            anchor[far] = X[[row_shares.argmax()]].toarray()[0, far]
            X = X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(anchor[None])
            squares = row_shares @ X.power(2)
        averages = sparse.csr_array((row_shares / shares[codes], (codes, np.arange(n))))
        means = (averages @ X).toarray()
        return cls(X, anchor, codes, row_shares, shares, means, squares, np.ones(p))

    def scaled(self, factors: FloatArray) -> "SparseMoments":
        """Use other factors."""
        return replace(self, factors=factors)

    @cached_property
    def centre(self) -> FloatArray:
        """The mean of ``matrix``."""
        return self.shares @ self.means

    @cached_property
    def offsets(self) -> FloatArray:
        """The scaled slice means less their average."""
        return (self.means - self.centre) * self.factors

    @cached_property
    def within_variances(self) -> FloatArray:
        """The diagonal of the scaled within-slice covariance."""
        return np.maximum(self.squares - self.shares @ self.means**2, 0) * self.factors**2

    @cached_property
    def _parts(self) -> list[tuple[sparse.csr_array, FloatArray]]:
        cuts = np.linspace(0, len(self.row_shares), _PARTS + 1).astype(int)
        spans = map(slice, cuts[:-1], cuts[1:])
        return [(self.matrix[span], self.row_shares[span, None]) for span in spans]

    def _work_a_part(self, vectors: FloatArray) -> int:
        return self.matrix.nnz * vectors.shape[1] // (4 * _PARTS)

    def within(self, vectors: FloatArray) -> FloatArray:
        """Multiply the within-slice covariance by the columns of ``vectors``."""
        raw, parts = vectors * self.factors[:, None], self._parts

        def work(start: int, stop: int) -> FloatArray:
            terms = (part.T @ (shares * (part @ raw)) for part, shares in parts[start:stop])
            return sum(terms, np.zeros(raw.shape))

        product = np.sum(map_ranges(work, _PARTS, self._work_a_part(raw)), axis=0)
        product -= self.means.T @ (self.shares[:, None] * (self.means @ raw))
        return product * self.factors[:, None]

    def total(self, vectors: FloatArray) -> FloatArray:
        """Multiply the total covariance by the columns of ``vectors``."""
        between = self.offsets.T @ (self.shares[:, None] * (self.offsets @ vectors))
        return self.within(vectors) + between

    def scores(self, directions: FloatArray) -> FloatArray:
        """Project the centred and scaled rows on some directions, one a row."""
        raw, parts = np.ascontiguousarray((directions * self.factors).T), self._parts

        def work(start: int, stop: int) -> FloatArray:
            return np.vstack([part @ raw for part, _ in parts[start:stop]])

        return np.vstack(map_ranges(work, _PARTS, self._work_a_part(raw))) - self.centre @ raw

    @cached_property
    def _slices(self) -> list["SparseMoments"]:
        """Each slice on its own."""
        return [
            replace(
                self,
                matrix=self.matrix[rows],
                codes=np.zeros(len(rows), np.intp),
                row_shares=self.row_shares[rows] / self.shares[h],
                shares=np.ones(1),
                means=self.means[[h]],
            )
            for h, rows in enumerate(members(self.codes))
        ]

    def spread_kernel(self, vectors: FloatArray) -> FloatArray:
        """Multiply ``sum_h share_h (C_h - within)^2`` by the columns of ``vectors``."""
        images = np.array([own.within(vectors) for own in self._slices])
        images -= np.tensordot(self.shares, images, axes=1)
        terms = [own.within(image) for own, image in zip(self._slices, images, strict=True)]
        return np.tensordot(self.shares, terms, axes=1)

    def column_spreads(self) -> tuple[FloatArray, FloatArray]:
        """Return each column's slice variances (H, p), and the kurtosis of its residuals."""
        variances, fourths = np.empty((2, *self.means.shape))
        for h, own in enumerate(self._slices):
            X, mean = own.matrix, self.means[h]
            shares = own.row_shares.repeat(np.diff(X.indptr))
            zeros = 1 - np.bincount(X.indices, shares, len(mean))
            squares = np.square((X.data - mean[X.indices]) * self.factors[X.indices])
            at_zero = np.square(mean * self.factors)
            variances[h] = np.bincount(X.indices, shares * squares, len(mean)) + zeros * at_zero
            fourths[h] = np.bincount(X.indices, shares * squares**2, len(mean)) + zeros * at_zero**2
        within = np.maximum(self.shares @ variances, 1e-100)
        return np.maximum(variances, 0), self.shares @ fourths / within**2

    def within_squares(self) -> float:
        """Return the sum of the squared entries of the within-slice covariance.

        It is exact where that is cheap, and else estimated from evenly spaced columns.
        """
        X, p = self.matrix, len(self.factors)
        products = np.square(np.diff(X.indptr), dtype=np.float64).sum()
        stride = int(max(products / _MOST_PRODUCTS, p * p / _MOST_ENTRIES)) + 1
        chosen = np.arange(0, p, stride)
        weighted = (X[:, chosen].T @ sparse.diags_array(self.row_shares)).tocsr()
        between = self.means.T * self.shares

        def product(rows: sparse.csr_array) -> FloatArray:
            if products / p < _LONG_COLUMN:
                return (rows @ X).toarray()
            own = map(slice, rows.indptr[:-1], rows.indptr[1:])
            return np.array([rows.data[span] @ X[rows.indices[span]] for span in own])

        def off_diagonal(start: int, stop: int) -> float:
            total = 0.0
            for run in runs(start, stop, 4 * CACHE_NUMBERS // p):
                own = chosen[run]
                block = product(weighted[run]) - between[own] @ self.means
                block *= self.factors
                block[np.arange(len(own)), own] = 0
                total += float(np.vecdot(block, block) @ self.factors[own] ** 2)
            return total

        sampled = sum(map_ranges(off_diagonal, len(chosen), int(products) // p + p))
        return sampled * p / len(chosen) + float(self.within_variances @ self.within_variances)
