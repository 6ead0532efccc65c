"""The ``transform`` of every linear method, for every kind of X."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.containers import is_lazy
from ordsdr.core.data.matrices import DeviceRows
from ordsdr.core.moments.projection import project_on_device, project_rows
from ordsdr.estimators.base.distributed import map_rows
from ordsdr.estimators.validation.columns import check_rows, naming_columns


def project(
    estimator: BaseEstimator, X: Any, mean: FloatArray, sd: FloatArray, components: FloatArray
) -> Any:
    """Compute ``(X - mean) @ components.T``: lazily for Dask, and on the device that holds X."""
    near_origin = (np.abs(mean) <= 100 * sd)[sd > 0].all()

    def scores_of(rows: Any) -> Any:
        if isinstance(rows, DeviceRows):
            return project_on_device(rows, mean, components)
        if not near_origin:
            return project_rows(rows, mean, components)
        scores = project_rows(rows, None, components)  # centring afterwards loses under 2 digits
        scores -= components @ mean
        return scores

    if is_lazy(X):
        return map_rows(
            estimator, X, lambda block: scores_of(check_rows(None, block, in_blocks=True))
        )
    with naming_columns(estimator):
        return scores_of(check_rows(estimator, X, reset=False, in_blocks=True))
