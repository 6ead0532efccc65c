"""The methods that regress y on the columns, and so see links that slices do not."""

from dataclasses import field
from functools import partial

from ordsdr.core.methods.forward import solve_phd, solve_principal_svm
from ordsdr.core.methods.local import solve_mave, solve_opg
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components
from ordsdr.estimators.validation.parameters import check_choice, check_number


@with_shared_docs
@with_parameters
class OPG(LinearReduction):
    """The outer product of gradients (Xia, Tong, Li and Zhu, 2002): where the mean of y changes.

    Gradients come from local linear fits around 256 anchor rows, so the cost is linear in the
    rows. It assumes little about the columns or the link, and misses changes in spread alone.
    Classes are fitted through their indicators. An eigenvalue is the mean squared slope of the
    standardised y along its direction.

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
    >>> from ordsdr import OPG
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> OPG(n_components=1).fit(X, np.cos(2 * X[:, 1])).components_.round().astype(int)
    array([[0, 1, 0, 0]])
    """

    n_components: Components = field(default="auto", kw_only=False)

    def _method(self) -> Method:
        return Method(solve_opg, sees="means", nested=False, chooses_by="local fits")


@with_shared_docs
@with_parameters
class MAVE(LinearReduction):
    """Minimum average variance estimation (Xia, Tong, Li and Zhu, 2002).

    It starts from :class:`OPG`, sees what that sees, and is usually more accurate: the subspace
    is the one in which local linear fits leave the least of y unexplained.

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
    >>> from ordsdr import MAVE, subspace_distance
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> model = MAVE(n_components=2).fit(X, X[:, 0] * X[:, 1])
    >>> subspace_distance(model.components_, np.eye(4)[:2]) < 0.02
    True
    """

    n_components: Components = field(default="auto", kw_only=False)

    def _method(self) -> Method:
        return Method(solve_mave, sees="means", nested=False, chooses_by="local fits")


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


@with_shared_docs
@with_parameters
class PrincipalSVM(LinearReduction):
    """The principal support vector machine (Li, Artemiou and Li, 2011).

    A linear machine separates the rows at each cut of y, or each class from the rest, and the
    directions are the principal axes of their normals. It finds monotone effects, and misses
    symmetric ones and changes in spread. ``n_slices="auto"`` cuts at the nine deciles.

    Parameters
    ----------
    %(shared)s
    cost : float, default=1
        The weight of the mean hinge loss against the squared length of the normal.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import PrincipalSVM
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> PrincipalSVM(n_components=1).fit(X, X[:, 2]).components_.round().astype(int)
    array([[0, 0, 1, 0]])
    """

    _default_slices = 10

    cost: float = 1.0

    def _method(self) -> Method:
        cost = check_number("cost", self.cost)
        return Method(partial(solve_principal_svm, cost=cost), sees="means")

    def _limit(self, ranking: Ranking) -> str:
        return f"the cuts between {len(ranking.slicing)} classes or slices span no more than that"
