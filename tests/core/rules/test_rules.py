"""The rules and their scoring agree with SciPy and with direct computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator, make_smoothing_spline
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LogisticRegression

from ordsdr.core.heldout.scorers import LogLossScorer
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.rules.affine import LogLoss, SquaredLoss, likelihood_path
from ordsdr.core.rules.centres import synthetic_centres
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.held import Held
from ordsdr.core.rules.matern import Prior, minus_log_posterior
from ordsdr.core.rules.network import Network, Prototypes
from ordsdr.core.rules.spline import SplineBasis, regress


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


def test_the_logistic_path_is_scikit_learn_s_logistic_regression(rng):
    y = rng.integers(3, size=300)
    X = rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)) + np.eye(4)[y]
    weights, shares = rng.uniform(0.5, 2, 300), np.zeros(3)
    np.add.at(shares, y, weights / weights.sum())
    for penalty, rule in zip(
        (20, 2), likelihood_path(X, LogLoss(y, weights), (20, 2)), strict=True
    ):
        expected = LogisticRegression(C=1 / penalty, tol=1e-8).fit(X, y, weights).predict_proba(X)
        assert_allclose(softmax(rule(X) + np.log(shares), axis=1), expected, atol=0.01)


def differences(function, at):
    steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([function(at + h) - function(at - h) for h in steps], at.shape) / 2e-6


@pytest.mark.parametrize(
    "start",
    [Network.flat(2, (5,), 3), Network.flat(2, (5, 4), 3), Prototypes.among(np.eye(6, 2), 3)],
    ids=["one layer", "two layers", "prototypes"],
)
def test_the_gradients_of_a_network_are_its_differences(start, rng):
    Rule, arrays = type(start), [rng.normal(size=own.shape) for own in start.arrays]
    parts, pulls = [rng.normal(size=(2, 9)), *arrays], rng.normal(size=(3, 9))
    network = Rule(*arrays)
    found = network.backward(*network.forward(parts[0]), pulls)

    for k, part in enumerate(parts):

        def pulled(own, k=k):
            scores, *rest = *parts[:k], own, *parts[k + 1 :]
            return np.vdot(Rule(*rest)(scores.T), pulls.T)

        assert_allclose(found[k], differences(pulled, part), atol=1e-6)


def test_the_squared_loss_has_the_gradient_of_its_value(rng):
    loss, outputs = (
        SquaredLoss(rng.normal(size=(9, 2)), rng.uniform(1, 2, 9)),
        rng.normal(size=(2, 9)),
    )
    assert_allclose(loss(outputs)[1], differences(lambda own: loss(own)[0], outputs), atol=1e-5)


@pytest.mark.parametrize("smoothness", [2.5, np.inf])
def test_the_marginal_likelihood_has_the_gradient_of_its_value(smoothness, rng):
    given = rng.normal(size=(20, 3)), rng.normal(size=(20, 2)), rng.uniform(1, 2, 20), smoothness
    point = rng.normal(0, 0.5, 8)
    expected = differences(lambda own: minus_log_posterior(own, *given)[0], point)
    assert_allclose(minus_log_posterior(point, *given)[1], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (lambda z: 3 * z, [-30, 30]),  # a line runs on
        (lambda z: np.minimum(z, 0.5), [-10, 0.5]),  # a level end stays level
        (lambda z: np.sin(2 * z), [-np.sin(2), np.sin(2)]),  # and so does one that has turned back
    ],
)
def test_beyond_its_box_a_rule_never_returns_to_its_middle(curve, expected):
    held = Held(curve, np.array([-1.0]), np.array([1.0]), is_classes=False)
    assert_allclose(held(np.array([[-10.0], [10.0]]))[:, 0], expected)


def test_the_floored_log_loss_and_its_gradient_follow_their_definition(rng):
    codes, weights, outputs = np.arange(12) % 3, np.repeat([1.0, 2, 5], 4), rng.normal(size=(3, 12))

    def direct(outputs):
        chances = softmax(outputs + np.log(np.bincount(codes, weights))[:, None], axis=0)
        return -weights @ np.log(chances[codes, np.arange(12)] + 0.02)

    loss, gradient = LogLoss(codes, weights, 0.02)(outputs.copy())
    assert loss == pytest.approx(direct(outputs))
    assert_allclose(gradient, differences(direct, outputs), atol=1e-5)


def test_the_matern_rule_with_every_row_as_a_centre_is_kernel_ridge_regression(rng):
    points, new = rng.normal(size=(2, 60, 3))
    y = np.sin(2 * points[:, :1]) + 0.2 * rng.normal(size=(60, 1))
    rule = Prior().fit(points, y, np.ones(60), points)

    def kernel(a, b):  # a plane, and an intercept with no penalty to speak of
        return Matern(np.sqrt(3), nu=1.5)(a, b) + a @ b.T / 10 + 1e6

    ridges = [kernel(points, points) + penalty * np.eye(60) for penalty in (0.5, 0.1, 0.02)]
    gaps = [np.abs(kernel(new, points) @ np.linalg.solve(K, y) - rule(new)).max() for K in ridges]
    slopes = [(rule(new + step) - rule(new - step))[:, 0] / 2e-5 for step in 1e-5 * np.eye(3)]
    assert min(gaps) < 1e-3
    assert_allclose(rule.gradients(new), np.transpose(slopes), atol=1e-5)


@pytest.mark.parametrize("on_a_grid", [False, True])
def test_no_centre_is_one_of_the_points(on_a_grid, rng):
    points = rng.integers(4, size=(200, 3)) * 1.0 if on_a_grid else rng.normal(size=(200, 3))
    centres = synthetic_centres(points, 300)
    assert cdist(centres, points).min() > 1e-3
    assert np.median(cdist(centres, points).min(axis=1)) < 0.6


def test_the_centres_show_a_group_s_mean_and_spread_but_none_of_its_rows(rng):
    """Five rows that move so as to keep those two leave every centre in its place."""
    points = np.sort(rng.uniform(-1, 1, size=(40, 1)), axis=0)
    points += np.arange(40)[:, None] // 5 - 3.5
    mirrored = points.copy()
    mirrored[:5] = 2 * points[:5].mean() - points[:5]

    assert cdist(mirrored[:5], points).min() > 1e-4
    assert_allclose(synthetic_centres(mirrored, 60), synthetic_centres(points, 60), atol=1e-12)


def test_calibrated_probabilities_expect_as_many_rare_events_as_there_are(rng):
    margin = rng.normal(size=4000)
    labels = (rng.random(4000) < expit(margin - 3)).astype(int)
    biased = np.array([0 * margin, margin - 2])
    scorer = LogLossScorer(labels, np.ones(4000), np.bincount(labels) / 4000)
    assert scorer.calibrate(biased)(biased.T)[:, 1].sum() == pytest.approx(labels.sum(), 0.02)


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
    gradients = spline.basis.cubic_gradients(new, spline.coefficients)

    assert_allclose(spline(new), expected(new), atol=1e-3)
    assert_allclose(gradients, np.stack(slopes, axis=2), atol=1e-3)


def test_the_scorer_finds_the_best_temperature_at_any_scale(rng):
    margin = rng.normal(size=2000)
    labels = (rng.random(2000) < expit(1.5 * margin)).astype(int)
    rules = np.array([[0 * margin, scale * margin] for scale in (1e-4, 1.0, 1e4)])
    scored = LogLossScorer(labels, np.ones(2000), np.array([0.5, 0.5]))(rules, floor=0.0)
    best = minimize_scalar(lambda t: -np.log(expit(t * margin * (2 * labels - 1))).sum())

    assert_allclose(scored.scales * [1e-4, 1.0, 1e4], best.x, rtol=0.1)
    assert_allclose(scored.losses.sum(axis=1), best.fun, rtol=2e-3)
    assert (scored.reported == ((margin > 0) != labels)).all()
