"""The covariances of a large sparse matrix, as products with vectors: neither is ever formed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ordsdr.core.compute.spans import runs
from ordsdr.core.compute.threads import map_ranges
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.finite import require_finite

_PARTS = 16
# Multiply-adds, and entries of the covariance, that its sum of squares may cost.
_MOST_PRODUCTS, _MOST_ENTRIES = 3e8, 1e8


@dataclass(frozen=True)
class SparseCovariance:
    """Sparse rows in slices, with each column multiplied by a factor.

    Attributes
    ----------
    matrix : sparse array of shape (n, p)
        The rows less ``anchor``.
    anchor : ndarray of shape (p,)
        Zero, but for columns far from the origin: those are dense anyway, and would lose digits.
    row_shares, shares : ndarray of shape (n,) and (H,)
        Each row's and each slice's share of the weight.
    means : ndarray of shape (H, p)
        Slice means of ``matrix``.
    squares, factors : ndarray of shape (p,)
        Each column's mean square in ``matrix``, and its factor.
    """

    matrix: sparse.csr_array
    anchor: FloatArray
    row_shares: FloatArray
    shares: FloatArray
    means: FloatArray
    squares: FloatArray
    factors: FloatArray

    @classmethod
    def of(
        cls, X: sparse.csr_array, codes: IntArray, n_slices: int, weights: FloatArray | None
    ) -> "SparseCovariance":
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
        return cls(X, anchor, row_shares, shares, (averages @ X).toarray(), squares, np.ones(p))

    def scaled(self, factors: FloatArray) -> "SparseCovariance":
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

    def within(self, vectors: FloatArray) -> FloatArray:
        """Multiply the within-slice covariance by the columns of ``vectors``."""
        raw, parts = vectors * self.factors[:, None], self._parts

        def work(start: int, stop: int) -> FloatArray:
            terms = (part.T @ (shares * (part @ raw)) for part, shares in parts[start:stop])
            return sum(terms, np.zeros(raw.shape))

        work_a_part = self.matrix.nnz * raw.shape[1] // (4 * _PARTS)
        product = np.sum(map_ranges(work, _PARTS, work_a_part), axis=0)
        product -= self.means.T @ (self.shares[:, None] * (self.means @ raw))
        return product * self.factors[:, None]

    def between(self, vectors: FloatArray) -> FloatArray:
        """Multiply the covariance of the slice means by the columns of ``vectors``."""
        return self.offsets.T @ (self.shares[:, None] * (self.offsets @ vectors))

    def within_squares(self) -> float:
        """Return the sum of the squared entries of the within-slice covariance.

        It is exact where that is cheap, and else estimated from evenly spaced columns.
        """
        X, p = self.matrix, len(self.factors)
        products = np.square(np.diff(X.indptr), dtype=np.float64).sum()
        stride = int(max(products / _MOST_PRODUCTS, p * p / _MOST_ENTRIES)) + 1
        chosen = np.arange(0, p, stride)
        weighted = (X[:, chosen].T @ sparse.diags_array(self.row_shares)).tocsr()
        off_diagonal = 0.0
        for run in runs(0, len(chosen), 2**21 // p):
            own = chosen[run]
            block = (weighted[run] @ X).toarray()
            block -= (self.means[:, own].T * self.shares) @ self.means
            block *= self.factors[own, None] * self.factors
            block[np.arange(len(own)), own] = 0
            off_diagonal += float(np.vdot(block, block))
        return off_diagonal * p / len(chosen) + float(self.within_variances @ self.within_variances)
