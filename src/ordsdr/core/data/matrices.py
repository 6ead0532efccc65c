"""Rows that are not one NumPy array: sparse, in columns, chosen from another, or on a device.

They are read a block at a time, so that no dense copy is made.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import (
    array_namespace,
    device,
    is_array_api_obj,
    is_cupy_array,
    is_jax_array,
    is_torch_array,
    to_device,
)
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.errors import InputError


class Rows(ABC):
    """A matrix where an integer or a slice selects a NumPy array, and indices select rows."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype=dtype)


@dataclass(frozen=True, eq=False)
class ColumnRows(Rows):
    """A data frame's columns, each in its own memory."""

    columns: Sequence[NDArray[Any]]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, key: Any) -> FloatArray:
        return np.array([column[key] for column in self.columns], dtype=np.float64).T


@dataclass(frozen=True, eq=False)
class ChosenRows(Rows):
    """Some ``rows`` of an array, so that the folds of a wide table can share one copy of it."""

    array: NDArray[Any]
    rows: IntArray

    __array_ufunc__ = None  # so that NumPy leaves ``weights @ rows`` to this class

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.array.shape[1]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) or np.ndim(key) == 0:
            return self.array[self.rows[key]].astype(np.float64, copy=False)
        return ChosenRows(self.array, self.rows[key])

    def __rmatmul__(self, weights: FloatArray) -> FloatArray:
        spread = np.zeros((len(self.array), *weights.shape[:-1]))
        np.add.at(spread, self.rows, weights.T)
        return spread.T @ self.array


@dataclass(frozen=True, eq=False)
class SparseRows(Rows):
    """A SciPy sparse matrix in CSR form."""

    matrix: sparse.csr_array

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return self._by_column[key].toarray()
        if isinstance(key, slice):
            return self.matrix[key].toarray()
        if np.ndim(key) == 0:
            return self.matrix[[key]].toarray()[0]
        return SparseRows(self.matrix[key])


@dataclass(frozen=True, eq=False)
class DeviceRows(Rows):
    """An array of another library that follows the array API, such as PyTorch or CuPy."""

    array: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    @cached_property
    def xp(self) -> Any:
        """The array's namespace."""
        return array_namespace(self.array)

    def put(self, values: NDArray[Any]) -> Any:
        """Copy a NumPy array to the device."""
        return self.xp.asarray(np.array(values), device=device(self.array))

    def gather(self, rows: IntArray) -> Any:
        """Return a float64 copy of some rows, on the device."""
        taken = self.xp.take(self.array, self.put(rows), axis=0)
        return self.xp.astype(taken, self.xp.float64, copy=False)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return to_host(self.xp.astype(self.array[key, :], self.xp.float64))
        if np.ndim(key) == 0:
            return to_host(self.gather(np.array([key])))[0]
        return DeviceRows(self.gather(key))


def to_host(array: Any) -> NDArray[Any]:
    """Return any array-API array as a NumPy array."""
    if is_torch_array(array):  # NumPy takes neither gradients nor bfloat16
        is_short = array.is_floating_point() and array.element_size() < 4
        return (array.float() if is_short else array).numpy(force=True)
    if is_cupy_array(array):
        return to_device(array, "cpu")
    return array if isinstance(array, np.ndarray) else np.from_dlpack(array).copy()


def _library(values: Any) -> str:
    return type(values).__module__.partition(".")[0]


def unwrapped(values: Any) -> Any:
    """Return the array inside an xarray ``DataArray``; leave anything else as it is."""
    return getattr(values, "data", values) if _library(values) == "xarray" else values


def is_lazy(values: Any) -> bool:
    """Say whether this is a Dask collection, or an xarray that holds one."""
    return hasattr(unwrapped(values), "__dask_graph__")


def is_on_device(values: Any) -> bool:
    """Say whether this is an array of PyTorch, CuPy or the like. NumPy reads JAX's by itself."""
    if isinstance(values, np.ndarray | np.generic) or not is_array_api_obj(values):
        return False
    return not (is_lazy(values) or is_jax_array(values))


def has_float64(array: Any) -> bool:
    """Say whether an array's device can do the arithmetic; Apple's GPUs cannot."""
    info = array_namespace(array).__array_namespace_info__()
    return "float64" in info.dtypes(device=device(array), kind="real floating")


def on_host(values: Any) -> Any:
    """Bring a column from a device or from Dask; leave anything else as it is."""
    values = unwrapped(values)
    if is_lazy(values):
        return values.compute()
    return to_host(values) if is_on_device(values) else values


def require_in_memory(X: Any) -> None:
    """Refuse what is not yet a matrix, and may be far larger than memory, rather than load it."""
    if is_lazy(X):
        raise InputError(
            "X is a Dask collection, but this needs its rows in memory. Pass X.compute() or a "
            "sample of it. Methods with partial_fit, such as SIR and DR, fit X where it lies."
        )
    if hasattr(type(X), "collect_schema") and hasattr(type(X), "collect"):
        raise InputError("X is a Polars LazyFrame, which holds no rows yet. Pass X.collect().")
    if _library(X) == "anndata" and hasattr(X, "obs"):
        raise InputError(
            "X is an AnnData. Use ordsdr.tl.sdr(adata, key), or pass adata.X or one of its layers."
        )
