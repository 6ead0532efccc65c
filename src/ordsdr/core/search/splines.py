"""The features from which a network learns its directions: columns, and perhaps their ramps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.ramps import NO_RAMPS
from ordsdr.core.memory import runs
from ordsdr.core.search.constants import MOST_DEEP_ROWS
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.training import Training, is_indicator, rounded


@dataclass(frozen=True)
class Features:
    """A block's columns and then their ramps, centred and each multiplied by its factor.

    Attributes
    ----------
    values : ndarray of shape (n, q)
        A column that has ramps is held within their range.
    columns, factors : ndarray of shape (q,)
        Each one's place among the columns of ``Training.bent``, and its factor.
    owners, price : ndarray of shape (q,)
        The block's column that each is made from, and how much more than that it is penalised.
    widths : ndarray
        Of the ramps, in their columns' units.
    gaps : ndarray
        For each column, how far holding it moves its mean.
    places, response : ndarray of shape (n,) and Response
        Of the same rows.
    """

    values: NDArray[np.float32]
    columns: IntArray
    factors: FloatArray
    owners: IntArray
    price: NDArray[np.float32]
    widths: FloatArray
    gaps: FloatArray
    places: IntArray
    response: Response

    @classmethod
    def of(cls, training: Training, screen: Screen, splines: bool, is_deep: bool) -> Self:
        """Two layers take smaller features, with each indicator on the scale of 0 and 1."""
        block = training.block(screen, MOST_DEEP_ROWS) if is_deep else training.block(screen)
        straight, factors, p = block.rows.copy(), block.factors.copy(), len(block.columns)
        every = training.ramps if splines else NO_RAMPS
        owners, places = np.nonzero(block.columns[:, None] == every.sources)
        ramps, gaps = every.take(places), np.zeros(p)
        columns = np.r_[block.columns, len(training.sd) + places]
        values = np.empty((len(straight), len(columns)), np.float32)
        widths, height = ramps.upper - ramps.lower, 6.0 if is_deep else 1.0
        if len(places):
            bent, first = np.unique(owners, return_index=True)
            means = training.bent.mean[columns[p:]]
            gaps[bent] = ramps.lower[first] + np.add.reduceat(widths * means, first)
            gaps[bent] -= training.mean[block.columns[bent]]
            for run in runs(0, len(values), 2048):
                centred = ramps.features(np.asarray(training.X[block.places[run]], float)) - means
                values[run, p:] = rounded(centred * height)
                straight[run, bent] = np.add.reduceat(centred * widths, first, axis=1)
            factors[bent] = 1 / straight[:, bent].std(axis=0)
            straight[:, bent] = rounded(straight[:, bent] * factors[bent])
        values[:, :p], factors = straight, np.r_[factors, np.full(len(places), height)]
        if is_deep:
            is_flag = is_indicator(straight) & straight.any(axis=0)
            sizes = np.full(len(columns), 0.4)
            sizes[:p][is_flag] = 1 / np.ptp(straight[:, is_flag], axis=0).clip(1)
            values *= sizes.astype(np.float32)
            factors = factors * sizes
        price = np.r_[np.ones(p), np.bincount(owners)[owners] ** 0.5].astype(np.float32)
        owners = np.r_[np.arange(p), owners]
        return cls(
            values, columns, factors, owners, price, widths, gaps, block.places, block.response
        )

    def directions(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Turn weights into directions in the columns' units, whose scores differ by a constant.

        Past its ramps a column's curve runs on at the lesser slope of its two halves, and stays
        level if one rises and the other falls.
        """
        directions, p = weights * self.factors, len(self.gaps)
        straight, rises, owners = directions[:, :p], directions[:, p:], self.owners[p:]
        if len(owners):
            bent, first, counts = np.unique(owners, return_index=True, return_counts=True)
            halves = np.column_stack([first, first + counts // 2]).ravel()
            rises += straight[:, owners] * self.widths
            slopes = np.add.reduceat(rises, halves, axis=1) / np.add.reduceat(self.widths, halves)
            left, right = slopes[:, ::2], slopes[:, 1::2]
            straight[:, bent] = left.clip(right.clip(None, 0), right.clip(0))
            rises -= straight[:, owners] * self.widths
        return directions, straight @ self.gaps
