"""``ordsdr compare``: methods and orders beside the usual models, judged on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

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
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.comparison import compare
from ordsdr.io.datasets.files import Source, open_training
from ordsdr.io.writing import write_table
from ordsdr.preparation import Preparer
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
        suited = "classifier" if is_classes else "regressor"
        if plan.roles.event:
            suited = "survival"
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


def peer(name: str, classes: bool, n_components: int | None = None) -> Pipeline:
    """Return partial least squares, a ridge-penalised linear model, or gradient boosting."""
    check_choice("peer", name, PEERS)
    if name == "pls":
        return make_pipeline(Preparer(), PLS(n_components))
    if name == "boosting":
        boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        return make_pipeline(Preparer(), boosting(random_state=0))
    linear = RidgeCV(np.logspace(-3, 5, 17))
    if classes:
        grid = {"C": np.logspace(-3, 1, 5)}
        linear = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=3)
    return make_pipeline(Preparer(), StandardScaler(), linear)


class PLS(RegressorMixin, TransformerMixin, BaseEstimator):
    """The scores of partial least squares; with None, 32 of them or as many as there are."""

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to numbers, or to the indicators of classes."""
        count = min(self.n_components or 32, X.shape[0] - 2, np.count_nonzero(np.ptp(X, axis=0)))
        self.model_ = PLSRegression(count).fit(X, y)
        return self

    def transform(self, X: Any) -> Any:
        """Return the scores."""
        return self.model_.transform(X)
