"""The classical methods, as the estimators and the tuned search both fit them.

Beside SIR, SAVE, SIR-II and DR are SIR followed by SIR-II, the ridge forms of SIR and SAVE, and
principal components, which only the ordering ties to the response.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ordsdr.core.linalg.eigen import Spectrum, decompose, decompose_factor, factor_of
from ordsdr.core.methods.inverse.kernels import dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.methods.inverse.solvers import solve_kernel, solve_sir
from ordsdr.core.methods.method import Method, ShrunkMoments, Solver

KERNELS = {"save": save_kernel, "sir2": sir2_kernel, "dr": dr_kernel}

CLASSICAL = {
    "sir": Method(solve_sir, sees="means", family="sir"),
    "save": Method(partial(solve_kernel, save_kernel), family="save"),
    "sir2": Method(partial(solve_kernel, sir2_kernel), family="sir2"),
    "dr": Method(partial(solve_kernel, dr_kernel), family="dr"),
}


def solve_means_then_spreads(shrunk: ShrunkMoments, most_means: int | None = None) -> Spectrum:
    """Find at most ``most_means`` differences in mean, and then all those in spread."""
    means = solve_sir(shrunk).head(most_means or len(shrunk.slicing))
    taken = means.vectors @ shrunk.moments.total @ shrunk.whitener.T
    inside = taken.T @ taken
    outside = np.eye(len(inside)) - inside
    spreads = sir2_kernel(shrunk.whitened_for_contrasts())
    rest = decompose(outside @ spreads @ outside - inside, unit=1.0)
    rest = rest.head(len(inside) - len(taken)).mapped(shrunk.whitener)
    tied = [means.tied, np.zeros(int(len(means.values) * len(rest.values) > 0), bool), rest.tied]
    return Spectrum(
        np.r_[means.values, rest.values],
        np.vstack([means.vectors, rest.vectors]),
        np.concatenate([part for part in tied if part is not None]),
    )


MEANS_THEN_SPREADS = Method(solve_means_then_spreads)


def solve_with_ridge(solve: Solver, ridge: float, shrunk: ShrunkMoments) -> Spectrum:
    """Solve as if each covariance had ``ridge`` more on its diagonal."""
    added = ridge * np.eye(shrunk.moments.n_features)
    moments = shrunk.moments.map_covariances(lambda matrix: matrix + added)
    working = replace(shrunk.working, moments=moments, rows=None, whitener=None)
    return solve(replace(shrunk, working=working, shrinkage=0.0))


def solve_pca(shrunk: ShrunkMoments, within: bool = False) -> Spectrum:
    """Find the principal axes of the total covariance, or of that within slices."""
    covariance = shrunk.moments.within if within else shrunk.moments.total
    variances, sd = covariance.diagonal(), shrunk.working.sd
    if variances.max() < 1e6 * variances.min() or sd.max() < 1e2 * sd[sd > 0].min():
        return decompose(covariance)
    # On such different scales, only a factor of the covariance keeps the small axes accurate.
    factor = factor_of(covariance)
    return decompose_factor(np.pad(factor, ((0, len(covariance) - len(factor)), (0, 0))))
