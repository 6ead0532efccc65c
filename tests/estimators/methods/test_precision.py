import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.covariance import OAS, EmpiricalCovariance, LedoitWolf, graphical_lasso, ledoit_wolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import StandardScaler

from ordsdr import SSDR, subspace_distance
from ordsdr.core.methods.precision import mry
from ordsdr.estimators.methods.ssdr import estimate_precision

NAMES = ["sample", "ridge", "haff", "wang", "bodnar", "mry", "oas", "ledoit_wolf"]
ANY_SIZE = ["ridge", "wang", "mry", "oas", "ledoit_wolf"]


def classes(rng, n=30, p=5):
    y = np.arange(3 * n) % 3
    X = rng.normal(size=(3 * n, p)) @ (np.eye(p) + 0.2) * (1 + 0.3 * y[:, None])
    return X + np.outer(y, np.linspace(-1, 2, p)), y


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"precision": "sample"}, [67.162917, 11.649593, -1.144004]),
        ({"precision": "ridge", "penalty": 0.1}, [26.360205, 5.212439, -0.407647]),
        ({"precision": "haff"}, [34.965107, 6.034874, -0.520468]),
        ({"precision": "wang"}, [34.815484, 6.691005, -0.559504]),
        ({"precision": "bodnar"}, [47.014042, 7.899217, -0.159494]),
        ({"precision": "mry", "penalty": 0.05}, [28.066951, 6.537726, 0]),
        (
            {"precision": "mry", "penalty": 0.05, "penalty_form": "qda_standardized"},
            [21.026991, 3.315463, -0.656200],
        ),
        ({"precision": "oas"}, [34.167353, 6.771679, -0.524184]),
        ({"precision": "ledoit_wolf"}, [33.070519, 6.569082, -0.502186]),
    ],
)
def test_twenty_banknotes_give_the_check_values(shared, options, expected):
    X = pd.read_csv(shared / "reference" / "banknote.csv").iloc[:20, :6]
    P = estimate_precision(X, **options)
    tolerance = 1e-3 if options["precision"] == "mry" else 1e-5
    assert_allclose([P.trace(), P[0, 0], P[0, 1]], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", NAMES)
def test_every_estimator_tends_to_the_true_inverse(name, rng):
    covariance = np.diag([1.0, 2, 3, 4, 5]) + 1
    X = rng.multivariate_normal(np.zeros(5), covariance, 50_000)
    truth = np.linalg.inv(covariance)
    assert np.linalg.norm(estimate_precision(X, name) - truth) < 0.03 * np.linalg.norm(truth)


@pytest.mark.parametrize("name", NAMES)
def test_tripling_the_rows_divides_the_precision_by_nine(name, rng):
    X = rng.normal(size=(20, 6)) @ (np.eye(6) + 0.3)
    assert_allclose(9 * estimate_precision(3 * X, name), estimate_precision(X, name), atol=1e-4)


@pytest.mark.parametrize("name", NAMES[1:])
def test_regularising_beats_the_plain_inverse_on_few_rows(name, rng):
    draws = rng.normal(size=(5, 20, 10))
    own, plain = (
        np.median([np.linalg.norm(estimate_precision(X, one) - np.eye(10)) for X in draws])
        for one in (name, "sample")
    )
    assert own < plain / 3


def test_bodnar_stays_positive_definite_with_one_row_to_spare(rng):
    for X in rng.normal(size=(10, 11, 10)):
        assert np.linalg.eigvalsh(estimate_precision(X, "bodnar"))[0] > 0


@pytest.mark.parametrize(("name", "estimator"), [("oas", OAS()), ("ledoit_wolf", LedoitWolf())])
@pytest.mark.parametrize("p", [5, 60])
def test_shrinkage_estimators_give_the_directions_of_scikit_learns(name, estimator, p, rng):
    X, y = classes(rng, 15, p)
    X *= rng.uniform(0.1, 10, p)
    own, theirs = (SSDR(3, precision=precision).fit(X, y) for precision in (name, estimator))
    assert_allclose(own.components_, theirs.components_, atol=1e-7)


def test_ledoit_wolf_is_that_of_scikit_learn(rng):
    X = classes(rng)[0]
    assert_allclose(estimate_precision(X, "ledoit_wolf") @ ledoit_wolf(X)[0], np.eye(5), atol=1e-10)


def test_sample_is_the_unshrunk_default_and_the_empirical_covariance(rng):
    X, y = classes(rng, 12)
    unshrunk = SSDR(shrinkage=0).fit(X, y).components_
    for precision in ("sample", EmpiricalCovariance()):
        assert_allclose(SSDR(precision=precision).fit(X, y).components_, unshrunk, atol=1e-9)


def test_simple_mry_is_the_graphical_lasso_of_the_ridged_covariance(rng):
    X = classes(rng, 10, 8)[0]
    ridged = np.cov(X.T, bias=True) + 0.8 * np.eye(8)
    expected = graphical_lasso(ridged, 0.8, tol=1e-9, enet_tol=1e-11, max_iter=1000)[1]
    P = estimate_precision(X, "mry", penalty=0.8)
    assert_allclose(P, expected, atol=1e-4)
    assert (P == 0).any()


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (200, 1), (3, 1e3)])
def test_no_nearby_matrix_has_a_smaller_qda_objective(offset, spread, rng):
    X = (classes(rng, 8)[0] + offset) * np.geomspace(1, spread, 5)
    covariance, B = np.cov(X.T, bias=True), np.column_stack([X.mean(axis=0), 1.5 * np.eye(5)])

    def objective(P):
        return np.vdot(covariance, P) - np.linalg.slogdet(P)[1] + 0.05 * np.abs(B.T @ P @ B).sum()

    P = estimate_precision(X, "mry", penalty=0.05, penalty_form="qda", gamma=1.5)
    root = np.linalg.cholesky(P)
    for step in 1e-3 * rng.normal(size=(200, 5, 5)):
        assert objective(P + root @ (step + step.T) @ root.T) > objective(P) - 5e-6


def test_mry_warns_when_it_runs_out_of_rounds(monkeypatch, rng):
    monkeypatch.setattr(mry, "MOST_ROUNDS", 5)
    with pytest.warns(UserWarning, match="duality gap"):
        estimate_precision(classes(rng)[0] + 50, "mry", penalty=0.01, penalty_form="qda")


@pytest.mark.parametrize("name", NAMES)
def test_the_paper_variant_is_the_svd_of_slopes_and_covariance_gaps(name, rng):
    X, y = classes(rng)
    options = {"precision": name, "penalty": 0.1, "penalty_form": "qda"}
    slopes = [estimate_precision(X[y == h], **options) @ X[y == h].mean(axis=0) for h in range(3)]
    spreads = [np.cov(X[y == h].T) for h in range(3)]
    gaps = np.vstack([parts[h] - parts[0] for parts in (slopes, spreads) for h in (1, 2)])
    model = SSDR(2, variant="paper", standardize=False, order="eigenvalue", **options).fit(X, y)
    assert subspace_distance(model.components_, np.linalg.svd(gaps)[2][:2]) < 1e-4


def test_small_directions_survive_columns_on_very_different_scales(rng):
    X, y = classes(rng)
    X, y = X[y < 2] * [1e5, 1, 1, 0.3, 0.1], y[y < 2]
    slopes = [np.linalg.solve(np.cov(X[y == h].T), X[y == h].mean(axis=0)) for h in (0, 1)]
    gaps = np.vstack([np.cov(X[y == 1].T) - np.cov(X[y == 0].T), slopes[1] - slopes[0]])
    model = SSDR(variant="paper", standardize=False, order="eigenvalue").fit(X, y)
    assert_allclose(np.abs(model.components_ @ np.linalg.svd(gaps)[2].T), np.eye(5), atol=1e-4)


@pytest.mark.parametrize("name", ["ridge", "wang", "mry"])
def test_wide_fits_use_the_precision_of_all_the_columns(name, rng):
    X, y = classes(rng, 6, 25)
    X *= rng.uniform(0.1, 10, 25)
    Z, kernel = StandardScaler().fit_transform(X), np.zeros((25, 25))
    groups = [Z[y == h] for h in range(3)]
    slopes = np.array([estimate_precision(G, name, penalty=0.3) @ G.mean(axis=0) for G in groups])
    spreads = np.array([np.cov(G.T, bias=True) for G in groups])
    in_span = (slopes - slopes.mean(axis=0)) @ np.linalg.pinv(Z) @ Z
    for slope, gap in zip(in_span, spreads - spreads.mean(axis=0), strict=True):
        kernel += np.outer(slope, slope) + gap @ gap
    model = SSDR(2, precision=name, penalty=0.3, order="eigenvalue").fit(X, y)
    expected = np.linalg.eigh(kernel)[1][:, -2:].T
    assert subspace_distance(model.components_ * model.scale_, expected) < 1e-4


@pytest.mark.parametrize("name", ["ridge", "wang", "oas", "ledoit_wolf"])
def test_leukaemia_is_classified_without_a_matrix_of_all_genes(name, leukaemia):
    X, y, X_test, y_test = leukaemia
    model = SSDR(1, precision=name).fit(X, y)
    rule = LinearDiscriminantAnalysis().fit(model.transform(X), y)
    assert np.sum(rule.predict(model.transform(X_test)) != y_test) <= 5


@pytest.mark.parametrize("precision", [*NAMES, LedoitWolf()])
def test_whole_weights_are_repeated_rows_in_any_order(precision, rng):
    X, y = classes(rng, 15)
    weights = rng.integers(1, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = SSDR(precision=precision, weighting="counts").fit(X, y, sample_weight=weights)
    repeated = SSDR(precision=precision).fit(X[rows], y[rows])
    assert_allclose(weighted.components_, repeated.components_, atol=1e-4)


@pytest.mark.parametrize("precision", [*ANY_SIZE, OAS()])
def test_tiny_classes_and_redundant_columns_give_finite_directions(precision, rng):
    X, y = classes(rng, 10)
    y[:3] = 3, 4, 4
    X = np.column_stack([X, X[:, 0], np.ones(len(y)), y == 0])
    model = SSDR(precision=precision).fit(X, y)
    assert np.isfinite(model.components_).all()
    assert model.components_.shape == (6, 8)
    assert not model.components_[:, 6].any()


@pytest.mark.parametrize("name", ["ridge", "haff", "wang", "bodnar", "oas"])
def test_a_stream_equals_one_fit_where_moments_suffice(name, rng):
    X, y = classes(rng)
    stream = SSDR(precision=name).partial_fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_allclose(stream.components_, SSDR(precision=name).fit(X, y).components_, atol=1e-5)


@pytest.mark.parametrize("precision", ["mry", "ledoit_wolf", OAS()])
def test_a_stream_is_refused_where_rows_are_needed(precision, rng):
    X, y = classes(rng)
    with pytest.raises(ValueError, match="needs the rows"):
        SSDR(precision=precision).partial_fit(X, y).transform(X)


def test_penalties_go_to_the_classes_in_sorted_order_or_by_name(rng):
    X, y = classes(rng)
    labels = np.array(["c", "a", "b"])[y]
    listed = SSDR(precision="ridge", penalty=[0.1, 1, 10]).fit(X, labels)
    named = SSDR(precision="ridge", penalty={"c": 10, "a": 0.1, "b": 1}).fit(X, labels)
    other = SSDR(precision="ridge", penalty=[10, 1, 0.1]).fit(X, labels)
    assert named.penalty_.tolist() == [0.1, 1, 10]
    assert_allclose(listed.components_, named.components_)
    assert not np.allclose(listed.components_, other.components_, atol=0.01)


@pytest.mark.parametrize("name", ["ridge", "mry"])
def test_the_chosen_penalty_predicts_new_rows_about_as_well_as_the_best(name, rng):
    covariance = 0.7 ** np.abs(np.subtract.outer(*[np.arange(12)] * 2))
    X = rng.multivariate_normal(np.zeros(12), covariance, 25)

    def divergence(penalty):
        product = estimate_precision(X, name, penalty=penalty) @ covariance
        return product.trace() - np.linalg.slogdet(product)[1] - 12

    assert divergence(None) < 1.15 * min(map(divergence, np.geomspace(0.01, 1, 9)))


@pytest.mark.parametrize("name", ["ridge", "mry"])
def test_the_reported_penalties_give_the_same_fit(name, rng):
    X, y = classes(rng, 12)
    chosen = SSDR(precision=name).fit(X, y)
    again = SSDR(precision=name, penalty=chosen.penalty_).fit(X, y)
    assert_allclose(again.components_, chosen.components_)
    assert not hasattr(chosen.set_params(precision="oas").fit(X, y), "penalty_")


@pytest.mark.parametrize(
    ("options", "p", "message"),
    [
        ({"precision": "glasso"}, 4, "'glasso' is not known"),
        ({"precision": StandardScaler()}, 4, "no covariance_"),
        ({"precision": "ridge", "penalty": 0}, 4, "positive number"),
        ({"precision": "ridge", "penalty": [1, 2]}, 4, "2 values, but the response has 3"),
        ({"precision": "mry", "penalty": {0: 1, 1: 1}}, 4, "no entry for 2"),
        ({"precision": "mry", "gamma": "one"}, 4, "gamma='one'"),
        ({"precision": "haff"}, 6, "needs 9 rows in 6 dimensions, but class 0 has 8"),
        ({"precision": "bodnar"}, 8, "class 0, but its 8 rows"),
        ({"precision": "sample"}, 8, "class 0 has no inverse"),
        ({"precision": EmpiricalCovariance()}, 8, "class 0 has no inverse"),
        ({"precision": "mry"}, 1001, "at most 1,000 columns"),
    ],
)
def test_what_cannot_be_estimated_is_refused_with_the_cause(options, p, message, rng):
    with pytest.raises(ValueError, match=message):
        SSDR(**options).fit(*classes(rng, 8, p))


def test_a_sparse_matrix_too_large_for_covariances_is_refused(rng):
    X = sparse.random_array((5000, 5000), density=1e-4, format="csr", random_state=rng)
    with pytest.raises(ValueError, match="Use precision='auto'"):
        SSDR(precision="oas").fit(X, np.arange(5000) % 2)
