"""The dimension chosen on held-out folds is the planted one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from ordsdr import DR, SIR, OrderedPCA
from ordsdr.core import dimension
from ordsdr.core.data.sample import Sample
from ordsdr.core.dimension import choose_dimension

SIGNALS = {
    "linear": (1, lambda x, e: x[0] + x[1] + 0.5 * e),
    "symmetric": (1, lambda x, e: x[0] ** 2 + 0.5 * e),
    "two symmetric": (2, lambda x, e: x[0] * x[1] + 0.3 * e),
    "mixed": (2, lambda x, e: x[0] + x[1] ** 2 + 0.5 * e),
    "classes": (2, lambda x, e: x[0] * x[1] > 0),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_the_planted_dimension_is_found(name, rng):
    d, link = SIGNALS[name]
    draws = rng.normal(size=(10, 1000, 11))
    found = [DR("auto").fit(a[:, :10], link(a.T, a[:, 10])).n_components_ for a in draws]
    assert found.count(d) >= 9


@pytest.mark.parametrize("shape", [(500, 8), (50, 400)])
def test_no_signal_is_said_aloud(shape, rng):
    with pytest.warns(UserWarning, match="better than chance"):
        model = SIR("auto").fit(rng.normal(size=shape), rng.normal(size=shape[0]))
    assert model.n_components_ == 1


def test_the_order_is_chosen_with_the_dimension(rng):
    X = rng.normal(size=(600, 6)) * [9, 7, 5, 3, 2, 1]
    y = X[:, 5] + 0.3 * rng.normal(size=600)

    assert OrderedPCA("auto").fit(X, y).n_components_ == 1
    assert OrderedPCA("auto", order="eigenvalue").fit(X, y).n_components_ == 6


def test_a_later_order_wins_where_it_is_better(rng):
    X = rng.normal(size=(400, 4))
    axes = np.eye(4)
    choice = choose_dimension(
        Sample(X, X[:, 3] ** 2), lambda *_: [axes, axes[::-1]], orders=("f", "eigenvalue")
    )
    assert (choice.order, choice.n_components) == ("eigenvalue", 1)


def test_sparse_rows_with_copies_give_the_dense_choice(rng):
    X = rng.poisson(0.5, size=(300, 4)).astype(float)
    y = X[:, 0] + 0.7 * rng.normal(size=300) > 0.5
    dense, compressed = (DR("auto").fit(rows, y).cv_results_ for rows in (X, csr_array(X)))
    assert_allclose(compressed["log_loss"], dense["log_loss"], rtol=1e-4)


def test_a_refit_may_return_a_function_of_the_rows(rng):
    X = rng.normal(size=(400, 4))
    y = X[:, 0] * X[:, 1] + 0.2 * rng.normal(size=400)
    choice = choose_dimension(Sample(X, y), lambda *_: [lambda rows: rows * rows[:, [1]]])
    assert (choice.n_components, choice.has_signal) == (1, True)


def test_another_loss_decides_in_place_of_the_normal_rules(rng):
    def best_at_three(sample, trials, scores):
        return np.full(sum(len(trial.held_out) for trial in trials), abs(scores[0].shape[1] - 3.0))

    X = rng.normal(size=(200, 5))
    choice = choose_dimension(Sample(X, X[:, 0]), lambda *_: [np.eye(5)], loss=best_at_three)
    assert choice.n_components == 3


def test_methods_of_one_dimension_at_a_time_stop_early_and_never_see_held_out_rows(rng):
    X, calls = rng.normal(size=(500, 9)), []

    def refit(train, d):
        calls.append((d, len(train.y)))
        return [np.eye(9)[:d]]

    choice = choose_dimension(Sample(X, X[:, 0] + X[:, 1] ** 2), refit, largest=9, nested=False)
    assert choice.n_components == 2
    assert set(calls) == {(d, 400) for d in (1, 2, 3, 4)}


def test_groups_keep_near_copies_from_passing_for_signal(rng):
    groups = np.repeat(np.arange(30), 4)
    X = rng.normal(size=(30, 60))[groups] + 0.01 * rng.normal(size=(120, 60))

    assert "no signal" not in repr(SIR("auto").fit(X, groups % 2).summary())
    with pytest.warns(UserWarning, match="better than chance"):
        SIR("auto").fit(X, groups % 2, groups=groups)


def test_scoring_one_dimension_at_a_time_gives_the_same_losses(rng, monkeypatch):
    y = np.arange(400) % 8
    X = rng.normal(size=(400, 10)) + rng.normal(size=(8, 10))[y]
    together = DR("auto").fit(X, y).cv_results_["log_loss"]
    monkeypatch.setattr(dimension, "_MOST_LIKELIHOODS", 1)
    assert_allclose(DR("auto").fit(X, y).cv_results_["log_loss"], together, rtol=1e-5)
