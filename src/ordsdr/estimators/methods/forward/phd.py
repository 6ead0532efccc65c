"""Principal Hessian directions."""

from functools import partial

from ordsdr.core.methods.forward.phd import solve_phd
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.validation.parameters import check_choice


@with_shared_docs
@with_parameters
class PHD(LinearReduction):
    """Principal Hessian directions (Li, 1992; Cook, 1998): where the mean of y bends.

    It finds curvature and interactions, and misses linear trends and changes in spread. Slice
    means do not see curvature, so here ``order="auto"`` ranks by absolute eigenvalue. Eigenvalues
    keep their sign and are in the units of y. Slices serve only the criteria.

    Parameters
    ----------
    %(shared)s
    residuals : bool, default=True
        Whether to take the linear trend out of y first, which makes the estimate less noisy.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import PHD
    >>> X = np.random.default_rng(0).normal(size=(2000, 4))
    >>> model = PHD(n_components=1).fit(X, X[:, 0] - X[:, 2] ** 2)
    >>> model.components_.round().astype(int), round(model.eigenvalues_[0])
    (array([[0, 0, 1, 0]]), -2)
    """

    _auto_order = "eigenvalue"
    _needs_ordered_response = True

    residuals: bool = True

    def _method(self) -> Method:
        check_choice("residuals", self.residuals, (True, False))
        solve = partial(solve_phd, residuals=self.residuals)
        return Method(solve, family="phd" if self.residuals else "phd-response")
