"""What cannot be tested is refused, and the way out that is named works."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ordsdr
from ordsdr import DR, IRE, PHD, SIR, LassoSIR, OrderedPCA
from ordsdr.evaluation.inference_tables import inference_tables
from ordsdr.registry import METHODS

CLASSICAL = {
    "dimension_tests": {"kind": "general"},
    "coordinate_tests": {"kind": "general"},
    "dimension_estimates": {},
}


@pytest.mark.parametrize("tool", CLASSICAL)
@pytest.mark.parametrize(
    ("model", "p", "message"),
    [
        (SIR(), 200, "60 rows and 200 columns"),
        (SIR(), 20, "has shrinkage .* or fit with shrinkage=0"),
        (SIR(ridge=0.1), 3, "ridge=0"),
    ],
)
def test_wide_shrunk_and_ridge_fits_are_refused(tool, model, p, message, rng):
    X, y = rng.normal(size=(60, p)), np.arange(60) % 3
    with pytest.raises(ValueError, match=message) as refusal:
        getattr(model.fit(X, y), tool)(X, y, **CLASSICAL[tool])

    assert ("kind='robust'" if CLASSICAL[tool] else "dimension_tests") in str(refusal.value)
    if tool == "coordinate_tests" and p > 60:
        with pytest.raises(ValueError, match=r"60 rows and 200 columns\. Use LassoSIR"):
            model.coordinate_tests(X, y)
    else:
        assert len(getattr(model, tool if CLASSICAL[tool] else "dimension_tests")(X, y))


@pytest.mark.parametrize(
    ("tool", "options"), [*CLASSICAL.items(), ("ordering_test", {"kind": "permutation"})]
)
def test_relative_and_forgotten_weights_are_refused(tool, options, curved, rng):
    weights = rng.uniform(size=400)
    run = getattr(SIR().fit(*curved, weights), tool)
    with pytest.raises(ValueError, match="needs weights that are counts"):
        run(*curved, weights, **options)
    with pytest.raises(ValueError, match="fitted with sample_weight"):
        run(*curved)


@pytest.mark.parametrize(
    ("model", "tool", "options", "message"),
    [
        (DR(), "dimension_tests", {"kind": "general"}, "Use kind='robust'"),
        (PHD(residuals=False), "dimension_tests", {"kind": "general"}, "Use kind='robust'"),
        (OrderedPCA(), "dimension_tests", {"kind": "permutation"}, "has none"),
        (LassoSIR(), "dimension_tests", {"kind": "normal"}, "Use kind='robust'"),
        (IRE(1, n_slices=20), "dimension_tests", {"kind": "general"}, "20 rows for 5 columns"),
        (DR(), "dimension_estimates", {"method": "bic"}, "Use method='ladle'"),
        (SIR(), "dimension_tests", {"kind": "normal", "groups": np.arange(400) // 2}, "groups"),
        (SIR(), "dimension_tests", {"kind": "exact"}, "known"),
        (SIR(), "dimension_tests", {"n_permutations": 0}, "n_permutations=0"),
        (SIR(), "coordinate_tests", {"columns": ["age"]}, "names 'age', but"),
        (SIR(), "coordinate_tests", {"columns": [5]}, "from 0 to 4"),
        (SIR(), "coordinate_tests", {"columns": [[]]}, "empty"),
        (SIR(), "bootstrap", {"groups": np.arange(400) % 3}, "3 groups are too few"),
        (SIR(), "bootstrap", {"confidence": 95}, "such as 0.95"),
    ],
)
def test_a_wrong_request_names_the_right_one(model, tool, options, message, curved):
    with pytest.raises(ValueError, match=message):
        getattr(model.fit(*curved), tool)(*curved, **options)


def test_groups_that_cannot_change_places_are_refused(curved):
    groups = np.sqrt(np.arange(400)).astype(int)
    X, y = curved[0], groups % 2
    with pytest.raises(ValueError, match="Use kind='robust'"):
        SIR().fit(X, y).dimension_tests(X, y, kind="permutation", groups=groups)


@pytest.mark.parametrize("tool", [*CLASSICAL, "ordering_test", "bootstrap"])
def test_the_rows_are_checked_as_in_fit(tool, curved):
    X, y = pd.DataFrame(curved[0], columns=[*"abcde"]), curved[1]
    run = getattr(SIR().fit(X, y), tool)
    with pytest.raises(ValueError, match="feature names"):
        run(X[[*"bacde"]], y)
    with pytest.raises(ValueError, match="'c'"):
        run(X.assign(c=np.nan), y)
    with pytest.raises(ValueError, match="not fitted"):
        getattr(SIR(), tool)(X, y)


def test_sparse_rows_give_the_dense_answer(curved):
    X, y = curved
    rows = sparse.csr_array(X)
    dense, other = (inference_tables(SIR().fit(A, y), A, y) for A in (X, rows))
    for a, b in zip(dense, other, strict=True):
        pd.testing.assert_frame_equal(a.table, b.table)


@pytest.mark.parametrize("name", ["DR", "OrderedPCA", "KernelSIR", "SDRRegressor"])
def test_every_finding_has_a_table_or_a_reason(name, curved):
    assert name in METHODS.values()
    findings = inference_tables(getattr(ordsdr, name)().fit(*curved), *curved)

    shown = [finding.key for finding in findings if finding.table is not None]
    assert len(shown) == {"DR": 4, "OrderedPCA": 3}.get(name, 0)
    assert all(name in str(finding.note) for finding in findings if finding.table is None)
