"""Stabilised sufficient dimension reduction: the subspace that QDA depends on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import (
    RANK_TOLERANCE,
    Spectrum,
    checked_inverse_root,
    decompose,
    decompose_factor,
)
from ordsdr.core.methods.inverse.kernels import add_squares, contrasts
from ordsdr.core.methods.inverse.solvers import unbiased
from ordsdr.core.methods.method import ShrunkMoments
from ordsdr.core.methods.precision.choice import PENALISED, PrecisionEstimator
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.errors import InputError, Setting

# A kernel whose eigenvalues span less than this ratio gives its last direction to five digits.
_SOUND = 1e-11
# Eigenvalues above this share of the largest have ten digits, and need no second look.
_LARGE = 1e-6


def _inverses(shrunk: ShrunkMoments, moments: SliceMoments) -> Iterator[FloatArray]:
    """Invert each slice covariance as it is."""
    variances = moments.total.diagonal()
    for h, covariance in enumerate(moments.covariances):
        root = checked_inverse_root(covariance, variances)
        if root is None:
            raise InputError(
                f"The covariance of {shrunk.slicing.name(h)} has no inverse: its "
                f"{moments.counts[h]:g} rows do not vary in all {moments.n_features} dimensions. ",
                "Use ",
                Setting("shrinkage", "auto"),
                " with ",
                Setting("precision", "auto"),
                ", or a shrinkage above 0.",
            )
        yield root.T @ root


def solve_ssdr(
    shrunk: ShrunkMoments,
    paper: bool = False,
    uncentred: bool = False,
    precisions: PrecisionEstimator | None = None,
    invertible: bool = False,
) -> Spectrum:
    """Find the directions of the differences in ``precision @ mean`` and in covariance.

    Differences are taken from the average slice. The ``paper`` form takes them from the slice of
    the first row and does not weight the slices; on unscaled columns its means are ``uncentred``.
    ``invertible`` says that shrinkage has already made sure of every slice covariance.
    """
    moments = unbiased(shrunk.moments) if paper else shrunk.moments
    means, working = shrunk.moments.offsets, shrunk.working
    if uncentred:
        means = means + working.to_columns(np.eye(moments.n_features)) @ working.mean
    extras = {}
    if precisions is not None and precisions.estimator in PENALISED:
        extras["penalty"] = precisions.penalties(shrunk, means)
        precisions = replace(precisions, penalty=extras["penalty"])
    if invertible:
        slopes = np.array(list(map(np.linalg.solve, moments.covariances, means)))
    else:
        matrices = _inverses(shrunk, moments) if precisions is None else precisions(shrunk, means)
        slopes = np.array(list(map(np.matmul, matrices, means)))
    if paper:
        first = shrunk.slicing.first
        linear, centre = slopes - slopes[first], moments.covariances[first]
    else:
        linear = (slopes - moments.shares @ slopes) * np.sqrt(moments.shares)[:, None]
        centre = moments.within

    def gaps() -> Iterator[FloatArray]:
        if paper:
            return (covariance - centre for covariance in moments.covariances)
        return contrasts(moments.shares, moments.covariances)

    spectrum = decompose(add_squares(linear.T @ linear, gaps()))
    if spectrum.values[-1] <= _SOUND * spectrum.values[0]:
        spectrum = _refined(spectrum, linear, gaps(), float(np.linalg.norm(centre)))
    return replace(spectrum, extras=extras)


def _refined(
    spectrum: Spectrum, linear: FloatArray, gaps: Iterator[FloatArray], unit: float
) -> Spectrum:
    """Find the small directions again from the kernel's factors: squaring has rounded them away.

    That happens with a nearly singular slice, or with columns on very different scales.
    """
    large = spectrum.head(int(np.sum(spectrum.values > _LARGE * spectrum.values[0])))
    basis = spectrum.vectors[len(large.values) :]
    triangle: FloatArray = np.empty((0, len(basis)))
    for gap in gaps:
        unit += float(np.linalg.norm(gap))
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, gap @ basis.T]), mode="r"))
    small = decompose_factor(np.vstack([linear @ basis.T, triangle])).mapped(basis)
    values = np.r_[large.values, small.values]
    # With its largest rows first, the SVD keeps small values accurate, so a huge slope hardly
    # adds to the rounding error within which two values count as tied.
    roots = np.sqrt(values)
    tied = roots[:-1] - roots[1:] <= 1e-9 * roots[1:] + RANK_TOLERANCE * (unit + 1e-3 * roots[0])
    return Spectrum(values, np.vstack([large.vectors, small.vectors]), tied)
