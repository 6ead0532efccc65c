"""What a fit found: as text, as JSON and as a table of loadings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np
import pandas as pd
import polars as pl

from ordsdr.cli.terminal import print_table, say
from ordsdr.estimators.base.loadings import standardized
from ordsdr.estimators.inference.tables import Finding
from ordsdr.evaluation.columns import ColumnWeights
from ordsdr.evaluation.conclusion import Conclusion
from ordsdr.evaluation.models import last_step, preparer_of
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.training import Source
from ordsdr.io.tables.cells import counted
from ordsdr.io.tables.writing import writer_for

_SHOWN_COLUMNS = 3


def check_destinations(
    source: Source, tables: Sequence[str | None], files: Sequence[str | None] = (), *, prints: bool
) -> None:
    """Refuse outputs that clash; ``prints`` says that standard output is already taken."""
    if tables.count("-") + prints > 1:
        raise click.UsageError("Only one result can go to standard output. Name a file for one.")
    for path in filter(None, tables):
        writer_for(path)
    check_outputs([*tables, *files], [source.file, source.labels])


def direction_names(count: int) -> list[str]:
    """Name the columns of scores and loadings."""
    return [f"direction_{rank}" for rank in range(1, count + 1)]


def print_fit(
    fitted: Any, target: str, n_rows: int, conclusion: Conclusion | None = None, most: int = 10
) -> None:
    """Print any conclusion, the choices made, and the best directions with their columns."""
    model, n_columns = last_step(fitted), len(set(preparer_of(fitted).sources_))
    summary, size = model.summary(), f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}"
    say(f"{type(model).__name__} for {target}: {size}")
    if conclusion:
        for line in ("", conclusion.headline, *conclusion.lines, ""):
            say(line)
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
        columns = replace(ColumnWeights.of(fitted), weights=standardized(model, directions[:shown]))
        table["heaviest columns"] = pd.Series(_heaviest(columns))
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
    say(str(finding.note))


def _heaviest(columns: ColumnWeights) -> list[list[str]]:
    """Name each direction's heaviest columns; a factor has one weight, with no sign."""
    weights, names, is_signed = columns.merged()
    listing = []
    for row in weights:
        order = np.argsort(-np.abs(row).round(10), kind="stable")[:_SHOWN_COLUMNS]
        shown = [j for j in order if abs(row[j]) >= min(0.005, abs(row[order[0]]))]
        listing.append([f"{names[j]} ({row[j]:{'+' * int(is_signed[j])}.2f})" for j in shown])
    return listing


def fit_record(
    fitted: Any, n_rows: int, conclusion: Conclusion | None, findings: Sequence[Finding]
) -> dict[str, Any]:
    """Collect a fit for ``--json``: every candidate's figures, and the kept directions."""
    model, preparer = last_step(fitted), preparer_of(fitted)
    summary = model.summary()
    tests = {finding.key: {"table": finding.table, "note": finding.note} for finding in findings}
    return {
        "n_rows": n_rows,
        "features": preparer.get_feature_names_out(),
        "sources": preparer.feature_names_in_[preparer.sources_],
        "choices": summary.attrs,
        "n_components": model.n_components_,
        "scores": summary["score"].to_numpy(),
        "eigenvalues": summary["eigenvalue"].to_numpy(),
        "eigen_rank": summary["eigen_rank"].to_numpy(),
        "components": getattr(model, "components_", None),
        "mean": getattr(model, "mean_", None),
        "has_signal": conclusion and conclusion.has_signal,
        "conclusion": conclusion and [conclusion.headline, *conclusion.lines],
        **({"tests": tests} if tests else {}),
    }


def loadings_table(fitted: Any) -> pl.DataFrame:
    """Tabulate each column's weight in each kept direction, in its own units and standardized."""
    model, preparer = last_step(fitted), preparer_of(fitted)
    names = direction_names(model.n_components_)
    weights = np.vstack([model.components_, standardized(model, model.components_)])
    table = pl.DataFrame(weights.T, [*names, *(f"{n}_standardized" for n in names)], orient="row")
    table.insert_column(0, pl.Series("column", preparer.get_feature_names_out().tolist()))
    sources = preparer.feature_names_in_[preparer.sources_]
    return table.with_columns(pl.Series("source", sources.tolist()))
