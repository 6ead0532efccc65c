"""Everything that may be said about a fit, as titled tables for the command and the report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.compute.resampling import Seed
from ordsdr.errors import Estimator, InputError
from ordsdr.estimators.inference.mixin import InferenceMixin

_MOST_RANKS = 10
# Above this many cells of X, p-values down to 0.005 are worth a fifth of the wait.
_MANY_CELLS = 200_000


@dataclass(frozen=True)
class Finding:
    """One table with how to read it, or no table and the error that says why."""

    key: str
    title: str
    table: pd.DataFrame | None
    note: str | Exception


def inference_tables(
    model: Any,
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
        reason = InputError(f"{type(model).__name__} has no tests. Use ", Estimator("DR"), ".")
        return [Finding("ordering", "Tests", None, reason)]
    data = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
    seeded = {**data, "random_state": random_state, "n_jobs": n_jobs}
    permuted = {**seeded, "n_permutations": 999 if X.shape[0] * X.shape[1] <= _MANY_CELLS else 199}
    return [
        _find(
            "ordering",
            "Which directions beat chance?",
            partial(model.ordering_test, **permuted),
            _leading_ranks,
            "From {test}. The statistic is {statistic}; the best of such a refit passes 'chance' "
            "1 time in 20. A direction can also stand out by its spread.",
        ),
        _find(
            "dimension_tests",
            "How many directions? Tests",
            partial(model.dimension_tests, **permuted),
            lambda table: table.dropna(axis="columns", how="all"),
            "A small p-value says that there are more than null_dim directions. "
            "At level 5% the dimension is {dimension at level 5%} (test: {test}). "
            "Columns far from normal, or rare levels, can raise it.",
        ),
        _find(
            "dimension_estimates",
            "How many directions? Estimates",
            partial(model.dimension_estimates, **seeded),
            lambda table: table.loc[table["chosen"], ["method", "dimension"]],
            "Each rule is a separate estimate; where they differ, the last direction is weak.",
        ),
        _find(
            "coordinate_tests",
            "Which columns add something?",
            partial(model.coordinate_tests, **data, columns=columns),
            lambda table: table.sort_values(["p_value", "statistic"], ascending=[True, False]),
            "A small p_adjusted says that the column adds to all the others, allowing for the "
            "number of tests. The test is {test}.",
        ),
    ]


def _leading_ranks(table: pd.DataFrame) -> pd.DataFrame:
    table = table.head(max(_MOST_RANKS, (table["p_value"] <= 0.05).sum()))
    return table.drop(columns="score") if table["score"].equals(table["statistic"]) else table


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
