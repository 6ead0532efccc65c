"""The inverse regression estimator."""

from dataclasses import field
from functools import partial

from ordsdr.core.methods.inverse.ire import solve_ire
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components


@with_shared_docs
@with_parameters
class IRE(LinearReduction):
    """The inverse regression estimator (Cook and Ni, 2005): SIR's subspace, weighed optimally.

    Slice means are fitted by generalised least squares, with their covariance estimated from the
    rows, so its tests need no normal predictors. That covariance needs large slices: unless
    ``shrinkage=0``, the fit leans towards SIR below 6 rows a column in the smallest slice, and is
    SIR below 1.5. The eigenvalues are those of SIR's kernel inside the subspace.

    Parameters
    ----------
    %(subspace)s
    %(order)s
    %(slicing)s
    %(shrinkage)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import IRE
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> IRE().fit(X, X[:, 0] + 0.3 * np.sin(np.arange(500))).components_.round().astype(int)
    array([[1, 0, 0, 0]])
    """

    n_components: Components = field(default="auto", kw_only=False)

    def _method(self) -> Method:
        solve = partial(solve_ire, guarded=self.shrinkage != 0)
        return Method(solve, sees="means", family="ire", nested=False)
