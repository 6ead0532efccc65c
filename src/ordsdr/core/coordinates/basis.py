"""Coordinates in which the data have full rank and the shrinkage target is spherical.

Columns are scaled, constant ones are dropped, and directions along which the rows never vary are
removed by an orthonormal change of basis. Tall data get there from their moments (here) and wide
data from their Gram matrix (``row_space``); every method then sees the same kind of moments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.linalg.eigen import checked_inverse_root, decompose_factor, factor_of
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.errors import TABLE, InputError

Scaling: TypeAlias = Literal["none", "total", "within"]

# A column that is constant inside every slice keeps this share of its variance as its target.
_WITHIN_FLOOR = 1e-6


@dataclass(frozen=True)
class WorkingBasis:
    """The data in k working coordinates, and the way back to the p columns.

    Attributes
    ----------
    moments : SliceMoments
        Centred and unshrunk, in the k coordinates. Their total covariance is invertible.
    mean, sd : ndarray of shape (p,)
        Of the columns; ``sd`` is exactly 0 for a constant one.
    n_varying : int
        Columns that are not constant: k is smaller if the rows span less than they do.
    origin : ndarray of shape (k,)
        Where the centre lies when seen from the zero of unscaled columns; 0 if they are scaled.
    target : float
        Shrinkage moves covariances towards this multiple of the identity.
    to_columns : callable
        Maps directions of shape (r, k) to shape (r, p), in the columns' own units.
    coordinates : callable
        Maps the training rows to their centred coordinates, of shape (n, k).
    whitener : ndarray of shape (k, k) or None
        An inverse root of the total covariance, where one came as a by-product.
    """

    moments: SliceMoments
    mean: FloatArray
    sd: FloatArray
    n_varying: int
    origin: FloatArray
    target: float
    to_columns: Callable[[FloatArray], FloatArray]
    coordinates: Callable[[Matrix], FloatArray]
    whitener: FloatArray | None = None


def column_sds(mean: FloatArray, variances: FloatArray) -> FloatArray:
    """Return standard deviations, with 0 where a column varies only in its last bits."""
    sd = np.sqrt(np.maximum(variances, 0))
    return sd * (sd > 1e-15 * np.abs(mean))


def column_factors(sd: FloatArray, within: FloatArray, scaling: Scaling) -> FloatArray:
    """Return what to multiply each column by: 0 for a constant one."""
    if scaling == "none":
        return (sd > 0).astype(np.float64)
    scale = sd if scaling == "total" else np.sqrt(np.maximum(within, _WITHIN_FLOOR * sd * sd))
    return 1 / np.where(sd > 0, scale, np.inf)


def varying_columns(sd: FloatArray) -> np.ndarray:
    """Return the indices of the columns that vary, of which there must be one."""
    varying = sd.nonzero()[0]
    if len(varying) == 0:
        raise InputError(
            f"All {len(sd)} columns of ",
            TABLE,
            " are constant, so there is no direction to find. Give columns that vary.",
        )
    return varying


def scaling_for(standardize: bool, shrunk: bool) -> Scaling:
    """Scale within slices when shrinking, which makes the pooled diagonal the identity."""
    return "none" if not standardize else "within" if shrunk else "total"


def spherical_target(
    trace: float, shares: FloatArray, offsets: FloatArray, n_varying: int, scaling: Scaling
) -> float:
    """Return the average variance within slices, from its ``trace``, kept above 0."""
    if scaling == "within":
        return 1.0
    return float(max(trace, _WITHIN_FLOOR * (shares @ np.vecdot(offsets, offsets)))) / n_varying


def shrinkage_target(moments: SliceMoments, n_varying: int, scaling: Scaling) -> float:
    """Return :func:`spherical_target` for moments of the scaled columns."""
    trace = moments.within.trace()
    return spherical_target(trace, moments.shares, moments.offsets, n_varying, scaling)


def column_basis(moments: SliceMoments, scaling: Scaling) -> WorkingBasis:
    """Set up the working coordinates of tall data."""
    p, within = moments.n_features, moments.within.diagonal()
    sd = column_sds(moments.mean, within + moments.shares @ moments.offsets**2)
    varying = varying_columns(sd)
    factors = column_factors(sd, within, scaling)[varying]
    products = factors * factors[:, None]
    kept = (slice(None),) * 2 if len(varying) == p else np.ix_(varying, varying)
    offsets = moments.offsets.take(varying, axis=1) * factors
    scaled = moments.map_covariances(lambda matrix: matrix[kept] * products, offsets)
    origin = moments.mean[varying] * (scaling == "none")

    total, basis = scaled.total, None
    whitener = checked_inverse_root(total, total.diagonal(), most=1e9)
    if whitener is None and len(factor := factor_of(total)) < len(varying):
        basis = decompose_factor(factor).vectors
        scaled, origin = scaled.transformed(basis), basis @ origin

    def to_columns(vectors: FloatArray) -> FloatArray:
        loadings = factors * (vectors if basis is None else vectors @ basis)
        if len(varying) == p:
            return loadings
        directions = np.zeros((len(vectors), p))
        directions[:, varying] = loadings
        return directions

    return WorkingBasis(
        scaled,
        moments.mean,
        sd,
        len(varying),
        origin,
        shrinkage_target(scaled, len(varying), scaling),
        to_columns,
        lambda X: project_rows(X, moments.mean, to_columns(np.eye(scaled.n_features))),
        whitener,
    )
