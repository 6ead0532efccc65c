"""Ridge SIR and ridge SAVE: a multiple of the identity is added to every covariance."""

from dataclasses import replace

import numpy as np

from ordsdr.core.eigen import Spectrum
from ordsdr.core.problem import Problem, Solver


def solve_with_ridge(solve: Solver, ridge: float, problem: Problem) -> Spectrum:
    """Solve as if each covariance had ``ridge`` more on its diagonal."""
    added = ridge * np.eye(problem.moments.n_features)
    moments = problem.moments.map_covariances(lambda matrix: matrix + added)
    frame = replace(problem.frame, moments=moments, whitener=None)
    return solve(replace(problem, frame=frame, shrinkage=0.0))
