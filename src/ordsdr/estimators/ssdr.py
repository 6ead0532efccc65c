"""Stabilised sufficient dimension reduction."""

from functools import partial

from numpy.typing import ArrayLike

from ordsdr.core.ordering import Order
from ordsdr.core.pipeline import Shrinkage
from ordsdr.core.problem import Method
from ordsdr.core.ssdr import solve_ssdr
from ordsdr.estimators.docstrings import with_shared_docs
from ordsdr.estimators.ranked import Components, Slices
from ordsdr.estimators.streaming import MomentReduction
from ordsdr.estimators.validation import check_choice


@with_shared_docs
class SSDR(MomentReduction):
    """Stabilised SDR (Boonstra, Kim and Young): the subspace that QDA depends on.

    It inverts every slice's covariance, so ``shrinkage="auto"`` also shrinks lightly when rows
    are plentiful but one slice is small or degenerate.

    Parameters
    ----------
    %(shared)s
    variant : {"standard", "paper"}, default="standard"
        ``"paper"`` follows the authors' code, which depends on the order of the rows and on the
        origin of the columns.
    standardize : bool, default=True
        Whether to centre the columns and divide them by their standard deviations (those within
        slices, when shrinking). Without it, shrinkage is towards a multiple of the identity.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SSDR
    >>> SSDR(n_components=2).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        n_components: Components = None,
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        shrinkage: Shrinkage = "auto",
        variant: str = "standard",
        standardize: bool = True,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.n_slices = n_slices
        self.slice_edges = slice_edges
        self.response = response
        self.shrinkage = shrinkage
        self.variant = variant
        self.standardize = standardize

    def _method(self) -> Method:
        check_choice("variant", self.variant, ("standard", "paper"))
        check_choice("standardize", self.standardize, (True, False))
        solve = partial(solve_ssdr, paper=self.variant == "paper")
        return Method(solve, self.standardize, inverts="slices")
