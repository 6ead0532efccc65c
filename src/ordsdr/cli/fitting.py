"""Fit a model to a table: in memory, or in batches when the table is large."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ordsdr.cli.messages import note
from ordsdr.cli.models import for_columns
from ordsdr.core.compute.memory import require_memory
from ordsdr.core.compute.threads import one_blas_thread
from ordsdr.errors import TooLargeError, held_warnings
from ordsdr.estimators.predictors.tuned import TunedFit
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation.models import first_response, last_step, preparer_of, steps_of
from ordsdr.io.datasets.dataset import Dataset, batches, concatenate, load
from ordsdr.io.datasets.parsing import encoded_width, is_sparse
from ordsdr.io.datasets.plan import Plan
from ordsdr.io.datasets.schema import Schema
from ordsdr.io.tables.cells import quoted
from ordsdr.io.tables.table import LARGE_CELLS
from ordsdr.progress import progress_bar

# The preparation of a large table is learnt from a random sample of this many cells, or rows
# if that is more.
_SAMPLE_CELLS, _SAMPLE_ROWS = 2**22, 20_000
# A tuned fit of a table too large for memory takes a sample of this many cells.
_TUNING_CELLS = 2**25
# Exact slices need the whole response in memory, at about 30 bytes a row.
_MOST_RESPONSES = 2**24
_MOST_THREADS = 4


@dataclass(frozen=True)
class TableFit:
    """A model fitted to ``n_rows`` rows; after a fit in batches, ``data`` is a sample of them."""

    model: Any
    data: Dataset
    n_rows: int
    notes: list[str]

    @property
    def schema(self) -> Schema:
        """How to read the columns that the model needs."""
        return self.data.plan.schema.needed_by(preparer_of(self.model))


def read_table(plan: Plan, models: Iterable[Any], remedy: str) -> tuple[Dataset, list[str]]:
    """Read the whole table and say what was done, or refuse at once if it cannot be held."""
    table, width = plan.table, len(plan.predictors)
    job = f"Holding about {table.n_rows:,} rows and {width:,} columns of {table.source}"
    if is_sparse(table, plan.predictors) and all(map(_takes_sparse, models)):
        plan = replace(plan, keep_sparse=True)
    else:
        require_memory(1.5 * table.n_rows * width, job, remedy)
    with progress_bar("Reading") as progress:
        data = load(plan, progress)
    notes = data.notes()
    note(*notes)
    return data, notes


def _read_sample(plan: Plan) -> tuple[Dataset, list[str]]:
    """Read a random part of a table that cannot be held."""
    share, rng = (
        _TUNING_CELLS / (plan.table.n_rows * len(plan.predictors)),
        np.random.default_rng(0),
    )
    with progress_bar("Sampling") as progress:
        data = concatenate([p.take(rng.random(len(p)) < share) for p in batches(plan, progress)])
    notes = data.notes(is_sample=True)
    notes.append(
        f"The table does not fit in memory, so the fit uses {len(data):,} random rows. A named "
        "method, such as --method dr, takes them all."
    )
    note(*notes)
    return data, notes


def _takes_sparse(model: Any) -> bool:
    return get_tags(last_step(model)).input_tags.sparse


def holds_classes(data: Dataset) -> bool:
    """Tell whether the first target is classes, by the rule that the reductions follow."""
    roles, no_columns = data.plan.roles, np.empty((len(data), 0))
    y = first_response(data.y)
    sample = check_sample(no_columns, y, data.weights, roles.response, roles.weighting)
    return sample.labels is not None


def check_kind(model: Any, data: Dataset) -> None:
    """Refuse a predictor of the wrong kind for the target."""
    target, response = data.plan.targets[0], data.plan.roles.response
    if is_classifier(model) and not holds_classes(data):
        raise ValueError(
            f"The target {quoted(target.name)} holds a measurement. Use --method regressor, or "
            "--response categorical if each value is a class."
        )
    if is_regressor(model) and (response == "categorical" or not target.is_numeric):
        raise ValueError(
            f"The target {quoted(target.name)} holds classes. Use --method classifier."
        )


def fit_table(model: Any, plan: Plan, needs_rows: bool, in_batches: bool) -> TableFit:
    """Fit to the rows that have a response; ``in_batches`` asks for batches at any size."""
    estimator, table = last_step(model), plan.table
    can_stream = (
        hasattr(estimator, "partial_fit")
        and estimator.n_components != "auto"
        and len(plan.targets) == 1
        and not (needs_rows or plan.roles.event or table.is_sparse)
    )
    width = encoded_width(table, plan.predictors)
    # The moments of a table that is nearly square are larger than its rows.
    is_tall = table.n_rows > (1 if in_batches else 30) * width
    if can_stream and is_tall and (table.is_large or table.n_rows * width > LARGE_CELLS):
        return _fit_in_batches(model, plan)
    remedy = (
        "Use fewer rows or --columns. A tall table of any size can be read in batches by dr, "
        "sir, save, sir2, ssdr and pca, without --components auto, --tests or --report."
    )
    try:
        data, notes = read_table(plan, [model], remedy)
    except TooLargeError:
        if not (is_tall and isinstance(estimator, TunedFit)):
            raise
        data, notes = _read_sample(plan)
    check_kind(model, data)
    return TableFit(fit_rows(for_columns(model, data), data), data, len(data), notes)


def fit_rows(model: Any, data: Dataset) -> Any:
    """Fit each step of a model to rows that have been read."""
    *preparers, estimator = steps_of(model)
    X, extras = data.X, {"sample_weight": data.weights, "groups": data.groups}
    extras = {name: rows for name, rows in extras.items() if has_fit_parameter(estimator, name)}
    if data.weights is not None and "sample_weight" not in extras:
        raise ValueError(f"{type(estimator).__name__} takes no weights. Choose another --method.")
    with progress_bar("Fitting"):
        for preparer in preparers:
            X = preparer.fit_transform(X, sample_weight=data.weights)
        estimator.fit(X, data.y, **extras)
    return model


def _fit_in_batches(model: Any, plan: Plan) -> TableFit:
    """Read the table twice: to learn the preparation and the slices, and then the moments."""
    preparer, estimator = model
    share = max(_SAMPLE_CELLS / len(plan.predictors), _SAMPLE_ROWS) / plan.table.n_rows
    rng, sample, responses = np.random.default_rng(0), [], []
    needs_slices = plan.targets[0].is_numeric and estimator.response != "categorical"
    with progress_bar("Sampling") as progress:
        for part in batches(plan, progress):
            sample.append(part.take(rng.random(len(part)) < share))
            if needs_slices and plan.table.n_rows <= _MOST_RESPONSES:
                responses.append(replace(part, X=part.X.iloc[:0].copy()))
    data = concatenate(sample)
    notes = data.notes(is_sample=share < 1)
    if responses:
        whole = concatenate(responses)
        estimator.set_params(**estimator._exact_slices(whole.y, whole.weights))
    elif needs_slices:
        notes.append(
            f"With over {_MOST_RESPONSES:,} rows, slices are cut at approximate quantiles."
        )
    note(*notes)
    with held_warnings():  # The second pass meets the same cells.
        for_columns(model, data)[0].fit(data.X, sample_weight=data.weights)
    with progress_bar("Fitting in batches") as progress:
        estimator, n_rows = _accumulate(preparer, estimator, batches(plan, progress))
    estimator.summary()  # The directions are found, and any refusal raised, when first asked for.
    return TableFit(make_pipeline(preparer, estimator), data, n_rows, notes)


def _accumulate(preparer: Any, estimator: Any, parts: Iterable[Dataset]) -> tuple[Any, int]:
    """Deal the batches in turn to a few models, a thread each; merge those, and count the rows."""

    def add(shard: Any, part: Dataset) -> None:
        shard.partial_fit(preparer.transform(part.X), part.y, part.weights)

    shards = [clone(estimator) for _ in range(min(pl.thread_pool_size(), _MOST_THREADS))]
    running: deque[Future[None]] = deque()
    n_rows = 0
    # Idle BLAS threads spin, which would take the cores that the file is decoded on.
    with one_blas_thread(), ThreadPoolExecutor(len(shards)) as pool:
        for part, shard in zip(filter(len, parts), cycle(shards)):
            if len(running) == len(shards):
                running.popleft().result()
            running.append(pool.submit(add, shard, part))
            n_rows += len(part)
        for future in running:
            future.result()
    first, *others = [shard for shard in shards if shard.__sklearn_is_fitted__()] or [estimator]
    return first.merge(*others), n_rows
