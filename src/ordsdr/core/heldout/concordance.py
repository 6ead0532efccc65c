"""Harrell's concordance between risks and censored times, in n log n steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Survival

# Risks this close count as tied, as in scikit-survival.
_TIED = 1e-8


def concordance(survival: Survival, risk: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the share of comparable pairs in which the earlier event has the higher risk.

    An event is comparable with every later time, and with a row censored at its own time. Tied
    risks count a half, and a pair weighs the product of its rows' weights. With no comparable
    pair the result is NaN.
    """
    weights = np.ones(len(risk)) if weights is None else weights
    return float(concordances(survival, risk, weights[:, None])[0])


def concordances(survival: Survival, risk: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the concordance under each column of ``weights``, with one sorting of the rows."""
    steps = 2 * np.unique(survival.time, return_inverse=True)[1] + ~survival.event
    order = np.argsort(-steps)
    steps, risk, weights, event = steps[order], risk[order], weights[order], survival.event[order]
    n_later = np.searchsorted(-steps, -steps[event])  # the comparable rows now come first
    pairs = np.einsum("ij,ij->j", weights[event], _running(weights)[n_later])
    levels, ranks = np.unique(risk, return_inverse=True)
    bounds = [
        levels.searchsorted(risk[event] - _TIED),
        levels.searchsorted(risk[event] + _TIED, "right"),
    ]
    lower = _weight_below(ranks, weights, n_later, np.array(bounds))
    return np.einsum("bij,ij->j", lower, weights[event]) / np.where(pairs > 0, 2 * pairs, np.nan)


def _running(values: NDArray[Any]) -> NDArray[Any]:
    """Sum the rows before each place, from 0 to their number."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), np.result_type(values, np.intp))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def _weight_below(
    ranks: IntArray, weights: FloatArray, stops: IntArray, bounds: IntArray
) -> FloatArray:
    """Sum ``weights[:stop]`` over the ranks below ``bound``, for each stop and bound.

    The rows are partitioned by one bit of their rank at a time, the highest first (a wavelet
    matrix). Each query follows the run of its rows that share the leading bits of its bound.
    """
    total, run = np.zeros((*bounds.shape, weights.shape[1])), np.array([0 * stops, stops])[:, None]
    for bit in reversed(range(int(ranks.max() + 1).bit_length())):
        low, is_above = (ranks >> bit) & 1 == 0, (bounds >> bit) & 1 == 1
        places, order = _running(low), np.argsort(~low, kind="stable")
        ranks, weights = ranks[order], weights.take(order, axis=0)
        sums, among_low = _running(weights[: places[-1]]), places[run]
        start, stop = among_low * is_above
        total += sums.take(stop, axis=0)
        total -= sums.take(start, axis=0)
        run = np.where(is_above, places[-1] + run - among_low, among_low)
    return total
