"""The bootstrap of SSDR on the glioma data: T for each direction, and the error by dimension."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.estimators.methods.quadratic.ssdr import SSDR
from ordsdr.studies.comparison import beside_figures
from ordsdr.studies.datasets import Table
from ordsdr.studies.methods import paper_methods
from ordsdr.studies.outcome import Outcome, Replication
from ordsdr.studies.runner import Row
from ordsdr.studies.scoring import NormalRule

_AGE = 1
# A mutation may be absent from one class of a resample; noise keeps that class invertible.
_NOISE = 1e-6


def glioma(run: Replication, table: Table) -> Outcome:
    """Rank the directions by their median T over resamples, then score QDA on further ones.

    Errors are those on the rows that were fitted, as in the paper. For the measure T, ``d`` is a
    direction's place in eigenvalue order.
    """
    X, codes = table[0], pd.factorize(table[1])[0]
    criteria = run.measure("glioma", partial(_criteria, X, codes))
    best_first = np.argsort(-criteria.groupby("d")["score"].median().to_numpy())
    later = replace(run, random_state=None if run.random_state is None else run.random_state + 1)
    errors = later.measure("glioma", partial(_errors, X, codes, best_first))
    scores = pd.concat([criteria, errors], ignore_index=True)
    return Outcome(beside_figures(scores, {}), scores)


def _refit(
    X: FloatArray, codes: IntArray, rng: np.random.Generator
) -> tuple[SSDR, FloatArray, IntArray]:
    rows = rng.integers(len(X), size=len(X))
    drawn = rng.normal(X[rows], _NOISE * (np.arange(X.shape[1]) != _AGE))
    return paper_methods("SSDR")["SSDR"].fit(drawn, codes[rows]), drawn, codes[rows]


def _criteria(X: FloatArray, codes: IntArray, rng: np.random.Generator) -> Iterator[Row]:
    model = _refit(X, codes, rng)[0].reorder("t")
    for place, score in sorted(zip(model.eigen_rank_, model.scores_, strict=True)):
        yield len(X), "SSDR", "eigenvalue", place, "T", score


def _errors(
    X: FloatArray, codes: IntArray, best_first: IntArray, rng: np.random.Generator
) -> Iterator[Row]:
    model, drawn, y = _refit(X, codes, rng)
    scores = model.transform(drawn)
    for order, ranked in (("eigenvalue", scores), ("criterion", scores[:, best_first])):
        rule = NormalRule(ranked, y, "qda")
        for d, error in enumerate(rule.errors(ranked, y, range(1, rule.dimension + 1)), 1):
            yield len(X), "SSDR", order, d, "error", error
