"""The region that the training rows fill, with its limits set on held-out rows.

As in multivariate process control, a row is judged by its distance within the main axes
(Hotelling's T²) and by its distance from them (the Q residual). One odd value among many columns
moves neither by much, so each column also has fences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import GROUP_SIZE
from ordsdr.core.heldout.folds import Split
from ordsdr.core.linalg.eigen import decompose_factor

_MOST_AXES, _ROWS_PER_AXIS = 8, 3
# The share of held-out rows beyond each of the two limits, and beyond each kind of fence.
_BEYOND_LIMIT, _BEYOND_FENCE = 0.005, 0.002
# In standard deviations of a column. Rounding a table for export moves a row this far.
_LEAST_SPREAD = 0.01
# A column that ends at a bound, such as a count, has no tail to measure a fence by.
_LEAST_TAIL, _LEAST_REACH = 0.25, 0.5


@dataclass(frozen=True)
class Region:
    """Where rows of numbers are to be expected.

    Attributes
    ----------
    centre, scale : ndarray of shape (p,)
        Each column's mean and standard deviation; the scale of a constant one is infinite.
    axes : ndarray of shape (k, p)
        Orthonormal, for standardised rows.
    radii : ndarray of shape (k + 1,)
        The limit along each axis, and last the limit of the distance from the axes.
    lower, upper, least_positive : ndarray of shape (p,)
        The fences. The third catches a change of units that leaves values just above 0.
    """

    centre: FloatArray
    scale: FloatArray
    axes: FloatArray
    radii: FloatArray
    lower: FloatArray
    upper: FloatArray
    least_positive: FloatArray

    @classmethod
    def learn(cls, X: FloatArray, splits: Sequence[Split]) -> Self:
        """Describe the rows of X, which may have gaps, and set the limits on those held out."""
        distances, reaches = [], []
        for train, held_out in splits:
            region, ends, tails = cls._unlimited(X[train])
            distances.append(region._distances(region._standardised(X[held_out].T)))
            reach = (_toward_ends(X[held_out]) - ends[:, None]) / tails[:, None]
            reaches.append(np.fmax.reduce(reach, axis=2, initial=0.0))
        within, off = (_limit(own, _BEYOND_LIMIT) for own in np.sqrt(np.hstack(distances)))
        reach = np.array([[_limit(own, _BEYOND_FENCE)] for own in np.hstack(reaches)])
        region, ends, tails = cls._unlimited(X)
        high, low, small = np.nan_to_num(ends + reach.clip(_LEAST_REACH) * tails, nan=np.inf)
        # In a wide table the axes lean towards the training rows, which lie furthest along them.
        own = np.sqrt(region._distances(region._standardised(X.T))[0])
        within = max(within, _limit(own, _BEYOND_LIMIT), 1.0)
        radii = np.r_[region.radii[:-1] * within, max(off, _LEAST_SPREAD)]
        return replace(region, radii=radii, lower=-low, upper=high, least_positive=np.exp(-small))

    @classmethod
    def _unlimited(cls, X: FloatArray) -> tuple[Self, FloatArray, FloatArray]:
        """Return a region with no fences, and the ends of the columns with their tails' lengths."""
        n_known = np.maximum(np.count_nonzero(~np.isnan(X), axis=0), 1)
        centre = np.nansum(X, axis=0) / n_known
        Z = np.nan_to_num(X - centre)
        sd = np.sqrt(np.einsum("ij,ij->j", Z, Z) / n_known)
        scale = np.where(sd > 1e-13 * np.abs(centre), sd, np.inf)
        Z /= scale
        axes, spreads = _main_axes(Z)
        radii = np.r_[spreads.clip(_LEAST_SPREAD), 1.0]
        far = np.full(len(centre), np.inf)
        region = cls(centre, scale, axes, radii, -far, far, np.zeros(len(far)))

        ends, tails = _ends(_toward_ends(X))
        ends[2, (X < 0).any(axis=0)] = np.nan
        least = _LEAST_TAIL * np.array([scale, scale, np.ones(len(scale))])
        return region, ends, np.fmax(tails, least)

    def of(self, is_kept: NDArray[np.bool_]) -> "Region":
        """Return the region as some of the columns show it."""
        spectrum = decompose_factor(self.radii[:-1, None] * self.axes[:, is_kept])
        radii = np.r_[np.sqrt(spectrum.values).clip(_LEAST_SPREAD), self.radii[-1]]
        fences = (own[is_kept] for own in (self.lower, self.upper, self.least_positive))
        return Region(self.centre[is_kept], self.scale[is_kept], spectrum.vectors, radii, *fences)

    def _standardised(self, values: FloatArray) -> FloatArray:
        """Standardise a row of values for each column. A gap is at no distance."""
        Z = values - self.centre[:, None]
        Z *= 1 / self.scale[:, None]
        if np.isnan(Z.sum()):
            np.copyto(Z, 0.0, where=np.isnan(Z))
        return Z

    def _distances(self, Z: FloatArray) -> FloatArray:
        """Return the squared distances within the axes and from them, in units of the radii."""
        squares = np.square(self.axes @ Z)
        off = np.einsum("ij,ij->j", Z, Z) - squares.sum(axis=0)
        return np.array([self.radii[:-1] ** -2 @ squares, off.clip(0) / self.radii[-1] ** 2])

    @np.errstate(over="ignore", invalid="ignore")
    def judge(self, values: FloatArray) -> tuple[FloatArray, IntArray]:
        """Measure rows, given as (p, n), so that the limit is 1; blame a column for those beyond.

        The blame goes to the column furthest past a fence, and else to the one whose correction
        would bring the row nearest.
        """
        Z = self._standardised(values)
        within, off = self._distances(Z)
        distance, blamed = np.sqrt(np.fmax(within, off)), np.full(len(off), -1)
        if len(rows := np.flatnonzero(distance > 1)):
            # The gradient and the diagonal of the sum of both squared distances.
            excess = self.radii[:-1] ** -2 - self.radii[-1] ** -2
            pull = (
                self.axes.T * excess @ (self.axes @ Z[:, rows]) + Z[:, rows] / self.radii[-1] ** 2
            )
            stiffness = excess @ self.axes**2 + self.radii[-1] ** -2
            blamed[rows] = (pull**2 / stiffness[:, None]).argmax(axis=0)

        is_past = values > self.upper[:, None]
        is_past |= values < self.lower[:, None]
        if self.least_positive.any():
            is_past |= (values < self.least_positive[:, None]) & (values > 0)
        columns, rows = np.divmod(np.flatnonzero(is_past), len(distance))
        cells = values[columns, rows]
        beyond = np.maximum(cells - self.upper[columns], self.lower[columns] - cells)
        beyond /= self.scale[columns]
        is_small = beyond <= 0
        beyond[is_small] = np.log(self.least_positive[columns[is_small]] / cells[is_small])
        order = np.argsort(beyond)
        np.fmax.at(distance, rows, 1 + beyond)
        blamed[rows[order]] = columns[order]  # the last one given to a row stands
        return distance, blamed


def _main_axes(Z: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return principal axes and the spread along them, but none that is mostly one unusual row."""
    span = Z[:: max(len(Z) // (2 * _MOST_AXES), 1)].T
    for _ in range(2):  # subspace iteration, which is all that the leading axes need
        span = np.linalg.qr(Z.T @ (Z @ span))[0]
    scores, roots, turns = np.linalg.svd(Z @ span, full_matrices=False)
    is_shared = np.square(scores).max(axis=0) < 0.5
    kept = np.flatnonzero(is_shared)[: min(_MOST_AXES, len(Z) // _ROWS_PER_AXIS)]
    return turns[kept] @ span.T, roots[kept] / np.sqrt(len(Z))


def _toward_ends(X: FloatArray) -> FloatArray:
    """Stack three views of X, which grow towards high, low and small positive values."""
    return np.array([X, -X, -np.log(np.where(X > 0, X, np.nan))])


def _ends(views: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean of each column's few greatest values, and its lead over the top tenth."""
    falling = -np.sort(-views.swapaxes(1, 2))  # gaps go last
    places = np.count_nonzero(~np.isnan(falling), axis=2, keepdims=True) // 10 + GROUP_SIZE
    ends = falling[:, :, :GROUP_SIZE].mean(axis=2)
    inner = np.take_along_axis(falling, np.minimum(places, falling.shape[2] - 1), axis=2)
    return ends, ends - inner[:, :, 0]


def _limit(distances: FloatArray, share: float) -> float:
    """Return the distance that a ``share`` of rows pass, with a margin where few rows show it."""
    middle, top = np.quantile(distances, [0.5, 1 - share], method="higher")
    return float(top + (top - middle) * 3 / np.sqrt(len(distances)))
