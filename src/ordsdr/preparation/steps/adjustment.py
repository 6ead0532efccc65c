"""Take the linear effect of covariates out of the other columns.

The response plays no part. A model that protected it would write it into the training rows, and
so invent signal wherever batch and response are confounded.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray

# What is left of a column below this share of its variance is rounding error.
_EXPLAINED = 1e-16
# Each round shrinks the error by the share of a batch's cells that are gaps.
_ROUNDS = 20


@dataclass(frozen=True)
class Adjustment:
    """The regression of the ``kept`` columns on the ``covariates``, whose means are ``centre``.

    A gap is filled afterwards, with ``fill``, or it would get its batch's effect reversed.
    """

    covariates: IntArray
    kept: IntArray
    centre: FloatArray
    coefficients: FloatArray
    fill: FloatArray

    def apply(self, X: FloatArray) -> FloatArray:
        """Return the kept columns as they would be at the average covariates."""
        adjusted = X[:, self.kept]
        adjusted -= (X[:, self.covariates] - self.centre) @ self.coefficients
        np.copyto(adjusted, self.fill, where=np.isnan(adjusted))
        return adjusted


def learn_adjustment(
    X: FloatArray, is_covariate: NDArray[np.bool_], weights: FloatArray
) -> Adjustment:
    """Fit each column's filled cells by least squares; leave out one that is explained in full."""
    covariates, others = np.flatnonzero(is_covariate), np.flatnonzero(~is_covariate)
    shares = weights / weights.sum()
    design, origin = _centred(X[:, covariates], shares)
    scale = np.sqrt(shares @ design**2)
    design, scale = np.c_[design, np.ones(len(X))], np.r_[np.where(scale > 0, scale, 1.0), 1.0]
    root = np.sqrt(shares)
    solver = np.linalg.pinv(root[:, None] * design / scale, rcond=1e-8) * root / scale[:, None]

    values, mean = _centred(X[:, others], shares)
    gappy = np.flatnonzero(np.isnan(values).any(axis=0))
    gaps, completed = np.isnan(values[:, gappy]), np.nan_to_num(values[:, gappy])
    for _ in range(_ROUNDS):  # the EM algorithm: a gap takes its fitted value
        np.copyto(completed, design @ (solver @ completed), where=gaps)
    values[:, gappy] = completed
    coefficients, variance = solver @ values, shares @ values**2
    values -= design @ coefficients
    varies = shares @ values**2 > _EXPLAINED * variance
    fill = (mean + coefficients[-1])[varies]
    return Adjustment(covariates, others[varies], origin, coefficients[:-1, varies], fill)


def _centred(X: FloatArray, shares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Centre in place, so that a constant column becomes exact zeros, and return the means too."""
    least = np.fmin.reduce(X, axis=0)
    X -= least
    mean = (shares @ np.nan_to_num(X)) / (shares @ ~np.isnan(X))
    X -= mean
    return X, least + mean
