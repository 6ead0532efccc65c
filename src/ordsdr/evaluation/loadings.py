"""Which of the user's columns a fit rests on, with a factor as one column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.ramps import RampedRows
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.errors import Estimator, InputError, held_warnings
from ordsdr.evaluation.models import last_step, preparer_of, steps_of


@dataclass(frozen=True)
class ColumnWeights:
    """A fit's directions over its prepared columns, and where those came from.

    Attributes
    ----------
    weights : ndarray of shape (n_directions, n_prepared)
        For one standard deviation of each column, in directions of length 1. A column's ramps are
        not listed: its weight is the standard deviation of its whole curve.
    features : ndarray of str
        The names of the prepared columns.
    sources : ndarray
        For each of them, the position of the user's column.
    names : ndarray of str
        The names of the user's columns.
    """

    weights: FloatArray
    features: np.ndarray
    sources: IntArray
    names: np.ndarray

    @classmethod
    def of(cls, model: BaseEstimator) -> Self:
        """Read a fitted linear model."""
        *early, last = steps_of(model)
        check_is_fitted(last)
        if not hasattr(last, "components_"):
            raise InputError(
                f"{type(last).__name__} has no linear directions, so its columns have no weights. "
                "Use a linear method, such as ",
                Estimator("SDR"),
                ".",
            )
        weights, preparer = last._standardized(last.components_), preparer_of(model)
        count = weights.shape[1]
        if preparer is not None and early in ([], [preparer]):
            features, labels = preparer.get_feature_names_out(), preparer.preparation_.schema.labels
            return cls(weights, features[:count], preparer.sources_[:count], labels)
        names = getattr(last, "feature_names_in_", [f"x{j}" for j in range(count)])
        if early and hasattr(model, "get_feature_names_out"):
            names = model[:-1].get_feature_names_out()
        return cls(weights, np.asarray(names, object), np.arange(count), np.asarray(names, object))

    def merged(self) -> tuple[FloatArray, list[str], np.ndarray]:
        """Return weights and names for the user's columns, and which of the weights have a sign.

        A column that became several, such as a factor, gets the length of their weights. That has
        a sign only if the first of them is the column itself.
        """
        used, first, counts = np.unique(self.sources, return_index=True, return_counts=True)
        signed = (counts == 1) | (self.features[first] == self.names[used])
        lengths = np.sqrt(np.add.reduceat(self.weights**2, first, axis=1))
        signs = np.where(signed & (self.weights[:, first] < 0), -1, 1)
        names = np.where(signed, self.features[first], self.names[used])
        return lengths * signs, names.tolist(), signed

    def heaviest(self, columns: Any) -> IntArray:
        """Return the heaviest prepared column of each of some of the user's columns.

        Direction k counts 1 / k² times, so that a minor one does not speak for a column.
        """
        ranks = np.arange(1, len(self.weights) + 1)
        order = np.lexsort((-(np.abs(self.weights).T @ ranks**-2.0), self.sources))
        return order[self.sources.searchsorted(columns)]


def prepared_rows(step: BaseEstimator, X: Any) -> Matrix:
    """Return the columns that a fitted step's directions are over, without their ramps."""
    if (own := getattr(step, "prepare_", None)) is not None:
        with held_warnings():  # the fit has named any gross cells
            X = own.prepared(X)
        X = X.X if isinstance(X, RampedRows) else X
    if not sparse.issparse(X) and (X := np.asarray(X)).dtype == object:
        # The partial methods take columns of text, which get no weight.
        return pd.DataFrame(X).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    return X


def high_in(prepared: Matrix, sample: Sample, target: str) -> pd.Categorical:
    """Say in which class, or at which end of y, each prepared column is highest.

    ``sample`` holds the response, and positions among the prepared rows as its ``X``.
    """
    codes, names, weights = sample.y, sample.labels, weights_of(sample)
    if names is None:  # the sign of the covariance with y
        gaps = sample.y - np.average(sample.y, weights=weights)
        codes, weights = 1 * (gaps > 0), weights * np.abs(gaps)
        measure = "risk" if sample.survival else target
        names = np.array([f"rows of low {measure}", f"rows of high {measure}"])
    shares = weights / np.bincount(codes, weights)[codes]
    averaging = sparse.csr_array((shares, (codes, sample.X)), (len(names), prepared.shape[0]))
    return pd.Categorical.from_codes(np.ravel((averaging @ prepared).argmax(axis=0)), names)


def column_sizes(model: BaseEstimator, n_directions: int) -> pd.Series:
    """Say how much each of the user's columns matters, by its position.

    That is its ``importance`` if the model measures it, and else its ``weight`` in the first
    ``n_directions`` directions (their root mean square).
    """
    if hasattr(model, "feature_importances_") and last_step(model) is model:
        return pd.Series(model.feature_importances_, name="importance")
    columns = ColumnWeights.of(model)
    squares = np.bincount(columns.sources, (columns.weights[:n_directions] ** 2).mean(axis=0))
    return pd.Series(np.sqrt(squares), name="weight")
