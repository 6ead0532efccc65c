"""The working coordinates of sparse data with many rows and many columns.

Iterative solvers find a small subspace that holds what the method is after, and the method then
runs in it as usual. That is exact for SIR and for the leading principal components. For methods
that look at spreads it is a pre-reduction.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ordsdr.core.coordinates.basis import (
    MethodNeeds,
    ScaledData,
    Scaling,
    WorkingBasis,
    column_factors,
    column_sds,
    shrinkage_target,
    varying_columns,
)
from ordsdr.core.coordinates.shrinkage import shrink_matrix
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.linalg.eigen import decompose_factor, leading_eigenvectors
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.projection import score_moments
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.moments.sparse import SparseMoments
from ordsdr.core.moments.spread import SpreadTest
from ordsdr.core.parallel import own_threads
from ordsdr.errors import InputError, Setting

MOST_DIRECT = 3000
"""Sparse data with more rows than this, and more columns, are fitted matrix-free."""

N_AXES = 50
"""Principal axes that a matrix-free fit considers, and the most columns that it adds to them."""

_SPREAD_AXES = 8
_MOST_STEPS = 3000
# An estimated covariance raises F by chance, by a ninth at ten rows a column.
_MARGIN = 1.15


@dataclass(frozen=True)
class SparseData(ScaledData):
    """Scaled sparse rows, whose covariances are only ever multiplied by vectors."""

    sample: Sample
    moments: SparseMoments
    sd: FloatArray
    scaling: Scaling

    @classmethod
    def of(cls, sample: Sample, codes: IntArray, n_slices: int, scaling: Scaling) -> "SparseData":
        """Take each column's moments, and scale it."""
        n, p = sample.X.shape
        require_memory(
            (n + 10 * p) * (N_AXES + 3 * n_slices),
            f"A sparse fit to {p:,} columns and {n_slices:,} slices",
            "Drop the rarest columns, or use fewer slices.",
        )
        raw = SparseMoments.of(sample.X.matrix, codes, n_slices, sample.weights)
        sd = column_sds(raw.anchor + raw.centre, raw.squares - raw.centre**2)
        moments = raw.scaled(column_factors(sd, raw.within_variances, scaling))
        return cls(len(varying_columns(sd)), sample, moments, sd, scaling)

    def within_sums(self) -> tuple[float, float]:
        return float(self.moments.within_variances.sum()), self.moments.within_squares()

    @property
    def _target(self) -> float:
        data = self.moments
        between = data.shares @ np.vecdot(data.offsets, data.offsets)
        return shrinkage_target(data.within_variances.sum(), between, self.n_varying, self.scaling)

    def basis_for(self, method: MethodNeeds, intensity: float) -> WorkingBasis:
        data, sample = self.moments, self.sample
        with own_threads():
            spreads = self._spreads() if method.sees == "spreads" else np.empty((0, len(self.sd)))
            spanning = np.vstack([*self._spanning(method, intensity), spreads])
            basis = _orthonormal(spanning * (self.sd > 0))
            rows = data.scores(basis)
        spectrum = decompose_factor(rows.T @ rows)  # drop what the rows do not vary along
        turn = spectrum.vectors[spectrum.values > 1e-26 * spectrum.values[0]]
        rows, directions = rows @ turn.T, turn @ basis * data.factors
        moments = slice_moments(rows, data.codes, len(data.shares), sample.weights)
        working = WorkingBasis(
            moments,
            data.anchor + data.centre,
            self.sd,
            self.n_varying,
            self._target,
            lambda vectors: vectors @ directions,
            rows,
        )
        if method.sees != "spreads":
            return working
        return replace(
            working,
            n_searched=self._n_searched(moments, intensity),
            spread_only=self._with_equal_means(spreads @ basis.T @ turn.T, moments),
        )

    def _with_equal_means(self, vectors: FloatArray, moments: SliceMoments) -> FloatArray | None:
        """Span those of the vectors along which the means differ no more than a column's may."""
        between = np.vecdot(vectors @ moments.between, vectors)
        within = np.vecdot(vectors @ moments.within, vectors)
        bound = (np.sqrt(2 * np.log(len(self.sd))) + np.sqrt(len(moments.counts) - 1)) ** 2
        equal = moments.size * between < bound * within
        return _orthonormal(vectors[equal]) if equal.any() else None

    def _n_searched(self, moments: SliceMoments, intensity: float) -> int:
        """Count the columns, times how much more the means seem to differ without shrinkage."""
        unshrunk, shrunk = (
            np.linalg.solve(shrink_matrix(moments.within, a, self._target), moments.between).trace()
            for a in (1e-9, max(intensity, 1e-9))
        )
        return int(_MARGIN * self.n_varying * (unshrunk / shrunk if shrunk > 0 else 1))

    def _spanning(self, method: MethodNeeds, intensity: float) -> list[FloatArray]:
        """Return sets of vectors whose span holds the method's leading directions."""
        data, p = self.moments, len(self.sd)
        if method.sees in ("variance", "within"):
            multiply = data.within if method.sees == "within" else data.total
            return [leading_eigenvectors(multiply, p, N_AXES, tolerance=1e-7)]
        if method.sees == "means":
            return [self._discriminants(intensity), data.offsets]
        axes = leading_eigenvectors(data.total, p, N_AXES, tolerance=0.05)
        return [self._discriminants(intensity), axes]

    def _spreads(self) -> FloatArray:
        """Return the directions whose slices differ in spread beyond chance."""
        return np.vstack([self._spread_columns(), self._spread_axes()])

    def _discriminants(self, intensity: float) -> FloatArray:
        """Solve ``shrunk covariance @ v = slice mean`` by conjugate gradients."""
        data, floor = self.moments, intensity * self._target
        gaps = np.ascontiguousarray(data.offsets[1:].T)
        # Both covariances give the same span; that within slices is rounder, if it is invertible.
        covariance = data.within if intensity >= self.WELL_SHRUNK else data.total

        def multiply(flat: FloatArray) -> FloatArray:
            return (1 - intensity) * covariance(flat.reshape(gaps.shape)).ravel() + floor * flat

        operator = LinearOperator((gaps.size, gaps.size), multiply, dtype=np.float64)
        solution, failed = cg(operator, gaps.ravel(), rtol=1e-9, maxiter=_MOST_STEPS)
        if failed:
            raise InputError(
                f"The columns are so nearly dependent that {_MOST_STEPS:,} steps of the sparse "
                "solver did not settle with ",
                Setting("shrinkage", intensity),
                ". Use more, such as ",
                Setting("shrinkage", 0.1),
                ".",
            )
        return solution.reshape(gaps.shape).T

    def _spread_columns(self) -> FloatArray:
        """Return the single columns whose slices differ most in spread, if beyond chance."""
        variances, kurtosis = self.moments.column_spreads()
        # The best of p columns is by chance about as good as the best direction in 2 log p.
        counts = self.sample.size * self.moments.shares
        test = SpreadTest(counts, variances, 2 * np.log(len(self.sd)))
        ratios = test.given(kurtosis) * (self.sd > 0)
        best = np.argsort(-ratios, kind="stable")[: min(N_AXES, np.count_nonzero(ratios > 1))]
        return 1.0 * (best[:, None] == np.arange(len(self.sd)))

    def _spread_axes(self) -> FloatArray:
        """Return the leading axes of the differences in covariance, if beyond chance."""
        data, k = self.moments, self.n_varying
        axes = leading_eigenvectors(data.spread_kernel, len(self.sd), _SPREAD_AXES, tolerance=0.1)
        H, weights = len(data.shares), self.sample.weights
        ratios = score_moments(data.scores(axes), data.codes, H, weights, None, k).spread_ratio
        return axes[np.asarray(ratios) > 1]


def _orthonormal(vectors: FloatArray) -> FloatArray:
    lengths = np.linalg.norm(vectors, axis=1)
    spectrum = decompose_factor(vectors[lengths > 0] / lengths[lengths > 0, None])
    return spectrum.vectors[spectrum.values > 1e-18]
