"""Minimise a smooth function: quickly to near the minimum, or down to rounding error."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, minres

from ordsdr.core.data.arrays import FloatArray

Smooth: TypeAlias = Callable[[FloatArray], tuple[float, FloatArray]]
"""From a point of about unit size to the value and the gradient there."""

_STEP = 1e-7


def descend(function: Smooth, start: FloatArray, tolerance: float) -> FloatArray:
    """Run L-BFGS until a step lowers the value by less than this share."""
    options = {"ftol": tolerance, "gtol": 1e-10, "maxiter": 3000}
    return minimize(function, start, jac=True, method="L-BFGS-B", options=options).x


def settle(function: Smooth, start: FloatArray) -> FloatArray:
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


def _newton_step(function: Smooth, point: FloatArray, gradient: FloatArray) -> FloatArray:
    def curvature(direction: FloatArray) -> FloatArray:
        step = _STEP / max(float(np.linalg.norm(direction)), 1e-300)
        return (function(point + step * direction)[1] - gradient) / step

    size = np.linalg.norm(gradient)
    hessian = LinearOperator((len(point),) * 2, curvature, dtype=np.float64)
    return size * minres(hessian, gradient / size, rtol=1e-5, maxiter=60)[0]
