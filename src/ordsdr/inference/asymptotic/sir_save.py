"""Large-sample tests of SIR and SAVE (Li, 1991; Cook, 2004; Shao, Cook and Weisberg, 2007).

The partial methods that whiten each group by its own covariance have tests of their own.

Each asks whether the slices differ along some whitened directions: the trailing eigenvectors for
a test of dimension, and what some columns alone hold for a test of those columns.
"""

from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ordsdr.core.coordinates.sliced_data import SlicedData
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import members
from ordsdr.core.linalg.eigen import decompose, symmetric_inverse_root
from ordsdr.core.methods.inverse.kernels import save_kernel
from ordsdr.core.methods.inverse.partial import group_roots
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest, ChiSquareWeights, product_weights
from ordsdr.inference.inputs import Whitened

# A direction that rests on fewer rows than this is too thin to estimate its own noise.
_FEWEST_ROWS = 20


class DimensionTheory(Protocol):
    """Tests "dimension k" for k below ``n_nulls``; ``general`` drops the normality assumption."""

    n_nulls: int

    def dimension(self, k: int, general: bool) -> ChiSquareTest: ...


class CoordinateTheory(Protocol):
    """Tests that the directions in the columns of an orthonormal ``basis`` add nothing."""

    title: str
    rows: Whitened

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest: ...


class SirTests:
    """Do the slice means differ?"""

    title = "SIR's, of slice means"

    def __init__(self, rows: Whitened) -> None:
        self.rows = rows
        self.factor = rows.moments.between_factor
        self.contrasts, roots, self.vectors = np.linalg.svd(self.factor)
        self.values = roots**2
        self.n_nulls = min(rows.z.shape[1], rows.n_contrasts)

    @cached_property
    def residuals(self) -> FloatArray:
        """What least squares on z leaves of each slice's indicator, over the root of its share."""
        rows, roots = self.rows, np.sqrt(self.rows.moments.shares)
        in_group = rows.groups == np.arange(rows.groups[-1] + 1)[:, None]
        expected = in_group * roots / (in_group @ roots**2)[:, None]
        residuals = -expected[rows.groups[rows.codes]] - rows.z @ self.factor.T
        residuals[np.arange(len(residuals)), rows.codes] += 1 / roots[rows.codes]
        return residuals

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        rows = self.rows
        df = (rows.z.shape[1] - k) * (rows.n_contrasts - k)
        normal = ChiSquareTest(rows.sample.size * self.values[k:].sum(), df)
        if not general:
            return normal
        residuals = self.residuals @ self.contrasts[:, k:]
        return self._general(normal, residuals, rows.z @ self.vectors[k:].T)

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        rows, r = self.rows, basis.shape[1]
        statistic = rows.sample.size * np.sum((self.factor @ basis) ** 2)
        normal = ChiSquareTest(statistic, r * rows.n_contrasts, self._restricted.scaled(1, r))
        return self._general(normal, self.residuals, rows.z @ basis) if general else normal

    def _general(
        self, normal: ChiSquareTest, residuals: FloatArray, scores: FloatArray
    ) -> ChiSquareTest:
        """Estimate the weights from the rows, unless a few rows make that too bold.

        The rows of a rare level fit themselves, so their residuals understate the noise: a level
        with one row would always be significant.
        """
        result = replace(normal, weights=product_weights(residuals, scores, self.rows.shares))
        # Each of m rows that share a direction has leverage 1/m, and the squares sum to 1/m.
        excess = np.maximum(np.vecdot(scores, scores) - 2 * scores.shape[1], 0)
        if _FEWEST_ROWS * self.rows.shares @ excess**2 > self.rows.sample.size:
            return max(result, normal, key=lambda each: each.p_value)
        return result

    @cached_property
    def _restricted(self) -> ChiSquareWeights:
        """One less each eigenvalue of each group's kernel, for all its contrasts, even past p."""
        weights = ChiSquareWeights(0.0, 0.0)
        for own in members(self.rows.groups):
            gram = self.factor[own] @ self.factor[own].T / self.rows.moments.shares[own].sum()
            each = 1 - np.linalg.eigvalsh(gram)[1:]
            weights += ChiSquareWeights(each.sum(), each @ each)
        return weights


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

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        result, size = self.coordinates(self.vectors[k:].T, general), self.rows.sample.size
        # R's dr, whose p-values these reproduce, has divisor n - 1 in this one covariance.
        weights = result.weights and result.weights.scaled(size / (size - 1))
        return ChiSquareTest(result.statistic, result.df, weights)

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        rows, r = self.rows, basis.shape[1]
        scores = rows.z @ basis
        moments = rows.moments_of(scores)
        gaps = rows.n_contrasts
        df, weights = gaps * r * (r + 1) // 2, None
        if general:
            weights = product_weights(scores, scores, rows.shares).scaled(0.5, gaps)
            # A balanced 0/1 column has a constant square, so only terms of order 1/n are left.
            floor = min(1.0, 4.5 * len(moments.counts) ** 2 / (gaps * rows.sample.size))
            if weights.total < floor * df:
                weights = ChiSquareWeights(df, df).scaled(floor)
        statistic = 0.0
        for own in members(rows.groups):
            # Slices are held against their own group's covariance, which is I for a single group.
            shares, means = moments.shares[own], moments.offsets[own]
            parts = [(share, moments.covariances[h]) for share, h in zip(shares, own, strict=True)]
            whole = ((means.T * shares) @ means + sum(f * C for f, C in parts)) / shares.sum()
            statistic += sum(f * np.sum((whole - C) ** 2) for f, C in parts)
        return ChiSquareTest(rows.sample.size / 2 * statistic, df, weights)


class JointTests:
    """Do the slice means or covariances differ? The sum of SIR's and SAVE's statistics."""

    title = "SIR's and SAVE's together, of slice means and covariances"

    def __init__(self, rows: Whitened) -> None:
        self.rows, self.parts = rows, (SirTests(rows), SaveTests(rows))

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        means, spreads = (part.coordinates(basis, general) for part in self.parts)
        weights = means.law + spreads.law
        if general:
            # Skewness correlates the two parts, once for each contrast of the slices.
            scores = self.rows.z @ basis
            weighted = scores * self.rows.shares[:, None]
            skew = sum(np.sum(((weighted.T * column) @ scores) ** 2) for column in scores.T)
            weights += ChiSquareWeights(0.0, skew * means.df / basis.shape[1])
        return ChiSquareTest(means.statistic + spreads.statistic, means.df + spreads.df, weights)


def whiten_by_group(data: SlicedData) -> Whitened:
    """Whiten with symmetric roots in the columns' own units, so that the groups' axes agree."""
    (sample, codes), working, groups = data.rows(), data.working("none"), data.slicing.groups
    assert groups is not None
    z = working.coordinates(sample.X)
    for own, root in zip(members(groups[codes]), group_roots(working.moments, groups), strict=True):
        z[own] = z[own] @ root
    loadings = working.to_columns(symmetric_inverse_root(working.moments.total))
    return Whitened(z, codes, sample, loadings, groups)


class GroupSirTests:
    """The sum of SIR's tests of columns in each group."""

    title = "SIR's in each group, of slice means"

    def __init__(self, rows: Whitened) -> None:
        self.rows, self.roots = rows, group_roots(rows.moments, rows.groups)
        self.parts = []
        for own, root in zip(members(rows.groups[rows.codes]), self.roots, strict=True):
            sample = replace(rows.sample, X=rows.z).take(own)
            one_group = np.zeros(sample.y.max() + 1, dtype=np.intp)
            alone = Whitened(sample.X @ root, sample.y, sample, root @ rows.loadings, one_group)
            self.parts.append(SirTests(alone))

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        results = [
            part.coordinates(np.linalg.qr(root @ basis)[0], general)
            for part, root in zip(self.parts, self.roots, strict=True)
        ]
        return sum(results, ChiSquareTest(0.0, 0))
