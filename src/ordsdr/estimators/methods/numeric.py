"""The methods that read y as a number, and not through slices."""

from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.forward.phd import solve_phd
from ordsdr.core.methods.inverse.cume import solve_cume
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components, Slices
from ordsdr.estimators.validation.parameters import check_choice, limit_of_means


class NumericReduction(LinearReduction):
    """Base of the methods that take one response with an order: numbers, or two classes."""

    def _check_chunk(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Sample:
        chunk = super()._check_chunk(rows, y, sample_weight)
        if (
            chunk.labels is not None
            and chunk.levels is None
            and 2 < len(chunk.labels) < len(chunk.y)
        ):
            raise ValueError(
                f"{type(self).__name__} needs a y with an order, but y has {len(chunk.labels):,} "
                "classes. Use SIR or DR, or code the classes as numbers if they are ordered."
            )
        return chunk

    def _responses(self, rows: Matrix, y: Any, weights: ArrayLike | None) -> None:
        if super()._responses(rows, y, weights) is not None:
            raise ValueError(
                f"{type(self).__name__} takes one response, but y has several columns. "
                "Pass one, or use SIR or DR."
            )

    def _choices(self) -> dict[str, Any]:
        choices = super()._choices()
        if self.labels_ is not None and self.n_slices_ > 2:
            choices["response"] = f"numeric, {self.n_slices_} values"
        return choices


@with_shared_docs
class PHD(NumericReduction):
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
        residuals: bool = True,
    ) -> None:
        super().__init__(
            n_components,
            order=order,
            n_slices=n_slices,
            slice_edges=slice_edges,
            response=response,
            weighting=weighting,
            shrinkage=shrinkage,
        )
        self.residuals = residuals

    def _method(self) -> Method:
        check_choice("residuals", self.residuals, (True, False))
        solve = partial(solve_phd, residuals=self.residuals)
        return Method(solve, family="phd" if self.residuals else "phd-response")


@with_shared_docs
class CUME(NumericReduction):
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

    def _method(self) -> Method:
        return Method(solve_cume, sees="means")

    def _limit(self, ranking: Ranking) -> str:
        return limit_of_means(ranking)
