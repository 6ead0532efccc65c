"""Check X, and hand it on where it lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from ordsdr.core.data.arrays import Matrix, NonFiniteError
from ordsdr.core.data.matrices import (
    ColumnRows,
    DeviceRows,
    SparseRows,
    has_float64,
    is_on_device,
    require_in_memory,
    to_host,
    unwrapped,
)
from ordsdr.errors import InputError
from ordsdr.preparation.frames import as_csr, column_labels, is_sparse_frame, non_numeric_columns

# Frames with fewer rows are cheaper to copy than to read a column at a time.
_LONG_FRAME = 2**15


def check_rows(
    estimator: BaseEstimator | None, X: Any, *, reset: bool = True, in_blocks: bool = False
) -> Matrix:
    """Return X as a real 2-D array, without a copy where it is one; record or check its columns.

    With ``in_blocks``, sparse matrices, arrays on a device and long frames stay as they are,
    inside a ``Rows``. Values are not scanned: the pass that uses them raises ``NonFiniteError``.
    """
    if not isinstance(X, np.ndarray | pd.DataFrame):
        require_in_memory(X := unwrapped(X))
    is_frame = hasattr(X, "columns")
    if estimator is not None and is_frame:  # a wrong column explains any other fault
        check_columns(estimator, X, reset=reset)
    rows = _as_matrix(X, estimator, in_blocks)
    if estimator is not None and not is_frame:
        check_columns(estimator, rows, reset=reset)
    return rows


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Record the number and names of the columns, or check them against those recorded.

    Unlike scikit-learn, this takes numbers as names too, unless they just count from 0.
    """
    names, fitted = column_labels(X), getattr(estimator, "feature_names_in_", None)
    width = X.shape[1] if names is None else len(names)
    numbered = isinstance(getattr(X, "columns", None), pd.Index) and X.columns.dtype.kind in "iuf"
    counted = numbered and np.array_equal(X.columns, np.arange(width))
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_, estimator._has_counted_columns = width, counted
        if names is not None and not counted:
            estimator.feature_names_in_ = np.array(names, dtype=object)
        return
    if fitted is None and numbered:
        shuffled = np.array_equal(np.sort(X.columns), np.arange(width))
        if not counted and (shuffled or getattr(estimator, "_has_counted_columns", False)):
            raise InputError(
                f"The columns of X are numbered {', '.join(map(str, X.columns[:5]))} ..., but "
                "those of the fit counted from 0. Give the same columns in the same order."
            )
        names = None
    if width != estimator.n_features_in_ or names != (None if fitted is None else fitted.tolist()):
        empty = np.empty((0, width))  # scikit-learn words the error or warning
        stand_in = empty if names is None else pd.DataFrame(empty, columns=names)
        validate_data(estimator, stand_in, reset=False, skip_check_array=True)


def _as_matrix(X: Any, estimator: BaseEstimator | None, in_blocks: bool) -> Matrix:
    if type(X) in (np.ndarray, np.memmap):
        if X.ndim == 2 and X.size and X.dtype.kind in "biuf":
            return np.asarray(X)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, pd.DataFrame):
        return _frame_values(X, estimator, in_blocks)
    elif hasattr(X, "iter_columns"):  # Polars
        return _polars_values(X, estimator, in_blocks)
    elif in_blocks and sparse.issparse(X):
        return SparseRows(as_csr(X))
    elif is_on_device(X):
        X = X.detach() if is_torch_array(X) else X
        rows = DeviceRows(X)
        real = not rows.xp.isdtype(X.dtype, "complex floating")
        if in_blocks and X.ndim == 2 and real and min(rows.shape) and has_float64(X):
            return rows
        X = to_host(X)
    return check_array(X, dtype=np.float64, ensure_all_finite=False, estimator=estimator)


def _is_long(frame: Any) -> bool:
    return frame.shape[0] >= max(_LONG_FRAME, 4 * frame.shape[1]) and frame.shape[1] > 0


def _frame_values(frame: pd.DataFrame, estimator: BaseEstimator | None, in_blocks: bool) -> Matrix:
    dtypes = set(frame.dtypes)
    if in_blocks and is_sparse_frame(frame):
        values = frame.sparse.to_coo()
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        if in_blocks and _is_long(frame):
            columns = [column.to_numpy() for _, column in frame.items()]
            if all(column.flags.c_contiguous for column in columns):
                return ColumnRows(columns)
        values = frame.to_numpy(dtype=None if len(dtypes) == 1 else np.float64)
    else:
        for name, column in frame.items():
            if column.dtype.kind not in "biuf" and not holds_numbers(column.dropna()):
                raise _not_numeric(name, column.dtype)
        values = frame.to_numpy(dtype=np.float64, na_value=np.nan)
    return _as_matrix(values, estimator, in_blocks)


def _polars_values(frame: Any, estimator: BaseEstimator | None, in_blocks: bool) -> Matrix:
    for column in non_numeric_columns(frame):
        raise _not_numeric(column.name, column.dtype)
    if in_blocks and _is_long(frame):
        columns = [column.to_numpy() for column in frame.iter_columns()]
        if all(column.dtype.kind in "biuf" for column in columns):
            return ColumnRows(columns)
    return _as_matrix(frame.to_numpy(), estimator, in_blocks)


def holds_numbers(values: Any) -> bool:
    """Say whether objects are all numbers or booleans."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    return pd.api.types.infer_dtype(values) in kinds


def _not_numeric(name: Any, dtype: Any) -> InputError:
    return InputError(
        f"Column {name!r} of X is not numeric (it holds {dtype}). Put Preparer before this "
        "method, as in make_pipeline(Preparer(), SIR()), or use SDR, which takes text as it is."
    )


@contextmanager
def naming_columns(estimator: BaseEstimator) -> Iterator[None]:
    """Report non-finite columns by their names, where X had names."""
    try:
        yield
    except NonFiniteError as error:
        names = getattr(estimator, "feature_names_in_", None)
        if names is None or isinstance(error.columns[0], str):
            raise
        raise NonFiniteError([names[int(j)] for j in error.columns]) from None
