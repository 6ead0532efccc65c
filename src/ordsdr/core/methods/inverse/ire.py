"""The inverse regression estimator (Cook and Ni, 2005)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import weights_of
from ordsdr.core.linalg.eigen import Spectrum, checked_inverse_root, decompose_factor
from ordsdr.core.memory import require_memory, spans
from ordsdr.core.methods.inverse.solvers import axes_within, orthonormal, solve_sir, span_gap
from ordsdr.core.methods.method import ShrunkMoments, whitened_rows
from ordsdr.errors import Estimator, InputError, Setting

_MOST_ROUNDS = 500
# With more slices than this, and than columns, a guarded fit weighs only the leading contrasts.
_MOST_SLICES = 20


class SingularCovarianceError(InputError):
    """The covariance of the slice means cannot be inverted."""


@dataclass(frozen=True)
class Discrepancy:
    """How far the slice means lie from a span, in the metric of their own sampling covariance.

    Vectors stack m contrasts of the slices, each of length k.

    Attributes
    ----------
    z : ndarray of shape (n, k)
        Whitened rows.
    codes, weights : ndarray of shape (n,)
        Each row's slice, and its weight on the scale of counts.
    blend : float
        How far to move that covariance towards the form under which the answer is SIR's.
    tolerance : float
        The span is final once a round moves it less than this.
    all_contrasts : bool
        Whether m is H - 1. If not, it is k: those contrasts hold every difference between the
        means, and the cost no longer grows with the square of H.
    """

    z: FloatArray
    codes: IntArray
    weights: FloatArray
    blend: float = 0.0
    tolerance: float = 1e-10
    all_contrasts: bool = True

    @cached_property
    def _shares(self) -> FloatArray:
        return np.bincount(self.codes, self.weights) / self.weights.sum()

    @cached_property
    def _contrasts(self) -> FloatArray:
        if self.all_contrasts:
            return helmert(len(self._shares))
        roots = np.sqrt(self._shares)
        return decompose_factor(self._sums.T / roots).vectors / roots

    @cached_property
    def _sums(self) -> FloatArray:
        """Each slice's mean times its share."""
        sums = [np.bincount(self.codes, self.weights * column) for column in self.z.T]
        return np.transpose(sums) / self.weights.sum()

    @cached_property
    def zeta(self) -> FloatArray:
        """The contrasts of the share-weighted slice means, of shape (m, k)."""
        return self._contrasts @ self._sums

    def covariance(self, basis: FloatArray) -> FloatArray:
        """Return n times the covariance of ``zeta.ravel()``, if the means lie in this span.

        ``basis`` has orthonormal columns, of which there may be none.
        """
        side, shares = self.zeta.size, self.weights / self.weights.sum()
        require_memory(
            5 * side * side,
            f"IRE's covariance of {side:,} slice means",
            "Use ",
            Estimator("SIR"),
            ", which estimates the same subspace, or fewer columns or slices.",
        )
        indicators = self._contrasts.T - self._contrasts @ self._shares
        slopes = basis @ (basis.T @ self.zeta.T)
        second, mean = np.zeros((side, side)), np.zeros(side)
        noise = np.zeros((len(self.zeta), len(self.zeta)))
        for rows in spans(0, len(shares), side, 2**18):
            z, roots = self.z[rows], np.sqrt(shares[rows])
            errors = (indicators[self.codes[rows]] - z @ slopes) * roots[:, None]
            products = (errors[:, :, None] * z[:, None]).reshape(len(z), side)
            second += products.T @ products
            mean += roots @ products
            noise += errors.T @ errors
        covariance = second - mean[:, None] * mean
        if self.blend:
            noise += 1e-8 * indicators.T * self._shares @ indicators  # y may be fitted exactly
            covariance *= 1 - self.blend
            covariance += np.kron(self.blend * noise, np.eye(self.z.shape[1]))
        return covariance

    def precision(self, basis: FloatArray) -> FloatArray:
        """Return the inverse of :meth:`covariance`."""
        root = checked_inverse_root(self.covariance(basis), np.ones(self.zeta.size), most=1e15)
        if root is None:
            counts = self._shares * self.weights.sum()
            raise SingularCovarianceError(
                f"IRE cannot invert the covariance of its {self.zeta.size:,} slice means: the "
                f"smallest slice has {counts.min():g} rows for {self.z.shape[1]} columns, or the "
                "columns fit the slices exactly. Use ",
                Setting("shrinkage", "auto"),
                ", or ",
                Estimator("SIR"),
                ".",
            )
        return root.T @ root

    @cached_property
    def _first_precision(self) -> FloatArray:
        return self.precision(np.eye(self.z.shape[1]))

    def minimum(self, d: int) -> tuple[float, FloatArray]:
        """Return the statistic that tests dimension d, and the span's orthonormal columns."""
        basis = decompose_factor(self._sums / np.sqrt(self._shares)[:, None]).vectors[:d].T
        if d > 0:
            basis = self._alternate(basis, self._first_precision)[1]
        return self._alternate(basis, self.precision(basis))

    def _alternate(self, basis: FloatArray, precision: FloatArray) -> tuple[float, FloatArray]:
        """Alternate generalised least squares for the coordinates and for the span."""
        (m, k), d = self.zeta.shape, basis.shape[1]
        target = precision @ self.zeta.ravel()
        residual = self.zeta.ravel()
        for _ in range(_MOST_ROUNDS if d else 0):
            weighed = basis.T @ (precision.reshape(-1, k) @ basis).reshape(m, k, m * d)
            right = target.reshape(m, k) @ basis
            inside = np.linalg.solve(weighed.reshape(m * d, m * d), right.ravel()).reshape(m, d)
            residual = (self.zeta - inside @ basis.T).ravel()
            inside = orthonormal(inside)
            weighed = inside.T @ (inside.T @ precision.reshape(m, -1)).reshape(d * k, m, k)
            right = inside.T @ target.reshape(m, k)
            solved = np.linalg.solve(weighed.reshape(d * k, d * k), right.ravel())
            previous, basis = basis, orthonormal(solved.reshape(d, k).T)
            if span_gap(previous, basis) < self.tolerance:
                break
        return float(self.weights.sum() * (residual @ precision @ residual)), basis


def solve_ire(
    shrunk: ShrunkMoments, dimension: int, guarded: bool = True, rough: bool = False
) -> Spectrum:
    """Find the span that fits the slice means best; ``guarded`` leans to SIR in small slices."""
    sir = solve_sir(shrunk)
    d, moments = min(dimension, len(sir.values)), shrunk.moments
    blend = shrunk.shrinkage
    if guarded:
        rows_a_column = moments.counts.min() / moments.n_features
        blend = max(blend, float(np.interp(rows_a_column, [1.5, 6], [1, 0])))
    if blend == 1 or (d == len(sir.values) and (guarded or d == 0)):
        return sir.head(d)
    z, sample, codes = whitened_rows(shrunk, "IRE")
    exact = not guarded or len(moments.counts) <= max(moments.n_features + 1, _MOST_SLICES)
    tolerance = 1e-3 if rough else 1e-10
    try:
        basis = Discrepancy(z, codes, weights_of(sample), blend, tolerance, exact).minimum(d)[1]
    except SingularCovarianceError:
        if not guarded:
            raise
        return sir.head(d)
    return axes_within(basis, shrunk.whitened.between).mapped(shrunk.whitener)
