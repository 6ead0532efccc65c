"""What a fit found: as text, as JSON and as a table of loadings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from ordsdr.cli.terminal import print_table, say
from ordsdr.estimators.base.loadings import standardized
from ordsdr.estimators.inference.tables import Finding
from ordsdr.io.datasets.encoding import Matrix
from ordsdr.io.tables.cells import counted

_SHOWN_COLUMNS = 3


def direction_names(count: int) -> list[str]:
    """Name the columns of scores and loadings."""
    return [f"direction_{rank}" for rank in range(1, count + 1)]


def print_fit(model: Any, title: str, n_rows: int, features: Sequence[str], most: int = 10) -> None:
    """Print the choices that a fit made, then its best directions and their heaviest columns."""
    summary = model.summary()
    say(f"{title}: {counted(n_rows, 'row')}, {counted(len(features), 'column')}")
    for name, value in summary.attrs.items():
        if (name, value) != ("weights", "none"):
            say(f"{name}: {value}")
    shown = most
    if model.n_components_ < len(summary):
        shown = max(most, model.n_components_)
        say(f"kept: the first {model.n_components_} of {len(summary):,}")
    say()
    table = pd.DataFrame(summary.head(shown)).drop(columns="kept")
    table = table.rename(columns={"eigen_rank": "eigen rank"})
    directions = getattr(model, "directions_", getattr(model, "components_", None))
    if directions is not None:
        loadings = standardized(model, directions[:shown])
        table["heaviest columns"] = pd.Series([_heaviest(row, features) for row in loadings])
    print_table(table)
    if len(summary) > shown:
        say(f"... and {len(summary) - shown:,} more; fit --json gives them all.")


def print_finding(finding: Finding, most: int = 15) -> None:
    """Print one of the tests: its table, if it could be run, and how to read it."""
    say()
    say(finding.title)
    if finding.table is not None:
        print_table(finding.table.head(most))
        if len(finding.table) > most:
            say(f"... and {len(finding.table) - most:,} more; --json gives them all.")
    say(finding.note)


def _heaviest(weights: Matrix, features: Sequence[str]) -> list[str]:
    order = np.argsort(-np.abs(weights).round(10), kind="stable")[:_SHOWN_COLUMNS]
    least = min(0.005, abs(weights[order[0]]))
    return [f"{features[j]} ({weights[j]:+.2f})" for j in order if abs(weights[j]) >= least]


def fit_record(model: Any, n_rows: int, features: Sequence[str]) -> dict[str, Any]:
    """Collect a fit for ``--json``: every candidate's figures, and the kept directions."""
    summary = model.summary()
    return {
        "n_rows": n_rows,
        "features": features,
        "choices": summary.attrs,
        "n_components": model.n_components_,
        "scores": summary["score"].to_numpy(),
        "eigenvalues": summary["eigenvalue"].to_numpy(),
        "eigen_rank": summary["eigen_rank"].to_numpy(),
        "components": getattr(model, "components_", None),
        "mean": getattr(model, "mean_", None),
    }


def loadings_table(model: Any, features: Sequence[str]) -> pl.DataFrame:
    """Tabulate each column's weight in each kept direction, in its own units and standardized."""
    names = direction_names(model.n_components_)
    weights = np.vstack([model.components_, standardized(model, model.components_)])
    table = pl.DataFrame(weights.T, [*names, *(f"{n}_standardized" for n in names)], orient="row")
    return table.insert_column(0, pl.Series("column", features))
