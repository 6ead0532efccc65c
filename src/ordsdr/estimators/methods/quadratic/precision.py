"""The parameters that choose a precision estimator, and the estimators on their own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.methods.quadratic.precision import spectral
from ordsdr.core.methods.quadratic.precision.choice import ESTIMATORS, PerSlice, PrecisionEstimator
from ordsdr.core.methods.quadratic.precision.penalised import FORMS
from ordsdr.core.methods.quadratic.precision.scatter import Scatter
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.pipeline import require_room
from ordsdr.errors import InputError
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.parameters import check_choice, invalid


def check_precision(
    precision: Any, penalty: PerSlice | None, form: str, gamma: PerSlice
) -> PrecisionEstimator | None:
    """Return the estimator that the parameters describe; None stands for the plain inverse."""
    check_choice("penalty_form", form, FORMS)
    _check_positive("gamma", gamma)
    if penalty is not None:
        _check_positive("penalty", penalty)
    if hasattr(precision, "fit") and not isinstance(precision, type):
        return PrecisionEstimator(partial(_covariance_of, precision))
    check_choice("precision", precision, ("auto", "sample", *ESTIMATORS))
    return PrecisionEstimator(precision, penalty, form, gamma) if precision in ESTIMATORS else None


def _check_positive(name: str, given: Any) -> None:
    values = np.asarray(list(given.values()) if isinstance(given, Mapping) else given)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values > 0)).all():
        raise invalid(name, given, "a positive number, or one for each class")


def _covariance_of(estimator: Any, rows: FloatArray) -> FloatArray:
    fitted = clone(estimator).fit(rows)
    if not hasattr(fitted, "covariance_"):
        raise InputError(
            f"precision={estimator!r} has no covariance_ after its fit. "
            "Use an estimator from sklearn.covariance, or a name such as 'oas'."
        )
    return fitted.covariance_


def estimate_precision(
    X: Any,
    precision: Any = "oas",
    *,
    penalty: float | None = None,
    penalty_form: str = "simple",
    gamma: float = 1.0,
) -> FloatArray:
    """Estimate the inverse covariance of one group of rows, as :class:`SSDR` does for each class.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The columns are taken as they are, without scaling.
    precision : str or covariance estimator, default="oas"
        As for :class:`SSDR`.
    penalty, penalty_form, gamma
        As for :class:`SSDR`, with single numbers.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        Symmetric and positive definite.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import estimate_precision
    >>> X = np.random.default_rng(0).normal(size=(5000, 2)) * [1, 0.5]
    >>> estimate_precision(X, "mry", penalty=0.005).diagonal().round()
    array([1., 4.])
    """
    estimator = check_precision(precision, penalty, penalty_form, gamma)
    if any(np.iterable(value) for value in (penalty, gamma)):
        raise InputError("X is one group of rows, so penalty and gamma must be single numbers.")
    rows = check_rows(None, X)
    n, p = rows.shape
    require_room(p, p)
    moments = slice_moments(rows, np.zeros(n, np.intp), 1)
    if not moments.within.any():
        raise InputError(f"The {n} rows of X are all the same. Give rows that vary.")
    scatter = Scatter(
        "X",
        n,
        moments.mean,
        moments.within,
        p,
        rows=lambda _: (rows - moments.mean, np.ones(n)),
        unit=moments.within.trace() / p,
    )
    if estimator is None:
        return spectral.inverse(scatter, "sample")
    estimator.require_fit(p)
    return estimator.estimate(scatter, penalty, gamma)
