"""Stabilised sufficient dimension reduction, and its precision estimators on their own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from ordsdr.core.coordinates.sliced_data import SlicedData, require_room
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.method import Method
from ordsdr.core.methods.precision import spectral
from ordsdr.core.methods.precision.choice import ESTIMATORS, PerSlice, PrecisionEstimator
from ordsdr.core.methods.precision.mry import FORMS
from ordsdr.core.methods.precision.spectral import Scatter
from ordsdr.core.methods.ssdr import solve_ssdr
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.pipeline import Settings
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.features import check_rows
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


def _covariance_of(estimator: BaseEstimator, rows: FloatArray) -> FloatArray:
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


@with_shared_docs
@with_parameters
class SSDR(MomentReduction):
    """Stabilised SDR (Boonstra, Kim and Young): the subspace that QDA depends on.

    It inverts every slice's covariance, so ``shrinkage="auto"`` also shrinks lightly when rows
    are plentiful but one slice is small or degenerate. A ``precision`` other than ``"auto"`` does
    its own regularising, and ``shrinkage="auto"`` is then 0.

    Parameters
    ----------
    %(shared)s
    variant : {"standard", "paper"}, default="standard"
        ``"paper"`` follows the authors' code, which depends on the order of the rows and on the
        origin of the columns.
    standardize : bool, default=True
        Whether to centre the columns and divide them by their standard deviations (those within
        slices, when shrinking). Without it, shrinkage is towards a multiple of the identity.
    precision : str or covariance estimator, default="auto"
        How each slice's inverse covariance is estimated. ``"auto"`` inverts the covariance after
        shrinkage. The others are ``"sample"``, ``"ridge"``, ``"haff"``, ``"wang"``, ``"bodnar"``,
        ``"mry"``, ``"oas"``, ``"ledoit_wolf"``, or an estimator from :mod:`sklearn.covariance`.
    penalty : float, sequence, dict or None, default=None
        The strength of ``"ridge"`` and ``"mry"``, on the scale of the (standardised) variances:
        one number, one for each of ``labels_``, or a dict by class. None chooses each
        from the training rows.
    penalty_form : {"simple", "qda", "qda_standardized"}, default="simple"
        What ``"mry"`` penalises: the entries of the precision P, or also those of P times the
        slice mean, with that mean as it is or with its entries standardised.
    gamma : float, sequence or dict, default=1.0
        The weight of P itself beside P times the mean in MRY's penalty.

    Attributes
    ----------
    %(attributes)s
    penalty_ : ndarray of shape (n_slices,)
        The penalty of each class or slice, for ``"ridge"`` and ``"mry"``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SSDR
    >>> SSDR(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    >>> SSDR(precision="ridge").fit(*load_wine(return_X_y=True)).penalty_.shape
    (3,)
    """

    variant: str = "standard"
    standardize: bool = True
    precision: Any = "auto"
    penalty: PerSlice | None = None
    penalty_form: str = "simple"
    gamma: PerSlice = 1.0

    def _method(self) -> Method:
        check_choice("variant", self.variant, ("standard", "paper"))
        check_choice("standardize", self.standardize, (True, False))
        precisions = check_precision(self.precision, self.penalty, self.penalty_form, self.gamma)
        plain, paper = self.precision == "auto", self.variant == "paper"
        solve = partial(
            solve_ssdr,
            paper=paper,
            uncentred=paper and not self.standardize,
            precisions=precisions,
            invertible=plain and self.shrinkage == "auto",
        )
        return Method(solve, self.standardize, inverts="slices" if plain else "nothing")

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        data = super()._read(sample, settings)
        if data.matrix_free and self.precision != "auto":
            raise InputError(
                Setting("precision", self.precision),
                " needs each slice's whole covariance, which is never "
                "formed for a sparse matrix this large. Use ",
                Setting("precision", "auto"),
                ", or fewer columns.",
            )
        return data

    @property
    def penalty_(self) -> FloatArray:
        """The penalty of each class or slice, as given or as chosen."""
        if "penalty" not in (details := self._fitted().details):
            raise AttributeError("penalty_ needs a fit with precision='ridge' or 'mry'.")
        return details["penalty"]
