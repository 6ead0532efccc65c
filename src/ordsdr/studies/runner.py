"""Score any methods on replicates of a design, or on repeated folds of a data set, on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.parallel import seeded_map
from ordsdr.errors import held_warnings, warn
from ordsdr.estimators.validation.features import check_rows
from ordsdr.estimators.validation.parameters import check_choice, check_count, is_count
from ordsdr.studies.contest import (
    Contest,
    Methods,
    Orders,
    class_sample,
    contest_for,
    distances,
    error_rates,
    paper_methods,
)
from ordsdr.studies.designs import DESIGNS, ClassDesign, Design
from ordsdr.studies.population import Rule

CELL = ["study", "n", "method", "order", "d"]

Row: TypeAlias = tuple[Any, ...]
"""What names a cell within its study, followed by one score."""

Replicate: TypeAlias = Callable[[np.random.Generator], Iterable[Row]]

N_FOLDS = 10


def run_replicates(
    study: str,
    replicate: Replicate,
    count: int,
    random_state: int | None,
    n_jobs: int | None,
    cell: Sequence[str] = CELL,
) -> pd.DataFrame:
    """Tabulate ``count`` replicates, and give each distinct warning of our methods once."""
    check_count("replicates", count)
    task = partial(_recorded, replicate)
    outcomes = seeded_map(task, count, random_state=random_state, n_jobs=n_jobs, title=study)
    for warning in {str(warning): warning for _, held in outcomes for warning in held}.values():
        warn(warning, stacklevel=3)
    rows = [(study, *row[:-1], k, row[-1]) for k, (own, _) in enumerate(outcomes) for row in own]
    return pd.DataFrame(rows, columns=[*cell, "replicate", "score"])


def _recorded(
    replicate: Replicate, _: int, rng: np.random.Generator
) -> tuple[list[Row], list[Warning]]:
    with held_warnings() as held:
        return list(replicate(rng)), held


def simulate(
    design: str | Design,
    methods: Methods | None = None,
    orders: Orders | None = None,
    *,
    sizes: Sequence[int] | None = None,
    replicates: int = 100,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Score methods on independent replicates of a design.

    A replicate is one draw, whose first rows train every method at every size. Moment-based
    methods share one pass over them, and each fit serves all the orders.

    Parameters
    ----------
    design : str, ClassDesign or RegressionDesign
        A key of :data:`DESIGNS`, or a design of your own.
    methods : estimator, list or dict of estimators by name, optional
        Any scikit-learn transformers; on classes, also classifiers, which are scored by their own
        predictions. By default the methods that the paper runs on this design, in its orders.
        The design, not ``n_components``, says how many directions are scored; a method that is
        fitted for one dimension at a time is fitted for the largest.
    orders : order, list or dict of orders by name, optional
        Values of the ``order`` parameter, for every method that has ``reorder``. By default each
        keeps its own.
    sizes : sequence of int, optional
        Training rows (a class), in place of the design's.
    replicates : int, default=100
        The papers use 1,000.
    random_state : int or None, default=0
        The same seed gives the same draws for any methods, and the same scores for any ``n_jobs``.
    n_jobs : int or None, default=-1
        Workers, as in joblib: -1 is every core.

    Returns
    -------
    DataFrame
        One row a score: ``study``, ``n``, ``method``, ``order``, ``d``, ``replicate`` and
        ``score``, which is a test error for classes and a subspace distance otherwise. Method
        ``"none"`` is the design's rule on all the columns; for a classifier too, ``d`` is the
        number of columns.

    Examples
    --------
    >>> from ordsdr import DR
    >>> from ordsdr.studies import simulate
    >>> scores = simulate("L2", DR(), ["eigenvalue", "f"], sizes=[100], replicates=3)
    >>> scores.groupby(["method", "order"]).size().tolist()
    [3, 3, 3]
    """
    if isinstance(design, str):
        check_choice("design", design, tuple(DESIGNS))
        design = DESIGNS[design]
    sizes = design.sizes if sizes is None else sizes
    limit = design.rows if isinstance(design, ClassDesign) else np.inf
    is_list = np.ndim(sizes) == 1 and len(sizes) > 0
    if not (is_list and all(is_count(n, 2) and n < limit for n in sizes)):
        below = f" and below the design's {limit:,} rows a class" if limit < np.inf else ""
        raise ValueError(f"sizes={sizes!r} must list whole numbers, each above 1{below}.")
    contest = contest_for(design.name, methods, orders, paper_methods())
    replicate = partial(_simulated, design, contest, sizes)
    return run_replicates(design.name, replicate, replicates, random_state, n_jobs)


def _simulated(
    design: Design, contest: Contest, sizes: Sequence[int], rng: np.random.Generator
) -> Iterator[Row]:
    if isinstance(design, ClassDesign):
        X, codes = design.sample(design.rows, rng)
        for n in sizes:
            cut = n * len(design.population.priors)
            train, test = class_sample(X[:cut], codes[:cut]), (X[cut:], codes[cut:])
            for score in error_rates(contest, train, *test, design.dimensions, design.rule):
                yield n, *score
    else:
        X, y = design.sample(max(*sizes, *design.sizes), rng)
        for n in sizes:
            for score in distances(contest, Sample(X[:n], y[:n]), design.directions):
                yield n, *score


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
        scores = error_rates(contest, train, X[held], codes[held], dimensions, rule)
        for method, order, d, error in scores:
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
