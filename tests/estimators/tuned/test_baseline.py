"""Columns named as the baseline are always used, unpenalised, and are the model's rival."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from ordsdr import SDR, SDRClassifier, SDRRegressor, SDRSurvival, load, save

CLINICAL = ["age", "stage"]


def study(n, n_genes, effect=0.0, seed=0):
    """Return two clinical columns and some genes, of which the first may matter; and the risk."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, n_genes))).add_prefix("gene ")
    X = X.assign(age=rng.normal(60, 10, n), stage=rng.integers(1, 5, n))
    return X, (X["age"] - 60) / 12 + (X["stage"] - 2.5) / 2 + effect * X["gene 0"], rng


def verdict(model):
    return model.summary().attrs["beyond the baseline"]


def test_the_baseline_alone_is_least_squares_or_logistic_regression():
    X, risk, rng = study(150, 1)
    X, y = X[CLINICAL], risk + rng.normal(size=150)
    expected = LinearRegression().fit(X, y).predict(X)
    np.testing.assert_allclose(
        SDRRegressor(baseline=CLINICAL).fit(X, y).predict(X), expected, atol=1e-4
    )
    slopes = LogisticRegression(C=1e9, tol=1e-9).fit(X, y > 0).coef_[0]
    own = SDRClassifier(baseline=CLINICAL).fit(X, y > 0).components_[0]
    assert own[0] / own[1] == pytest.approx(slopes[0] / slopes[1], rel=0.02)


def test_the_baseline_is_not_penalised_beside_genes():
    """Then the residuals are uncorrelated with it, as those of least squares are."""
    X, risk, rng = study(120, 40, effect=1.0)
    X["gene 1"] += X["age"] / 5
    y = risk + rng.normal(size=120)
    model = SDRRegressor(baseline=CLINICAL, max_features=3).fit(X, y)
    assert {"gene 0", *CLINICAL} <= set(X.columns[model.get_support()])
    assert model.get_support().sum() <= 3 + len(CLINICAL)
    assert X[CLINICAL].corrwith(y - model.predict(X)).abs().max() < 1e-4
    assert ", a clear gain: +" in verdict(model)


def test_noise_genes_cost_nothing_and_claim_nothing(tmp_path):
    (X, risk, rng), (new, new_risk, _) = study(120, 300), study(500, 300, seed=1)
    y, truth = risk + rng.logistic(size=120) > 0, new_risk + rng.logistic(size=500) > 0
    model = SDRClassifier(baseline=CLINICAL).fit(X, y)
    plain = LogisticRegression().fit(X[CLINICAL], y).decision_function(new[CLINICAL])
    own = model.predict_proba(new)[:, 1]
    assert roc_auc_score(truth, own) > roc_auc_score(truth, plain) - 0.015
    assert "no clear gain" in verdict(model)
    save(model, tmp_path / "model.npz")
    assert verdict(load(tmp_path / "model.npz")) == verdict(model)


def test_a_gene_that_only_repeats_the_baseline_adds_nothing_to_censored_times():
    X, risk, rng = study(150, 20)
    X["gene 0"] = X["age"] / 10 + rng.normal(0, 0.3, 150)
    time = rng.exponential(np.exp(-risk))
    y = np.rec.fromarrays([time < 2, np.minimum(time, 2)], names="event,time")
    model = SDRSurvival(baseline=CLINICAL, max_features=3).fit(X, y)
    assert model.cv_results_["screening"].max() == 3
    assert model.cv_concordance_ > 0.68
    assert "no clear gain" in verdict(model)


def test_the_baseline_is_no_count_and_a_new_table_must_have_it():
    X, risk, rng = study(60, 50)
    genes = X.columns[:50]
    X[genes] = rng.poisson(rng.lognormal(3, 2, 50) * rng.gamma(4, 0.25, (60, 50)))
    X["age"] = X["age"].round()
    model = SDRClassifier(baseline=CLINICAL, cv=2).fit(X, risk > 0)
    assert model.best_params_["preparation"] in ("log counts", "log-ratios")
    np.testing.assert_array_equal(model.prepare_.transform(X)[:, -2:], X[CLINICAL])
    with pytest.raises(ValueError, match="needs: 'age'"):
        model.predict(X.drop(columns="age"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SDR(baseline=["weight"]), "names 'weight', but the columns are"),
        (SDR(baseline="age", adjust="age"), "names 'age', which cannot be used"),
        (SDR(baseline="age", prepare=None), "baseline needs preparation"),
        (SDRClassifier(baseline="age", rule="qda"), "is linear"),
        (SDR(1, baseline="age"), "a direction for each of 2"),
    ],
)
def test_a_baseline_that_cannot_be_honoured_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(study(60, 3)[0], np.arange(60) % 3)
