"""scikit-learn's scorers and meta-estimators read the tuned fits as they read its own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score

from ordsdr import SDR, SDRClassifier, SDRRegressor

NAMES = ["low", "middle", "high"]


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(200, 3))
    return X, X[:, 0] + 0.4 * rng.normal(size=200)


@pytest.mark.parametrize("Model", [SDR, SDRClassifier])
def test_scorers_read_labels_whose_declared_order_is_not_sorted(Model, rows):
    X, y = rows[0], pd.Series(pd.qcut(rows[1], 2, labels=["low", "high"]))
    model = Model(cv=2).fit(X, y)
    high = model.predict_proba(X)[:, 0]

    assert model.classes_.tolist() == ["high", "low"]
    assert model.labels_.tolist() == ["low", "high"]
    assert get_scorer("roc_auc")(model, X, y) == pytest.approx(roc_auc_score(y == "high", high))
    assert get_scorer("roc_auc")(model, X, y) > 0.9
    assert get_scorer("neg_log_loss")(model, X, y) == pytest.approx(-log_loss(y == "high", high))


def test_a_list_of_priors_follows_the_sorted_classes(rows):
    X, y = rows[0], pd.qcut(rows[1], 3, labels=NAMES)
    by_list = SDRClassifier(priors=[0.7, 0.2, 0.1], cv=2).fit(X, y)
    by_name = SDRClassifier(priors={"high": 0.7, "low": 0.2, "middle": 0.1}, cv=2).fit(X, y)

    np.testing.assert_allclose(by_list.priors_, [0.7, 0.2, 0.1])
    np.testing.assert_array_equal(by_list.predict_proba(X), by_name.predict_proba(X))
    assert (by_list.classes_[by_list.predict_proba(X).argmax(axis=1)] == by_list.predict(X)).all()


def test_sdr_is_a_classifier_or_a_regressor_by_its_response(rows):
    X, y = rows
    classifiers = SDR(response="categorical"), SDR(cv=2).fit(X, y > 0)
    regressors = SDR(response="continuous"), SDR(cv=2).fit(X, y)

    assert [is_classifier(m) for m in (*classifiers, *regressors)] == [True, True, False, False]
    assert [is_regressor(m) for m in (*classifiers, *regressors)] == [False, False, True, True]
    assert (is_classifier(SDR()), is_regressor(SDR())) == (False, False)
    assert 0 < classifiers[1].cv_error_ < 0.2
    assert 0.75 < regressors[1].cv_r2_ < 0.95
    assert not hasattr(classifiers[1], "cv_r2_")
    assert not any(hasattr(regressors[1], n) for n in ("cv_error_", "classes_", "predict_proba"))
    assert not hasattr(SDRRegressor(), "predict_proba")


def test_meta_estimators_take_sdr(rows):
    X, y = rows
    assert cross_val_score(SDR(cv=2), X, y > 0, cv=2, scoring="roc_auc").min() > 0.9
    assert CalibratedClassifierCV(SDR(cv=2), cv=2).fit(X, y > 0).score(X, y > 0) > 0.8
    for target in y, y > 0:
        curve = partial_dependence(SDR(cv=2).fit(X, target), X, [0], grid_resolution=5)
        assert (np.diff(curve["average"][0]) > 0).all()


def test_a_summary_prints_only_what_applies(rows):
    X, y = rows
    tuned = SDR(cv=2).fit(X, y).summary()
    named = SDRClassifier(kernel="save", cv=2).fit(X, y > 0).summary()

    assert tuned[["eigenvalue", "eigen_rank"]].isna().all(axis=None)
    assert "eigen" not in str(tuned) + tuned._repr_html_()
    assert "slices" not in str(tuned)
    assert "eigen_rank" in str(named)
