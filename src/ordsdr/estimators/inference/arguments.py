"""Check the arguments of the inference methods."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ordsdr.core.compute.resampling import Seed
from ordsdr.core.data.arrays import IntArray
from ordsdr.estimators.validation.parameters import check_count, is_count
from ordsdr.inference.resampling.draws import ResamplingOptions


def check_share(name: str, value: Any, usual: float) -> float:
    """Return a number strictly between 0 and 1."""
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise ValueError(f"{name}={value!r} is not valid. Use a fraction, such as {usual}.")
    return float(value)


def check_resampling(
    name: str, count: Any, random_state: Seed, n_jobs: int | None
) -> ResamplingOptions:
    """Read the three arguments that all resampling takes."""
    return ResamplingOptions.of(check_count(name, count), random_state, n_jobs)


def column_names(estimator: BaseEstimator) -> NDArray[np.object_]:
    """Return the names of the fitted columns: ``x0``, ``x1``, ... where X had none."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    return np.array([f"x{j}" for j in range(estimator.n_features_in_)], dtype=object)


def check_column_sets(columns: Any, names: NDArray[np.object_]) -> dict[Hashable, IntArray]:
    """Turn names, positions, lists of them, or a mapping to those, into named sets of positions."""
    if columns is None:
        return {name: np.array([j]) for j, name in enumerate(names)}
    places = {name: j for j, name in enumerate(names)}

    def place(column: Any) -> int:
        if isinstance(column, str) and column in places:
            return places[column]
        if is_count(column, -len(names)) and column < len(names):
            return int(column) % len(names)
        raise ValueError(
            f"X has no column {column!r}. Give a name, such as {names[0]!r}, "
            f"or a position from 0 to {len(names) - 1}."
        )

    def positions(entry: Any) -> IntArray:
        return np.array(list(dict.fromkeys(map(place, _listed(entry)))), dtype=np.intp)

    if isinstance(columns, Mapping):
        sets = {name: positions(entry) for name, entry in columns.items()}
    else:
        sets = {" + ".join(names[own]): own for own in map(positions, _listed(columns))}
    if not sets or not all(map(len, sets.values())):
        raise ValueError(f"columns={columns!r} has an empty set. Name at least one column in each.")
    return sets


def _listed(entry: Any) -> list[Any]:
    return list(entry) if np.iterable(entry) and not isinstance(entry, str) else [entry]
