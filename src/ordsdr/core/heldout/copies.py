"""Put rows in an order set by their content, and tell copies from rows that merely coincide.

In a rich table, equal rows are copies: they are merged, so that none is judged by a fit that has
seen its twin. In a table of levels and small numbers they are separate observations.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
# Equal rows are copies if they are this many times as common as chance would make them.
_BEYOND_CHANCE = 30.0
_SAMPLED_PAIRS = 500
# Counts become at most so many separate rows, and so many numbers.
_MOST_REPEATS, _MOST_REPEATED_NUMBERS = 500_000, 2**24


class Observations(NamedTuple):
    """The rows of a sample as a fit should count them.

    Attributes
    ----------
    rows, weights : ndarray
        Each observation's row in the sample, and its weight.
    source : ndarray
        For each row of the sample, the (first) observation that stands for it.
    effective_size_ratio : float
        Independent observations for each unit of weight.
    """

    rows: IntArray
    weights: FloatArray
    source: IntArray
    effective_size_ratio: float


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


def _by_content(sample: Sample, tags: Sequence[np.ndarray]) -> tuple[IntArray, NDArray[np.bool_]]:
    """Order the rows, and say of each but the first whether its X equals the one before."""
    keys, by_place, varying = _row_keys(sample)
    order = np.argsort(keys)
    close = np.diff(keys[order]) <= _KEY_TOLERANCE
    if not close.any():
        return order, close
    order = order[np.lexsort([by_place[order], np.cumsum(np.r_[True, ~close])])]
    close &= np.diff(by_place[order]) <= _KEY_TOLERANCE
    tied = np.flatnonzero(np.r_[close, False] | np.r_[False, close])
    ties, others = np.cumsum(np.r_[True, ~close])[tied], [weights_of(sample), *tags, sample.y]
    order[tied] = order[tied][np.lexsort([*(own[order[tied]] for own in others), ties])]
    close[close] = ~rows_differ(sample.X, order[:-1][close], order[1:][close], varying)
    return order, close


def observations(sample: Sample, tags: Sequence[np.ndarray] = ()) -> Observations:
    """Order the rows and merge any copies; rows that differ in one of the ``tags`` stay apart.

    Either way, whole-number weights give the same result as repeated rows.
    """
    order, same_x = _by_content(sample, tags)
    weights: NDArray[Any] = weights_of(sample)[order]
    counts = np.ones(len(order)) if sample.weighting == "relative" else np.ceil(weights)
    same = same_x & (np.diff(sample.y[order]) == 0)
    if _are_copies(sample, order, counts, same_x, same):
        starts = np.r_[True, ~np.all([same, *(np.diff(tag[order]) == 0 for tag in tags)], axis=0)]
        places: IntArray = np.cumsum(starts) - 1
        rows, weights = order[starts], np.add.reduceat(weights, np.flatnonzero(starts))
    else:
        most = min(_MOST_REPEATS, _MOST_REPEATED_NUMBERS / sample.X.shape[1])
        repeats = np.ceil(counts * min(1.0, most / counts.sum())).astype(np.intp)
        places = np.cumsum(repeats) - repeats
        rows, weights = order.repeat(repeats), (weights / repeats).repeat(repeats)
    source = np.empty_like(order)
    source[order] = places
    return Observations(rows, weights, source, float(weights.sum() / (weights @ weights)))


def _are_copies(
    sample: Sample,
    order: IntArray,
    counts: FloatArray,
    same_x: NDArray[np.bool_],
    same: NDArray[np.bool_],
) -> bool:
    """Say whether pairs of equal rows are far more common than chance would make them.

    Chance is the larger of two estimates: from how often each column's values agree, and from the
    pairs that are equal in X and not in y, which no copying gives.
    """

    def pairs_within(cells: IntArray) -> float:
        sizes = np.bincount(cells, counts)
        return float(sizes @ (sizes - 1))

    if not (equal := pairs_within(np.cumsum(np.r_[0, ~same]))):
        return True
    total, unequal = counts.sum(), pairs_within(np.cumsum(np.r_[0, ~same_x])) - equal
    agree_in_y = pairs_within(np.unique(sample.y[order], return_inverse=True)[1]) / total**2
    draws = np.random.default_rng(0).uniform(0, total, (2, _SAMPLED_PAIRS))
    first, second = order[np.cumsum(counts).searchsorted(draws)]
    agreeing = sum(
        (np.asarray(sample.X[first[run]]) == np.asarray(sample.X[second[run]])).sum(axis=0)
        for run in runs(0, _SAMPLED_PAIRS, 2**20 // sample.X.shape[1])
    )
    agree_in_x = np.prod(np.maximum(agreeing, 1) / _SAMPLED_PAIRS)
    by_chance = agree_in_y * max(agree_in_x * total**2, unequal / (1 - agree_in_y))
    return bool(equal > _BEYOND_CHANCE * by_chance)


def rows_differ(
    X: Matrix, first: IntArray, second: IntArray, columns: IntArray | slice = slice(None)
) -> NDArray[np.bool_]:
    """Compare rows pair by pair, in runs, so that sparse data never become dense at once."""
    differ = np.empty(len(first), bool)
    for run in runs(0, len(first), 2**18 // X.shape[1]):
        differ[run] = (np.asarray(X[first[run]]) != np.asarray(X[second[run]]))[:, columns].any(1)
    return differ
