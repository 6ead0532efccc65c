"""Make sure that each row of X meets its own response, weight and group."""

from typing import Any

import pandas as pd

from ordsdr.core.data.matrices import is_lazy
from ordsdr.errors import FitWarning, InputError, warn

_PANDAS = (pd.Series, pd.DataFrame)
_ONE_FRAME = "Take X and y from one frame, or give both the same index of unique labels."


def _is_reordering(labels: pd.Index, others: pd.Index) -> bool:
    return bool(len(labels) == len(others) and labels.is_unique and labels.isin(others).all())


def check_aligned(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
    """Point out pandas columns whose index lists the rows of X in another order.

    They are not refused, because scikit-learn's permutation tests shuffle y in just this way.
    """
    if is_lazy(X):
        return  # its rows are paired a block at a time
    require_unsorted(y, sample_weight, groups)
    require_sorted_alike(X, y, sample_weight, groups)
    if not isinstance(X, pd.DataFrame):
        return
    for name, values in (("y", y), ("sample_weight", sample_weight), ("groups", groups)):
        if not isinstance(values, _PANDAS) or values.index.equals(X.index):
            continue
        if _is_reordering(X.index, values.index):
            message = (
                f"X and {name} have the same index labels in different orders, and rows are "
                f"matched by position. Pass {name}.loc[X.index] to match them by label, or "
                f"{name}.to_numpy() if the positions are right."
            )
            warn(FitWarning(message), stacklevel=4)


def require_unsorted(*inputs: Any) -> None:
    """Refuse to pair rows by position after Dask has sorted some by their index."""
    frames = [own for own in inputs if is_lazy(own) and hasattr(own, "loc")]
    if any(_has_sorted(step) for frame in frames for step in frame.expr.walk()):
        raise InputError(
            "Dask has sorted the rows by their index, so their positions need not match those of "
            f"X, y and any weights. {_ONE_FRAME} Or pass sort=False to dd.from_pandas."
        )


def _has_sorted(step: Any) -> bool:
    """Say whether a step of a Dask frame's expression may have changed the order of its rows."""
    if type(step).__name__ == "FromGraph":  # After persist, only the index tells.
        return step.known_divisions and not isinstance(step._meta.index, pd.RangeIndex)
    sorts = type(step).__name__ == "FromPandas" and step.operand("sort")
    return sorts and not step.operand("frame").index.is_monotonic_increasing


def require_sorted_alike(*inputs: Any) -> None:
    """Refuse a Dask array whose frame Dask may have sorted, unless all inputs share that order."""
    given = [own for own in inputs if own is not None]
    arrays = [own for own in given if is_lazy(own) and not hasattr(own, "loc")]
    if not any(_is_sorted(_labels(own)) for own in arrays):
        return
    first, *others = labels = list(map(_labels, given))
    if any(own is None for own in labels) or not all(map(first.equals, others)):
        raise InputError(
            "A Dask array was made from a frame, and Dask may have sorted the rows by their index, "
            "so their positions need not match. Take X, y and any weights from one Dask frame, or "
            "call reset_index(drop=True) before dd.from_pandas."
        )


def _labels(values: Any) -> Any:
    """Return the index of a pandas object, or of the partitions in a Dask graph; else None."""
    if not is_lazy(values):
        return values.index if isinstance(values, _PANDAS) else None
    held = ((key, getattr(task, "value", task)) for key, task in values.__dask_graph__().items())
    parts = {
        key[-1]: own.index
        for key, own in held
        if isinstance(key, tuple) and isinstance(own, _PANDAS)
    }
    indexes = [parts[place] for place in sorted(parts)]
    return indexes[0].append(indexes[1:]) if indexes else None


def _is_sorted(labels: pd.Index | None) -> bool:
    """Say whether an index is as sorting leaves one. An array's graph keeps no other trace."""
    if labels is None or isinstance(labels, pd.RangeIndex):
        return False
    return labels.is_monotonic_increasing


def by_label(values: Any, X: Any, labels: pd.Index) -> Any:
    """Put a pandas column in the order of a Dask frame, whose rows have these labels."""
    if values.index.equals(labels):
        return values
    if not _is_reordering(labels, values.index):
        require_unsorted(X)
        return values
    if not X.known_divisions:  # Dask did not sort X, so either labels or positions may be meant
        raise InputError(f"X and y have the same index labels in different orders. {_ONE_FRAME}")
    return values.loc[labels]


def require_same_labels(X: Any, *columns: Any) -> None:
    """Refuse partitions of Dask frames that hold different rows."""
    for values in columns:
        are_labelled = isinstance(X, pd.DataFrame) and isinstance(values, _PANDAS)
        if are_labelled and not values.index.equals(X.index):
            raise InputError(f"The partitions of X and y hold different rows. {_ONE_FRAME}")
