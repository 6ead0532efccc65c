"""Tests of dimension for principal Hessian directions (Li, 1992; Cook, 1998)."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import numeric_response
from ordsdr.core.methods.spectra import decompose_by_size
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest, product_weights
from ordsdr.inference.whitened import Whitened


def standard_response(rows: Whitened, residuals: bool) -> FloatArray:
    """Return y, or its least-squares residuals, with mean 0 and sample variance 1."""
    y = numeric_response(rows.sample)
    y = y - rows.shares @ y
    r = y - rows.z @ (rows.shares * y @ rows.z) if residuals else y
    size, variance = rows.sample.size, rows.shares @ r**2
    if variance < 1e-20 * (rows.shares @ y**2):
        return np.zeros_like(r)  # y is linear in X, and what is left is rounding error
    return r / np.sqrt(variance * size / (size - 1))


class PhdTests:
    """Does the mean of y bend?"""

    def __init__(self, rows: Whitened, residuals: bool) -> None:
        self.rows, self.r = rows, standard_response(rows, residuals)
        self.spectrum = decompose_by_size((rows.z.T * (rows.shares * self.r)) @ rows.z)
        self.n_nulls = rows.z.shape[1]

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        rows, q, weights = self.rows, self.n_nulls - k, None
        if general:
            u = rows.z @ self.spectrum.vectors[k:].T
            weights = product_weights(self.r[:, None] * u, u, rows.shares, self.r).scaled(0.5)
        statistic = rows.sample.size / 2 * np.sum(self.spectrum.values[k:] ** 2)
        return ChiSquareTest(statistic, q * (q + 1) // 2, weights)


class PhdIndependenceTest(PhdTests):
    """Dimension 0, under the stronger null that the residuals are independent of X."""

    def __init__(self, rows: Whitened) -> None:
        super().__init__(rows, residuals=True)
        self.n_nulls = 1

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        z, p = self.rows.z, self.rows.z.shape[1]
        weights = product_weights(z, z, self.rows.shares).scaled(0.5)
        return ChiSquareTest(super().dimension(0, False).statistic, p * (p + 1) // 2, weights)
