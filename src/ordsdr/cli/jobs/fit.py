"""``ordsdr fit``: check the outputs, fit, write, print."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import pandas as pd
import polars as pl

from ordsdr.cli.fitting import TableFit, Tuning, default_method, fit_rows, fit_table, make_model
from ordsdr.cli.jobs.apply import scores_table, write_results
from ordsdr.cli.messages import note, spell
from ordsdr.cli.results import (
    check_destinations,
    equation_table,
    fit_record,
    loadings_table,
    print_columns,
    print_directions,
    print_finding,
    print_fit,
    tuned_record,
)
from ordsdr.cli.terminal import print_json
from ordsdr.errors import held_warnings
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.inference_tables import Finding, inference_tables
from ordsdr.evaluation.models import fitted_preparer, last_inputs, last_step
from ordsdr.io.datasets.files import Source, new_rows, open_training
from ordsdr.io.model_file import rows_given_back, save
from ordsdr.io.writing import write_table
from ordsdr.progress import progress_bar
from ordsdr.registry import PREDICTORS


@dataclass(frozen=True)
class FitJob:
    """The options of ``fit``."""

    source: Source
    method: str | None
    tuning: Tuning
    tests: bool
    as_json: bool
    save: str | None
    allow_rows: bool
    scores: str | None
    loadings: str | None
    equation: str | None
    report: str | None
    figures: str | None
    figure_format: str

    @property
    def draws(self) -> bool:
        """Whether any figure is to be made."""
        return bool(self.report or self.figures)


def run(job: FitJob) -> None:
    """Do the whole job, refusing what can be refused before the table is read."""
    _check_outputs(job)
    method = job.method or default_method(job.tuning, job.source.roles)
    model = make_model(method, job.tuning, job.source.roles)
    if job.loadings and not hasattr(type(last_step(model)), "components_"):
        raise click.UsageError(f"{method} is not linear, so it has no --loadings.")
    if job.equation and not hasattr(last_step(model), "equation"):
        raise click.UsageError(f"--equation is for the tuned fits. For {method}, use --loadings.")
    if job.draws:
        import_module("ordsdr.plot.report")  # A missing extra is named before any work.

    with open_training(job.source) as plan:
        # A tuned fit is drawn from the rows that it searched on, so a report changes no result.
        needs_rows = job.tests or (job.draws and method not in PREDICTORS)
        in_batches = bool(job.source.reading.batch_rows)
        fit = fit_table(model, plan, needs_rows, in_batches)
        if job.save and not job.allow_rows:
            _keep_few_if_wide(fit)
        note(*fitted_preparer(fit.model).notes_, *_cautions(fit, job))
        findings = _test(fit, job.tuning.seed) if job.tests else []
        with progress_bar("Holding rows out") as progress:
            data, target = fit.data, " and ".join(plan.roles.targets)
            rows = data.columns, data.y, data.weights, data.groups
            assessment = Assessment(
                fit.model,
                *rows,
                plan.roles.targets[0],
                lambda done, n: progress(done / n),
                time=plan.roles.time_setting,
            )
            _write(fit, assessment, findings, job)
            if "-" in (job.scores, job.loadings, job.equation):
                return
            # A named method has held no rows out, and is checked only for its figures.
            conclusion = assessment.conclusion if assessment.tuned or job.draws else None

    if job.as_json:
        notes = [*fit.notes, *fitted_preparer(fit.model).notes_]
        record: dict[str, Any] = {"method": method, "targets": plan.roles.targets, "notes": notes}
        record |= fit_record(fit.model, fit.n_rows, conclusion, findings)
        record["figures"] = (
            asdict(assessment.figures) if conclusion and conclusion.has_signal is not None else None
        )
        print_json(record | tuned_record(assessment))
    else:
        print_fit(fit.model, target, fit.n_rows, conclusion)
        if assessment.tuned is None:
            print_directions(fit.model, fit.n_rows)
        elif assessment.figures.has_signal:  # The weights of noise would only mislead.
            if not assessment.leading.is_gene_list:  # Genes get one ranking, and not two.
                print_directions(fit.model, fit.n_rows)
            print_columns(assessment)
        for finding in findings:
            print_finding(finding)


def _check_outputs(job: FitJob) -> None:
    if "-" in (job.save, job.report):
        raise click.UsageError("--save and --report need the name of a file.")
    if job.report and Path(job.report).suffix.lower() not in ("", ".htm", ".html"):
        raise click.UsageError("The report is a web page. End its name in .html.")
    tables, files = [job.scores, job.loadings, job.equation], [job.save, job.report]
    check_destinations(job.source, tables, files, prints=job.as_json or job.tests)


def _is_wide(fit: TableFit) -> bool:
    return fit.n_rows <= last_step(fit.model).n_features_in_


def _keep_few_if_wide(fit: TableFit) -> None:
    """Refit with the leading directions only, where all of them would span the training rows."""
    estimator = last_step(fit.model)
    if _is_wide(fit) and estimator.n_components is None and rows_given_back(fit.model):
        kept = min(max(2, getattr(estimator, "n_slices_", 0) - 1), fit.n_rows // 2)
        note(
            f"Kept {kept} of {estimator.n_components_:,} directions, as a model file with all of "
            "them would give away the training rows. --components sets another number."
        )
        estimator.set_params(n_components=kept)
        fit_rows(fit.model, fit.data)


def _cautions(fit: TableFit, job: FitJob) -> list[str]:
    estimator, cautions = last_step(fit.model), []
    is_held_out = hasattr(estimator, "predict") or estimator.n_components == "auto"
    if _is_wide(fit) and not (is_held_out or job.draws or job.tests):
        cautions.append(
            "With no more rows than columns, any labels get large scores on the training rows. "
            "Judge this fit with --tests, --report or ordsdr compare."
        )
    has_classes = getattr(estimator, "labels_", None) is not None
    if job.tuning.n_slices not in (None, "auto") and has_classes:
        is_numeric = fit.data.plan.targets[0].is_numeric
        remedy = " Add --response continuous to use it." if is_numeric else ""
        cautions.append(f"--slices had no effect, as each class is one slice.{remedy}")
    return cautions


def _test(fit: TableFit, seed: int) -> list[Finding]:
    """Run the tests, with each of the table's columns as one, however many it became."""
    data, estimator, columns = fit.data, last_step(fit.model), defaultdict(list)
    if estimator is not fit.model:
        for place, source in enumerate(fitted_preparer(fit.model).sources_):
            columns[data.plan.predictors[source]].append(place)
    rows = last_inputs(fit.model, data.X), data.y, data.weights
    findings = inference_tables(
        estimator, *rows, groups=data.groups, columns=dict(columns) or None, random_state=seed
    )
    return [replace(finding, note=spell(finding.note)) for finding in findings]


def _write(fit: TableFit, assessment: Assessment, findings: list[Finding], job: FitJob) -> None:
    if job.save:
        save(fit.model, job.save, allow_rows=job.allow_rows, encoding=fit.encoding.to_dict())
    if job.loadings:
        write_table([loadings_table(assessment)], job.loadings)
    if job.equation:
        write_table([equation_table(fit.model.equation(), job.equation)], job.equation)
    if job.scores:
        _write_scores(fit, assessment, job.scores)
    if job.figures:
        from ordsdr.plot.panels import save_figures

        save_figures(assessment, job.figures, job.figure_format)
    if job.report:
        from ordsdr.plot.report import write_page

        source = fit.data.plan.table.source
        write_page(
            assessment,
            job.report,
            source=source,
            n_rows=fit.n_rows,
            notes=fit.notes,
            findings=findings,
            spell=spell,
        )


def _write_scores(fit: TableFit, assessment: Assessment, path: str) -> None:
    """Score every row of the file; where a fit flatters its own rows, by a fit without them."""
    held_out = pd.DataFrame()
    if len(fit.data) == fit.n_rows and assessment.out_of_fold:
        held_out = pd.DataFrame(assessment.scores, fit.data.X.index)
        note(
            "Each row in --scores is scored by a fit that left it out, as the model overfits its "
            "training rows. For the model's own scores, use ordsdr transform."
        )

    def results(X: pd.DataFrame) -> pl.DataFrame:
        scores = pd.DataFrame(fit.model.transform(X), X.index)
        scores.loc[X.index.isin(held_out.index)] = held_out
        return scores_table(scores)

    plan, encoding = fit.data.plan, fit.encoding
    with held_warnings():  # The fit has named the odd cells.
        rows = new_rows(plan.table, encoding, encoding.label, encoding.response)
        write_results(rows, results, path)
