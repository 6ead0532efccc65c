"""Dask arrays and frames: a tree reduction over their blocks of rows, and lazy scores.

Dask is imported only once one of its collections has been passed in.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ordsdr.core.data.matrices import is_lazy, on_host, unwrapped
from ordsdr.errors import InputError
from ordsdr.estimators.validation.features import check_columns, check_rows
from ordsdr.estimators.validation.pairing import (
    by_label,
    require_same_labels,
    require_sorted_alike,
    require_unsorted,
)

MOST_GATHERED = 50_000_000
"""Up to this many responses are brought together, to slice them exactly as one ``fit`` does."""

_FAN_IN = 4


def in_whole_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Record or check the columns without computing a row; return X in blocks of whole rows."""
    X = unwrapped(X)
    if X.ndim != 2:
        raise InputError(f"X must have rows and columns, but it has {X.ndim} dimensions.")
    check_columns(estimator, X, reset=reset)
    return X if _is_frame(X) else X.rechunk({1: -1})


def _is_frame(values: Any) -> bool:
    """Say whether this is a frame or a series, of pandas or of Dask."""
    return hasattr(values, "loc")


def _parts(collection: Any, optimize: bool = True) -> list[Any]:
    return list(np.ravel(np.array(collection.to_delayed(optimize_graph=optimize), dtype=object)))


def _sized(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _are_cut_alike(X: Any, values: Any) -> bool:
    """Say whether parts of unknown length can be paired as they are, and checked when read."""
    if not is_lazy(values) or values.npartitions != X.npartitions:
        return False
    return any(_is_frame(own) or np.isnan(own.shape[0]) for own in (X, values))


def paired(X: Any, *columns: Any) -> tuple[list[Any], list[tuple[Any, ...]]]:
    """Pair the rows of X with those of y and any weights.

    Return those columns in the order of X, and a delayed tuple (X, y, ...) for each block of rows.
    """
    import dask

    ordered = [unwrapped(column) for column in columns]
    require_sorted_alike(unwrapped(X), *ordered)
    for column in ordered:
        if not (_is_frame(X) and _is_frame(column)):
            require_unsorted(X, column)
    if all(_are_cut_alike(X, column) for column in ordered):
        # Dask's optimiser would fuse the partitions of each selection in its own way.
        return ordered, list(zip(*(_parts(own, False) for own in (X, *ordered)), strict=True))

    parts = _parts(X)
    ordered = [on_host(column) if _is_frame(column) else column for column in ordered]
    if _is_frame(X):
        indexes = dask.compute(*(part.index for part in parts))
        lengths, labels = tuple(map(len, indexes)), indexes[0].append(list(indexes[1:]))
        ordered = [by_label(own, X, labels) if _is_frame(own) else own for own in ordered]
    else:
        lengths = _sized(X).chunks[0]
    cuts = map(partial(_cut, lengths), ordered, ("y", "sample_weight"))
    return ordered, list(zip(parts, *cuts, strict=True))


def _cut(lengths: tuple[int, ...], column: Any, name: str) -> list[Any]:
    import dask

    column = _sized(column) if is_lazy(column) else column
    if len(column) != sum(lengths):
        raise InputError(f"X has {sum(lengths)} rows and {name} has {len(column)}. Give one a row.")
    if is_lazy(column):
        return _parts(column.rechunk({0: lengths}))
    if _is_frame(column):
        column = column.squeeze(axis=1).array if column.ndim == 2 else column.array
    runs = zip(np.cumsum(lengths), lengths, strict=True)
    return [dask.delayed(column[end - size : end], traverse=False) for end, size in runs]


def gathered(column: Any) -> Any:
    """Bring a column together; None if it is too long for that, or has no rows."""
    import dask

    if not is_lazy(column):
        return column if len(column) else None
    parts = _parts(column)
    short = dask.delayed(partial(_if_short, most=MOST_GATHERED // len(parts)))
    values = dask.compute(*map(short, parts))
    return None if any(own is None for own in values) else gathered(np.concatenate(values))


def _if_short(values: Any, most: int) -> Any:
    return np.asarray(values) if len(values) <= most else None


def reduce_blocks(
    blocks: list[tuple[Any, ...]], summarise: Callable[..., Any], combine: Callable[[Any, Any], Any]
) -> Any:
    """Summarise each block where it lies, and combine the summaries in a tree; None is no rows."""
    import dask

    leaf, node = dask.delayed(partial(_leaf, summarise)), dask.delayed(partial(_node, combine))
    level = [leaf(*block) for block in blocks]
    while len(level) > 1:
        level = [node(*level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
    return level[0].compute()


def _leaf(summarise: Callable[..., Any], X: Any, *columns: Any) -> Any:
    require_same_labels(X, *columns)
    return summarise(check_rows(None, X, in_blocks=True), *columns) if X.shape[0] else None


def _node(combine: Callable[[Any, Any], Any], *parts: Any) -> Any:
    filled = [part for part in parts if part is not None]
    return reduce(combine, filled) if filled else None


def map_rows(estimator: BaseEstimator, X: Any, scores_of: Callable[[Any], Any]) -> Any:
    """Return the lazy scores of X: an array, or for a frame a frame with its index."""
    X, names = in_whole_rows(estimator, X, reset=False), estimator.get_feature_names_out()

    def as_array(block: Any) -> Any:
        if block.shape[0] == 0:
            return np.empty((0, len(names)))
        return scores_of(block)

    def as_frame(block: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(as_array(block), index=block.index, columns=names)

    if _is_frame(X):
        return X.map_partitions(as_frame, meta=dict.fromkeys(names, "f8"))
    return X.map_blocks(as_array, chunks=(X.chunks[0], (len(names),)), meta=np.empty((0, 0)))
