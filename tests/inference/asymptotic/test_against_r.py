"""Statistics and p-values against those of R's dr 3.0.11."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ordsdr import IRE, PHD, SAVE, SIR, PartialSAVE, PartialSIR
from ordsdr.inference.asymptotic.chi_square import ChiSquareWeights

KINDS = {
    "p_value": "normal",
    "p_normal": "normal",
    "p_restricted": "normal",
    "p_general": "general",
    "p_independence": "independence",
}
SLICED = ["ais_sir", "ais_save", "banknote_sir", "banknote_save", "ais_sir_two_responses"]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "dr.json").read_text())


@pytest.fixture
def fit(shared, reference):
    def fit(name):
        case = reference["cases"][name]
        table = pd.read_csv(shared / "reference" / case["data"])
        X, y = table[case["predictors"]], case.get("slice_labels", table[case["response"][0]])
        X = np.log(X) if case["predictor_transform"] == "log" else X
        if "group" in case:
            X = X.assign(Sex=table["Sex"].map({0: "male", 1: "female"}))
            Method = PartialSIR if case["method"] == "sir" else PartialSAVE
            model = Method(by="Sex", pooled=case["pool"])
        elif case["method"].startswith("phd"):
            model = PHD(residuals=case["method"] == "phdres")
        else:
            model = {"sir": SIR, "save": SAVE, "ire": IRE}[case["method"]](1)
        return case, model.fit(X, y), X, y

    return fit


def assert_matches(run, theirs, tolerance):
    for key in theirs.keys() & KINDS.keys():
        ours = run(KINDS[key])
        rows = slice(1 if key == "p_independence" else len(theirs["statistic"]))
        assert_allclose(ours["statistic"][rows], theirs["statistic"][rows], tolerance, tolerance)
        assert_allclose(ours["p_value"][rows], theirs[key][rows], atol=tolerance, rtol=0)
        if "df" in theirs:
            assert ours["df"][rows].tolist() == theirs["df"][rows]


@pytest.mark.parametrize(
    "name", [*SLICED, "ais_sir_11_slices", "ais_phdy", "ais_phdres", "ais_ire", "ais_partial_save"]
)
def test_dimension_tests_match(fit, name):
    case, model, X, y = fit(name)

    def run(kind):
        return model.dimension_tests(X, y, kind=kind)

    assert_matches(run, case["dimension_tests"], 1e-6 if name == "ais_ire" else 1e-8)


@pytest.mark.parametrize(
    "name", [*SLICED, "ais_ire", "ais_partial_sir", "ais_partial_sir_pooled", "ais_partial_save"]
)
def test_coordinate_tests_match(fit, name):
    case, model, X, y = fit(name)
    theirs = case["coordinate_tests"]

    def run(kind):
        return model.coordinate_tests(X, y, columns=theirs["dropped"], kind=kind)

    assert_matches(run, theirs, 1e-6 if name == "ais_ire" else 1e-8)


def test_more_slices_than_columns_keep_every_weight(fit):
    case, model, X, y = fit("ais_sir_11_slices")
    theirs = case["coordinate_tests"]
    for kind, corrected in ("normal", 0.07215873), ("general", 0.08268593):
        ours = model.coordinate_tests(X, y, columns=theirs["dropped"], kind=kind)
        assert_allclose(ours["statistic"], theirs["statistic"], rtol=1e-8)
        assert ours.set_index("column")["p_value"]["Ferr"] == pytest.approx(corrected, abs=1e-8)


@pytest.mark.parametrize("name", ["ais_partial_sir", "ais_partial_sir_pooled"])
def test_partial_sir_counts_each_group_by_its_share(fit, name):
    case, model, X, y = fit(name)
    ours, theirs = model.dimension_tests(X, y, kind="normal"), case["dimension_tests"]

    assert ours["df"][:4].tolist() == theirs["df"]
    assert ours["statistic"][0] == pytest.approx(202 * model.eigenvalues_.sum())
    assert_allclose(ours["statistic"][:4], np.divide(theirs["statistic"], 2), rtol=0.01)


def test_the_weighted_tail_matches(reference):
    for case in reference["weighted_chi_square"]:
        weights = np.array(case["weights"])
        tail = ChiSquareWeights(weights.sum(), weights @ weights).tail(case["statistic"])
        assert tail == pytest.approx(case["p_two_moment"], abs=1e-12)
