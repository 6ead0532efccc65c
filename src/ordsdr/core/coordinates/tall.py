"""The working coordinates of tall data, from the moments of its columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ordsdr.core.coordinates.basis import (
    ScaledData,
    Scaling,
    WorkingBasis,
    column_factors,
    column_sds,
    shrinkage_target,
    varying_columns,
)
from ordsdr.core.coordinates.shrinkage import shrink_matrix
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.linalg.eigen import checked_inverse_root, span_of
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.sliced import SliceMoments


@dataclass(frozen=True)
class TallData(ScaledData):
    """The scaled columns that vary, as coordinates that may still be redundant."""

    columns: WorkingBasis

    @classmethod
    def of(cls, moments: SliceMoments, scaling: Scaling) -> "TallData":
        """Scale the columns, and drop the constant ones."""
        p, within = moments.n_features, moments.within.diagonal()
        sd = column_sds(moments.mean, within + moments.shares @ moments.offsets**2)
        varying = varying_columns(sd)
        factors = column_factors(sd, within, scaling)[varying]
        products = factors * factors[:, None]
        kept = (slice(None),) * 2 if len(varying) == p else np.ix_(varying, varying)
        offsets = moments.offsets.take(varying, axis=1) * factors
        scaled = moments.map_covariances(lambda matrix: matrix[kept] * products, offsets)

        def to_columns(vectors: FloatArray) -> FloatArray:
            if len(varying) == p:
                return vectors * factors
            directions = np.zeros((len(vectors), p))
            directions[:, varying] = vectors * factors
            return directions

        k, between = len(varying), moments.shares @ np.vecdot(offsets, offsets)
        target = shrinkage_target(scaled.within.trace(), between, k, scaling)
        return cls(k, WorkingBasis(scaled, moments.mean, sd, k, target, to_columns))

    def within_sums(self) -> tuple[float, float]:
        within = self.columns.moments.within
        return float(within.trace()), float(np.vdot(within, within))

    @cached_property
    def full_basis(self) -> WorkingBasis:
        total = self.columns.moments.total
        whitener = checked_inverse_root(total, total.diagonal(), most=1e9)
        if whitener is None and len(axes := span_of(total)) < len(total):
            return self.columns.restricted(axes)
        return replace(self.columns, whitener=whitener)

    def basis_for(self, method: Method, intensity: float) -> WorkingBasis:
        if method.family != "sir" or intensity < self.WELL_SHRUNK:
            return self.full_basis
        moments = self.columns.moments
        within = shrink_matrix(moments.within, intensity, self.columns.target)
        discriminants = np.linalg.solve(within, moments.offsets[1:].T)
        return self.columns.restricted(np.asarray(np.linalg.qr(discriminants)[0].T))
