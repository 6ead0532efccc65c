"""The usual models to set beside ours, each ready for a raw table."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.preparation import Preparer
from ordsdr.registry import PEERS


def peer(name: str, classes: bool, n_components: int | None = None) -> Pipeline:
    """Return partial least squares, a ridge-penalised linear model, or gradient boosting."""
    check_choice("peer", name, PEERS)
    if name == "pls":
        return make_pipeline(Preparer(), PLS(n_components))
    if name == "boosting":
        boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        return make_pipeline(Preparer(), boosting(random_state=0))
    linear = RidgeCV(np.logspace(-3, 5, 17))
    if classes:
        grid = {"C": np.logspace(-3, 1, 5)}
        linear = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=3)
    return make_pipeline(Preparer(), StandardScaler(), linear)


class PLS(RegressorMixin, TransformerMixin, BaseEstimator):
    """The scores of partial least squares; with None, 32 of them or as many as there are."""

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to numbers, or to the indicators of classes."""
        count = min(self.n_components or 32, X.shape[0] - 2, np.count_nonzero(np.ptp(X, axis=0)))
        self.model_ = PLSRegression(count).fit(X, y)
        return self

    def transform(self, X: Any) -> Any:
        """Return the scores."""
        return self.model_.transform(X)
