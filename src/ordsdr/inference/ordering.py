"""Which of a fit's ranked directions are more than fitted noise, as a table."""

import numpy as np
import pandas as pd

from ordsdr.core.ordering.orders import SIGNALS, signal_kinds
from ordsdr.inference.inputs import LEVEL, InferenceInput
from ordsdr.inference.resampling.draws import ResamplingOptions
from ordsdr.inference.resampling.ordering import permuted_ranks
from ordsdr.inference.robust.ordering import rank_tests

ORDERING_KINDS = ("robust", "permutation")


def ordering_test(inputs: InferenceInput, kind: str, options: ResamplingOptions) -> pd.DataFrame:
    """Give each direction a p-value that allows for all the directions that were searched."""
    inputs = inputs.repeated()
    reduction = inputs.quiet_refit(inputs.sample)
    ranking = reduction.ranking
    if kind == "permutation":
        inputs.require_counts("A permutation test", "kind='robust'")
        table = options.until_clear(lambda each: permuted_ranks(inputs, reduction, each))
    else:
        inputs = inputs.thinned()
        rows = inputs.observations(options.seed)
        tests = rank_tests(rows, inputs.fold_scores, len(ranking.scores), LEVEL)
        table = pd.DataFrame(tests, columns=["statistic", "chance", "p_value"])
        table.attrs = {"test": "robust, on held-out rows", "statistic": "in standard errors"}
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    table.insert(1, "score", ranking.scores)
    table.insert(2, "signal", SIGNALS[signal_kinds(ranking.projected)])
    return table
