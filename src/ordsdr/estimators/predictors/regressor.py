"""A regressor that chooses its own directions and a smooth function of them."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ordsdr.core.data.arrays import FloatArray
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.predictors.describing import held_out_r2
from ordsdr.estimators.predictors.predicting import accuracy_of, predictions_of
from ordsdr.estimators.predictors.tuned import TunedFit


@with_shared_docs
class SDRRegressor(RegressorMixin, TunedFit):
    """Find the directions that a response depends on, and predict it from their scores.

    Ridge regression, index models and smooth fits in a learned metric are tried on held-out folds,
    and averaged where that pays. A response that was never negative is not predicted below 0.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions; None keeps all.
    %(tuned)s

    Attributes
    ----------
    %(tuned_attributes)s
    cv_r2_ : float
        The held-out R², corrected for having picked the best of many candidates.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDRRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 8))
    >>> y = X[:, 0] * X[:, 1] + 0.1 * rng.normal(size=600)
    >>> model = SDRRegressor().fit(X[:400], y[:400])
    >>> model.n_components_
    2
    >>> model.score(X[400:], y[400:]) > 0.95
    True
    """

    _response = "continuous"

    @property
    def cv_r2_(self) -> float:
        """The held-out R², corrected for having picked the best of many candidates."""
        tuned = self._fitted()
        return held_out_r2(tuned.loss, tuned.chance_loss)

    def predict(self, X: Any) -> FloatArray:
        """Predict the response of each row from ``transform(X)``."""
        return predictions_of(self, X)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of the predictions."""
        return accuracy_of(self, X, y, sample_weight)
