"""Tests of "dimension k" against "more than k", as a table."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ordsdr.inference.asymptotic.sir_save import DimensionTheory
from ordsdr.inference.asymptotic.theories import dimension_kinds, dimension_theory
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions
from ordsdr.inference.resampling.permutation import permutation_tests
from ordsdr.inference.resampling.spectrum import KernelSpectrum, kernel_of

LEVEL = 0.05
_CAVEATS: dict[str | None, str] = {
    "phd-response": "; it rejects too often if y has a linear trend, unlike that of residuals=True"
}

_Row = tuple[float, float, float]


def dimension_tests(
    inputs: InferenceInput, kind: str | None, max_dim: int | None, options: ResamplingOptions
) -> pd.DataFrame:
    """Test each null dimension up to ``max_dim``, or at least until one stands."""
    kinds, tool = dimension_kinds(inputs), "A test of dimension"
    if kind is None:
        kind = "permutation" if inputs.groups is not None else kinds[0]
    if kind == "permutation":
        rows, described = _by_permutation(kernel_of(inputs, tool), max_dim, options)
    elif kind not in kinds:
        if kinds == ("permutation",):
            inputs.require_kernel(tool)
        others = " or ".join(f"kind={other!r}" for other in kinds)
        raise NotApplicableError(f"{inputs.name} has no test of kind={kind!r}. Use {others}.")
    else:
        inputs.require_classical(tool)
        instead = "kind='permutation'" if "permutation" in kinds else "ordering_test"
        inputs.require_independent(f"kind={kind!r}", instead)
        rows = _by_theory(dimension_theory(inputs, kind), kind == "general", max_dim)
        described = kind + _CAVEATS.get(inputs.family, "")

    table = pd.DataFrame(rows, columns=["statistic", "df", "p_value"])
    table.insert(0, "null_dim", np.arange(len(rows)))
    standing = np.flatnonzero(table["p_value"] > LEVEL)
    found = f"{standing[0]}" if len(standing) else f"{len(rows)} or more"
    table.attrs = {"test": described, "dimension at level 5%": found}
    return table


def _by_theory(theory: DimensionTheory, general: bool, max_dim: int | None) -> list[_Row]:
    def test(nulls: range) -> list[_Row]:
        results = (theory.dimension(k, general) for k in nulls)
        return [(each.statistic, each.df, each.p_value) for each in results]

    return _in_rounds(test, theory.n_nulls, max_dim, 10)


def _by_permutation(
    kernel: KernelSpectrum, max_dim: int | None, options: ResamplingOptions
) -> tuple[list[_Row], str]:
    def test(nulls: range) -> list[_Row]:
        return [(T, np.nan, p) for T, p in permutation_tests(kernel, nulls, options)]

    scheme = Resampler(kernel.inputs).scheme
    rows = _in_rounds(test, len(kernel.sizes), max_dim, 4)
    return rows, f"{options.count} permutations of {scheme}"


def _in_rounds(
    test: Callable[[range], Sequence[_Row]], n_nulls: int, max_dim: int | None, a_round: int
) -> list[_Row]:
    """Test a round of dimensions at a time, and stop after one that leaves a null standing."""
    stop = n_nulls if max_dim is None else min(n_nulls, max_dim + 1)
    rows: list[_Row] = []
    while len(rows) < stop and (max_dim is not None or all(row[2] <= LEVEL for row in rows)):
        rows += test(range(len(rows), min(len(rows) + a_round, stop)))
    return rows
