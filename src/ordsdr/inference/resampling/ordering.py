"""Is a direction's score more than the best that the same search finds in permuted responses?

Every rank is held against the best score of each refit. The k-th best of a refit would be too
low a bar: after k - 1 real directions, the k-th is the best of the noise.

Real directions can also make a method search harder: DR weighs slice means more once it has found
some. So a later rank must pass a second test too, in which the better directions keep their
relation to y and the rest of X is permuted.
"""

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.inference.inputs import LEVEL, InferenceInput
from ordsdr.inference.resampling.draws import ResamplingOptions, exceedances
from ordsdr.inference.resampling.null import PermutationNull
from ordsdr.inference.resampling.statistics import best, fit_statistics

# Later ranks are held against the noise beside this many directions, which errs towards caution.
_MOST_HELD = 4


def permuted_ranks(
    inputs: InferenceInput, reduction: Reduction, options: ResamplingOptions
) -> pd.DataFrame:
    """Tabulate each rank's statistic, the value that it must pass, and its p-value."""
    settings = inputs.settings
    statistics, places = fit_statistics(reduction, settings)
    permutations = PermutationNull(inputs, reduction, options)
    null = permutations.without_signal()
    p_values = _p_values(statistics, null)
    for held in range(1, _MOST_HELD + 1 if permutations.depends_on_signal else 0):
        if (p_values[held:] <= LEVEL).any() and p_values[:held].min() <= LEVEL:
            later = _p_values(statistics[held:], permutations.beside(places[:held]))
            p_values[held:] = np.maximum(p_values[held:], later)

    sign = -1 if settings.order == "bayes_error" else 1
    table = pd.DataFrame(
        {
            "statistic": sign * statistics[places.argsort(), 0],
            "chance": sign * np.quantile(null[:, 0], 1 - LEVEL, method="higher"),
            "p_value": p_values[places.argsort()],
        }
    )
    table.attrs = {
        "test": f"{options.count} refits after permuting {permutations.resampler.scheme}",
        "statistic": "the score with shrunk variances" if reduction.shrinkage else "the score",
    }
    return table


def _p_values(statistics: FloatArray, null: FloatArray) -> FloatArray:
    """Rank each direction, by whichever of its statistics is rarer, among the best of every fit.

    The observed fit joins the pool, so the test is exact however the statistics are related.
    """
    pool = np.vstack([best(statistics), null])

    def rarity(values: FloatArray) -> FloatArray:
        by_score, by_spread = map(exceedances, pool.T, values.T)
        return np.minimum(by_score, by_spread + 0.5)  # the score wins a tie

    return np.sort(rarity(pool)).searchsorted(rarity(statistics), side="right") / len(pool)
