"""Turn what users pass into the core's records, or say what is wrong with it."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample, are_classes, compact, distinct, is_whole, read_weights
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.estimators.validation.columns import holds_numbers, on_host

RESPONSES = ("auto", "categorical", "continuous")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    """Refuse a parameter that is not one of ``choices``."""
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name}={value!r} is not known. Use one of {listed}.")


def is_count(value: Any, least: int = 1) -> bool:
    """Say whether a parameter is an integer of at least ``least``."""
    return not isinstance(value, bool) and isinstance(value, Integral) and int(value) >= least


def is_fraction(value: Any) -> bool:
    """Say whether a parameter is a number from 0 to 1."""
    return not isinstance(value, bool) and isinstance(value, Real) and 0 <= float(value) <= 1


def check_components(value: Any) -> None:
    """Refuse an ``n_components`` that is not a count, ``"auto"`` or None."""
    if not (value is None or is_count(value) or (isinstance(value, str) and value == "auto")):
        raise ValueError(
            f"n_components={value!r} is not valid. Use a positive integer, 'auto' or None."
        )


def check_shrinkage(value: Any) -> Shrinkage:
    """Return ``"auto"`` or an intensity from 0 to 1."""
    if isinstance(value, str) and value == "auto":
        return "auto"
    if is_fraction(value):
        return float(value)
    raise ValueError(f"shrinkage={value!r} is not valid. Use 'auto' or a number from 0 to 1.")


def check_slices(n_slices: Any, slice_edges: ArrayLike | None, default: int = 5) -> SlicePlan:
    """Read the two parameters that say how to cut a continuous response."""
    edges = None
    if slice_edges is not None:
        edges = np.atleast_1d(np.array(slice_edges, dtype=np.float64))
        if edges.ndim != 1 or not edges.size or not (np.diff(edges) > 0).all():
            raise ValueError(f"slice_edges={slice_edges!r} must be increasing numbers.")
    if n_slices is None or (isinstance(n_slices, str) and n_slices == "auto"):
        return SlicePlan(default, True, edges)
    if not is_count(n_slices, 2):
        raise ValueError(f"n_slices={n_slices!r} is not valid. Use 'auto' or an integer from 2.")
    return SlicePlan(int(n_slices), False, edges)


def check_response(y: Any, n_rows: int, response: str) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return class codes with their labels, or numbers with None if ``response`` allows either."""
    check_choice("response", response, RESPONSES)
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    y = on_host(y)
    if hasattr(y, "columns") and len(y.columns) == 1:
        y = y[y.columns[0]]
    declared = type(getattr(y, "dtype", None)).__name__.startswith(("Categorical", "Enum"))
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
        raise ValueError(f"y must be one column, but it has shape {values.shape}. Pass one.")
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows and y has {len(values)}: inconsistent numbers of samples. "
            "Give one response for each row."
        )
    if values.dtype.kind in "cmM":
        raise ValueError(f"y holds {values.dtype}. Convert it to real numbers or to labels.")

    if values.dtype.kind in "biuf":
        if values.dtype.kind == "f":
            _require_present(np.isfinite(values))
        if response == "continuous" or (
            response == "auto" and not declared and values.dtype.kind != "b"
        ):
            return values, None
        labels, codes = distinct(values, is_whole(values))
        return codes, labels

    codes, uniques = pd.factorize(values)
    _require_present(codes >= 0)
    labels = np.asarray(uniques)
    if holds_numbers(labels):
        numbers = np.array(labels.tolist())
        numbers = numbers.astype(np.float64) if numbers.dtype == object else numbers
        reading = "categorical" if declared and response == "auto" else response
        return check_response(numbers[codes], n_rows, reading)
    if response == "continuous":
        raise ValueError(
            f"y is read as continuous, but holds {labels.tolist()[0]!r}, which is not a number. "
            "Convert y to numbers, or read it as classes (response='categorical' or SDRClassifier)."
        )
    try:
        order = labels.argsort()
    except TypeError:
        raise ValueError(
            f"y mixes types of label, such as {labels[:4].tolist()}. Convert them all to text."
        ) from None
    return order.argsort()[codes], labels[order]


def _require_present(present: NDArray[np.bool_]) -> None:
    if not present.all():
        raise ValueError(
            f"y has NaN, infinity or a missing value in {np.count_nonzero(~present)} rows, "
            f"first in row {present.argmin()}. Drop those rows."
        )


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> FloatArray | None:
    """Return one finite, non-negative weight a row."""
    if sample_weight is None:
        return None
    weights = np.asarray(on_host(sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows. Give one a row."
        )
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        row = valid.argmin()
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}. Use finite weights of 0 or more."
        )
    return weights


def check_aligned(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
    """Point out pandas columns whose index lists the rows of X in another order.

    They are not refused, because scikit-learn's permutation tests shuffle y in just this way.
    """
    if not isinstance(X, pd.DataFrame):
        return
    for name, values in (("y", y), ("sample_weight", sample_weight), ("groups", groups)):
        if not isinstance(values, pd.Series | pd.DataFrame) or values.index.equals(X.index):
            continue
        if len(values) == len(X) and X.index.is_unique and X.index.isin(values.index).all():
            warnings.warn(
                f"X and {name} have the same index labels in different orders, and rows are "
                f"matched by position. Pass {name}.loc[X.index] to match them by label, or "
                f"{name}.to_numpy() if the positions are right.",
                stacklevel=4,
            )


def numbers_may_be_classes(response: str, slice_edges: ArrayLike | None) -> bool:
    """Say whether the user has left it open how a numeric y is read."""
    return response == "auto" and slice_edges is None


def check_chunk(X: Matrix, y: Any, sample_weight: ArrayLike | None, response: str) -> Sample:
    """Check y and the weights, and drop rows of weight 0; nothing is decided or rescaled yet."""
    values, labels = check_response(y, X.shape[0], response)
    weights = check_weights(sample_weight, X.shape[0])
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        X, values, weights = X[kept], values[kept], weights[kept]
        if labels is not None:
            present, values = compact(values, len(labels))
            labels = labels[present]
    return Sample(X, values, labels, weights)


def complete_sample(chunk: Sample, undecided: bool) -> Sample:
    """Take a chunk as all the rows: read its weights, and numbers as classes or continuous."""
    if len(chunk.y) == 0:
        raise ValueError("Every sample_weight is zero, so no rows are left. Give some a weight.")
    if len(chunk.y) == 1:
        raise ValueError("X has 1 sample, and directions need at least two. Give more rows.")
    weights, weighting = chunk.weights, chunk.weighting
    if weights is not None:
        weights, weighting = read_weights(weights, chunk.X)
    y, labels = chunk.y, chunk.labels
    if labels is None and undecided and is_whole(y):
        values, codes = distinct(y, whole=True)
        if are_classes(np.bincount(codes, weights)):
            y, labels = codes, values
    if labels is None:
        y = y.astype(np.float64, copy=False)
    return Sample(chunk.X, y, labels, weights, weighting)


def check_sample(X: Matrix, y: Any, sample_weight: ArrayLike | None, response: str) -> Sample:
    """Check the response and weights that go with rows from :func:`check_rows`."""
    return complete_sample(check_chunk(X, y, sample_weight, response), response == "auto")
