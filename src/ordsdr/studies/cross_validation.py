"""Score any methods on repeated stratified folds of a data set."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.parameters import check_choice, is_count
from ordsdr.studies.contest import Contest, Methods, Orders, class_sample
from ordsdr.studies.methods import contest_for, paper_methods
from ordsdr.studies.population import Rule
from ordsdr.studies.runner import Row, run_replicates
from ordsdr.studies.scoring import error_rates

N_FOLDS = 10


def cross_validate(
    X: Any,
    y: ArrayLike,
    methods: Methods | None = None,
    orders: Orders | None = None,
    *,
    name: str = "data",
    dimensions: Sequence[int] | None = None,
    rule: Rule = "qda",
    replicates: int = 100,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Score methods by repeated ten-fold cross-validation of classes, as both papers do.

    Reduction, ordering and rule are all fitted inside each training fold. A replicate's score is
    the mean of its ten error rates.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Real numbers.
    y : array-like of shape (n_samples,)
        Classes, with at least 3 rows each.
    methods, orders
        As for :func:`simulate`. By default the paper's SAVE, SIR-II, DR and SSDR.
    name : str, default="data"
        The label of the results.
    dimensions : sequence of int, optional
        The numbers of directions to score; all of them by default.
    rule : {"qda", "lda"}, default="qda"
        The classifier that follows the reduction.
    replicates, random_state, n_jobs
        As for :func:`simulate`.

    Returns
    -------
    DataFrame
        As from :func:`simulate`; ``n`` is the number of rows of X.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import DR
    >>> from ordsdr.studies import cross_validate
    >>> scores = cross_validate(*load_wine(return_X_y=True), DR(), dimensions=[2], replicates=2)
    >>> bool(scores.score.max() < 0.05)
    True
    """
    check_choice("rule", rule, ("lda", "qda"))
    rows = np.asarray(check_rows(None, X), dtype=np.float64)
    codes, labels = pd.factorize(np.ravel(y))
    if len(codes) != len(rows) or codes.min() < 0 or len(rows) < N_FOLDS:
        raise ValueError(
            f"X has {len(rows)} rows and y has {np.count_nonzero(codes >= 0)} labels. "
            f"Give one label for each of at least {N_FOLDS} rows."
        )
    if (counts := np.bincount(codes)).min() < 3:
        raise ValueError(
            f"Class {labels.tolist()[counts.argmin()]!r} has {counts.min()} of the 3 rows that "
            "cross-validation needs. Drop it, or merge it with another."
        )
    dimensions = range(1, min(rows.shape) + 1) if dimensions is None else dimensions
    if np.ndim(dimensions) != 1 or not len(dimensions) or not all(map(is_count, dimensions)):
        raise ValueError(f"dimensions={dimensions!r} must list positive whole numbers.")
    contest = contest_for(name, methods, orders, paper_methods("SAVE", "SIR-II", "DR", "SSDR"))
    replicate = partial(_cross_validated, rows, codes, contest, dimensions, rule)
    return run_replicates(name, replicate, replicates, random_state, n_jobs)


def _cross_validated(
    X: FloatArray,
    codes: IntArray,
    contest: Contest,
    dimensions: Sequence[int],
    rule: Rule,
    rng: np.random.Generator,
) -> Iterator[Row]:
    folds = _deal_folds(codes, rng)
    used = np.unique(folds)
    errors: dict[tuple[str, str, int], list[float]] = {}
    for fold in used:
        held = folds == fold
        train = class_sample(X[~held], codes[~held])
        for method, order, d, error in error_rates(
            contest, train, X[held], codes[held], dimensions, rule
        ):
            errors.setdefault((method, order, d), []).append(error)
    for cell, own in errors.items():
        if len(own) == len(used):
            yield len(X), *cell, sum(own) / len(own)


def _deal_folds(codes: IntArray, rng: np.random.Generator) -> IntArray:
    """Deal each class into the folds, beginning with the first, as R's rsample does."""
    folds = np.empty_like(codes)
    for h in range(codes.max() + 1):
        rows = np.flatnonzero(codes == h)
        folds[rows] = rng.permutation(len(rows)) % N_FOLDS
    return folds
