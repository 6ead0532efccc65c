"""``ordsdr compare``: methods and orders, judged on held-out rows."""

from dataclasses import dataclass, replace

import pandas as pd
import polars as pl

from ordsdr.cli.fitting import (
    PARTIAL,
    Tuning,
    check_kind,
    for_columns,
    holds_classes,
    make_model,
    preparer_for,
    read_table,
)
from ordsdr.cli.messages import note, spell
from ordsdr.cli.results import check_destinations
from ordsdr.cli.terminal import print_json, print_table, say
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.errors import held_warnings
from ordsdr.evaluation.comparison import compare
from ordsdr.evaluation.peers import peer
from ordsdr.io.datasets.files import Source, open_training
from ordsdr.io.writing import write_table
from ordsdr.progress import progress_bar
from ordsdr.registry import METHODS, PEERS, USUAL_METHODS
from ordsdr.wording import counted


@dataclass(frozen=True)
class CompareJob:
    """The options of ``compare``."""

    source: Source
    methods: list[str]
    orders: list[str]
    tuning: Tuning
    rule: str
    folds: int
    repeats: int
    scoring: str | None
    as_json: bool
    output: str | None
    predictions: str | None


def run(job: CompareJob) -> None:
    """Compare the methods, each with those of the options that apply to it."""
    check_destinations(job.source, [job.output, job.predictions], prints=job.as_json)
    roles, tuning = job.source.roles, job.tuning
    if tuning.n_components == "auto":
        tuning = replace(tuning, n_components=None)  # Each method is shown at its best dimension.
    methods = job.methods or list(PARTIAL if roles.by else USUAL_METHODS)
    if wants_all := set(methods) >= set(METHODS):
        methods = list(PARTIAL) if roles.by else [m for m in methods if m not in PARTIAL.values()]
    ours = {m: make_model(m, tuning, roles, strict=False) for m in methods if m not in PEERS}
    with open_training(job.source) as plan:
        data, notes = read_table(plan, ours.values(), "Compare on a sample, or use --columns.")

    # A predictor decides how every method reads the target, so it must be of the right kind.
    is_classes = holds_classes(data)
    if wants_all:
        suited = "survival" if plan.roles.event else "classifier" if is_classes else "regressor"
        for name in {"classifier", "regressor", "survival"} - {suited}:
            ours.pop(name, None)
    for model in ours.values():
        check_kind(model, data)
    peers = {m: peer(m, is_classes, tuning.n_components) for m in methods if m in PEERS}
    models = {name: for_columns(model, data) for name, model in (ours | peers).items()}
    with held_warnings():  # The comparison has them among its notes.
        preparer = preparer_for(data).fit(data.columns, sample_weight=data.weights)
    with progress_bar("Comparing") as progress:
        result = compare(
            models,
            data.X,
            data.y,
            orders=job.orders or None,
            rule=job.rule,
            scoring=job.scoring,
            cv=job.folds,
            repeats=job.repeats,
            sample_weight=data.weights,
            weighting=roles.weighting,
            groups=data.groups,
            time=plan.roles.time_setting,
            progress=lambda done, total: progress(done / total),
        )
    said = tuple(preparer.notes_)  # each method warns again of the columns that it leaves out
    later = [*said, *(own for own in map(spell, result.messages) if not own.endswith(said))]
    note(*later)

    if job.output:
        _write_frame(result.table, job.output)
    if job.predictions:
        rows = data.X.index[result.predictions["row"]]
        _write_frame(result.predictions.assign(row=rows), job.predictions)
    if job.as_json:
        features = preparer.get_feature_names_out()
        record = {"n_rows": len(data), "features": features, "metric": result.metric}
        print_json(record | {"results": result.table, "notes": notes + later})
    elif "-" not in (job.output, job.predictions):
        metric = METRICS[result.metric].label if result.metric in METRICS else result.metric
        size = f"{counted(len(data), 'row')}, {counted(len(set(preparer.sources_)), 'column')}"
        say(f"Held-out results for {plan.roles.targets[0]}, best {metric} first: {size}")
        say()
        print_table(result.table, ".4f")


def _write_frame(frame: pd.DataFrame, path: str) -> None:
    cells = frame.astype(object).where(frame.notna(), None)
    write_table([pl.DataFrame(cells.to_dict("list"))], path)
