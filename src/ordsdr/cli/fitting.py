"""Fit an estimator to a table: in memory, or in batches when the table is large."""

import warnings
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from ordsdr.cli.messages import note
from ordsdr.cli.models import for_columns
from ordsdr.core.compute.memory import require_memory
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.io.datasets.dataset import BatchedDataset, GapsFound, TrainingRows, load
from ordsdr.io.datasets.encoding import Matrix
from ordsdr.io.datasets.plan import Plan
from ordsdr.io.tables.cells import quoted
from ordsdr.io.tables.table import LARGE_CELLS
from ordsdr.progress import progress_bar

# Exact slices need the whole response in memory, at about 30 bytes a row.
_MOST_RESPONSES = 2**24
_MOST_THREADS = 4


@dataclass(frozen=True)
class Fitted:
    """A fitted model and how its table was read; ``rows`` is None after a fit in batches."""

    model: Any
    plan: Plan
    n_rows: int
    notes: list[str]
    rows: TrainingRows | None = None

    @property
    def is_wide(self) -> bool:
        """Whether there are too few rows to fill the columns' space."""
        return self.n_rows <= len(self.plan.encoding.features)


def named(X: Matrix, features: Sequence[str] | pd.Index) -> pd.DataFrame:
    """Put names on a matrix's columns without copying it."""
    return pd.DataFrame(X, columns=features, copy=False)


def load_rows(plan: Plan, remedy: str) -> tuple[TrainingRows, Plan, list[str]]:
    """Read the whole table, or refuse at once if it cannot be held."""
    table, width = plan.table, len(plan.encoding.features)
    job = f"Holding about {table.n_rows:,} rows and {width:,} columns of {table.source}"
    require_memory(1.5 * table.n_rows * width, job, remedy)
    with progress_bar("Reading") as progress:
        data = load(plan, progress)
    note(*data.notes)
    return data.rows, data.plan, data.notes


def misfit(model: Any, rows: TrainingRows, plan: Plan, response: str) -> str | None:
    """Say why a predictor is of the wrong kind for the target, if it is."""
    target = plan.targets[0]
    if not hasattr(model, "predict"):
        return None
    if not is_classifier(model):
        if target.levels or response == "categorical":
            return f"The target {quoted(target.name)} holds classes. Use --method classifier."
    elif not holds_classes(rows, plan, response):
        return (
            f"The target {quoted(target.name)} holds a measurement. Use --method regressor, or "
            "--response categorical if each value is a class."
        )
    return None


def holds_classes(rows: TrainingRows, plan: Plan, response: str) -> bool:
    """Tell whether the first target is classes, by the rule that the reductions follow."""
    if plan.targets[0].levels or response != "auto":
        return response != "continuous"
    return check_sample(rows.X, rows.get("y0"), rows.get("weights"), "auto").labels is not None


def fit_table(model: Any, plan: Plan, response: str, needs_rows: bool, in_batches: bool) -> Fitted:
    """Fit to the complete rows; ``in_batches`` asks for batches whatever the table's size."""
    can_stream = (
        hasattr(model, "partial_fit")
        and model.get_params().get("n_components") != "auto"
        and len(plan.targets) == 1
        and not needs_rows
    )
    # The moments of a table that is nearly square are larger than its rows.
    is_tall = plan.table.n_rows > (1 if in_batches else 30) * len(plan.encoding.features)
    is_large = plan.table.is_large or plan.table.n_rows * len(plan.encoding.features) > LARGE_CELLS
    if can_stream and is_tall and is_large:
        return _fit_in_batches(model, plan)
    rows, plan, notes = load_rows(
        plan,
        "Use fewer rows or --columns. A tall table of any size can be read in batches by dr, sir, "
        "save, sir2, ssdr and pca, without --components auto, --tests or --report.",
    )
    if reason := misfit(model, rows, plan, response):
        raise ValueError(reason)
    return fit_rows(model, Fitted(model, plan, len(rows.X), notes, rows))


def fit_rows(model: Any, data: Fitted) -> Fitted:
    """Fit a model to rows that have been read."""
    rows, plan = data.rows, data.plan
    assert rows is not None
    extras = {"sample_weight": rows.get("weights")}
    if has_fit_parameter(model, "groups"):
        extras["groups"] = rows.get("groups")
    extras = {name: values for name, values in extras.items() if values is not None}
    if "sample_weight" in extras and not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} takes no --weights. Choose another --method.")
    with progress_bar("Fitting"):
        for_columns(model, plan).fit(named(rows.X, plan.encoding.features), rows.y, **extras)
    return replace(data, model=model)


def _fit_in_batches(model: Any, plan: Plan) -> Fitted:
    with progress_bar("Reading in batches") as progress:
        data = BatchedDataset(plan, progress)
        try:
            fitted = _pass(model, data)
        except GapsFound:
            data.find_gaps()
            fitted = _pass(model, data)
    note(*data.notes)
    fitted.summary()  # The directions are found, and any refusal raised, when first asked for.
    return Fitted(fitted, data.plan, data.n_rows, data.notes)


def _pass(model: Any, data: BatchedDataset) -> Any:
    """Deal the batches in turn to a few models, a thread each, and merge those at the end."""
    model = clone(model).set_params(**_slices_of_a_whole_fit(model, data))
    features = pd.Index(data.plan.encoding.features)
    shards = [clone(model) for _ in range(min(pl.thread_pool_size(), _MOST_THREADS))]
    running: deque[Future[Any]] = deque()
    # Idle BLAS threads spin, which would take the cores that the file is decoded on.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(shards)) as pool:
        for rows, shard in zip(data.batches(), cycle(shards)):
            if len(running) == len(shards):
                running.popleft().result()
            chunk = named(rows.X, features), rows.y, rows.get("weights")
            running.append(pool.submit(shard.partial_fit, *chunk))
        for future in running:
            future.result()
    first, *others = [shard for shard in shards if shard.__sklearn_is_fitted__()] or [model]
    return first.merge(*others)


def _slices_of_a_whole_fit(model: Any, data: BatchedDataset) -> dict[str, Any]:
    """Learn how `fit` would slice a numeric response, from a fit to it and one stand-in column."""
    if data.plan.targets[0].levels or model.response == "categorical":
        return {}
    if data.plan.table.n_rows > _MOST_RESPONSES:
        note(f"With over {_MOST_RESPONSES:,} rows, any slices are cut at approximate quantiles.")
        return {}
    parts = [(rows.y, rows.get("weights")) for rows in data.responses()]
    y = np.concatenate([part[0] for part in parts])
    weights = None if data.plan.weights is None else np.concatenate([part[1] for part in parts])
    del parts
    stand_in = np.random.default_rng(0).integers(256, size=(len(y), 1), dtype=np.uint8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pilot = clone(model).set_params(n_components=None).fit(stand_in, y, weights)
    if pilot.slice_edges_ is None:
        return {"response": "categorical"}
    return {"response": "continuous", "slice_edges": pilot.slice_edges_.tolist()}
