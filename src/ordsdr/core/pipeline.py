"""Chain the stages: slices, moments, shrinkage, kernel, eigenproblem, ordering."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates import shrinkage
from ordsdr.core.coordinates.basis import Scaling, WorkingBasis, scaling_for
from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.coordinates.sparse import MOST_DIRECT, SparseData
from ordsdr.core.coordinates.tall import TallData
from ordsdr.core.coordinates.wide import WideData
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import DeviceRows, SparseRows
from ordsdr.core.data.sample import MOST_SLICES, Sample, Weighting
from ordsdr.core.data.slicing import SlicePlan, Slicing, slice_sample
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.linalg.triangular import lean_product
from ordsdr.core.methods.method import Method
from ordsdr.core.moments.projection import (
    ProjectedMoments,
    project_rows,
    projected_moments,
    score_moments,
    spreads_from_moments,
    spreads_from_rows,
)
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import LazyCovariances, SliceMoments
from ordsdr.core.moments.spread import SpreadTest
from ordsdr.core.moments.tails import Tails
from ordsdr.core.moments.trend import Trend
from ordsdr.core.ordering.canonical import settle_ties
from ordsdr.core.ordering.orders import Order, after_pre_reduction
from ordsdr.core.ordering.reduction import Reduction, arranged, deferred, unranked
from ordsdr.errors import Estimator, InputError, Phrase, SaturatedWarning, Setting, warn

# The most square matrices that the stages after the moments hold at one time.
_WORKING_MATRICES = 12
# Up to this many directions of wide data are mapped to the columns faster than X is copied.
_MOST_UNDEFERRED = 32


@dataclass(frozen=True)
class Settings:
    """Everything about a fit but the data.

    With ``n_needed``, a fit to wide data works out that many directions, and the rest on demand.
    """

    method: Method
    order: Order = "auto"
    shrinkage: Shrinkage = "auto"
    slices: SlicePlan = field(default_factory=SlicePlan)
    n_needed: int | None = None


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


def regularize(data: SlicedData, method: Method, asked: Shrinkage) -> ShrunkMoments:
    """Choose the shrinkage, and working coordinates that suit the method."""

    def basis(intensity: float) -> WorkingBasis:
        scaling = scaling_for(method.standardize, shrunk=intensity > 0)
        return data.scaled(scaling).basis_for(method, intensity)

    intensity = _automatic_intensity(data, method) if asked == "auto" else float(asked)
    working = basis(intensity)
    if asked == 0 and method.inverts != "nothing":
        _warn_if_saturated(working)
    if asked == "auto" and data.matrix_free and method.sees == "spreads":
        intensity = 0.0  # the subspace was found with shrinkage; inside it, rows are plentiful
    needs_slices = asked == "auto" and not intensity and method.inverts == "slices"
    if needs_slices and not shrinkage.slices_are_invertible(working):
        intensity = shrinkage.slice_intensity(working)
        working = working if data.matrix_free else basis(intensity)
    return ShrunkMoments(
        working, data.slicing, intensity, data.sample, data.codes, data.cells, data.trend
    )


def _automatic_intensity(data: SlicedData, method: Method) -> float:
    """Return 0 where the classical estimate is sound, and else the oracle intensity."""
    if data.moments is None:
        size, p = data.rows()[0].size, data.rows()[0].X.shape[1]
    else:
        size, p = data.moments.size, data.moments.n_features
    if method.inverts == "nothing" or shrinkage.rows_are_plentiful(size, p):
        return 0.0
    scaled = data.scaled(scaling_for(method.standardize, shrunk=True))
    if shrinkage.rows_are_plentiful(size, scaled.n_varying):
        return 0.0
    intensity = shrinkage.oracle_intensity(scaled, size - len(data.slicing))
    if method.sees == "spreads" and not data.matrix_free:
        return min(intensity, shrinkage.most_for_spreads(size / scaled.n_varying))
    return intensity


def _warn_if_saturated(working: WorkingBasis) -> None:
    size, H = working.moments.size, len(working.moments.counts)
    if working.n_varying >= size - H:
        warn(
            SaturatedWarning(
                f"With {working.n_varying:,} columns, {size:g} rows and ",
                Setting("shrinkage", 0),
                ", some direction separates the training rows perfectly whatever the response is. "
                "Judge this fit on new rows only, or use ",
                Setting("shrinkage", "auto"),
                ".",
            )
        )


def reduce(data: SlicedData, settings: Settings) -> Reduction:
    """Find one method's directions and rank them."""
    shrunk = regularize(data, settings.method, settings.shrinkage)
    working = shrunk.working
    solved = settings.method.solve(shrunk)
    if working.spread_only is not None and len(solved.values) == working.moments.n_features:
        # Directions fitted to chance get eigenvalues as large as these, and would mix with them.
        solved = solved.split_at(working.spread_only)
    spectrum = settle_ties(solved, working)
    vectors, order, needed = spectrum.vectors, settings.order, settings.n_needed
    all_columns = shrunk.shrinkage and working.n_searched is None
    n_features = working.n_varying if all_columns else working.moments.n_features
    projected = _project(data, working, spectrum, n_features)
    if working.n_searched is not None:
        projected = after_pre_reduction(projected, working.n_searched)
    if a := shrunk.shrinkage:
        targets = working.target * np.vecdot(vectors, vectors)
        projected = replace(projected, shrunk_within=(1 - a) * projected.within + a * targets)
    ranking = unranked(projected, data.slicing, data.weighting)
    # A callable order may depend on signs, which are known only once a direction is mapped.
    can_wait = len(vectors) > max(needed or 0, _MOST_UNDEFERRED) and not callable(order)
    directions: Any
    if needed and can_wait and working.detached:
        ranking, best_first = ranking.reordered(order)
        directions = deferred(vectors[best_first], working.detached(), working.sd, ranking, needed)
    else:
        directions = working.to_columns(vectors)
        ranking = arranged(directions, working.sd, ranking, order)
    pre_reduced = data.matrix_free and settings.method.sees != "means"
    return Reduction(
        directions, ranking, working.mean, working.sd, shrunk.shrinkage, pre_reduced, solved.extras
    )


def _project(
    data: SlicedData, working: WorkingBasis, spectrum: Spectrum, n_features: int
) -> ProjectedMoments:
    """See the slices along each direction: from their covariances if kept, else from the rows."""
    moments, sample, codes = data.moments, data.sample, data.codes
    if moments is None:
        (sample, codes), H = data.rows(), len(data.slicing)
        scores = lean_product(working.coordinates(sample.X), spectrum.vectors.T)
        return score_moments(scores, codes, H, sample.weights, spectrum.values, n_features)

    directions = working.to_columns(spectrum.vectors)
    offsets = working.moments.offsets @ spectrum.vectors.T
    if sample is None or codes is None or not isinstance(moments.covariances, LazyCovariances):
        spreads = spreads_from_moments(moments, directions)
    else:
        spreads = spreads_from_rows(sample.X, codes, sample.weights, moments, directions)
    projected = projected_moments(moments.counts, offsets, spreads, spectrum.values, n_features)
    test = SpreadTest(moments.counts, projected.variances, n_features)
    if sample is None or codes is None:
        tails = data.tails
        ratio = None if tails is None else test.given(tails.kurtosis_along(directions, working.sd))
        return replace(projected, spread_ratio=ratio)

    def residuals(rows: IntArray, which: IntArray) -> FloatArray:
        scores = project_rows(sample.X[rows], working.mean, directions[which])
        scores -= offsets[:, which].take(codes[rows], axis=0)
        return scores

    ratio = test.from_rows(residuals, sample.X.shape, sample.weights)
    return replace(projected, spread_ratio=ratio)
