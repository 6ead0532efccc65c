import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from ordsdr import DR, LAD, PHD, SAVE, SIR, SIR2, LassoSIR, OrderedPCA, PartialSAVE
from ordsdr.inference.resampling import statistics


@pytest.fixture(params=["robust", "permutation"])
def significant(request):
    def ranks(model, X, y, n_permutations=39, groups=None):
        options = {"kind": request.param, "n_permutations": n_permutations, "groups": groups}
        table = model.fit(X, y).ordering_test(X, y, **options)
        return table.loc[table["p_value"] <= 0.05, "rank"].tolist()

    return ranks


@pytest.mark.parametrize(("Method", "n", "p"), [(DR, 100, 8), (SIR, 20, 100)])
def test_noise_gives_uniform_p_values(Method, n, p, rng):
    p_values, y = [], np.arange(n) % 2
    for _ in range(100):
        X = rng.normal(size=(n, p))
        table = (
            Method()
            .fit(X, y)
            .ordering_test(X, y, kind="permutation", n_permutations=9, random_state=rng)
        )
        p_values.append(table["p_value"].min())

    assert stats.chisquare(np.bincount(np.rint(10 * np.array(p_values)).astype(int))[1:])[1] > 0.01


def test_two_classes_give_hotellings_p_value(rng):
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 4)) + np.outer(y, [0.2, 0, 0, 0])
    model = SIR().fit(X, y)
    root = model.eigenvalues_[0]

    exact = stats.f.sf(root / (1 - root) * 195 / 4, 4, 195)
    assert model.ordering_test(X, y, kind="permutation", n_permutations=4999)["p_value"][
        0
    ] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("order", ["auto", "welch", "bayes_error", "eigenvalue"])
@pytest.mark.parametrize("Method", [SIR, SAVE, SIR2, DR])
def test_stacked_permutations_equal_refits_from_scratch(Method, order, curved, monkeypatch):
    monkeypatch.setattr(statistics, "_NUMBERS_A_BATCH", 1)
    model = Method(order=order).fit(*curved)
    stacked = model.ordering_test(*curved, kind="permutation", n_permutations=19)
    monkeypatch.setattr(statistics, "_STACKED", ())

    assert_frame_equal(stacked, model.ordering_test(*curved, kind="permutation", n_permutations=19))
    assert_allclose(stacked["score"], model.scores_)


def test_a_direction_can_stand_out_by_spread_or_curvature(significant, rng):
    X = rng.normal(size=(400, 6))
    y = X[:, 2] ** 2 + 0.2 * rng.normal(size=400)

    for model in SAVE(), DR(), PHD(), LAD(2):
        assert significant(model, X, y) == [1]


def test_a_real_direction_does_not_carry_the_next_one_with_it(significant, rng):
    second = 0
    for _ in range(30):
        X = rng.normal(size=(200, 20))
        ranks = significant(DR(), X, X[:, 0] + 0.5 * rng.normal(size=200), n_permutations=19)
        assert ranks[0] == 1
        second += len(ranks) > 1

    assert second <= 3


@pytest.mark.parametrize("model", [SIR(), DR(), OrderedPCA(), LassoSIR(alpha=0.1)], ids=repr)
def test_a_signal_is_found_among_more_columns_than_rows(significant, model, rng):
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 500)) + np.outer(y, np.arange(500) < 30) * 1.5

    assert significant(model, X, y) == [1]


def test_leukaemia_has_one_direction(significant, leukaemia):
    assert significant(DR(), *leukaemia[:2]) == [1]


def test_groups_keep_dependent_rows_from_passing_as_evidence(significant, patients):
    X, y, groups = patients
    uneven = np.flatnonzero(np.arange(240) % 8 <= groups % 7 + 1)

    assert significant(SIR(), X, y) == [1]
    assert significant(SIR(), X, y, groups=groups) == []
    assert significant(SIR(), X[uneven], y[uneven], groups=groups[uneven]) == []


def test_a_response_that_varies_within_a_few_groups_is_tested_there(significant, rng):
    batch = np.repeat(np.arange(4), 50)
    X, y = rng.normal(size=(200, 3)) + batch[:, None], rng.normal(size=200) + batch

    assert significant(SIR(), X, y) == [1]
    assert significant(SIR(), X, y, groups=batch) == []
    assert significant(PartialSAVE(by=3), np.column_stack([X, batch]), y) == []
    assert significant(SIR(), X, y + X[:, 0] - X[:, 1], groups=batch)
