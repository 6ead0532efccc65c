"""SIR's directions, followed by SIR-II's among those uncorrelated with them."""

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.linalg.eigen import Spectrum, decompose
from ordsdr.core.methods.inverse.kernels import sir2_kernel
from ordsdr.core.methods.inverse.solvers import solve_sir
from ordsdr.core.methods.method import Method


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
