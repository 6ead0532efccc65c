"""The papers' worked examples, on data sets from a folder that the user has filled.

They are the three-dimensional example, in which the last principal component is the best; Golub's
leukaemia data; Boston house values along one direction; and the bootstrap of SSDR on glioma data.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.errors import held_warnings
from ordsdr.estimators.methods.ssdr import SSDR
from ordsdr.studies.contest import PAPER_ORDERS, NormalRule, paper_methods
from ordsdr.studies.designs import DESIGNS
from ordsdr.studies.outcome import Figures, Outcome, Replication, SplitScores, beside_figures
from ordsdr.studies.runner import Row
from ordsdr.studies.tables import read_table

Folder: TypeAlias = str | PathLike[str]
Table: TypeAlias = tuple[FloatArray, NDArray[Any]]

# Rows and predictors of each prepared file.
_SHAPES = {
    "golub_train": (38, 7129),
    "golub_test": (34, 7129),
    "boston": (506, 13),
    "breast_cancer": (683, 9),
    "divorce": (170, 54),
    "crx": (653, 15),
    "yeast": (1479, 8),
    "glioma": (839, 23),
    "penguins": (344, 7),
}
_HELP = "The page 'Published results' of the documentation says how to obtain and prepare it."

_ROWS = 1000
# The paper's one draw, for each component in eigenvalue order.
_PUBLISHED_EXAMPLE = {
    "eigenvalue": (3.23, 2.06, 1.01),
    "T": (0.003, 1.36, 4.97),
    "error": (0.504, 0.256, 0.0045),
}
_FEWEST_TO_JUDGE = 10

# Half of the last printed digit.
_ROUNDING = 5e-5
_PUBLISHED_LEUKAEMIA: Figures = {
    ("SIR-II", "eigenvalue", 1, "LDA error"): (0.4118, _ROUNDING, ""),
    ("SIR-II", "eigenvalue", 1, "QDA error"): (0.4118, np.nan, "published for one of 7,092 ties"),
    ("SIR-II", "criterion", 1, "LDA error"): (0.1765, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "QDA error"): (0.1471, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "eigenvalue"): (1e-4, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "T"): (5.41, np.nan, "published with a ridge on all genes"),
}

_THEIRS = "on their split"
_TIES = "their slices part tied values"
_PUBLISHED_BOSTON: Figures = {
    ("SAVE", "eigenvalue", 1, f"MSE {_THEIRS}"): (59.91, np.nan, _TIES),
    ("SAVE", "criterion", 1, f"MSE {_THEIRS}"): (28.05, np.nan, _TIES),
    ("SAVE", "criterion", 1, f"eigen rank {_THEIRS}"): (4, 0, ""),
    ("SAVE", "criterion", 1, "eigen rank"): (4, 0, ""),
    ("PCA", "criterion", 1, "eigen rank"): (11, 0, ""),
}
_MOST_CRIME = 3.2

_AGE = 1
# A mutation may be absent from one class of a resample; noise keeps that class invertible.
_NOISE = 1e-6


def _find(folder: Folder, name: str) -> Path:
    """Return the path of a data set's file, plain or gzipped."""
    for suffix in (".csv", ".csv.gz"):
        if (path := Path(folder, name + suffix)).is_file():
            return path
    raise FileNotFoundError(f"There is no {name}.csv or {name}.csv.gz in {folder}. {_HELP}")


def load(folder: Folder, name: str) -> Table:
    """Return the predictors and the response, which is the last column, as the papers use them."""
    path = _find(folder, name)
    table = pd.read_csv(path)
    rows, predictors = _SHAPES[name]
    if table.shape != (rows, predictors + 1):
        raise ValueError(
            f"{path} has {len(table):,} rows and {table.shape[1]:,} columns, but the published "
            f"study has {rows:,} and {predictors + 1:,}. {_HELP}"
        )
    if name == "penguins":
        table = _coded_penguins(table)
    X = table.iloc[:, :-1]
    if len(text := X.select_dtypes(exclude="number").columns):
        raise ValueError(f"Column {text[0]!r} of {path} is not numeric. {_HELP}")
    if len(gaps := table.columns[table.isna().any()]):
        raise ValueError(f"Column {gaps[0]!r} of {path} has missing values. {_HELP}")
    return X.to_numpy(np.float64), table.iloc[:, -1].to_numpy()


def _coded_penguins(table: pd.DataFrame) -> pd.DataFrame:
    """Number the text columns. Two species live on one island each, so the island gets noise."""
    if not {"island", "sex", "year"} <= set(table.columns):
        raise ValueError(f"The penguins need the columns island, sex and year. {_HELP}")
    table = table.drop(columns="year").dropna()
    island, sex = (pd.factorize(table[name], sort=True)[0] + 1.0 for name in ("island", "sex"))
    return table.assign(island=np.random.default_rng(0).normal(island, 1e-5), sex=sex)


def example(run: Replication) -> Outcome:
    """Measure each component on its own; ``d`` is its place in eigenvalue order.

    The paper reports a single draw, which agrees if it lies within 3 standard deviations of ours.
    """
    scores = run.measure("example", _example_measures)
    sds = scores.groupby(["d", "measure"])["score"].std()
    caveat = "" if run.replicates >= _FEWEST_TO_JUDGE else "too few replicates to judge one draw"
    figures = {
        ("PCA", "eigenvalue", d, measure): (value, 3 * sds[d, measure], caveat)
        for measure, values in _PUBLISHED_EXAMPLE.items()
        for d, value in enumerate(values, 1)
    }
    view, _ = _draw(np.random.default_rng(run.random_state))
    return Outcome(beside_figures(scores, figures), scores, {"eigenvalue": view})


def _draw(rng: np.random.Generator) -> tuple[SplitScores, dict[str, np.ndarray]]:
    train, test = (DESIGNS["example"].sample(_ROWS, rng) for _ in range(2))
    model = paper_methods("PCA")["PCA"].fit(*train)
    by_t = model.reorder("t")
    measures = {"eigenvalue": model.eigenvalues_, "T": by_t.scores_[by_t.eigen_rank_.argsort()]}
    return SplitScores.of(model, 3, train, test), measures


def _example_measures(rng: np.random.Generator) -> Iterator[Row]:
    view, measures = _draw(rng)
    for j in range(3):
        rule = NormalRule(view.train[:, [j]], view.y_train, "lda")
        own = {measure: values[j] for measure, values in measures.items()}
        own["error"] = rule.errors(view.test[:, [j]], view.y_test, [1])[0]
        for measure, value in own.items():
            yield _ROWS, "PCA", "eigenvalue", j + 1, measure, value


def leukaemia(_: Replication, train: Table, test: Table) -> Outcome:
    """Fit the paper's SIR-II once, in the row space of the standardised genes."""
    with held_warnings():  # the paper does not shrink, so the fit is judged on the test rows
        paper = paper_methods("SIR-II")["SIR-II"].set_params(standardize=True).fit(*train)
    models = {"eigenvalue": paper, "criterion": paper.reorder("t")}
    views = {order: SplitScores.of(model, 2, train, test) for order, model in models.items()}
    fit, held = (paper.labels_.searchsorted(y) for _, y in (train, test))

    def measures(_: np.random.Generator) -> Iterator[Row]:
        by_t = models["criterion"]
        for order, view in views.items():
            cell, first = (len(fit), "SIR-II", order, 1), by_t.eigen_rank_ == view.eigen_rank[0]
            for rule in ("lda", "qda"):
                error = NormalRule(view.train, fit, rule).errors(view.test, held, [1])[0]
                yield *cell, f"{rule.upper()} error", error
            yield *cell, "eigenvalue", by_t.eigenvalues_[first].item()
            yield *cell, "T", by_t.scores_[first].item()

    scores = Replication(1, 0, 1).measure("leukaemia", measures)
    return Outcome(beside_figures(scores, _PUBLISHED_LEUKAEMIA), scores, views)


def boston(run: Replication, table: Table) -> Outcome:
    """Run SAVE on all tracts, as in the paper, and PCA on those of low crime, as in its script."""
    test = read_table("boston_test_rows")["row"].to_numpy() - 1
    views = _views("SAVE", table, np.setdiff1d(np.arange(len(table[1])), test), test)
    theirs = Replication(1, 0, 1).measure("boston", lambda _: _boston_measures("SAVE", views))
    theirs["measure"] += f" {_THEIRS}"
    random = run.measure("boston", partial(_random_split, table))
    scores = pd.concat([theirs, random], ignore_index=True)
    return Outcome(beside_figures(scores, _PUBLISHED_BOSTON), scores, views)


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
        train, test = np.split(rows, [len(rows) * 4 // 5])
        yield from _boston_measures(method, _views(method, table, train, test))


def _boston_measures(method: str, views: dict[str, SplitScores]) -> Iterator[Row]:
    for order, view in views.items():
        misses = fitted_curve(view, order, method)(view.test[:, 0]) - view.y_test
        cell = (len(view.train), method, order, 1)
        yield *cell, "MSE", np.mean(misses**2)
        if order == "criterion":
            yield *cell, "eigen rank", view.eigen_rank[0]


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
