import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from ordsdr import SIR, BackwardElimination


@parametrize_with_checks(
    [BackwardElimination(n_features_to_select=1, weighting="counts")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "it has more columns than rows"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_products_and_squares_are_kept_and_noise_is_dropped(rng):
    X = rng.normal(size=(1000, 10))
    y = X[:, 0] + X[:, 3] * X[:, 7]

    selector = BackwardElimination(alpha=0.005).fit(X, y)

    assert selector.get_support(indices=True).tolist() == [0, 3, 7]
    assert len(selector.steps_) == 7
    assert (selector.steps_["p_value"] >= 0.005).all()


def test_sets_stay_together_and_one_of_two_copies_stays(rng):
    level, (x, noise) = rng.integers(3, size=500), rng.normal(size=(2, 500))
    X = pd.get_dummies(pd.DataFrame({"x": x, "copy": x, "noise": noise, "g": level}), columns=["g"])
    y = x + (level == 2) + 0.3 * rng.normal(size=500)

    selector = BackwardElimination(SIR(), alpha=0.01, column_sets=[["g_0", "g_1", "g_2"]]).fit(X, y)

    assert selector.get_feature_names_out().tolist() == ["x", "g_0", "g_1", "g_2"]


def test_counts_equal_repeated_rows(rng):
    X, counts = rng.normal(size=(200, 5)), rng.integers(0, 3, size=200)
    selector = BackwardElimination(n_features_to_select=2, weighting="counts")

    weighted = selector.fit(X, X[:, 0], counts).steps_
    repeated = selector.fit(X.repeat(counts, axis=0), X[:, 0].repeat(counts)).steps_

    pd.testing.assert_frame_equal(weighted, repeated)
    assert selector.transform(X).shape == (200, 2)


def test_wide_data_and_overlapping_sets_are_refused(rng):
    X, y = rng.normal(size=(30, 40)), np.arange(30) % 2
    with pytest.raises(ValueError, match="LassoSIR"):
        BackwardElimination().fit(X, y)
    with pytest.raises(ValueError, match="'x1' stands twice"):
        BackwardElimination(column_sets=[[0, 1], [1, 2]]).fit(X, y)


@pytest.mark.parametrize("kind", ["robust", "general"])
def test_one_of_two_near_copies_stays_among_many_columns(kind, rng):
    X = rng.normal(size=(500, 30)) + rng.normal(size=(500, 1))
    X[:, 29] = X[:, 0] + 1e-3 * rng.normal(size=500)
    y = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=500)

    kept = BackwardElimination(SIR(), alpha=0.001, kind=kind).fit(X, y).get_support(indices=True)

    assert kept.tolist() in ([0, 1], [1, 29])


def test_idle_skewed_columns_go(rng):
    X = np.exp((rng.normal(size=(400, 12)) + rng.normal(size=(400, 1))) / np.sqrt(2))
    y = X[:, 0] + 0.5 * rng.normal(size=400)

    robust, classical = (
        BackwardElimination(kind=k).fit(X, y).support_ for k in ("robust", "normal")
    )

    assert robust[0]
    assert robust.sum() <= 3 < classical.sum()


def test_columns_named_by_numbers_must_keep_their_order(rng):
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=[400.0, 402.5, 405.0])
    selector = BackwardElimination().fit(X, X[400.0])
    assert (selector.transform(X)[:, 0] == X[400.0]).all()
    with pytest.raises(ValueError, match="same order"):
        selector.transform(X.iloc[:, ::-1])
