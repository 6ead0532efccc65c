"""The table's figures are scikit-learn's, for the same predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import somersd
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB

from ordsdr import SIR, compare
from ordsdr.core.heldout.metrics import METRICS, Predictions, Truth

CV = KFold(4, shuffle=True, random_state=0)


def own_row(model, X, y, **options):
    return compare({"own": model}, X, y, cv=CV, **options).table.set_index("method").loc["own"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_weighted_metrics_for_classes(rng, n_classes):
    X, y = load_wine(return_X_y=True)
    X, y, w = X[:, 1:4], y % n_classes, rng.uniform(1, 3, len(y))
    p = cross_val_predict(
        GaussianNB(), X, y, cv=CV, method="predict_proba", params={"sample_weight": w}
    )
    row = own_row(GaussianNB(), X, y, sample_weight=w)
    areas = [metrics.roc_auc_score(y == h, p[:, h], sample_weight=w) for h in range(n_classes)]
    assert row[["error", "balanced_error", "log_loss", "auc"]].tolist() == pytest.approx(
        [
            metrics.zero_one_loss(y, p.argmax(axis=1), sample_weight=w),
            1 - metrics.balanced_accuracy_score(y, p.argmax(axis=1), sample_weight=w),
            metrics.log_loss(y, p, sample_weight=w),
            np.mean(areas),
        ]
    )


def test_ordered_classes_get_somers_d():
    X, y = load_diabetes(return_X_y=True)
    grades = pd.qcut(pd.Series(y), 4, ["none", "mild", "bad", "grave"])
    p = cross_val_predict(GaussianNB(), X, grades.cat.codes, cv=CV, method="predict_proba")
    expected = somersd(grades.cat.codes, p @ np.arange(4)).statistic
    assert own_row(GaussianNB(), X, grades)["rank_correlation"] == pytest.approx(expected)
    assert "rank_correlation" not in own_row(GaussianNB(), X, grades.astype(str))


def test_metrics_for_numbers():
    X, y = load_diabetes(return_X_y=True)
    p = cross_val_predict(LinearRegression(), X, y, cv=CV)
    measures = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert own_row(LinearRegression(), X, y)[["r2", "rmse", "mae"]].tolist() == pytest.approx(
        [measure(y, p) for measure in measures]
    )


@pytest.mark.parametrize("name", ["auc", "balanced_error"])
def test_influences_give_the_spread_over_samples(rng, name):
    values, errors = [], []
    for _ in range(300):
        y = 1 * (rng.random(300) < 0.2)
        p = 1 / (1 + np.exp(0.5 - y - rng.normal(size=300)))
        truth, predicted = (
            Truth.of_classes(y, np.ones(300), 0 * y, np.array([0.8, 0.2])),
            Predictions(p > 0.5, np.c_[1 - p, p]),
        )
        value, influence = METRICS[name].estimate(truth, predicted)
        values, errors = [*values, value], [*errors, influence.std() / 300**0.5]
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.12)


@pytest.mark.parametrize("scoring", ["average_precision", "neg_log_loss", "f1_macro"])
def test_scoring_is_scikit_learns_whatever_the_order_of_the_classes(scoring):
    X, y = load_wine(return_X_y=True)
    X, y = X[:, 1:4], 1 * (y == 1)
    expected = cross_val_score(GaussianNB(), X, y, cv=CV, scoring=scoring).mean()
    backwards = pd.Series(pd.Categorical(y, [1, 0], ordered=True))
    assert own_row(GaussianNB(), X, backwards, scoring=scoring)[scoring] == pytest.approx(expected)


def test_a_metric_for_another_kind_of_response_is_refused():
    with pytest.raises(ValueError, match="Use r2, rmse, mae"):
        compare([SIR()], *load_diabetes(return_X_y=True), scoring="auc")
    with pytest.raises(ValueError, match="Use error, balanced_error"):
        compare([SIR()], *load_wine(return_X_y=True), scoring="r2")


def test_signal_is_found_in_a_rare_class_that_is_never_predicted(rng):
    X = rng.normal(size=(3000, 5))
    y = rng.random(3000) < 1 / (1 + np.exp(3.2 - 0.7 * X[:, 0]))
    balanced = LogisticRegression(class_weight="balanced")
    models = {
        "sir": SIR(1),
        "balanced": balanced,
        "votes": RidgeClassifier(class_weight="balanced"),
    }
    result = compare(models, X, y, orders="auto")
    table = result.table.set_index("method")
    assert result.metric == "log_loss"
    assert table.loc["sir", "error"] == pytest.approx(y.mean(), abs=0.002)
    assert table["beats_chance"].drop("no columns").all()
    given = result.predictions.query("method == 'sir'")["probability_True"]
    assert given.sum() == pytest.approx(y.sum(), rel=0.03)
