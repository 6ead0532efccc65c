"""Does a column, or a set of columns, add anything to the others? (Cook, 2004)"""

from collections.abc import Hashable, Mapping
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.slicing import members
from ordsdr.errors import Estimator
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.asymptotic.theories import ClassicalColumnTests
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.inference.robust.columns import RobustColumnTests, has_rows_for
from ordsdr.progress import progress_bar

COLUMN_KINDS = ("robust", "general", "normal")

ColumnSets = Mapping[Hashable, IntArray]


def holm(p_values: FloatArray) -> FloatArray:
    """Adjust p-values so that the chance of any false rejection stays below the level."""
    order = p_values.argsort()
    steps = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(steps, 1.0)[order.argsort()]


ADJUSTMENTS = {"holm": holm, "fdr": false_discovery_control}


class ColumnTests(Protocol):
    """Tests sets of columns against the rest; ``drop`` takes a set out of all later tests."""

    title: str

    def test(self, columns: IntArray) -> ChiSquareTest: ...

    def drop(self, columns: IntArray) -> None: ...


def column_tests(inputs: InferenceInput, kind: str) -> ColumnTests:
    """Set up one of ``COLUMN_KINDS``."""
    if kind != "robust":
        return ClassicalColumnTests(inputs, kind)
    rows, p = inputs.repeated().observations(), len(inputs.columns)
    strata = [rows.take(own) for own in members(rows.strata) if has_rows_for(len(own), p)]
    if not (strata := [each for each in strata if np.ptp(each.sample.y)]):
        where = " in the largest group" if rows.strata.any() else ""
        raise NotApplicableError(
            f"To test a column against all others needs half again as many rows as columns, but "
            f"there are {np.bincount(rows.strata).max():,} rows{where} and {p:,} columns. Use ",
            Estimator("LassoSIR"),
            " to pick columns.",
        )
    return RobustColumnTests(strata)


def coordinate_tests(
    inputs: InferenceInput, sets: ColumnSets, kind: str, adjust: str
) -> pd.DataFrame:
    """Test each set of columns, given all the others."""
    tests, results = column_tests(inputs, kind), {}
    with progress_bar("Testing columns") as show:
        for name, columns in sets.items():
            results[name] = tests.test(columns)
            show(len(results) / len(sets))
    table = results_table(results)
    table["p_adjusted"] = ADJUSTMENTS[adjust](table["p_value"].to_numpy())
    table.attrs = {"test": f"{tests.title} ({kind})", "adjustment": adjust}
    if (table["df"] == 0).any():
        table.attrs["df 0"] = "constant or a combination of other columns; test such sets as one"
    return table


def results_table(results: Mapping[Hashable, ChiSquareTest]) -> pd.DataFrame:
    """Give each named test a row."""
    rows = [(name, each.statistic, each.df, each.p_value) for name, each in results.items()]
    return pd.DataFrame(rows, columns=["column", "statistic", "df", "p_value"])
