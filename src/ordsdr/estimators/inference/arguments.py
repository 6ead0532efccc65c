"""Check the arguments of the inference methods."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ordsdr.core.compute.resampling import Seed, fixed_seed
from ordsdr.core.data.arrays import IntArray
from ordsdr.errors import InputError
from ordsdr.estimators.validation.parameters import check_count, invalid, is_count
from ordsdr.inference.resampling.draws import ResamplingOptions


def check_share(name: str, value: Any, usual: float) -> float:
    """Return a number strictly between 0 and 1."""
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise invalid(name, value, f"a fraction, such as {usual}")
    return float(value)


def check_resampling(
    name: str, count: Any, random_state: Seed, n_jobs: int | None
) -> ResamplingOptions:
    """Read the three arguments that all resampling takes."""
    return ResamplingOptions(check_count(name, count), fixed_seed(random_state), n_jobs)


def check_permutations(count: Any, random_state: Seed, n_jobs: int | None) -> ResamplingOptions:
    """Use exactly ``count`` permutations; without one, up to 999."""
    most = 999 if count is None else count
    options = check_resampling("n_permutations", most, random_state, n_jobs)
    return replace(options, may_stop=count is None)


def column_names(estimator: BaseEstimator) -> NDArray[np.object_]:
    """Return the names of the fitted columns: ``x0``, ``x1``, ... where X had none."""
    if hasattr(estimator, "feature_names_in_"):
        return estimator.feature_names_in_
    return np.array([f"x{j}" for j in range(estimator.n_features_in_)], dtype=object)


def check_column_sets(columns: Any, names: NDArray[np.object_]) -> dict[Hashable, IntArray]:
    """Turn names, positions, lists of them, or a mapping to those, into named sets of positions."""
    places: dict[Hashable, list[int]] = {}
    for j, name in enumerate(names):
        places.setdefault(name, []).append(j)
    known = list(places)

    def name_of(column: Any) -> Any:
        if isinstance(column, str) and column in places:
            return column
        if is_count(column, -len(known)) and column < len(known):
            return known[column]
        raise InputError(
            f"X has no column {column!r}. Give a name, such as {known[0]!r}, "
            f"or a position from 0 to {len(known) - 1}."
        )

    def names_in(entry: Any) -> list[Any]:
        return list(dict.fromkeys(map(name_of, _listed(entry))))

    if isinstance(columns, Mapping):
        named = {name: names_in(entry) for name, entry in columns.items()}
    else:
        entries = map(names_in, known if columns is None else _listed(columns))
        named = {" + ".join(own): own for own in entries}
    sets = {key: np.array([j for name in own for j in places[name]]) for key, own in named.items()}
    if not sets or not all(map(len, sets.values())):
        raise InputError(f"columns={columns!r} has an empty set. Name at least one column in each.")
    return sets


def _listed(entry: Any) -> list[Any]:
    return list(entry) if np.iterable(entry) and not isinstance(entry, str) else [entry]
