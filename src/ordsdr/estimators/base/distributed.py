"""Dask arrays and frames: a tree reduction of moments, and lazy scores.

Dask is imported only once one of its collections has been passed in.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.moments.stream import Cells, combine, summarise
from ordsdr.estimators.validation.columns import check_rows, is_lazy
from ordsdr.estimators.validation.sample import check_chunk, complete_sample, numbers_may_be_classes

MOST_GATHERED = 50_000_000
"""Up to this many responses are brought together, to slice them exactly as one ``fit`` does."""

_FAN_IN = 4


def _check_columns(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Record or check the columns without computing a row; return X in blocks of whole rows."""
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimensions.")
    if hasattr(X, "columns"):
        row = pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
        check_rows(estimator, row, reset=reset)
        return X
    check_rows(estimator, np.zeros((1, X.shape[1])), reset=reset)
    return X.rechunk({1: -1})


def _parts(collection: Any) -> list[Any]:
    return list(np.ravel(np.array(collection.to_delayed(), dtype=object)))


def _lengths(collection: Any) -> tuple[int, ...]:
    if not hasattr(collection, "chunks"):
        return tuple(collection.map_partitions(len).compute())
    known = not np.isnan(collection.shape[0])
    return (collection if known else collection.copy().compute_chunk_sizes()).chunks[0]


def _split_like(values: Any, X: Any, name: str) -> list[Any]:
    """Cut a response or weights into the same runs of rows as X."""
    import dask

    if values is None:
        return [None] * X.npartitions
    if not is_lazy(values):
        lengths, total = _lengths(X), len(values)
        rows = values.iloc if hasattr(values, "iloc") else values
        ends = np.cumsum(lengths)
        parts = [
            dask.delayed(rows[end - size : end], traverse=False)
            for end, size in zip(ends, lengths, strict=True)
        ]
    else:
        sizes = [getattr(c, "chunks", [[np.nan]])[0] for c in (X, values)]
        if values.npartitions == X.npartitions and (np.isnan(sizes[0][0] + sizes[1][0])):
            return _parts(values)  # each pair is checked for equal length when it is read
        lengths = _lengths(X)
        if not hasattr(values, "chunks"):
            values = values.to_dask_array(lengths=True)
        elif np.isnan(values.shape[0]):
            values = values.copy().compute_chunk_sizes()
        total = values.shape[0]
        parts = _parts(values.rechunk({0: lengths})) if total == sum(lengths) else []
    if total != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows and {name} has {total}. Give one a row.")
    return parts


def _if_short(y: Any, weights: Any, most: int) -> tuple[Any, Any] | None:
    return (np.asarray(y), weights) if len(y) <= most else None


def _exact_slices(
    ys: list[Any], weights: list[Any], plan: SlicePlan, response: str, weighting: str
) -> tuple[SlicePlan, str]:
    """Settle how a numeric y is read and cut, unless it is too long to bring together."""
    import dask

    short = dask.delayed(partial(_if_short, most=MOST_GATHERED // len(ys)))
    parts = dask.compute(*map(short, ys, weights))
    if None in parts or not sum(len(y) for y, _ in parts):
        return plan, response
    y = np.concatenate([y for y, _ in parts])
    given = None if weights[0] is None else np.concatenate([w for _, w in parts])
    chunk = check_chunk(np.empty((len(y), 0)), y, given, response, weighting)
    slicing, _ = slice_sample(complete_sample(chunk, undecided=response == "auto"), plan)
    if slicing.edges is None:
        return plan, "categorical"
    return replace(plan, edges=slicing.edges), "continuous"


def summarise_rows(
    rows: Matrix, y: Any, weights: Any, plan: SlicePlan, response: str, weighting: str
) -> Cells | None:
    """Check and summarise one chunk; None if no row has any weight."""
    chunk = check_chunk(rows, y, weights, response, weighting)
    undecided = numbers_may_be_classes(response, plan.edges)
    return summarise(chunk, plan, undecided) if len(chunk.y) else None


def _summarise(
    X: Any, y: Any, weights: Any, plan: SlicePlan, response: str, weighting: str
) -> Cells | None:
    if X.shape[0] == 0:
        return None
    return summarise_rows(
        check_rows(None, X, in_blocks=True), y, weights, plan, response, weighting
    )


def _combine(*parts: Cells | None, plan: SlicePlan) -> Cells | None:
    filled = [part for part in parts if part is not None]
    return reduce(partial(combine, plan=plan), filled) if filled else None


def summarise_lazy(
    estimator: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    plan: SlicePlan,
    response: str,
    weighting: str,
    reset: bool,
) -> Cells | None:
    """Summarise each block of rows where it lies, and combine the summaries in a tree."""
    import dask

    X = _check_columns(estimator, X, reset)
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    ys, weights = _split_like(y, X, "y"), _split_like(sample_weight, X, "sample_weight")
    numeric = getattr(getattr(y, "dtype", None), "kind", "f") in "iuf"
    if reset and numeric and plan.edges is None and response != "categorical":
        plan, response = _exact_slices(ys, weights, plan, response, weighting)

    leaf = dask.delayed(partial(_summarise, plan=plan, response=response, weighting=weighting))
    node = dask.delayed(partial(_combine, plan=plan))
    level = list(map(leaf, _parts(X), ys, weights))
    while len(level) > 1:
        level = [node(*level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
    return level[0].compute()


def map_rows(estimator: BaseEstimator, X: Any, scores_of: Callable[[Any], Any]) -> Any:
    """Return the lazy scores of X: an array, or for a frame a frame with its index."""
    X, names = _check_columns(estimator, X, reset=False), estimator.get_feature_names_out()

    def as_array(block: Any) -> Any:
        if block.shape[0] == 0:
            return np.empty((0, len(names)))
        return scores_of(check_rows(None, block, in_blocks=True))

    def as_frame(block: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(as_array(block), index=block.index, columns=names)

    if hasattr(X, "columns"):
        return X.map_partitions(as_frame, meta=dict.fromkeys(names, "f8"))
    return X.map_blocks(as_array, chunks=(X.chunks[0], (len(names),)), meta=np.empty((0, 0)))
