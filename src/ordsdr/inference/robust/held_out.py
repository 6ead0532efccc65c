"""Test whether predictions that were learnt on other folds agree with the residuals."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.inference.robust.observations import Observations
from ordsdr.inference.robust.regression import LeastSquares


def ridge_fit(terms: FloatArray, targets: FloatArray, train: IntArray) -> FloatArray:
    """Fit the training rows' targets, with a penalty of about one row, and predict all rows."""
    return terms @ LeastSquares(terms[train], ridge=0.3).coefficients(targets)


def agreement(rows: Observations, residuals: FloatArray, predictions: FloatArray) -> float:
    """Return the sum of the products over its standard error: at most standard normal by chance.

    The variance is the larger of two estimates. That from the products themselves allows for groups
    and unequal spread, but fails when a few rows carry the predictions. That from the pooled
    variance of the residuals then holds. It is doubled, since each pair of rows meets twice: either
    one helps to predict the other.
    """
    products = rows.by_unit(np.vecdot(residuals, predictions))
    covariance = residuals.T @ residuals / len(residuals)
    pooled = rows.weights @ np.vecdot(predictions @ covariance, predictions)
    variance = 2 * max(products @ products, pooled)
    return float(products.sum() / np.sqrt(variance)) if variance > 1e-12 else 0.0
