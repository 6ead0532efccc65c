"""One slice's covariance, and the estimators of its inverse that change only its eigenvalues."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from ordsdr.core.coordinates.basis import WorkingBasis
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.linalg.eigen import RANK_TOLERANCE, checked_inverse_root
from ordsdr.core.methods.method import ShrunkMoments
from ordsdr.errors import InputError, Setting

ANY_SIZE = ("Use ", Setting("precision", "oas"), ", 'wang' or 'ridge', which take any shape.")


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


def ridge(scatter: Scatter, penalty: float) -> FloatArray:
    """Return ``(S + penalty I)^-1``."""
    return scatter.with_eigenvalues(1 / (scatter.unbias * scatter.variances + penalty))


def ridge_penalty(scatter: Scatter) -> float:
    """Return the penalty under which a left-out row is most likely.

    As in generalised cross-validation every row gets the average leverage, so moments suffice.
    """
    n = _rows_at_least_rank(scatter)
    if scatter.is_point or n < 3:
        return scatter.unit
    values = scatter.variances * (n / (n - 2))

    def loss(penalties: FloatArray) -> FloatArray:
        ridged = values + penalties[:, None]
        used = (values / ridged).sum(axis=1)
        free = 1 - used / (n - 1)
        return np.log(ridged).sum(axis=1) + np.log(free) + n * (n - 2) / (n - 1) ** 2 * used / free

    # Where the rows do not vary at all the likelihood grows without bound as the penalty falls.
    floor = values.mean() * np.mean(values < 1e-12 * values.max())
    return _least(loss, max(floor, values[values > 0].min() / n), values.max())


def haff(scatter: Scatter) -> FloatArray:
    """Blend the unbiased inverse with a multiple of I, the more the rounder the slice (Haff)."""
    n, p = scatter.count, len(scatter.mean)
    if n < p + 3:
        raise InputError(
            Setting("precision", "haff"),
            f" needs {p + 3} rows in {p} dimensions, but {scatter.name} has {n:g}. ",
            *ANY_SIZE,
        )
    plain, covariance = inverse(scatter, "haff"), scatter.unbias * scatter.covariance
    trace = covariance.trace()
    roundness = p * np.exp(np.linalg.slogdet(covariance).logabsdet / p) / trace
    weight = min(1, 4 * (p * p - 1) / ((n - p - 2) * p * p)) * roundness ** (1 / p)
    sphere = (n * p - p - 2) / trace * np.eye(p)
    return ((1 - weight) * (n - p - 2) * plain + weight * sphere) / (n - 1)


def bodnar(scatter: Scatter) -> FloatArray:
    """Blend the inverse with a multiple of I, as Bodnar, Gupta and Parolya (2016) do.

    The inverse's share is held at 0 or above, without which the result may be indefinite.
    """
    plain = inverse(scatter, "bodnar")
    p, trace = len(plain), plain.trace()
    ratio, excess = p / max(scatter.count, p + 1), p * np.vdot(plain, plain) - trace**2
    share = max(0, 1 - ratio - ratio * trace**2 / excess) if excess > 0 else 0
    return share * plain + (1 - ratio - share) * trace / p * np.eye(p)


def wang(scatter: Scatter) -> FloatArray:
    """Return the multiple of a ridge inverse with the least estimated ``tr((Sigma P - I)^2)``."""
    values = scatter.unbias * scatter.variances
    ratio = len(values) / _rows_at_least_rank(scatter)

    def traces(penalties: FloatArray) -> tuple[FloatArray, FloatArray]:
        kept = values / (values + penalties[:, None])
        first, square = kept.mean(axis=1), (kept * kept).mean(axis=1)
        free = 1 - ratio * first
        return first / free, (square - ratio * first * first) / free**4

    def loss(penalties: FloatArray) -> FloatArray:
        first, second = traces(penalties)
        return -first * first / second

    penalty = _least(loss, min(1, ratio) * values[values > 0].min(), values.max())
    first, second = traces(np.array([penalty]))
    return first / second * ridge(scatter, penalty)


def oas(scatter: Scatter) -> FloatArray:
    """Invert the oracle-approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010)."""
    values = scatter.variances
    return _towards_sphere(scatter, (values @ values + values.sum() ** 2) / (scatter.count + 1))


def ledoit_wolf(scatter: Scatter) -> FloatArray:
    """Invert the shrunk covariance of Ledoit and Wolf (2004), which needs fourth moments."""
    residuals, weights = scatter.rows("precision='ledoit_wolf'")
    own = (residuals.T * weights) @ residuals / scatter.count
    noise = weights @ np.vecdot(residuals, residuals) ** 2 / scatter.count - np.vdot(own, own)
    return _towards_sphere(scatter, (1 - scatter.shrinkage) ** 2 * noise / scatter.count)


def _towards_sphere(scatter: Scatter, noise: float) -> FloatArray:
    """Shrink by the share of the covariance's squared distance from a sphere that is noise."""
    values = scatter.variances
    gaps = values.mean() - values
    # With two rows the estimated noise is 0, yet the covariance is singular: shrink it fully.
    share = noise / (gaps @ gaps) if 1e-12 * (gaps @ gaps) < noise < gaps @ gaps else 1.0
    return scatter.with_eigenvalues(1 / (values + share * gaps))


def inverse(scatter: Scatter, estimator: str) -> FloatArray:
    """Return the inverse of the unbiased covariance, on behalf of the named estimator."""
    p = len(scatter.mean)
    scales = np.maximum(scatter.covariance.diagonal(), 1e-12 * scatter.unit)
    root = checked_inverse_root(scatter.covariance, scales)
    if root is None:
        raise InputError(
            Setting("precision", estimator),
            f" inverts the covariance of {scatter.name}, but its "
            f"{scatter.count:g} rows do not vary in all {p} dimensions. ",
            *ANY_SIZE,
        )
    return root.T @ root / scatter.unbias


def _rows_at_least_rank(scatter: Scatter) -> float:
    """Return the count, raised where uneven weights or shrinkage put it below the rank."""
    return max(scatter.count, np.count_nonzero(scatter.variances) + 1.0)


def _least(loss: Callable[[FloatArray], FloatArray], low: float, high: float) -> float:
    """Minimise over a range of positive numbers, on ever finer logarithmic grids."""
    steps = np.linspace(0, 1, 33)
    for _ in range(5):
        grid = low * (high / low) ** steps
        best = int(loss(grid).argmin())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(grid[best])
