"""Nonlinear scores from SIR on kernel features."""

from typing import Any, Self

from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import slice_sample
from ordsdr.core.methods.penalized.kernel_sir import KERNELS, KernelScores, kernel_map, kernel_sir
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.selection.dimension import choose_dimension
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import RankedTransformer
from ordsdr.estimators.validation.columns import check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_choice, check_count, check_tuned
from ordsdr.estimators.validation.splitting import check_groups


@with_shared_docs
@with_parameters
class KernelSIR(RankedTransformer):
    """Kernel SIR (Wu and others, 2013): nonlinear scores whose slice means differ.

    It gives scores, and no directions in the columns. A Nystroem map keeps the cost linear in
    the rows. Its landmarks are means of three neighbours, so the fitted model holds no row.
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
        features = self._fitted().result.map
        kernel = (
            f"{features.kernel}, gamma {features.gamma:.4g}, {len(features.landmarks)} landmarks"
        )
        return {"kernel": kernel, "ridge": float(f"{self.ridge_:.4g}"), **super()._choices()}
