import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import DR, SDR, SIR, OrderedPCA, PartialSIR
from ordsdr.errors import SaturatedWarning


def part(table, quantity):
    return table[table["quantity"] == quantity].reset_index()


def test_a_real_direction_is_stable_and_the_next_is_not(rng):
    X = pd.DataFrame(rng.normal(size=(400, 6)), columns=[*"abcdef"])
    y = X["a"] + 0.5 * rng.normal(size=400)
    model = SIR(2).fit(X, y)

    table = model.bootstrap(X, y, n_resamples=100)

    instability, loadings = part(table, "instability"), part(table, "loading")
    assert instability["upper"][0] < 0.03 < 0.15 < instability["median"][1]
    assert_allclose(loadings["estimate"], model.components_.ravel())
    assert loadings.query("rank == 1 and (lower > 0.1 or upper < -0.1)")["column"].tolist() == ["a"]


def test_loading_intervals_are_as_wide_as_the_sampling_error(rng):
    def draw():
        X = rng.normal(size=(300, 3))
        return X, X[:, 0] + rng.normal(size=300)

    error = np.std([SIR(1).fit(*draw()).components_[0] for _ in range(200)], axis=0)
    X, y = draw()
    loadings = part(SIR(1).fit(X, y).bootstrap(X, y, confidence=0.68), "loading")

    assert_allclose((loadings["upper"] - loadings["lower"]) / 2, error, rtol=0.3)


@pytest.mark.parametrize("model", [SDR(1), SIR(1, shrinkage=0.3)], ids=repr)
def test_loading_intervals_of_a_shrunk_fit_cover_the_truth_on_correlated_columns(model, rng):
    covered = []
    for _ in range(3):
        X = rng.normal(size=(150, 1)) + 0.2 * rng.normal(size=(150, 6))
        truth = np.eye(6)[0] / X[:, 0].std()
        y = X[:, 0] + rng.normal(size=150)
        table = model.fit(X, y).bootstrap(X, y, n_resamples=40, n_jobs=1)
        loadings = part(table, "loading")
        covered += ((loadings["lower"] <= truth) & (truth <= loadings["upper"])).tolist()

    assert np.mean(covered) > 0.8


def test_scores_out_of_bag_expose_a_wide_fit_to_noise(rng):
    X, y = rng.normal(size=(40, 300)), np.arange(40) % 2

    scores = part(SIR().fit(X, y).bootstrap(X, y, n_resamples=50), "score")

    assert scores["estimate"][0] > 5
    assert scores["median"][0] < 0.3


def test_groups_are_left_out_whole(patients, rng):
    X, y, groups = patients
    X = np.column_stack([X, rng.normal(size=(30, 16))[groups]])
    model = SIR().fit(X, y)
    leaky, honest = (model.bootstrap(X, y, groups=g, n_resamples=40) for g in (None, groups))

    assert part(honest, "score")["median"][0] < part(leaky, "score")["median"][0] / 3


def test_a_partial_method_is_scored_inside_its_groups(rng):
    X = np.column_stack([rng.normal(size=(400, 3)), np.arange(400) % 2])
    y = X[:, 0] + rng.normal(size=400)
    X[:, 0] += 20 * X[:, 3]

    scores = part(PartialSIR(1, by=3).fit(X, y).bootstrap(X, y, n_resamples=30), "score")

    assert scores["median"][0] == pytest.approx(scores["estimate"][0], rel=0.3)


@pytest.mark.parametrize("model", [DR(2), OrderedPCA(2, order="eigenvalue")], ids=repr)
def test_a_class_of_one_row_and_relative_weights_are_resampled(model, curved, rng):
    X, y = curved[0], np.append(curved[1][1:] > 1, 2)
    weights = rng.uniform(0.5, 1.5, size=400)

    table = model.fit(X, y, weights).bootstrap(X, y, weights, n_resamples=20)

    assert (table["lower"] <= table["upper"]).all()
    assert table.attrs["resamples"].startswith("20 ")


def test_refits_in_threads_neither_warn_nor_change_the_warning_filters(rng):
    X, y = rng.normal(size=(20, 30)), np.arange(20) % 2
    with pytest.warns(SaturatedWarning):
        model = SIR(shrinkage=0).fit(X, y)

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(2) as pool:
        before = list(warnings.filters)
        tables = list(pool.map(lambda _: model.bootstrap(X, y, n_resamples=30), range(2)))
        assert warnings.filters == before
    pd.testing.assert_frame_equal(*tables)
