"""Fit a model to a table: in memory, or in batches when the table is large."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ordsdr.cli.messages import note
from ordsdr.cli.models import for_columns
from ordsdr.cli.streaming import read_responses, stream_named, stream_tuned
from ordsdr.core.compute.memory import require_memory
from ordsdr.estimators.predictors.tuned import TunedFit
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation.models import first_response, last_step, preparer_of, steps_of
from ordsdr.io.datasets.dataset import Dataset, load
from ordsdr.io.datasets.parsing import encoded_width, is_sparse
from ordsdr.io.datasets.plan import ColumnPlan
from ordsdr.io.datasets.schema import Schema
from ordsdr.io.tables.table import LARGE_CELLS
from ordsdr.progress import progress_bar
from ordsdr.wording import quoted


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


def read_table(plan: ColumnPlan, models: Iterable[Any], remedy: str) -> tuple[Dataset, list[str]]:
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
    if data.plan.roles.event and (is_classifier(model) or is_regressor(model)):
        raise ValueError("With --event the target is a censored time. Use --method survival.")
    if is_classifier(model) and not holds_classes(data):
        raise ValueError(
            f"The target {quoted(target.name)} holds a measurement. Use --method regressor, or "
            "--response categorical if each value is a class."
        )
    if is_regressor(model) and (response == "categorical" or not target.is_numeric):
        raise ValueError(
            f"The target {quoted(target.name)} holds classes. Use --method classifier."
        )


def fit_table(model: Any, plan: ColumnPlan, needs_rows: bool, in_batches: bool) -> TableFit:
    """Fit to the rows that have a response; ``in_batches`` asks for batches at any size."""
    estimator, table = last_step(model), plan.table
    is_tuned = isinstance(estimator, TunedFit)
    can_stream = is_tuned or (
        hasattr(estimator, "partial_fit")
        and estimator.n_components != "auto"
        and len(plan.targets) == 1
        and not plan.roles.event
    )
    width = encoded_width(table, plan.predictors)
    # The moments of a table that is nearly square are larger than its rows.
    is_tall = table.n_rows > (1 if in_batches else 30) * width
    is_large = table.is_large or table.n_rows * width > LARGE_CELLS
    if can_stream and is_tall and is_large and not (needs_rows or table.is_sparse):
        if not is_tuned:
            return TableFit(*stream_named(model, plan))
        responses = read_responses(plan)
        check_kind(model, responses)
        return TableFit(*stream_tuned(model, responses))
    remedy = (
        "Use fewer rows or --columns. A tall table of any size can be read in batches, without "
        "--tests or --report, by the default method and by dr, sir, save, sir2, ssdr and pca."
    )
    data, notes = read_table(plan, [model], remedy)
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
