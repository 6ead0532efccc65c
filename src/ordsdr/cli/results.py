"""What a fit found: as text, as JSON and as a table of loadings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator

from ordsdr.cli.messages import spell
from ordsdr.cli.terminal import print_table, say
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.columns import for_reading
from ordsdr.evaluation.conclusion import Conclusion
from ordsdr.evaluation.inference_tables import Finding
from ordsdr.evaluation.loadings import ColumnWeights
from ordsdr.evaluation.models import fitted_preparer, last_step, may_overfit
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.files import Source
from ordsdr.io.writing import writer_for
from ordsdr.preparation import Preparation
from ordsdr.wording import counted

_SHOWN_COLUMNS = 3
# The rest of a tuned fit's summary is in its conclusion and notes, or is left to --json.
_PLAIN_CHOICES = ("response", "weights", "method")
# A predictor may keep as many directions as there are columns, and the later ones say little.
_TUNED_DIRECTIONS = 4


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
    fitted: BaseEstimator, target: str, n_rows: int, conclusion: Conclusion | None = None
) -> None:
    """Print any conclusion, and the choices made."""
    model, n_columns = last_step(fitted), len(set(fitted_preparer(fitted).sources_))
    summary, size = model.summary(), f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}"
    say(f"{type(model).__name__} for {target}: {size}")
    if conclusion:
        for line in ("", conclusion.headline, *map(spell, conclusion.messages), ""):
            say(line)
    is_tuned = isinstance(model, TunedFit)
    for name, value in summary.attrs.items():
        if (name, value) != ("weights", "none") and (not is_tuned or name in _PLAIN_CHOICES):
            say(f"{name}: {value}")


def print_directions(fitted: BaseEstimator, n_rows: int, most: int = 10) -> None:
    """Print the best directions, with their heaviest columns."""
    model = last_step(fitted)
    summary, is_tuned = model.summary(), isinstance(model, TunedFit)
    shown = _TUNED_DIRECTIONS if is_tuned else most
    if model.n_components_ < len(summary):
        shown = max(most, model.n_components_)
        say(f"kept: the first {model.n_components_} of {len(summary):,}")
    say()
    table = pd.DataFrame(summary.head(shown)).rename(columns={"eigen_rank": "eigen rank"})
    if is_tuned:  # On few rows, a score on the training rows says nothing.
        table = table[["rank"] if may_overfit(fitted, n_rows) else ["rank", "score"]]
    else:
        table = table.drop(columns="kept")
    directions = getattr(model, "directions_", getattr(model, "components_", None))
    if directions is not None:
        weights = replace(ColumnWeights.of(fitted), weights=model._standardized(directions[:shown]))
        table = table.assign(**{"heaviest columns": pd.Series(_heaviest(weights))})
    print_table(table)
    _say_more(len(summary) - shown, "fit --json")


def print_columns(assessment: Assessment, most: int = 30) -> None:
    """Print the one ranking of the columns; for a short list, also the results by its length."""
    if assessment.columns.empty:
        return
    table, notes = for_reading(assessment.columns)
    say()
    print_table(table.head(most), ".3f")
    _say_more(len(table) - most)
    for line in ("", *notes):
        say(line)
    if assessment.leading.has_short_list:
        curve = assessment.reducer.feature_curve_.drop(columns="mse", errors="ignore")
        names = {"n_features": "columns", "log_loss": "log-loss", "r2": "R2"}
        say()
        say("The best candidate with each number of columns, on the folds of the search:")
        print_table(curve.rename(columns=names), ".3f")


def tuned_record(assessment: Assessment) -> dict[str, Any]:
    """Collect the same for ``--json``, with the held-out figures by the number of directions."""
    if assessment.tuned is None:
        return {}
    by_dimension = [{"n_components": d} | own.values for d, own in assessment.by_dimension.items()]
    record: dict[str, Any] = {"columns": assessment.columns, "by_dimension": by_dimension}
    if assessment.leading.has_short_list:
        record["signature"] = assessment.leading.signature
        record["feature_curve"] = assessment.reducer.feature_curve_
    return record


def print_finding(finding: Finding, most: int = 15) -> None:
    """Print one of the tests: its table, if it could be run, and how to read it."""
    say()
    say(finding.title)
    if finding.table is not None:
        print_table(finding.table.head(most))
        _say_more(len(finding.table) - most)
    say(str(finding.note))


def _say_more(count: int, option: str = "--json") -> None:
    if count > 0:
        say(f"... and {count:,} more; {option} gives them all.")


def _heaviest(columns: ColumnWeights) -> list[list[str]]:
    """Name each direction's heaviest columns; a factor has one weight, with no sign."""
    weights, names, is_signed = columns.merged()
    formats, listing = ["+.2f" if own else ".2f" for own in is_signed], []
    for row in weights:
        order = np.argsort(-np.abs(row).round(10), kind="stable")[:_SHOWN_COLUMNS]
        shown = [j for j in order if abs(row[j]) >= min(0.005, abs(row[order[0]]))]
        listing.append([f"{names[j]} ({row[j]:{formats[j]}})" for j in shown])
    return listing


def fit_record(
    fitted: BaseEstimator, n_rows: int, conclusion: Conclusion | None, findings: Sequence[Finding]
) -> dict[str, Any]:
    """Collect a fit for ``--json``: every candidate's figures, and the kept directions."""
    model, preparer = last_step(fitted), fitted_preparer(fitted)
    summary = model.summary()
    tests = {finding.key: {"table": finding.table, "note": finding.note} for finding in findings}
    return {
        "n_rows": n_rows,
        "features": preparer.get_feature_names_out(),
        "sources": preparer.feature_names_in_[preparer.sources_],
        "choices": summary.attrs | getattr(model, "best_params_", {}),
        "n_components": model.n_components_,
        "scores": summary["score"].to_numpy(),
        "eigenvalues": summary["eigenvalue"].to_numpy(),
        "eigen_rank": summary["eigen_rank"].to_numpy(),
        "components": getattr(model, "components_", None),
        "mean": getattr(model, "mean_", None),
        "importances": _importances(fitted),
        "has_signal": conclusion and conclusion.has_signal,
        "conclusion": conclusion and [conclusion.headline, *map(spell, conclusion.messages)],
        **({"tests": tests} if tests else {}),
    }


def _importances(fitted: BaseEstimator) -> dict[str, float] | None:
    values = getattr(last_step(fitted), "feature_importances_", None)
    names = fitted_preparer(fitted).feature_names_in_
    return None if values is None else dict(zip(names, values.tolist(), strict=True))


def equation_table(equation: pd.DataFrame, path: str) -> pl.DataFrame:
    """Give a scorecard's mixed values as text, but for the numbers in a workbook."""
    is_workbook = path.lower().endswith(".xlsx")
    values = [
        own if own is None or (is_workbook and isinstance(own, float)) else str(own)
        for own in equation["value"]
    ]
    table = pl.DataFrame(
        {name: cells.tolist() for name, cells in equation.drop(columns="value").items()},
        schema_overrides={"beyond": pl.String, "note": pl.String},
    )
    return table.insert_column(
        2, pl.Series("value", values, pl.Object if is_workbook else pl.String)
    )


def _units(preparation: Preparation, n_columns: int) -> np.ndarray:
    """Say what each prepared column's slope multiplies; a curve has no one slope."""
    sources, numeric = preparation.sources[:n_columns], preparation.schema.numeric
    units = np.full(len(preparation.schema.kinds), "coded", object)
    units[numeric] = np.where(preparation.limits.is_bounded, "own, within bounds", "own")
    if counts := preparation.log_counts:
        units[numeric[counts.columns]] = "log-ratio" if counts.centred else "log count"
    if preparation.normal_scores:
        units[numeric[preparation.normal_scores.columns]] = "curve"
    units = units[sources]
    units[1:][np.diff(sources) == 0] = "coded"  # such as the mark of a gap
    if preparation.adjustment:
        units[units != "curve"] += ", adjusted"
    if preparation.ramps:
        units[preparation.ramps.sources] = "curve"
    return units


def loadings_table(assessment: Assessment) -> pl.DataFrame:
    """Tabulate each column's slope in each kept direction, in its ``units``, and standardized."""
    model, columns = assessment.reducer, ColumnWeights.of(assessment.model)
    names = direction_names(model.n_components_)
    slopes = model.components_[:, : len(columns.features)].copy()
    units = _units(fitted_preparer(assessment.model).preparation_, slopes.shape[1])
    slopes[:, (units == "curve") & columns.weights.any(axis=0)] = np.nan
    weights = np.vstack([slopes, columns.weights])
    table = pl.DataFrame(weights.T, [*names, *(f"{n}_standardized" for n in names)], orient="row")
    table = table.fill_nan(None)
    table.insert_column(0, pl.Series("column", columns.features.tolist()))
    table = table.with_columns(
        pl.Series("units", units.tolist()),
        pl.Series("source", columns.names[columns.sources].tolist()),
        pl.Series("high_in", list(map(str, assessment.leading.high_in))),
    )
    if hasattr(model, "feature_importances_"):
        table = table.with_columns(importance=model.feature_importances_[columns.sources])
    if assessment.leading.has_short_list:
        stability = assessment.leading.signature["stability"].reindex(columns.sources).to_numpy()
        table = table.with_columns(stability=stability).filter(
            np.count_nonzero(weights, axis=0) > 0
        )
    return table
