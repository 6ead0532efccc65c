"""Local linear regression with Gaussian weights (Cleveland, 1979; Fan and Gijbels, 1996)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ordsdr.core.compute.spans import spans
from ordsdr.core.data.arrays import FloatArray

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

    def __iter__(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield runs of rows with their weights, of shape (anchors, rows)."""
        for rows in spans(0, len(self.rows), 256, 2**16):
            logs = self.anchors @ self.rows[rows].T
            yield rows, np.exp(np.maximum(logs, -100, out=logs), out=logs)  # underflow is slow

    def sums(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return ``left.T @ right`` under each anchor's weights."""
        sums = np.zeros((len(self.anchors), left.shape[1] * right.shape[1]))
        for rows, weights in self:
            products = np.einsum("ij,ik->ijk", left[rows], right[rows])
            sums += weights @ products.reshape(len(products), -1)
        return sums.reshape(len(sums), left.shape[1], right.shape[1])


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
