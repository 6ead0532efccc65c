"""Ridge SIR and ridge SAVE: a multiple of the identity is added to every covariance."""

from dataclasses import replace

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments, Solver
from ordsdr.core.linalg.eigen import Spectrum


def solve_with_ridge(solve: Solver, ridge: float, shrunk: ShrunkMoments) -> Spectrum:
    """Solve as if each covariance had ``ridge`` more on its diagonal."""
    added = ridge * np.eye(shrunk.moments.n_features)
    moments = shrunk.moments.map_covariances(lambda matrix: matrix + added)
    working = replace(shrunk.working, moments=moments, rows=None, whitener=None)
    return solve(replace(shrunk, working=working, shrinkage=0.0))
