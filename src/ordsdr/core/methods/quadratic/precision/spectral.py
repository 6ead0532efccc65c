"""Estimators that keep the covariance's eigenvectors and change only its eigenvalues."""

from collections.abc import Callable

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import checked_inverse_root
from ordsdr.core.methods.quadratic.precision.scatter import Scatter
from ordsdr.errors import InputError, Setting

ANY_SIZE = ("Use ", Setting("precision", "oas"), ", 'wang' or 'ridge', which take any shape.")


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
