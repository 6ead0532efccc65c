"""Tell where an input's values lie: in memory, on a device, or in a Dask graph."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_jax_array

from ordsdr.core.data.matrices import to_host
from ordsdr.errors import InputError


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
