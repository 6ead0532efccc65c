"""The steps of ``ordsdr fit``: check the outputs, fit, print, write."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from sklearn.base import clone

from ordsdr.cli._applying import scores, write_results
from ordsdr.cli._fitting import Fitted, fit_rows, fit_table, named
from ordsdr.cli._models import make_model
from ordsdr.cli._options import take
from ordsdr.cli._results import fit_record, loadings_table, print_finding, print_fit
from ordsdr.cli._terminal import note, print_json
from ordsdr.cli._wording import in_option_words, reworded
from ordsdr.estimators.inference.tables import Finding, inference_tables
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.applying import RowReader
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.datasets.training import open_training
from ordsdr.io.model_file import disclosures, save
from ordsdr.io.tables.table import ReadOptions
from ordsdr.io.tables.writing import write_table, writer_for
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
    elif roles.response == "categorical":  # A classifier takes a class such as 0.5 only as text.
        roles = replace(roles, categorical=(*roles.categorical, *roles.targets))
    model = make_model(options["method"], parameters, options["seed"], options["settings"])
    if options["loadings"] and not hasattr(type(model), "components_"):
        raise click.UsageError(f"{options['method']} is not linear, so it has no --loadings.")
    if options["report"]:
        import_module("ordsdr.plot.report")  # A missing extra is named before any work is done.

    file, labels = options["file"], options["labels"]
    with open_training(file, roles, reading, labels) as plan:
        with in_option_words(file, labels):
            needs_rows = options["tests"] or options["report"] is not None
            fitted = fit_table(model, plan, roles.response, needs_rows, bool(reading.batch_rows))
            if options["save"]:
                fitted = _safe_to_share(fitted)
            note(_cautions(fitted, options))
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
    if options["report"] and Path(options["report"]).suffix.lower() not in ("", ".htm", ".html"):
        raise click.UsageError("The report is a web page. End its name in .html.")
    for path in filter(None, tables):
        writer_for(path)
    check_outputs(
        [*tables, options["save"], options["report"]], [options["file"], options["labels"]]
    )


def _safe_to_share(fitted: Fitted) -> Fitted:
    """Keep only wide data's leading directions by default: all of them span the training rows."""
    model = fitted.model
    if not fitted.is_wide or model.get_params()["n_components"] is not None:
        return fitted
    kept = max(2, getattr(model, "n_slices_", 0) - 1)
    if model.n_components_ <= max(kept, min(9, fitted.n_rows // 2)):
        return fitted
    note(
        [
            f"Kept {kept} of {model.n_components_:,} directions, as a model file with all of them "
            "would give away the training rows. --components sets another number."
        ]
    )
    return fit_rows(clone(model).set_params(n_components=kept), fitted)


def _cautions(fitted: Fitted, options: dict[str, Any]) -> list[str]:
    model, cautions = fitted.model, []
    is_held_out = hasattr(model, "predict") or options["n_components"] == "auto"
    if fitted.is_wide and not (is_held_out or options["report"] or options["tests"]):
        cautions.append(
            "With no more rows than columns, any labels get large scores on the training rows. "
            "Judge this fit with --tests, --report or ordsdr compare."
        )
    if options["n_slices"] not in (None, "auto") and getattr(model, "labels_", None) is not None:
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
    return [f if f.table is not None else replace(f, note=reworded(f.note)) for f in findings]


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
