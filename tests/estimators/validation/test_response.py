"""How a response is read: whole numbers, ordered categories and censored times."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from ordsdr import CUME, DR, PHD, SAVE, SIR, LassoSIR, OrderedPCA, Reordered, subspace_distance

LEVELS = ["low", "medium", "high"]
ORDERED = {
    "pandas": lambda y: pd.Series(pd.Categorical(y, ["none", *LEVELS], ordered=True)),
    "polars": lambda y: pl.Series(y, dtype=pl.Enum(["none", *LEVELS])),
}


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, x: rng.poisson(np.exp(1 + x / 2)),
        lambda rng, x: rng.binomial(20, 1 / (1 + np.exp(-1.5 * x))),
        lambda rng, x: rng.binomial(10, 1 / (1 + np.exp(-x))),
        lambda rng, x: rng.poisson(np.exp(2 + x / 4)) * (x > -0.5),
        lambda rng, x: np.rint(4 + x + rng.normal(size=len(x))).clip(1, 7),
    ],
    ids=["poisson", "out of 20", "out of 10", "many zeros", "rating"],
)
def test_counts_fit_as_well_as_when_called_continuous(draw, rng):
    X = rng.normal(size=(300, 10))
    y = draw(rng, X[:, 0])
    assert_allclose(SAVE().fit(X, y).scores_, SAVE(response="continuous").fit(X, y).scores_)


@pytest.mark.parametrize("trials", [10, 40])
@pytest.mark.parametrize("link", [lambda x: x, np.abs], ids=["rising", "symmetric"])
def test_flat_counts_are_pooled_in_memory_and_in_a_stream(link, trials, rng):
    X = rng.normal(size=(400, 10))
    y = rng.binomial(trials, (link(X[:, 0]).argsort().argsort() + 0.5) / 400)
    expected = SAVE(response="continuous").fit(X, y).scores_
    assert SIR().fit(X, y).n_slices_ == trials + 1
    assert_allclose(SAVE().fit(X, y).scores_, expected)
    streamed = SAVE().partial_fit(X[:99], y[:99]).partial_fit(X[99:], y[99:])
    assert_allclose(np.sort(streamed.scores_), np.sort(expected))


def test_slices_that_the_user_has_cut_are_not_pooled(rng):
    X = rng.normal(size=(200, 10))
    uneven = np.digitize(X[:, 0], [-np.inf, -1.1, -0.7, -0.4, 0, 0.2, 0.7, 1.1])
    for y in (pd.qcut(X[:, 0], 8, labels=False), uneven):
        assert SAVE().fit(X, y).n_slices_ == 8


def test_digit_labels_get_a_slice_each():
    X, y = load_digits(return_X_y=True)
    assert DR().fit(X[:200], y[:200]).labels_.tolist() == list(range(10))


@pytest.mark.parametrize(
    "sizes",
    [[20] * 9 + [1], [3] * 100, [244, 429, 463, 44, 35, 51, 163, 30, 20, 5]],
    ids=["one rare", "all small", "uneven"],
)
def test_class_codes_get_a_slice_each_however_small_some_are(sizes, rng):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(y), 3))
    streamed = SIR().partial_fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    assert SIR().fit(X, y).slice_counts_.tolist() == streamed.slice_counts_.tolist() == sizes


def test_labels_too_long_for_any_number_type_stay_apart(rng):
    y = [2**64 + k % 3 for k in range(30)]
    assert SIR().fit(rng.normal(size=(30, 2)), y).labels_.tolist() == y[:3]


def test_measurements_with_one_tie_are_continuous(shared):
    table = pd.read_csv(shared / "cases" / "integer_target.csv")
    model = SIR(1).fit(table[["a", "b", "c"]], table["yield"])
    assert (model.labels_, np.abs(model.components_ * model.scale_).argmax()) == (None, 1)


@pytest.mark.parametrize("n_rows", [2, 3])
def test_too_few_rows_are_refused_with_the_least_number(n_rows, rng):
    X, y = rng.normal(size=(n_rows, 2)), np.arange(n_rows) % 2
    for result in (lambda: DR().fit(X, y), lambda: DR().partial_fit(X, y).components_):
        with pytest.raises(ValueError, match="at least 4 rows"):
            result()


@pytest.fixture
def graded(rng):
    X = rng.normal(size=(300, 4))
    grades = np.digitize(X[:, 0] + X[:, 1] ** 2, [0, 1.5])
    return X, grades, np.array(LEVELS)[grades]


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("Method", [SIR, PHD, CUME])
def test_ordered_categories_are_their_ranks(Method, ordered, graded):
    X, grades, y = graded
    model = Method().fit(X, ordered(y))
    assert model.labels_.tolist() == LEVELS
    assert_allclose(model.directions_, Method().fit(X, grades).directions_)


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
def test_a_stream_keeps_the_declared_order(ordered, graded):
    X, grades, y = graded
    model = DR()
    for grade in (2, 0, 1):
        model.partial_fit(X[grades == grade], ordered(y[grades == grade]))
    assert model.labels_.tolist() == LEVELS
    assert_allclose(model.slice_counts_, np.bincount(grades))


@pytest.fixture
def censored(rng):
    """Times that depend on column 0, of which about half are censored."""
    X = rng.normal(size=(800, 5))
    times, limits = rng.exponential(np.exp(-1.5 * X[:, 0])), rng.exponential(size=800)
    return X, np.rec.fromarrays([times <= limits, np.minimum(times, limits)], names="event,time")


@pytest.mark.parametrize("model", [SIR(1), DR("auto"), CUME(1), LassoSIR(1)], ids=repr)
def test_censored_times_show_their_direction(model, censored):
    X, y = censored
    assert subspace_distance(model.fit(X, y).components_, np.eye(5)[:1]) < 0.2
    assert f"censored, {y.event.sum()} events" in model.summary().attrs["response"]


def test_censored_times_rank_principal_components(censored):
    X, y = censored[0] * [1, 2, 3, 4, 5], censored[1]
    assert [m.fit(X, y).eigen_rank_[0] for m in (OrderedPCA(), Reordered(PCA()))] == [5, 5]


def test_what_cannot_take_censored_times_says_so(censored):
    X, y = censored
    with pytest.raises(ValueError, match="cannot be sliced a chunk at a time"):
        SIR().partial_fit(X, y)
    with pytest.raises(ValueError, match="holds censored times"):
        SIR(response="categorical").fit(X, y)
    with pytest.raises(ValueError, match="Every time is censored"):
        SIR().fit(X[~y.event], y[~y.event])


def test_shards_too_small_to_show_their_classes_merge_into_one_fit(rng):
    X, y = rng.normal(size=(300, 3)), rng.integers(10, size=300)
    first, second = DR().fit(X[:40], y[:40]), DR().fit(X[40:], y[40:])
    assert first.labels_ is None
    assert_allclose(first.merge(second).directions_, DR().fit(X, y).directions_)
