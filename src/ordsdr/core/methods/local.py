"""Directions from local linear fits around anchor rows (Xia, Tong, Li and Zhu, 2002).

These are the outer product of gradients (OPG) and minimum average variance estimation (MAVE).

Every row takes part in every fit, but there are at most ``N_ANCHORS`` fits, so the cost is linear
in the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import MOST_COPIES, Sample, weights_of
from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor, inverse_root
from ordsdr.core.linalg.local_linear import (
    BORROWED,
    BinnedNeighbourhoods,
    Neighbourhoods,
    reference_bandwidth,
)
from ordsdr.core.memory import require_memory, spans
from ordsdr.core.methods.inverse.solvers import axes_within, orthonormal, span_gap, without_noise
from ordsdr.core.methods.method import ShrunkMoments, representatives
from ordsdr.core.parallel import map_ranges, own_threads

N_ANCHORS = 256

MANY_ROWS = 20_000
"""Beyond this many rows, a round is costly enough for shortcuts that are within sampling error."""

_ROWS_A_SLOPE = 5
# About the width, in standard deviations, of the cube that the rows fill.
_RANGE = 5

# Beyond this many columns, a local covariance is estimated only along the current directions.
_MOST_SOLVED = 32
_LINEAR_TRENDS = 4
_OPG_ROUNDS = 10
# With many rows, a smaller move than this is well within sampling error.
_WITHIN_NOISE = 5e-3

_MAVE_ROUNDS = 25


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

    near: Neighbourhoods | BinnedNeighbourhoods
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


@dataclass(frozen=True)
class Smoother:
    """The whitened rows, ready for local fits.

    Attributes
    ----------
    design : ndarray of shape (n, 1 + k)
        A column of ones, and the rows.
    y : ndarray of shape (n, q)
        The response, of total variance 1. Classes become indicators, and are sorted.
    weights : ndarray of shape (n,)
        On the scale of counts.
    whitener, ridge : ndarray of shape (k, k)
        Under shrinkage the rows have covariance ``I - ridge``, and ``ridge`` is added to every
        local covariance.
    """

    design: FloatArray
    y: FloatArray
    weights: FloatArray
    whitener: FloatArray
    ridge: FloatArray

    @classmethod
    def of(cls, shrunk: ShrunkMoments, needed_by: str) -> "Smoother":
        """Whiten the rows and scale the response."""
        coordinates, sample, codes = shrunk.rows(needed_by)
        (n, k), a, weights = coordinates.shape, shrunk.shrinkage, local_weights(sample)
        whitener, ridge = shrunk.whitener, np.zeros((k, k))
        if a:
            penalty = a / max(1 - a, 1e-3) * shrunk.working.target
            whitener = inverse_root(shrunk.working.moments.total + penalty * np.eye(k))
            ridge = penalty * whitener @ whitener.T
        if sample.labels is None:
            y = sample.y[:, None] - np.average(sample.y, weights=weights)
            y /= np.abs(y).max()
        else:
            order, H = codes.argsort(kind="stable"), len(shrunk.slicing)
            coordinates, weights = coordinates[order], weights[order]
            y = 1.0 * (codes[order, None] == np.arange(int(H == 2), H))
        shares, design = weights / weights.sum(), np.ones((n, 1 + k))
        y /= np.sqrt(shares @ np.vecdot(y, y) - np.square(shares @ y).sum())
        np.matmul(coordinates, whitener.T, out=design[:, 1:])
        return cls(design, y, weights, whitener, ridge)

    @property
    def z(self) -> FloatArray:
        """The whitened rows."""
        return self.design[:, 1:]

    @cached_property
    def size(self) -> float:
        """The number of rows, or their total weight."""
        return float(self.weights.sum())

    @cached_property
    def linear(self) -> FloatArray:
        """The covariance of the rows with the response."""
        shares = self.weights / self.size
        return self.z.T @ ((self.y - shares @ self.y) * shares[:, None])

    @cached_property
    def _anchors(self) -> tuple[IntArray, FloatArray]:
        return representatives(self.z, self.weights, N_ANCHORS)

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
        spread = np.sqrt((self.weights @ points**2).mean() / self.size)
        points /= spread * bandwidth
        anchors, anchor_weights = self._anchors
        (k, r), d = along.shape, points.shape[1]
        n_cells = (_RANGE / bandwidth + 1) ** min(d, 20)
        binned = self.size > max(MANY_ROWS, n_cells * (1 + r + self.y.shape[1]) / 2)
        kind = BinnedNeighbourhoods if binned else Neighbourhoods
        near = kind.of(points, points[anchors], self.weights)
        require_memory(
            6 * N_ANCHORS * (k + 1) * (r + self.y.shape[1]),
            f"Local fits of {r:,} directions in {k:,} columns",
            "Ask for fewer directions.",
        )

        sums = near.sums(self.design, np.column_stack([self.design[:, 0], self.z @ along, self.y]))
        masses = sums[:, 0, 0]
        moments = sums / masses[:, None, None]
        local = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:]

        kept = masses / (masses + BORROWED)
        overall = np.column_stack([along - self.ridge @ along, self.linear])
        local = overall + kept[:, None, None] * (local - overall)
        spreads, cross = local[:, :, :r] + self.ridge @ along, local[:, :, r:]
        slopes: Any = np.linalg.solve(along.T @ spreads + 1e-10 * np.eye(r), along.T @ cross)
        gradients = along @ slopes + cross - spreads @ slopes
        fit_weights = anchor_weights * masses / (masses + 2 * (r + 1))
        means, shares = moments[:, 1:, 0], fit_weights / fit_weights.sum()
        return LocalFits(near, masses, means, kept, cross, slopes, gradients, shares)


def gradient_axes(smoother: Smoother, basis: FloatArray | None = None) -> Spectrum:
    """Decompose the gradients of fits that are local in a span, or at first in all the columns."""
    k = smoother.z.shape[1]
    distances = along = np.eye(k)
    if basis is not None:
        distances = basis
    if k > _MOST_SOLVED:
        linear = without_noise(decompose_factor(smoother.linear.T), _LINEAR_TRENDS).vectors.T
        along = linear if basis is None else basis
    bandwidth = smoother.bandwidth(distances.shape[1], 2.0 if basis is None else 1.5, k)
    factor = smoother.fit(distances, bandwidth, along).gradient_factor
    return decompose(factor.T @ factor)


def narrow_by_rounds(
    smoother: Smoother,
    dimension: int,
    step: Callable[[FloatArray], Spectrum],
    rounds: int,
    tolerance: float,
) -> Spectrum:
    """Start from the gradients in all the columns, and take steps until the span stops moving."""
    if smoother.size > MANY_ROWS:
        tolerance = max(tolerance, _WITHIN_NOISE)
    with own_threads():
        spectrum = gradient_axes(smoother).head(dimension)
        for _ in range(rounds):
            basis = spectrum.vectors.T
            spectrum = step(basis)
            if span_gap(basis, spectrum.vectors.T) < tolerance:
                break
    return spectrum.mapped(smoother.whitener)


def solve_opg(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Find the leading axes of the gradients, narrowing the neighbourhoods to them by rounds.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    smoother = Smoother.of(shrunk, "OPG")

    def step(basis: FloatArray) -> Spectrum:
        return gradient_axes(smoother, basis).head(dimension)

    rounds, tolerance = (_OPG_ROUNDS // 2, 0.02) if rough else (_OPG_ROUNDS, 1e-3)
    return narrow_by_rounds(smoother, dimension, step, rounds, tolerance)


def solve_mave(shrunk: ShrunkMoments, dimension: int, rough: bool = False) -> Spectrum:
    """Alternate local linear fits inside a span with least squares for the span.

    A ``rough`` fit stops early, and is enough to compare dimensions.
    """
    k = shrunk.moments.n_features
    d = min(dimension, k)
    require_memory(
        3 * (k * d) ** 2,
        f"MAVE with {d:,} directions of {k:,} columns",
        "Ask for fewer directions.",
    )
    smoother = Smoother.of(shrunk, "MAVE")
    bandwidth = smoother.bandwidth(d, 1.0, k if shrunk.shrinkage else d + 1)

    def step(basis: FloatArray) -> Spectrum:
        fits = smoother.fit(basis, bandwidth, basis)
        inside = (basis @ fits.slopes) * np.sqrt(fits.fit_weights)[:, None, None]
        kernel = np.tensordot(inside, inside, axes=([0, 2], [0, 2]))
        return axes_within(basis if d == k else _best_span(smoother, fits, basis), kernel)

    rounds, tolerance = (_MAVE_ROUNDS // 4, 0.01) if rough else (_MAVE_ROUNDS, 1e-4)
    return narrow_by_rounds(smoother, d, step, rounds, tolerance)


def _best_span(smoother: Smoother, fits: LocalFits, basis: FloatArray) -> FloatArray:
    """Minimise the local residual variances over the basis, with the slopes held fixed.

    The normal equations sum ``(c c') (x) covariance`` over the anchors. Summing over anchors first
    gives each row one weight for each pair of directions, so no local covariance is formed.
    """
    (k, d), z = basis.shape, smoother.z
    first, second = np.triu_indices(d)
    pairs = np.vecdot(fits.slopes[:, first], fits.slopes[:, second]) * fits.fit_weights[:, None]
    local = pairs * fits.kept[:, None]
    row_weights = fits.near.row_sums((local / fits.masses[:, None]).T)

    def scatters(start: int, stop: int) -> FloatArray:
        total = np.zeros((len(row_weights), k, k))
        for rows in spans(start, stop, k):
            for scatter, weights in zip(total, row_weights, strict=True):
                scatter += (z[rows].T * weights[rows]) @ z[rows]
        return total

    normal, blocks = np.empty((d, k, d, k)), np.sum(map_ranges(scatters, *z.shape), axis=0)
    for a, b, own, block, whole in zip(
        first, second, local.T, blocks, pairs.sum(axis=0), strict=True
    ):
        block += own.sum() * smoother.ridge - (fits.means.T * own) @ fits.means
        normal[a, :, b] = normal[b, :, a] = block + (whole - own.sum()) * np.eye(k)
    weighted = fits.slopes * fits.fit_weights[:, None, None]
    right = np.tensordot(weighted, fits.cross, axes=([0, 2], [0, 2]))
    # A direction along which y has no slope is left where it is.
    matrix = normal.reshape(d * k, d * k)
    damping = 1e-10 * matrix.diagonal().max() + 1e-300
    solved = np.linalg.solve(matrix + damping * np.eye(d * k), (right + damping * basis.T).ravel())
    return orthonormal(solved.reshape(d, k).T)
