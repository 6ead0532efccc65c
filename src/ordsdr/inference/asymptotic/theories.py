"""Which large-sample tests each method has.

The short ones are here too: those of the inverse regression estimator (Cook and Ni, 2005) and of
principal Hessian directions (Li, 1992; Cook, 1998).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import numeric_response, weights_of
from ordsdr.core.methods.inverse.ire import Discrepancy
from ordsdr.core.methods.inverse.solvers import decompose_by_size
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest, product_weights
from ordsdr.inference.asymptotic.sir_save import (
    CoordinateTheory,
    DimensionTheory,
    GroupSirTests,
    JointTests,
    SaveTests,
    SirTests,
    whiten_by_group,
)
from ordsdr.inference.inputs import InferenceInput, NotApplicableError, Whitened

_LEAST_ROWS_A_COLUMN = 6

_KINDS_OF: dict[str | None, tuple[str, ...]] = {
    **dict.fromkeys(["sir", "save", "ire", "save-unpooled"], ("general", "normal")),
    "phd": ("general", "normal", "independence"),
    "phd-response": ("normal",),
    "sir-unpooled": ("normal",),
}


class IreTests:
    """Do the slice means differ, measured against their own sampling covariance?"""

    title = "IRE's, of slice means"

    def __init__(self, rows: Whitened) -> None:
        smallest, p = rows.moments.counts.min(), rows.z.shape[1]
        if smallest < _LEAST_ROWS_A_COLUMN * p:
            raise NotApplicableError(
                f"IRE's tests need {_LEAST_ROWS_A_COLUMN} rows a column in every slice, but one "
                f"has {smallest:g} rows for {p} columns. Use fewer slices, or the tests of SIR."
            )
        self.rows, self.fit = rows, Discrepancy(rows.z, rows.codes, weights_of(rows.sample))
        self.n_nulls = min(self.fit.zeta.shape)

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        m, p = self.fit.zeta.shape
        return ChiSquareTest(self.fit.minimum(k)[0], (p - k) * (m - k))

    @cached_property
    def _covariance(self) -> FloatArray:
        """That of the slice means under the largest model that can be tested, as in R's dr."""
        (m, p), largest = self.fit.zeta.shape, max(1, min(self.n_nulls - 1, 4))
        return self.fit.covariance(self.fit.minimum(largest)[1]).reshape(m, p, m, p)

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        gaps = (self.fit.zeta @ basis).ravel()
        covariance = np.einsum("apbr,ps->asbr", self._covariance @ basis, basis)
        solved = np.linalg.lstsq(covariance.reshape(len(gaps), -1), gaps)[0]
        return ChiSquareTest(self.rows.sample.size * gaps @ solved, len(gaps))


def standard_response(rows: Whitened, residuals: bool) -> FloatArray:
    """Return y, or its least-squares residuals, with mean 0 and sample variance 1."""
    y = numeric_response(rows.sample)
    y = y - rows.shares @ y
    r = y - rows.z @ (rows.shares * y @ rows.z) if residuals else y
    size, variance = rows.sample.size, rows.shares @ r**2
    if variance < 1e-20 * (rows.shares @ y**2):
        return np.zeros_like(r)  # y is linear in X, and what is left is rounding error
    return r / np.sqrt(variance * size / (size - 1))


class PhdTests:
    """Does the mean of y bend?"""

    def __init__(self, rows: Whitened, residuals: bool) -> None:
        self.rows, self.r = rows, standard_response(rows, residuals)
        self.spectrum = decompose_by_size((rows.z.T * (rows.shares * self.r)) @ rows.z)
        self.n_nulls = rows.z.shape[1]

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        rows, q, weights = self.rows, self.n_nulls - k, None
        if general:
            u = rows.z @ self.spectrum.vectors[k:].T
            weights = product_weights(self.r[:, None] * u, u, rows.shares, self.r).scaled(0.5)
        statistic = rows.sample.size / 2 * np.sum(self.spectrum.values[k:] ** 2)
        return ChiSquareTest(statistic, q * (q + 1) // 2, weights)


class PhdIndependenceTest(PhdTests):
    """Dimension 0, under the stronger null that the residuals are independent of X."""

    def __init__(self, rows: Whitened) -> None:
        super().__init__(rows, residuals=True)
        self.n_nulls = 1

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        z, p = self.rows.z, self.rows.z.shape[1]
        weights = product_weights(z, z, self.rows.shares).scaled(0.5)
        return ChiSquareTest(super().dimension(0, False).statistic, p * (p + 1) // 2, weights)


def dimension_kinds(inputs: InferenceInput) -> tuple[str, ...]:
    """List the kinds of large-sample test of dimension that a method has."""
    return _KINDS_OF.get(inputs.family, ())


def dimension_theory(inputs: InferenceInput, kind: str) -> DimensionTheory:
    """Set up one of those kinds."""
    family = inputs.family or ""
    rows = whiten_by_group(inputs.data) if family.endswith("unpooled") else inputs.whitened
    if kind == "independence":
        return PhdIndependenceTest(rows)
    if family.startswith("phd"):
        return PhdTests(rows, residuals=family == "phd")
    if family == "ire":
        return IreTests(rows)
    return SirTests(rows) if family.startswith("sir") else SaveTests(rows)


def coordinate_theory(inputs: InferenceInput) -> CoordinateTheory:
    """Set up the test of columns that sees what the method sees; the hypothesis is the same."""
    match inputs.family:
        case "save":
            return SaveTests(inputs.whitened)
        case "save-unpooled":
            return SaveTests(whiten_by_group(inputs.data))
        case "sir-unpooled":
            return GroupSirTests(inputs.whitened)
        case "ire":
            return IreTests(inputs.whitened)
    # OPG and MAVE follow the mean of y, which need not move the slice means.
    method = inputs.settings.method
    first_moments = method.sees == "means" and method.nested
    return (SirTests if first_moments else JointTests)(inputs.whitened)


class ClassicalColumnTests:
    """Those tests, set up anew whenever columns are dropped."""

    def __init__(self, inputs: InferenceInput, kind: str) -> None:
        inputs.require_classical(f"kind={kind!r}", "kind='robust'")
        inputs.require_independent(f"kind={kind!r}", "kind='robust'")
        self._inputs, self._general = inputs, kind == "general"
        self._kept = np.arange(len(inputs.columns))
        self._theory = coordinate_theory(inputs)
        self.title = self._theory.title

    def test(self, columns: IntArray) -> ChiSquareTest:
        basis = self._theory.rows.beyond_the_rest(self._kept.searchsorted(columns))
        return self._theory.coordinates(basis, self._general) if basis.size else ChiSquareTest(0, 0)

    def drop(self, columns: IntArray) -> None:
        self._kept, sample = np.setdiff1d(self._kept, columns), self._inputs.sample
        if len(self._kept):
            smaller = replace(self._inputs, sample=replace(sample, X=sample.X[:, self._kept]))
            self._theory = coordinate_theory(smaller)
