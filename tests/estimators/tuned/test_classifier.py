"""The classifier nears the Bayes rule, is calibrated, and claims nothing from noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.special import expit
from scipy.stats import norm
from sklearn.datasets import load_wine, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ordsdr import DR, SAVE, SDR, SIR, SIR2, SDRClassifier, ShiftWarning, subspace_distance


def shifted(rng, n, p, gap=2.0, share=0.5):
    y = (rng.random(n) < share).astype(int)
    X = rng.normal(size=(n, p))
    X[:, 0] += gap * (y - 0.5)
    return X, y


def test_probabilities_match_the_true_posterior(rng):
    model = SDRClassifier().fit(*shifted(rng, 4000, 6, share=0.2))
    X, _ = shifted(rng, 2000, 6, share=0.2)
    truth = expit(2.0 * X[:, 0] + np.log(0.2 / 0.8))

    assert model.n_components_ == 1
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.015


@pytest.mark.parametrize("priors", [[0.5, 0.5], {1: 3, 0: 3}, pd.Series({1: 0.5, 0: 0.5})])
def test_priors_move_the_posterior_as_bayes_rule_does(priors, rng):
    model = SDRClassifier(priors=priors).fit(*shifted(rng, 3000, 3, share=0.15))
    X, _ = shifted(rng, 1000, 3)
    assert np.abs(model.predict_proba(X)[:, 1] - expit(2.0 * X[:, 0])).mean() < 0.025


def test_balanced_priors_are_equal_ones(rng):
    X, y = shifted(rng, 200, 3, share=0.15)
    balanced, equal = (SDRClassifier(priors=own, cv=2).fit(X, y) for own in ("balanced", [1, 1]))
    assert_array_equal(balanced.predict_proba(X), equal.predict_proba(X))


def test_as_many_mortgages_are_expected_to_be_denied_as_were(shared):
    X = pd.read_csv(shared / "data" / "tables" / "hmda.csv.gz")
    y = X.pop("deny")
    assert SDRClassifier().fit(X, y).predict_proba(X)[:, 1].sum() == pytest.approx(285, abs=10)


def test_the_reported_error_is_near_the_bayes_error(rng):
    model = SDRClassifier().fit(*shifted(rng, 30_000, 4))
    assert model.cv_error_ == pytest.approx(norm.cdf(-1), abs=0.02)


def test_screening_finds_one_column_among_many(rng):
    model = SDRClassifier().fit(*shifted(rng, 100, 1000, gap=2.5))
    assert 1 - model.score(*shifted(rng, 2000, 1000, gap=2.5)) < norm.cdf(-1.25) + 0.03


def test_a_small_class_is_not_swamped_in_wide_data(rng):
    y = (np.arange(1060) % 4 == 0).astype(int)
    X = rng.normal(size=(1060, 1000)) + np.outer(y, 0.3 * (np.arange(1000) < 400))
    predicted = SDRClassifier().fit(X[:60], y[:60]).predict(X[60:])
    assert predicted[y[60:] == 1].mean() > 0.75


def test_a_difference_in_spread_alone_is_found_in_wide_data(rng):
    y = np.arange(2120) % 2
    X = rng.normal(size=(2120, 300))
    X[:, 17] *= 1 + 5 * y
    assert SDRClassifier().fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.78


def test_curved_classes_among_noise_are_told_apart_in_their_plane(rng):
    plane, y = make_moons(2000, noise=0.12, random_state=0)
    X = np.column_stack([plane, rng.normal(size=(2000, 6))])
    model = SDRClassifier().fit(X[:600], y[:600])
    plane_only = SDR().fit(X[:600], y[:600])

    assert subspace_distance(plane_only.components_, np.eye(8)[:2]) < 0.05
    assert plane_only.score(X[600:], y[600:]) > 0.98
    assert model.score(X[600:], y[600:]) > 0.98


def test_means_on_a_line_need_one_direction(rng):
    y = np.arange(1200) % 4
    X = rng.normal(size=(1200, 6)) + np.outer(y, [1, 1, 0, 0, 0, 0])
    assert SDRClassifier().fit(X, y).n_components_ == 1


def test_shuffled_labels_on_wide_data_stay_at_chance(rng):
    X, new = rng.normal(size=(2, 60, 1500))
    models = [SDRClassifier().fit(X, rng.permutation(60) % 2) for _ in range(8)]

    assert np.mean([model.cv_results_["error"].min() for model in models]) < 0.42
    assert np.mean([model.cv_error_ for model in models]) > 0.47
    assert np.mean([np.abs(model.predict_proba(new) - 0.5).mean() for model in models]) < 0.03
    assert "none found" in repr(models[0].summary())


def test_shuffled_labels_of_unequal_classes_are_predicted_by_their_shares(rng):
    X, new = rng.normal(size=(2, 72, 2000)) + 0.3 * rng.normal(size=(2, 72, 5)) @ rng.normal(
        size=(5, 2000)
    )
    models = [SDRClassifier().fit(X, rng.permutation(72) < 25) for _ in range(4)]
    assert max(np.abs(own.predict_proba(new) - own.priors_).mean() for own in models) < 0.03


def test_shuffled_labels_of_four_classes_are_predicted_by_their_shares():
    """A nearly unpenalised rule has huge outputs here, which its scale of 0 must silence."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), [23, 20, 12, 8])
    for _ in range(12):
        common = rng.normal(size=(2, 63, 5)) @ rng.normal(size=(5, 2000))
        X, new = rng.normal(size=(2, 63, 2000)) + 0.3 * common
        model = SDRClassifier().fit(X, rng.permutation(y))
        assert np.abs(model.predict_proba(new) - model.priors_).mean() < 0.1


def test_fixed_settings_give_classical_lda():
    X, y = load_wine(return_X_y=True)
    model = SDRClassifier(2, screening=None, shrinkage=0, kernel="sir", rule="lda").fit(X, y)
    lda = LinearDiscriminantAnalysis().fit(X, y)

    assert len(model.cv_results_) == 1
    assert subspace_distance(model.components_, lda.scalings_.T) < 1e-6
    assert_array_equal(model.predict(X), lda.predict(X))


@pytest.mark.parametrize("p", [8, 40, 100])
@pytest.mark.parametrize("order", ["auto", "bayes_error"])
@pytest.mark.parametrize(
    ("kernel", "Method"), [("dr", DR), ("save", SAVE), ("sir2", SIR2), ("sir", SIR)]
)
def test_a_fixed_kernel_and_order_give_that_method_s_directions(kernel, Method, order, p, rng):
    fixed = {"screening": None, "kernel": kernel, "order": [order], "rule": "lda", "cv": 2}
    for _ in range(3):
        y = np.arange(60) % 4
        X = rng.normal(size=(60, p)) + np.eye(p)[y]
        model = SDRClassifier(3, shrinkage=0.5, **fixed).fit(X, y)
        named = Method(3, shrinkage=0.5, order=order).fit(X, y)
        assert_allclose(model.components_, named.components_, atol=1e-6)


@pytest.mark.parametrize("shape", [(150, 8), (40, 120)])
@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("screening", 3, {3}),
        ("shrinkage", [0.0, 1.0], {0.0, 1.0}),
        ("kernel", "save", {"save"}),
        ("kernel", "sir", {"sir"}),
        ("order", "welch", {"welch"}),
        ("order", lambda seen: seen.between, {"custom"}),
        ("rule", "qda", {"qda"}),
        ("rule", 0.3, {"blend"}),
        ("rule", ["lda", "spline"], {"lda", "spline"}),
    ],
)
def test_the_search_keeps_to_what_is_fixed(name, value, allowed, shape, rng):
    results = SDRClassifier(cv=2, **{name: value}).fit(*shifted(rng, *shape)).cv_results_
    assert set(results[name]) == allowed


def test_a_column_that_is_constant_within_classes_decides(rng):
    y = np.arange(90) % 3
    X = np.column_stack([rng.normal(size=(90, 4)), y])
    model = SDRClassifier().fit(X, y)

    assert np.abs(model.components_[0] * model.scale_).argmax() == 4
    assert model.score(np.column_stack([rng.normal(size=(90, 4)), y]), y) == 1


@pytest.mark.parametrize("p", [4, 200])
def test_a_class_of_one_row_gives_finite_probabilities(p, rng):
    X, y = shifted(rng, 60, p, gap=6.0)
    labels = np.array(["a", "b", "lone"])[np.r_[2, y[1:]]]
    model = SDRClassifier(prepare=None).fit(X, labels)

    with pytest.warns(ShiftWarning):
        assert_allclose(model.predict_proba(1e12 * X).sum(axis=1), 1)
    assert model.score(X, labels) > 0.95
    assert model.cv_error_ >= 1 / 60  # no fold can learn the lone row's class


def test_a_table_of_counts_is_learnt_from_its_cells():
    X, y = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1])
    model = SDRClassifier(weighting="counts").fit(X, y, [400, 100, 150, 350])
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.2, 0.7], atol=0.03)


def test_classes_with_equal_means_are_told_apart_by_spread(rng):
    half = rng.normal(size=(400, 3))
    y = np.tile(np.arange(400) % 2, 2)
    X = np.vstack([half, -half]) * np.where(y[:, None], [4, 1, 1], 1)
    assert subspace_distance(SDRClassifier().fit(X, y).components_, [[1, 0, 0]]) < 0.15


@pytest.mark.filterwarnings("ignore::ordsdr.errors.GrossCellWarning")
def test_leukaemia_beats_the_published_five_errors(leukaemia):
    X, y, X_test, y_test = leukaemia
    assert (SDRClassifier().fit(X, y).predict(X_test) != y_test).sum() < 5


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"screening": 0.5}, "screening=0.5"),
        ({"shrinkage": 2}, "shrinkage=2"),
        ({"kernel": "pca"}, "kernel='pca'"),
        ({"order": "best"}, "order='best'"),
        ({"rule": "knn"}, "rule='knn'"),
        ({"rule": []}, "empty list"),
        ({"priors": [1.0]}, "each of the 2 classes"),
        ({"priors": {0: 1, 5: 1}}, "each of the 2 classes"),
        ({"kernel": "sir", "n_components": 2}, "n_components=2"),
    ],
)
def test_bad_settings_are_named(params, message, rng):
    with pytest.raises(ValueError, match=message):
        SDRClassifier(**params).fit(*shifted(rng, 50, 3))


def test_a_column_that_is_constant_within_classes_does_not_hide_the_others(rng):
    y = np.arange(1200) % 6
    X = rng.normal(size=(1200, 6)) + 5 * np.eye(6)[y]
    X = np.column_stack([X, y < 3]) @ block_diag(np.eye(6) + 0.9, 1)
    model = SDRClassifier(cv=2).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.99


@pytest.mark.parametrize(("n_active", "gap", "widest"), [(3, 1.5, 300), (1500, 0.25, 1500)])
def test_costly_screens_are_tried_unless_more_columns_already_hurt(
    n_active, gap, widest, rng, monkeypatch
):
    monkeypatch.setattr("ordsdr.core.search.constants.CHEAP_RIDGE", 1e7)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 1500)) + gap * np.outer(y, np.arange(1500) < n_active)
    model = SDRClassifier(1, prepare=None).fit(X, y)
    assert model.cv_results_["screening"].max() == widest
    assert model.cv_error_ < 0.15
