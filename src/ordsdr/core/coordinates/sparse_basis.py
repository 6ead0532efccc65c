"""Working coordinates for sparse data with many rows and many columns.

Iterative solvers find a small subspace that holds what the method is after, and the method then
runs in it as usual. That is exact for SIR and for the leading principal components. For methods
that look at spreads it is a pre-reduction.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg, eigsh

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates import shrinkage
from ordsdr.core.coordinates.basis import (
    WorkingBasis,
    column_factors,
    column_sds,
    scaling_for,
    spherical_target,
    varying_columns,
)
from ordsdr.core.coordinates.sparse_covariance import SparseCovariance
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.linalg.eigen import decompose_factor
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.errors import InputError, Setting

MOST_DIRECT = 3000
"""Sparse data with more rows than this, and more columns, are fitted matrix-free."""

N_AXES = 50
"""Principal axes that a matrix-free fit considers."""

_MOST_STEPS = 3000


def sparse_basis(
    sample: Sample, codes: IntArray, n_slices: int, method: Method, asked: shrinkage.Shrinkage
) -> tuple[WorkingBasis, float]:
    """Return the coordinates, and the shrinkage that suits all the columns."""
    n, p = sample.X.shape
    require_memory(
        (n + 8 * p) * (N_AXES + 2 * n_slices),
        f"A sparse fit to {p:,} columns and {n_slices:,} slices",
        "Drop the rarest columns, or use fewer slices.",
    )
    raw = SparseCovariance.of(sample.X.matrix, codes, n_slices, sample.weights)
    mean = raw.anchor + raw.centre
    sd = column_sds(mean, raw.squares - raw.centre**2)
    n_varying = len(varying_columns(sd))

    classical = asked == 0 or (
        asked == "auto"
        and (method.inverts == "nothing" or shrinkage.rows_are_plentiful(sample.size, n_varying))
    )
    scaling = scaling_for(method.standardize, shrunk=not classical)
    data = raw.scaled(column_factors(sd, raw.within_variances, scaling))
    trace = float(data.within_variances.sum())
    target = spherical_target(trace, data.shares, data.offsets, n_varying, scaling)
    if classical or asked != "auto":
        intensity = 0.0 if asked == "auto" else asked
    else:
        degrees = sample.size - n_slices
        intensity = shrinkage.oracle_formula(data.within_squares(), trace, n_varying, degrees)

    if method.sees in ("variance", "within"):
        spanning = _principal_axes(data, method.sees == "within", tolerance=1e-8)
    elif method.sees == "means":
        spanning = np.vstack([_discriminants(data, intensity, target), data.offsets])
    else:
        axes = _principal_axes(data, within=False, tolerance=0.05)
        spanning = np.vstack([_discriminants(data, intensity, target), axes])
    basis = _orthonormal(spanning * (sd > 0))

    loadings = basis * data.factors
    rows = data.matrix @ loadings.T - data.centre @ loadings.T
    spectrum = decompose_factor(rows.T @ rows)  # drop what the rows do not vary along
    turn = spectrum.vectors[spectrum.values > 1e-26 * spectrum.values[0]]
    rows, directions = rows @ turn.T, turn @ basis * data.factors
    working = WorkingBasis(
        slice_moments(rows, codes, n_slices, sample.weights),
        mean,
        sd,
        n_varying,
        directions @ mean * (scaling == "none"),
        target,
        lambda vectors: vectors @ directions,
        lambda _: rows,
    )
    return working, intensity


def _orthonormal(vectors: FloatArray) -> FloatArray:
    lengths = np.linalg.norm(vectors, axis=1)
    spectrum = decompose_factor(vectors[lengths > 0] / lengths[lengths > 0, None])
    return spectrum.vectors[spectrum.values > 1e-18]


def _principal_axes(data: SparseCovariance, within: bool, tolerance: float) -> FloatArray:
    p = len(data.factors)

    def multiply(vector: FloatArray) -> FloatArray:
        column = vector.reshape(p, 1)
        return data.within(column) if within else data.within(column) + data.between(column)

    operator = LinearOperator((p, p), multiply, dtype=np.float64)
    start = np.random.default_rng(0).normal(size=p)
    return eigsh(operator, N_AXES, which="LA", v0=start, ncv=3 * N_AXES, tol=tolerance)[1].T


def _discriminants(data: SparseCovariance, intensity: float, target: float) -> FloatArray:
    """Solve ``shrunk total covariance @ v = slice mean`` by conjugate gradients."""
    gaps = np.ascontiguousarray(data.offsets[1:].T)

    def multiply(flat: FloatArray) -> FloatArray:
        vectors = flat.reshape(gaps.shape)
        shrunk = (1 - intensity) * data.within(vectors) + intensity * target * vectors
        return (shrunk + data.between(vectors)).ravel()

    operator = LinearOperator((gaps.size, gaps.size), multiply, dtype=np.float64)
    solution, failed = cg(operator, gaps.ravel(), rtol=1e-9, maxiter=_MOST_STEPS)
    if failed:
        raise InputError(
            f"The columns are so nearly dependent that {_MOST_STEPS:,} steps of the sparse solver "
            "did not settle with ",
            Setting("shrinkage", intensity),
            ". Use more, such as ",
            Setting("shrinkage", 0.1),
            ".",
        )
    return solution.reshape(gaps.shape).T
