"""The successors of SIR: other ways to pool the slices' means."""

from dataclasses import field
from functools import partial

from ordsdr.core.methods.inverse.ire import solve_ire
from ordsdr.core.methods.inverse.many_slicings import solve_cume, solve_fused_sir
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import invalid, is_count


@with_shared_docs
class CUME(LinearReduction):
    """Cumulative slicing (Zhu, Zhu and Feng, 2010): SIR with every cut of y at once.

    It finds what SIR finds, with no number of slices to choose. Slices serve only the criteria.

    Parameters
    ----------
    %(shared)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import CUME
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> CUME(n_components=1).fit(X, np.exp(X[:, 1])).components_.round().astype(int)
    array([[0, 1, 0, 0]])
    """

    _needs_ordered_response = True

    def _method(self) -> Method:
        return Method(solve_cume, sees="means")


@with_shared_docs
@with_parameters
class FusedSIR(MomentReduction):
    """SIR's kernel averaged over slicings into ``min_slices`` up to ``n_slices`` slices.

    It finds what SIR finds, and depends less on the number of slices. For classes it is SIR.
    ``n_slices="auto"`` is 10, and the criteria use that finest slicing.

    Parameters
    ----------
    %(shared)s
    min_slices : int, default=2
        The slices of the coarsest slicing.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import FusedSIR
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> FusedSIR(n_components=1).fit(X, X[:, 3] ** 3).components_.round().astype(int)
    array([[0, 0, 0, 1]])
    """

    _default_slices = 10

    min_slices: int = 2

    def _method(self) -> Method:
        plan = self._check_ranking()
        most = plan.count if plan.edges is None else float("inf")
        if not is_count(self.min_slices, 2) or self.min_slices > most:
            allowed = f"an integer from 2 to the number of slices, which is {plan.count}"
            raise invalid("min_slices", self.min_slices, allowed)
        solve = partial(solve_fused_sir, plan=plan, fewest=self.min_slices)
        return Method(solve, sees="means")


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
