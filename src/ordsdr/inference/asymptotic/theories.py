"""Which large-sample tests each method has."""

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

KINDS = ("general", "normal", "permutation", "independence")

_KINDS_OF: dict[str | None, tuple[str, ...]] = {
    "sir": KINDS[:3],
    "save": KINDS[:3],
    "phd": KINDS,
    # With a linear trend in y, the response form's chi-square test rejects too often.
    "phd-response": ("permutation", "normal"),
    "ire": KINDS[:2],
    "sir-unpooled": ("permutation", "normal"),
    "save-unpooled": KINDS[:3],
}


def dimension_kinds(inputs: InferenceInput) -> tuple[str, ...]:
    """List the kinds of test of dimension that a method has, its default first."""
    return _KINDS_OF.get(inputs.family, ("permutation",))


def dimension_theory(inputs: InferenceInput, kind: str) -> DimensionTheory:
    """Set up one of those kinds, other than permutation."""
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
