"""Each method recovers the subspaces that it can see, under default settings."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import spearmanr

from ordsdr import (
    CUME,
    IRE,
    LAD,
    MAVE,
    OPG,
    PFC,
    PHD,
    SAVE,
    SIR,
    FusedSIR,
    KernelSIR,
    LassoSIR,
    PartialSAVE,
    PartialSIR,
    PrincipalSVM,
)

AXES = np.eye(6)
MODELS = {
    "linear": (lambda a, b, e: a + b + 0.5 * e, AXES[:1] + AXES[1:2]),
    "square": (lambda a, b, e: (a + b) ** 2 + 0.5 * e, AXES[:1] + AXES[1:2]),
    "ratio": (lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.2 * e, AXES[:2]),
    "product": (lambda a, b, e: a * b + 0.2 * e, AXES[:2]),
    "spread": (lambda a, b, e: np.exp(a) * e, AXES[:1]),
}
# The worst distance that plain NumPy versions reached in 10 or 20 draws; None where they miss.
WORST = {
    "SIR": (SIR, [0.07, None, 0.17, None, 0.17]),
    "pHd of y": (partial(PHD, residuals=False), [None, 0.26, 0.39, 0.28, None]),
    "PHD": (PHD, [None, 0.26, 0.22, 0.28, None]),
    "CUME": (CUME, [0.07, None, 0.26, None, 0.18]),
    "FusedSIR": (FusedSIR, [0.07, None, 0.22, None, 0.18]),
    "PFC": (PFC, [0.06, None, 0.21, None, 0.34]),
    "ridge SIR": (partial(SIR, ridge=0.01), [0.07, None, 0.17, None, 0.17]),
    "ridge SAVE": (partial(SAVE, ridge=0.01), [0.08, 0.19, 0.68, 0.17, 0.26]),
    "LassoSIR": (LassoSIR, [0.05, None, 0.12, None, 0.11]),
    "LAD": (LAD, [0.08, 0.10, 0.27, 0.18, 0.19]),
    "IRE": (IRE, [0.06, None, 0.28, None, 0.19]),
    "OPG": (OPG, [0.05, 0.02, 0.07, 0.05, None]),
    "MAVE": (MAVE, [0.05, 0.01, 0.06, 0.04, None]),
    "PrincipalSVM": (PrincipalSVM, [0.11, None, 0.36, None, None]),
}


def draw(name, rng):
    lags = np.abs(np.arange(6) - np.arange(6)[:, None])
    X = rng.normal(size=(1000, 6)) @ np.linalg.cholesky(0.5**lags).T
    link, truth = MODELS[name]
    return X, link(X[:, 0], X[:, 1], rng.normal(size=1000)), truth


def distance(model, truth):
    return np.sin(subspace_angles(model.components_.T, np.array(truth, float).T).max())


@pytest.mark.parametrize(
    ("Method", "name", "worst"),
    [
        pytest.param(Method, name, worst, id=f"{label}-{name}")
        for label, (Method, row) in WORST.items()
        for name, worst in zip(MODELS, row, strict=True)
        if worst
    ],
)
def test_a_planted_subspace_is_found(Method, name, worst, rng):
    draws = [draw(name, rng) for _ in range(3)]
    distances = [distance(Method(len(truth)).fit(X, y), truth) for X, y, truth in draws]
    assert max(distances) < 1.5 * worst


@pytest.mark.parametrize(
    ("Method", "name"),
    [(LAD, name) for name in MODELS]
    + [(Method, name) for Method in (OPG, MAVE) for name in ("linear", "square", "product")]
    + [(MAVE, "ratio"), (IRE, "linear"), (IRE, "ratio"), (PFC, "linear"), (PFC, "ratio")]
    + [(PHD, "product"), (LassoSIR, "ratio")],
)
def test_the_dimension_is_found(Method, name, rng):
    X, y, truth = draw(name, rng)
    assert Method("auto").fit(X, y).n_components_ == len(truth)


def test_phd_keeps_curvature_ahead_of_a_strong_trend(rng):
    X = rng.normal(size=(500, 10))
    y = 4 * X[:, 0] + 0.5 * X[:, 1] ** 2
    model = PHD(1).fit(X, y)
    assert distance(model, np.eye(10)[1:2]) < 0.25
    assert distance(model.reorder("f"), np.eye(10)[1:2]) > 0.9
    assert distance(model.reorder("f").reorder("auto"), np.eye(10)[1:2]) < 0.25


@pytest.mark.parametrize("Method", [OPG, MAVE])
@pytest.mark.parametrize("p", [6, 40])
def test_local_fits_are_exact_without_noise(Method, p, rng):
    X = rng.normal(size=(500, p))
    assert distance(Method(1).fit(X, X[:, 0] + X[:, 1]), [np.eye(p)[:2].sum(axis=0)]) < 1e-6


@pytest.mark.parametrize("Method", [OPG, MAVE])
def test_local_fits_need_no_elliptical_columns(Method, rng):
    X = rng.uniform(-2, 2, size=(1000, 4))
    X[:, 1] += X[:, 0] ** 2
    y = np.exp(X[:, 0]) + 0.1 * rng.normal(size=1000)
    assert distance(Method(1).fit(X, y), np.eye(4)[:1]) < 0.05


@pytest.mark.parametrize("Method", [OPG, MAVE])
def test_local_methods_count_a_wiggly_direction_and_no_noise(Method, rng):
    X, noise = rng.normal(size=(600, 8)), 0.3 * rng.normal(size=600)
    assert Method().fit(X, X[:, 0] + np.sin(2 * X[:, 1]) + noise).n_components_ == 2
    with pytest.warns(UserWarning, match="likely noise"):
        Method().fit(X, noise)


def test_isotropic_pfc_finds_both_terms(rng):
    y = rng.normal(size=1000)
    X = np.c_[y, y**2, np.zeros((1000, 4))] + rng.normal(size=(1000, 6))
    model = PFC("auto", covariance="isotropic").fit(X, y)
    assert model.n_components_ == 2
    assert distance(model, AXES[:2]) < 1.5 * 0.11


def test_lasso_sir_finds_five_columns_among_500(rng):
    for _ in range(3):
        X = rng.normal(size=(200, 500))
        model = LassoSIR(1).fit(X, X[:, :5].sum(axis=1) + 0.5 * rng.normal(size=200))
        assert set(np.argsort(-np.abs(model.components_[0]))[:5]) == set(range(5))
        assert model.support_[:5].all()
        assert model.support_.sum() < 100
        assert distance(model, [np.arange(500) < 5]) < 1.5 * 0.42


@pytest.mark.parametrize("parameters", [{}, {"ridge": 1e-4}, {"n_landmarks": 200}])
def test_kernel_sir_follows_a_radius_on_new_rows(parameters, rng):
    X = rng.normal(size=(900, 6))
    radius = X[:, 0] ** 2 + X[:, 1] ** 2
    y = radius + 0.2 * rng.normal(size=900)
    scores = KernelSIR(1, **parameters).fit(X[:400], y[:400]).transform(X[400:])
    assert abs(spearmanr(scores[:, 0], radius[400:]).statistic) > 0.97


def test_partial_methods_see_what_the_groups_hide(rng):
    X = np.c_[rng.normal(size=(1000, 6)), np.arange(1000) % 2]
    noise, axes = 0.5 * rng.normal(size=1000), np.eye(7)
    y = np.where(X[:, 6], X[:, 0], -X[:, 0]) + noise
    assert distance(PartialSIR(1, by=6).fit(X, y), axes[:1]) < 1.5 * 0.07
    assert distance(SIR(1).fit(X, y), axes[:1]) > 0.6
    y = np.where(X[:, 6], X[:, 0], X[:, 1]) ** 2 + noise
    assert distance(PartialSAVE(2, by=6).fit(X, y), axes[:2]) < 1.5 * 0.24


@pytest.mark.parametrize(("n_slices", "worst"), [("auto", 0.11), ("marginal", 0.07)])
def test_two_responses_give_both_directions(n_slices, worst, rng):
    X = rng.normal(size=(1000, 6))
    Y = X[:, :2] + 0.5 * rng.normal(size=(1000, 2))
    assert distance(SIR(2, n_slices=n_slices).fit(X, Y), AXES[:2]) < 1.5 * worst


def test_lad_does_not_take_heavy_tails_for_signal(rng):
    X, y = rng.lognormal(0, 1.5, size=(500, 6)), rng.normal(size=500)
    with pytest.warns(UserWarning, match="No direction of LAD"):
        model = LAD().fit(X, y)
    assert model.n_components_ == 1 < model.bic_.set_index("n_components")["bic"].idxmin()
