"""Does a column, or a set of columns, add anything to the others? (Cook, 2004)"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.asymptotic.theories import coordinate_theory
from ordsdr.inference.inputs import InferenceInput
from ordsdr.progress import progress_bar

ColumnSets = Mapping[Hashable, IntArray]


def holm(p_values: FloatArray) -> FloatArray:
    """Adjust p-values so that the chance of any false rejection stays below the level."""
    order = p_values.argsort()
    steps = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(steps, 1.0)[order.argsort()]


ADJUSTMENTS = {"holm": holm, "fdr": false_discovery_control}


def coordinate_tests(
    inputs: InferenceInput, sets: ColumnSets, kind: str, adjust: str
) -> pd.DataFrame:
    """Test each set of columns, given all the others."""
    title, results = _test_sets(inputs, sets, kind)
    p_values = np.array([result.p_value for result in results])
    table = pd.DataFrame(
        {
            "column": list(sets),
            "statistic": [result.statistic for result in results],
            "df": [result.df for result in results],
            "p_value": p_values,
            "p_adjusted": ADJUSTMENTS[adjust](p_values),
        }
    )
    table.attrs = {"test": f"{title} ({kind})", "adjustment": adjust}
    if (table["df"] == 0).any():
        table.attrs["df 0"] = "constant or a combination of other columns; test such sets as one"
    return table


def _test_sets(
    inputs: InferenceInput, sets: ColumnSets, kind: str
) -> tuple[str, list[ChiSquareTest]]:
    tool = "A test of columns"
    inputs.require_classical(tool, "bootstrap for intervals of the loadings, or LassoSIR")
    inputs.require_independent(tool, "bootstrap, whose intervals of the loadings respect groups")
    theory = coordinate_theory(inputs)
    results = []
    with progress_bar("Testing columns") as show:
        for columns in sets.values():
            basis = theory.rows.beyond_the_rest(columns)
            results.append(
                theory.coordinates(basis, kind == "general")
                if basis.size
                else ChiSquareTest(0.0, 0)
            )
            show(len(results) / len(sets))
    return theory.title, results


def eliminate(
    inputs: InferenceInput, sets: ColumnSets, kind: str, alpha: float, n_kept: int | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Drop the set with the largest p-value, again and again; return what is left, and the steps.

    It stops at ``n_kept`` sets if that is given, and else when every p-value is below ``alpha``.
    """
    left, steps = dict(sets), []
    support = np.ones(inputs.sample.X.shape[1], dtype=bool)
    with progress_bar("Eliminating columns") as show:
        while len(left) > (n_kept or 0):
            places = np.cumsum(support) - 1
            smaller = replace(inputs, sample=replace(inputs.sample, X=inputs.sample.X[:, support]))
            results = _test_sets(smaller, {name: places[own] for name, own in left.items()}, kind)[
                1
            ]
            # The last of equals goes, so that the first of duplicate columns stays.
            p_value, _, _, name, result = max(
                (each.p_value, -each.statistic / max(each.df, 1), place, name, each)
                for place, (name, each) in enumerate(zip(left, results, strict=True))
            )
            if n_kept is None and p_value < alpha:
                break
            support[left.pop(name)] = False
            steps.append((name, result.statistic, result.df, p_value))
            show(len(steps) / len(sets))
    return support, pd.DataFrame(steps, columns=["column", "statistic", "df", "p_value"])
