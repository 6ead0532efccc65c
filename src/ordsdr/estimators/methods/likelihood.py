"""The methods with a likelihood, whose dimension BIC can choose."""

import sys
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.methods.likelihood.bic import Table, best_dimension
from ordsdr.core.methods.likelihood.lad import fit_lad, solve_lad
from ordsdr.core.methods.likelihood.pfc import pfc_table, solve_pfc
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.pipeline import Settings, SlicedData, reduce, regularize
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.ranked import Components, Fit, Slices
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.methods.subspace import SubspaceReduction
from ordsdr.estimators.validation.parameters import check_choice, is_count

_MOST_DEGREE = 6
_BIC_COLUMNS = ("n_components", "log_likelihood", "n_parameters", "bic")


class LikelihoodReduction(MomentReduction):
    """Base of the methods that report BIC. It needs only moments, so it works on streams."""

    def _require_fixed_dimension(self) -> None:
        """Allow ``n_components="auto"`` without the rows."""

    def _uses_bic(self, problem: ShrunkMoments) -> bool:
        """Say whether BIC chooses: a shrunk likelihood is a poorer guide than held-out rows."""
        return self.n_components == "auto" and (problem.shrinkage == 0 or problem.sample is None)

    def _with_bic(self, fit: Fit, table: Table, chooses: bool) -> Fit:
        """Store the table, and keep the directions that it asks for."""
        fit = fit.noting(**table)
        if not chooses:
            return fit
        best = best_dimension(table)
        if best == 0 and fit.n_components:
            warnings.warn(
                f"No direction of {type(self).__name__} lowers the BIC. One is kept, but it is "
                "likely noise.",
                stacklevel=4,
            )
        kept = min(max(best, 1), fit.n_components)
        found = "chosen by BIC" if best else "no signal by BIC"
        return replace(fit, n_components=kept).noting(dimension=f"{kept} ({found})")

    @property
    def bic_(self) -> pd.DataFrame:
        """The log-likelihood, parameter count and BIC of each dimension that was fitted."""
        details = self._fitted().details
        if "bic" not in details:
            raise AttributeError("bic_ needs an unshrunk fit: more rows, or shrinkage=0.")
        return pd.DataFrame({name: details[name] for name in _BIC_COLUMNS})


@with_shared_docs
class PFC(LikelihoodReduction):
    """Principal fitted components (Cook, 2007; Cook and Forzani, 2008).

    The columns are regressed on functions of y, and the fitted values are decomposed. With a
    smooth link that is more precise than slicing; it misses what SIR misses. Here
    ``n_components="auto"`` chooses by BIC, unless the fit is shrunk.

    Parameters
    ----------
    %(shared)s
    basis : {"polynomial", "slices"}, default="polynomial"
        The functions of a continuous y. Classes always use their indicators, and with indicators
        the unstructured model is SIR.
    degree : int, default=3
        Of the polynomial, up to 6. There are at most this many directions.
    covariance : {"unstructured", "isotropic"}, default="unstructured"
        Of the columns given y. The isotropic model inverts nothing, but depends on the columns'
        units and is biased when they are correlated.

    Attributes
    ----------
    %(attributes)s
    bic_ : DataFrame
        The log-likelihood and BIC of each dimension.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import PFC
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=500)
    >>> X = rng.normal(size=(500, 5)) + np.c_[y, y**2, np.zeros((500, 3))]
    >>> PFC(n_components="auto").fit(X, y).n_components_
    2
    """

    def __init__(
        self,
        n_components: Components = None,
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        weighting: str = "relative",
        shrinkage: Shrinkage = "auto",
        basis: str = "polynomial",
        degree: int = 3,
        covariance: str = "unstructured",
    ) -> None:
        super().__init__(
            n_components,
            order=order,
            n_slices=n_slices,
            slice_edges=slice_edges,
            response=response,
            weighting=weighting,
            shrinkage=shrinkage,
        )
        self.basis = basis
        self.degree = degree
        self.covariance = covariance

    def _check_ranking(self) -> SlicePlan:
        check_choice("basis", self.basis, ("polynomial", "slices"))
        if not is_count(self.degree) or self.degree > _MOST_DEGREE:
            raise ValueError(
                f"degree={self.degree!r} is not valid. Use an integer from 1 to {_MOST_DEGREE}, "
                "or basis='slices'."
            )
        return replace(super()._check_ranking(), degree=self.degree * (self.basis == "polynomial"))

    def _method(self) -> Method:
        check_choice("covariance", self.covariance, ("unstructured", "isotropic"))
        isotropic, degree = self.covariance == "isotropic", self._check_ranking().degree
        solve = partial(solve_pfc, degree=degree, isotropic=isotropic)
        return Method(solve, not isotropic, "nothing" if isotropic else "total", "means")

    def _n_terms(self, slicing: Any) -> int:
        is_polynomial = self.basis == "polynomial" and slicing.labels is None
        return self.degree if is_polynomial else len(slicing) - 1

    def _fit_data(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        problem = regularize(data, settings.method, settings.shrinkage)
        chooses = self._uses_bic(problem)
        fit = (
            self._keep(reduce(data, settings))
            if chooses
            else super()._fit_data(data, settings, groups)
        )
        if problem.shrinkage and not chooses:
            return fit
        values = np.sort(fit.result.ranking.projected.eigenvalues)[::-1]
        isotropic = self.covariance == "isotropic"
        table = pfc_table(problem, values, self._n_terms(data.slicing), isotropic)
        return self._with_bic(fit, table, chooses)

    def _limit(self, ranking: Ranking) -> str:
        terms = self._n_terms(ranking.slicing)
        return f"the columns follow no more of its {terms} functions of y (DR also sees spreads)"


@with_shared_docs
class LAD(LikelihoodReduction, SubspaceReduction):
    """Likelihood acquired directions (Cook and Forzani, 2009): means and spreads, by likelihood.

    If the columns are normal inside each class, this is the maximum likelihood estimate of the
    subspace that quadratic discriminant analysis needs. ``n_components="auto"`` chooses by BIC,
    unless the fit is shrunk. The eigenvalues are those of DR's kernel inside the subspace.

    Parameters
    ----------
    %(subspace)s
    %(order)s
    %(slicing)s
    %(shrinkage)s

    Attributes
    ----------
    %(attributes)s
    bic_ : DataFrame
        The log-likelihood and BIC of each dimension that was fitted, and of 0.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import LAD
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> y = np.arange(1000) % 2
    >>> X[y == 1, 2] *= 3
    >>> LAD().fit(X, y).components_.argmax(axis=1)
    array([2])
    """

    def _method_for(self, dimension: int, rough: bool = False) -> Method:
        return Method(
            partial(solve_lad, dimension=dimension, rough=rough), inverts="slices", nested=False
        )

    def _fit_data(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        problem = regularize(data, settings.method, settings.shrinkage)
        chooses = self._uses_bic(problem)
        if problem.shrinkage and not chooses:
            return super()._fit_data(data, settings, groups)
        asked = self.n_components
        spectrum, table = fit_lad(problem, None if isinstance(asked, str) else asked or sys.maxsize)
        solved = replace(settings, method=replace(settings.method, solve=lambda _: spectrum))
        return self._with_bic(self._keep(reduce(data, solved)), table, chooses)
