"""The steps of ``ordsdr fit``: check the outputs, fit, print, write."""

from importlib import import_module
from typing import Any

import click

from ordsdr.cli._applying import scores, write_results
from ordsdr.cli._fitting import Fitted, fit_table, named
from ordsdr.cli._models import in_option_words, make_model
from ordsdr.cli._options import take
from ordsdr.cli._results import fit_record, loadings_table, print_finding, print_fit
from ordsdr.cli._terminal import note, print_json
from ordsdr.estimators.inference_tables import Finding, inference_tables
from ordsdr.io.applying import RowReader
from ordsdr.io.atomic import check_outputs
from ordsdr.io.model_file import disclosures, save
from ordsdr.io.plan import Roles
from ordsdr.io.table import ReadOptions
from ordsdr.io.training import open_training
from ordsdr.io.writing import write_table, writer_for
from ordsdr.progress import progress_bar

_PARAMETERS = ("n_components", "order", "n_slices", "shrinkage", "standardize")
_IMPLIED_RESPONSE = {"classifier": "categorical", "regressor": "continuous"}


def run(options: dict[str, Any]) -> None:
    """Do the whole job, refusing what can be refused before the table is read."""
    _check_outputs(options)
    roles, reading = take(Roles, options), take(ReadOptions, options)
    parameters = {name: options[name] for name in _PARAMETERS} | {"by": roles.by}
    if roles.response != _IMPLIED_RESPONSE.get(options["method"]):
        parameters["response"] = roles.response
    model = make_model(options["method"], parameters, options["seed"], options["settings"])
    if options["loadings"] and not hasattr(type(model), "components_"):
        raise click.UsageError(f"{options['method']} is not linear, so it has no --loadings.")
    if options["report"]:
        import_module("ordsdr.plot.report")  # A missing extra is named before any work is done.

    with open_training(options["file"], roles, reading, options["labels"]) as plan:
        if options["method"] == "regressor" and (labels := plan.targets[0].levels):
            raise ValueError(
                f"The target holds classes, such as {labels[0]!r}. Use --method classifier."
            )
        with in_option_words():
            needs_rows = options["tests"] or options["report"] is not None
            fitted = fit_table(model, plan, needs_rows, reading.batch_rows is not None)
            findings = _test(fitted, options["seed"]) if options["tests"] else []
            _write(fitted, findings, options)
        if "-" not in (options["scores"], options["loadings"]):
            _show(fitted, findings, options)


def _check_outputs(options: dict[str, Any]) -> None:
    tables = [options["scores"], options["loadings"]]
    if tables.count("-") + options["as_json"] > 1 or ("-" in tables and options["tests"]):
        raise click.UsageError("Only one result can go to standard output. Name a file for one.")
    if "-" in (options["save"], options["report"]):
        raise click.UsageError("--save and --report need the name of a file.")
    if options["file"] == options["labels"] == "-":
        raise click.UsageError("Only one of FILE and --labels can be standard input.")
    for path in filter(None, tables):
        writer_for(path)
    check_outputs(
        [*tables, options["save"], options["report"]], [options["file"], options["labels"]]
    )


def _training_rows(fitted: Fitted) -> dict[str, Any]:
    rows = fitted.rows
    assert rows is not None
    X = named(rows.X, fitted.plan.encoding.features)
    return {"X": X, "y": rows.y, "sample_weight": rows.get("weights"), "groups": rows.get("groups")}


def _test(fitted: Fitted, seed: int) -> list[Finding]:
    columns = {column.name: column.features for column in fitted.plan.predictors}
    return inference_tables(
        fitted.model, **_training_rows(fitted), columns=columns, random_state=seed
    )


def _show(fitted: Fitted, findings: list[Finding], options: dict[str, Any]) -> None:
    model, encoding = fitted.model, fitted.plan.encoding
    if options["as_json"]:
        record = {"method": options["method"], "targets": encoding.targets}
        record |= fit_record(model, fitted.n_rows, encoding.features)
        if findings:
            record["tests"] = {f.key: {"table": f.table, "note": f.note} for f in findings}
        print_json(record | {"notes": fitted.notes})
        return
    title = f"{type(model).__name__} for {' and '.join(encoding.targets)}"
    print_fit(model, title, fitted.n_rows, encoding.features)
    for finding in findings:
        print_finding(finding)


def _write(fitted: Fitted, findings: list[Finding], options: dict[str, Any]) -> None:
    model, encoding = fitted.model, fitted.plan.encoding
    if options["save"]:
        save(model, options["save"], encoding=encoding.to_dict())
        note(disclosures(model))
    if options["loadings"]:
        write_table([loadings_table(model, encoding.features)], options["loadings"])
    if options["scores"]:
        reader = RowReader(fitted.plan.table, encoding, encoding.label, encoding.targets)
        write_results(model, reader, scores, options["scores"])
    if options["report"]:
        from ordsdr.plot import write_report

        with progress_bar("Making the report") as progress:
            write_report(
                model,
                **_training_rows(fitted),
                path=options["report"],
                target=" and ".join(encoding.targets),
                source=fitted.plan.table.source,
                notes=fitted.notes,
                findings=findings,
                progress=lambda done, total: progress(done / total),
            )
