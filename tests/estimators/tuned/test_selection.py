import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ordsdr import SDRClassifier, SDRRegressor, SDRSurvival


def expression(shift, n=60, p=300):
    """The first three genes are raised in the second class."""
    y = np.arange(n) % 2
    X = np.random.default_rng(0).normal(size=(n, p))
    X[:, :3] += shift * y[:, None]
    return pd.DataFrame(X).add_prefix("gene "), y


def top_three():
    return SDRClassifier(screening=3, rule="lda", cv=2)


@pytest.fixture(scope="module")
def study():
    X, y = expression(2.5)
    return top_three().fit(X, y), X, y


def test_real_genes_are_selected_from_nearly_every_half(study):
    model, X, y = study
    stability = model.stability(X, y)
    assert stability.index.equals(X.columns)
    assert stability.iloc[:3].min() > 0.9
    assert stability.sum() == pytest.approx(3)


def test_genes_that_were_lucky_are_not_stable():
    X, y = expression(0)
    model = top_three().fit(X, y)
    assert model.stability(X, y)[model.get_support()].mean() < 0.5


def test_stability_ignores_the_order_of_rows_and_their_storage(study):
    model, (X, y) = study[0], expression(1)
    expected = model.stability(X, y, n_resamples=7)
    assert 0 < expected.iloc[:3].min() < 1
    assert model.stability(X[::-1], y[::-1], n_resamples=7).equals(expected)
    stored = sparse.csr_array(X.to_numpy())
    found = top_three().fit(stored, y).stability(stored, y, n_resamples=7)
    assert found.tolist() == expected.tolist()


def test_replicates_of_a_patient_do_not_make_noise_stable():
    X, y = expression(0, n=16)
    patients = np.arange(160) % 16
    X = X.to_numpy()[patients] + np.random.default_rng(1).normal(0, 0.1, (160, 300))
    model = top_three().fit(X, y[patients], groups=patients)
    apart, together = (model.stability(X, y[patients], groups=g).max() for g in (None, patients))
    assert together < 0.6 < 0.8 < apart


def test_stability_adjusts_each_half_and_takes_censored_times():
    rng = np.random.default_rng(0)
    X, batch = expression(0, n=120, p=20)
    time = rng.exponential(np.exp(-2 * X["gene 7"]))
    X = X.add(20 * batch, axis=0).assign(batch=np.array(["a", "b"])[batch])
    y = np.rec.fromarrays([time < 3, time.clip(0, 3)], names="event,time")
    model = SDRSurvival(max_features=1, adjust="batch", cv=2).fit(X, y)
    assert model.stability(X, y, n_resamples=10)["gene 7"] == 1


def test_stability_refuses_other_columns(study):
    model, X, y = study
    with pytest.raises(ValueError, match="feature names"):
        model.stability(X.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="n_resamples=0"):
        model.stability(X, y, n_resamples=0)


def test_the_curve_rises_until_every_real_column_is_in():
    X, _ = expression(0, n=100, p=16)
    y = X.iloc[:, :4].sum(axis=1) + 0.2 * np.random.default_rng(1).normal(size=100)
    model = SDRRegressor(max_features="auto", cv=2).fit(X, y)
    curve = model.feature_curve_.set_index("n_features")
    assert (np.diff(curve.index) > 0).all()
    assert curve.loc[:2, "r2"].max() < 0.6 < 0.9 < curve.loc[curve["chosen"], "r2"].item()
    assert curve["chosen"].idxmax() == model.best_params_["screening"]


def test_stability_counts_every_one_of_the_halves(rng):
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    model = SDRClassifier(max_features=10, cv=2).fit(X + np.outer(y, np.arange(200) < 3), y)
    shares = model.stability(X, y, n_resamples=20)
    assert shares[shares > 0].min() == pytest.approx(1 / 20)
