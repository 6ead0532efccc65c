"""Everything that may be said about a fit, as titled tables for the command and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.core.parallel import Seed
from ordsdr.errors import Estimator, InputError
from ordsdr.estimators.base.inference import InferenceMixin, KernelInferenceMixin
from ordsdr.inference.inputs import LEVEL

_MOST_RANKS = 10


@dataclass(frozen=True)
class Finding:
    """One table with how to read it, or no table and the error that says why."""

    key: str
    title: str
    table: pd.DataFrame | None
    note: str | Exception


def inference_tables(
    model: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    groups: Any = None,
    columns: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
) -> list[Finding]:
    """Run each tool that is valid for a fitted model, and say why the others are not."""
    if not isinstance(model, InferenceMixin):
        reason = InputError(f"{type(model).__name__} has no tests. Use ", Estimator("SDR"), ".")
        return [Finding("ordering", "Tests", None, reason)]
    data = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
    seeded = {**data, "random_state": random_state, "n_jobs": n_jobs}
    findings = [
        _find(
            "ordering",
            "Which directions beat chance?",
            partial(model.ordering_test, **seeded),
            _leading_ranks,
            "A small p-value says that the direction adds to those above it, on rows that it "
            "was not fitted to.",
        ),
        _find(
            "dimension_tests",
            "How many directions? Tests",
            partial(model.dimension_tests, **seeded),
            lambda table: table.dropna(axis="columns", how="all"),
            "A small p-value says that null_dim directions are too few, whatever the method. "
            "At level 5% the dimension is {dimension at level 5%}.",
        ),
        _find(
            "coordinate_tests",
            "Which columns add something?",
            partial(model.coordinate_tests, **data, columns=columns),
            lambda table: table.sort_values(["p_value", "statistic"], ascending=[True, False]),
            "A small p_adjusted says that the column adds to all the others, allowing for the "
            "number of tests.",
        ),
    ]
    if isinstance(model, KernelInferenceMixin):
        estimates = _find(
            "dimension_estimates",
            "How many directions? Estimates",
            partial(model.dimension_estimates, **seeded),
            lambda table: table.loc[table["chosen"], ["method", "dimension"]],
            "Each rule counts the directions that this method can see, up to the number that the "
            "tests find. Where they differ, the last direction is weak.",
        )
        findings.insert(2, estimates)
    return findings


def _leading_ranks(table: pd.DataFrame) -> pd.DataFrame:
    table = table.head(max(_MOST_RANKS, (table["p_value"] <= LEVEL).sum()))
    return table.drop(columns=["statistic", "chance"])


def _find(
    key: str,
    title: str,
    run: Callable[[], pd.DataFrame],
    shorten: Callable[[pd.DataFrame], pd.DataFrame],
    note: str,
) -> Finding:
    try:
        full = run()
    except (ValueError, MemoryError) as reason:
        return Finding(key, title, None, reason)
    table = pd.DataFrame(shorten(full)).reset_index(drop=True)
    table.attrs = {}
    return Finding(key, title, table, note.format_map(full.attrs))
