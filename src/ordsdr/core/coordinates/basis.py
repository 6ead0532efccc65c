"""Coordinates in which the data have full rank and the shrinkage target is spherical.

Columns are scaled, constant ones are dropped, and directions along which the rows never vary are
removed by an orthonormal change of basis. Tall, wide and large sparse data each have a module for
this; every method then sees the same kind of moments.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Protocol, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.errors import TABLE, InputError

Scaling: TypeAlias = Literal["none", "total", "within"]
ToColumns: TypeAlias = Callable[[FloatArray], FloatArray]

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
    target : float
        Shrinkage moves covariances towards this multiple of the identity.
    to_columns : callable
        Maps directions of shape (r, k) to shape (r, p), in the columns' own units.
    rows : ndarray of shape (n, k) or None
        The training rows' centred coordinates, where they came as a by-product.
    whitener : ndarray of shape (k, k) or None
        An inverse root of the total covariance, likewise.
    detached : callable or None
        Where ``to_columns`` reads X, returns a form of it that reads a private copy.
    n_searched : int or None
        After a pre-reduction, the number of columns among which chance would separate the slice
        means as well as it does here.
    spread_only : ndarray of shape (r, k) or None
        After a pre-reduction, the directions that it took for a difference in spread alone.
    """

    moments: SliceMoments
    mean: FloatArray
    sd: FloatArray
    n_varying: int
    target: float
    to_columns: ToColumns
    rows: FloatArray | None = None
    whitener: FloatArray | None = None
    detached: Callable[[], ToColumns] | None = None
    n_searched: int | None = None
    spread_only: FloatArray | None = None

    def coordinates(self, X: Matrix) -> FloatArray:
        """Return the centred coordinates of the training rows, of shape (n, k)."""
        if self.rows is not None:
            return self.rows
        return project_rows(X, self.mean, self.to_columns(np.eye(self.moments.n_features)))

    def restricted(self, axes: FloatArray) -> "WorkingBasis":
        """Keep only the span of some orthonormal rows."""
        moments, to_columns = self.moments.transformed(axes), self.to_columns
        return replace(self, moments=moments, to_columns=lambda vectors: to_columns(vectors @ axes))


class MethodNeeds(Protocol):
    """The parts of a ``Method`` that say which coordinates are enough for it."""

    @property
    def inverts(self) -> str: ...
    @property
    def sees(self) -> str: ...
    @property
    def family(self) -> str | None: ...


@dataclass(frozen=True)
class ScaledData(ABC):
    """Data with ``n_varying`` scaled columns, before shrinkage and coordinates are chosen."""

    WELL_SHRUNK: ClassVar[float] = 1e-4
    """From this intensity on, a shrunk covariance is safe to invert whatever the data's rank."""

    n_varying: int

    @abstractmethod
    def within_sums(self) -> tuple[float, float]:
        """Return the trace of the covariance within slices, and the sum of its squared entries."""

    @abstractmethod
    def basis_for(self, method: MethodNeeds, intensity: float) -> WorkingBasis:
        """Return the cheapest coordinates that hold the directions of this fit.

        SIR's lie in the span of the slice means times the inverse covariance, so one linear
        system finds them.
        """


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
    if not standardize:
        return "none"
    return "within" if shrunk else "total"


def shrinkage_target(within: float, between: float, n_varying: int, scaling: Scaling) -> float:
    """Return the average variance within slices, kept above 0, from the two covariances' traces."""
    return 1.0 if scaling == "within" else float(max(within, _WITHIN_FLOOR * between)) / n_varying
