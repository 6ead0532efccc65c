"""The outliers of each numeric column, and the values that stand in for gaps.

A cell is an outlier, or gross, if it is many times as far from its column's centre as any other.
How many times depends on the column's own tail, so a lognormal or a rare 0/1 column has none.
An outlier keeps its value, or is drawn in to a bound. It never becomes a gap.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.memory import CACHE_NUMBERS, runs

# A gross cell is some factor further from the centre than any sound one. The factor grows with the
# tail of the column, as its 20 farthest sound cells show it.
_TAIL_CELLS = 20
_TAIL_JUMPS = 5.0  # Under a Pareto tail, one extreme in a hundred jumps this many mean jumps.
_LEAST_FACTOR = 3.0  # For a normal column, about ten standard deviations.
_MOST_FACTOR = 100.0
_FEW_CELLS = 30  # With so few, the least factor is doubled.
_MOSTLY_TIED_FACTOR = 10.0  # Where most cells are 0 and the rest mostly 1, a 9 is an honest count.

_SKEWED = 1.0
_TILE_WIDTH = 512


class Extent(NamedTuple):
    """Each column's least and greatest value, and whether it has a gap."""

    low: FloatArray
    high: FloatArray
    has_gaps: NDArray[np.bool_]


@dataclass(frozen=True)
class Limits:
    """What is done with the odd cells of each numeric column.

    Attributes
    ----------
    lower, upper : ndarray
        Cells outside these are gross.
    least, most : ndarray
        The bounds that values are drawn in to; infinite where there is none.
    fill, floor : ndarray
        The values for a gap and for ``<LOD``.
    """

    lower: FloatArray
    upper: FloatArray
    least: FloatArray
    most: FloatArray
    fill: FloatArray
    floor: FloatArray

    def affect(self, extent: Extent) -> NDArray[np.bool_]:
        """Flag the columns that have a gap, a value past a bound or a value below detection."""
        is_outside = (extent.low < self.least) | (extent.high > self.most)
        return extent.has_gaps | is_outside | np.isinf(extent.low)

    def is_gross(self, X: FloatArray) -> NDArray[np.bool_]:
        """Flag the cells outside the limits."""
        return (np.less(X, self.lower) & np.isfinite(X)) | np.greater(X, self.upper)

    @property
    def is_bounded(self) -> NDArray[np.bool_]:
        """Which columns have a bound."""
        return np.isfinite(self.least) | np.isfinite(self.most)

    def bounded(self, X: FloatArray) -> FloatArray:
        """Return a copy in which ``<LOD`` is low, and no value is past a bound."""
        X = X.copy(order="K")
        np.copyto(X, self.floor, where=np.isinf(X))
        return X.clip(self.least, self.most, out=X) if self.is_bounded.any() else X

    def holding(self, columns: IntArray, extent: Extent) -> "Limits":
        """Return limits that also keep some columns within the range that they have had."""
        least, most = self.least.copy(), self.most.copy()
        least[columns] = np.maximum(least, extent.low)[columns]
        most[columns] = np.minimum(most, extent.high)[columns]
        return replace(self, least=least, most=most)

    def without_bounds(self) -> "Limits":
        """Return limits that tell the same gross cells, and leave them as they are."""
        far = np.full(len(self.fill), np.inf)
        return replace(self, least=-far, most=far)

    @np.errstate(over="ignore")
    def widened(self, factor: float) -> "Limits":
        """Return limits that are so many times as far apart."""
        margin = (factor - 1) / 2 * np.nan_to_num(self.upper - self.lower, posinf=0.0)
        return replace(self, lower=self.lower - margin, upper=self.upper + margin)

    def cleared(self, columns: IntArray | NDArray[np.bool_]) -> "Limits":
        """Return a copy that holds nothing about some columns."""
        parts = [getattr(self, field.name).copy() for field in fields(self)]
        for part, nothing in zip(parts, (-np.inf, np.inf, -np.inf, np.inf, 0, 0), strict=True):
            part[columns] = nothing
        return Limits(*parts)


class Survey(NamedTuple):
    """What a scan of the numeric columns found. A column of two values is never skewed.

    The limits have a bound on each side of a column that has an outlier there. Their ``fill``
    leaves the outliers out, and the moments here do not.
    """

    limits: Limits
    mean: FloatArray
    sd: FloatArray
    is_skewed: NDArray[np.bool_]


def limits_of(values: FloatArray) -> Limits:
    """Return the limits of one column."""
    return survey(values[:, None], extent_of(values[:, None])).limits


def outliers(values: FloatArray) -> NDArray[np.bool_]:
    """Flag the values of one column that lie far outside the rest."""
    return limits_of(values).is_gross(values)


@np.errstate(over="ignore", invalid="ignore")
def barely_varying(X: FloatArray, extent: Extent, sd: FloatArray, fewest: int) -> IntArray:
    """Find the columns that leave their usual value in fewer than ``fewest`` rows.

    So few rows show no trend that could be carried on to larger values.
    """
    could_be = np.flatnonzero(extent.high - extent.low > sd * np.sqrt(len(X) / fewest))
    values = X[:, could_be]
    n_above = np.count_nonzero(values > extent.low[could_be], axis=0)
    n_below = np.count_nonzero(values < extent.high[could_be], axis=0)
    return could_be[np.minimum(n_above, n_below) < fewest]


def extent_of(X: Matrix) -> Extent:
    """Find the range of each column. A sparse matrix gets one range for all."""
    if sparse.issparse(X):
        low, high = (np.full(X.shape[1], f.reduce(X.data, initial=0.0)) for f in (np.fmin, np.fmax))
        return Extent(low, high, np.full(X.shape[1], np.isnan(X.data.max(initial=0.0))))
    low, high = (f.reduce(X, axis=0, initial=np.nan) for f in (np.fmin, np.fmax))
    return Extent(low, high, np.isnan(X.max(axis=0, initial=0.0)))


@np.errstate(over="ignore")  # a limit may be infinite
def survey(X: Matrix, extent: Extent, weights: FloatArray | None = None) -> Survey:
    """Learn the limits from the moments, and sort only the columns with a far value."""
    far = np.full(X.shape[1], np.inf)
    if sparse.issparse(X):
        mean, square = np.zeros((2, X.shape[1]))
        for run in runs(0, X.nnz, 2**20):  # bincount copies what it is given
            values = np.nan_to_num(X.data[run])
            mean += np.bincount(X.indices[run], values, len(far)) / X.shape[0]
            square += np.bincount(X.indices[run], values**2, len(far)) / X.shape[0]
        limits = Limits(-far, far, -far, far, *np.zeros((2, len(far))))
        return Survey(limits, mean, np.sqrt((square - mean**2).clip(0)), far < 0)
    if np.isinf(extent.low).any():
        X = np.where(np.isinf(X), np.nan, X)
        extent = extent_of(X)
    low, high = extent.low.copy(), extent.high.copy()
    n_rows, mean, sd, is_skewed = _moments(X, extent, weights)
    reach = np.fmax(high - mean, mean - low)
    centre, radius = mean.copy(), np.where(sd > 0, reach * _least_factor(n_rows), np.inf)
    # The farthest of n normal values lies about sqrt(2 log n) standard deviations out.
    wide = np.flatnonzero((sd > 0) & (reach > sd * (0.5 + np.sqrt(2 * np.log(n_rows.clip(1))))))
    for part in runs(0, len(wide), 16 * CACHE_NUMBERS // len(X)):
        centre[wide[part]], radius[wide[part]] = _sound_range(X.T[wide[part]])
    lower, upper, fill = centre - radius, centre + radius, mean.copy()
    if len(gross := np.flatnonzero((low < lower) | (high > upper))):
        sound = X[:, gross]
        sound[(sound < lower[gross]) | (sound > upper[gross])] = np.nan
        inner = extent_of(sound)
        fill[gross] = _moments(sound, inner, weights)[1]
        low[gross], high[gross] = inner.low, inner.high
    least, most = np.where(extent.low < lower, low, -far), np.where(extent.high > upper, high, far)
    # Half the least value is the usual stand-in for a concentration too low to measure.
    floor = np.nan_to_num(np.where(low > 0, low / 2, low)).clip(lower)
    return Survey(Limits(lower, upper, least, most, fill, floor), mean, sd, is_skewed)


def _least_factor(n_cells: NDArray[np.number]) -> FloatArray:
    """Widen the limits where few cells show what the column can hold."""
    return _LEAST_FACTOR * (1 + _FEW_CELLS / np.maximum(n_cells, 1))


def _moments(
    X: FloatArray, extent: Extent, weights: FloatArray | None
) -> tuple[IntArray, FloatArray, FloatArray, NDArray[np.bool_]]:
    """Return each column's filled cells, mean and standard deviation, and whether it is skewed."""
    weights = np.ones(len(X)) if weights is None else weights
    half = np.nan_to_num(extent.high / 2 - extent.low / 2)
    middle, scale = np.nan_to_num(extent.low) + half, np.where(half > 0, half, 1.0)
    n_rows, sums = np.full(X.shape[1], len(X)), np.zeros((4, X.shape[1]))
    for part in runs(0, X.shape[1], _TILE_WIDTH):
        has_gaps = extent.has_gaps[part].any()
        for rows in runs(0, len(X), CACHE_NUMBERS // (part.stop - part.start)):
            u, w = X[rows, part] - middle[part], weights[rows]
            u /= scale[part]  # from -1 to 1, so that the powers lose no digits
            if has_gaps:
                gaps = np.isnan(u)
                np.copyto(u, 0.0, where=gaps)
                n_rows[part] -= gaps.sum(axis=0)
                sums[0, part] -= w @ gaps
            sums[0, part] += w.sum()
            sums[1, part] += w @ u
            sums[2, part] += w @ (power := u * u)
            sums[3, part] += w @ np.multiply(power, u, out=power)
    mean, square, cube = sums[1:] / np.where(n_rows, sums[0], 1.0)
    sd = np.sqrt((square - mean**2).clip(0))
    is_lopsided = np.abs(cube - 3 * mean * square + 2 * mean**3) > _SKEWED * sd**3
    has_two_values = square > 1 - 1e-12
    return n_rows, middle + mean * half, sd * half, is_lopsided & ~has_two_values


def _sound_range(columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the median of each row of ``columns``, and how far from it a sound value can lie."""
    values = np.sort(np.ascontiguousarray(columns))
    each, n_filled = np.arange(len(values)), (~np.isnan(values)).sum(axis=1)
    median = values[each, (n_filled - 1) // 2] / 2 + values[each, n_filled // 2] / 2
    distances = np.fmax(np.abs(values - median[:, None]), 0.0)
    n_off = np.count_nonzero(distances, axis=1)  # the cells that are off the median

    # Suppose that the k farthest values are gross, for each k up to a few in a hundred, and take
    # the largest k at which they lie beyond the limit that the rest would set.
    most_gross = np.minimum(3 + n_filled // 50, n_off // 2)[:, None]
    k = np.arange(most_gross.max() + 1)
    cut = max(distances.shape[1] - len(k) - _TAIL_CELLS, 0)
    farthest = np.sort(np.partition(distances, cut)[:, cut:])[:, ::-1]
    # The jump in log distance below the k-th farthest has a mean of the tail index over k.
    # Each further k is one more chance of a false alarm, and must jump by one more such mean.
    jumps = _tail_index(farthest, k, n_off) * (1 + (_TAIL_JUMPS - 1) / k.clip(1))
    factors = np.exp(np.minimum(jumps, np.log(_MOST_FACTOR)))
    least = np.maximum(_least_factor(n_off), _MOSTLY_TIED_FACTOR * (n_off < n_filled / 2))
    radii = np.maximum(factors, least[:, None]) * farthest[:, k]
    n_gross = (k * (k <= most_gross) * (farthest[:, k - 1] > radii)).max(axis=1)
    return median, radii[each, n_gross]


def _tail_index(farthest: FloatArray, k: IntArray, n_positive: IntArray) -> FloatArray:
    """Give Hill's estimate from each row of falling distances, less its first k, for each k."""
    logs = np.log(np.where(farthest > 0, farthest, 1.0))
    each, sums = np.arange(len(logs))[:, None], np.cumsum(logs, axis=1)
    end = np.minimum(k + _TAIL_CELLS, n_positive[:, None] - 1)
    excess = sums[each, end] - sums[:, k] + logs[:, k] - (end - k + 1) * logs[each, end]
    return excess / np.maximum(end - k, 1)
