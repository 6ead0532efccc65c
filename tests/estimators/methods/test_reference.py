"""The six methods against R's dr, scikit-learn, their formulas and the published errors."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, OrderedPCA, subspace_distance

CLASSICAL = {"shrinkage": 0, "order": "eigenvalue"}


def assert_same_lines(ours, theirs, atol=1e-8):
    ours, theirs = (A / np.linalg.norm(A, axis=1, keepdims=True) for A in (ours, np.array(theirs)))
    assert_allclose(ours * np.sign(np.vecdot(ours, theirs))[:, None], theirs, atol=atol, rtol=0)


def test_sir_and_save_match_r(shared):
    cases = json.loads((shared / "reference" / "dr.json").read_text())["cases"].values()
    plain = [
        case
        for case in cases
        if case["method"] in ("sir", "save") and not case.get("group") and not case.get("weights")
    ]
    assert len(plain) >= 4
    for case in plain:
        X = pd.read_csv(shared / "reference" / case["data"])[case["predictors"]]
        X = np.log(X) if case["predictor_transform"] == "log" else X
        Method = {"sir": SIR, "save": SAVE}[case["method"]]
        model = Method(**CLASSICAL, response="categorical").fit(X, case["slice_labels"])
        assert_allclose(
            model.eigenvalues_, case["eigenvalues"][: len(case["directions"])], atol=1e-8
        )
        assert_same_lines(model.directions_, case["directions"])


def test_sir_spans_what_lda_spans():
    X, y = load_wine(return_X_y=True)
    lda = LinearDiscriminantAnalysis().fit(X, y)
    assert subspace_distance(SIR(**CLASSICAL).fit(X, y).components_, lda.scalings_.T) < 1e-10


def test_pca_in_eigenvalue_order_is_pca():
    X, y = load_wine(return_X_y=True)
    ours, theirs = OrderedPCA(order="eigenvalue").fit(X, y), PCA(svd_solver="full").fit(X)
    assert_allclose(ours.eigenvalues_ * 178 / 177, theirs.explained_variance_)
    assert_same_lines(ours.directions_, theirs.components_)


def textbook(name, X, y, a=0.0):
    """Return (M, N) of M v = lambda N v, written out with p x p matrices."""
    n, p = X.shape
    parts = [X[y == h] for h in dict.fromkeys(y)]
    pi, m, eye = np.array([len(A) / n for A in parts]), [A.mean(0) for A in parts], np.eye(p)

    def average(matrices):
        return sum(share * matrix for share, matrix in zip(pi, matrices, strict=True))

    Sh = [np.cov(A.T, ddof=int("paper" in name)) for A in parts]
    target = np.diag(np.diag(average(Sh))) if name != "ssdr" else eye * np.trace(average(Sh)) / p
    Sh = [(1 - a) * S + a * target for S in Sh]
    W, gaps = average(Sh), [mean - X.mean(0) for mean in m]
    S = np.cov(X.T) if "paper" in name else W + average(np.outer(g, g) for g in gaps)
    R = linalg.fractional_matrix_power(S, -0.5).real
    C, zz = [R @ A @ R for A in Sh], [np.outer(R @ g, R @ g) for g in gaps]
    B, save = average(zz), average((eye - A) @ (eye - A) for A in C)
    if name == "within":
        return W, eye
    if name == "paper sir2":
        return save - B @ B, S
    if name == "paper ssdr":
        ls = [np.linalg.solve(A, mean) for A, mean in zip(Sh, m, strict=True)]
        M = sum(np.outer(v - ls[0], v - ls[0]) for v in ls)
        return M + sum((A - Sh[0]) @ (A - Sh[0]) for A in Sh), eye
    if name == "ssdr":
        ls = [np.linalg.solve(A, g) for A, g in zip(Sh, gaps, strict=True)]
        M = average(np.outer(v - average(ls), v - average(ls)) for v in ls)
        return M + average((A - W) @ (A - W) for A in Sh), eye
    second = average((A + Z) @ (A + Z) for A, Z in zip(C, zz, strict=True))
    K = {
        "sir": B,
        "save": save,
        "sir2": average((A - eye + B) @ (A - eye + B) for A in C),
        "dr": 2 * second + 2 * B @ B + 2 * np.trace(B) * B - 2 * eye,
    }[name]
    return np.linalg.inv(R) @ K @ np.linalg.inv(R), S


MODELS = {
    "sir": SIR(),
    "save": SAVE(),
    "sir2": SIR2(),
    "dr": DR(),
    "ssdr": SSDR(standardize=False),
    "within": OrderedPCA(covariance="within"),
    "paper sir2": SIR2(variant="paper"),
    "paper ssdr": SSDR(variant="paper", standardize=False),
}


@pytest.mark.parametrize(
    ("name", "n", "p", "a"),
    [(name, 90, 6, 0.0) for name in MODELS]
    + [(name, *size, 0.3) for name in list(MODELS)[:5] for size in [(90, 6), (15, 40)]],
)
def test_each_method_solves_its_textbook_eigenproblem(name, n, p, a, rng):
    y = np.array([2, 0, 1, 0, 2] * (n // 5))
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 2, (3, p))[y] + rng.normal(size=(3, p))[y]
    values, vectors = linalg.eigh(*textbook(name, X, y, a))

    model = MODELS[name].set_params(order="eigenvalue", shrinkage=a).fit(X, y)

    k = min(5, model.n_components_)
    assert_allclose(model.eigenvalues_[:k], values[::-1][:k], rtol=1e-8)
    assert_allclose(np.abs(model.directions_[:k]), np.abs(vectors.T[::-1][:k]), atol=1e-7)


@pytest.mark.parametrize(("n", "p"), [(40, 12), (20, 60)])
def test_auto_shrinkage_is_the_oracle_approximating_intensity(n, p, rng):
    y = np.arange(n) % 2
    X = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    Q = np.corrcoef((X - np.array([X[y == h].mean(0) for h in (0, 1)])[y]).T)
    expected = (np.sum(Q**2) + p**2) / ((n - 1) * (np.sum(Q**2) - p))
    assert SIR().fit(X, y).shrinkage_ == pytest.approx(expected)


@pytest.mark.parametrize("Method", [SAVE, DR])
def test_auto_shrinkage_keeps_a_signal_in_spread_among_uncorrelated_columns(Method, rng):
    X = rng.normal(size=(400, 50))
    model = Method(1).fit(X, X[:, 0] ** 2)
    assert model.shrinkage_ > 0
    assert subspace_distance(model.components_, np.eye(50)[0]) < 0.5


@pytest.mark.parametrize("Method", [SIR, SAVE, DR, SSDR])
def test_default_order_on_wide_data_prefers_signal_to_overfitted_noise(Method, rng):
    X = rng.normal(size=(260, 200))
    X[:, 1:30] += X[:, :1]
    model = Method(1).fit(X[:60], X[:60, 0] + 0.5 * rng.normal(size=60))
    assert abs(np.corrcoef(model.transform(X[60:])[:, 0], X[60:, 0])[0, 1]) > 0.9
    assert (np.diff(model.scores_) <= 1e-9).all()


def errors(reduction, rule, leukaemia):
    X, y, X_test, y_test = leukaemia
    return np.sum(
        make_pipeline(reduction, StandardScaler(), rule).fit(X, y).predict(X_test) != y_test
    )


@pytest.mark.parametrize(
    ("Rule", "published"), [(QuadraticDiscriminantAnalysis, 5), (LinearDiscriminantAnalysis, 6)]
)
def test_leukaemia_gives_the_published_errors(Rule, published, leukaemia):
    model = SIR2(1, variant="paper", shrinkage=0, standardize=True, order="t")
    with pytest.warns(UserWarning, match="separates the training rows perfectly"):
        assert errors(model, Rule(), leukaemia) == published


@pytest.mark.parametrize("Method", [SIR, SAVE, SIR2, DR, SSDR])
def test_leukaemia_defaults_beat_the_published_errors(Method, leukaemia):
    assert errors(Method(1), LinearDiscriminantAnalysis(), leukaemia) <= 3


@pytest.mark.parametrize("Method", [SAVE, DR])
@pytest.mark.parametrize("d", [1, 2])
def test_default_order_keeps_the_symmetric_signals_that_f_loses(Method, d, rng):
    distances = []
    for _ in range(40):
        X = rng.normal(size=(500, 10))
        model = Method(d).fit(X, X[:, 0] * X[:, d - 1] + 0.2 * rng.normal(size=500))
        fits = [model, model.reorder("eigenvalue"), model.reorder("f")]
        distances.append([subspace_distance(fit.components_, np.eye(10)[:d]) for fit in fits])
    auto, eigenvalue, f = np.median(distances, axis=0)
    assert auto < eigenvalue + 0.03 < 0.3
    assert f > 0.65
