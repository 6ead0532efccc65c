"""Rows and moments as seen along given directions."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, require_finite
from ordsdr.core.data.matrices import DeviceRows, SparseRows, to_host
from ordsdr.core.memory import CACHE_NUMBERS, runs
from ordsdr.core.moments.row_pass import block_rows, slice_blocks
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments
from ordsdr.core.moments.sparse import slice_means
from ordsdr.core.moments.spread import SpreadTest
from ordsdr.core.parallel import map_ranges


@dataclass(frozen=True)
class ProjectedMoments:
    """What a criterion sees: H slices along each of r directions.

    A callable ``order`` takes this record and returns r scores, larger for better directions.

    Attributes
    ----------
    counts : ndarray of shape (H,)
        Rows, or total weight, of each slice.
    means : ndarray of shape (H, r)
        Slice means, less the overall mean.
    variances : ndarray of shape (H, r)
        Slice variances, with divisor ``count - 1``; 0 for a slice of one row.
    eigenvalues : ndarray of shape (r,)
        The method's own measure of each direction.
    n_features : int
        The number of features that the directions were fitted in.
    shrunk_within : ndarray of shape (r,) or None
        The pooled variance under the fit's shrunk covariance, if it was shrunk.
    spread_ratio : ndarray of shape (r,) or None
        How much the slices differ in spread, over the most that chance would give with such
        tails. None where the tails are unknown, and are taken to be normal.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SAVE
    >>> def widest_gap(projected):
    ...     gaps = projected.means.max(axis=0) - projected.means.min(axis=0)
    ...     return gaps / projected.within**0.5
    >>> SAVE(2, order=widest_gap).fit(*load_wine(return_X_y=True)).components_.shape
    (2, 13)
    """

    counts: FloatArray
    means: FloatArray
    variances: FloatArray
    eigenvalues: FloatArray
    n_features: int
    shrunk_within: FloatArray | None = None
    spread_ratio: FloatArray | None = None

    @cached_property
    def shares(self) -> FloatArray:
        """Each slice's share of the total count."""
        return self.counts / self.counts.sum()

    @cached_property
    def between(self) -> FloatArray:
        """The variance of the slice means along each direction."""
        return self.shares @ self.means**2

    @cached_property
    def within(self) -> FloatArray:
        """The slice variances along each direction, averaged by count."""
        return self.shares @ self.variances

    def take(self, indices: IntArray) -> "ProjectedMoments":
        """Select or permute the directions."""
        return replace(
            self,
            means=self.means[:, indices],
            variances=self.variances[:, indices],
            eigenvalues=self.eigenvalues[indices],
            shrunk_within=None if self.shrunk_within is None else self.shrunk_within[indices],
            spread_ratio=None if self.spread_ratio is None else self.spread_ratio[indices],
        )


def projected_moments(
    counts: FloatArray,
    offsets: FloatArray,
    spreads: FloatArray,
    eigenvalues: FloatArray | None,
    n_features: int,
) -> ProjectedMoments:
    """Build the record from centred slice means and variances with the count as divisor.

    Gaps and spreads at the level of rounding error become exactly 0, so that criteria can tell
    "none" from "small". Without ``eigenvalues``, the total variances stand in for them.
    """
    shares = counts / counts.sum()
    squares = offsets * offsets
    total = shares @ (spreads + squares)
    unbias = counts / np.where(counts > 1 + 1e-9, counts - 1, np.inf)
    return ProjectedMoments(
        counts,
        offsets * (shares @ squares > 1e-24 * total),
        spreads * (spreads > 1e-14 * total) * unbias[:, None],
        total if eigenvalues is None else eigenvalues,
        n_features,
    )


def spreads_from_moments(moments: SliceMoments, directions: FloatArray) -> FloatArray:
    """Return each slice's variance (divisor: its count) along each direction."""
    covariances = moments.covariances
    if isinstance(covariances, LazyCovariances) or covariances.size > 2**20:
        return np.array([np.vecdot(directions @ matrix, directions) for matrix in covariances])
    return np.vecdot(directions @ covariances, directions)


def spreads_from_rows(
    X: Matrix,
    codes: IntArray,
    weights: FloatArray | None,
    moments: SliceMoments,
    directions: FloatArray,
) -> FloatArray:
    """Return the same variances from a second pass, where slice covariances were not kept."""
    H = len(moments.counts)

    def work(start: int, stop: int) -> FloatArray:
        squares = np.zeros((H, len(directions)))
        for h, rows, block in slice_blocks(X, codes, H, start, stop, block_rows(X)):
            scores = np.square((to_host(block) - moments.means[h]) @ directions.T)
            squares[h] += scores.sum(axis=0) if weights is None else weights[rows] @ scores
        return squares

    return np.sum(map_ranges(work, *X.shape), axis=0) / moments.counts[:, None]


def column_moments(
    scores: Matrix, codes: IntArray, n_slices: int, weights: FloatArray | None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the slice counts, and each column's centred slice means and slice variances."""
    counts = np.bincount(codes, weights, n_slices).astype(np.float64)
    anchors, sums, squares = np.zeros((3, n_slices, scores.shape[1]))
    if not scores.shape[1]:  # a method may find no direction at all
        return counts, sums, squares
    if isinstance(scores, SparseRows):
        shares = (np.ones(len(codes)) if weights is None else weights) / counts[codes]
        means, squares = slice_means(scores.matrix, codes, shares, n_slices)
        variances = squares - means**2
        return (
            counts,
            means - counts @ means / counts.sum(),
            variances * (variances > 1e-13 * squares),
        )
    seen, most = set(), max(CACHE_NUMBERS // scores.shape[1], 8)
    with np.errstate(invalid="ignore", over="ignore"):
        for h, rows, block in slice_blocks(scores, codes, n_slices, 0, len(codes), most):
            if h not in seen:
                seen.add(h)
                anchors[h] = block[0]
            block -= anchors[h]
            own = np.ones(len(rows)) if weights is None else weights[rows]
            sums[h] += own @ block
            squares[h] += own @ np.square(block, out=block)
    require_finite(squares.sum(axis=0))
    shifts = sums / counts[:, None]
    means = anchors - anchors[0] + shifts
    offsets = means - counts @ means / counts.sum()
    return counts, offsets, squares / counts[:, None] - shifts**2


def score_moments(
    scores: FloatArray,
    codes: IntArray,
    n_slices: int,
    weights: FloatArray | None,
    eigenvalues: FloatArray | None,
    n_features: int,
) -> ProjectedMoments:
    """Build the record from each row's scores, of shape (n, r), and its slice."""
    counts, offsets, spreads = column_moments(scores, codes, n_slices, weights)
    projected = projected_moments(counts, offsets, spreads, eigenvalues, n_features)

    @cache
    def means() -> FloatArray:
        return (
            offsets + (np.ones(len(codes)) if weights is None else weights) @ scores / counts.sum()
        )

    def residuals(rows: IntArray, which: IntArray) -> FloatArray:
        return scores[rows][:, which] - means()[:, which][codes[rows]]

    test = SpreadTest(counts, projected.variances, n_features)
    return replace(projected, spread_ratio=test.from_rows(residuals, scores.shape, weights))


def project_rows(X: Matrix, mean: FloatArray | None, directions: FloatArray) -> FloatArray:
    """Compute ``(X - mean) @ directions.T`` in float64, a block at a time."""
    n, p = X.shape
    if isinstance(X, SparseRows):
        if not np.isfinite(X.matrix.data.sum()):
            require_finite(X.matrix.power(2).sum(axis=0))
        scores = X.matrix @ directions.T
        scores -= 0.0 if mean is None else directions @ mean
        return scores
    if isinstance(X, DeviceRows):
        return to_host(project_on_device(X, np.zeros(p) if mean is None else mean, directions))
    scores = np.empty((n, len(directions)))
    step = max(CACHE_NUMBERS // p, min(4 * len(directions), 1024, 2**20 // p), 8)
    if not (isinstance(X, np.ndarray) and X.flags.c_contiguous):
        step = max(step, min(4096, 2**22 // p))  # long runs down each column

    @np.errstate(invalid="ignore", over="ignore")
    def work(start: int, stop: int) -> None:
        for rows in runs(start, stop, step):
            block = np.asarray(X[rows])
            centred = block.astype(np.float64, copy=False) if mean is None else block - mean
            if not np.isfinite(np.matmul(centred, directions.T, out=scores[rows]).sum()):
                require_finite(np.square(centred).sum(axis=0))

    map_ranges(work, n, p)
    return scores


def project_on_device(X: DeviceRows, mean: FloatArray, directions: FloatArray) -> Any:
    """Compute the same scores as an array of the library, and on the device, that holds X."""
    xp, centre, loadings = X.xp, X.put(mean), X.put(directions.T)
    parts = []
    for rows in np.array_split(np.arange(len(X)), -(-len(X) // block_rows(X))):
        block = X.gather(rows) - centre
        parts.append(block @ loadings)
        if not xp.all(xp.isfinite(parts[-1])):
            require_finite(to_host(xp.max(xp.abs(block), axis=0)))
    return xp.concat(parts)
