"""One way to ask a pandas frame, a Polars frame or an array for its columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_integer
from scipy import sparse
from sklearn.utils.validation import check_array

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import on_host, require_in_memory
from ordsdr.core.memory import require_memory
from ordsdr.errors import InputError, Setting
from ordsdr.preparation.text import Text, factorize, label, make_text
from ordsdr.wording import quoted, quoted_list

_DAY = np.timedelta64(1, "D")


@dataclass
class Frame:
    """A matrix of numbers, dense or sparse, and the base of the frames that hold more."""

    data: Any
    names: NDArray[np.object_] | None
    index: pd.Index

    def is_numeric(self) -> NDArray[np.bool_]:
        """Flag the columns whose type is a number or a boolean."""
        return np.ones(self.data.shape[1], dtype=bool)

    def numbers(self, positions: IntArray) -> Matrix:
        """Return numeric columns in float64, without a copy if they are all there is."""
        is_all = np.array_equal(positions, np.arange(self.data.shape[1]))
        return self._floats(self.data if is_all else self._select(positions))

    def column(self, position: int) -> Text | NDArray[Any]:
        """Return a column as text, unless it is ``datetime64`` or ``timedelta64``."""
        return factorize(self.data[:, position])

    def _select(self, positions: IntArray) -> Any:
        return self.data[:, positions]

    def _floats(self, data: Any) -> Matrix:
        return data.astype(np.float64, copy=False)


class _Pandas(Frame):
    def is_numeric(self) -> NDArray[np.bool_]:
        return np.array([dtype.kind in "biuf" for dtype in self.data.dtypes], dtype=bool)

    def column(self, position: int) -> Text | NDArray[Any]:
        column = self.data.iloc[:, position]
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = column.array
            return make_text(values.codes, values.categories, True, bool(values.ordered))
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.start_time
        if column.dtype.kind == "M":
            return pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None).to_numpy()
        if column.dtype.kind == "m":
            return column.to_numpy()
        if column.dtype.kind == "c":
            raise InputError(f"Complex data not supported: column {column.name!r} holds some.")
        try:
            return factorize(column)
        except TypeError:  # lists and dictionaries have no hash
            return factorize(column.map(str, na_action="ignore"))

    def _select(self, positions: IntArray) -> Any:
        return self.data.iloc[:, positions]

    def _floats(self, data: Any) -> Matrix:
        return data.to_numpy(dtype=np.float64, na_value=np.nan)


class _Polars(Frame):
    def is_numeric(self) -> NDArray[np.bool_]:
        flags = np.ones(self.data.width, dtype=bool)
        flags[list(map(self.data.get_column_index, non_numeric_columns(self.data).columns))] = False
        return flags

    def column(self, position: int) -> Text | NDArray[Any]:
        import polars as pl

        column = self.data.to_series(position).alias("cells")  # a name may look like a pattern
        kind = column.dtype
        if kind == pl.Time:
            column = column.cast(pl.String)
        elif kind.is_temporal():
            return column.to_numpy()
        if kind.is_float():
            return factorize(column.to_numpy())
        if kind.is_nested() or kind in (pl.Object, pl.Binary):
            return factorize(np.array(list(map(str, column.to_list())), dtype=object))
        if kind != pl.Enum:
            column = column.cast(pl.String)
            column = column.cast(pl.Enum(column.drop_nulls().unique()))
        codes = column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        levels = column.dtype.categories.to_numpy()
        return make_text(codes, levels, kind in (pl.Enum, pl.Categorical), kind == pl.Enum)

    def _floats(self, data: Any) -> Matrix:
        import polars as pl

        if not data.width:
            return np.empty((len(self.index), 0))
        if data.select(pl.selectors.decimal()).width:
            data = data.cast(float)
        return data.to_numpy().astype(np.float64, copy=False)


def as_frame(X: Any) -> Frame:
    """Wrap a table of any kind that is in memory."""
    require_in_memory(X)
    if isinstance(X, pd.DataFrame):
        if is_sparse_frame(X):
            return Frame(as_csr(X.sparse.to_coo()), _names(X), X.index)
        dtypes = set(X.dtypes)
        if any(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
            job = "Making the sparse columns dense, to join the others,"
            require_memory(3.0 * X.size, job, "Keep fewer of them, or leave out the others.")
        return _Pandas(X.infer_objects() if np.dtype(object) in dtypes else X, _names(X), X.index)
    if hasattr(X, "__arrow_c_stream__") and len(X.shape) == 2:
        import polars as pl

        X = X if isinstance(X, pl.DataFrame) else pl.DataFrame(X)
        return _Polars(X, _names(X), pd.RangeIndex(X.height))
    X = _checked(on_host(X))
    index = pd.RangeIndex(X.shape[0])
    if X.dtype.kind in "biuf":
        return Frame(X, None, index)
    return _Pandas(pd.DataFrame(X).infer_objects(), None, index)


def non_numeric_columns(frame: Any) -> Any:
    """Select the columns that are neither numbers nor booleans, with no Python step for each."""
    from polars import selectors

    return frame.select(~(selectors.numeric() | selectors.boolean()))


def sparse_frame(matrix: Any, index: Any, names: Any) -> pd.DataFrame:
    """Give a sparse matrix the names of its rows and columns."""
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, index, names)
    # Some releases of pandas take the cells that are not stored as NaN.
    return frame if frame.dtypes.iloc[0].fill_value == 0 else frame.fillna(0.0)


def elapsed_days(values: NDArray[Any]) -> FloatArray:
    """Turn ``datetime64`` into days since 1970, and ``timedelta64`` into days."""
    return (values if values.dtype.kind == "m" else values - np.datetime64(0, "s")) / _DAY


def column_labels(X: Any) -> list[str] | None:
    """Return a frame's column names as text, numbers such as wavelengths too; None for an array."""
    if not hasattr(X, "columns"):
        return None
    names = X.column_names if hasattr(type(X), "column_names") else X.columns  # Arrow, or a frame
    names = names.tolist() if isinstance(names, pd.Index) else names
    return [name if type(name) is str else label(name) for name in names]


def _names(X: Any) -> NDArray[np.object_]:
    return np.array(column_labels(X), dtype=object)


def is_sparse_frame(frame: pd.DataFrame) -> bool:
    """Say whether every column is sparse, with zeros left out."""
    return frame.size > 0 and all(getattr(d, "fill_value", None) == 0 for d in set(frame.dtypes))


def as_csr(X: Any) -> sparse.csr_array:
    """Return a sparse matrix in float64, with each cell stored once. X is left as it is."""
    X = check_array(X, "csr", ensure_all_finite=False)  # X.astype would copy the indices too
    X = sparse.csr_array((X.data.astype(np.float64, copy=False), X.indices, X.indptr), X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _checked(X: Any) -> Any:
    if sparse.issparse(X):
        return as_csr(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "SU":
        X = np.array(X, dtype=object)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return X
    return np.asarray(check_array(X, dtype=None, ensure_all_finite=False))


def column_finder(setting: str, names: Iterable[Any]) -> Callable[[Any], int]:
    """Return what finds a column that a setting gives: text is a name, an integer a position."""
    names = list(names)
    places = {name: j for j, name in enumerate(names)}

    def find(column: Any) -> int:
        if isinstance(column, str) and column in places:
            return places[column]
        if is_integer(column) and -len(names) <= column < len(names):
            return int(column) % len(names)
        raise InputError(
            Setting(setting),
            f" names {quoted(str(column))}, but the columns are {quoted_list(map(str, names))}. "
            f"Give a name, or a position from 0 to {len(names) - 1}.",
        )

    return find
