"""Find the rows that are copies of each other."""

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.compute.spans import runs
from ordsdr.core.coordinates.basis import column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.moments.projection import column_moments, project_rows

# Keys of equal rows differ by rounding error at most.
_KEY_TOLERANCE = 1e-11


def _column_scales(sample: Sample) -> tuple[FloatArray, FloatArray]:
    """Return a row to measure from, and the columns' standard deviations."""
    origin = sample.X[0].astype(np.float64)
    variances = column_moments(sample.X, np.zeros(len(sample.y), np.uint8), 1, sample.weights)[2]
    return origin, column_sds(origin, variances[0])


def distinct_rows(
    sample: Sample, groups: IntArray | None
) -> tuple[IntArray, FloatArray, FloatArray, IntArray]:
    """Return each distinct row's index, total weight and count, in an order set by content.

    Last comes the place of every row of the sample among those.
    """
    origin, sd = _column_scales(sample)
    varying = varying_columns(sd)
    direction = np.zeros((1, len(sd)))
    direction[0, varying] = np.random.default_rng(0).normal(size=len(varying)) / sd[varying]
    keys = project_rows(sample.X, origin, direction / np.sqrt(len(varying)))[:, 0]
    order, weights = np.argsort(keys), weights_of(sample)
    close = np.diff(keys[order]) <= _KEY_TOLERANCE

    tied = np.flatnonzero(np.r_[close, False] | np.r_[False, close])
    ties = np.cumsum(np.r_[True, ~close])[tied]
    tags = [sample.y] if groups is None else [groups, sample.y]
    order[tied] = order[tied][np.lexsort([*(tag[order[tied]] for tag in tags), ties])]
    before, after = order[:-1][close], order[1:][close]
    same = ~rows_differ(sample.X, before, after, varying)
    close[close] = np.all([same, *(tag[before] == tag[after] for tag in tags)], axis=0)
    starts = np.flatnonzero(np.r_[True, ~close])
    totals = np.add.reduceat(weights[order], starts)
    counted = sample.weighting != "relative"
    copies = totals if counted else np.diff(starts, append=len(order)) * 1.0
    places = np.empty_like(order)
    places[order] = np.cumsum(np.r_[0, ~close])
    return order[starts], totals, copies, places


def rows_differ(
    X: Matrix, first: IntArray, second: IntArray, columns: IntArray | slice = slice(None)
) -> NDArray[np.bool_]:
    """Compare rows pair by pair, in runs, so that sparse data never become dense at once."""
    differ = np.empty(len(first), bool)
    for run in runs(0, len(first), 2**18 // X.shape[1]):
        differ[run] = (np.asarray(X[first[run]]) != np.asarray(X[second[run]]))[:, columns].any(1)
    return differ
