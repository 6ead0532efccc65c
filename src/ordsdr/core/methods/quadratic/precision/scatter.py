"""One slice as the precision estimators see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.linalg.eigen import RANK_TOLERANCE


@dataclass(frozen=True)
class Scatter:
    """The rows of one slice, in k orthonormal coordinates of a space of p columns.

    Attributes
    ----------
    name : str
        For messages.
    count : float
        Rows, or total weight.
    mean : ndarray of shape (k,)
        The vector that the precision will multiply.
    covariance : ndarray of shape (k, k)
        With the count as divisor.
    n_features : int
        The number of columns, p.
    rows : callable
        Given who asks, returns the rows less their mean, and their weights.
    unit : float
        A typical variance of the columns, for judging what is too small to count.
    shrinkage : float
        How far ``covariance`` has already been moved towards ``unit`` times the identity.
    """

    name: str
    count: float
    mean: FloatArray
    covariance: FloatArray
    n_features: int
    rows: Callable[[str], tuple[FloatArray, FloatArray]]
    unit: float
    shrinkage: float = 0.0

    @property
    def is_point(self) -> bool:
        """Whether the rows are all the same, so that they say nothing about their spread."""
        return self.count < 1 + 1e-9 or self.covariance.trace() < 1e-20 * self.unit

    @cached_property
    def _eigen(self) -> tuple[FloatArray, FloatArray]:
        values, vectors = np.linalg.eigh(self.covariance)
        return values * (values > 0.01 * RANK_TOLERANCE * values[-1]), vectors

    @cached_property
    def variances(self) -> FloatArray:
        """All p eigenvalues of the covariance: the k inside the coordinates come first."""
        values = self._eigen[0]
        return np.append(values, np.full(self.n_features - len(values), self.shrinkage * self.unit))

    @property
    def unbias(self) -> float:
        """The factor that puts the covariance on the divisor ``count - 1``."""
        return 1.0 if self.is_point else self.count / (self.count - 1)

    def with_eigenvalues(self, values: FloatArray) -> FloatArray:
        """Return the matrix that has the covariance's eigenvectors and the given eigenvalues."""
        vectors = self._eigen[1]
        return (vectors * values[: len(vectors)]) @ vectors.T

    def shrunk(self, covariance: FloatArray) -> FloatArray:
        """Give another covariance of these rows the shrinkage that their own has had."""
        floor = self.shrinkage * self.unit
        return (1 - self.shrinkage) * covariance + floor * np.eye(len(covariance))

    def on_axes(self, basis: FloatArray) -> "Scatter":
        """Return the slice along the columns themselves; ``basis`` has the coordinates as rows."""
        outside = self.shrinkage * self.unit * (np.eye(self.n_features) - basis.T @ basis)

        def rows(needed_by: str) -> tuple[FloatArray, FloatArray]:
            residuals, weights = self.rows(needed_by)
            return residuals @ basis, weights

        covariance = basis.T @ self.covariance @ basis + outside
        return replace(self, mean=self.mean @ basis, covariance=covariance, rows=rows)


def scatters(shrunk: ShrunkMoments, means: FloatArray) -> Iterator[Scatter]:
    """Describe each slice; the rows are projected only if an estimator asks."""
    working, moments, all_rows = shrunk.working, shrunk.moments, cache(shrunk.rows)

    def rows(h: int, needed_by: str) -> tuple[FloatArray, FloatArray]:
        coordinates, sample, codes = all_rows(needed_by)
        return coordinates[codes == h] - moments.offsets[h], weights_of(sample)[codes == h]

    for h, covariance in enumerate(moments.covariances):
        yield Scatter(
            shrunk.slicing.name(h),
            float(moments.counts[h]),
            means[h],
            covariance,
            working.n_varying,
            partial(rows, h),
            working.target,
            shrunk.shrinkage,
        )


def column_basis(working: WorkingBasis) -> FloatArray | None:
    """Return the working coordinates as rows over the scaled columns; None if they are those."""
    k, varying = working.moments.n_features, working.sd > 0
    if k == working.n_varying:
        return None
    # These rows are the basis times each column's factor f, so the diagonal below is f^4 sd^2.
    loadings = working.to_columns(np.eye(k))[:, varying]
    sizes = np.abs(loadings).max(axis=0)
    loadings /= sizes
    spreads = np.sqrt(np.vecdot(loadings.T @ working.moments.total, loadings.T))
    return loadings * np.sqrt(sizes * working.sd[varying] / spreads)
