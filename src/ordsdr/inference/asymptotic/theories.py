"""Which large-sample tests each method has."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import IntArray
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.asymptotic.ire import IreTests
from ordsdr.inference.asymptotic.phd import PhdIndependenceTest, PhdTests
from ordsdr.inference.asymptotic.sir_save import (
    CoordinateTheory,
    DimensionTheory,
    JointTests,
    SaveTests,
    SirTests,
)
from ordsdr.inference.asymptotic.unpooled import GroupSirTests, whiten_by_group
from ordsdr.inference.inputs import InferenceInput

_KINDS_OF: dict[str | None, tuple[str, ...]] = {
    **dict.fromkeys(["sir", "save", "ire", "save-unpooled"], ("general", "normal")),
    "phd": ("general", "normal", "independence"),
    "phd-response": ("normal",),
    "sir-unpooled": ("normal",),
}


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
