"""Penalised forms of SIR: nonlinear scores from kernel features, and sparse directions."""

from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.utils import Tags

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.sliced_data import SlicedData
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import slice_sample
from ordsdr.core.dimension import choose_dimension
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.kernel_sir import KERNELS, KernelScores, kernel_map, kernel_sir
from ordsdr.core.methods.lasso_sir import lasso_sir
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.pipeline import Settings
from ordsdr.errors import Estimator, FitWarning, ignoring, warn
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Fit, RankedTransformer
from ordsdr.estimators.validation.features import check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_choice, check_count, check_tuned
from ordsdr.estimators.validation.sample import check_groups
from ordsdr.wording import counted


@with_shared_docs
@with_parameters
class KernelSIR(RankedTransformer):
    """Kernel SIR (Wu and others, 2013): nonlinear scores whose slice means differ.

    It gives scores, and no directions in the columns. A Nystroem map keeps the cost linear in
    the rows. Its landmarks are means of five neighbours, so the fitted model holds no row.
    ``n_slices="auto"`` is 10.

    Parameters
    ----------
    %(n_components)s
    %(order)s
    %(slicing)s
    kernel : {"rbf", "laplacian", "poly", "linear"}, default="rbf"
        As in scikit-learn, on the centred columns; the polynomial is cubic.
    gamma : float or "auto", default="auto"
        The kernel's scale. ``"auto"`` sets its width to the median distance between rows.
    ridge : float or "auto", default="auto"
        Added to the variances of the features; without it any slices are fitted perfectly.
        ``"auto"`` chooses by generalised cross-validation.
    n_landmarks : int, default=500
        The most points that span the features; there is one for every three rows.
    standardize : bool, default=True
        Whether to scale the columns first, so that their units do not matter.

    Attributes
    ----------
    scores_, eigenvalues_, eigen_rank_ : ndarray of shape (n_candidates,)
        The criterion, the eigenvalue and the place in eigenvalue order (from 1) of each score.
    n_components_ : int
        The number of scores kept.
    gamma_, ridge_ : float
        The values that were used.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.stats import spearmanr
    >>> from ordsdr import KernelSIR
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> y = np.hypot(X[:, 0], X[:, 1])
    >>> scores = KernelSIR(n_components=1).fit(X[:300], y[:300]).transform(X[300:])
    >>> bool(abs(spearmanr(scores[:, 0], y[300:]).statistic) > 0.95)
    True
    """

    _default_slices = 10

    kernel: str = "rbf"
    gamma: float | str = "auto"
    ridge: float | str = "auto"
    n_landmarks: int = 500
    standardize: bool = True

    def _solve(self, sample: Sample) -> KernelScores:
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("standardize", self.standardize, (True, False))
        check_count("n_landmarks", self.n_landmarks, 2)
        gamma, ridge = check_tuned("gamma", self.gamma), check_tuned("ridge", self.ridge)
        slicing, codes = slice_sample(sample, self._check_ranking())
        features = kernel_map(sample, codes, self.kernel, gamma, self.n_landmarks, self.standardize)
        return kernel_sir(sample, slicing, codes, features, ridge)

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        self._forget()
        self._check_ranking()
        check_aligned(X, y, sample_weight, groups)
        rows = check_rows(self, X)
        sample = self._one_sample(rows, y, sample_weight)
        groups, orders = check_groups(groups, len(rows), sample_weight), self._orders_to_try()

        def refit(train: Sample, _: int | None) -> list[KernelScores]:
            fold = self._solve(train)
            return [fold.reordered(order) for order in orders]

        with naming_columns(self):
            result, choice = self._solve(sample).reordered(self.order), None
        if self.n_components == "auto" and (largest := len(result.coefficients)):
            choice = choose_dimension(sample, refit, orders=orders, largest=largest, groups=groups)
        self._fit = self._keep(result, choice)
        return self

    fit.__doc__ = LinearReduction.fit.__doc__

    def transform(self, X: Any) -> FloatArray:
        """Compute the scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns that were fitted, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        fit = self._fitted()
        with naming_columns(self):
            return fit.result(check_rows(self, X, reset=False), fit.n_components)

    def _limit(self, ranking: Ranking) -> str:
        return f"the means of the {len(ranking.slicing)} classes or slices span no more than that"

    @property
    def gamma_(self) -> float:
        """The scale of the kernel."""
        return self._fitted().result.map.gamma

    @property
    def ridge_(self) -> float:
        """The ridge that was used."""
        return self._fitted().result.ridge

    def _choices(self) -> dict[str, Any]:
        own = self._fitted().result.map
        kernel = f"{own.kernel}, gamma {own.gamma:.4g}, {len(own.landmarks)} landmarks"
        return {"kernel": kernel, "ridge": float(f"{self.ridge_:.4g}"), **super()._choices()}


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
                f"The penalty leaves LassoSIR {counted(count, 'direction')}; any "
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
