"""Harrell's concordance between risks and censored times, in n log n steps.

An event is comparable with every later time, and with a row censored at its own time. Such a pair
is concordant if the event has the higher risk. Tied risks count a half, and a pair weighs the
product of its rows' weights.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Survival

# Risks this close count as tied, as in scikit-survival.
_TIED = 1e-8


def concordance(survival: Survival, risk: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the share of comparable pairs that are concordant; NaN if there is no such pair."""
    weights = np.ones(len(risk)) if weights is None else weights
    concordant, comparable = partners(survival, risk, weights) @ weights
    return float(concordant / comparable) if comparable else np.nan


def partners(survival: Survival, risk: FloatArray, weights: FloatArray) -> FloatArray:
    """Return for each row the weight of the rows concordant with it, and of those comparable."""
    event, steps = survival.event, 2 * np.unique(survival.time, return_inverse=True)[1]
    steps += ~event
    as_earlier = _lower_among_later(steps, risk, weights) * event
    return as_earlier + _lower_among_later(-steps, -risk, weights * event)


def _lower_among_later(steps: IntArray, risk: FloatArray, weights: FloatArray) -> FloatArray:
    """Return for each row the weight of those at later steps with a lower risk, and of them all."""
    order = np.argsort(-steps)
    n_later = np.searchsorted(-steps[order], -steps)
    levels, ranks = np.unique(risk, return_inverse=True)
    bounds = np.array(
        [levels.searchsorted(risk - _TIED), levels.searchsorted(risk + _TIED, "right")]
    )
    lower = _weight_below(ranks[order], weights[order], n_later, bounds).mean(axis=0)
    return np.array([lower, _running(weights[order])[n_later]])


def _running(values: NDArray[Any]) -> NDArray[Any]:
    """Sum the rows before each place, from 0 to their number."""
    return np.r_[0, np.cumsum(values)]


def _weight_below(
    ranks: IntArray, weights: FloatArray, stops: IntArray, bounds: IntArray
) -> FloatArray:
    """Sum ``weights[:stop]`` over the ranks below ``bound``, for each stop and bound.

    The rows are partitioned by one bit of their rank at a time, the highest first (a wavelet
    matrix). Each query follows the run of its rows that share the leading bits of its bound.
    """
    total, run = np.zeros(bounds.shape), np.array([0 * stops, stops])[:, None]
    for bit in reversed(range(int(ranks.max() + 1).bit_length())):
        low, is_above = (ranks >> bit) & 1 == 0, (bounds >> bit) & 1 == 1
        places, order = _running(low), np.argsort(~low, kind="stable")
        ranks, weights = ranks[order], weights[order]
        sums, among_low = _running(weights[: places[-1]]), places[run]
        start, stop = among_low * is_above
        total += sums[stop] - sums[start]
        run = np.where(is_above, places[-1] + run - among_low, among_low)
    return total
