from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ordsdr import DR, SAVE, SIR, SSDR, OrderedPCA, Reordered
from ordsdr.core import parallel
from ordsdr.errors import FitWarning, warn
from ordsdr.studies import DESIGNS, beside_published, cross_validate, simulate, summarize
from ordsdr.studies.contest import NormalRule

SMALL = replace(DESIGNS["config2"], name="small", rows=300, sizes=(40,), dimensions=(1, 3))


def scores_of(table, method):
    return table.loc[table["method"] == method, "score"].to_numpy()


@pytest.mark.parametrize("rule", ["lda", "qda"])
def test_the_rule_for_each_dimension_is_the_textbook_one(rule, rng):
    X, y = SMALL.sample(400, rng)
    train = np.flatnonzero(rng.random(len(y)) < 0.05 * (1 + y))
    errors = NormalRule(X[train], y[train], rule).errors(X, y, [1, 4, 10])
    for d, error in zip([1, 4, 10], errors, strict=True):
        groups = [X[train][y[train] == h, :d] for h in range(3)]
        pooled = sum((len(G) - 1) * np.cov(G.T) for G in groups) / (len(train) - 3)
        spreads = [pooled if rule == "lda" else np.cov(G.T) for G in groups]
        logs = [
            np.log(len(G)) + multivariate_normal(G.mean(axis=0), spread).logpdf(X[:, :d])
            for G, spread in zip(groups, spreads, strict=True)
        ]
        assert error == np.mean(np.argmax(logs, axis=0) != y)


@pytest.mark.parametrize("design", [SMALL, replace(DESIGNS["D2"], sizes=(300,))])
def test_shared_moments_give_the_scores_of_separate_fits(design):
    class Separate(DR):
        pass

    methods = {"first": SIR(), "shared": DR(), "separate": Separate()}
    table = simulate(design, methods, ["eigenvalue", "f"], replicates=2)
    assert_allclose(scores_of(table, "shared"), scores_of(table, "separate"), atol=1e-10)


def test_workers_do_not_change_the_scores_but_the_seed_does(monkeypatch):
    monkeypatch.setitem(parallel._WORTH_SHARING, "processes", 0)
    one, other = (simulate(SMALL, SAVE(), replicates=4, n_jobs=1, random_state=s) for s in (0, 1))
    with parallel_config("loky"):
        two = simulate(SMALL, SAVE(), replicates=4, n_jobs=2)
    assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)
    assert one.groupby(["method", "d"])["score"].nunique().min() > 1


def test_foreign_transformers_and_classifiers_are_scored_on_the_same_draws():
    methods = {
        "ours": OrderedPCA(),
        "wrapped": Reordered(PCA()),
        "plain": make_pipeline(PCA()),
        "classifier": LinearDiscriminantAnalysis(),
    }
    table = simulate(replace(SMALL, rule="lda"), methods, ["eigenvalue", "f"], replicates=2)
    by_eigenvalue = table[table["order"] == "eigenvalue"]
    assert_allclose(scores_of(table, "wrapped"), scores_of(table, "ours"))
    assert_allclose(scores_of(table, "plain"), scores_of(by_eigenvalue, "ours"))
    assert_allclose(scores_of(table, "classifier"), scores_of(table, "none"))


def test_a_criterion_of_ones_own_is_named_and_applied():
    def between_over_within(projected):
        return projected.between / projected.within

    table = simulate(SMALL, SAVE(), ["f", between_over_within], replicates=2).set_index("order")
    assert_allclose(table.loc["between_over_within", "score"], table.loc["f", "score"])


def test_a_method_with_few_directions_is_scored_on_those_it_has():
    table = simulate("Q2", SIR(), sizes=[30], replicates=1)
    assert table[["method", "d"]].to_numpy().tolist() == [["SIR", 1]]  # QDA lacks rows for all 50


def test_a_warning_in_every_replicate_is_given_once():
    def noisy(X):
        warn(FitWarning("careful"))
        return X

    with pytest.warns(UserWarning, match="careful") as caught:
        simulate(SMALL, FunctionTransformer(noisy), replicates=3)
    assert len(caught) == 1


def test_cross_validation_of_shuffled_labels_is_at_chance(rng):
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    table = cross_validate(X, y, SIR(), dimensions=[1], rule="lda", replicates=3)
    assert 0.33 < table["score"].mean() < 0.67


def test_a_classifier_that_chooses_its_own_dimension_stays_one_cell():
    class Fickle(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            self.n_components_ = len(y) % 2 + 1
            return super().fit(X, y)

    table = summarize(cross_validate(*load_wine(return_X_y=True), Fickle(), replicates=2))
    assert table.loc[table["method"] == "Fickle", "replicates"].tolist() == [2]


def test_all_directions_of_any_method_give_the_error_of_all_columns():
    table = cross_validate(*load_wine(return_X_y=True), replicates=2)
    assert (table[table["d"] == 13].groupby("replicate")["score"].nunique() == 1).all()
    assert len(summarize(table)) == 4 * 2 * 13 + 1


@pytest.mark.parametrize(
    ("cell", "published", "tolerance"),
    [
        (("Q1", 100, "SSDR", "criterion", 2), 0.0306, 0.005 + (0.0391 - 0.0231) / 2),
        (("Q1", 100, "SSDR", "welch", 2), 0.0306, 0.005 + (0.0391 - 0.0231) / 2),
        (("config1", 60, "mry", "eigenvalue", 1), 0.06154, 5 * 0.00369 * (1 + 0.001) ** 0.5),
    ],
)
def test_a_cell_agrees_only_within_its_papers_tolerance(cell, published, tolerance):
    columns = ["study", "n", "method", "order", "d", "replicate", "score"]
    rows = [(*cell, 0, published + k * tolerance) for k in (-1.01, -0.99, 0.99, 1.01)]
    verdicts = [beside_published(pd.DataFrame([row], columns=columns)).verdict[0] for row in rows]
    assert verdicts == ["differ", "agree", "agree", "differ"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate("Q9"), "design='Q9' is not known"),
        (lambda: simulate("Q1", SAVE), "Give an estimator"),
        (lambda: simulate("Q1", [SAVE(), SAVE()]), "same name"),
        (lambda: simulate("Q1", SAVE(), "best"), "order='best'"),
        (lambda: simulate("Q1", sizes=[5000]), "below the design's 5,000"),
        (lambda: simulate("Q1", replicates=0), "replicates=0"),
        (lambda: simulate("D1", KernelPCA(), replicates=1), "no components_"),
        (lambda: simulate("config1", SSDR(precision="haff")), "needs 13 rows"),
        (lambda: cross_validate(np.eye(12), [0] * 10 + [1] * 2), "Class 1 has 2 of the 3"),
        (lambda: cross_validate(np.eye(12), [0, 1]), "12 rows and y has 2"),
    ],
)
def test_a_study_that_cannot_run_is_refused_with_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
