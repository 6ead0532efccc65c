"""The four tuned fits on tables as users have them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_val_score

from ordsdr import SDR, Preparer, SDRClassifier, SDRRegressor, SDRSurvival, load, save
from ordsdr.errors import FitWarning, held_warnings

MODELS = [SDR, SDRClassifier, SDRRegressor, SDRSurvival]


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, messy, response_for):
    frame, y = messy()
    return request.param(cv=2).fit(frame, response_for(request.param, y))


def test_a_raw_frame_is_predicted_from_the_columns_that_matter(fitted, messy, response_for):
    frame, y = messy(400, seed=1)
    assert fitted.score(frame, response_for(type(fitted), y)) > 0.8
    importances = pd.Series(fitted.feature_importances_, frame.columns)
    assert importances.nlargest(2).index.tolist() == ["dose", "site"]
    assert importances["patient_id"] == 0
    assert fitted.summary().attrs["signal mainly in"].startswith("dose (")


def test_every_kind_of_frame_gives_the_same_scores(fitted, messy):
    frame, _ = messy(30, seed=1)
    scores = fitted.transform(frame)
    assert_allclose(fitted.transform(frame.iloc[:, ::-1].assign(extra=1)), scores)
    assert_allclose(fitted.transform(pl.DataFrame(frame.to_dict("list"))), scores)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
    assert_allclose(fitted.transform(lazy).compute(), scores)
    assert fitted.predict(lazy).tolist() == pytest.approx(fitted.predict(frame).tolist())


def test_a_saved_or_pickled_model_predicts_and_reads_the_same(fitted, messy, tmp_path):
    frame, _ = messy(30, seed=1)
    save(fitted, tmp_path / "model")
    for twin in (load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(twin.predict(frame), fitted.predict(frame))
        assert twin.summary().attrs == fitted.summary().attrs


def test_the_chosen_settings_keep_their_documented_names(fitted):
    names = {"screening", "screened_by", "shrinkage", "averaged", "method", "n_components", "rule"}
    if isinstance(fitted, SDRClassifier):
        names |= {"kernel", "order"}
    assert names <= set(fitted.best_params_)
    assert not {"screening", "averaged", "rule"} & set(fitted.summary().attrs)


@pytest.mark.parametrize("Model", [SDR, SDRClassifier])
def test_three_gross_cells_cost_almost_nothing_and_are_named(Model, response_for, rng):
    X = rng.normal(size=(2400, 4))
    y = X[:, 0] + 0.7 * X[:, 1] ** 2 + 0.4 * rng.normal(size=2400)
    new = X[400:], response_for(Model, y[400:])
    X, y = X[:400], pd.Series(y[:400], np.arange(400) + 1000)
    clean = Model(cv=2).fit(X, response_for(Model, y)).score(*new)

    X[[5, 77, 300], [0, 1, 3]], y[[1009, 1100, 1200]] = [999, -9999, 1e6], [9999, -999, 500]
    with pytest.warns(FitWarning) as caught:
        model = Model(cv=2).fit(X, response_for(Model, y))
    messages = " ".join(str(own.message) for own in caught)
    assert "-9999 in row 77" in messages
    assert ("9999 in row 1009" in messages) == (Model is SDR)
    assert model.score(*new) > clean - 0.03


@pytest.mark.parametrize("Model", [SDRClassifier, SDRRegressor])
def test_shuffled_labels_give_chance_with_gaps_and_many_levels(Model, messy, response_for, rng):
    frame, y = messy(600)
    model = Model(cv=2).fit(frame[["mass", "town"]], response_for(Model, rng.permutation(y)))
    assert any("mean response" in name for name in model.prepare_.get_feature_names_out())
    assert not model.has_signal_
    assert not model.feature_importances_.any()


def test_rows_of_weight_zero_are_dropped_and_counts_are_repeats(messy, rng):
    frame, y = messy(100)
    frame, counts = frame.drop(columns="patient_id"), rng.integers(3, size=100)
    rows = np.repeat(np.arange(100), counts)
    weighted = SDR(cv=2, weighting="counts").fit(frame, y, counts)
    repeated = SDR(cv=2).fit(frame.iloc[rows], y[rows])
    assert_allclose(weighted.predict(frame), repeated.predict(frame), atol=1e-6)


@pytest.mark.parametrize("prepare", ["auto", None])
def test_a_frame_of_sparse_columns_fits_as_its_matrix(prepare, rng):
    matrix = sparse.csr_array(rng.random((100, 8)) * (rng.random((100, 8)) < 0.4))
    y = 3 * matrix.toarray()[:, 0] + 0.1 * rng.normal(size=100)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix).fillna(0.0)
    predicted = SDR(cv=2, prepare=prepare).fit(frame, y).predict(frame)
    assert_allclose(predicted, SDR(cv=2, prepare=prepare).fit(matrix, y).predict(matrix))
    assert np.corrcoef(predicted, y)[0, 1] > 0.95


def test_a_given_preparer_and_covariates_are_used(messy):
    frame, y = messy()
    given = Preparer(skew="normal")
    model = SDR(cv=2, prepare=given, adjust=["site"]).set_output(transform="pandas")
    scores = model.fit_transform(frame.set_axis(frame.index + 7), y)
    assert (model.prepare_.skew, hasattr(given, "preparation_")) == ("normal", False)
    assert (scores.index[0], scores.columns[0]) == (7, "sdr0")
    assert scores.groupby(frame["site"].to_numpy()).mean().abs().max().max() < 1e-8


def test_several_responses_may_mix_numbers_and_classes(rng):
    X = rng.normal(size=(150, 4))
    y = pd.DataFrame({"dose": 100 * X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")})
    model = SDR(2, cv=2).fit(X, y)
    assert model.predict(X).shape == (150, 3)
    assert model.score(X, y) > 0.7
    assert model.feature_importances_[:2].sum() > 0.95


def test_ordered_classes_keep_their_order_and_balanced_priors_favour_the_rare(rng):
    X, levels = rng.normal(size=(200, 2)), ["low", "mid", "high"]
    codes = np.digitize(X[:, 0] + 0.5 * rng.normal(size=200), [0, 1.5])
    y = pd.Categorical.from_codes(codes, levels, ordered=True)
    model = SDRClassifier(cv=2, priors="balanced").fit(X, y)
    assert model.labels_.tolist() == levels
    likeliest = model.predict_proba([[-3, 0], [3, 0]]).argmax(axis=1)
    assert model.classes_[likeliest].tolist() == ["low", "high"]
    assert (model.predict(X) == "high").sum() > 1.3 * (codes == 2).sum()


def test_groups_reach_the_search_under_metadata_routing(rng):
    X = rng.normal(size=(80, 2))
    with config_context(enable_metadata_routing=True):
        model, groups = SDR(1, cv=GroupKFold(2)), {"groups": np.arange(80) // 4}
        scores = cross_val_score(model, X, X[:, 0], cv=GroupKFold(2), params=groups)
    assert scores.min() > 0.99


def test_more_directions_than_columns_are_refused(rng):
    X = rng.normal(size=(60, 3))
    with pytest.raises(ValueError, match="n_components=4 is more than the 3"):
        SDR(4, cv=2).fit(X, X[:, 0])


@pytest.mark.parametrize("shape", [(120, 3), (30, 30), (12, 40)])
@pytest.mark.parametrize("Model", [SDRClassifier, SDRRegressor])
def test_a_default_model_is_saved_and_holds_no_row(Model, shape, response_for, tmp_path):
    X = np.random.default_rng(1).normal(size=shape)
    with held_warnings():
        model = Model().fit(X, response_for(Model, X[:, 0] ** 2 + X[:, 1] * X[:, 2] + X[:, 0]))
    save(model, tmp_path / "model.npz")
    scores = model.transform(X)
    views = [X, X - model.mean_, scores, *(scores @ own.inputs for own in model._fit.rule.terms)]
    views = [own for own in views if np.linalg.matrix_rank(own) > 1]  # on a line, any value is near
    with np.load(tmp_path / "model.npz") as file:
        stored = [file[name] for name in file if np.ndim(file[name]) == 2]
    pairs = [(a, b) for a in stored for b in views if a.shape[1] == b.shape[1]]
    assert pairs
    assert min(cdist(a, b).min() / b.std() for a, b in pairs) > 1e-3


def test_thousands_of_rows_held_by_column_are_dealt_into_folds(rng):
    X = np.asfortranarray(rng.normal(size=(4500, 40)))
    folds = SDR()._read(X, X[:, 0], None, None)[0]
    assert [len(held_out) for _, held_out in folds.splits] == [900] * 5


def test_rows_that_differ_only_by_name_leave_no_name_in_the_model(rng):
    frame = pd.DataFrame({"sex": rng.choice(["f", "m"], 300), "deck": rng.choice(list("abc"), 300)})
    frame["cabin"] = [f"room {k // 2}" for k in rng.permutation(300)]
    model = SDR(1, cv=2).fit(frame, (frame["sex"] == "f") ^ (rng.random(300) < 0.1))
    assert not [name for name in model.prepare_.get_feature_names_out() if "room" in name]
