"""The peers' methods against R's dr and ldr, and against independent computations on dr's data."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import (
    CUME,
    IRE,
    LAD,
    PFC,
    PHD,
    SAVE,
    SIR,
    FusedSIR,
    KernelSIR,
    PartialSAVE,
    PartialSIR,
    subspace_distance,
)
from ordsdr.core.methods.inverse.ire import Discrepancy
from ordsdr.core.methods.inverse.many_slicings import fused_factor
from ordsdr.core.methods.inverse.partial import solve_unpooled
from ordsdr.core.methods.inverse.solvers import solve_kernel
from ordsdr.core.pipeline import reduce

CLASSICAL = {"shrinkage": 0, "order": "eigenvalue"}
SLICED = {**CLASSICAL, "response": "categorical"}


@pytest.fixture(scope="module")
def load(shared):
    """Return a case of dr's output, its predictors and its response."""
    cases = json.loads((shared / "reference" / "dr.json").read_text())["cases"]

    def load(name):
        case = cases[name]
        table = pd.read_csv(shared / "reference" / case["data"])
        X = table[case["predictors"]]
        X = np.log(X) if case["predictor_transform"] == "log" else X
        if "group" in case:
            X = X.assign(group=table[case["group"]])
        return case, X, table[case["response"]].squeeze()

    return load


def assert_matches(case, eigenvalues, directions):
    theirs = np.array(case["directions"])
    assert_allclose(eigenvalues, case["eigenvalues"][: len(theirs)], atol=1e-8)
    ours = directions[:, : theirs.shape[1]] / np.linalg.norm(directions, axis=1, keepdims=True)
    assert_allclose(ours * np.sign(np.vecdot(ours, theirs))[:, None], theirs, atol=1e-8)


def whitened(X):
    X = np.asarray(X - X.mean())
    return X @ np.linalg.inv(np.linalg.cholesky(X.T @ X / len(X))).T


def slices_as_dr_cuts_them(y, count):
    ranked, used, edges = np.sort(y), 0, []
    while used < len(y) - 2:
        edges.append(ranked[min(used + len(y) // count, len(y)) - 1])
        used = np.count_nonzero(ranked <= edges[-1])
    return np.searchsorted(edges[:-1], y)


@pytest.mark.parametrize(("name", "residuals"), [("ais_phdy", False), ("ais_phdres", True)])
def test_phd_matches_r(name, residuals, load):
    case, X, y = load(name)
    model = PHD(residuals=residuals).fit(X, y)
    assert_matches(case, model.eigenvalues_, model.directions_)


def test_ire_matches_r(load):
    case, X, _ = load("ais_ire")
    labels = np.array(case["slice_labels"])
    for d, basis in enumerate(case["bases"], start=1):
        assert subspace_distance(IRE(d, **SLICED).fit(X, labels).components_, basis) < 1e-6
    discrepancy = Discrepancy(whitened(X), labels - 1, np.ones(len(X)))
    statistics = [discrepancy.minimum(d)[0] for d in range(4)]
    assert_allclose(statistics, case["dimension_tests"]["statistic"], rtol=1e-6)


def test_partial_save_matches_r(load):
    case, X, _ = load("ais_partial_save")
    model = PartialSAVE(by="group", pooled=False, **SLICED).fit(X, case["slice_labels"])
    assert_matches(case, model.eigenvalues_, model.directions_)


@pytest.mark.parametrize("name", ["ais_partial_sir", "ais_partial_sir_pooled"])
def test_partial_sir_matches_r_once_the_group_shares_are_left_out(name, load):
    case, X, _ = load(name)
    model = PartialSIR(by="group", pooled=case["pool"], **SLICED).fit(X, case["slice_labels"])
    settings = model._settings()
    rows = np.asarray(model._encoded(X), dtype=float)
    data = model._read(model._one_sample(rows, case["slice_labels"], None), settings)

    def kernel(moments):
        groups = data.slicing.groups
        inside = moments.shares / np.bincount(groups, moments.shares)[groups]
        return moments.offsets.T * inside @ moments.offsets

    solve = partial(solve_kernel if case["pool"] else solve_unpooled, kernel)
    found = reduce(data, replace(settings, method=replace(settings.method, solve=solve)))
    assert_matches(case, found.ranking.projected.eigenvalues[:6], found.directions[:6])
    if case["pool"]:
        assert_allclose(model.eigenvalues_[:3], [0.79852056, 0.12710508, 0.10088013], atol=1e-8)


def test_two_responses_match_r(load):
    case, X, Y = load("ais_sir_two_responses")
    first = slices_as_dr_cuts_them(Y["LBM"], 3)
    second = np.zeros_like(first)
    for h in range(3):
        second[first == h] = slices_as_dr_cuts_them(Y["RCC"][first == h], 2)
    model = SIR(**SLICED).fit(X, np.c_[first, second])
    assert_matches(case, model.eigenvalues_, model.directions_)
    own = SIR(n_slices=(3, 2), **CLASSICAL).fit(X, Y)
    assert_allclose(np.sort(own.slice_counts_), np.sort(case["slice_sizes"]), atol=2)
    assert subspace_distance(own.directions_[0], case["directions"][0]) < 0.1


def test_cume_has_the_known_eigenvalues(load):
    _, X, y = load("ais_sir")
    expected = [0.09208040, 0.00261228, 0.00094000]
    assert_allclose(CUME(**CLASSICAL).fit(X, y).eigenvalues_[:3], expected, atol=1e-8)
    _, X, y = load("banknote_sir")
    assert_allclose(CUME().fit(X, y).eigenvalues_, SIR().fit(X, y).eigenvalues_ / 8)


def test_fused_sir_has_the_known_eigenvalues(load):
    _, X, y = load("ais_sir")
    slicings = [slices_as_dr_cuts_them(y, count) for count in range(2, 9)]
    factor = fused_factor(np.full(len(y), 1 / len(y)), whitened(X), slicings)
    expected = [0.86263507, 0.11843434, 0.03699139]
    assert_allclose(np.linalg.svd(factor)[1][:3] ** 2, expected, atol=1e-8)
    assert_allclose(
        FusedSIR(n_slices=8, **CLASSICAL).fit(X, y).eigenvalues_[:3], expected, atol=0.02
    )


def test_pfc_matches_ldr(load):
    _, X, y = load("ais_sir")
    model, isotropic = (
        PFC(**CLASSICAL).fit(X, y),
        PFC(covariance="isotropic", **CLASSICAL).fit(X, y),
    )
    assert_allclose(model.eigenvalues_, [0.99082311, 0.11745077, 0.04455772], atol=1e-8)
    assert_allclose(isotropic.eigenvalues_, [0.09672727, 0.01434425, 0.00169099], atol=1e-8)
    assert model.bic_["log_likelihood"].diff()[1] == pytest.approx(473.797731, abs=1e-6)


def test_ridge_forms_have_the_known_eigenvalues(load):
    case, X, _ = load("ais_sir")
    linear = partial(KernelSIR, kernel="linear", standardize=False)
    for Method, expected in [
        (SIR, [0.76466025, 0.14165578]),
        (linear, [0.76466025, 0.14165578]),
        (SAVE, [0.60729238, 0.19812448]),
    ]:
        model = Method(ridge=0.01, order="eigenvalue").fit(X, case["slice_labels"])
        assert_allclose(model.eigenvalues_[:2], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "d", "lowest"),
    [("banknote_sir", 1, -2.597841), ("banknote_sir", 2, -2.992380), ("ais_sir", 2, -3.892281)],
)
def test_lad_reaches_the_lowest_known_minimum(name, d, lowest, load):
    case, X, _ = load(name)
    labels = np.array(case["slice_labels"])
    model = LAD(d, **SLICED).fit(X, labels)
    scores = model.transform(X)

    def log_det(rows):
        return np.linalg.slogdet(np.atleast_2d(np.cov(rows.T, ddof=0)))[1]

    inside = sum(np.mean(labels == h) * log_det(scores[labels == h]) for h in set(labels))
    assert inside - log_det(scores) == pytest.approx(lowest, abs=1e-6)
    assert model.bic_["log_likelihood"].diff()[1] == pytest.approx(-len(X) / 2 * lowest, abs=1e-3)
