"""Directions bend only where that pays, and still speak of the user's columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ordsdr import SDR, SDRClassifier, load, save
from ordsdr.core.data.ramps import Ramps
from ordsdr.evaluation.loadings import ColumnWeights


def additive(n, seed):
    """No straight direction keeps these four shapes."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 5)), columns=["wave", "step", "bowl", "day", "idle"])
    X["site"] = rng.choice(["a", "b", "c"], n)
    y = (
        np.sin(2 * X["wave"])
        + (X["step"] > 0.5)
        + X["bowl"] ** 2 / 2
        + X["day"]
        + (X["site"] == "a")
    )
    return X, y + 0.2 * rng.normal(size=n)


@pytest.fixture(scope="module")
def bent():
    return SDR(1, cv=2).fit(*additive(600, 0))


def test_one_direction_keeps_an_additive_truth_only_if_it_may_bend(bent):
    new = additive(1000, 1)
    assert bent.score(*new) > 0.93
    assert SDR(1, splines=False, cv=2).fit(*additive(600, 0)).score(*new) < 0.75


def test_the_scores_are_a_weighted_sum_of_the_prepared_columns(bent):
    X = additive(600, 0)[0]
    prepared = bent.prepare_.transform(X)
    assert prepared.shape[1] == len(bent.prepare_.get_feature_names_out()) > 20
    assert_allclose(bent.mean_, prepared.mean(axis=0), atol=1e-10)
    assert_allclose(bent.transform(X), (prepared - bent.mean_) @ bent.components_.T, atol=1e-10)


def test_a_column_s_loading_is_the_spread_of_its_curve(bent):
    columns = ColumnWeights.of(bent)
    parts = bent.prepare_.transform(additive(600, 0)[0]) * bent.components_
    spreads = np.array([parts[:, bent.prepare_.sources_ == j].sum(axis=1).std() for j in range(5)])

    assert columns.features[:5].tolist() == ["wave", "step", "bowl", "day", "idle"]
    assert len(columns.features) == 8
    assert_allclose(
        np.abs(columns.weights[0, :5] / columns.weights[0, 3]), spreads / spreads[3], atol=0.01
    )
    assert bent.feature_importances_.argmin() == 4


def test_past_the_knots_a_trend_runs_on_and_a_bowl_stays_level(bent):
    row = additive(1, 2)[0].iloc[[0, 0, 0]]
    along_day, along_bowl = (
        bent.predict(row.assign(**{name: [2.5, 3.5, 4.5]})) for name in ("day", "bowl")
    )
    assert_allclose(np.diff(along_day), 1, rtol=0.4)
    assert_allclose(np.diff(along_bowl), 0, atol=1e-9)


def test_a_saved_model_predicts_the_same_and_no_knot_is_a_row_s_value(bent, tmp_path):
    X = additive(600, 0)[0]
    save(bent, tmp_path / "model")
    loaded = load(tmp_path / "model")
    ramps = loaded.prepare_.preparation_.ramps

    assert_array_equal(loaded.predict(X), bent.predict(X))
    assert not np.isin([ramps.lower, ramps.upper], X.iloc[:, :5]).any()


def test_a_knot_among_tied_values_is_that_value():
    ramps = Ramps.spanning(np.repeat([0.1, 0.7, 2.3], 40)[:, None], 4)
    assert [ramps.lower.tolist(), ramps.upper.tolist()] == [[0.1, 0.7], [0.7, 2.3]]


def test_a_linear_truth_bends_only_on_request(rng):
    X = rng.normal(size=(300, 4))
    y = X @ [1, 2, 0, -1] + rng.normal(size=300)
    assert SDR(1, cv=2).fit(X, y).components_.shape == (1, 4)
    assert SDR(1, splines=True, cv=2).fit(X, y).components_.shape[1] > 4


def test_a_large_table_of_classes_is_learnt_through_two_layers():
    (X, y), (new, truth) = additive(5200, 0), additive(2000, 1)
    model = SDRClassifier(2, max_features=7, cv=2).fit(X, y > 1)
    assert model.best_params_["rule"] == "deep network"
    assert model.score(new, truth > 1) > 0.93


@pytest.mark.parametrize("settings", [{"splines": "yes"}, {"splines": True, "prepare": None}])
def test_bad_settings_are_named(settings, rng):
    with pytest.raises(ValueError, match="splines="):
        SDR(**settings).fit(rng.normal(size=(30, 2)), rng.normal(size=30))


def tangled(n, p, seed):
    """Two of the four columns that matter act only together, which a fit may fail to find."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + 5000, p))
    y = X[:, 0] + X[:, 1] ** 2 + np.sin(2 * X[:, 2]) * X[:, 3] + 0.5 * rng.normal(size=len(X))
    return (X[:n], y[:n]), (X[n:], y[n:])


@pytest.mark.parametrize(
    ("design", "asked", "rule"),
    [((1000, 12, 10), "auto", "spline"), ((4000, 30, 4), 2, "deep network")],
)
def test_the_final_fit_keeps_what_the_folds_found(design, asked, rule):
    old, new = tangled(*design)
    model = SDR(asked).fit(*old)
    assert model.best_params_["rule"] == rule
    assert model.score(*new) > max(model.cv_r2_ - 0.02, 0.85)
