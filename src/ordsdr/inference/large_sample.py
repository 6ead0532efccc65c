"""Large-sample tests of SIR and SAVE (Li, 1991; Cook, 2004; Shao, Cook and Weisberg, 2007).

Each asks whether the slices differ along some whitened directions: the trailing eigenvectors for
a test of dimension, and what some columns alone hold for a test of those columns.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from ordsdr.core.arrays import FloatArray
from ordsdr.core.eigen import decompose
from ordsdr.core.kernels import save_kernel, sir_factor
from ordsdr.inference.chi_square import Verdict, Weights, product_weights
from ordsdr.inference.whitened import Whitened


class DimensionTheory(Protocol):
    """Tests "dimension k" for k below ``n_nulls``; ``general`` drops the normality assumption."""

    n_nulls: int

    def dimension(self, k: int, general: bool) -> Verdict: ...


class CoordinateTheory(Protocol):
    """Tests that the directions in the columns of an orthonormal ``basis`` add nothing."""

    title: str

    def coordinates(self, basis: FloatArray, general: bool) -> Verdict: ...


class SirTests:
    """Do the slice means differ?"""

    title = "SIR's, of slice means"

    def __init__(self, rows: Whitened) -> None:
        self.rows = rows
        self.factor = sir_factor(rows.moments)
        self.contrasts, roots, self.vectors = np.linalg.svd(self.factor)
        self.values = roots**2
        self.n_nulls = min(rows.z.shape[1], len(self.factor) - 1)

    @cached_property
    def residuals(self) -> FloatArray:
        """What least squares on z leaves of each slice's indicator, over the root of its share."""
        rows, roots = self.rows, np.sqrt(self.rows.moments.shares)
        residuals = -roots - rows.z @ self.factor.T
        residuals[np.arange(len(residuals)), rows.codes] += 1 / roots[rows.codes]
        return residuals

    def dimension(self, k: int, general: bool) -> Verdict:
        rows, (H, p) = self.rows, self.factor.shape
        weights = None
        if general:
            left, right = self.residuals @ self.contrasts[:, k:], rows.z @ self.vectors[k:].T
            weights = product_weights(left, right, rows.shares)
        return Verdict(rows.sample.size * self.values[k:].sum(), (p - k) * (H - k - 1), weights)

    def coordinates(self, basis: FloatArray, general: bool) -> Verdict:
        rows, H, r = self.rows, len(self.factor), basis.shape[1]
        if general:
            weights = product_weights(self.residuals, rows.z @ basis, rows.shares)
        else:
            each = 1 - np.append(self.values, np.zeros(H))[: H - 1]
            weights = Weights(each.sum(), each @ each).scaled(1, r)
        return Verdict(rows.sample.size * np.sum((self.factor @ basis) ** 2), r * (H - 1), weights)


class SaveTests:
    """Do the slice covariances differ from the total one?"""

    title = "SAVE's, of slice covariances"

    def __init__(self, rows: Whitened) -> None:
        self.rows = rows
        self.n_nulls = rows.z.shape[1]

    @cached_property
    def vectors(self) -> FloatArray:
        """The kernel's eigenvectors, as rows."""
        return decompose(save_kernel(self.rows.moments)).vectors

    def dimension(self, k: int, general: bool) -> Verdict:
        verdict, size = self.coordinates(self.vectors[k:].T, general), self.rows.sample.size
        # R's dr, whose p-values these reproduce, has divisor n - 1 in this one covariance.
        weights = verdict.weights and verdict.weights.scaled(size / (size - 1))
        return Verdict(verdict.statistic, verdict.df, weights)

    def coordinates(self, basis: FloatArray, general: bool) -> Verdict:
        rows, r = self.rows, basis.shape[1]
        scores = rows.z @ basis
        moments = rows.moments_of(scores)
        gaps = len(moments.counts) - 1
        weights = (
            product_weights(scores, scores, rows.shares).scaled(0.5, gaps) if general else None
        )
        statistic = rows.sample.size / 2 * save_kernel(moments).trace()
        return Verdict(statistic, gaps * r * (r + 1) // 2, weights)


class JointTests:
    """Do the slice means or covariances differ? The sum of SIR's and SAVE's statistics."""

    title = "SIR's and SAVE's together, of slice means and covariances"

    def __init__(self, rows: Whitened) -> None:
        self.rows, self.parts = rows, (SirTests(rows), SaveTests(rows))

    def coordinates(self, basis: FloatArray, general: bool) -> Verdict:
        means, spreads = (part.coordinates(basis, general) for part in self.parts)
        weights = means.law + spreads.law
        if general:
            # Skewness correlates the two parts, once for each contrast of the slices.
            scores = self.rows.z @ basis
            weighted = scores * self.rows.shares[:, None]
            skew = sum(np.sum(((weighted.T * column) @ scores) ** 2) for column in scores.T)
            weights += Weights(0.0, skew * means.df / basis.shape[1])
        return Verdict(means.statistic + spreads.statistic, means.df + spreads.df, weights)
