"""Molstad and Rothman's penalised precision matrix, solved to a duality gap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.methods.quadratic.precision.anderson import Anderson

GAP_A_FEATURE = 1e-6
"""A solution with a larger duality gap than this for each feature has not converged."""

MOST_ROUNDS = 5000
_CHECK_EVERY = 5
_REBALANCE_EVERY = 20
_PRIMAL_WEIGHT = 6


class Solution(NamedTuple):
    """A precision matrix, and a bound on how far its objective is above the least possible."""

    precision: FloatArray
    gap: float


def solve_mry(
    covariance: FloatArray,
    penalty: float,
    mean: FloatArray | None = None,
    gamma: float = 1.0,
    tolerance: float = 1e-9,
) -> Solution:
    """Minimise ``tr(covariance P) - log det P + penalty * |B' P B|_1``.

    B is ``[mean, gamma I]``, or ``gamma I`` without a mean. Douglas-Rachford splitting runs until
    the duality gap is below ``tolerance`` a feature, or for ``MOST_ROUNDS`` rounds; once it is
    below ``GAP_A_FEATURE``, for at most as many rounds again.
    """
    p = len(covariance)
    mean = np.zeros(p) if mean is None else mean
    # The corner m' P m of B' P B is never negative, so it joins the trace.
    linear = covariance + penalty * np.outer(mean, mean)
    # In units of these scales one step size suits all columns, whatever their own units.
    scales = np.sqrt(covariance.diagonal() + penalty * gamma**2)
    products, length = np.outer(scales, scales), np.linalg.norm(mean / scales)
    bounds = np.append(penalty * gamma**2 / products, 2 * penalty * gamma * length / scales)
    split = _Split(linear / products, mean / scales / (length or 1.0), bounds)
    scaled, gap = _iterate(split, tolerance * p)
    return Solution(scaled / products, gap)


@dataclass(frozen=True)
class _Split:
    """``tr(linear P) - log det P + bounds . |(P, P axis)|``, on the copies ``(P, P, P axis)``.

    A point is the three copies, flattened and joined; ``axis`` has length 1 or 0.
    """

    linear: FloatArray
    axis: FloatArray
    bounds: FloatArray

    def copies(self, matrix: FloatArray) -> FloatArray:
        flat = matrix.ravel()
        return np.concatenate([flat, flat, matrix @ self.axis])

    def nearest_agreeing(self, point: FloatArray) -> FloatArray:
        """Project on the points whose copies agree."""
        u, p = self.axis, len(self.axis)
        mean = (point[: p * p] + point[p * p : -p]).reshape(p, p) / 2
        miss = point[-p:] - mean @ u
        change = (miss / 5 - (miss @ u / 30) * u)[:, None] * u
        return self.copies(mean + change + change.T)

    def descend(self, point: FloatArray, rho: float) -> FloatArray:
        """Take the proximal step of each copy's own term, in place."""
        p = len(self.axis)
        smooth, rough = point[: p * p].reshape(p, p), point[p * p :]
        values, vectors = np.linalg.eigh(rho * smooth - self.linear)
        sums = np.abs(values) + np.sqrt(values * values + 4 * rho)
        vectors *= np.sqrt(np.where(values > 0, sums / (2 * rho), 2 / sums))
        np.matmul(vectors, vectors.T, out=smooth)
        limits = self.bounds / rho
        rough -= np.minimum(np.maximum(rough, -limits), limits)
        return point

    def gap(self, precision: FloatArray, multipliers: FloatArray) -> float:
        """Return the objective at ``precision`` less the dual's at the nearest feasible point."""
        p = len(self.axis)
        feasible = np.clip(multipliers, -self.bounds, self.bounds)
        rank_two = feasible[-p:, None] * self.axis / 2
        dual = self.linear + feasible[:-p].reshape(p, p) + rank_two + rank_two.T
        try:
            roots = np.linalg.cholesky(np.array([precision, dual]))
        except np.linalg.LinAlgError:
            return np.inf
        penalty = self.bounds @ np.abs(self.copies(precision)[p * p :])
        log_dets = 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum()
        return float(np.vdot(self.linear, precision) + penalty - log_dets - p)


def _rebalance(split: _Split, point: FloatArray, agreeing: FloatArray, step: FloatArray) -> float:
    """Return the factor on the step size that evens out the primal and the dual residual."""
    drift = split.nearest_agreeing(step)
    primal = np.linalg.norm(step - drift) * np.linalg.norm(point - agreeing)
    dual = np.linalg.norm(drift) * np.linalg.norm(agreeing)
    ratio = float(_PRIMAL_WEIGHT * primal / dual) if dual > 0 else 1.0
    return 1.0 if 1 / 3 < ratio < 3 else min(max(ratio**0.5, 0.2), 5.0)


def _iterate(split: _Split, tolerance: float) -> Solution:
    p = len(split.axis)
    square = p * p
    start = np.linalg.inv(split.linear + np.diag(split.bounds[: square : p + 1]))
    start = (start + start.T) / 2
    rho = (p / start.trace()) ** 2
    point, best = split.copies(start), Solution(start, np.inf)
    anderson, last = Anderson(len(point)), MOST_ROUNDS
    for done in range(1, MOST_ROUNDS + 1):
        agreeing = split.nearest_agreeing(point)
        reflected = 2 * agreeing - point
        moved = split.descend(reflected.copy(), rho)
        if done % _CHECK_EVERY == 0:
            multipliers = rho * (reflected[square:] - moved[square:])
            # The first copy is always positive definite; the second has the exact zeros.
            for precision in moved[:-p].reshape(2, p, p)[::-1]:
                if (gap := split.gap(precision, multipliers)) < best.gap:
                    best = Solution(precision, gap)
                if best.gap < tolerance or done >= last:
                    return best
            if best.gap < GAP_A_FEATURE * p:
                last = min(last, 2 * done)
        step, factor = moved - agreeing, 1.0
        if done % _REBALANCE_EVERY == 0 and done <= MOST_ROUNDS // 3:
            factor = _rebalance(split, point, agreeing, step)
        if factor == 1:
            point = anderson.next(point, step)
        else:
            rho, point = rho * factor, agreeing + (point - agreeing) / factor
            anderson.forget()
    return best
