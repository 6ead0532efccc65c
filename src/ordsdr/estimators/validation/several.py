"""Read a y of several columns."""

from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from ordsdr.core.data.containers import on_host
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.errors import TARGET, InputError, Setting
from ordsdr.estimators.validation.parameters import check_slices

# Two continuous responses get 3 x 3 cells unless a count is given.
_SLICES_A_RESPONSE = 3


def response_columns(y: Any) -> list[Any] | None:
    """Split y into its columns if it has several; each keeps its own type."""
    if isinstance(y, list | tuple) and len(y) and isinstance(y[0], list | tuple | np.ndarray):
        y = np.array(y, dtype=object)
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return None
    y = on_host(y)
    if hasattr(y, "iloc"):
        return [y.iloc[:, j] for j in range(shape[1])]
    return [y[:, j] for j in range(shape[1])]


def is_for_several(n_slices: Any) -> bool:
    """Say whether this value of ``n_slices`` has a meaning only for several responses."""
    return isinstance(n_slices, list | tuple) or (
        isinstance(n_slices, str) and n_slices == "marginal"
    )


def cell_plans(n_slices: Any, plan: SlicePlan, count: int) -> list[SlicePlan] | None:
    """Return how to cut each response for joint cells, or None to slice each on its own."""
    if plan.edges is not None:
        raise InputError(
            Setting("slice_edges"),
            f" cuts one response, but there are {count}. Give ",
            Setting("n_slices"),
            " instead.",
        )
    if isinstance(n_slices, list | tuple):
        if len(n_slices) != count:
            raise InputError(
                Setting("n_slices", n_slices),
                f" has {len(n_slices)} counts, but ",
                TARGET,
                f" has {count} columns. Give one count for each.",
            )
        return [check_slices(own, None, _SLICES_A_RESPONSE) for own in n_slices]
    if is_for_several(n_slices) or count > 2:
        return None
    return [replace(plan, count=_SLICES_A_RESPONSE if plan.adapt else ceil(plan.count**0.5))] * 2
