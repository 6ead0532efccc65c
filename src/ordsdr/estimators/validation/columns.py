"""Check X, and hand it on where it lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import is_array_api_obj, is_dask_array, is_jax_array, is_torch_array
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.finite import NonFiniteError
from ordsdr.core.data.matrices import ColumnRows, DeviceRows, SparseRows, to_host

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
        require_in_memory(X)
    named = hasattr(X, "columns")
    if estimator is not None and named and not reset:  # a wrong column explains any other fault
        validate_data(estimator, X, reset=False, skip_check_array=True)
    rows = _as_matrix(X, estimator, in_blocks)
    if estimator is not None and not named:
        _check_unnamed(estimator, rows, reset)
    elif estimator is not None and reset:
        validate_data(estimator, X, skip_check_array=True)
    return rows


def _check_unnamed(estimator: BaseEstimator, rows: Matrix, reset: bool) -> None:
    """Do what ``validate_data`` does, but skip its search for names when it has nothing to say."""
    if reset:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = rows.shape[1]
    elif hasattr(estimator, "feature_names_in_") or estimator.n_features_in_ != rows.shape[1]:
        validate_data(estimator, np.empty((0, rows.shape[1])), reset=False, skip_check_array=True)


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
        checked = check_array(X, "csr", dtype=np.float64, ensure_all_finite=False)
        matrix = sparse.csr_array(checked)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return SparseRows(matrix)
    elif is_on_device(X):
        X = X.detach() if is_torch_array(X) else X
        rows = DeviceRows(X)
        real = not rows.xp.isdtype(X.dtype, "complex floating")
        if in_blocks and X.ndim == 2 and real and min(rows.shape):
            return rows
        X = to_host(X)
    return check_array(X, dtype=np.float64, ensure_all_finite=False, estimator=estimator)


def is_lazy(X: Any) -> bool:
    """Say whether X is a Dask collection."""
    return hasattr(X, "__dask_graph__")


def require_in_memory(X: Any) -> None:
    """Refuse lazy rows, which may be far larger than memory, rather than load them unasked."""
    if is_lazy(X):
        raise ValueError(
            "X is a Dask collection, but this needs its rows in memory. Pass X.compute() or a "
            "sample of it. Methods with partial_fit, such as SIR and DR, fit X where it lies."
        )
    if hasattr(X, "collect_schema") and hasattr(X, "collect"):
        raise ValueError("X is a Polars LazyFrame, which holds no rows yet. Pass X.collect().")


def is_on_device(values: Any) -> bool:
    """Say whether this is an array of PyTorch, CuPy or the like. JAX's have no float64."""
    if isinstance(values, np.ndarray | np.generic) or not is_array_api_obj(values):
        return False
    return not (is_dask_array(values) or is_jax_array(values))


def on_host(values: Any) -> Any:
    """Bring a response or weights from a device or from Dask; leave anything else as it is."""
    if is_lazy(values):
        return values.compute()
    return to_host(values) if is_on_device(values) else values


def _is_long(frame: Any) -> bool:
    return frame.shape[0] >= max(_LONG_FRAME, 4 * frame.shape[1]) and frame.shape[1] > 0


def _frame_values(frame: pd.DataFrame, estimator: BaseEstimator | None, in_blocks: bool) -> Matrix:
    dtypes = set(frame.dtypes)
    if in_blocks and frame.size and all(getattr(d, "fill_value", None) == 0 for d in dtypes):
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
    for dtype in set(frame.dtypes):
        if not dtype.is_numeric() and dtype.to_python() is not bool:
            raise _not_numeric(frame.columns[frame.dtypes.index(dtype)], dtype)
    if in_blocks and _is_long(frame):
        columns = [column.to_numpy() for column in frame.iter_columns()]
        if all(column.dtype.kind in "biuf" for column in columns):
            return ColumnRows(columns)
    return _as_matrix(frame.to_numpy(), estimator, in_blocks)


def holds_numbers(values: Any) -> bool:
    """Say whether objects are all numbers or booleans."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    return pd.api.types.infer_dtype(values) in kinds


def _not_numeric(name: Any, dtype: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} of X is not numeric (it holds {dtype}). "
        "Drop it, or encode it first (for example with OneHotEncoder)."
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
