"""Test whether each ranked direction adds to the better ones, on rows that it was not fitted to."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.special import ndtr, ndtri

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.inference.robust.curves import curve_terms, standardized, term_degrees
from ordsdr.inference.robust.dimension import MOST_NULLS, null_tests
from ordsdr.inference.robust.held_out import agreement, ridge_fit
from ordsdr.inference.robust.observations import Observations
from ordsdr.inference.robust.regression import LeastSquares


def rank_tests(
    rows: Observations, fold_scores: Callable[[IntArray], FloatArray], n_ranks: int, level: float
) -> Iterator[tuple[float, float, float]]:
    """Yield each rank's statistic, the value that it must pass, and its p-value.

    ``fold_scores(train)`` refits to the training rows, and returns the ranked scores of all rows.
    A second direction can also help by mending a biased first one. So beside k ranks that passed,
    a further one passes only if the test of dimension rejects "k suffice".
    """
    folds = [standardized(fold_scores(train)) for train, _ in rows.splits]
    passed: list[int] = []
    nulls, tries = islice(null_tests(rows), MOST_NULLS), 0
    next(nulls)  # the first rank to pass needs no test of dimension
    p_dimension, known = 0.0, _predictions(rows, folds, [])
    means = rows.regressors(np.ones((len(known), 1)))
    explained = LeastSquares(means)
    for rank in range(n_ranks):
        predictions = _predictions(rows, folds, [*passed, rank])
        statistic = agreement(
            rows, explained.residuals(rows.response), explained.residuals(predictions - known)
        )
        # Tries for one place share the level: 4/5 to the first, and 1/5 among all the others.
        tries += 1
        share = 0.8 if tries == 1 else 0.2 / (tries * (tries - 1))
        p_value = max(min(float(ndtr(-statistic)) / share, 1.0), p_dimension)
        yield statistic, -float(ndtri(level * share)), p_value
        if p_value <= level and rank + 1 < n_ranks:
            explained = LeastSquares(np.hstack([means, predictions]))
            passed, tries, known = [*passed, rank], 0, predictions
            p_dimension = next(nulls, (0.0, 0.0))[1]


def _predictions(rows: Observations, folds: list[FloatArray], ranks: list[int]) -> FloatArray:
    """Predict each fold's held-out responses from its scores of these ranks, where it has them."""
    predictions = np.empty_like(rows.response)
    for (train, held_out), scores in zip(rows.splits, folds, strict=True):
        own = scores[:, [rank for rank in ranks if rank < scores.shape[1]]]
        terms = rows.regressors(curve_terms(own, term_degrees(own.shape[1], 3, rows.most_terms)))
        predictions[held_out] = ridge_fit(terms, rows.response[train], train)[held_out]
    return predictions
