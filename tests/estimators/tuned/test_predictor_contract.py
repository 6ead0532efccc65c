"""Both tuned predictors follow scikit-learn's contract and withstand awkward input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils import estimator_checks

from ordsdr import Preparer, SDRClassifier, SDRRegressor

MODELS = [SDRClassifier(), SDRRegressor()]


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


def draw(model, rng, n=120, p=5):
    X = rng.normal(size=(n, p))
    y = X[:, 0] + X[:, 1] ** 2 + 0.2 * rng.normal(size=n)
    return X, np.digitize(y, [0.3, 1.3]) if is_classifier(model) else y


def answer(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@estimator_checks.parametrize_with_checks(
    [clone(own).set_params(weighting="counts", cv=2) for own in MODELS]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_scikit_learn_checks_of_names_and_output(model, check):
    if "consistency" in check:  # it wants an error where a preparation matches columns by name
        model.set_params(prepare=None)
    getattr(estimator_checks, check)(type(model).__name__, model.set_params(cv=2))


@pytest.mark.filterwarnings("ignore::ordsdr.errors.ShiftWarning")
def test_predictions_depend_on_the_scores_alone(model, rng):
    X, y = draw(model, rng, n=300, p=8)
    model.set_params(n_components=2, prepare=None).fit(X, y)
    unseen = np.linalg.svd(model.components_)[2][model.n_components_ :]
    moved = X + 5 * rng.normal(size=(300, len(unseen))) @ unseen

    assert_allclose(model.transform(X), (X - X.mean(axis=0)) @ model.components_.T, atol=1e-10)
    assert_allclose(answer(model, moved), answer(model, X), atol=1e-7)


@pytest.mark.parametrize("shape", [(120, 5), (40, 90)])
def test_units_origin_and_constant_columns_change_nothing(model, shape, rng):
    X, y = draw(model, rng, *shape)
    changes = {
        "units": X * np.geomspace(1e-8, 1e8, X.shape[1]),
        "offset": X + 1e6,
        "constant column": np.insert(X, 1, 0.1, axis=1),
        "layout": np.asfortranarray(X),
        "column order": X[:, ::-1],
    }
    expected = answer(clone(model).fit(X, y), X)
    for name, changed in changes.items():
        assert_allclose(answer(model.fit(changed, y), changed), expected, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, bool])
def test_any_dtype_gives_the_float64_answer(model, dtype, rng):
    X, y = draw(model.set_params(cv=2), rng)
    X = (X > 0.3 if dtype is bool else 20 * X + 100).astype(dtype)
    X.flags.writeable = False
    expected = answer(clone(model).fit(X.astype(float), y), X.astype(float))
    assert_allclose(answer(model.fit(X, y), X), expected, atol=1e-6)


def test_counts_equal_repeated_rows_in_any_order(model, rng):
    X, y = draw(model, rng)
    counts = rng.integers(4, size=len(y))
    model.set_params(weighting="counts")
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted, repeated = clone(model).fit(X, y, counts), model.fit(X[rows], y[rows])
    assert_allclose(answer(weighted, X), answer(repeated, X), atol=1e-7)


def test_the_scale_of_fractional_weights_changes_nothing(model, rng):
    X, y = draw(model, rng)
    weights = rng.uniform(0.5, 2, len(y))
    small, large = clone(model).fit(X, y, weights / weights.sum()), model.fit(X, y, 50 * weights)
    assert_allclose(answer(small, X), answer(large, X), atol=1e-5)


def test_redundant_columns_do_no_harm(model, rng):
    X, y = draw(model, rng, n=600)
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2], np.eye(3)[rng.integers(3, size=600)]])
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.82


@pytest.mark.parametrize(
    "cv",
    [3, KFold(3), ShuffleSplit(3, test_size=0.3, random_state=0), TimeSeriesSplit(3)],
    ids=["number", "k-fold", "shuffle", "time series"],
)
def test_any_splitter_serves_also_with_zero_weights(model, cv, rng):
    X, y = draw(model, rng, n=300)
    model.set_params(cv=cv).fit(X, y, np.arange(300) % 7 > 0)
    assert model.score(*draw(model, rng, n=300)) > 0.8


@pytest.mark.parametrize("cv", [5, GroupKFold(5)], ids=["number", "splitter"])
def test_groups_keep_near_copies_from_passing_for_signal(model, cv, rng):
    groups = np.repeat(np.arange(40), 4)
    X = rng.normal(size=(40, 6))[groups] + 0.01 * rng.normal(size=(160, 6))
    y = (np.arange(40) % 2 if is_classifier(model) else rng.normal(size=40))[groups]

    assert clone(model).fit(X, y).has_signal_
    assert not model.set_params(cv=cv).fit(X, y, groups=groups.astype(str)).has_signal_


@pytest.mark.parametrize("n_components", [1, 3, 11, None])
def test_a_given_dimension_is_kept(model, n_components, rng):
    X, y = draw(model, rng, p=12)
    model.set_params(n_components=n_components, cv=2).fit(X, y)
    assert model.n_components_ == np.linalg.matrix_rank(model.transform(X)) == (n_components or 12)


def test_the_summary_and_results_describe_the_chosen_candidate(model, rng):
    model.fit(*draw(model, rng))
    (chosen,) = model.cv_results_.query("chosen").itertuples()
    summary = model.summary()

    assert chosen.weight == model.cv_results_["weight"].max()
    assert chosen.n_components <= len(summary) == model.best_params_["n_components"]
    assert chosen.screening == model.best_params_["screening"]
    assert "signal: yes" in repr(summary)


def test_a_refit_leaves_nothing_of_the_last(model, rng):
    X, y = draw(model, rng)
    model.fit(pd.DataFrame(X[:, :3], columns=list("abc")), y).fit(X, y)
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(answer(model, X), answer(clone(model).fit(X, y), X))


def test_without_preparation_a_missing_value_is_reported_by_column_name(model, rng):
    X, y = draw(model, rng)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame.loc[7, "c"] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*column 'c'"):
        model.set_params(prepare=None).fit(frame, y)


@pytest.mark.parametrize(
    ("params", "extra", "message"),
    [
        ({"n_components": 6}, {}, "n_components=6.*'auto'"),
        ({"n_components": 0}, {}, "n_components=0 is not valid"),
        ({"cv": 1}, {}, "cv=1 is not valid"),
        ({"cv": []}, {}, "no split"),
        ({}, {"groups": [1, 2]}, "groups has shape"),
        ({}, {"groups": np.ones(120)}, "one group"),
        ({}, {"groups": [None] * 120}, "missing in row 0"),
    ],
)
def test_bad_settings_are_named(model, params, extra, message, rng):
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*draw(model, rng), **extra)


def test_constant_data_are_refused(model, rng):
    X, y = draw(model, rng)
    with pytest.raises(ValueError, match="columns of X are constant"):
        model.fit(np.full_like(X, 0.1), y)
    with pytest.raises(ValueError, match=r"1 class|y is constant"):
        model.fit(X, np.ones_like(y))


def test_wide_folds_that_share_the_table_judge_as_copies_of_it_do(model, rng):
    X, y = draw(model, rng, 40, 300)
    copied = clone(model).set_params(prepare=None).fit(X, y)
    shared = model.set_params(prepare=Preparer(outliers="keep")).fit(X, y)
    assert_allclose(answer(shared, X), answer(copied, X), atol=1e-5)
