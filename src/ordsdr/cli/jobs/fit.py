"""The steps of ``ordsdr fit``: check the outputs, fit, print, write."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from sklearn.base import clone

from ordsdr.cli.fitting import Fitted, fit_rows, fit_table, named
from ordsdr.cli.jobs.apply import scores, write_results
from ordsdr.cli.messages import note, spell
from ordsdr.cli.models import Tuning, make_model
from ordsdr.cli.results import fit_record, loadings_table, print_finding, print_fit
from ordsdr.cli.terminal import print_json
from ordsdr.estimators.inference.tables import Finding, inference_tables
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.applying import RowReader
from ordsdr.io.datasets.training import Source, open_training
from ordsdr.io.model_file import disclosures, save
from ordsdr.io.tables.writing import write_table, writer_for
from ordsdr.progress import progress_bar


@dataclass(frozen=True)
class FitJob:
    """The options of ``fit``."""

    source: Source
    method: str | None
    tuning: Tuning
    tests: bool
    as_json: bool
    save: str | None
    scores: str | None
    loadings: str | None
    report: str | None


def run(job: FitJob) -> None:
    """Do the whole job, refusing what can be refused before the table is read."""
    _check_outputs(job)
    source, roles = job.source, job.source.roles
    job = replace(job, method=job.method or ("sir" if roles.by else "dr"))
    assert job.method
    model = make_model(job.method, job.tuning, roles)
    if job.method == "classifier" and roles.response == "categorical":
        # A classifier takes a class such as 0.5 only as text.
        roles = replace(roles, categorical=(*roles.categorical, *roles.targets))
    if job.loadings and not hasattr(type(model), "components_"):
        raise click.UsageError(f"{job.method} is not linear, so it has no --loadings.")
    if job.report:
        import_module("ordsdr.plot.report")  # A missing extra is named before any work is done.

    with open_training(replace(source, roles=roles)) as plan:
        needs_rows = job.tests or job.report is not None
        fitted = fit_table(model, plan, roles.response, needs_rows, bool(source.reading.batch_rows))
        if job.save:
            fitted = _safe_to_share(fitted)
        note(*_cautions(fitted, job))
        findings = _test(fitted, job.tuning.seed) if job.tests else []
        _write(fitted, findings, job)
        if "-" not in (job.scores, job.loadings):
            _show(fitted, findings, job)


def _check_outputs(job: FitJob) -> None:
    tables = [job.scores, job.loadings]
    if tables.count("-") + job.as_json > 1 or ("-" in tables and job.tests):
        raise click.UsageError("Only one result can go to standard output. Name a file for one.")
    if "-" in (job.save, job.report):
        raise click.UsageError("--save and --report need the name of a file.")
    if job.report and Path(job.report).suffix.lower() not in ("", ".htm", ".html"):
        raise click.UsageError("The report is a web page. End its name in .html.")
    for path in filter(None, tables):
        writer_for(path)
    check_outputs([*tables, job.save, job.report], [job.source.file, job.source.labels])


def _safe_to_share(fitted: Fitted) -> Fitted:
    """Keep only wide data's leading directions by default: all of them span the training rows."""
    model = fitted.model
    if not fitted.is_wide or model.get_params()["n_components"] is not None:
        return fitted
    kept = max(2, getattr(model, "n_slices_", 0) - 1)
    if model.n_components_ <= max(kept, min(9, fitted.n_rows // 2)):
        return fitted
    note(
        f"Kept {kept} of {model.n_components_:,} directions, as a model file with all of them "
        "would give away the training rows. --components sets another number."
    )
    return fit_rows(clone(model).set_params(n_components=kept), fitted)


def _cautions(fitted: Fitted, job: FitJob) -> list[str]:
    model, cautions = fitted.model, []
    is_held_out = hasattr(model, "predict") or job.tuning.n_components == "auto"
    if fitted.is_wide and not (is_held_out or job.report or job.tests):
        cautions.append(
            "With no more rows than columns, any labels get large scores on the training rows. "
            "Judge this fit with --tests, --report or ordsdr compare."
        )
    if job.tuning.n_slices not in (None, "auto") and getattr(model, "labels_", None) is not None:
        remedy = "" if fitted.plan.targets[0].levels else " Add --response continuous to use it."
        cautions.append(f"--slices had no effect, as each class is one slice.{remedy}")
    return cautions


def _training_rows(fitted: Fitted) -> dict[str, Any]:
    rows = fitted.rows
    assert rows is not None
    X = named(rows.X, fitted.plan.encoding.features)
    return {"X": X, "y": rows.y, "sample_weight": rows.get("weights"), "groups": rows.get("groups")}


def _test(fitted: Fitted, seed: int) -> list[Finding]:
    columns = {column.name: column.features for column in fitted.plan.predictors}
    findings = inference_tables(
        fitted.model, **_training_rows(fitted), columns=columns, random_state=seed
    )
    return [f if f.table is not None else replace(f, note=spell(f.note)) for f in findings]


def _show(fitted: Fitted, findings: list[Finding], job: FitJob) -> None:
    model, encoding = fitted.model, fitted.plan.encoding
    if job.as_json:
        record: dict[str, Any] = {"method": job.method, "targets": encoding.targets}
        record |= fit_record(model, fitted.n_rows, encoding.features)
        if findings:
            record["tests"] = {f.key: {"table": f.table, "note": f.note} for f in findings}
        print_json(record | {"notes": fitted.notes})
        return
    title = f"{type(model).__name__} for {' and '.join(encoding.targets)}"
    print_fit(model, title, fitted.n_rows, encoding.features)
    for finding in findings:
        print_finding(finding)


def _write(fitted: Fitted, findings: list[Finding], job: FitJob) -> None:
    model, encoding = fitted.model, fitted.plan.encoding
    if job.save:
        save(model, job.save, encoding=encoding.to_dict())
        note(*disclosures(model))
    if job.loadings:
        write_table([loadings_table(model, encoding.features)], job.loadings)
    if job.scores:
        reader = RowReader(fitted.plan.table, encoding, encoding.label, encoding.targets)
        write_results(model, reader, scores, job.scores)
    if job.report:
        from ordsdr.plot import write_report

        with progress_bar("Making the report") as progress:
            write_report(
                model,
                **_training_rows(fitted),
                path=job.report,
                target=" and ".join(encoding.targets),
                source=fitted.plan.table.source,
                notes=fitted.notes,
                findings=findings,
                progress=lambda done, total: progress(done / total),
            )
