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


@dataclass(frozen=True)
class Adjustment:
    """The regression of the ``kept`` columns on the ``covariates``, whose means are ``centre``."""

    covariates: IntArray
    kept: IntArray
    centre: FloatArray
    coefficients: FloatArray

    def apply(self, X: FloatArray) -> FloatArray:
        """Return the kept columns as they would be at the average covariates."""
        adjusted = X[:, self.kept]
        adjusted -= (X[:, self.covariates] - self.centre) @ self.coefficients
        return adjusted


def learn_adjustment(
    X: FloatArray, is_covariate: NDArray[np.bool_], weights: FloatArray
) -> Adjustment:
    """Fit by least squares, and leave out any column that the covariates explain in full."""
    covariates, others = np.flatnonzero(is_covariate), np.flatnonzero(~is_covariate)
    shares = weights / weights.sum()
    centred = X - X[0]  # a constant column becomes exact zeros
    mean = shares @ centred
    centred -= mean
    centred *= np.sqrt(shares)[:, None]
    design, residuals = centred[:, covariates], centred[:, others]
    scale = np.linalg.norm(design, axis=0)
    scale[scale == 0] = 1.0
    coefficients = (np.linalg.pinv(design / scale, rcond=1e-8) / scale[:, None]) @ residuals
    variance = np.einsum("ij,ij->j", residuals, residuals)
    residuals -= design @ coefficients
    varies = np.einsum("ij,ij->j", residuals, residuals) > _EXPLAINED * variance
    centre = (X[0] + mean)[covariates]
    return Adjustment(covariates, others[varies], centre, coefficients[:, varies])
