"""The covariances of a large sparse matrix, as products with vectors: neither is ever formed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, require_finite
from ordsdr.core.data.slicing import members
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.parallel import map_ranges

_MOST_PARTS, _RUN_ENTRIES = 16, 2**20
# Multiply-adds, and entries of the covariance, that its sum of squares may cost.
_MOST_PRODUCTS, _MOST_ENTRIES = 3e8, 1e8
# From this many multiply-adds for each column, a product a column beats SciPy's sparse product.
_LONG_COLUMN = 20_000


def slice_means(
    X: sparse.csr_array, codes: IntArray, shares: FloatArray, n_slices: int
) -> tuple[FloatArray, FloatArray]:
    """Return each slice's means and mean squares, given each row's share of its slice.

    Rows are taken in runs, as SciPy would copy the whole matrix to square it.
    """
    means, squares = np.zeros((2, n_slices, X.shape[1]))
    for rows in runs(0, len(codes), len(codes) * max(_RUN_ENTRIES, means.size) // max(X.nnz, 1)):
        part = X[rows]
        places = codes[rows].astype(np.int32), np.arange(part.shape[0], dtype=np.int32)
        averages = sparse.csr_array((shares[rows], places), (n_slices, part.shape[0]))
        means += (averages @ part).toarray()
        squares += (averages @ part.power(2)).toarray()
    require_finite(squares.sum(axis=0))
    return means, squares


class _Part:
    """A run of rows, its transpose and its rows' shares. SciPy's slicing would copy the entries."""

    def __init__(self, X: sparse.csr_array, shares: FloatArray, start: int, stop: int) -> None:
        entries, shape = slice(X.indptr[start], X.indptr[stop]), (stop - start, X.shape[1])
        self.rows, self.columns = sparse.csr_array(shape), sparse.csc_array(shape[::-1])
        for view in (self.rows, self.columns):
            view.data, view.indices = X.data[entries], X.indices[entries]
            view.indptr = X.indptr[start : stop + 1] - X.indptr[start]
        self.shares = shares[start:stop, None]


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
        anchor, within = np.zeros(p), row_shares / shares[codes]
        means, squares = slice_means(X, codes, within, n_slices)
        far = np.flatnonzero((shares @ means) ** 2 > 0.99 * (shares @ squares))
        if len(far):
            anchor[far] = X[[row_shares.argmax()]].toarray()[0, far]
            X = X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(anchor[None])
            means, squares = slice_means(X, codes, within, n_slices)
        return cls(X, anchor, codes, row_shares, shares, means, shares @ squares, np.ones(p))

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
    def _parts(self) -> list[_Part]:
        """Runs of rows for threads to share, each short enough to stay in the cache."""
        count = min(self.matrix.nnz // CACHE_NUMBERS + 1, _MOST_PARTS)
        cuts = np.linspace(0, len(self.codes), count + 1).astype(int)
        return [_Part(self.matrix, self.row_shares, *ends) for ends in pairwise(cuts.tolist())]

    def _map_parts(self, work: Callable[[list[_Part]], FloatArray], width: int) -> list[FloatArray]:
        """Share among threads the products of the parts with ``width`` vectors."""
        parts = self._parts
        cost = self.matrix.nnz * width // (4 * len(parts))
        return map_ranges(lambda start, stop: work(parts[start:stop]), len(parts), cost)

    def within(self, vectors: FloatArray) -> FloatArray:
        """Multiply the within-slice covariance by the columns of ``vectors``."""
        raw = vectors * self.factors[:, None]

        def work(parts: list[_Part]) -> FloatArray:
            terms = (part.columns @ (part.shares * (part.rows @ raw)) for part in parts)
            return sum(terms, np.zeros(raw.shape))

        product = np.sum(self._map_parts(work, raw.shape[1]), axis=0)
        product -= self.means.T @ (self.shares[:, None] * (self.means @ raw))
        return product * self.factors[:, None]

    def total(self, vectors: FloatArray) -> FloatArray:
        """Multiply the total covariance by the columns of ``vectors``."""
        between = self.offsets.T @ (self.shares[:, None] * (self.offsets @ vectors))
        return self.within(vectors) + between

    def scores(self, directions: FloatArray) -> FloatArray:
        """Project the centred and scaled rows on some directions, one a row."""
        raw = np.ascontiguousarray((directions * self.factors).T)
        scores = self._map_parts(lambda own: np.vstack([p.rows @ raw for p in own]), raw.shape[1])
        return np.vstack(scores) - self.centre @ raw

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
        # The mean of each slice's residuals to the powers 0, 2 and 4, over the stored entries.
        sums = np.zeros((3, *self.means.shape))
        for h, own in enumerate(self._slices):
            for part in own._parts:
                columns, terms = part.rows.indices, part.shares.repeat(np.diff(part.rows.indptr))
                squares = ((part.rows.data - self.means[h, columns]) * self.factors[columns]) ** 2
                for power in sums[:, h]:
                    power += np.bincount(columns, terms, len(power))
                    terms = terms * squares
        zeros, at_zero = 1 - sums[0], (self.means * self.factors) ** 2
        variances, fourths = sums[1] + zeros * at_zero, sums[2] + zeros * at_zero**2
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
