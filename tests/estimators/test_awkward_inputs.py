"""Inputs on which other packages crash or go wrong in silence, under default settings."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from ordsdr import (
    CUME,
    DR,
    IRE,
    LAD,
    MAVE,
    OPG,
    PFC,
    PHD,
    SAVE,
    SIR,
    SIR2,
    SSDR,
    FusedSIR,
    KernelSIR,
    LassoSIR,
    OrderedPCA,
    PartialSAVE,
    PartialSIR,
    PrincipalSVM,
    subspace_distance,
)

AFFINE = [SIR, SAVE, SIR2, DR, PHD, CUME, FusedSIR, PFC, IRE, LAD, OPG, MAVE, PrincipalSVM]
AFFINE += [PartialSIR, PartialSAVE]
UNIT_FREE = [*AFFINE, SSDR, LassoSIR, KernelSIR]
METHODS = [*UNIT_FREE, OrderedPCA]
READS_VALUES_OF_Y = [PHD, PFC, OPG, MAVE]
NEEDS_ORDERED_Y = [PHD, CUME]

# With 30 rows of 80 columns, methods that tune themselves may rightly say that they found little.
pytestmark = pytest.mark.filterwarnings("ignore:(No direction of|The penalty leaves)")


def methods(among=METHODS, but=()):
    return pytest.mark.parametrize("Method", [Method for Method in among if Method not in but])


every_method = methods()
tall_and_wide = pytest.mark.parametrize("data", [(300, 5), (30, 80)], indirect=True, ids=str)


@pytest.fixture
def data(request, rng):
    n, p = getattr(request, "param", (300, 5))
    X = rng.normal(size=(n, p)) * np.linspace(2, 1, p) + 0.5 * rng.normal(size=(n, 1))
    return X, X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.3 * rng.normal(size=n)


def assert_same_fit(a, b, tol=1e-8):
    assert_allclose(a.scores_, b.scores_, rtol=tol, atol=tol)
    if isinstance(a, KernelSIR):
        rows = np.eye(a.n_features_in_)
        assert_allclose(a.transform(rows), b.transform(rows), atol=tol)
    else:
        assert_allclose(a.directions_, b.directions_, atol=tol * np.abs(b.directions_).max())


def correlation(a, b):
    return abs(np.corrcoef(a, b)[0, 1])


@every_method
@tall_and_wide
def test_constant_columns_get_no_weight(Method, data):
    X, y = data
    nearly = np.where(y > 0, 0.1 + 0.2, 0.3)
    padded = Method().fit(np.c_[np.full(len(y), 0.1), X, np.zeros(len(y)), nearly], y)
    others = np.c_[1e9 * y, X, 1e9 * X[:, :2]]
    assert_allclose(padded.transform(others), Method().fit_transform(X, y), atol=1e-7)


@pytest.mark.parametrize("Method", UNIT_FREE)
@tall_and_wide
def test_tiny_huge_and_offset_columns_change_no_score(Method, data):
    X, y = data
    odd = X.copy()
    odd[:, :3] = X[:, :3] * [1e-8, 1e8, 1e-3] + [0, 0, 1e5]
    assert_allclose(Method(2).fit_transform(odd, y), Method(2).fit_transform(X, y), atol=1e-5)


@tall_and_wide
def test_pca_keeps_ordinary_columns_beside_a_huge_one(data):
    X, y = data
    X[:, 1] *= 1e8
    roots = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[: len(X) - 1]
    model = OrderedPCA(order="eigenvalue").fit(X, y)
    assert_allclose(model.eigenvalues_, roots**2 / len(X), rtol=1e-6)


@methods(but=[LassoSIR, KernelSIR])
def test_redundant_columns_add_nothing(Method, data, rng):
    X, y = data
    levels = np.eye(3)[rng.integers(3, size=len(y))]
    lean, full = np.c_[X, levels[:, :2]], np.c_[X, levels, X[:, 0], X[:, 1] + X[:, 2]]
    a, b = Method().fit_transform(lean, y), Method().fit_transform(full, y)
    assert a.shape == b.shape
    explained = b[:, :3] @ np.linalg.lstsq(b[:, :3], a[:, 0])[0]
    assert correlation(explained, a[:, 0]) > 0.9
    if Method in AFFINE:
        assert_allclose(np.abs(a), np.abs(b), atol=1e-7)


@methods([LassoSIR, KernelSIR])
def test_redundant_columns_change_little(Method, data):
    X, y = data
    full = Method().fit_transform(np.c_[X, X[:, 0], X[:, 1] + X[:, 2]], y)
    assert correlation(full[:, 0], Method().fit_transform(X, y)[:, 0]) > 0.98


@every_method
@tall_and_wide
@pytest.mark.parametrize(
    "form",
    [
        lambda X: np.round(X * 64) / 64 + 1e8,
        lambda X: X.astype(np.float32),
        lambda X: (X * 10).astype(np.int8),
        lambda X: X > 0,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[::-1, ::2][::-1],
    ],
)
def test_any_storage_gives_the_float64_answer(Method, data, form):
    X, y = form(data[0]), data[1]
    X.flags.writeable = False
    plain = np.array(X, dtype=np.float64, order="C") - (1e8 if X.max() > 1e7 else 0)
    assert_allclose(Method(2).fit_transform(X, y), Method(2).fit_transform(plain, y), atol=1e-5)


@methods(but=[PHD])  # which does not see a shift in the mean
def test_wide_fits_find_real_signal_and_no_other(Method, rng):
    y = np.arange(460) % 2
    X = rng.normal(size=(460, 300))
    X[:, :30] += 1.2 * y[:, None]
    rule = make_pipeline(Method(1), LinearDiscriminantAnalysis())
    assert rule.fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
    shuffled = rng.permutation(y)
    assert 0.4 < rule.fit(X[:60], shuffled[:60]).score(X[60:], shuffled[60:]) < 0.6


@methods(UNIT_FREE, but=[PHD, KernelSIR])
@tall_and_wide
def test_a_column_that_is_constant_within_classes_ranks_first(Method, data):
    X, y = data[0], data[1] > np.median(data[1])
    model = Method(1).fit(np.c_[X, 0.1 * y], y)
    assert np.abs(model.components_[0] * model.scale_).argmax() == X.shape[1]
    assert correlation(model.transform(np.c_[X, 0.1 * y])[:, 0], y) > 0.999


def test_pca_ranks_the_axis_of_a_column_constant_within_classes_first(data):
    X, y = data[0], data[1] > 1
    model = OrderedPCA(1).fit(np.c_[X, 0.1 * y], y)
    assert np.abs(model.components_[0]).argmax() == X.shape[1]


@every_method
@tall_and_wide
def test_row_order_does_not_matter_even_with_ties(Method, data, rng):
    X, y = data[0], np.round(data[1]) + 0.5
    shuffled = rng.permutation(len(y))
    assert_same_fit(Method().fit(X[shuffled], y[shuffled]), Method().fit(X, y), tol=1e-6)


@methods(READS_VALUES_OF_Y)
def test_the_units_of_y_do_not_matter(Method, data):
    X, y = data
    assert_same = partial(assert_allclose, atol=1e-6)
    assert_same(Method().fit(X, 1e9 - 1e7 * y).directions_, Method().fit(X, y).directions_)


@methods(but=READS_VALUES_OF_Y)
@pytest.mark.parametrize("change", [np.exp, np.negative])
def test_only_the_order_of_y_matters(Method, change, data):
    X, y = data
    if Method is FusedSIR:  # 300 rows in 8 slices put a row on a cut
        Method = partial(FusedSIR, n_slices=6)
    assert_same_fit(Method().fit(X, change(y)), Method().fit(X, y))


@every_method
@pytest.mark.parametrize("clip", [lambda y: np.minimum(y, -3.5), lambda y: np.maximum(y - 3.5, 0)])
def test_a_mostly_tied_response_still_shows_its_signal(Method, clip, rng):
    X = rng.normal(size=(2000, 4)) * [3, 2, 1, 0.5]
    model = Method(1).fit(X, clip(X[:, 0]))
    assert model.n_slices_ >= 2
    least = 0.6 if Method is KernelSIR else 0.95  # its score is flat where y is
    assert correlation(model.transform(X)[:, 0], X[:, 0]) > least


@every_method
@pytest.mark.parametrize("n_classes", [12, 26, 100])
def test_integer_classes_get_a_slice_each(Method, n_classes, rng):
    y = np.arange(25 * n_classes) % n_classes
    assert Method(1).fit(rng.normal(size=(len(y), 3)), y).n_slices_ == n_classes


@every_method
def test_whole_number_prices_are_continuous(Method, data):
    X, y = data
    model = Method().fit(X, np.round(1000 * y).astype(int))
    assert model.n_slices_ == (
        10 if Method in (SIR, FusedSIR, LassoSIR, KernelSIR, PrincipalSVM) else 5
    )
    assert "continuous" in repr(model.summary())


@every_method
@pytest.mark.parametrize(
    "form",
    [
        lambda y: np.where(y, "yes", "no"),
        lambda y: np.where(y, "yes", "no").tolist(),
        lambda y: y,
        lambda y: y[:, None] * 1.0,
        lambda y: pd.DataFrame({"y": np.where(y, "b", "a")}),
        lambda y: pd.Series(y, dtype="boolean"),
        lambda y: pd.Categorical(np.where(y, 1.5, 2.5), categories=[9.5, 2.5, 1.5]),
        lambda y: pl.Series(np.where(y, "b", "a"), dtype=pl.Enum(["unused", "a", "b"])),
    ],
)
def test_labels_of_any_kind_work(Method, form, data):
    X, y = data[0], data[1] > 1
    model = Method(1).fit(X, form(y))
    assert len(model.labels_) == 2
    assert_same_fit(model, Method(1).fit(X, y.astype(int)))


@methods(NEEDS_ORDERED_Y)
@pytest.mark.parametrize("y", [list("abc") * 100, pd.Categorical([1, 2, 3] * 100)])
def test_unordered_classes_are_refused_where_y_needs_an_order(Method, y, data):
    with pytest.raises(ValueError, match="needs a y with an order, but y has 3 classes"):
        Method().fit(data[0], y)


@methods(but=NEEDS_ORDERED_Y)
@pytest.mark.parametrize("order", ["auto", "welch", "bayes_error"])
@pytest.mark.parametrize("rows", [1, 3])
def test_a_tiny_class_gives_a_finite_answer(Method, order, rows, data):
    X, y = data[0], np.where(data[1] > 1, "high", "low")
    y[:rows] = "rare"
    model = Method(2, order=order).fit(X, y)
    assert np.isfinite(model.scores_).all()
    assert np.isfinite(model.transform(X)).all()


@methods([SSDR, LAD])
@pytest.mark.parametrize("rows", [1, 3])
def test_an_unshrunk_inverse_names_the_class_that_has_none(Method, rows, data):
    X, y = data[0], np.where(data[1] > 1, "high", "low")
    y[:rows] = "rare"
    with pytest.raises(ValueError, match="class 'rare' has no inverse"):
        Method(shrinkage=0).fit(X, y)


def with_means(means, rng):
    means = np.asarray(means, dtype=float)
    noise = rng.normal(size=(len(means), 50, means.shape[1]))
    X = noise - noise.mean(axis=1, keepdims=True) + means[:, None]
    return np.vstack(X), np.repeat(np.arange(len(means)), 50)


@methods([SIR, CUME, FusedSIR, PFC, IRE, LassoSIR, PartialSIR])
def test_methods_of_means_invent_no_direction(Method, rng):
    assert Method().fit(*with_means(np.outer([0, 1, 2, 5], [1, 2, 0]), rng)).n_components_ == 1
    X, y = with_means(np.ones((3, 3)), rng)
    with pytest.warns(UserWarning, match="finds no direction"):
        assert Method().fit_transform(X, y).shape == (150, 0)


@pytest.mark.parametrize("Method", [SAVE, SIR2, DR, SSDR, OrderedPCA])
def test_equal_means_score_zero(Method, rng):
    model = Method().fit(*with_means(np.ones((3, 3)), rng))
    assert np.isfinite(model.directions_).all()
    assert_array_equal(model.scores_, 0)


@methods([OPG, MAVE, LAD, PHD, KernelSIR])
def test_equal_means_give_finite_scores(Method, rng):
    X, y = with_means(np.ones((3, 3)), rng)
    assert np.isfinite(Method(1).fit_transform(X, y)).all()


@every_method
def test_repeated_eigenvalues_give_one_answer(Method, rng):
    star = np.vstack([np.eye(4), -np.eye(4)] * 5) @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    X = np.vstack([star + corner for corner in np.eye(4)[:3]])
    y = np.repeat([0, 1, 2], len(star))
    first = Method().fit(X, y)
    if Method in (SIR, SAVE, SIR2, DR, SSDR, OrderedPCA):
        assert len(np.unique(first.eigenvalues_)) < len(first.eigenvalues_)
    for _ in range(3):
        shuffled = rng.permutation(len(y))
        assert_same_fit(Method().fit(X[shuffled], y[shuffled]), first)


@every_method
@tall_and_wide
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gap_in_x_names_its_column(Method, data, bad):
    X, y = pd.DataFrame(data[0]).add_prefix("x"), data[1]
    model = Method(1).fit(X, y)
    X.iloc[7, 3] = bad
    for call in (lambda: model.transform(X), lambda: Method().fit(X, y)):
        with pytest.raises(ValueError, match=r"NaN, infinity .* column 'x3'\."):
            call()


@every_method
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, np.append(y[1:], np.nan)), "first in row 299"),
        (lambda X, y: (X, np.append(y[1:], np.inf)), "first in row 299"),
        (lambda X, y: (X, ["a", "b", np.nan] * 100), "missing value in 100 rows"),
        (lambda X, y: (X, y * 0 + 0.5), "constant"),
        (lambda X, y: (X, ["a"] * 300), "1 class"),
        (lambda X, y: (X, [f"id{i}" for i in range(300)]), "identifier"),
        (lambda X, y: (X, ["a", 1] * 150), "mixes types"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (X, y[1:]), "300 rows and y has 299"),
        (lambda X, y: (X * 0, y), "columns of X are constant"),
        (lambda X, y: (pd.DataFrame(X).assign(site="north"), y), "'site' of X is not numeric"),
        (lambda X, y: (np.ma.masked_greater(X, 2), y), "NaN"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(Method, spoil, message, data):
    with pytest.raises(ValueError, match=message):
        Method().fit(*spoil(*data))


@every_method
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 6}, "n_components=6, but .* finds only"),
        ({"n_components": 0}, "positive integer"),
        ({"order": "t"}, "has 3 classes"),
        ({"order": "best"}, "'welch'"),
        ({"order": lambda projected: [1.0] * 9}, "one number"),
        ({"shrinkage": 2}, "from 0 to 1"),
        ({"n_slices": 1}, "integer from 2"),
        ({"slice_edges": [2, 1]}, "increasing"),
        ({"response": "ordinal"}, "'categorical'"),
    ],
)
def test_impossible_requests_are_refused(Method, parameters, message, data):
    known = parameters.keys() <= Method().get_params().keys()
    with pytest.raises(ValueError, match=message if known else "Invalid parameter"):
        Method().set_params(**parameters).fit(data[0], np.arange(300) % 3)


@every_method
@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
def test_reordered_or_renamed_columns_are_refused(Method, Frame, data):
    X, y = data
    model = Method(1).fit(Frame(dict(zip("abcde", X.T, strict=True))), y)
    for names in ("bacde", "abcdz"):
        with pytest.raises(ValueError, match="feature names should match"):
            model.transform(Frame(dict(zip(names, X.T, strict=True))))


@every_method
@tall_and_wide
def test_counts_are_repeated_or_dropped_rows(Method, data, rng):
    X, y = data
    counts = rng.integers(0, 8, len(y))
    repeated = Method().fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = Method(weighting="counts").fit(X, y, sample_weight=counts)
    assert_same_fit(weighted, repeated, tol=1e-6)
    assert "counts" in weighted.summary().attrs["weights"]


@every_method
@tall_and_wide
def test_the_scale_of_fractional_weights_does_not_matter(Method, data, rng):
    X, y = data
    weights = rng.dirichlet(np.full(len(y), 5))
    model = Method().fit(X, y, sample_weight=weights)
    assert_same_fit(model, Method().fit(X, y, sample_weight=weights * len(y)), tol=1e-6)
    assert model.slice_counts_.sum() == pytest.approx(1 / np.sum(weights**2))
    assert "relative" in model.summary().attrs["weights"]
    assert_same_fit(Method().fit(X, y, np.full(len(y), 1 / len(y))), Method().fit(X, y))


@every_method
def test_a_second_fit_leaves_nothing_of_the_first(Method, data, rng):
    X, y = data
    used = Method().fit(pd.DataFrame(rng.normal(size=(9, 20))).add_prefix("x"), list("abb") * 3)
    assert_array_equal(used.fit_transform(X, y), Method().fit(X, y).transform(X))
    assert not hasattr(used, "feature_names_in_")


@pytest.mark.parametrize("Method", AFFINE)
def test_an_affine_change_of_columns_moves_the_subspace_with_it(Method, data, rng):
    X, y = data
    mixing = rng.normal(size=(5, 5))
    moved = Method(2).fit(X @ mixing + 1000, y).components_ @ mixing.T
    assert subspace_distance(moved, Method(2).fit(X, y).components_) < 1e-8
