"""Each method against its definition, written out plainly, and against its special cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Lasso
from sklearn.svm import SVC

from ordsdr import (
    DR,
    IRE,
    LAD,
    PFC,
    PHD,
    SAVE,
    SIR,
    CustomReduction,
    FusedSIR,
    KernelSIR,
    LassoSIR,
    PrincipalSVM,
    subspace_distance,
)
from ordsdr.core.methods.inverse.kernels import dr_kernel
from ordsdr.core.methods.inverse.solvers import decompose_by_size

BY_EIGENVALUE = {"order": "eigenvalue"}


@pytest.fixture
def data(rng):
    X = rng.normal(size=(300, 5)) + 0.5 * rng.normal(size=(300, 1))
    return X, X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2) + 0.2 * rng.normal(size=300)


def assert_same(a, b, tol=1e-9):
    assert_allclose(a.eigenvalues_, b.eigenvalues_, atol=tol)
    assert_allclose(a.directions_, b.directions_, atol=tol)


def kernel_of(model):
    """Rebuild the kernel, between the inverse roots of the covariance."""
    return model.directions_.T * model.eigenvalues_ @ model.directions_


def test_special_cases_are_sir(data):
    sir = SIR(n_slices=6).fit(*data)
    assert_same(FusedSIR(n_slices=6, min_slices=6).fit(*data), sir)
    assert_same(PFC(n_slices=6, basis="slices").fit(*data), sir)
    assert_same(IRE(None, n_slices=6).fit(*data), sir)
    assert_same(SIR(n_slices=6, ridge=1e-12).fit(*data), sir)
    assert_same(SAVE(ridge=1e-12).fit(*data), SAVE().fit(*data))


def test_phd_of_an_exactly_linear_response_is_zero_in_any_row_order(data):
    X, y = data[0], data[0] @ np.arange(5.0)
    model = PHD().fit(X, y)
    assert_allclose(model.eigenvalues_, 0, atol=1e-12)
    assert_same(model, PHD().fit(X[::-1], y[::-1]))


def test_fused_sir_averages_the_kernels_of_sir(data):
    X, y = data[0], np.round(data[1], 2)
    kernels = [kernel_of(SIR(n_slices=count).fit(X, y)) for count in range(2, 11)]
    assert_allclose(kernel_of(FusedSIR().fit(X, y)), np.mean(kernels, axis=0), atol=1e-12)


@pytest.mark.parametrize("Method", [SIR, SAVE])
@pytest.mark.parametrize("n_components", [None, "auto"])
def test_three_responses_average_their_kernels(Method, n_components, data):
    X, y = data
    Y = np.c_[y, X[:, 2] ** 3, X[:, 3] > 0]
    kernels = [kernel_of(Method().fit(X, column)) for column in Y.T]
    model = Method(n_components).fit(X, Y)
    assert_allclose(kernel_of(model), np.mean(kernels, axis=0), atol=1e-12)
    assert "3 responses" in repr(model.summary())


def test_lasso_sir_is_a_lasso_of_the_pseudo_response(data):
    X, labels = data[0] - data[0].mean(axis=0), np.searchsorted([-0.3, 0.1], data[1])
    means = np.array([X[labels == h].mean(axis=0) for h in range(3)])[labels]
    values, vectors = np.linalg.eigh(means.T @ means / len(X))
    target = means @ vectors[:, -1] / values[-1]

    sparse = Lasso(0.2, tol=1e-12).fit(X, target).coef_
    model = LassoSIR(1, alpha=0.2, standardize=False).fit(X, labels)
    assert subspace_distance(model.components_, sparse) < 1e-7
    assert model.support_.tolist() == (sparse != 0).tolist()
    assert not model.support_.all()

    plain = LassoSIR(1, alpha=0, standardize=False).fit(X, labels)
    assert subspace_distance(plain.components_, np.linalg.solve(X.T @ X, vectors[:, -1])) < 1e-10


def test_wide_lasso_sir_leaves_out_no_column_that_the_full_lasso_uses(rng):
    X, y = rng.normal(size=(80, 600)), np.arange(80) % 2
    X[:, :10] += y[:, None]
    gap = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
    sparse = (
        Lasso(0.01, tol=1e-12, max_iter=10**5).fit(X, (2 * y - 1) * 2 / np.linalg.norm(gap)).coef_
    )
    model = LassoSIR(alpha=0.01, standardize=False).fit(X, y)
    assert np.count_nonzero(sparse) > 40
    assert subspace_distance(model.components_, sparse) < 1e-6


def test_lasso_sir_reports_empty_directions(data):
    with pytest.warns(UserWarning, match="leaves LassoSIR 0 directions; .* all zeros"):
        model = LassoSIR(1, alpha=5).fit(*data)
    assert not model.transform(data[0]).any()
    assert np.isfinite(model.summary()["score"]).all()


@pytest.mark.parametrize("cost", [1, 30])
def test_principal_svm_agrees_with_libsvm(cost, data):
    X, y = data
    whitener = np.linalg.inv(np.linalg.cholesky(np.cov(X.T, ddof=0)))
    z, model = (X - X.mean(axis=0)) @ whitener.T, PrincipalSVM(cost=cost).fit(X, y)
    machine = SVC(kernel="linear", C=cost / (2 * len(y)), tol=1e-6)
    normals = np.array([machine.fit(z, y > cut).coef_[0] for cut in model.slice_edges_]) @ whitener
    expected = normals.T @ normals
    assert np.linalg.norm(kernel_of(model) - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_kernel_sir_is_ridge_sir_on_the_nystroem_features(kernel, data):
    X, y, new = data[0][:100], data[1][:100], data[0][100:]
    model = KernelSIR(2, kernel=kernel, gamma=0.1, ridge=0.01, standardize=False, **BY_EIGENVALUE)
    scores = model.fit(X, y).transform(new)

    points = model._fit.result.map.landmarks
    features = Nystroem(kernel, gamma=0.1, n_components=len(points)).fit(points)
    fitted, others = (features.transform(A - X.mean(axis=0)) for A in (X, new))
    ridge = SIR(2, ridge=0.01, **BY_EIGENVALUE).fit(fitted, y)
    assert_allclose(model.eigenvalues_, ridge.eigenvalues_, atol=1e-7)
    assert_allclose(np.abs(scores), np.abs(ridge.transform(others)), atol=1e-5)


def test_log_likelihoods_are_those_of_the_fitted_normal_laws(data):
    X, y = data[0] * [1, 10, 100, 1, 1], data[1]

    def log_likelihood(rows):
        return stats.multivariate_normal(rows.mean(0), np.cov(rows.T, ddof=0)).logpdf(rows).sum()

    basis = np.vander(y, 4)
    residuals = X - basis @ np.linalg.lstsq(basis, X)[0]
    table = PFC().fit(X, y).bic_
    assert_allclose(table["log_likelihood"][[0, 3]], [log_likelihood(X), log_likelihood(residuals)])
    assert table["n_parameters"][[0, 3]].tolist() == [20, 35]

    table = PFC(covariance="isotropic").fit(X, y).bic_
    expected = stats.norm(0, residuals.std()).logpdf(residuals).sum()
    assert table["log_likelihood"][3] == pytest.approx(expected)

    table = LAD(5).fit(X, y > 0).bic_
    expected = log_likelihood(X[y > 0]) + log_likelihood(X[y <= 0])
    assert table["bic"][1] == pytest.approx(-2 * expected + 40 * np.log(300))


@pytest.mark.parametrize("Method", [PFC, LAD])
def test_bic_says_when_there_is_no_signal(Method, data, rng):
    with pytest.warns(UserWarning, match="lowers the BIC"):
        model = Method("auto").fit(data[0], rng.normal(size=300))
    assert model.summary().attrs["dimension"] == "1 (no signal by BIC)"


@pytest.mark.parametrize("shape", [(300, 5), (30, 60)])
def test_a_custom_kernel_gives_the_built_in_method(shape, rng):
    X = rng.normal(size=shape)
    y = X[:, 0] + X[:, 1] ** 2
    assert_same(CustomReduction(dr_kernel).fit(X, y), DR().fit(X, y))


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda moments: moments.means[:2], "shape .* which is 5"),
        (lambda moments: moments.within * np.nan, "NaN"),
        (lambda moments: np.triu(moments.between), "not symmetric"),
        ("save", "not a function"),
    ],
)
def test_a_faulty_custom_kernel_is_refused(kernel, message, data):
    with pytest.raises(ValueError, match=message):
        CustomReduction(kernel).fit(*data)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SIR(ridge=-1), "from 0"),
        (SAVE(ridge=1, shrinkage=0.5), "only one"),
        (FusedSIR(n_slices=4, min_slices=5), "which is 4"),
        (PFC(degree=9), "from 1 to 6"),
        (PFC(4), "its 3 functions of y"),
        (LassoSIR(alpha=-1), "from 0"),
        (KernelSIR(ridge=0), "above 0"),
        (KernelSIR(kernel="sigmoid"), "'rbf'"),
        (PrincipalSVM(cost=0), "above 0"),
        (IRE(1, n_slices=100, shrinkage=0), "smallest slice has 3 rows for 5 columns"),
    ],
    ids=str,
)
def test_a_method_refuses_its_own_bad_parameters(model, message, data):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)


@pytest.mark.parametrize("gap", [-1e-14, 1e-14])
def test_rounding_does_not_decide_between_opposite_eigenvalues(gap):
    assert decompose_by_size(np.diag([1.0, -1.0 + gap, 0.5])).values.round(1).tolist() == [
        1,
        -1,
        0.5,
    ]
