"""The chi-square tests of the inverse regression estimator (Cook and Ni, 2005)."""

from functools import cached_property

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.methods.inverse.ire import Discrepancy
from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.inputs import NotApplicableError
from ordsdr.inference.whitened import Whitened

_LEAST_ROWS_A_COLUMN = 6


class IreTests:
    """Do the slice means differ, measured against their own sampling covariance?"""

    title = "IRE's, of slice means"

    def __init__(self, rows: Whitened) -> None:
        smallest, p = rows.moments.counts.min(), rows.z.shape[1]
        if smallest < _LEAST_ROWS_A_COLUMN * p:
            raise NotApplicableError(
                f"IRE's tests need {_LEAST_ROWS_A_COLUMN} rows a column in every slice, but one "
                f"has {smallest:g} rows for {p} columns. Use fewer slices, or the tests of SIR."
            )
        self.rows, self.fit = rows, Discrepancy(rows.z, rows.codes, weights_of(rows.sample))
        self.n_nulls = min(self.fit.zeta.shape)

    def dimension(self, k: int, general: bool) -> ChiSquareTest:
        m, p = self.fit.zeta.shape
        return ChiSquareTest(self.fit.minimum(k)[0], (p - k) * (m - k))

    @cached_property
    def _covariance(self) -> FloatArray:
        """That of the slice means under the largest model that can be tested, as in R's dr."""
        (m, p), largest = self.fit.zeta.shape, max(1, min(self.n_nulls - 1, 4))
        return self.fit.covariance(self.fit.minimum(largest)[1]).reshape(m, p, m, p)

    def coordinates(self, basis: FloatArray, general: bool) -> ChiSquareTest:
        gaps = (self.fit.zeta @ basis).ravel()
        covariance = np.einsum("apbr,ps->asbr", self._covariance @ basis, basis)
        solved = np.linalg.lstsq(covariance.reshape(len(gaps), -1), gaps)[0]
        return ChiSquareTest(self.rows.sample.size * gaps @ solved, len(gaps))
