import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, SDRClassifier
from ordsdr.cli.jobs.compare import peer
from ordsdr.evaluation.comparison import compare
from ordsdr.preparation import Preparer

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


def test_all_the_columns_are_a_sound_model_of_a_rare_class(shared):
    table = pd.read_csv(shared / "data/tables/caravan.csv.gz")
    result = compare([SIR(1)], table.iloc[:, :-1], table["Purchase"], orders="auto")
    row = result.table.set_index("method").loc["all columns"]
    assert row["error"] < 0.066  # that of plain LDA
    assert row["auc"] > 0.71
    assert row["beats_chance"]


def test_pls_reduces_classes_by_their_indicators():
    X, y = WINE[0], np.array(["b", "c", "a"])[WINE[1]]
    cv, wrong = StratifiedKFold(3, shuffle=True, random_state=0), 0
    for train, test in cv.split(X, y):
        pls = PLSRegression(2).fit(X[train], pd.get_dummies(y[train]))
        lda = LinearDiscriminantAnalysis("lsqr").fit(pls.transform(X[train]), y[train])
        wrong += np.sum(lda.predict(pls.transform(X[test])) != y[test])
    found = figures(compare([PLSRegression(2), peer("pls", True, 2)], X, y, rule="lda", cv=cv))
    assert found["PLSRegression "] == found["PLS "] == pytest.approx(wrong / len(y))


def test_preparation_is_fitted_inside_each_fold(rng):
    X = pd.DataFrame({"site": rng.choice([*"abc"], 100), "x": rng.normal(size=100)})
    y = 3 * (X["site"] == "b") + X["x"] + 0.1 * rng.normal(size=100)
    X.loc[:2, "x"], sizes = np.nan, []

    class Watched(Preparer):
        def fit(self, X, y=None, sample_weight=None):
            self.fit_transform(X)
            return self

        def fit_transform(self, X, y=None, sample_weight=None):
            sizes.append(len(X))
            return super().fit_transform(X)

    result = compare([make_pipeline(Watched(), SIR(1)), SIR(1, order="f")], X, y, orders="auto")
    assert result.table["r2"].nlargest(2).min() > 0.8  # either column alone explains 2/3 at most
    assert sizes == [100] + [80] * 10  # once to deal the rows; then for the model and all columns
    assert "was skipped" in result.notes[2]


def test_every_row_is_predicted_once_a_repeat_and_counts_once(rng):
    rows = np.r_[np.arange(178), 0, 0, 5]
    X, y = WINE[0][rows, :2], WINE[1][rows]
    once, thrice = (compare([SIR(2)], X, y, orders="auto", repeats=r) for r in (1, 3))
    own = thrice.predictions.query("method == 'SIR'")
    assert own["row"].tolist() == np.repeat(np.arange(181), 3).tolist()
    assert np.array_equal(own["observed"], y[own["row"]])
    assert figures(thrice)["SIR auto"] == pytest.approx(
        np.mean(own["observed"] != own["predicted"])
    )
    assert thrice.table["std_error"].min() == pytest.approx(once.table["std_error"].min(), rel=0.15)


def test_concordance_reaches_that_of_the_true_risk(rng):
    X = rng.normal(size=(400, 4))
    time, end = rng.exponential(np.exp(-X[:, 0])), rng.exponential(2, 400)
    y = np.rec.fromarrays([time < end, np.minimum(time, end)], names=["event", "time"])
    pairs = y.event[:, None] & (y.time[:, None] < y.time)
    truth = (X[:, :1] > X[:, 0])[pairs].mean()
    for labels, expected, found in [(y, truth, True), (rng.permutation(y), 0.5, False)]:
        table = compare([SIR(1), LinearRegression()], X, labels, orders="auto").table
        table = table[table["method"] != "no columns"]
        assert table["concordance"].tolist() == pytest.approx(
            [expected] * 3, abs=0.02 if found else 0.06
        )
        assert (table["beats_chance"] == found).all()
    # Without a signal, the spread of a rank correlation over the events' pairs.
    assert table["std_error"].mean() == pytest.approx((1 / 9 / y.event.sum()) ** 0.5, rel=0.3)


def test_one_gross_response_is_named_and_hides_no_signal(rng):
    X = rng.normal(size=(60, 3))
    y = X[:, 0] + 0.2 * rng.normal(size=60)
    y[7] = 9999
    result = compare([SIR(1)], X, y, orders=["auto"])
    own = result.predictions.query("method == 'SIR'")
    assert figures(result)["SIR auto"] == pytest.approx(r2_score(y, own["predicted"]))
    assert result.table.set_index("method").loc["SIR", "r2_without_gross"] > 0.7
    assert result.table.set_index("method").loc["SIR", "beats_chance"]
    assert sum("9999 in row 7" in note for note in result.notes) == 1


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error"])
def test_a_measure_of_numbers_is_refused_for_classes(scoring):
    with pytest.raises(ValueError, match="is not known for classes"):
        compare([SIR()], WINE[0], np.array(list("abc"))[WINE[1]], scoring=scoring)
