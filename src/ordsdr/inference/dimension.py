"""Tables of tests of the dimension, and of which ranked directions are more than fitted noise."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from ordsdr.core.ordering.orders import SIGNALS, signal_kinds
from ordsdr.inference.asymptotic.theories import dimension_kinds, dimension_theory
from ordsdr.inference.inputs import LEVEL, InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions
from ordsdr.inference.resampling.ordering import permuted_ranks
from ordsdr.inference.resampling.permutation import KernelSpectrum, kernel_of, permutation_tests
from ordsdr.inference.robust.dimension import MOST_NULLS, null_tests, rank_tests

DIMENSION_KINDS = ("robust", "general", "normal", "permutation", "independence")
ORDERING_KINDS = ("robust", "permutation")

# The fewest nulls that are tested: when each costs a fit or a set of permutations, and by formula.
_FEWEST_FITTED, _FEWEST_BY_FORMULA = 4, 10
_TOOL, _INSTEAD = "A classical test of dimension", "kind='robust'"

_Row = tuple[float, float, float]


def dimension_tests(
    inputs: InferenceInput, kind: str, max_dim: int | None, options: ResamplingOptions
) -> pd.DataFrame:
    """Test each null dimension up to ``max_dim``, or at least until one stands."""
    if kind == "robust":
        tests = _robust(inputs.repeated().thinned(), options.seed)
        tests = islice(tests, MOST_NULLS) if max_dim is None else tests
        table = _table(tests, _FEWEST_FITTED, max_dim, kind)
    elif kind == "permutation":
        kernel = kernel_of(inputs, _TOOL, _INSTEAD)
        table = options.until_clear(lambda each: _by_permutation(kernel, max_dim, each))
    else:
        table = _by_theory(inputs, kind, max_dim)
    standing = np.flatnonzero(table["p_value"] > LEVEL)
    found = f"{standing[0]}" if len(standing) else f"{len(table)} or more"
    table.attrs["dimension at level 5%"] = found
    return table


def _table(tests: Iterable[_Row], fewest: int, max_dim: int | None, title: str) -> pd.DataFrame:
    rows: list[_Row] = []
    for row in islice(tests, None if max_dim is None else max_dim + 1):
        rows.append(row)
        if max_dim is None and len(rows) >= fewest and any(p > LEVEL for _, _, p in rows):
            break
    table = pd.DataFrame(rows, columns=["statistic", "df", "p_value"])
    table.insert(0, "null_dim", np.arange(len(rows)))
    table.attrs = {"test": title}
    return table


def _robust(inputs: InferenceInput, seed: int) -> Iterator[_Row]:
    rows, p_value = inputs.observations(seed), 0.0
    for k, (statistic, own) in enumerate(null_tests(rows)):
        if k == 0 and rows.is_reduced:
            # The method's first direction may find what the principal components miss.
            p_first = next(rank_tests(rows, inputs.fold_scores, 1, LEVEL))[2]
            p_value = min(2 * own, 2 * p_first, 1.0)
        else:
            p_value = max(p_value, own)  # a null contains those before it
        yield statistic, np.nan, p_value


def _by_theory(inputs: InferenceInput, kind: str, max_dim: int | None) -> pd.DataFrame:
    inputs.require_classical(_TOOL, _INSTEAD)
    if kind not in dimension_kinds(inputs):
        raise NotApplicableError(f"{inputs.name} has no test of kind={kind!r}. Use {_INSTEAD}.")
    inputs.require_independent(f"kind={kind!r}", _INSTEAD)
    theory, title = dimension_theory(inputs, kind), kind
    if inputs.family == "phd-response":
        title += "; it rejects too often if y has a linear trend, unlike that of residuals=True"
    tests = (theory.dimension(k, kind == "general") for k in range(theory.n_nulls))
    rows = ((test.statistic, test.df, test.p_value) for test in tests)
    return _table(rows, _FEWEST_BY_FORMULA, max_dim, title)


def _by_permutation(
    kernel: KernelSpectrum, max_dim: int | None, options: ResamplingOptions
) -> pd.DataFrame:
    """One set of permutations serves several nulls."""
    nulls = range(len(kernel.sizes))[: None if max_dim is None else max_dim + 1]
    rows = (
        (statistic, np.nan, p_value)
        for first in nulls[::_FEWEST_FITTED]
        for statistic, p_value in permutation_tests(kernel, nulls[first:][:_FEWEST_FITTED], options)
    )
    title = f"{options.count} permutations of {Resampler(kernel.inputs).scheme}"
    return _table(rows, _FEWEST_FITTED, max_dim, title)


def ordering_test(inputs: InferenceInput, kind: str, options: ResamplingOptions) -> pd.DataFrame:
    """Give each direction a p-value that allows for all the directions that were searched."""
    inputs = inputs.repeated()
    reduction = inputs.quiet_refit(inputs.sample)
    ranking = reduction.ranking
    if kind == "permutation":
        inputs.require_plain_sample("A permutation test", "kind='robust'")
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
