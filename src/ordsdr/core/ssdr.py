"""Stabilised sufficient dimension reduction: the subspace that QDA depends on."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ordsdr.core.arrays import FloatArray
from ordsdr.core.eigen import (
    Spectrum,
    checked_inverse_root,
    decompose,
    decompose_factor,
    factor_of,
)
from ordsdr.core.kernels import mean_square_gap
from ordsdr.core.moments import SliceMoments
from ordsdr.core.problem import Problem
from ordsdr.core.solvers import unbiased

Precisions: TypeAlias = Callable[[Problem, FloatArray], Iterator[FloatArray]]
"""Yields an estimate of each slice's inverse covariance, given the means that it will multiply."""


def slice_means(problem: Problem, paper: bool) -> FloatArray:
    """Return the vectors that the precisions multiply: centred, but for the ``paper`` form."""
    offsets = problem.moments.offsets
    return offsets + problem.frame.origin if paper else offsets


def _inverses(problem: Problem, moments: SliceMoments) -> Iterator[FloatArray]:
    """Invert each slice covariance as it is."""
    variances = moments.total.diagonal()
    for h, covariance in enumerate(moments.covariances):
        root = checked_inverse_root(covariance, variances)
        if root is None:
            raise ValueError(
                f"The covariance of {problem.slicing.name(h)} has no inverse: its "
                f"{moments.counts[h]:g} rows do not vary in all {moments.n_features} dimensions. "
                "Use shrinkage='auto' with precision='auto', or a shrinkage above 0."
            )
        yield root.T @ root


def solve_ssdr(
    problem: Problem, paper: bool = False, precisions: Precisions | None = None
) -> Spectrum:
    """Find the directions of the differences in ``precision @ mean`` and in covariance.

    Differences are taken from the average slice. The ``paper`` form takes them from the slice of
    the first row, leaves the means uncentred and does not weight the slices.
    """
    moments = unbiased(problem.moments) if paper else problem.moments
    means = slice_means(problem, paper)
    estimates = _inverses(problem, moments) if precisions is None else precisions(problem, means)
    slopes = np.array([P @ m for P, m in zip(estimates, means, strict=True)])
    if paper:
        first = problem.slicing.first
        equal = SliceMoments(np.ones(len(means)), means, moments.within, moments.covariances)
        linear = slopes - slopes[first]
        quadratic = len(means) * mean_square_gap(equal, moments.covariances[first])
    else:
        linear = (slopes - moments.shares @ slopes) * np.sqrt(moments.shares)[:, None]
        quadratic = mean_square_gap(moments, moments.within)

    if np.vdot(linear, linear) < 1e5 * quadratic.trace():
        return decompose(linear.T @ linear + quadratic)
    # A nearly singular slice makes its slope so large that the sum would round the rest away.
    padding = np.zeros_like(quadratic)
    return decompose_factor(np.vstack([linear, factor_of(quadratic), padding]))
