"""Data after the pass over the rows, in the form that suits their shape.

Tall data are held as the moments of their columns; see also ``wide`` and ``sparse``. Several
responses are held as each one's own slices, side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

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
from ordsdr.core.coordinates.sparse import MOST_DIRECT, SparseData
from ordsdr.core.coordinates.wide import WideData
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import DeviceRows, SparseRows
from ordsdr.core.data.sample import MOST_SLICES, Sample, Weighting, weights_of
from ordsdr.core.data.slicing import SlicePlan, Slicing, slice_sample
from ordsdr.core.linalg.eigen import checked_inverse_root, span_of
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import SliceMoments, Trend
from ordsdr.core.moments.spread import Tails
from ordsdr.errors import Estimator, InputError, Phrase, Setting

# The most square matrices that the stages after the moments hold at one time.
_WORKING_MATRICES = 12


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

    def basis_for(self, method: MethodNeeds, intensity: float) -> WorkingBasis:
        if method.family != "sir" or intensity < self.WELL_SHRUNK:
            return self.full_basis
        moments = self.columns.moments
        within = shrink_matrix(moments.within, intensity, self.columns.target)
        discriminants = np.linalg.solve(within, moments.offsets[1:].T)
        return self.columns.restricted(np.asarray(np.linalg.qr(discriminants)[0].T))


@dataclass(frozen=True)
class SlicedData:
    """Data after the pass over the rows, which any number of methods may share.

    Attributes
    ----------
    slicing : Slicing
        The slices.
    weighting : {"none", "counts", "relative"}
        How the weights were read.
    moments : SliceMoments or None
        Of the columns; None for wide data and for large sparse data.
    sample, codes : Sample and ndarray, or None
        The rows and each one's slice; None when only moments are at hand.
    cells, trend : SliceMoments and Trend, or None
        What a stream keeps in place of the rows: the moments of finer slices, in order of y, and
        the sums for a polynomial in y.
    tails : Tails or None
        The columns' fourth moments, where the rows are not at hand.
    """

    slicing: Slicing
    weighting: Weighting
    moments: SliceMoments | None
    sample: Sample | None = None
    codes: IntArray | None = None
    cells: SliceMoments | None = None
    trend: Trend | None = None
    tails: Tails | None = None
    _scaled: dict[Scaling, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def matrix_free(self) -> bool:
        """Whether the rows are sparse, and too many and too long for any square matrix."""
        X = None if self.sample is None else self.sample.X
        return isinstance(X, SparseRows) and min(X.shape) > MOST_DIRECT

    def rows(self) -> tuple[Sample, IntArray]:
        """Return the sample and its codes, which are at hand whenever the moments are not."""
        assert self.sample is not None
        assert self.codes is not None
        return self.sample, self.codes

    def scaled(self, scaling: Scaling) -> TallData | WideData | SparseData:
        """Return the data with its columns scaled in one way."""
        if scaling in self._scaled:
            return self._scaled[scaling]
        if self.moments is not None:
            return self._scaled.setdefault(scaling, TallData.of(self.moments, scaling))
        (sample, codes), H = self.rows(), len(self.slicing)
        if self.matrix_free:
            return self._scaled.setdefault(scaling, SparseData.of(sample, codes, H, scaling))
        X = np.asarray(sample.X) if isinstance(sample.X, DeviceRows) else sample.X
        return self._scaled.setdefault(scaling, WideData.of(X, codes, H, sample.weights, scaling))

    def working(self, scaling: Scaling) -> WorkingBasis:
        """Return coordinates that span all the rows, unless the fit is matrix-free."""
        scaled = self.scaled(scaling)
        assert not isinstance(scaled, SparseData)
        return scaled.full_basis


def require_room(n_rows: float, n_features: int, n_kept: int = 0) -> None:
    """Refuse a fit whose square matrices, ``n_kept`` of them slice covariances, cannot fit."""
    side = min(n_rows, n_features)
    require_memory(
        (_WORKING_MATRICES + n_kept) * side * side + 2 * side * n_features,
        f"A fit to {n_features:,} columns, with its {side:,.0f} x {side:,.0f} matrices,",
        Phrase(
            "Keep fewer columns (for example with SelectKBest), or pass X as a SciPy sparse matrix "
            "to the fit of SIR, SAVE or DR, which then need no such matrices.",
            "Keep fewer with --columns or --drop.",
        ),
    )


def read_rows(sample: Sample, plan: SlicePlan) -> SlicedData:
    """Slice the response and, for tall data, take the moments."""
    slicing, codes = slice_sample(sample, plan)
    return read_slices(sample, slicing, codes)


def read_slices(sample: Sample, slicing: Slicing, codes: IntArray) -> SlicedData:
    """Take the moments of rows that are already sliced, unless the data are wide."""
    (n, p), H = sample.X.shape, len(slicing)
    if H > MOST_SLICES:
        raise InputError(
            f"The response has {H:,} classes or slices, and the limit is {MOST_SLICES:,}. Merge "
            "rare classes, or use fewer slices. For a measurement, use ",
            Setting("response", "continuous"),
            " or ",
            Estimator("SDRRegressor"),
            ".",
        )
    data = SlicedData(slicing, sample.weighting, None, sample, codes)
    if data.matrix_free:
        return data
    require_room(n, p)
    if p >= n:
        return data
    keep = H * p * p <= MOST_KEPT_NUMBERS
    moments = slice_moments(sample.X, codes, H, sample.weights, keep=keep)
    return SlicedData(slicing, sample.weighting, moments, sample, codes)


def _side_by_side(responses: Sequence[Sample], plan: SlicePlan) -> tuple[Slicing, list[IntArray]]:
    """Name every response's slices in one list; return each row's slice of each response."""
    sliced = [slice_sample(response, plan) for response in responses]
    names = [
        f"response {j}, {own.name(h)}" for j, (own, _) in enumerate(sliced) for h in range(len(own))
    ]
    return Slicing(np.array(names), None), [codes.astype(np.intp) for _, codes in sliced]


def read_marginal(responses: Sequence[Sample], plan: SlicePlan) -> SlicedData:
    """Take moments on which a kernel is the average of the single responses' kernels.

    Every response's slices share out the same rows, so with a q-th of the weight each they have
    the total covariance of those rows.
    """
    X, weights, q = responses[0].X, responses[0].weights, len(responses)
    slicing, codes = _side_by_side(responses, plan)
    require_room(X.shape[0], X.shape[1], n_kept=2 * len(slicing))
    parts = [slice_moments(X, own, own.max() + 1, weights) for own in codes]
    moments = SliceMoments(
        np.concatenate([part.counts for part in parts]) / q,
        np.concatenate([part.means for part in parts]),
        np.mean([part.within for part in parts], axis=0),
        np.concatenate([part.covariances for part in parts]),
    )
    return SlicedData(slicing, responses[0].weighting, moments, tails=Tails.of(X, weights))


def stacked(responses: Sequence[Sample], plan: SlicePlan) -> Sample:
    """Return rows with the moments of :func:`read_marginal`: one copy for each response."""
    first, q = responses[0], len(responses)
    require_memory(
        q * np.prod(first.X.shape, dtype=float),
        f"A copy of the rows for each of {q} responses",
        "Use ",
        Estimator("SIR"),
        " or ",
        Estimator("DR"),
        " with a number for ",
        Setting("n_components"),
        ", which need none.",
    )
    slicing, codes = _side_by_side(responses, plan)
    starts = np.cumsum([0] + [own.max() + 1 for own in codes[:-1]])
    rows = np.tile(np.arange(len(first.y)), q)
    y = np.concatenate([own + start for own, start in zip(codes, starts, strict=True)])
    return Sample(first.X[rows], y, slicing.labels, weights_of(first)[rows] / q, first.weighting)
