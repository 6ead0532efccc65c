"""Put checked rows, a response and weights together as a sample, and split it as ``cv`` asks.

The split follows any column that orders the rows in time.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import on_host
from ordsdr.core.data.sample import (
    WEIGHTINGS,
    Sample,
    are_classes,
    check_weights,
    deviance_residuals,
    distinct,
    effective_weights,
    is_whole,
    require_enough_rows,
)
from ordsdr.core.heldout.copies import observations
from ordsdr.core.heldout.folds import Folds, Time, given_folds, make_folds
from ordsdr.core.heldout.series import SERIES_EVIDENCE, serial_evidence
from ordsdr.errors import TARGET, InputError, Phrase, Setting
from ordsdr.estimators.validation.parameters import check_choice, invalid, is_auto, is_count
from ordsdr.estimators.validation.response import (
    check_response,
    check_survival,
    declared_levels,
    is_censored,
)
from ordsdr.preparation import Columns
from ordsdr.preparation.schema import Kind
from ordsdr.wording import quoted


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


def check_groups(groups: Any, n_rows: int, sample_weight: ArrayLike | None) -> IntArray | None:
    """Return a code for the group of each row whose weight is not 0."""
    if groups is None:
        return None
    values = np.asarray(on_host(groups))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"groups has shape {values.shape}, but X has {n_rows} rows. Give one group a row."
        )
    codes = pd.factorize(values.ravel())[0]
    if codes.min() < 0:
        raise InputError(f"groups is missing in row {codes.argmin()}. Give every row a group.")
    weights = check_weights(sample_weight, n_rows)
    return codes if weights is None else codes[weights > 0]


def check_folds(
    cv: Any,
    sample: Sample,
    X: Matrix,
    y: Any,
    sample_weight: ArrayLike | None,
    groups: Any,
    repeats: int = 1,
    time: Time | None = None,
) -> Folds:
    """Split ``sample``, which is X and y without their rows of weight 0."""
    codes = check_groups(groups, len(X), sample_weight)
    if not is_count(repeats) or (repeats > 1 and not is_count(cv)):
        raise invalid("repeats", repeats, "a count, with a number of folds")
    if is_count(cv, 2):
        return make_folds(sample, int(cv), codes, repeats, time)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        allowed = "a number of folds from 2, a splitter, or a list of (train, test) indices"
        raise invalid("cv", cv, allowed)
    weights = check_weights(sample_weight, len(X))
    kept = np.ones(len(X), bool) if weights is None else weights > 0
    places = np.where(kept, np.cumsum(kept) - 1, -1)
    splits = [
        (places[train][kept[train]], places[test][kept[test]])
        for train, test in check_cv(cv).split(X, np.ravel(on_host(y)), on_host(groups))
    ]
    return given_folds(sample, splits, codes, time)


def find_time(
    time: Any, columns: Columns, sample: Sample, weights: FloatArray | None, groups: IntArray | None
) -> Time | None:
    """Return the column that ``time`` names, or for "auto" any date along which y is a series.

    ``sample`` and ``groups`` lack the rows whose ``weights`` are 0. A gap counts as
    earlier than any time.
    """

    def read(position: int) -> Time:
        values = columns.values(position)[slice(None) if weights is None else weights > 0]
        first = np.min(values, where=np.isfinite(values), initial=0.0)
        return Time(columns.names[position], np.where(np.isfinite(values), values, first - 1))

    if time is None:
        return None
    if not is_auto(time):
        return read(_time_column(time, columns))
    if not (dates := [read(j) for j in columns.schema.dates.tolist()]):
        return None
    rows = observations(sample).rows  # the copies of a row share its date, and make no series
    codes = None if groups is None else groups[rows]
    evidence = [serial_evidence(own.values[rows], sample.y[rows], codes) for own in dates]
    return dates[np.argmax(evidence)] if max(evidence) > SERIES_EVIDENCE else None


def _time_column(time: Any, columns: Columns) -> int:
    (position,) = columns.schema.find("time", [time])
    if columns.schema.kinds[position] == Kind.LEVELS:
        raise InputError(
            Setting("time"),
            f" names {quoted(columns.names[position])}, which holds text. Give dates or numbers.",
        )
    return position
