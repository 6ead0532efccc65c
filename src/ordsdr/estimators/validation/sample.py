"""Put checked rows, a response and weights together as a sample."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.containers import on_host
from ordsdr.core.data.sample import (
    Sample,
    are_classes,
    distinct,
    effective_weights,
    is_whole,
    require_enough_rows,
)
from ordsdr.core.data.survival import deviance_residuals
from ordsdr.core.data.weights import WEIGHTINGS, check_weights
from ordsdr.errors import TARGET, InputError, Phrase, Setting
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.estimators.validation.response import (
    check_response,
    check_survival,
    declared_levels,
    is_censored,
)


def check_sample(
    X: Matrix, y: Any, sample_weight: ArrayLike | None, response: str, weighting: str = "relative"
) -> Sample:
    """Check the response and weights that go with rows from :func:`check_rows`."""
    chunk = check_chunk(X, y, sample_weight, response, weighting)
    return complete_sample(chunk, undecided=response == "auto")


def check_chunk(
    X: Matrix, y: Any, sample_weight: ArrayLike | None, response: str, weighting: Any
) -> Sample:
    """Check y and the weights, and drop rows of weight 0; nothing is decided or rescaled yet."""
    n_rows, y = X.shape[0], on_host(y)
    if is_censored(y) and response == "auto":
        survival = check_survival(y, n_rows)
        chunk = Sample(X, survival.time, survival=survival)
    else:
        values, labels = check_response(y, n_rows, response)
        chunk = Sample(X, values, labels, levels=None if labels is None else declared_levels(y))
    check_choice("weighting", weighting, WEIGHTINGS)
    weights = check_weights(sample_weight, n_rows, weighting)
    if weights is None:
        return chunk
    chunk = replace(chunk, weights=weights, weighting=weighting)
    return chunk if weights.all() else chunk.take(np.flatnonzero(weights))


def complete_sample(chunk: Sample, undecided: bool) -> Sample:
    """Take a chunk as all the rows: scale its weights, and settle how a numeric y is read."""
    y, labels, weights = chunk.y, chunk.labels, chunk.weights
    require_weighted_rows(len(y))
    require_enough_rows(chunk.size if chunk.weighting == "counts" and len(y) > 1 else len(y))
    if weights is not None and chunk.weighting == "relative":
        weights = effective_weights(weights)
    if chunk.survival is not None:
        if not undecided:
            raise InputError(Setting("slice_edges"), " cannot cut censored times. Leave it out.")
        if not chunk.survival.event.any():
            raise InputError("Every time is censored. Give rows in which the event was seen.")
        y = deviance_residuals(chunk.survival, weights)
    elif labels is None and undecided and is_whole(y):
        values, codes = distinct(y, whole=True)
        if are_classes(values, np.bincount(codes, weights)):
            y, labels = codes, values
    if labels is None:
        y = y.astype(np.float64, copy=False)
    return replace(chunk, y=y, labels=labels, weights=weights)


def require_weighted_rows(count: int) -> None:
    """Refuse weights that leave no row."""
    if count == 0:
        name = Setting("sample_weight")
        raise InputError("Every ", name, " is zero, so no rows are left. Give some a weight.")


def require_ordered(responses: list[Sample], method: str) -> None:
    """Refuse all but one response with an order: numbers, ordered categories or two classes."""
    first, instead = responses[0], Phrase("SIR or DR", "--method sir or dr")
    if len(responses) > 1:
        raise InputError(
            f"{method} takes one response, but ",
            TARGET,
            " has several columns. Pass one, or use ",
            instead,
            ".",
        )
    if first.labels is not None and first.levels is None and 2 < len(first.labels) < len(first.y):
        raise InputError(
            f"{method} needs a ",
            Phrase("y", "target"),
            " with an order, but ",
            TARGET,
            f" has {len(first.labels):,} classes. Use ",
            instead,
            ", or code the classes as numbers if they are ordered.",
        )


def numbers_may_be_classes(response: str, slice_edges: ArrayLike | None) -> bool:
    """Say whether the user has left it open how a numeric y is read."""
    return response == "auto" and slice_edges is None
