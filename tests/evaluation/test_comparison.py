import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, SDRClassifier
from ordsdr.evaluation.comparison import compare

WINE = load_wine(return_X_y=True)


def figures(result):
    table = result.table
    return table.set_index(table["method"] + " " + table["order"])[result.metric].sort_index()


def test_errors_equal_those_of_a_scikit_learn_pipeline():
    X, y = WINE[0][:, :8], WINE[1]
    cv, lda = StratifiedKFold(4, shuffle=True, random_state=0), LinearDiscriminantAnalysis("lsqr")
    classifier = SDRClassifier(kernel="sir", rule="lda", shrinkage=0.5)
    found = figures(compare([SIR2(2), classifier], X, y, rule="lda", cv=cv))
    for name, model in {
        "SIR2 auto": make_pipeline(SIR2(2), lda),
        "SIR2 eigenvalue": make_pipeline(SIR2(2, order="eigenvalue"), lda),
        "SDRClassifier tuned": classifier,
        "all columns ": lda,
    }.items():
        assert found[name] == pytest.approx(np.mean(cross_val_predict(model, X, y, cv=cv) != y))


def test_the_default_rule_reaches_the_bayes_error_of_a_difference_in_spread(rng):
    y = np.arange(6000) % 2
    X = rng.normal(size=(6000, 4))
    X[:, 0] *= 1 + 2 * y
    crossing = np.sqrt(2 * np.log(3) / (1 - 1 / 9))
    bayes = norm.sf(crossing) + norm.cdf(crossing / 3) - 0.5
    result = compare([SAVE(1), SIR(1)], X, y, orders=["auto"])
    assert figures(result)["SAVE auto"] == pytest.approx(bayes, abs=0.015)
    row = result.table.set_index("method").loc["SAVE"]
    assert row["std_error"] == pytest.approx(np.sqrt(bayes * (1 - bayes) / 6000), rel=0.05)


def test_r2_reaches_the_share_of_variance_that_can_be_explained(rng):
    X = rng.normal(size=(2000, 5))
    result = compare([DR(1), SIR(1)], X, X[:, 0] ** 2 + rng.normal(size=2000), orders="auto")
    assert figures(result)["DR auto"] == pytest.approx(2 / 3, abs=0.05)
    assert figures(result)["SIR auto"] < 0.4
    assert figures(result)["no columns "] == 0


def test_nothing_leaks_on_wide_noise(rng):
    tables = [
        compare([DR()], rng.normal(size=(40, 300)), np.arange(40) % 2, orders=["f"]).table
        for _ in range(12)
    ]
    own = pd.concat(tables).query("method == 'DR'")
    assert own["error"].mean() == pytest.approx(0.5, abs=0.07)
    assert own["beats_chance"].sum() <= 1


def test_groups_keep_a_subjects_rows_from_vouching_for_each_other(rng):
    groups = np.repeat(np.arange(40), 4)
    X, y = rng.normal(size=(40, 200))[groups] + 0.1 * rng.normal(size=(160, 200)), groups % 2
    apart, together = (compare([SIR()], X, y, groups=g).table for g in (None, groups))
    assert apart["error"].min() < 0.05
    assert together["error"].min() > 0.3
    assert together["std_error"].min() > 0.06  # of 40 subjects, not of 160 rows


def test_weights_are_repeated_rows_in_any_order(rng):
    X, y = WINE
    weights = rng.integers(3, size=len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = compare([SAVE(2)], X, y, sample_weight=weights, weighting="counts")
    pd.testing.assert_frame_equal(weighted.table, compare([SAVE(2)], X[rows], y[rows]).table)


def test_a_method_that_refuses_is_named_and_the_rest_go_on():
    X, y = WINE[0][:70], WINE[1][:70]
    steps = []
    models = {"sir": SIR(2), "ssdr": SSDR(shrinkage=0), "dr": DR(2)}
    result = compare(models, X, y, progress=lambda *step: steps.append(step))
    assert set(result.table["method"]) == {"sir", "dr", "all columns", "no columns"}
    assert set(result.table.query("method == 'sir'")["n_components"]) == {1}
    assert any(note.startswith("ssdr was skipped") for note in result.notes)
    assert steps[-1] == (15, 15)
    with pytest.raises(ValueError, match="class 1"):
        compare([models["ssdr"]], X, y)


def test_chance_is_the_share_outside_the_commonest_class_however_the_folds_lean(rng):
    groups = np.repeat(np.arange(4), 10)
    result = compare([SIR()], rng.normal(size=(40, 2)), groups % 2, groups=groups)
    assert figures(result)["no columns "] == pytest.approx(0.5)


def test_a_class_that_a_fold_lacks_counts_as_an_error(rng):
    y = np.r_[np.arange(49) % 2, 2]
    X = rng.normal(size=(50, 2)) + 20 * y[:, None]
    assert figures(compare([SIR(1)], X, y))["SIR auto"] == pytest.approx(1 / 50)
