"""Each candidate is the textbook fit that it claims to be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from ordsdr import SIR, subspace_distance
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.families import fit_candidates
from ordsdr.core.search.final import widen
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen, forward_selection
from ordsdr.core.search.training import Training


def ridge(training, rule, counts, penalty):
    candidates = [Candidate("ridge", rule, Screen(count), 1, penalty) for count in counts]
    return fit_candidates(training, candidates)


@pytest.mark.parametrize("p", [12, 150])
def test_ridge_of_numbers_is_scikit_learn_s_on_every_screen(p, rng):
    X, weights = rng.normal(size=(50, p)) * rng.uniform(0.1, 9, p) + 3, rng.uniform(1, 2, 50)
    y = X[:, 0] + rng.normal(size=50)
    training = Training(X, Response(1 * (y > 3), y[:, None], weights, 1.0))
    for model in ridge(training, "line", [5, p // 2, None], 0.3):
        scaled = (X / training.sd)[:, model.columns]
        expected = Ridge(0.3 * weights.sum()).fit(scaled, y, weights).predict(scaled)
        assert_allclose(
            model.rule(training.scores(X, model.columns, model.directions))[:, 0], expected
        )


@pytest.mark.parametrize("p", [12, 150])
def test_ridge_of_classes_spans_shrunk_sir(p, rng):
    y = np.arange(50) % 3
    X = (rng.normal(size=(50, p)) + np.eye(p)[y]) * rng.uniform(0.1, 9, p)
    (model,) = ridge(Training(X, Response(y, None, np.ones(50), 1.0)), "normal", [None], 3.0)
    named = SIR(shrinkage=0.75).fit(X, y)
    assert subspace_distance(widen(model, p)[:2], named.components_) < 1e-8


def test_forward_selection_passes_over_a_copy_of_a_chosen_column(rng):
    X = rng.normal(size=(300, 5))
    X[:, 1] = X[:, 0] + 0.01 * rng.normal(size=300)
    y = 3 * X[:, :1] + X[:, 4:]
    X -= X.mean(axis=0)
    assert forward_selection(X / np.linalg.norm(X, axis=0), y - y.mean(), 2)[1] == 4


def test_the_spread_screen_is_not_led_by_rare_or_skewed_idle_columns(rng):
    y = np.arange(240) % 4
    X = np.column_stack(
        [rng.random((240, 40)) < 0.02, rng.lognormal(size=(240, 40)), rng.normal(size=240)]
    )
    X[:, -1] *= 1 + 0.6 * y
    assert Training(X, Response(y, None, np.ones(240), 1.0)).ranked("spread")[0] == 80
