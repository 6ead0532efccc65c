import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ordsdr import DR, OPG, SAVE, SIR, PartialSAVE, PartialSIR
from ordsdr.inference.coordinates import holm


def found(table):
    return table.loc[table["p_adjusted"] < 0.01, "column"].tolist()


def test_each_method_gets_a_classical_test_that_sees_what_it_sees(rng):
    X = rng.normal(size=(500, 5))
    y = X[:, 0] + X[:, 1] ** 2

    assert found(SIR().fit(X, y).coordinate_tests(X, y, kind="general")) == ["x0"]
    assert found(DR().fit(X, y).coordinate_tests(X, y, kind="general")) == ["x0", "x1"]
    assert found(OPG(2).fit(X, y).coordinate_tests(X, y, kind="general")) == ["x0", "x1"]


def test_two_classes_give_the_partial_f_test_of_discriminant_analysis(rng):
    y = np.arange(2000) % 2
    X = rng.normal(size=(2000, 3)) + np.outer(y, [1, 0.1, 0])
    ours = SIR().fit(X, y).coordinate_tests(X, y, columns=1, kind="normal")["p_value"][0]

    full, reduced = (np.linalg.lstsq(np.c_[A, y * 0 + 1], y)[1][0] for A in (X, X[:, [0, 2]]))
    assert ours == pytest.approx(stats.f.sf((reduced / full - 1) * 1996, 1, 1996), rel=0.05)


def test_a_full_one_hot_set_is_tested_as_one(rng):
    level = rng.integers(3, size=400)
    X = pd.DataFrame(np.c_[np.eye(3)[level], rng.normal(size=(400, 2))], columns=[*"abcde"])
    y = level + rng.normal(size=400)
    model, coded = SIR().fit(X, y), X.drop(columns="a")

    sets = {"level": ["a", "b", "c"], "a": "a", "d": 3}
    table = model.coordinate_tests(X, y, columns=sets, kind="general")
    without = (
        SIR().fit(coded, y).coordinate_tests(coded, y, columns=[["b", "c"], "d"], kind="general")
    )

    assert table["df"].tolist() == [18, 0, 9]
    assert table["p_value"][0] < 1e-10
    assert table["p_value"][1] == 1
    assert_allclose(table["statistic"][[0, 2]], without["statistic"])
    assert without["column"].tolist() == ["b + c", "d"]


def test_the_joint_test_holds_its_level_on_skewed_columns(rng):
    X = rng.gamma(3, size=(3000, 150))
    y = rng.integers(3, size=3000)

    p_values = DR().fit(X, y).coordinate_tests(X, y, kind="general")["p_value"]

    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_partial_method_does_not_test_its_own_grouping(curved):
    X, y = np.column_stack([np.arange(400) % 2, curved[0]]), curved[1]

    assert "x0" not in PartialSIR(by=0).fit(X, y).coordinate_tests(X, y)["column"].tolist()


def test_holm_steps_down():
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(("Method", "ones"), [(SIR, 1), (SIR, 3), (SAVE, 200), (DR, 1)])
@pytest.mark.parametrize("kind", ["robust", "general"])
def test_rare_and_balanced_levels_are_not_found_in_noise(kind, Method, ones, rng):
    p_values = []
    for _ in range(4):
        X, y = rng.permuted(np.tile(np.arange(400) < ones, (20, 1)), axis=1).T, rng.normal(size=400)
        table = Method().fit(X, y).coordinate_tests(X, y, kind=kind)
        p_values += table["p_value"].tolist()

    assert np.mean(np.less_equal(p_values, 0.05)) <= 0.1


@pytest.mark.parametrize("kind", ["robust", "general"])
def test_partial_save_ignores_a_spread_that_differs_only_between_groups(kind, rng):
    group = np.arange(600) % 2
    X = np.column_stack([rng.normal(size=(600, 3)), group])
    X[:, 2] *= 1 + group
    y = X[:, 0] ** 2

    assert found(PartialSAVE(by=3).fit(X, y).coordinate_tests(X, y, kind=kind)) == ["x0"]
