"""The methods of local linear fits, which see links that slices do not."""

from dataclasses import field

from ordsdr.core.methods.forward.mave import solve_mave
from ordsdr.core.methods.forward.opg import solve_opg
from ordsdr.core.methods.method import Method
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components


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
