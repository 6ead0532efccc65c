"""Boston house values along one direction, on the paper's 80/20 split and on random ones."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from ordsdr.core.data.arrays import IntArray
from ordsdr.studies.comparison import Figures, beside_figures
from ordsdr.studies.datasets import Table
from ordsdr.studies.methods import PAPER_ORDERS, paper_methods
from ordsdr.studies.outcome import Outcome, Replication, SplitScores
from ordsdr.studies.runner import Row
from ordsdr.studies.tables import read_table

_THEIRS = "on their split"
_TIES = "their slices part tied values"
_PUBLISHED: Figures = {
    ("SAVE", "eigenvalue", 1, f"MSE {_THEIRS}"): (59.91, np.nan, _TIES),
    ("SAVE", "criterion", 1, f"MSE {_THEIRS}"): (28.05, np.nan, _TIES),
    ("SAVE", "criterion", 1, f"eigen rank {_THEIRS}"): (4, 0, ""),
    ("SAVE", "criterion", 1, "eigen rank"): (4, 0, ""),
    ("PCA", "criterion", 1, "eigen rank"): (11, 0, ""),
}
_MOST_CRIME = 3.2


def boston(run: Replication, table: Table) -> Outcome:
    """Run SAVE on all tracts, as in the paper, and PCA on those of low crime, as in its script."""
    test = read_table("boston_test_rows")["row"].to_numpy() - 1
    views = _views("SAVE", table, np.setdiff1d(np.arange(len(table[1])), test), test)
    theirs = Replication(1, 0, 1).measure("boston", lambda _: _measures("SAVE", views))
    theirs["measure"] += f" {_THEIRS}"
    random = run.measure("boston", partial(_random_split, table))
    scores = pd.concat([theirs, random], ignore_index=True)
    return Outcome(beside_figures(scores, _PUBLISHED), scores, views)


def fitted_curve(view: SplitScores, order: str, method: str = "SAVE") -> Polynomial:
    """Fit the paper's model of the price: a quadratic for SAVE by criterion, otherwise a line."""
    degree = 2 if (method, order) == ("SAVE", "criterion") else 1
    return Polynomial.fit(view.train[:, 0], view.y_train, degree)


def _views(method: str, table: Table, *parts: IntArray) -> dict[str, SplitScores]:
    train, test = ((table[0][rows], table[1][rows]) for rows in parts)
    model = paper_methods(method)[method].set_params(response="continuous").fit(*train)
    return {
        name: SplitScores.of(model.reorder(o), 1, train, test) for name, o in PAPER_ORDERS.items()
    }


def _random_split(table: Table, rng: np.random.Generator) -> Iterator[Row]:
    crime = table[0][:, 0]
    for method, most in (("SAVE", np.inf), ("PCA", _MOST_CRIME)):
        rows = rng.permutation(np.flatnonzero(crime < most))
        yield from _measures(method, _views(method, table, *np.split(rows, [len(rows) * 4 // 5])))


def _measures(method: str, views: dict[str, SplitScores]) -> Iterator[Row]:
    for order, view in views.items():
        misses = fitted_curve(view, order, method)(view.test[:, 0]) - view.y_test
        cell = (len(view.train), method, order, 1)
        yield *cell, "MSE", np.mean(misses**2)
        if order == "criterion":
            yield *cell, "eigen rank", view.eigen_rank[0]
