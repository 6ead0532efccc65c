"""Local linear fits around anchor rows: what OPG and MAVE share.

Every row takes part in every fit, but there are at most ``N_ANCHORS`` fits, so the cost is linear
in the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import MOST_COPIES, Sample, weights_of
from ordsdr.core.linalg.eigen import inverse_root
from ordsdr.core.linalg.local_linear import BORROWED, Neighbourhoods, reference_bandwidth
from ordsdr.core.methods.row_access import representatives

N_ANCHORS = 256

_ROWS_A_SLOPE = 5


def local_weights(sample: Sample) -> FloatArray:
    """Return the weights, scaled down if their sum would narrow each fit to a single row."""
    return weights_of(sample) * min(1.0, MOST_COPIES * len(sample.y) / sample.size)


@dataclass(frozen=True)
class LocalFits:
    """Weighted moments around m anchors, and slopes of q responses along r directions.

    Attributes
    ----------
    near : Neighbourhoods
        The weights.
    masses : ndarray of shape (m,)
        The total weight around each anchor.
    means : ndarray of shape (m, k)
        The local means of the rows.
    kept : ndarray of shape (m,)
        The share of each fit that is local, and not borrowed.
    cross : ndarray of shape (m, k, q)
        The local covariance of the rows with the responses.
    slopes : ndarray of shape (m, r, q)
        Along the directions.
    gradients : ndarray of shape (m, k, q)
        The slopes, completed across the directions by the covariance with the residuals.
    fit_weights : ndarray of shape (m,)
        The weight of each fit; they sum to 1.
    """

    near: Neighbourhoods
    masses: FloatArray
    means: FloatArray
    kept: FloatArray
    cross: FloatArray
    slopes: FloatArray
    gradients: FloatArray
    fit_weights: FloatArray

    @property
    def gradient_factor(self) -> FloatArray:
        """F such that ``F.T @ F`` is the mean outer product of the gradients."""
        scaled = self.gradients * np.sqrt(self.fit_weights)[:, None, None]
        return scaled.transpose(0, 2, 1).reshape(-1, scaled.shape[1])


class Smoother:
    """The whitened rows, ready for local fits.

    A continuous response is standardised, and classes become indicators. Under shrinkage the rows
    have covariance ``I - ridge``, and ``ridge`` is added to every local covariance.
    """

    def __init__(self, shrunk: ShrunkMoments, needed_by: str) -> None:
        coordinates, sample, codes = shrunk.rows(needed_by)
        k, a = coordinates.shape[1], shrunk.shrinkage
        self.weights = local_weights(sample)
        self.size = float(self.weights.sum())
        self.whitener, self.ridge = shrunk.whitener, np.zeros((k, k))
        if a:
            penalty = a / max(1 - a, 1e-3) * shrunk.working.target
            self.whitener = inverse_root(shrunk.working.moments.total + penalty * np.eye(k))
            self.ridge = penalty * self.whitener @ self.whitener.T
        self.z = coordinates @ self.whitener.T
        shares = self.weights / self.size
        H = len(shrunk.slicing)
        y = sample.y[:, None] if sample.labels is None else np.eye(H)[codes, int(H == 2) :]
        y = y - shares @ y
        y /= np.abs(y).max()
        self.y = y / np.sqrt(shares @ np.vecdot(y, y))
        self.linear = self.z.T @ (self.y * shares[:, None])
        self.anchors, self.anchor_weights = representatives(self.z, self.weights, N_ANCHORS)

    def bandwidth(self, dimension: int, multiple: float, n_slopes: int) -> float:
        """Return a multiple of the normal reference rule, widened to leave rows for the slopes."""
        rule = multiple * reference_bandwidth(dimension, self.size)
        wanted = np.log(min(0.8, _ROWS_A_SLOPE * n_slopes / self.size))

        def surplus(width: float) -> float:
            """Compare the effective share of normal rows around a typical anchor, in logs."""
            grown = 1 + width**2
            return dimension * (np.log1p(-(grown**-2)) / 2 - 1 / (grown * (grown + 1))) - wanted

        return rule if surplus(rule) >= 0 else brentq(surplus, rule, 1e3)

    def fit(self, distances: FloatArray, bandwidth: float, along: FloatArray) -> LocalFits:
        """Fit slopes ``along`` some orthonormal columns, near in the span of ``distances``."""
        points = self.z @ distances
        spread = np.sqrt(np.average(points**2, weights=self.weights, axis=0).mean())
        points /= spread * bandwidth
        near = Neighbourhoods.of(points, points[self.anchors], self.weights)
        k, r = along.shape
        require_memory(
            6 * N_ANCHORS * (k + 1) * (r + self.y.shape[1]),
            f"Local fits of {r:,} directions in {k:,} columns",
            "Ask for fewer directions.",
        )

        left = np.column_stack([np.ones(len(self.z)), self.z])
        right = np.column_stack([left[:, 0], self.z @ along, self.y])
        sums = near.sums(left, right)
        masses = sums[:, 0, 0]
        moments = sums / masses[:, None, None]
        local = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]

        kept = masses / (masses + BORROWED)
        overall = np.column_stack([along - self.ridge @ along, self.linear])
        local = overall + kept[:, None, None] * (local - overall)
        spreads, cross = local[:, :, :r] + self.ridge @ along, local[:, :, r:]
        slopes: Any = np.linalg.solve(along.T @ spreads + 1e-10 * np.eye(r), along.T @ cross)
        gradients = along @ slopes + cross - spreads @ slopes
        fit_weights = self.anchor_weights * masses / (masses + 2 * (r + 1))
        return LocalFits(
            near,
            masses,
            moments[:, 1:, 0],
            kept,
            cross,
            slopes,
            gradients,
            fit_weights / fit_weights.sum(),
        )
