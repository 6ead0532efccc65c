"""The estimators behave as scikit-learn expects."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import ordsdr
from ordsdr import DR, SAVE, SIR, CustomReduction, OrderedPCA, Reordered
from ordsdr.core.methods.inverse.kernels import save_kernel
from ordsdr.registry import REDUCTIONS


class Kernel:
    """SAVE's kernel, with no address in its name: parallel runs need equal test names."""

    def __call__(self, moments):
        return save_kernel(moments)

    def __repr__(self):
        return "save"


NAMES = dict.fromkeys([*REDUCTIONS.values(), "PartialSIR", "PartialSAVE"])
MODELS = [getattr(ordsdr, name)() for name in NAMES] + [
    Reordered(PCA()),
    CustomReduction(Kernel()),
]
# The checks fit noise, which the methods that choose a dimension or a penalty point out.
fits_noise = pytest.mark.filterwarnings("ignore:(No direction of|The penalty leaves)")
ORDERS = ["auto", "t", "f", "welch", "bayes_error", "eigenvalue", lambda seen: -seen.means[0]]


@fits_noise
@estimator_checks.parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):  # it compares weights with repeated rows
        estimator = clone(estimator).set_params(weighting="counts")
    check(estimator)


@fits_noise
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_scikit_learn_checks_of_names_and_output(model, check):
    if model.n_components == "auto":  # these checks fit dozens of times
        model = clone(model).set_params(n_components=1)
    getattr(estimator_checks, check)(type(model).__name__, model)


def test_output_frames_carry_names_and_index():
    X, y = load_wine(return_X_y=True, as_frame=True)
    scores = SAVE(2).set_output(transform="pandas").fit(X, y).transform(X[5:9])
    assert (list(scores.columns), list(scores.index)) == (["save0", "save1"], [5, 6, 7, 8])
    frame = pl.DataFrame(X.to_dict("list"))
    assert_allclose(SAVE(2).set_output(transform="polars").fit_transform(frame, y)[5:9], scores)


def test_a_grid_search_prefers_a_criterion_to_the_eigenvalues():
    search = GridSearchCV(
        make_pipeline(OrderedPCA(2), LinearDiscriminantAnalysis()),
        {"orderedpca__order": ["eigenvalue", "f"]},
    )
    assert search.fit(*load_wine(return_X_y=True)).best_params_ == {"orderedpca__order": "f"}


@pytest.mark.parametrize("shape", [(200, 6), (20, 50)])
@pytest.mark.parametrize("order", ORDERS)
def test_reorder_equals_a_fit_in_that_order_and_needs_no_rows(order, shape, rng):
    X, y = rng.normal(size=shape), np.arange(shape[0]) % 2
    model = pickle.loads(pickle.dumps(DR(2, order="welch").fit(X, y)))
    before = model.transform(X)

    other, direct = model.reorder(order), DR(2, order=order).fit(X, y)

    assert_array_equal(other.transform(X), direct.transform(X))
    pd.testing.assert_frame_equal(other.summary(), direct.summary())
    assert other.get_params() == direct.get_params()
    assert_array_equal(model.transform(X), before)


def test_attributes_are_aligned_with_the_directions():
    X, y = load_wine(return_X_y=True)
    model, classical = SAVE(3).fit(X, y), SAVE(order="eigenvalue").fit(X, y)
    assert_array_equal(model.directions_, classical.directions_[model.eigen_rank_ - 1])
    assert_array_equal(model.eigenvalues_, classical.eigenvalues_[model.eigen_rank_ - 1])
    assert_allclose(model.transform(X), (X - X.mean(axis=0)) @ model.directions_[:3].T, atol=1e-12)
    assert model.summary()["kept"].sum() == 3


def test_the_heaviest_column_of_each_direction_counts_positively():
    X, y = load_wine(return_X_y=True)
    weights = DR().fit(X, y).directions_ * X.std(axis=0)
    assert_array_equal(weights.max(axis=1), np.abs(weights).max(axis=1))


def test_a_failed_fit_leaves_no_stale_result(rng):
    model = SIR().fit(rng.normal(size=(50, 3)), np.arange(50) % 2)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(rng.normal(size=(50, 4)), np.zeros(50))
    assert not hasattr(model, "components_")


@pytest.mark.parametrize("name", ["components_", "n_components_", "moments_", "cv_results_"])
def test_a_stream_with_no_result_yet_lacks_its_attributes(name, rng):
    model = SIR().partial_fit(rng.normal(size=(50, 3)), np.zeros(50))
    assert not hasattr(model, name)
    with pytest.raises(ValueError, match="1 class"):
        getattr(model, name)


@pytest.mark.parametrize(
    "model", [CustomReduction(save_kernel), CustomReduction(Kernel(), family="save")]
)
def test_a_custom_method_with_saves_kernel_gets_saves_tests(model):
    X, y = load_wine(return_X_y=True)
    custom, save = (own.fit(X, y).dimension_tests(X, y, kind="normal") for own in (model, SAVE()))
    pd.testing.assert_frame_equal(custom, save)


@pytest.mark.parametrize("standardize", [False, True])
def test_principal_scores_map_back_as_scikit_learns_do(standardize):
    X, y = load_wine(return_X_y=True)
    scale = X.std(axis=0) if standardize else 1
    model, peer = OrderedPCA(3, order="eigenvalue", standardize=standardize), PCA(3)
    expected = peer.inverse_transform(peer.fit_transform(X / scale)) * scale
    assert_allclose(model.inverse_transform(model.fit_transform(X, y)), expected)
    whole = OrderedPCA(standardize=standardize)
    assert_allclose(whole.inverse_transform(whole.fit_transform(X, y)), X)
