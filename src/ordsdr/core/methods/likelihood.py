"""The methods with a normal likelihood, and their BIC.

These are principal fitted components (Cook, 2007; Cook and Forzani, 2008) and likelihood acquired
directions (Cook and Forzani, 2009).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.linalg.descent import descend, settle
from ordsdr.core.linalg.eigen import Spectrum, checked_inverse_root, decompose, decompose_factor
from ordsdr.core.memory import require_memory
from ordsdr.core.methods.inverse.kernels import dr_kernel, save_kernel
from ordsdr.core.methods.inverse.solvers import axes_within, orthonormal, without_noise
from ordsdr.core.methods.method import ShrunkMoments, row_source
from ordsdr.core.moments.projection import ProjectedMoments
from ordsdr.core.moments.sliced import SliceMoments, trend_of
from ordsdr.core.ordering.orders import signal_kinds
from ordsdr.errors import Estimator, InputError, Setting

Table: TypeAlias = dict[str, NDArray[Any]]

# The search stops this many dimensions past the best BIC.
_PATIENCE = 2
_SLICE_STARTS = 3


def has_likelihood(shrunk: ShrunkMoments) -> bool:
    """Say whether BIC applies: once shrunk, it is a poorer guide than any held-out rows."""
    return shrunk.shrinkage == 0 or shrunk.sample is None


def bic_table(
    size: float, dimensions: NDArray[Any], log_likelihoods: FloatArray, parameters: NDArray[Any]
) -> Table:
    """Tabulate the models of each dimension; the smallest ``bic`` is best."""
    return {
        "n_components": dimensions,
        "log_likelihood": log_likelihoods,
        "n_parameters": parameters,
        "bic": np.log(size) * parameters - 2 * log_likelihoods,
    }


def free_covariance_table(
    shrunk: ShrunkMoments, dimensions: NDArray[Any], changes: FloatArray, extra: NDArray[Any]
) -> Table:
    """Tabulate models that add a subspace to one normal law with a free mean and covariance.

    Each changes the mean log-determinant by ``changes``, with ``extra`` parameters inside it.
    """
    size, k = shrunk.moments.size, shrunk.moments.n_features
    lengths = np.diag(np.linalg.qr(shrunk.working.to_columns(shrunk.whitener).T, mode="r"))
    log_det = -2 * np.log(np.abs(lengths)).sum()  # of the covariance, in the columns' own units
    log_likelihoods = -size / 2 * (k * (1 + np.log(2 * np.pi)) + log_det + changes)
    parameters = k + k * (k + 1) // 2 + dimensions * (k - dimensions) + extra
    return bic_table(size, dimensions, log_likelihoods, parameters)


def best_dimension(table: Table) -> int:
    """Return the dimension with the smallest BIC, which may be 0."""
    return int(table["n_components"][table["bic"].argmin()])


def clear_dimension(projected: ProjectedMoments) -> int:
    """Count the directions that differ in mean or in spread by more than their tails allow.

    BIC takes a heavy tail for a difference in spread. One difference in mean may show along
    several of the directions that it then keeps, and counts once.
    """
    kinds = signal_kinds(projected)
    means = np.sqrt(projected.counts[:, None] / projected.within) * projected.means
    chance = projected.n_features**0.5 + (len(projected.counts) - 1) ** 0.5 + 1
    in_mean = np.sum(np.linalg.svd(means, compute_uv=False) > chance)
    in_spread = np.sum(signal_kinds(replace(projected, means=0 * projected.means)) == 1)
    return int(min(np.sum(kinds < 2), in_mean + in_spread))


def solve_pfc(shrunk: ShrunkMoments, degree: int, isotropic: bool) -> Spectrum:
    """Decompose the covariance of the columns as fitted from y.

    The fit is a polynomial of this ``degree``; for classes or ``degree=0`` it is the slice means.
    The extras tabulate the likelihood of each dimension.
    """
    spectrum = _decomposed(shrunk, degree, isotropic)
    if not has_likelihood(shrunk):
        return spectrum
    table = _table(shrunk, spectrum.values, n_terms(shrunk.slicing, degree), isotropic)
    return replace(spectrum, extras=table)


def n_terms(slicing: Slicing, degree: int) -> int:
    """Count the functions of y that the columns are fitted from."""
    return degree if degree and slicing.labels is None else len(slicing) - 1


def _decomposed(shrunk: ShrunkMoments, degree: int, isotropic: bool) -> Spectrum:
    factor, rank = _fitted_factor(shrunk, degree)
    if not isotropic:
        spectrum = decompose_factor(factor @ shrunk.whitener.T)
        return without_noise(spectrum, rank).mapped(shrunk.whitener)
    spectrum = decompose_factor(factor)
    variances = np.vecdot(spectrum.vectors @ shrunk.moments.total, spectrum.vectors)
    fitted = np.cumprod(spectrum.values > np.maximum(1e-14 * variances, 1e-28 * spectrum.values[0]))
    return spectrum.head(min(rank, int(fitted.sum())))


def _fitted_factor(shrunk: ShrunkMoments, degree: int) -> tuple[FloatArray, int]:
    """Return F, where ``F.T @ F`` is the covariance of the fitted rows, and the basis' size."""
    if not degree or shrunk.slicing.labels is not None:
        return shrunk.moments.between_factor, len(shrunk.slicing) - 1
    trend = shrunk.trend
    if trend is not None and len(trend.products) == degree + 1:
        basis = shrunk.working.to_columns(np.eye(shrunk.moments.n_features))
    else:
        source = row_source(shrunk, f"PFC with a polynomial of degree {degree}")
        y = source.sample.y / np.abs(source.sample.y).max()  # so that no power overflows
        trend = trend_of(source.X, y, source.sample.weights, degree)
        basis = source.basis

    means, j = trend.powers / trend.powers[0], np.arange(1, degree + 1)
    scale = np.sqrt(means[2 * j])
    gram = (means[j[:, None] + j] - means[j, None] * means[j]) / scale / scale[:, None]
    cross = (trend.products[1:] - means[j, None] * trend.products[0]) / trend.powers[0]
    terms = decompose(gram)
    terms = terms.head(int(np.sum(terms.values > 1e-11)))
    factor = terms.vectors / np.sqrt(terms.values)[:, None] @ (cross / scale[:, None]) @ basis.T
    return factor, len(factor)


def _table(shrunk: ShrunkMoments, values: FloatArray, terms: int, isotropic: bool) -> Table:
    """Tabulate the likelihood of each dimension, from the eigenvalues and the basis' size."""
    dimensions = np.arange(len(values) + 1)
    if not isotropic:
        changes = np.cumsum(np.log(np.maximum(1 - np.r_[0, values], 1e-16)))
        return free_covariance_table(shrunk, dimensions, changes, dimensions * terms)
    size, p = shrunk.moments.size, shrunk.working.n_varying
    total = shrunk.moments.total.trace()
    noise = np.maximum(total - np.cumsum(np.r_[0, values]), 1e-16 * total) / p
    log_likelihoods = -size * p / 2 * (1 + np.log(2 * np.pi * noise))
    parameters = p + 1 + dimensions * (p - dimensions + terms)
    return bic_table(size, dimensions, log_likelihoods, parameters)


@dataclass(frozen=True)
class Objective:
    """The mean log-determinant of the whitened slice covariances inside a span.

    It has local minima. Every start is made from the moments, so the answer does not depend on
    a seed, on the order of the rows or on the columns' units.
    """

    moments: SliceMoments

    @classmethod
    def of(cls, shrunk: ShrunkMoments) -> "Objective":
        """Whiten the slices, and make sure that the objective has a lower bound."""
        H, k = shrunk.moments.means.shape
        require_memory(
            3 * H * k * k,
            f"LAD with {H:,} slices of {k:,} columns",
            "Use ",
            Estimator("DR"),
            ", or fewer columns.",
        )
        moments = shrunk.whitened.dense()
        for h, covariance in enumerate(moments.covariances):
            if checked_inverse_root(covariance, np.ones(k), most=1e13) is None:
                raise InputError(
                    f"The covariance of {shrunk.slicing.name(h)} has no inverse "
                    f"({moments.counts[h]:g} rows, {k} columns), so LAD's likelihood has no "
                    "maximum. Use ",
                    Setting("shrinkage", "auto"),
                    ".",
                )
        return cls(moments)

    def __call__(self, flat: FloatArray) -> tuple[float, FloatArray]:
        """Return the value and the gradient at a basis, which need not be orthonormal."""
        basis, shares = flat.reshape(self.moments.n_features, -1), self._signed_shares
        images = self._stack @ basis
        inside = basis.T @ images
        gradient = shares @ (images @ np.linalg.inv(inside)).reshape(len(shares), -1)
        return float(shares @ np.linalg.slogdet(inside)[1]), 2 * gradient

    @cached_property
    def _stack(self) -> FloatArray:
        return np.concatenate([self.moments.covariances, np.eye(self.moments.n_features)[None]])

    @cached_property
    def _signed_shares(self) -> FloatArray:
        return np.append(self.moments.shares, -1.0)

    @cached_property
    def kernel(self) -> FloatArray:
        """The kernel of directional regression."""
        return dr_kernel(self.moments)

    @cached_property
    def _axes(self) -> list[FloatArray]:
        """Orthonormal axes to start from: of four kernels, and of the least spherical slices."""
        moments = self.moments
        values, vectors = np.linalg.eigh(np.asarray(moments.covariances))
        logs = np.log(values)
        weighted = vectors * (logs * np.sqrt(moments.shares)[:, None])[:, None]
        by_logs = np.tensordot(weighted, weighted, axes=([0, 2], [0, 2]))
        kernels = [self.kernel, moments.between + 1e-3 * self.kernel, save_kernel(moments), by_logs]
        oddest = np.argsort(-moments.shares * (logs**2).sum(axis=1))[:_SLICE_STARTS]
        return [decompose(kernel).vectors for kernel in kernels] + [vectors[h].T for h in oddest]

    def _extend(self, basis: FloatArray, axes: FloatArray, d: int) -> FloatArray:
        """Add to a basis, one at a time, the axes that lower the objective most."""
        while basis.shape[1] < d:
            free = axes - axes @ basis @ basis.T
            free = free[np.vecdot(free, free) > 1e-6]
            images = free @ self._stack
            overlaps = images @ basis
            solved = overlaps @ np.linalg.inv(basis.T @ self._stack @ basis)
            left = np.vecdot(images, free) - np.vecdot(solved, overlaps)
            best = free[(self._signed_shares @ np.log(np.maximum(left, 1e-300))).argmin()]
            basis = np.c_[basis, best / np.linalg.norm(best)]
        return basis

    def _starts(self, d: int, smaller: FloatArray | None) -> Iterator[FloatArray]:
        nothing = np.empty((self.moments.n_features, 0))
        yield from (axes[:d].T for axes in self._axes[:3])
        yield from (self._extend(nothing, axes, d) for axes in self._axes[3:])
        yield self._extend(nothing if smaller is None else smaller, np.vstack(self._axes), d)

    def _settled(self, basis: FloatArray) -> FloatArray:
        """Finish the descent, moving only across the span: inside it the objective is flat."""

        def across(flat: FloatArray) -> FloatArray:
            move = flat.reshape(basis.shape)
            return move - basis @ (basis.T @ move)

        def moved(flat: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = self((basis + across(flat)).ravel())
            return value, across(gradient).ravel()

        return orthonormal(basis + across(settle(moved, np.zeros(basis.size))))

    def minimum(self, d: int, smaller: FloatArray | None = None) -> tuple[float, FloatArray]:
        """Return the lowest value in d dimensions, and an orthonormal basis that reaches it."""
        if d == self.moments.n_features:
            return self(np.eye(d).ravel())[0], np.eye(d)
        rough = (descend(self, start.ravel(), 1e-6) for start in self._starts(d, smaller))
        best = min(rough, key=lambda flat: self(flat)[0])
        basis = self._settled(orthonormal(best.reshape(-1, d)))
        return self(basis.ravel())[0], basis

    def rough_minimum(self, d: int) -> FloatArray:
        """Return a basis from one short descent, which is enough to compare dimensions."""
        start = min(self._starts(d, None), key=lambda basis: self(basis.ravel())[0])
        return orthonormal(descend(self, start.ravel(), 1e-4).reshape(-1, d))


def solve_lad(shrunk: ShrunkMoments, dimension: int | None, rough: bool = False) -> Spectrum:
    """Find the most likely span of this dimension, or with None of the one that BIC prefers.

    The extras tabulate the dimensions that were tried. A ``rough`` guess has no such table.
    """
    objective, table = Objective.of(shrunk), Table()
    if rough:
        basis = objective.rough_minimum(min(dimension or 1, shrunk.moments.n_features))
    else:
        basis, table = _search(objective, shrunk, dimension)
    spectrum = axes_within(basis, objective.kernel).mapped(shrunk.whitener)
    return replace(spectrum, extras=table) if has_likelihood(shrunk) else spectrum


def _search(
    objective: Objective, shrunk: ShrunkMoments, dimension: int | None
) -> tuple[FloatArray, Table]:
    H, k = objective.moments.means.shape
    fits = {0: (0.0, np.empty((k, 0)))}
    for d in range(1, k + 1) if dimension is None else [min(dimension, k)]:
        fits[d] = objective.minimum(d, fits[d - 1][1] if d - 1 in fits else None)
        tried, values = np.array(list(fits)), np.array([value for value, _ in fits.values()])
        table = free_covariance_table(shrunk, tried, values, (H - 1) * tried * (tried + 3) // 2)
        if d >= best_dimension(table) + _PATIENCE:
            break
    return fits[max(best_dimension(table), 1) if dimension is None else d][1], table
