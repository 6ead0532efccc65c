"""SIR averaged over several numbers of slices."""

from functools import partial

from ordsdr.core.methods.inverse.fused_sir import solve_fused_sir
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import invalid, is_count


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
        if not is_count(self.min_slices, 2) or (
            plan.edges is None and self.min_slices > plan.count
        ):
            allowed = f"an integer from 2 to the number of slices, which is {plan.count}"
            raise invalid("min_slices", self.min_slices, allowed)
        solve = partial(solve_fused_sir, plan=plan, fewest=self.min_slices)
        return Method(solve, sees="means")
