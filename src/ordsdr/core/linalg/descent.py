"""Minimise a smooth function: by a few cheap steps, or down to rounding error.

A search makes tens of thousands of such steps on small problems, where SciPy's L-BFGS-B spends more
time on each than the function does. This is the compact form of Byrd, Nocedal and Schnabel (1994).
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, minres

from ordsdr.core.data.arrays import FloatArray, IntArray

Objective: TypeAlias = Callable[[NDArray[Any]], tuple[float, NDArray[Any]]]
"""From a point to the function's value and gradient there."""

_MOST_RETREATS = 8
# A difference quotient over this step suits points of about unit size.
_STEP = 1e-7


def minimise(objective: Objective, start: NDArray[Any], n_steps: int, gain: float) -> NDArray[Any]:
    """Take up to ``n_steps`` steps, in the precision of ``start``, while each saves ``gain``."""
    point, (value, gradient) = start, objective(start)
    # The moves so far, the turns of the gradient along them, and the inverse of the upper triangle
    # of their products: together these stand for the curvature.
    moves, turns = np.empty((2, n_steps, len(start)), start.dtype)
    inverse, k = np.zeros((n_steps, n_steps), start.dtype), 0
    reach = 1 / (float(np.linalg.norm(gradient)) + 1e-20)
    for _ in range(n_steps):
        known = inverse[:k, :k]
        along = known @ (moves[:k] @ gradient)
        move = reach * (along @ turns[:k] - gradient)
        move -= (along / known.diagonal() + turns[:k] @ move) @ known @ moves[:k]
        for _ in range(_MOST_RETREATS):
            new_value, new_gradient = objective(new_point := point + move)
            if new_value < value:
                break
            move *= 0.3
        else:
            break
        saved, turn = value - new_value, new_gradient - gradient
        point, value, gradient = new_point, new_value, new_gradient
        if saved < gain:
            break
        if (curvature := float(move @ turn)) > 1e-10:
            inverse[:k, k], inverse[k, k] = known @ (moves[:k] @ turn) / -curvature, 1 / curvature
            moves[k], turns[k], reach = move, turn, curvature / float(turn @ turn)
            k += 1
    return point


def adam(
    objective: Callable[[NDArray[Any], IntArray], tuple[float, NDArray[Any]]],
    start: NDArray[Any],
    n_rows: int,
    n_steps: int,
    seed: int = 0,
    rate: float = 0.008,
    batch: int = 256,
) -> NDArray[Any]:
    """Take steps on batches of shuffled rows (Kingma and Ba, 2015). The rate rises, then falls."""
    rng, point, waiting = np.random.default_rng(n_steps + seed), start.copy(), np.empty(0, np.intp)
    mean, square = np.zeros((2, len(start)), start.dtype)
    for step in range(1, n_steps + 1):
        if len(waiting) < batch:
            waiting = rng.permutation(n_rows)
        gradient, waiting = objective(point, waiting[:batch])[1], waiting[batch:]
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / step) * (gradient * gradient - square)
        done = step / n_steps
        point -= rate * min(done / 0.1, (1 - done) / 0.9) * mean / (np.sqrt(square) + 1e-4)
    return point


def descend(function: Objective, start: FloatArray, tolerance: float) -> FloatArray:
    """Run L-BFGS until a step lowers the value by less than this share."""
    options = {"ftol": tolerance, "gtol": 1e-10, "maxiter": 3000}
    return minimize(function, start, jac=True, method="L-BFGS-B", options=options).x


def settle(function: Objective, start: FloatArray) -> FloatArray:
    """Descend, then take Newton steps.

    Comparing values finds a minimum to half the digits only; the gradient gives the rest.
    """
    point = descend(function, start, 1e-14)
    gradient = function(point)[1]
    for _ in range(3):
        if np.linalg.norm(gradient) < 1e-13:
            break
        trial = point - _newton_step(function, point, gradient)
        following = function(trial)[1]
        if not np.linalg.norm(following) < np.linalg.norm(gradient):
            break
        point, gradient = trial, following
    return point


def _newton_step(function: Objective, point: FloatArray, gradient: FloatArray) -> FloatArray:
    def curvature(direction: FloatArray) -> FloatArray:
        step = _STEP / max(float(np.linalg.norm(direction)), 1e-300)
        return (function(point + step * direction)[1] - gradient) / step

    size = np.linalg.norm(gradient)
    hessian = LinearOperator((len(point),) * 2, curvature, dtype=np.float64)
    return size * minres(hessian, gradient / size, rtol=1e-5, maxiter=60)[0]
