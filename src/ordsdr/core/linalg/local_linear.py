"""Local linear regression with Gaussian weights (Cleveland, 1979; Fan and Gijbels, 1996)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.memory import spans
from ordsdr.core.parallel import map_ranges

BORROWED = 0.25
"""Each local fit is given this many rows of the global one, in case it has few of its own."""


def reference_bandwidth(dimension: int, size: float) -> float:
    """Return the normal reference rule for ``size`` rows of unit variance."""
    return (4 / ((dimension + 2) * size)) ** (1 / (dimension + 4))


@dataclass(frozen=True)
class Neighbourhoods:
    """Gaussian weights around each anchor, in coordinates that are divided by the bandwidth."""

    rows: FloatArray
    anchors: FloatArray

    @classmethod
    def of(cls, points: FloatArray, anchors: FloatArray, weights: FloatArray) -> "Neighbourhoods":
        """Append the terms that let one matrix product give every log-weight."""
        own = np.log(weights) - np.vecdot(points, points) / 2
        return cls(
            np.column_stack([points, own, np.ones(len(points))]),
            np.column_stack([anchors, np.ones(len(anchors)), -np.vecdot(anchors, anchors) / 2]),
        )

    def _total(
        self, term: Callable[[slice, FloatArray, FloatArray], None], *shape: int
    ) -> FloatArray:
        """Share runs of rows among threads, and add up what ``term`` adds to each thread's array.

        ``term`` takes the run, its weights of shape (anchors, rows), and an array of ``shape``.
        """

        def work(start: int, stop: int) -> FloatArray:
            total = np.zeros(shape)
            for rows in spans(start, stop, 256, 2**16):
                logs = self.anchors @ self.rows[rows].T
                np.maximum(logs, -100, out=logs)  # underflow is slow
                term(rows, np.exp(logs, out=logs), total)
            return total

        return np.sum(map_ranges(work, len(self.rows), len(self.anchors)), axis=0)

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return ``left.T @ right`` under each anchor's weights.

        Columns of ``right`` cost nothing where they are 0, as indicators of sorted classes are.
        """

        def term(rows: slice, weights: FloatArray, total: FloatArray) -> None:
            used = right[rows].any(axis=0)
            columns = slice(None) if used.all() else used
            products = np.einsum("ij,ik->ijk", right[rows][:, columns], left[rows])
            sums = weights @ products.reshape(len(products), -1)
            total[:, columns] += sums.reshape(len(sums), -1, left.shape[1])

        return self._total(term, len(self.anchors), right.shape[1], left.shape[1]).mT

    def row_sums(self, values: FloatArray) -> FloatArray:
        """Return each row's weighted sums of ``values``, which has a column for each anchor."""

        def term(rows: slice, weights: FloatArray, total: FloatArray) -> None:
            total[:, rows] = values @ weights

        return self._total(term, len(values), len(self.rows))


@dataclass(frozen=True)
class BinnedNeighbourhoods:
    """The same, for many rows in few dimensions: rows in a cell one bandwidth wide weigh alike.

    Each row still enters the fits where it truly lies, so this only makes the kernel a staircase.
    """

    cells: Neighbourhoods
    places: IntArray
    weights: FloatArray

    @classmethod
    def of(cls, points: FloatArray, anchors: FloatArray, weights: FloatArray) -> Self:
        """Find the occupied cells, by a hash of their whole-number coordinates."""
        centres = np.rint(points)
        multipliers = np.random.default_rng(0).integers(2**62, size=anchors.shape[1])
        keys = centres.astype(np.int64) @ multipliers
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        return cls(Neighbourhoods.of(centres[first], anchors, np.ones(len(first))), places, weights)

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return ``left.T @ right`` under each anchor's weights."""
        layout = self.places, np.arange(len(left) + 1)
        by_cell = np.hstack([sparse.csc_array((self.weights * r, *layout)) @ left for r in right.T])
        sums = self.cells.sums(by_cell, np.ones((len(by_cell), 1)))
        return sums.reshape(len(sums), right.shape[1], -1).mT

    def row_sums(self, values: FloatArray) -> FloatArray:
        """Return each row's weighted sums of ``values``, which has a column for each anchor."""
        return self.cells.row_sums(values)[:, self.places] * self.weights


def local_linear(
    points: FloatArray, y: FloatArray, weights: FloatArray, at: FloatArray, bandwidth: float
) -> tuple[FloatArray, FloatArray]:
    """Fit a plane around each row of ``at``; return its height there, and the weight nearby.

    ``points`` and ``at`` have shapes (n, d) and (m, d), ``weights`` are positive and on the scale
    of counts, and ``bandwidth`` is in standard deviations of ``points``.
    """
    shares = weights / weights.sum()
    mean = shares @ points
    sd = np.maximum(np.sqrt(shares @ (points - mean) ** 2), 1e-300)
    points, at = (points - mean) / sd, (at - mean) / sd
    design = np.column_stack([np.ones(len(points)), points])
    table = np.column_stack([design, y])
    local = Neighbourhoods.of(points / bandwidth, at / bandwidth, weights).sums(design, table)
    sums = local + BORROWED * (design.T * shares) @ table
    planes = np.linalg.solve(sums[:, :, :-1] + 1e-9 * np.eye(design.shape[1]), sums[:, :, -1:])
    return planes[:, 0, 0] + np.vecdot(at, planes[:, 1:, 0]), local[:, 0, 0]
