"""The methods with a likelihood, whose dimension BIC can choose."""

from dataclasses import field, replace
from functools import partial
from typing import Any

import pandas as pd

from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.methods.likelihood import n_terms, solve_lad, solve_pfc
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.ranked import Components
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import check_choice, invalid, is_count

_MOST_DEGREE = 6
_BIC_COLUMNS = ("n_components", "log_likelihood", "n_parameters", "bic")


def _bic_table(model: MomentReduction) -> pd.DataFrame:
    """Tabulate the log-likelihood, parameter count and BIC of each dimension that was fitted."""
    details = model._fitted().details
    if "bic" not in details:
        raise AttributeError("bic_ needs an unshrunk fit: more rows, or shrinkage=0.")
    return pd.DataFrame({name: details[name] for name in _BIC_COLUMNS})


@with_shared_docs
@with_parameters
class PFC(MomentReduction):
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

    bic_ = property(_bic_table)

    basis: str = "polynomial"
    degree: int = 3
    covariance: str = "unstructured"

    def _check_ranking(self) -> SlicePlan:
        check_choice("basis", self.basis, ("polynomial", "slices"))
        if not is_count(self.degree) or self.degree > _MOST_DEGREE:
            allowed = f"an integer from 1 to {_MOST_DEGREE}, or basis='slices'"
            raise invalid("degree", self.degree, allowed)
        degree = self.degree if self.basis == "polynomial" else 0
        return replace(super()._check_ranking(), degree=degree)

    def _method(self) -> Method:
        check_choice("covariance", self.covariance, ("unstructured", "isotropic"))
        isotropic, degree = self.covariance == "isotropic", self._check_ranking().degree
        solve = partial(solve_pfc, degree=degree, isotropic=isotropic)
        inverts: Any = "nothing" if isotropic else "total"
        return Method(solve, not isotropic, inverts, "means", chooses_by="bic")

    def _limit(self, ranking: Ranking) -> str:
        terms = n_terms(ranking.slicing, self._check_ranking().degree)
        return f"the columns follow no more of its {terms} functions of y (DR also sees spreads)"


@with_shared_docs
@with_parameters
class LAD(MomentReduction):
    """Likelihood acquired directions (Cook and Forzani, 2009): means and spreads, by likelihood.

    If the columns are normal inside each class, this is the maximum likelihood estimate of the
    subspace that quadratic discriminant analysis needs. ``n_components="auto"`` keeps what BIC
    chooses and held-out rows confirm; for a shrunk fit they choose alone. The eigenvalues are
    those of DR's kernel inside the subspace.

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

    n_components: Components = field(default="auto", kw_only=False)
    bic_ = property(_bic_table)

    def _method(self) -> Method:
        return Method(solve_lad, inverts="slices", nested=False, chooses_by="bic")
