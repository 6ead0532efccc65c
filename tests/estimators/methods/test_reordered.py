"""Ranking the outputs of other transformers, and scoring any directions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import FunctionTransformer

from ordsdr import SAVE, KernelSIR, OrderedPCA, Reordered, score_directions


@pytest.mark.parametrize("order", ["f", "welch", "bayes_error", "eigenvalue"])
def test_reordered_pca_is_ordered_pca(order):
    X, y = load_wine(return_X_y=True)
    ours, theirs = Reordered(PCA(svd_solver="full"), 3, order=order), OrderedPCA(3, order=order)
    assert_allclose(np.abs(ours.fit_transform(X, y)), np.abs(theirs.fit_transform(X, y)), atol=1e-7)
    assert_allclose(ours.scores_, theirs.scores_, rtol=1e-7)
    assert_array_equal(ours.eigen_rank_, theirs.eigen_rank_)


def test_auto_keeps_the_outputs_that_matter(rng):
    X = rng.normal(size=(600, 6)) * [32, 16, 8, 4, 2, 1]
    y = (X[:, [3, 5]] / [4, 1] + 0.7 * rng.normal(size=(600, 2)) > 0) @ [2, 1]
    weights = rng.integers(0, 3, 600)
    model = Reordered(PCA(), "auto", weighting="counts")
    model.fit(pd.DataFrame(X), pd.Series(y), weights)
    assert sorted(model.eigen_rank_[: model.n_components_]) == [4, 6]
    repeated = Reordered(PCA(), "auto").fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(model.cv_results_["log_loss"], repeated.cv_results_["log_loss"], rtol=1e-4)


@pytest.mark.parametrize(
    "model",
    [Reordered(LinearDiscriminantAnalysis(), "auto"), KernelSIR("auto", ridge=1e-6)],
    ids=str,
)
def test_auto_refits_in_each_fold_and_so_is_not_fooled_by_an_overfit(model, rng):
    X, y = rng.normal(size=(100, 70)), np.arange(100) % 2
    with pytest.warns(UserWarning, match="likely noise"):
        model.fit(X, y)
    assert model.scores_[0] > 1


def test_auto_holds_groups_out_together(rng):
    groups = np.arange(200) % 20
    X = rng.normal(size=(20, 30))[groups] + 0.01 * rng.normal(size=(200, 30))
    model = Reordered(PCA(12, svd_solver="full"), "auto")
    assert "chosen" in model.fit(X, groups % 2).summary().attrs["dimension"]
    with pytest.warns(UserWarning, match="likely noise"):
        model.fit(X, groups % 2, groups=groups)


def test_auto_takes_whatever_the_transformer_takes(rng):
    y = np.arange(120) % 2
    words = rng.choice(["red", "green", "blue", "grey", "pink"], size=(120, 9))
    texts = [" ".join([*row, "good" * label]) for row, label in zip(words, y, strict=True)]
    model = Reordered(CountVectorizer(), "auto").fit(texts, y)
    assert_array_equal(model.transform(["good", "red"]), [[1], [0]])


def test_auto_refuses_a_precomputed_kernel(rng):
    X = rng.normal(size=(40, 3))
    with pytest.raises(ValueError, match="precomputed"):
        Reordered(KernelPCA(kernel="precomputed"), "auto").fit(X @ X.T, X[:, 0])


def test_rounding_error_comes_last_but_a_tiny_column_does_not(rng):
    X, y = rng.normal(size=(100, 3)), np.arange(100) % 2
    model = Reordered(PCA(svd_solver="full")).fit(np.c_[X, X[:, 0] - X[:, 1]], y)
    assert (model.eigen_rank_[-1], model.scores_[-1]) == (4, 0)
    X[:, 2] += 5 * y
    assert Reordered(FunctionTransformer()).fit(X * [1e8, 1, 1e-8], y).eigen_rank_[0] == 3


def test_scores_of_the_axes_are_the_textbook_statistics(rng):
    X, y = rng.normal(size=(90, 3)), np.arange(90) % 3 == 0
    X[y] = 2 * X[y] + 1
    welch = stats.ttest_ind(X[y], X[~y], equal_var=False).statistic
    assert_allclose(score_directions(X, y, 7 * np.eye(3), order="welch"), np.abs(welch))
    pooled = np.sqrt((X[y].var(axis=0, ddof=1) + 2 * X[~y].var(axis=0, ddof=1)) / 3)
    gaps = np.abs(X[y].mean(axis=0) - X[~y].mean(axis=0))
    assert_allclose(score_directions(X + 1e6, y, np.eye(3), order="t"), gaps / pooled)


@pytest.mark.parametrize("order", ["auto", "welch", "bayes_error"])
def test_scoring_a_models_directions_gives_its_scores(order, rng):
    X, weights = rng.normal(size=(200, 4)), rng.random(200)
    y = X[:, 0] + X[:, 1] ** 2
    model = SAVE(order=order).fit(X, y, weights)
    assert_allclose(
        score_directions(X, y, model.directions_, order, sample_weight=weights), model.scores_
    )


@pytest.mark.parametrize("directions", [np.eye(3)[:, :2], [[1, np.nan, 0]]])
def test_unusable_directions_are_refused(directions, rng):
    with pytest.raises(ValueError, match="X has 3 columns"):
        score_directions(rng.normal(size=(30, 3)), np.arange(30) % 2, directions)
