"""Cumulative slicing."""

from ordsdr.core.methods.inverse.cume import solve_cume
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.linear import LinearReduction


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
