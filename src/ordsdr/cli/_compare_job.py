"""The steps of ``ordsdr compare``."""

from collections.abc import Sequence
from typing import Any

import click
import polars as pl

from ordsdr.cli._fitting import holds_classes, load_rows, misfit, named
from ordsdr.cli._models import PARTIAL, for_columns, make_model
from ordsdr.cli._options import take
from ordsdr.cli._terminal import note, print_json, print_table, say
from ordsdr.cli._wording import in_option_words, reworded
from ordsdr.evaluation.comparison import compare
from ordsdr.io.atomic import check_outputs
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.datasets.training import open_training
from ordsdr.io.tables.cells import counted
from ordsdr.io.tables.table import ReadOptions
from ordsdr.io.tables.writing import write_table, writer_for
from ordsdr.progress import progress_bar
from ordsdr.registry import METHODS, PREDICTORS

_PARAMETERS = ("n_components", "n_slices", "shrinkage", "standardize")


def run(methods: Sequence[str], orders: list[str] | None, options: dict[str, Any]) -> None:
    """Compare the methods, each with those of the options that apply to it."""
    output = options["output"]
    if output == "-" and options["as_json"]:
        raise click.UsageError("Only one result can go to standard output. Name a file for one.")
    if output:
        writer_for(output)
    check_outputs([output], [options["file"], options["labels"]])
    roles, reading = take(Roles, options), take(ReadOptions, options)
    parameters = {name: options[name] for name in _PARAMETERS} | {
        "response": roles.response,
        "by": roles.by,
    }
    if parameters["n_components"] == "auto":
        parameters["n_components"] = None  # Each method is shown at its best dimension.
    wants_all = set(methods) == set(METHODS)
    if wants_all:
        methods = list(PARTIAL) if roles.by else [m for m in METHODS if m not in PARTIAL.values()]
    models = {name: make_model(name, parameters, seed=0, strict=False) for name in methods}
    with open_training(options["file"], roles, reading, options["labels"]) as plan:
        rows, plan, notes = load_rows(plan, "Compare on a sample of the rows, or use --columns.")

    features = plan.encoding.features
    with progress_bar("Comparing") as progress, in_option_words():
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
            orders=orders,
            rule=options["rule"],
            cv=options["folds"],
            sample_weight=rows.get("weights"),
            groups=rows.get("groups"),
            progress=lambda done, total: progress(done / total),
        )
        note(result.notes)
    notes += map(reworded, result.notes)
    if output:
        cells = result.table.astype(object).where(result.table.notna(), None)
        write_table([pl.DataFrame(cells.to_dict("list"))], output)
    if options["as_json"]:
        record = {"n_rows": len(rows.X), "features": features, "metric": result.metric}
        print_json(record | {"results": result.table, "notes": notes})
    elif output != "-":
        metric = {"error": "error rate", "r2": "R-squared"}[result.metric]
        size = f"{counted(len(rows.X), 'row')}, {counted(len(features), 'column')}"
        say(f"Held-out {metric} for {plan.encoding.targets[0]}, best first: {size}")
        say()
        print_table(result.table, ".4f")
