"""Kinds of input meet kinds of estimator: each pair works, or names a route that does."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.decomposition import PCA

from ordsdr import (
    DR,
    MAVE,
    OPG,
    PHD,
    SIR,
    BackwardElimination,
    KernelSIR,
    PartialSIR,
    Reordered,
    SDRClassifier,
    SDRRegressor,
    compare,
    score_directions,
    subspace_distance,
)
from ordsdr.plot import ScoresDisplay

IN_MEMORY = [PHD(1), PartialSIR(1), KernelSIR(1), Reordered(PCA(), 1), SDRRegressor(1)]


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.normal(size=(120, 3)), columns=[*"abc"])
    return X, X["a"] + X["b"] ** 2 + 0.2 * rng.normal(size=120)


@pytest.mark.parametrize("model", [DR(1), *IN_MEMORY], ids=repr)
def test_a_response_in_another_order_is_pointed_out_and_both_remedies_work(model, data):
    X, y = data
    with pytest.warns(UserWarning, match=r"different orders.*y\.loc\[X\.index\]"):
        clone(model).fit(X, y.sort_values())

    expected = clone(model).fit_transform(X, y)
    assert_allclose(clone(model).fit_transform(X, y.sort_values().loc[X.index]), expected)
    assert_allclose(clone(model).fit_transform(X[::-1].set_axis(X.index)[::-1], y.values), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: DR().partial_fit(X, y[::-1]),
        lambda X, y: DR().fit(X, y, sample_weight=y[::-1] ** 2),
        lambda X, y: DR().fit(X, y, groups=y[::-1].round()),
        lambda X, y: compare([DR()], X, y[::-1].to_frame()),
        lambda X, y: DR().fit(X, y).coordinate_tests(X, y[::-1]),
        lambda X, y: BackwardElimination().fit(X, y[::-1]),
        lambda X, y: score_directions(X, y[::-1], np.eye(3)),
        lambda X, y: ScoresDisplay.from_estimator(DR().fit(X, y), X, y[::-1]),
    ],
)
def test_every_way_in_notices_rows_in_another_order(call, data):
    with pytest.warns(UserWarning, match="different orders"):
        call(*data)


def test_unrelated_indexes_are_matched_by_position(data):
    X, y = data
    assert_array_equal(DR().fit(X, y.set_axis(y.index + 7)).scores_, DR().fit(X, y).scores_)


@pytest.mark.parametrize("n_columns", [150, 400])
def test_whole_survey_weights_do_not_turn_off_the_shrinkage_of_few_rows(n_columns, rng):
    y = np.arange(400) % 2
    X = rng.normal(size=(400, n_columns))
    X[:, :20] += 0.7 * y[:, None]
    model = SIR(1).fit(X[:200], y[:200], sample_weight=rng.integers(1000, 9000, 200))

    assert model.summary().attrs["weights"].startswith("relative")
    assert abs(np.corrcoef(model.transform(X[200:])[:, 0], y[200:])[0, 1]) > 0.7


def test_a_small_table_of_large_counts_is_still_its_repeated_rows(rng):
    cells = np.indices((2, 3, 2, 2)).reshape(4, -1).T
    counts = rng.integers(20, 200, len(cells))
    rows = cells.repeat(counts, axis=0)

    weighted = DR(weighting="counts").fit(cells[:, 1:], cells[:, 0], sample_weight=counts)
    assert_allclose(weighted.scores_, DR().fit(rows[:, 1:], rows[:, 0]).scores_)


@pytest.mark.parametrize("Method", [OPG, MAVE])
def test_huge_counts_do_not_narrow_local_fits_to_single_rows(Method, rng):
    X = rng.normal(size=(300, 6))
    y = X[:, 0] * (1 + X[:, 1]) + 0.3 * rng.normal(size=300)
    model = Method(2).fit(X, y, sample_weight=rng.integers(10**8, 10**9, 300))
    assert subspace_distance(model.components_, np.eye(6)[:2]) < 0.1


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_relative_weights_plays_no_part(scale, data, rng):
    X, y, weights = data[0].to_numpy(), data[1].to_numpy() > 1, rng.uniform(0.5, 2, 120)
    scaled = scale * weights
    stream = DR().fit(X[:60], y[:60], scaled[:60]).partial_fit(X[60:], y[60:], scaled[60:])

    assert_allclose(stream.scores_, DR().fit(X, y, weights).scores_)
    errors = [SDRClassifier().fit(X, y, own).cv_error_ for own in (scaled, weights)]
    assert errors[0] == pytest.approx(errors[1])


@pytest.mark.parametrize("model", IN_MEMORY, ids=repr)
def test_lazy_rows_are_not_loaded_unasked(model, data):
    X, y = data
    with pytest.raises(ValueError, match=r"X\.compute\(\)"):
        clone(model).fit(dd.from_pandas(X, 2), dd.from_pandas(y, 2))
    with pytest.raises(ValueError, match=r"X\.collect\(\)"):
        clone(model).fit(pl.LazyFrame(X.to_dict("list")), y)


def test_a_dask_response_goes_with_rows_in_memory(data):
    X, y = data
    assert_array_equal(PHD().fit(X, dd.from_pandas(y, 2)).scores_, PHD().fit(X, y).scores_)


@pytest.mark.parametrize("kind", [csr_array, lambda X: da.from_array(X, 50)])
def test_predictors_predict_whatever_they_transform(kind, data):
    X, y = data[0].to_numpy(), data[1]
    model = SDRRegressor(2).fit(X, y)
    assert_allclose(model.predict(kind(X)), model.predict(X))


def test_compare_gives_sparse_rows_to_each_method_as_it_needs_them(data):
    X, y = data[0].to_numpy(), data[1]
    dense, compressed = (compare([PHD(1), SIR(1)], rows, y).table for rows in (X, csr_array(X)))
    assert_allclose(compressed["r2"], dense["r2"], atol=1e-8)


def test_compare_takes_a_polars_column_of_groups_as_it_takes_a_pandas_one(data):
    X, y = data[0].assign(sex=["f", "m"] * 60), data[1]
    frames = X, pl.DataFrame(X.to_dict("list"))
    first, second = (compare([PartialSIR(1, by="sex")], frame, y).table for frame in frames)
    assert_allclose(second["r2"], first["r2"])


def test_merging_refuses_at_once_a_dimension_that_needs_the_rows(data):
    model = DR("auto").fit(*data)
    with pytest.raises(ValueError, match="set n_components to that number"):
        model.merge(model)
    assert model.set_params(n_components=2).merge(model).n_components_ == 2


def test_a_merged_model_has_its_own_output_setting(data):
    model = DR(1).set_output(transform="pandas").fit(*data)
    model.merge(model).set_output(transform="default")
    assert isinstance(model.transform(data[0]), pd.DataFrame)


def test_several_responses_are_refused_with_the_route_that_takes_them(data):
    X, Y = data[0], data[0][["a", "b"]]
    with pytest.raises(ValueError, match="call fit with the rows in memory"):
        DR().fit(da.from_array(X.to_numpy()), Y)
    with pytest.raises(ValueError, match="several responses"):
        DR().fit(X, Y).partial_fit(X, Y["a"])
    with pytest.raises(ValueError, match="for them all with SDR"):
        SDRClassifier().fit(X, Y)


def test_the_regressor_sends_labels_to_the_classifier(data):
    with pytest.raises(ValueError, match="SDRClassifier"):
        SDRRegressor().fit(data[0], ["no", "yes"] * 60)
