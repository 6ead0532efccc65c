"""The public way to add a method."""

from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.methods.inverse.classical import CLASSICAL, KERNELS
from ordsdr.core.methods.inverse.solvers import Kernel, solve_custom
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.errors import InputError
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.ranked import Components, Slices
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import check_choice


@with_shared_docs
class CustomReduction(MomentReduction):
    """A method made from your own kernel, with ordering, shrinkage, streaming and saving.

    Parameters
    ----------
    kernel : callable
        Takes the :class:`SliceMoments` of the whitened columns, whose total covariance is the
        identity, and returns a symmetric matrix. Its eigenvectors are the directions, by absolute
        eigenvalue; those with eigenvalue 0 are dropped. A model file holds the fit but not this
        function.
    %(shared)s
    invertible : bool, default=False
        Whether the kernel needs the inverse of each slice covariance, which
        ``shrinkage="auto"`` then ensures.
    family : {"sir", "save", "sir2", "dr"}, optional
        Declares that the kernel equals that method's, whose large-sample tests it then gets.
        The package's own kernels need no declaration.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import CustomReduction
    >>> def sir_kernel(moments):
    ...     return moments.between
    >>> CustomReduction(sir_kernel).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 2)
    """

    def __init__(
        self,
        kernel: Kernel,
        n_components: Components = None,
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        weighting: str = "relative",
        shrinkage: Shrinkage = "auto",
        invertible: bool = False,
        family: str | None = None,
    ) -> None:
        self.n_components, self.order, self.n_slices = n_components, order, n_slices
        self.slice_edges, self.response, self.weighting = slice_edges, response, weighting
        self.shrinkage = shrinkage
        self.kernel = kernel
        self.invertible = invertible
        self.family = family

    def _method(self) -> Method:
        check_choice("invertible", self.invertible, (True, False))
        if not callable(self.kernel):
            raise InputError(
                f"kernel={self.kernel!r} is not a function. Give one from SliceMoments to a matrix."
            )
        solve = partial(solve_custom, self.kernel)
        check_choice("family", self.family, (None, *CLASSICAL))
        name = self.family or next((key for key in KERNELS if KERNELS[key] is self.kernel), None)
        like = CLASSICAL[name] if name else Method(solve)
        return replace(like, solve=solve, inverts="slices" if self.invertible else "total")

    def _limit(self, ranking: Ranking) -> str:
        return "the kernel's other eigenvalues are 0"
