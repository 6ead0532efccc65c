"""The rules and their scoring agree with SciPy and with direct computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ordsdr.core.search.learner import Learner, learners
from ordsdr.core.search.recipe import Recipe
from scipy.interpolate import RBFInterpolator, make_smoothing_spline
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import multivariate_normal

from ordsdr.core.data.sample import Sample
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.rules.calibration import LogLossScorer
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import SplineBasis, regress
from ordsdr.core.search.screening import Screen
from ordsdr.core.selection.folds import make_folds
from ordsdr.core.selection.holdout import set_trials
from ordsdr.core.selection.losses import CVLosses


def odds(log_likelihoods):
    return log_likelihoods - log_likelihoods[..., :1, :]


@pytest.mark.parametrize("blend", [0.0, 0.6])
def test_one_factorisation_gives_the_normal_rule_of_every_leading_dimension(blend, rng):
    y = np.arange(90) % 3
    X = rng.normal(size=(90, 4)) @ rng.normal(size=(4, 4)) * (1 + y[:, None]) + y[:, None]
    moments = slice_moments(X, y, 3)
    nested = GaussianRule.of(moments, blend).nested(X, [1, 2, 3, 4])

    covariances = blend * moments.covariances + (1 - blend) * moments.within
    for d in range(1, 5):
        pairs = zip(moments.means, covariances, strict=True)
        direct = [multivariate_normal(m[:d], c[:d, :d]).logpdf(X[:, :d]) for m, c in pairs]
        assert_allclose(odds(nested[d - 1]), odds(np.array(direct)), atol=1e-8)


@pytest.mark.parametrize("members", [(), ((Screen(4), 0.15, 1.0),)], ids=["plain", "average"])
def test_merged_fold_moments_and_the_lda_shortcut_equal_a_refit(members, rng):
    y = np.arange(150) % 3
    X = rng.normal(size=(150, 7)) + np.eye(7)[y]
    folds = make_folds(Sample(X, y, np.arange(3), rng.uniform(1, 2, 150), "relative"))
    trials, _ = set_trials(folds, folds.sample.y)
    merged = learners(folds, trials)[1][2]
    recipe = Recipe(Screen(4), 0.15, "sir", "eigenvalue", members=members)
    view = Learner(folds, trials[2].train, None).view(recipe, None)

    assert merged.moments is not None
    refit = GaussianRule.of(view.moments, 0.0, view.lifts)(view.scores(X)).T
    assert_allclose(odds(merged.linear(Screen(4), (0.15,), X)[0]), odds(refit), atol=1e-8)


def test_the_cubic_spline_of_one_score_is_the_smoothing_spline(rng):
    x = np.sort(rng.uniform(-2, 2, 25))
    y, grid = np.sin(2 * x) + 0.2 * rng.normal(size=25), np.linspace(x[0], x[-1], 50)
    spline = regress(SplineBasis(x[:, None], 1.0, 3), x[:, None], y[:, None], np.ones(25), [0.12])
    # The integral of the squared second derivative is 12 times the radial penalty.
    assert_allclose(
        spline(grid[:, None])[:, 0], make_smoothing_spline(x, y, lam=0.01)(grid), atol=2e-3
    )


def test_the_cubic_spline_of_three_scores_and_its_gradient_match_scipy(rng):
    points, new = rng.normal(size=(2, 40, 3))
    targets = np.sin(points[:, :2])
    spline = regress(SplineBasis(points, 1.0, 3), points, targets, np.ones(40), [1e-9])
    expected = RBFInterpolator(points, targets, kernel="cubic")
    slopes = [(expected(new + step) - expected(new - step)) / 2e-5 for step in 1e-5 * np.eye(3)]

    assert_allclose(spline(new), expected(new), atol=1e-3)
    assert_allclose(spline.cubic_gradients(new), np.stack(slopes, axis=2), atol=1e-3)


def test_the_judge_finds_the_best_sharpness_at_any_scale(rng):
    margin = rng.normal(size=2000)
    labels = (rng.random(2000) < expit(1.5 * margin)).astype(int)
    rules = np.array([[0 * margin, scale * margin] for scale in (1e-4, 1.0, 1e4)])
    verdict = LogLossScorer(labels, np.ones(2000), np.array([0.5, 0.5]))(rules, floor=0.0)
    best = minimize_scalar(lambda t: -np.log(expit(t * margin * (2 * labels - 1))).sum())

    assert_allclose(verdict.sharpness * [1e-4, 1.0, 1e4], best.x, rtol=0.1)
    assert_allclose(verdict.losses.sum(axis=1), best.fun, rtol=2e-3)
    assert (verdict.wrong == ((margin > 0) != labels)).all()


def test_the_best_of_many_coins_is_reported_as_a_coin(rng):
    lowest, honest = [], []
    for wrong in (rng.random((20, 300, 80)) < 0.5).astype(float):
        ledger = CVLosses(np.ones(80))
        ledger.add(list(range(300)), wrong, wrong, np.zeros(300))
        lowest.append(wrong.mean(axis=1).min())
        honest.append(ledger.bias_corrected_loss())

    assert np.mean(lowest) < 0.36
    assert np.mean(honest) == pytest.approx(0.5, abs=0.02)
