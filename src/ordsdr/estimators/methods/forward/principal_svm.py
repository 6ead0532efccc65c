"""Directions from linear support vector machines."""

from functools import partial

from ordsdr.core.methods.forward.svm import solve_principal_svm
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.validation.parameters import check_number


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
