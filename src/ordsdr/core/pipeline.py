"""Chain the stages: slices, moments, shrinkage, kernel, eigenproblem, ordering."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ordsdr.core.coordinates import shrinkage
from ordsdr.core.coordinates.basis import WorkingBasis, scaling_for
from ordsdr.core.coordinates.shrinkage import Shrinkage
from ordsdr.core.coordinates.sliced_data import SlicedData
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.linalg.eigen import Spectrum
from ordsdr.core.linalg.triangular import lean_product
from ordsdr.core.methods.method import Method, ShrunkMoments
from ordsdr.core.moments.projection import (
    ProjectedMoments,
    project_rows,
    projected_moments,
    score_moments,
    spreads_from_moments,
    spreads_from_rows,
)
from ordsdr.core.moments.sliced import LazyCovariances
from ordsdr.core.moments.spread import SpreadTest
from ordsdr.core.ordering.orders import Order, after_pre_reduction
from ordsdr.core.ordering.reduction import Reduction, arranged, deferred, settle_ties, unranked
from ordsdr.errors import SaturatedWarning, Setting, warn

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
