import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm

from ordsdr import score_directions, subspace_distance
from ordsdr.studies import DESIGNS, Population, bayes_error, central_subspace, delta, psi


def log_odds(population, X, basis=None):
    basis = np.eye(X.shape[1]) if basis is None else basis
    parts = zip(population.means, population.covariances, population.priors, strict=True)
    logs = np.array(
        [
            multivariate_normal(basis @ mean, basis @ covariance @ basis.T).logpdf(X @ basis.T)
            + np.log(prior)
            for mean, covariance, prior in parts
        ]
    )
    return logs - logs[0]


def random_population(rng, H=2, p=5, shared=False):
    roots = np.eye(p) + 0.3 * rng.normal(size=(1 if shared else H, p, p))
    return Population(rng.normal(size=(H, p)), (roots @ roots.mT).squeeze(), rng.uniform(1, 2, H))


def test_the_example_has_its_best_direction_last():
    assert_allclose(delta(DESIGNS["example"].population, np.eye(3)), [0, 2**0.5, 5])


def test_psi_of_two_classes_is_delta_squared_times_the_priors(rng):
    population, directions = random_population(rng), rng.normal(size=(6, 5))
    expected = population.priors.prod() * delta(population, directions) ** 2
    assert_allclose(psi(population, 7 * directions), expected)


@pytest.mark.parametrize(("order", "criterion", "H"), [("t", delta, 2), ("f", psi, 4)])
def test_sample_criteria_rank_as_the_population_does_as_n_grows(order, criterion, H, rng):
    spreads = np.arange(1, H + 1)[:, None, None] * np.diag([9.0, 1, 4, 2, 0.5])
    gaps = np.sqrt(spreads[0].diagonal()) * [0.2, 0.4, 0, 0.8, 0.6]
    population = Population(np.outer(range(H), gaps), spreads, range(2, H + 2))
    directions = np.eye(5)
    truth = criterion(population, directions).argsort()

    def share_right(n):
        right = 0
        for _ in range(20):
            y = np.repeat(np.arange(H), np.ceil(n * population.priors).astype(int))
            scores = score_directions(population.draw(y, rng), y, directions, order=order)
            right += (np.argsort(scores) == truth).all()
        return right / 20

    assert share_right(20) < share_right(500) <= share_right(10_000) == 1


def test_the_bayes_error_is_the_area_under_all_but_the_highest_density(rng):
    population, direction = random_population(rng, 3), rng.normal(size=5)
    line = np.linspace(-40, 40, 200_001)
    sds = np.sqrt(population.covariances @ direction @ direction)
    heights = population.priors * norm.pdf(line[:, None], population.means @ direction, sds)
    expected = 1 - np.trapezoid(heights.max(axis=1), line)
    assert_allclose(bayes_error(population, direction), expected, atol=1e-7)


def test_with_one_covariance_a_larger_delta_is_a_smaller_error(rng):
    population, directions = random_population(rng, shared=True), rng.normal(size=(200, 5))
    errors = bayes_error(population, directions)[delta(population, directions).argsort()]
    assert (np.diff(errors) < 1e-15).all()
    even = Population(population.means, population.covariances)
    assert_allclose(bayes_error(even, directions), norm.cdf(-delta(even, directions) / 2))


def test_one_class_of_constant_variance_does_not_make_delta_order_the_errors():
    population = Population([[0, 0], [1, 1]], [np.eye(2), np.diag([1, 100])])
    deltas, errors = delta(population, np.eye(2)), bayes_error(population, np.eye(2))
    assert deltas[0] > 7 * deltas[1]
    assert errors[0] > 3 * errors[1]


@pytest.mark.parametrize("variance", [0.05, 3, 100])
def test_both_classes_of_constant_variance_do_make_delta_order_the_errors(variance, rng):
    population = Population([np.zeros(5), np.arange(5)], [np.eye(5), variance * np.eye(5)], [1, 2])
    directions = rng.normal(size=(200, 5))
    errors = bayes_error(population, directions)[delta(population, directions).argsort()]
    assert (np.diff(errors) < 1e-15).all()


def test_ldas_subspace_is_the_precision_times_the_mean_gaps(rng):
    population = random_population(rng, 3, shared=True)
    gaps = population.means[1:] - population.means[0]
    expected = np.linalg.solve(population.covariances[0], gaps.T).T
    for rule in ("lda", "qda"):
        assert subspace_distance(central_subspace(population, rule), expected) < 1e-9


def test_ldas_error_is_set_by_the_mahalanobis_distance():
    population = DESIGNS["L1"].population
    distance = np.sqrt(np.linalg.inv(population.covariances[0]).sum())
    error = bayes_error(population, central_subspace(population, "lda"))
    assert_allclose(error, norm.cdf(-distance / 2))


@pytest.mark.parametrize("name", ["Q1", "Q2", "S1", "config2"])
def test_qdas_subspace_is_that_of_the_precision_gaps_and_keeps_the_posteriors(name, rng):
    population = DESIGNS[name].population
    precisions = np.linalg.inv(population.covariances)
    slopes = (precisions @ population.means[..., None])[..., 0]
    _, sizes, span = np.linalg.svd(np.vstack([slopes - slopes[0], *(precisions - precisions[0])]))
    basis, X = central_subspace(population), population.sample(20, rng)[0]
    assert subspace_distance(basis, span[sizes > 1e-9]) < 1e-8
    assert_allclose(log_odds(population, X, basis), log_odds(population, X), atol=1e-7)


def test_equal_classes_have_an_empty_subspace():
    assert central_subspace(Population(np.ones((2, 3)), np.eye(3))).shape == (0, 3)


BAYES_ERRORS = {"Q1": 0.0015, "Q2": 0.058, "Q3": 0.309, "L1": 0.166, "L2": 0.079, "L3": 0.056}
BAYES_ERRORS |= {"S1": 0.077, "S2": 0.320}


@pytest.mark.parametrize(("name", "published"), BAYES_ERRORS.items())
def test_each_design_has_its_stated_bayes_error(name, published, rng):
    population = DESIGNS[name].population
    X, y = population.sample(10_000, rng)
    error = np.mean(log_odds(population, X, central_subspace(population)).argmax(axis=0) != y)
    assert abs(error - published) < 4 * np.sqrt(published / len(y))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Population([0, 1], np.eye(2)), "means has shape"),
        (lambda: Population(np.eye(2), np.eye(3)), "covariances has shape"),
        (lambda: Population(np.eye(2), np.ones((2, 2))), "class 0 is not symmetric positive"),
        (lambda: Population(np.eye(2), np.eye(2), [1, 0]), "2 positive numbers"),
        (lambda: delta(Population(np.eye(3), np.eye(3)), [1, 0, 0]), "Use psi"),
        (lambda: psi(Population(np.eye(3), np.eye(3)), [1, 0]), "rows of 3 numbers"),
    ],
)
def test_impossible_parameters_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
