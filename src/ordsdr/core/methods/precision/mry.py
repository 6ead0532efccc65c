"""Molstad and Rothman's penalised precision matrix, and its penalty chosen on held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.folds import make_folds
from ordsdr.core.methods.precision.spectral import Scatter
from ordsdr.errors import FitWarning, Setting, warn

_MEMORY = 12  # the steps that Anderson's extrapolation remembers

GAP_A_FEATURE = 1e-6
"""A solution with a larger duality gap than this for each feature has not converged."""

MOST_ROUNDS = 5000
_CHECK_EVERY = 5
_REBALANCE_EVERY = 20
_PRIMAL_WEIGHT = 6

FORMS = ("simple", "qda", "qda_standardized")

_FEWEST_ROWS = 4
# Held-out losses of neighbouring penalties differ by far more than this gap a feature.
_ROUGH_GAP = 1e-4


class Anderson:
    """Extrapolates from the last few steps of an iteration whose plain steps never grow."""

    _step: FloatArray
    _image: FloatArray

    def __init__(self, size: int) -> None:
        self._steps, self._images = np.zeros((2, _MEMORY, size))
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self.forget()

    def forget(self) -> None:
        """Start afresh, as when the iteration itself has changed."""
        self._seen, self._length = 0, np.inf

    def next(self, point: FloatArray, step: FloatArray) -> FloatArray:
        """Return where to go from ``point``, whose plain successor is ``point + step``."""
        length, image = float(step @ step), point + step
        if self._seen > 1 and length > self._length:
            self.forget()
            return self._image  # the extrapolation did harm: take the plain step in its place
        ahead = image
        if self._seen:
            slot, used = (self._seen - 1) % _MEMORY, min(self._seen, _MEMORY)
            steps, gram = self._steps[:used], self._gram[:used, :used]
            steps[slot], self._images[slot] = step - self._step, image - self._image
            gram[slot] = gram[:, slot] = steps @ steps[slot]
            gram[slot, slot] += 1e-8 * (gram[slot, slot] + length) + 1e-300
            ahead = image - np.linalg.solve(gram, steps @ step) @ self._images[:used]
        self._seen, self._step, self._image, self._length = self._seen + 1, step, image, length
        return ahead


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


def mry(scatter: Scatter, penalty: float, form: str = "simple", gamma: float = 1.0) -> FloatArray:
    """Solve for the precision matrix, and warn if the solver runs out of rounds."""
    solution = solve_mry(scatter.covariance, penalty, _mean_in(form, scatter), gamma)
    if solution.gap > GAP_A_FEATURE * scatter.n_features:
        gap = f"a duality gap of {solution.gap:.2g} after {MOST_ROUNDS:,} rounds"
        remedy = ("Use ", Setting("standardize", True), ", or a larger penalty.")
        warn(FitWarning(f"The MRY precision of {scatter.name} has {gap}. ", *remedy))
    return solution.precision


def mry_penalty(scatter: Scatter, form: str = "simple", gamma: float = 1.0) -> float:
    """Return the penalty under which held-out rows are most likely.

    The search halves or doubles a first guess for as long as the loss falls.
    """
    if scatter.is_point:
        return scatter.unit / gamma**2
    residuals, weights = scatter.rows("precision='mry' without a penalty")
    variances = scatter.covariance.diagonal()
    typical = np.median(variances[variances > 1e-12 * variances.max()])
    guess = float(0.25 * typical * np.sqrt(np.log(len(variances) + 1) / scatter.count) / gamma**2)
    if len(np.unique(residuals, axis=0)) < _FEWEST_ROWS:
        return 4 * guess

    folds = make_folds(Sample(residuals, np.zeros(len(weights)), None, weights))
    X, w, mean = folds.sample.X, folds.weights, _mean_in(form, scatter)
    pairs = []
    for train, held_out in folds.splits:
        centred = X - np.average(X[train], axis=0, weights=w[train])
        fit, test = ((centred[rows].T * w[rows]) @ centred[rows] for rows in (train, held_out))
        pairs.append((scatter.shrunk(fit / w[train].sum()), test, w[held_out].sum()))

    def loss(penalty: float) -> float:
        total = 0.0
        for covariance, test, size in pairs:
            precision = solve_mry(covariance, penalty, mean, gamma, _ROUGH_GAP).precision
            total += np.vdot(test, precision) - size * np.linalg.slogdet(precision).logabsdet
        return total / scatter.count

    best, least = guess, loss(guess)
    for factor in (2.0, 0.5):
        for _ in range(10):
            if (tried := loss(best * factor)) > least - 2 * _ROUGH_GAP * len(variances):
                break
            best, least = best * factor, tried
        if best != guess:
            break
    return best


def _mean_in(form: str, scatter: Scatter) -> FloatArray | None:
    """Return the vector that the penalty's form puts beside the identity."""
    if form == "simple":
        return None
    if form == "qda":
        return scatter.mean
    gaps = scatter.mean - scatter.mean.mean()
    return gaps / gaps.std(ddof=1) if gaps.any() else gaps
