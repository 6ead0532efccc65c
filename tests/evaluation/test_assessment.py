import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import zscore
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from ordsdr import DR, PHD, SIR, KernelSIR, PartialSIR, Reordered, SDRClassifier, SDRRegressor
from ordsdr.evaluation.assessment import Assessment
from ordsdr.preparation import Preparer


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_every_row_of_wide_noise_gets_a_score_that_shows_nothing(rng, form):
    rows = np.r_[np.arange(80), 0, 1]
    X, y, weights = form(rng.normal(size=(80, 400))[rows]), rows % 2, 1.0 * (np.arange(82) != 7)
    model = DR(2).fit(X, y, weights)
    assessment = Assessment(model, X, y, weights)
    scores = assessment.scores

    assert abs(roc_auc_score(y, model.transform(X)[:, 0]) - 0.5) > 0.49
    assert abs(roc_auc_score(y, scores[:, 0]) - 0.5) < 0.2
    assert_allclose(scores[80:], scores[:2])
    assert_allclose(scores[7], model.transform(X)[7])
    assert assessment.conclusion.has_signal is False
    assert assessment.columns.empty


def test_tall_data_keep_their_own_scores_without_a_refit(rng):
    X, y = rng.normal(size=(100, 3)), np.arange(100) % 2
    model = DR(2).fit(X, y)
    assert_allclose(Assessment(model, X, y, progress=pytest.fail).scores, model.transform(X))


@pytest.mark.parametrize(
    "model",
    [DR(1), PHD(1), KernelSIR(1), Reordered(PCA(5), 1), SDRRegressor(1)],
    ids=lambda model: type(model).__name__,
)
def test_training_rows_are_known_in_any_order_and_not_by_their_count_or_means(rng, model):
    X, new = zscore(rng.normal(size=(2, 60, 20)), axis=1)
    y = X[:, 1] + rng.normal(size=60)
    model.fit(X, y)
    assert Assessment(model, X[::-1], y[::-1]).are_training_rows()
    assert not Assessment(model, new, y).are_training_rows()


def test_training_rows_are_known_where_slices_are_joint_cells(rng):
    X, new = rng.normal(size=(2, 60, 20))
    X[:, 0] = new[:, 0] = np.arange(60) % 2
    for model, y in [(PartialSIR(1, by=0), X[:, 1]), (DR(1), X[:, 1:3])]:
        assert Assessment(model.fit(X, y), X, y).are_training_rows()
        assert not Assessment(model, new, y).are_training_rows()


@pytest.mark.parametrize(("count", "words"), [(1, "worse than"), (2, "about the same as")])
def test_the_conclusion_says_when_directions_are_too_few(rng, count, words):
    y = np.arange(300) % 3
    X = rng.normal(size=(300, 3)) + 2 * np.eye(3)[y]
    assert words in Assessment(SIR(count).fit(X, y), X, y).conclusion.lines[0]


def test_the_conclusion_says_how_much_of_a_rare_class_the_likeliest_tenth_holds(rng):
    X = rng.normal(size=(500, 2))
    y = X[:, 0] > np.quantile(X[:, 0], 0.8)
    line = Assessment(SIR().fit(X, y), X, y).conclusion.lines[-2]
    assert line.startswith("Only 20.0% of the rows are in class True")
    assert line.endswith("holds 50% of that class.")


def test_directions_that_are_kept_but_idle_do_not_hide_a_signal(leukaemia):
    X, y = leukaemia[:2]
    assessment = Assessment(DR().fit(X, y), X, y)
    assert assessment.conclusion.headline.startswith("37 directions predict")
    assert np.mean(assessment.predictions["predicted"] != y) < 0.1


def test_training_rows_with_another_response_are_not_refitted_to_it(rng):
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    model = SDRClassifier(1).fit(X, y)
    assert Assessment(model, X, y).are_training_rows()
    assert not Assessment(model, X, np.arange(60) // 30).are_training_rows()


def test_the_conclusion_names_a_factor_once_and_the_dimension_that_is_kept(rng):
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["dose", "age", "idle"])
    X["site"] = rng.choice([*"abcd"], 600)
    signal = 4 * (X["site"] == "c") - X["dose"] + 0.3 * rng.normal(size=600)
    y = pd.Series(np.where(signal > 1, "cured", "ill"), name="outcome")
    assessment = Assessment(make_pipeline(Preparer(), SIR()).fit(X, y), X, y)

    conclusion, columns = assessment.conclusion, assessment.columns.head(2)
    error = np.mean(assessment.predictions["predicted"] != y)
    assert conclusion.headline.startswith(
        f"1 direction predicts outcome on held-out rows: error rate {error:.1%}"
    )
    assert conclusion.lines[-1].endswith(": site, dose.")
    assert columns["column"].tolist() == ["site", "dose"]
