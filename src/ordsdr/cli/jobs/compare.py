"""``ordsdr compare``: methods and orders, judged on held-out rows."""

from dataclasses import dataclass, replace

import click
import polars as pl

from ordsdr.cli.commands import USUAL_METHODS
from ordsdr.cli.fitting import holds_classes, load_rows, misfit, named
from ordsdr.cli.messages import note, spell
from ordsdr.cli.models import PARTIAL, Tuning, for_columns, make_model
from ordsdr.cli.terminal import print_json, print_table, say
from ordsdr.evaluation.comparison import compare
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.training import Source, open_training
from ordsdr.io.tables.cells import counted
from ordsdr.io.tables.writing import write_table, writer_for
from ordsdr.progress import progress_bar
from ordsdr.registry import METHODS, PREDICTORS


@dataclass(frozen=True)
class CompareJob:
    """The options of ``compare``."""

    source: Source
    methods: list[str]
    orders: list[str]
    tuning: Tuning
    rule: str
    folds: int
    as_json: bool
    output: str | None


def run(job: CompareJob) -> None:
    """Compare the methods, each with those of the options that apply to it."""
    output = job.output
    if output == "-" and job.as_json:
        raise click.UsageError("Only one result can go to standard output. Name a file for one.")
    if output:
        writer_for(output)
    check_outputs([output], [job.source.file, job.source.labels])
    roles, tuning = job.source.roles, job.tuning
    if tuning.n_components == "auto":
        tuning = replace(tuning, n_components=None)  # Each method is shown at its best dimension.
    methods = job.methods or list(PARTIAL if roles.by else USUAL_METHODS)
    wants_all = set(methods) == set(METHODS)
    if wants_all:
        methods = list(PARTIAL) if roles.by else [m for m in METHODS if m not in PARTIAL.values()]
    models = {name: make_model(name, tuning, roles, strict=False) for name in methods}
    with open_training(job.source) as plan:
        rows, plan, notes = load_rows(plan, "Compare on a sample of the rows, or use --columns.")

    features = plan.encoding.features
    with progress_bar("Comparing") as progress:
        # A predictor decides how every method reads the target, so it must be of the right kind.
        if wants_all:
            is_classes = holds_classes(rows, plan, roles.response)
            models.pop("regressor" if is_classes else "classifier", None)
        for name in models.keys() & PREDICTORS:
            if reason := misfit(models[name], rows, plan, roles.response):
                raise ValueError(reason)
        result = compare(
            {name: for_columns(model, plan) for name, model in models.items()},
            named(rows.X, features),
            rows.y,
            orders=job.orders or None,
            rule=job.rule,
            cv=job.folds,
            sample_weight=rows.get("weights"),
            groups=rows.get("groups"),
            progress=lambda done, total: progress(done / total),
        )
    note(*result.notes)
    notes += map(spell, result.notes)
    if output:
        cells = result.table.astype(object).where(result.table.notna(), None)
        write_table([pl.DataFrame(cells.to_dict("list"))], output)
    if job.as_json:
        record = {"n_rows": len(rows.X), "features": features, "metric": result.metric}
        print_json(record | {"results": result.table, "notes": notes})
    elif output != "-":
        metric = {"error": "error rate", "r2": "R-squared"}[result.metric]
        size = f"{counted(len(rows.X), 'row')}, {counted(len(features), 'column')}"
        say(f"Held-out {metric} for {plan.encoding.targets[0]}, best first: {size}")
        say()
        print_table(result.table, ".4f")
