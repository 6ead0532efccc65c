"""Read a response: classes, numbers, censored times, or a y of several columns."""

import re
from dataclasses import replace
from math import ceil
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import on_host
from ordsdr.core.data.sample import Survival, check_weights, distinct, is_whole
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.errors import TARGET, Estimator, InputError, Phrase, Setting
from ordsdr.estimators.validation.features import holds_numbers
from ordsdr.estimators.validation.parameters import check_choice, check_slices
from ordsdr.preparation.roles import words_of
from ordsdr.preparation.steps.limits import outliers
from ordsdr.wording import listed

RESPONSES = ("auto", "categorical", "continuous")

# Numbers under such a name are labels, however few rows the last of them have.
_CLUSTERS = re.compile(r"(seurat |k ?means |cell )?clusters?( id| label)?|(leiden|louvain)( .*)?")

# Two continuous responses get 3 x 3 cells unless a count is given.
_SLICES_A_RESPONSE = 3


def check_response(y: Any, n_rows: int, response: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return class codes with their labels, or numbers with None if ``response`` allows either.

    The labels are sorted, unless y declares their order.
    """
    check_choice("response", response, RESPONSES)
    y = _column(y)
    values = _values(y, n_rows)
    declared = type(getattr(y, "dtype", None)).__name__.startswith(("Categorical", "Enum"))
    if _CLUSTERS.fullmatch(words_of(str(getattr(y, "name", "")))) and values.dtype.kind in "iuf":
        declared = is_whole(values)
    reading = "categorical" if declared and response == "auto" else response
    codes, labels = (_of_numbers if values.dtype.kind in "biuf" else _of_objects)(values, reading)
    if labels is None or (levels := declared_levels(y)) is None:
        return codes, labels
    order = pd.Index(levels).get_indexer(labels).argsort()
    return order.argsort()[codes], labels[order]


def declared_levels(y: Any) -> NDArray[Any] | None:
    """Return the categories of an ordered categorical, in their order; None for any other y."""
    dtype: Any = getattr(_column(y), "dtype", None)
    is_ordered = getattr(dtype, "ordered", type(dtype).__name__ == "Enum")  # pandas, or Polars
    return np.asarray(dtype.categories) if is_ordered else None


def is_censored(y: Any) -> bool:
    """Say whether y is a structured array, which is how scikit-survival gives censored times."""
    return bool(getattr(getattr(y, "dtype", None), "names", None))


def check_survival(y: NDArray[Any], n_rows: int) -> Survival:
    """Read a structured array of (event, time)."""
    fields = [_values(y[name], n_rows) for name in y.dtype.names or ()]
    if len(fields) != 2 or any(field.dtype.kind not in "biuf" for field in fields):
        raise InputError(f"y has the fields {y.dtype}, but censored times are (event, time).")
    event, time = fields[::-1] if fields[1].dtype == bool else fields
    _require_present(np.isfinite(event) & np.isfinite(time))
    if not np.isin(event, (0, 1)).all():
        raise InputError("The event must be True or 1 where it was seen, and else False or 0.")
    if time.min() < 0:
        raise InputError(f"The time is {time.min():g} in row {time.argmin()}. Use times from 0.")
    return Survival(event.astype(bool), time.astype(np.float64))


def require_response(y: Any) -> None:
    """Refuse a fit without y, in the words that scikit-learn expects."""
    if y is None:
        raise InputError("This method requires y to be passed, but the target y is None.")


def _column(y: Any) -> Any:
    require_response(y)
    y = on_host(y)
    return y[y.columns[0]] if hasattr(y, "columns") and len(y.columns) == 1 else y


def _values(y: Any, n_rows: int) -> Any:
    """Return y as an array of one value a row."""
    if is_censored(y):
        raise InputError(
            TARGET,
            " holds censored times, which are neither classes nor plain numbers. Use ",
            Phrase("SDRSurvival, or SDR or SIR with response='auto'", "--method auto or sir"),
            ".",
        )
    if isinstance(y, np.ma.MaskedArray):
        y = y.tolist()  # masked entries become None
    # Text and categories in pandas' own arrays are coded faster where they lie.
    own = isinstance(y, pd.Series) and y.dtype.kind == "O" and not isinstance(y.dtype, np.dtype)
    values = y.array if own else np.asarray(y)
    if values.dtype.kind in "US" and not isinstance(y, np.ndarray):
        values = np.asarray(y, dtype=object)  # a NaN among strings must not become "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(TARGET, f" must be one column, but it has shape {values.shape}. Pass one.")
    if len(values) != n_rows:
        raise InputError(
            f"X has {n_rows} rows and y has {len(values)}: inconsistent numbers of samples. "
            "Give one response for each row."
        )
    if values.dtype.kind in "cmM":
        raise InputError(TARGET, f" holds {values.dtype}. Convert it to real numbers or to labels.")
    return values


def _of_numbers(values: NDArray[Any], response: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    if values.dtype.kind == "f":
        _require_present(np.isfinite(values))
    if response == "continuous" or (response == "auto" and values.dtype.kind != "b"):
        return values, None
    return distinct(values, is_whole(values))[::-1]


def _of_objects(values: Any, response: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    codes, uniques = pd.factorize(values)
    _require_present(codes >= 0)
    labels = np.asarray(uniques)
    if holds_numbers(labels):
        numbers = np.array(labels.tolist())
        numbers = numbers.astype(np.float64) if numbers.dtype == object else numbers
        if response == "continuous" or len(np.unique(numbers)) == len(labels):  # none merged
            return _of_numbers(numbers[codes], response)
    if response == "continuous":
        raise InputError(
            TARGET,
            f" is read as continuous, but holds {labels.tolist()[0]!r}, which is not a number. "
            "Convert it to numbers, or read it as classes (",
            Setting("response", "categorical"),
            " or ",
            Estimator("SDRClassifier"),
            ").",
        )
    try:
        order = labels.argsort()
    except TypeError:
        raise InputError(
            f"y mixes types of label, such as {labels[:4].tolist()}. Convert them all to text."
        ) from None
    return order.argsort()[codes], labels[order]


def _require_present(present: NDArray[np.bool_]) -> None:
    if not present.all():
        raise InputError(
            TARGET,
            f" has NaN, infinity or a missing value in {np.count_nonzero(~present)} rows, "
            f"first in row {present.argmin()}. Drop those rows.",
        )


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
    is_marginal = isinstance(n_slices, str) and n_slices == "marginal"
    return is_marginal or isinstance(n_slices, list | tuple)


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


def outlying_rows(values: FloatArray) -> NDArray[np.bool_]:
    """Flag the rows in which one of some numeric responses lies far beyond its other values."""
    return np.logical_or.reduce([outliers(own) for own in values.astype(np.float64).T])


def name_rows(y: Any, sample_weight: ArrayLike | None, places: IntArray) -> str:
    """Name some rows and their response; ``places`` count the rows of weight above 0."""
    if not len(places):
        return ""
    weights = check_weights(sample_weight, len(y))
    rows = places if weights is None else np.flatnonzero(weights)[places]
    values = np.asarray(on_host(y), dtype=object).reshape(len(y), -1)[rows]
    labels = y.index[rows] if hasattr(y, "iloc") else rows
    cells = (
        " and ".join(f"{v:g}" if isinstance(v, Real) else str(v) for v in own) for own in values
    )
    return listed(f"{cell} in row {label}" for cell, label in zip(cells, labels, strict=True))
