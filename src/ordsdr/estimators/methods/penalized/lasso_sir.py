"""Sparse SIR directions."""

from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.utils import Tags

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import slice_sample
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.method import Method
from ordsdr.core.methods.penalized.lasso_sir import lasso_sir
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.pipeline import Settings, SlicedData
from ordsdr.errors import Estimator, FitWarning, ignoring, warn
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Fit
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.parameters import check_choice, check_tuned


def _path(
    X: FloatArray, y: FloatArray, penalties: FloatArray, start: FloatArray, exact: bool
) -> FloatArray:
    """Run scikit-learn's coordinate descent; rough fits are enough to compare penalties."""
    with ignoring(ConvergenceWarning), config_context(skip_parameter_validation=True):
        return lasso_path(
            X,
            y,
            alphas=penalties,
            coef_init=start.copy(),
            precompute=False,
            check_input=False,
            tol=1e-10 if exact else 1e-4,
            max_iter=20_000 if exact else 1000,
        )[1]


@with_shared_docs
@with_parameters
class LassoSIR(LinearReduction):
    """Lasso-SIR (Lin, Zhao and Liu, 2019): SIR directions that use few columns.

    Made for more columns than rows. Each leading axis of the slice means gives a pseudo-response,
    and its lasso regression on the columns is a direction, scaled to scores of variance 1. The
    directions are not orthogonal, and a later one may repeat an earlier one, so ``order="auto"``
    keeps the order of those axes. Directions that the penalty would empty come last, and keeping
    one draws a warning: under ``alpha="auto"`` it has its strongest columns, and otherwise it is
    all zeros. ``n_components=None`` keeps the others, and at least one. Sparse X stays sparse.

    Parameters
    ----------
    %(n_components)s
    %(order)s
    %(slicing)s
    alpha : float or "auto", default="auto"
        The penalty, on the scale of scikit-learn's ``Lasso``. ``"auto"`` chooses each direction's
        on five held-out folds.
    standardize : bool, default=True
        Whether to scale the columns first, so that their units do not matter.

    Attributes
    ----------
    %(attributes)s
    alphas_ : ndarray of shape (n_candidates,)
        The penalty of each direction.
    support_ : ndarray of shape (n_features,)
        Whether each column is used by a kept direction.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import LassoSIR
    >>> X = np.random.default_rng(0).normal(size=(150, 300))
    >>> model = LassoSIR(n_components=1).fit(X, X[:, 7] + X[:, 20])
    >>> np.flatnonzero(np.abs(model.components_[0]) > 0.2)
    array([ 7, 20])
    """

    _default_slices = 10
    _auto_order = "eigenvalue"

    shrinkage: Shrinkage = field(default=0.0, init=False)
    alpha: float | str = "auto"
    standardize: bool = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_rows(self, X: Any) -> Matrix:
        return check_rows(self, X, in_blocks=sparse.issparse(X) or hasattr(X, "sparse"))

    def _method(self) -> Method:
        """Describe the unpenalised method: sparse directions are found outside the pipeline."""
        check_choice("standardize", self.standardize, (True, False))
        check_tuned("alpha", self.alpha, zero=True)
        return Method(solve_sir, self.standardize, "nothing", "means", family="lasso")

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        slicing, codes = slice_sample(sample, settings.slices)
        return SlicedData(slicing, sample.weighting, None, sample, codes)

    def _directions(self, data: SlicedData, settings: Settings) -> Reduction:
        (sample, codes), alpha = data.rows(), check_tuned("alpha", self.alpha, zero=True)
        found = lasso_sir(sample, data.slicing, codes, _path, alpha, self.standardize)
        return found.reordered(settings.order)

    def _fit_data(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        fit = super()._fit_data(data, settings, groups)
        count = fit.details["n_supported"]
        supported = fit.result.ranking.eigen_rank <= count
        if self.n_components is None and len(supported):
            fit = replace(fit, n_components=int(np.flatnonzero(supported).max(initial=0)) + 1)
        if not supported[: fit.n_components].all():
            others = "is likely noise" if self.alpha == "auto" else "is all zeros"
            warning = FitWarning(
                f"The penalty leaves LassoSIR {count} direction{'' if count == 1 else 's'}; any "
                f"further one {others}. Keep fewer, or use ",
                Estimator("DR"),
                " if the effect may be symmetric.",
            )
            warn(warning, stacklevel=3)
        used = np.count_nonzero(fit.result.directions[: fit.n_components].any(axis=0))
        return fit.noting(columns=f"{used:,} of {len(fit.result.sd):,} in use")

    @property
    def alphas_(self) -> FloatArray:
        """The penalty of each row of ``directions_``."""
        return self._fitted().details["alphas"][self.eigen_rank_ - 1]

    @property
    def support_(self) -> NDArray[np.bool_]:
        """Whether each column is used by a kept direction."""
        return np.count_nonzero(self.components_, axis=0) > 0
