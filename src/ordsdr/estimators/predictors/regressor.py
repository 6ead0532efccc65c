"""A regressor that chooses its own directions and a smooth function of them."""

from typing import Any, Literal

from sklearn.base import RegressorMixin

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.search.regression import tune_regressor
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.folds import Folds
from ordsdr.estimators.predictors.tuned import TunedPredictor


class SDRRegressor(RegressorMixin, TunedPredictor):
    """Find the few directions that a response depends on, and predict it from their scores.

    Directions start from SIR and SIR-II and are refined as those of an index model. A penalised
    spline of the scores then predicts y; beyond the training rows it grows at most linearly.
    Held-out folds choose the dimension and the smoothness, with ridge regression as a rival.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions. None keeps every column (that passes the screen, if there are
        many), weighted by its relevance.
    cv : int, splitter or iterable of (train, test), default=5
        A number deals folds that do not depend on the order of the rows.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The directions, those along which the fit is steepest first.
    best_params_ : dict
        The chosen settings.
    cv_results_ : DataFrame
        Every candidate, with its held-out squared error.
    cv_r2_ : float
        The held-out R², corrected for having picked the best of many candidates.
    has_signal_ : bool
        Whether any candidate clearly beat the mean of y in squared error.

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
    _measures = ("mse", "r2", "cost")

    def __init__(self, n_components: int | Literal["auto"] | None = "auto", *, cv: Any = 5) -> None:
        self.n_components = n_components
        self.cv = cv

    def _tune(self, folds: Folds, n_components: int | Literal["auto"] | None) -> Tuned:
        return tune_regressor(folds, n_components)

    def _verdict(self) -> dict[str, Any]:
        return {"held-out R2": f"{self.cv_r2_:.3g}"}

    @property
    def cv_r2_(self) -> float:
        """The held-out R², corrected for having picked the best of many candidates."""
        tuned = self._fitted()
        return 1 - tuned.loss / tuned.chance_loss if tuned.chance_loss else 0.0

    def predict(self, X: Any) -> FloatArray:
        """Predict the response from ``transform(X)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns that were fitted, in the same order.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._fitted().rule(self._scores(X))[:, 0]
