"""Does a column, or a set of columns, add anything to the others? (Cook, 2004)

Backward elimination drops the set with the largest p-value, again and again.
"""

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
from ordsdr.inference.robust.coordinates import RobustColumnTests, has_rows_for
from ordsdr.progress import progress_bar

COLUMN_KINDS = ("robust", "general", "normal")

ColumnSets = Mapping[Hashable, IntArray]

# With more sets left than this, only those that could be the next to go are tested again: those
# whose last p-value, times the discount, is still the largest.
_MOST_RETESTED, _DISCOUNT = 10, 0.8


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


def eliminate(
    tests: ColumnTests, sets: ColumnSets, alpha: float, n_kept: int | None
) -> dict[Hashable, ChiSquareTest]:
    """Return the sets that were dropped, in order, each with the test that it failed.

    It stops at ``n_kept`` sets if that is given, and else when every p-value is below ``alpha``.
    """
    places = {name: place for place, name in enumerate(sets)}
    results: dict[Hashable, ChiSquareTest] = {}
    dropped: dict[Hashable, ChiSquareTest] = {}
    stale = set(sets)

    def retest(names: set[Hashable]) -> None:
        results.update({name: tests.test(sets[name]) for name in names})
        stale.difference_update(names)

    def weakness(name: Hashable) -> tuple[float, float, int]:
        """The last of equals goes, so that the first of duplicate columns stays."""
        result, discount = results[name], _DISCOUNT if name in stale else 1.0
        return discount * result.p_value, -result.statistic / max(result.df, 1), places[name]

    with progress_bar("Eliminating columns") as show:
        while len(sets) - len(dropped) > (n_kept or 0):
            if len(results) <= _MOST_RETESTED:
                retest(set(stale))
            name = max(results, key=weakness)
            if name in stale:
                retest({name})
            elif n_kept is not None or results[name].p_value >= alpha:
                tests.drop(sets[name])
                dropped[name] = results.pop(name)
                stale.update(results)
                show(len(dropped) / len(sets))
            elif stale:
                retest(set(stale))
            else:
                break
    return dropped
