"""Check the parameters of the estimators, and the arguments of their inference methods."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.parallel import Seed, fixed_seed
from ordsdr.errors import InputError, Setting
from ordsdr.inference.resampling.draws import ResamplingOptions
from ordsdr.preparation.frames import column_finder


def invalid(name: str, value: Any, allowed: str) -> InputError:
    """Return the error for a parameter that is not among the ``allowed`` values."""
    return InputError(Setting(name, value), f" is not valid. Use {allowed}.")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Refuse a parameter that is not one of ``choices``."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        known = ", ".join(map(repr, choices))
        raise InputError(Setting(name, value), f" is not known. Use one of {known}.")


def is_count(value: Any, least: int = 1) -> bool:
    """Say whether a parameter is an integer of at least ``least``."""
    return not isinstance(value, bool) and isinstance(value, Integral) and int(value) >= least


def is_fraction(value: Any) -> bool:
    """Say whether a parameter is a number from 0 to 1."""
    return not isinstance(value, bool) and isinstance(value, Real) and 0 <= float(value) <= 1


def is_auto(value: Any) -> bool:
    """Say whether a parameter, which may be an array, is ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def check_components(value: Any) -> None:
    """Refuse an ``n_components`` that is not a count, ``"auto"`` or None."""
    if not (value is None or is_count(value) or is_auto(value)):
        raise invalid("n_components", value, "a positive integer, 'auto' or None")


def check_shrinkage(value: Any) -> Shrinkage:
    """Return ``"auto"`` or an intensity from 0 to 1."""
    if is_auto(value):
        return "auto"
    if is_fraction(value):
        return float(value)
    raise invalid("shrinkage", value, "'auto' or a number from 0 to 1")


def check_slices(n_slices: Any, slice_edges: ArrayLike | None, default: int = 5) -> SlicePlan:
    """Read the two parameters that say how to cut a continuous response."""
    edges = None
    if slice_edges is not None:
        edges = np.atleast_1d(np.array(slice_edges, dtype=np.float64))
        if edges.ndim != 1 or not edges.size or not (np.diff(edges) > 0).all():
            raise InputError(Setting("slice_edges", slice_edges), " must be increasing numbers.")
    if n_slices is None or is_auto(n_slices):
        return SlicePlan(default, True, edges)
    if not is_count(n_slices, 2):
        raise invalid("n_slices", n_slices, "'auto' or an integer from 2")
    return SlicePlan(int(n_slices), False, edges)


def check_count(name: str, value: Any, least: int = 1) -> int:
    """Return an integer of at least ``least``."""
    if not is_count(value, least):
        raise invalid(name, value, f"an integer from {least}")
    return int(value)


def check_number(name: str, value: Any, *, zero: bool = False) -> float:
    """Return a finite positive number; ``zero`` allows 0 too."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and (0 < float(value) < float("inf") or (zero and value == 0)):
        return float(value)
    raise invalid(name, value, f"a number {'from' if zero else 'above'} 0")


def check_tuned(name: str, value: Any, *, zero: bool = False) -> float | None:
    """Return a number as :func:`check_number` does, or None for ``"auto"``."""
    if is_auto(value):
        return None
    return check_number(name, value, zero=zero)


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
    find = column_finder("columns", known)

    def names_in(entry: Any) -> list[Any]:
        return list(dict.fromkeys(known[find(column)] for column in _listed(entry)))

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
