"""Find the rows that are copies of each other."""

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.coordinates.basis import column_sds, varying_columns
from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, compact, weights_of
from ordsdr.core.data.slicing import quantile_edges, slice_codes
from ordsdr.core.memory import runs
from ordsdr.core.moments.projection import column_moments, project_rows

# Keys of equal rows differ by rounding error at most.
_KEY_TOLERANCE = 1e-11


def _row_keys(sample: Sample) -> tuple[FloatArray, FloatArray, IntArray]:
    """Return two mixtures of each row's standardised values, and the columns that vary.

    A column's part in the first depends on how it varies with y, and not on where it stands. The
    second goes by the columns' places, and parts the rows that the first cannot.
    """
    codes = sample.y
    if sample.labels is None:  # the two outer quarters and the middle, whatever the sign of y
        low, high = (quantile_edges(y, 4, sample.weights)[:1] for y in (codes, -codes))
        codes = compact(slice_codes(codes, low) + 1 - slice_codes(-codes, high), 3)[1]
    counts, offsets, variances = column_moments(
        sample.X, codes, int(codes.max()) + 1, sample.weights
    )
    origin, shares = sample.X[0].astype(np.float64), counts / counts.sum()
    sd = column_sds(origin, shares @ (variances + offsets**2))
    varying, mixtures = varying_columns(sd), np.zeros((2, len(sd)))
    gaps, spreads = (part[:, varying] / sd[varying] ** 2 for part in (offsets**2, variances))
    mixtures[0, varying] = 0.1 + np.cos(
        90 * np.sqrt(shares @ gaps + 1e-3) + 40 * shares @ spreads**2
    )
    mixtures[1, varying] = np.random.default_rng(0).normal(size=len(varying))
    mixtures[:, varying] /= sd[varying] * np.sqrt(len(varying))
    first, second = project_rows(sample.X, origin, mixtures).T
    return first, second, varying


def distinct_rows(
    sample: Sample, groups: IntArray | None
) -> tuple[IntArray, FloatArray, FloatArray, IntArray]:
    """Return each distinct row's index, total weight and count, in an order set by content.

    Last comes the place of every row of the sample among those.
    """
    keys, by_place, varying = _row_keys(sample)
    order, weights = np.argsort(keys), weights_of(sample)
    close = np.diff(keys[order]) <= _KEY_TOLERANCE
    if close.any():
        runs_of_ties = np.cumsum(np.r_[True, ~close])
        order = order[np.lexsort([by_place[order], runs_of_ties])]
        close &= np.diff(by_place[order]) <= _KEY_TOLERANCE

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
