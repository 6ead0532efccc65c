"""Principal components, ranked by what they say about the response."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.containers import on_host
from ordsdr.core.methods.method import Method
from ordsdr.core.methods.principal_components import solve_pca
from ordsdr.errors import InputError
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.streaming import MomentReduction
from ordsdr.estimators.validation.parameters import check_choice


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
