"""The methods that are fitted for one dimension at a time."""

import sys
from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, strata_of
from ordsdr.core.methods.forward.mave import solve_mave
from ordsdr.core.methods.forward.opg import solve_opg
from ordsdr.core.methods.inverse.ire import solve_ire
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.pipeline import Settings, SlicedData, reduce, regularize
from ordsdr.core.selection.dimension import Loss
from ordsdr.core.selection.folds import thin
from ordsdr.core.selection.local_loss import local_loss
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.ranked import Components, Fit, Slices
from ordsdr.estimators.validation.parameters import limit_of_means


class SubspaceReduction(LinearReduction):
    """Base of the methods whose subspaces are not nested: a subclass supplies each dimension's."""

    _nested = False
    # The dimension is chosen on at most this many rows.
    _rows_to_choose = 20_000

    def __init__(
        self,
        n_components: Components = "auto",
        *,
        order: Order = "auto",
        n_slices: Slices = "auto",
        slice_edges: ArrayLike | None = None,
        response: str = "auto",
        weighting: str = "relative",
        shrinkage: Shrinkage = "auto",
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

    @abstractmethod
    def _method_for(self, dimension: int, rough: bool = False) -> Method:
        """Describe the fit of at most this many directions; folds ask for a ``rough`` one."""

    def _loss(self, sample: Sample) -> Loss | None:
        """Return how held-out rows judge a subspace, or None for the shared normal rules."""
        return None

    def _method(self) -> Method:
        """Describe the fit at the dimension that was asked for, or else was last chosen."""
        if isinstance(self.n_components, str):
            return self._method_for(max(self._fit.n_components, 1) if "_fit" in vars(self) else 1)
        return self._method_for(self.n_components or sys.maxsize)

    def _fit_data(self, data: SlicedData, settings: Settings, groups: IntArray | None) -> Fit:
        if self.n_components != "auto":
            return super()._fit_data(data, settings, groups)

        def refit(train: Sample, dimension: int | None) -> list[FloatArray]:
            own = replace(settings, method=self._method_for(dimension or 1, rough=True))
            return [reduce(self._read(train, own), own).directions]

        sample, working = (
            data.rows()[0],
            regularize(data, settings.method, settings.shrinkage).working,
        )
        if len(sample.y) > self._rows_to_choose:
            mixture = np.random.default_rng(0).normal(size=(1, working.moments.n_features))
            keys = project_rows(sample.X, working.mean, working.to_columns(mixture))[:, 0]
            ranked = np.lexsort((keys, sample.y))  # so that the order of the rows plays no part
            rows = ranked[thin(strata_of(sample)[ranked], self._rows_to_choose)[0]]
            sample, groups = sample.take(rows), None if groups is None else groups[rows]
        choice = self._choose(sample, refit, working.moments.n_features, groups, self._loss(sample))
        chosen = replace(settings, method=self._method_for(choice.n_components))
        return self._keep(reduce(data, chosen), choice)


@with_shared_docs
class IRE(SubspaceReduction):
    """The inverse regression estimator (Cook and Ni, 2005): SIR's subspace, weighed optimally.

    Slice means are fitted by generalised least squares, with their covariance estimated from the
    rows, so its tests need no normal predictors. That covariance needs large slices: unless
    ``shrinkage=0``, the fit leans towards SIR below 6 rows a column in the smallest slice, and is
    SIR below 1.5. The eigenvalues are those of SIR's kernel inside the subspace.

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
    >>> from ordsdr import IRE
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> IRE().fit(X, X[:, 0] + 0.3 * np.sin(np.arange(500))).components_.round().astype(int)
    array([[1, 0, 0, 0]])
    """

    def _method_for(self, dimension: int, rough: bool = False) -> Method:
        solve = partial(solve_ire, dimension=dimension, rough=rough, guarded=self.shrinkage != 0)
        return Method(solve, sees="means", family="ire", nested=False)

    def _limit(self, ranking: Ranking) -> str:
        return limit_of_means(ranking)


class LocalReduction(SubspaceReduction):
    """Base of the methods of local fits, which see links that normal rules do not."""

    _rows_to_choose = 3000

    def _loss(self, sample: Sample) -> Loss | None:
        return local_loss if sample.labels is None else None


@with_shared_docs
class OPG(LocalReduction):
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

    def _method_for(self, dimension: int, rough: bool = False) -> Method:
        return Method(
            partial(solve_opg, dimension=dimension, rough=rough), sees="means", nested=False
        )


@with_shared_docs
class MAVE(LocalReduction):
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

    def _method_for(self, dimension: int, rough: bool = False) -> Method:
        return Method(
            partial(solve_mave, dimension=dimension, rough=rough), sees="means", nested=False
        )
