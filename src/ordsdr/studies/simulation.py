"""Score any methods on independent replicates of a design."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ordsdr.core.data.sample import Sample
from ordsdr.estimators.validation.parameters import check_choice, is_count
from ordsdr.studies.catalogue import DESIGNS
from ordsdr.studies.contest import Contest, Methods, Orders, class_sample
from ordsdr.studies.designs import ClassDesign, Design
from ordsdr.studies.methods import contest_for, paper_methods
from ordsdr.studies.runner import Row, run_replicates
from ordsdr.studies.scoring import distances, error_rates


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
    if (
        np.ndim(sizes) != 1
        or not len(sizes)
        or not all(is_count(n, 2) and n < limit for n in sizes)
    ):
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
