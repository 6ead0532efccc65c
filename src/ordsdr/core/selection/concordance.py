"""Harrell's concordance between risks and censored times, in n log n steps."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.survival import Survival

# Risks this close count as tied, as in scikit-survival.
_TIED = 1e-8


def concordance(survival: Survival, risk: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the share of comparable pairs in which the earlier event has the higher risk.

    An event is comparable with every later time, and with a row censored at its own time. Tied
    risks count a half, and a pair weighs the product of its rows' weights. With no comparable
    pair the result is NaN.
    """
    weights = np.ones(len(risk)) if weights is None else weights
    steps = 2 * np.unique(survival.time, return_inverse=True)[1] + ~survival.event
    order = np.argsort(-steps)
    steps, risk, weights, event = steps[order], risk[order], weights[order], survival.event[order]
    n_later = np.searchsorted(-steps, -steps[event])  # the comparable rows now come first
    pairs = weights[event] @ np.r_[0, np.cumsum(weights)][n_later]
    if not pairs:
        return np.nan
    levels, ranks = np.unique(risk, return_inverse=True)
    bounds = [
        levels.searchsorted(risk[event] - _TIED),
        levels.searchsorted(risk[event] + _TIED, "right"),
    ]
    lower = _weight_below(ranks, weights, n_later, np.array(bounds))
    return float(lower.mean(axis=0) @ weights[event] / pairs)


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
        sums, places = np.r_[0, np.cumsum(weights * low)], np.r_[0, np.cumsum(low)]
        total += is_above * (sums[run[1]] - sums[run[0]])
        run = np.where(is_above, places[-1] + run - places[run], places[run])
        ranks, weights = np.r_[ranks[low], ranks[~low]], np.r_[weights[low], weights[~low]]
    return total
