"""Moments of data that arrive in chunks or shards, before the slices can be known.

Rows are pooled into cells. While the response may still be classes, each value has its own cell.
A continuous response gets a few cells for each slice wanted: every chunk is cut at its own
quantiles, and cells whose responses lie closest in rank are pooled. Slices are made from the cells
only when a result is asked for, so the order in which rows arrive hardly matters.
"""

from dataclasses import dataclass, replace
from math import hypot
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import norm

from ordsdr.core.coordinates.sliced_data import SlicedData, read_rows, read_slices, require_room
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import DeviceRows
from ordsdr.core.data.sample import (
    ROWS_A_COLUMN,
    Sample,
    Weighting,
    are_classes,
    compact,
    distinct,
    effective_weights,
    is_whole,
    numeric_response,
    require_enough_rows,
)
from ordsdr.core.data.slicing import SlicePlan, Slicing, quantile_edges, slice_codes, slice_sample
from ordsdr.core.moments.projection import column_moments
from ordsdr.core.moments.row_pass import MOST_KEPT_NUMBERS, slice_moments
from ordsdr.core.moments.sliced import SliceMoments, Trend, merge_trends, regroup, trend_of
from ordsdr.core.moments.spread import Tails
from ordsdr.errors import InputError

GRADES = range(6, 129)
"""The numbers of values that may be pooled. A stream keeps a cell for each of as many."""

Kind: TypeAlias = Literal["classes", "whole", "continuous"]

_CELLS_A_SLICE = 6
_MOST_VALUES = 2000


def may_be_pooled(values: NDArray[Any], counts: NDArray[Any], n_features: int) -> bool:
    """Say whether values could be counts, and some have too few rows for a covariance.

    Counts start at 0. Frequencies far more even than chance leaves them come from a design, or
    from slices that the user has cut.
    """
    is_uneven = len(counts) in GRADES and counts.var(ddof=1) > counts.mean() / 4
    return bool(is_uneven and values[0] == 0 and counts.min() < ROWS_A_COLUMN * n_features)


def are_graded(counts: FloatArray, offsets: FloatArray, variances: FloatArray) -> bool:
    """Say whether a trend over the H slices holds most of what they differ by beyond chance.

    The differences are those in the mean and the mean square (H, p) of the standardised columns.
    Among classes in no particular order, a trend holds about one part in H - 1.
    """
    shares, squares = counts / counts.sum(), variances + offsets**2
    total = shares @ squares
    varying = total > 0
    in_mean = offsets[:, varying] / np.sqrt(total[varying])
    in_square = (squares[:, varying] / total[varying] - 1) / np.sqrt(2)
    gaps = np.hstack([in_mean, in_square])
    ranks = np.cumsum(shares) - shares / 2 - 0.5
    trend = np.sum((counts * ranks @ gaps) ** 2) / (counts @ ranks**2)
    # By chance, each column of gaps adds about 1 for each degree of freedom.
    chance, whole = gaps.shape[1], counts @ np.vecdot(gaps, gaps)
    beyond_chance = whole - chance * (len(counts) - 1)
    return bool(trend - chance > max(beyond_chance / 2, 5 * np.sqrt(2 * chance)))


def pooled_if_graded(sample: Sample) -> Sample:
    """Read whole-number classes as a quantity if they are small, and neighbours are alike."""
    assert sample.labels is not None
    if len(sample.labels) not in GRADES:
        return sample
    if not may_be_pooled(sample.labels, np.bincount(sample.y, sample.weights), sample.X.shape[1]):
        return sample
    X = np.asarray(sample.X) if isinstance(sample.X, DeviceRows) else sample.X
    if not are_graded(*column_moments(X, sample.y, len(sample.labels), sample.weights)):
        return sample
    return replace(sample, y=numeric_response(sample), labels=None)


@dataclass(frozen=True)
class Cells:
    """A mergeable summary of some rows.

    Attributes
    ----------
    keys : ndarray of shape (K,)
        Sorted: each cell's class or value of y, or a typical y of its rows.
    moments : SliceMoments
        Of the K cells, on the scale of the weights as given.
    kind : {"classes", "whole", "continuous"}
        What the response is; ``"whole"`` numbers may yet turn out to be either.
    first : scalar
        The response of the first row.
    weighting : {"none", "counts", "relative"}
        How the weights are read.
    n_rows : int
        The rows so far.
    norm : float
        The root of the sum of the squared weights.
    tails : Tails
        The columns' fourth moments.
    edges : ndarray or None
        Fixed cuts of a continuous response, if there are any.
    trend : Trend or None
        The sums for a polynomial in a numeric response, if the plan asks for them.
    levels : ndarray or None
        The declared order of the classes, which the keys then follow.
    """

    keys: NDArray[Any]
    moments: SliceMoments
    kind: Kind
    first: Any
    weighting: Weighting
    n_rows: int
    norm: float
    tails: Tails
    edges: FloatArray | None = None
    trend: Trend | None = None
    levels: NDArray[Any] | None = None


def _most_cells(kind: Kind, plan: SlicePlan, n_features: int) -> int:
    cells = _CELLS_A_SLICE * plan.count
    if kind == "whole":
        return max(cells, GRADES[-1], min(_MOST_VALUES, MOST_KEPT_NUMBERS // n_features**2))
    return cells


def summarise(chunk: Sample, plan: SlicePlan, undecided: bool) -> Cells:
    """Summarise one chunk, whose weights are as given; ``undecided`` numbers may be classes."""
    if chunk.survival is not None:
        raise InputError(
            "Censored times cannot be sliced a chunk at a time, as each is judged against all the "
            "others. Fit to rows that are in memory."
        )
    X, y, labels, weights = chunk.X, chunk.y, chunk.labels, chunk.weights
    p = X.shape[1]
    kind: Kind
    if labels is not None:
        kind, keys, codes = "classes", labels, y
    else:
        kind = "whole" if undecided and is_whole(y) else "continuous"
        if kind == "whole":
            keys, codes = distinct(y, whole=True)
        if kind == "continuous" or len(keys) > _most_cells(kind, plan, p):
            kind, y = "continuous", y.astype(np.float64, copy=False)
            keys, codes = _cut(y, weights, plan, _most_cells(kind, plan, p))
    require_room(np.inf, p, n_kept=3 * len(keys))
    return Cells(
        keys,
        slice_moments(X, codes, len(keys), weights),
        kind,
        keys[codes[0]],
        chunk.weighting,
        len(y),
        _norm(weights, len(y)),
        Tails.of(X, weights),
        plan.edges if labels is None else None,
        _trend(chunk, weights, plan) if labels is None else None,
        chunk.levels,
    )


def _norm(weights: FloatArray | None, n_rows: int) -> float:
    """Measure the weights; SciPy's norm neither overflows nor underflows."""
    return n_rows**0.5 if weights is None else float(norm(weights, check_finite=False))


def _trend(sample: Sample, weights: FloatArray | None, plan: SlicePlan) -> Trend | None:
    if not plan.degree:
        return None
    return trend_of(sample.X, numeric_response(sample), weights, plan.degree)


def _cut(
    y: FloatArray, weights: FloatArray | None, plan: SlicePlan, count: int
) -> tuple[FloatArray, IntArray]:
    """Cut a continuous response into cells, each keyed by its middle value."""
    edges = quantile_edges(y, count, weights) if plan.edges is None else plan.edges
    present, codes = compact(slice_codes(y, edges), len(edges) + 1)
    sizes = np.bincount(codes, minlength=len(present))
    return np.sort(y)[np.cumsum(sizes) - (sizes + 1) // 2], codes


def combine(a: Cells, b: Cells, plan: SlicePlan) -> Cells:
    """Summarise the rows of ``a`` and then ``b``."""
    if (a.keys.dtype.kind in "biuf") != (b.keys.dtype.kind in "biuf"):
        raise InputError(
            f"y was {a.keys.tolist()[0]!r} in earlier rows and is {b.keys.tolist()[0]!r} in later "
            "ones. Give y as text throughout, or as numbers throughout."
        )
    if {a.weighting, b.weighting} == {"counts", "relative"}:
        raise InputError("Some weights were counts and others relative. Use one weighting.")
    if {a.kind, b.kind} == {"classes", "continuous"}:
        raise InputError(
            "y was read as classes in some rows and as continuous in others. "
            "Set response='categorical' or response='continuous'."
        )
    kind: Kind = a.kind if b.kind == "whole" else b.kind
    edges = a.edges if np.array_equal(np.asarray(a.edges), np.asarray(b.edges)) else None
    if kind == "continuous" and edges is None and plan.edges is not None:
        raise InputError(
            f"Some rows were sliced at {a.edges} and others at {b.edges}, so their moments "
            "cannot be combined. Give every part the same slice_edges, or none."
        )

    counts = np.concatenate([a.moments.counts, b.moments.counts])
    groups: IntArray
    keys, groups = np.unique(np.concatenate([a.keys, b.keys]), return_inverse=True)
    levels = b.levels if a.levels is None else a.levels
    if levels is not None:
        order = _declared_order(keys, levels)
        keys, groups = keys[order], order.argsort()[groups]
    p = a.moments.n_features
    if kind == "whole" and len(keys) > _most_cells(kind, plan, p):
        kind = "continuous"
    if kind == "continuous":
        keys, pooled = _pool(keys, np.bincount(groups, counts), edges, _most_cells(kind, plan, p))
        groups = pooled[groups]
    require_room(np.inf, p, n_kept=len(keys))
    return Cells(
        keys,
        regroup([a.moments, b.moments], np.split(groups, [len(a.keys)]), len(keys)),
        kind,
        a.first,
        b.weighting if a.weighting == "none" else a.weighting,
        a.n_rows + b.n_rows,
        hypot(a.norm, b.norm),
        a.tails + b.tails,
        edges,
        merge_trends(a.trend, b.trend),
        levels,
    )


def _declared_order(classes: NDArray[Any], levels: NDArray[Any]) -> IntArray:
    places = {level: place for place, level in enumerate(levels.tolist())}
    if unknown := [label for label in classes.tolist() if label not in places]:
        raise InputError(
            f"Class {unknown[0]!r} is not among the ordered categories of the other rows. Give "
            "every part the same categories."
        )
    return np.argsort([places[label] for label in classes.tolist()])


def _pool(
    keys: NDArray[Any], counts: NDArray[Any], edges: FloatArray | None, most: int
) -> tuple[FloatArray, IntArray]:
    """Pool cells by the fixed edges, or else the lightest neighbours until ``most`` remain."""
    keys = keys.astype(np.float64)
    if edges is not None:
        starts = np.unique(slice_codes(keys, edges), return_index=True)[1]
    else:
        starts = np.arange(len(keys))
        while len(starts) > most:
            sizes = np.add.reduceat(counts, starts)
            starts = np.delete(starts, (sizes[:-1] + sizes[1:]).argmin() + 1)
    groups = starts.searchsorted(np.arange(len(keys)), "right") - 1
    gaps = keys - keys[starts][groups]
    return keys[starts] + np.bincount(groups, counts * gaps) / np.bincount(groups, counts), groups


def _are_graded(values: NDArray[Any], moments: SliceMoments) -> bool:
    if not may_be_pooled(values, moments.counts, moments.n_features):
        return False
    variances = np.array([matrix.diagonal() for matrix in moments.covariances])
    return are_graded(moments.counts, moments.offsets, variances)


def slice_cells(cells: Cells, plan: SlicePlan) -> SlicedData:
    """Make the slices that one fit to all the rows would make, as nearly as the cells allow."""
    moments = cells.moments
    if cells.weighting == "relative":
        moments = replace(moments, counts=effective_weights(moments.counts, cells.norm))
    K = len(cells.keys)
    if cells.kind == "classes" or (
        cells.kind == "whole"
        and are_classes(cells.keys, moments.counts)
        and not (plan.pool and _are_graded(cells.keys, moments))
    ):
        sample = Sample(None, np.arange(K), cells.keys, moments.counts)
    else:
        sample = Sample(None, cells.keys.astype(np.float64), None, moments.counts)
    slicing, codes = slice_sample(sample, replace(plan, edges=cells.edges))
    require_enough_rows(moments.size if cells.weighting == "counts" else cells.n_rows)
    if cells.kind == "continuous":
        first = codes[cells.keys[:-1].searchsorted(cells.first)]
    else:
        first = codes[np.argmax(cells.keys == cells.first)]
    if len(slicing) < K:
        moments = regroup([moments], [codes], len(slicing))
    slicing = replace(slicing, first=int(first))
    return SlicedData(
        slicing, cells.weighting, moments, cells=cells.moments, trend=cells.trend, tails=cells.tails
    )


def read_whole_numbers(sample: Sample, plan: SlicePlan) -> SlicedData:
    """Read rows as ``read_rows`` does, but where y has few values keep a cell for each.

    More rows may yet show that whole numbers which share a slice are classes.
    """
    (values, cells), p = distinct(sample.y, whole=True), sample.X.shape[1]
    if len(values) > min(_most_cells("continuous", plan, p), MOST_KEPT_NUMBERS / p**2):
        return read_rows(sample, plan)
    slicing, codes = slice_sample(sample, plan)
    data = read_slices(sample, Slicing(values, None), cells)
    assert slicing.edges is not None
    groups = [slice_codes(values, slicing.edges)]
    moments = data.moments and regroup([data.moments], groups, len(slicing))
    return replace(data, slicing=slicing, moments=moments, codes=codes, cells=data.moments)


def cells_of(data: SlicedData, chunk: Sample, plan: SlicePlan) -> Cells | None:
    """Return the summary of a plain fit, if it kept its moments, so that more rows can follow.

    ``chunk`` holds the response and weights as they were given.
    """
    moments, slicing, sample = data.moments, data.slicing, data.sample
    if moments is None or sample is None or not isinstance(moments.covariances, np.ndarray):
        return None
    if sample.survival is not None:
        return None
    kind: Kind = "whole" if chunk.labels is None else "classes"
    keys, edges, given = slicing.labels, None, chunk.weights
    if data.cells is not None:
        moments, keys = data.cells, distinct(chunk.y, whole=True)[0]
    elif keys is None:
        assert slicing.edges is not None
        kind, keys, edges = "continuous", np.append(slicing.edges, sample.y.max()), plan.edges
        if edges is None:
            keys = keys / 2 + np.append(sample.y.min(), slicing.edges) / 2
    if given is not None:
        moments = replace(moments, counts=moments.counts * (given.sum() / moments.size))
    trend = None if kind == "classes" else _trend(sample, given, plan)
    first, n = keys[slicing.first] if data.cells is None else chunk.y[0], len(sample.y)
    length, tails = _norm(given, n), Tails.of(sample.X, given)
    weighting, levels = data.weighting, sample.levels
    return Cells(keys, moments, kind, first, weighting, n, length, tails, edges, trend, levels)
