"""Principal components, ranked by what they say about the response."""

from functools import partial

from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.methods.method import Method
from ordsdr.core.methods.principal_components import solve_pca
from ordsdr.core.ordering.orders import Order
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.ranked import Components, Slices
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import check_choice


@with_shared_docs
class OrderedPCA(MomentReduction):
    """Principal components, ranked by a criterion and not by variance.

    Nothing is inverted, so ``shrinkage="auto"`` is 0. Eigenvalues have divisor n.

    Parameters
    ----------
    %(shared)s
    covariance : {"total", "within"}, default="total"
        Decompose the covariance of all rows, or that within slices, which is the "PCA" of
        Boonstra, Kim and Young (2025).
    standardize : bool, default=False
        Whether to divide the columns by their standard deviations first.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import OrderedPCA
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [3, 2, 1]
    >>> OrderedPCA(n_components=1).fit(X, X[:, 2] > 0).eigen_rank_[0].item()
    3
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
        covariance: str = "total",
        standardize: bool = False,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.n_slices = n_slices
        self.slice_edges = slice_edges
        self.response = response
        self.weighting = weighting
        self.shrinkage = shrinkage
        self.covariance = covariance
        self.standardize = standardize

    def _method(self) -> Method:
        check_choice("covariance", self.covariance, ("total", "within"))
        check_choice("standardize", self.standardize, (True, False))
        within = self.covariance == "within"
        solve = partial(solve_pca, within=within)
        return Method(solve, self.standardize, "nothing", "within" if within else "variance")
