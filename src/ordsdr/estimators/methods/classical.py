"""Kernels of the whitened slice moments, classical or your own, and principal components."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.matrices import on_host
from ordsdr.core.methods.inverse.solvers import (
    CLASSICAL,
    KERNELS,
    Kernel,
    solve_custom,
    solve_paper_sir2,
    solve_pca,
    solve_with_ridge,
)
from ordsdr.core.methods.method import Method
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.ranked import Components, Slices
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.base.summary import limit_of_means
from ordsdr.estimators.validation.parameters import check_choice, check_number


def _with_ridge(method: Method, model: "SIR | SAVE") -> Method:
    ridge = check_number("ridge", model.ridge, zero=True)
    if not ridge:
        return method
    if model.shrinkage not in ("auto", 0):
        raise InputError(
            Setting("ridge", ridge),
            " takes the place of ",
            Setting("shrinkage", model.shrinkage),
            ". Set only one.",
        )
    solve = partial(solve_with_ridge, method.solve, ridge)
    return Method(solve, standardize=False, inverts="nothing", family="ridge")


@with_shared_docs
@with_parameters
class SIR(MomentReduction):
    """Sliced inverse regression (Li, 1991): directions along which the slice means differ.

    For classes it spans what linear discriminant analysis spans. It finds at most one direction
    fewer than there are slices, and misses symmetric effects such as ``y = x ** 2``.

    Parameters
    ----------
    %(shared)s
    %(ridge)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR
    >>> X, y = load_wine(return_X_y=True)
    >>> SIR().fit_transform(X, y).shape
    (178, 2)
    """

    ridge: float = 0.0
    _default_slices = 10

    def _method(self) -> Method:
        return _with_ridge(CLASSICAL["sir"], self)

    def _limit(self, ranking: Ranking) -> str:
        return limit_of_means(ranking)


@with_shared_docs
@with_parameters
class SAVE(MomentReduction):
    """Sliced average variance estimation (Cook and Weisberg, 1991): means and spreads.

    Parameters
    ----------
    %(shared)s
    %(ridge)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SAVE
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> SAVE(n_components=1).fit(X, X[:, 2] ** 2).components_.round().astype(int)
    array([[0, 0, 1, 0]])
    """

    ridge: float = 0.0

    def _method(self) -> Method:
        return _with_ridge(CLASSICAL["save"], self)


@with_shared_docs
class DR(MomentReduction):
    """Directional regression (Li and Wang, 2007): means and spreads, well balanced.

    Parameters
    ----------
    %(shared)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import DR
    >>> X = np.random.default_rng(0).normal(size=(2000, 5))
    >>> model = DR(n_components=2).fit(X, X[:, 0] + X[:, 1] ** 2)
    >>> sorted(model.components_.argmax(axis=1).tolist())
    [0, 1]
    """

    def _method(self) -> Method:
        return CLASSICAL["dr"]


@with_shared_docs
@with_parameters
class SIR2(MomentReduction):
    """SIR-II (Li, 1991): directions along which the slice covariances differ.

    Parameters
    ----------
    %(shared)s
    variant : {"standard", "paper"}, default="standard"
        ``"paper"`` follows the code of Boonstra, Kim and Young (2025), which reproduces their
        results but depends on the columns' units and is not consistent.
    standardize : bool, default=False
        Whether the ``"paper"`` variant scales the columns first; shrinkage is otherwise towards
        a multiple of the identity. The standard variant does not depend on units.

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR2
    >>> model = SIR2(n_components=2).fit(*load_wine(return_X_y=True))
    >>> bool(model.eigen_rank_[0] > 1)  # the best direction is not the leading one
    True
    """

    variant: str = "standard"
    standardize: bool = False

    def _method(self) -> Method:
        check_choice("variant", self.variant, ("standard", "paper"))
        check_choice("standardize", self.standardize, (True, False))
        if self.variant == "paper":
            return Method(solve_paper_sir2, self.standardize)
        return CLASSICAL["sir2"]


@with_shared_docs
@with_parameters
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

    covariance: str = "total"
    standardize: bool = False

    def _method(self) -> Method:
        check_choice("covariance", self.covariance, ("total", "within"))
        check_choice("standardize", self.standardize, (True, False))
        within = self.covariance == "within"
        solve = partial(solve_pca, within=within)
        return Method(solve, self.standardize, "nothing", "within" if within else "variance")

    def inverse_transform(self, X: Any) -> FloatArray:
        """Map scores back to the columns; with every component kept, this undoes ``transform``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Scores, as ``transform`` gives them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The rows nearest to ``mean_`` that have these scores. Distance is in standard
            deviations if ``standardize``.
        """
        components, scores = self.components_, check_array(on_host(X), dtype=np.float64)
        if scores.shape[1] != len(components):
            raise InputError(
                f"X has {scores.shape[1]} columns, but the model gives {len(components)} scores."
            )
        scale = self.scale_ if self.standardize else 1.0
        return self.mean_ + scores @ (np.linalg.pinv(components * scale).T * scale)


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
