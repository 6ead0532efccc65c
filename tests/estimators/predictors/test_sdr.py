"""``SDR``: scikit-learn's contract, and its tests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import parametrize_with_checks

from ordsdr import SDR, load, save


@pytest.mark.filterwarnings("ignore::ordsdr.errors.FitWarning")
@parametrize_with_checks([SDR(cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted(messy):
    frame, y = messy(200)
    frame = frame.drop(columns="town")
    return SDR(2, cv=2).fit(frame, y), frame, y


def test_the_tests_find_one_direction_and_take_a_factor_as_one_column(fitted, monkeypatch):
    model, frame, y = fitted
    monkeypatch.delattr("ordsdr.core.search.tuning.search")
    assert (model.ordering_test(frame, y)["p_value"] < 0.01).tolist() == [True, False]
    assert model.dimension_tests(frame, y).attrs["dimension at level 5%"] == "1"
    columns = model.coordinate_tests(frame, y)
    assert columns["column"].tolist() == ["dose", "mass", "site", "day", "grade"]
    assert columns.query("p_adjusted < 0.01")["column"].tolist() == ["dose", "site"]


def test_the_bootstrap_surrounds_the_fits_own_loadings_also_after_loading(fitted, tmp_path):
    model, frame, y = fitted
    table = model.bootstrap(frame, y, n_components=1, n_resamples=5)
    loadings = table.query("quantity == 'loading'").set_index("column")
    assert loadings.index.tolist() == model.prepare_.get_feature_names_out().tolist()
    assert_allclose(loadings["estimate"], model.components_[0])
    assert_allclose(loadings.loc["dose", "median"], loadings.loc["dose", "estimate"], rtol=0.2)
    save(model, tmp_path / "model")
    again = load(tmp_path / "model").bootstrap(frame, y, n_components=1, n_resamples=5)
    assert again.equals(table)


def test_several_responses_have_tests_of_dimension_but_not_of_directions():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 4))
    y = X[:, :2] + 0.3 * rng.normal(size=(200, 2))
    model = SDR(cv=2).fit(X, y)
    assert model.dimension_tests(X, y).attrs["dimension at level 5%"] == "2"
    with pytest.raises(ValueError, match="one response at a time"):
        model.ordering_test(X, y)


def test_the_held_out_auc_is_near_that_of_the_true_direction(rng):
    y = np.arange(1000) % 10 == 0
    X = rng.normal(size=(1000, 2)) + np.outer(y, [1.0, 0.0])
    truth = (X[y, 0][:, None] > X[~y, 0]).mean()
    assert float(SDR(cv=2).fit(X, y).summary().attrs["held-out AUC"]) == pytest.approx(truth, 0.03)
