"""Each candidate is the textbook fit that it claims to be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.linear_model import Ridge

from ordsdr import SIR, subspace_distance
from ordsdr.core.data.sample import Survival, deviance_residuals
from ordsdr.core.search.families import fit_candidates, likelihood
from ordsdr.core.search.families import ridge as family
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Screen, forward_selection
from ordsdr.core.search.training import Training


def ridge(training, rule, counts, penalty):
    candidates = [family.Ridge(Screen(count), 1, rule, penalty) for count in counts]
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
    (model,) = ridge(Training(X, Response(y, None, np.ones(50), 1.0)), "lda", [None], 3.0)
    named = SIR(shrinkage=0.75).fit(X, y)
    assert subspace_distance(model.widened(p)[:2], named.components_) < 1e-8


@pytest.mark.parametrize("p", [4, 50])
def test_cox_regression_maximises_the_penalised_partial_likelihood_with_ties(p, rng):
    X, weights = rng.normal(size=(40, p)) * rng.uniform(0.1, 9, p), rng.integers(1, 3, 40) * 1.0
    times = Survival(
        rng.random(40) < 0.7, rng.exponential(np.exp(X[:, 0] / X[:, 0].std())).round(1)
    )
    residuals = deviance_residuals(times, weights)[:, None]
    training = Training(X, Response(np.arange(40) % 2, residuals, weights, 1.0, times))
    model = likelihood.Likelihood(Screen(), 1, "cox", 5.0, (5.0,)).fit(training)

    def objective(slopes):
        risks, at_risk = X / training.sd @ slopes, times.time >= times.time[:, None]
        terms = logsumexp(risks + np.log(weights), b=at_risk, axis=1) - risks
        return (weights * times.event) @ terms + 2.5 * slopes @ slopes

    expected, found = minimize(objective, np.zeros(p)).x, model.widened(p)[0] * training.sd
    assert found @ expected / np.linalg.norm(found) / np.linalg.norm(expected) > 0.999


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
