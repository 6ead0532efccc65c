"""Chain the stages: slices, moments, shrinkage, kernel, eigenproblem, ordering."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.coordinates import shrinkage
from ordsdr.core.coordinates.basis import Scaling, WorkingBasis, column_basis, scaling_for
from ordsdr.core.coordinates.row_space import row_space_basis
from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.shrunk import ShrunkMoments
from ordsdr.core.coordinates.sparse_basis import MOST_DIRECT, sparse_basis
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import DeviceRows, SparseRows
from ordsdr.core.data.sample import MOST_SLICES, Sample, Weighting
from ordsdr.core.data.slicing import SlicePlan, Slicing, slice_sample
from ordsdr.core.linalg.eigen import Spectrum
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
from ordsdr.core.ordering.orders import Order
from ordsdr.core.ordering.reduction import Reduction, arranged, unranked
from ordsdr.errors import Estimator, InputError, Phrase, SaturatedWarning, Setting, warn

# The most square matrices that the stages after the moments hold at one time.
_WORKING_MATRICES = 12


@dataclass(frozen=True)
class Settings:
    """Everything about a fit but the data."""

    method: Method
    order: Order = "auto"
    shrinkage: Shrinkage = "auto"
    slices: SlicePlan = field(default_factory=SlicePlan)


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
    _bases: dict[Scaling, WorkingBasis] = field(default_factory=dict, init=False, repr=False)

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

    def working(self, scaling: Scaling) -> WorkingBasis:
        """Return the working coordinates for one way of scaling the columns."""
        if scaling not in self._bases:
            if self.moments is not None:
                self._bases[scaling] = column_basis(self.moments, scaling)
            else:
                sample, codes = self.rows()
                X = np.asarray(sample.X) if isinstance(sample.X, DeviceRows) else sample.X
                H = len(self.slicing)
                self._bases[scaling] = row_space_basis(X, codes, H, sample.weights, scaling)
        return self._bases[scaling]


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
    """Take the moments of rows that are already dealt into slices, unless the data are wide."""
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
    """Choose the working coordinates and the shrinkage."""
    if data.matrix_free:
        return _regularize_sparse(data, method, asked)
    plain, scaled = scaling_for(method.standardize, False), scaling_for(method.standardize, True)
    shrunk = partial(
        ShrunkMoments,
        slicing=data.slicing,
        sample=data.sample,
        codes=data.codes,
        cells=data.cells,
        trend=data.trend,
    )
    if asked == 0 or (asked == "auto" and method.inverts == "nothing"):
        working = data.working(plain)
        if method.inverts != "nothing":
            _warn_if_saturated(working)
        return shrunk(working, shrinkage=0.0)
    if asked != "auto":
        return shrunk(data.working(scaled), shrinkage=float(asked))

    # Whether rows are plentiful depends on the columns that vary, which a basis finds out.
    tall = data.moments
    likely = tall is not None and shrinkage.rows_are_plentiful(tall.size, tall.n_features)
    first = data.working(plain if likely else scaled)
    if not shrinkage.rows_are_plentiful(first.moments.size, first.n_varying):
        most = shrinkage.most_for_spreads(first) if method.sees == "spreads" else 1.0
        return shrunk(first, shrinkage=min(most, shrinkage.oracle_intensity(first)))
    if method.inverts == "slices" and not shrinkage.slices_are_invertible(data.working(plain)):
        return shrunk(data.working(scaled), shrinkage=shrinkage.slice_intensity(first))
    return shrunk(data.working(plain), shrinkage=0.0)


def _regularize_sparse(data: SlicedData, method: Method, asked: Shrinkage) -> ShrunkMoments:
    sample, codes = data.rows()
    working, intensity = sparse_basis(sample, codes, len(data.slicing), method, asked)
    if asked == 0 and method.inverts != "nothing":
        _warn_if_saturated(working)
    if asked == "auto" and method.sees == "spreads":
        # The subspace was found with shrinkage; inside it, rows are plentiful.
        sound = method.inverts != "slices" or shrinkage.slices_are_invertible(working)
        intensity = 0.0 if sound else shrinkage.slice_intensity(working)
    return ShrunkMoments(working, data.slicing, intensity, sample, codes)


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
    spectrum = settle_ties(solved, working)
    directions = working.to_columns(spectrum.vectors)
    n_features = working.n_varying if shrunk.shrinkage else working.moments.n_features
    projected = _project(data, working, spectrum, n_features)
    if a := shrunk.shrinkage:
        targets = working.target * np.vecdot(spectrum.vectors, spectrum.vectors)
        projected = replace(projected, shrunk_within=(1 - a) * projected.within + a * targets)
    ranking = unranked(projected, data.slicing, data.weighting)
    ranking = arranged(directions, working.sd, ranking, settings.order)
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
        scores = working.coordinates(sample.X) @ spectrum.vectors.T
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

    def residuals(rows: IntArray | None, which: IntArray) -> FloatArray:
        X, own = (sample.X, codes) if rows is None else (sample.X[rows], codes[rows])
        return project_rows(X, working.mean, directions[which]) - offsets[:, which][own]

    ratio = test.from_rows(residuals, sample.X.shape, sample.weights)
    return replace(projected, spread_ratio=ratio)
