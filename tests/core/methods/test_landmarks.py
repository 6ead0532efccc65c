import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from ordsdr import KernelSIR, load, save


@pytest.mark.parametrize(
    ("n", "p", "copies"), [(200, 3, 1), (60, 400, 1), (50, 4, 5), (2500, 5, 1)]
)
def test_a_default_model_is_saved_and_holds_no_row(n, p, copies, rng, tmp_path):
    X = rng.normal(size=(n, p)).repeat(copies, axis=0)
    model = KernelSIR().fit(X, np.hypot(X[:, 0], X[:, 1]))
    save(model, tmp_path / "model")

    features = load(tmp_path / "model")._fit.result.map
    assert len(features.landmarks) <= 500
    assert cdist(features.landmarks / features.factors + features.mean, X).min() > 1e-3


def test_wide_data_keep_their_shift(rng):
    y = np.arange(360) % 2
    X = rng.normal(size=(360, 1000))
    X[:, :40] += y[:, None]
    scores = KernelSIR(1).fit(X[:60], y[:60]).transform(X[60:])
    assert abs(np.corrcoef(scores[:, 0], y[60:])[0, 1]) > 0.8


@pytest.mark.parametrize("levels", [2, 3, 5])
def test_a_column_of_few_levels_is_still_fitted(levels):
    x = np.arange(300) % levels
    scores = KernelSIR(1).fit_transform(x[:, None], x == levels // 2)
    assert abs(np.corrcoef(scores[:, 0], x == levels // 2)[0, 1]) > 0.6


def test_equal_distances_do_not_make_row_order_matter(rng):
    X = rng.integers(4, size=(300, 4))
    y, order = X[:, 0] * X[:, 1] > 2, rng.permutation(300)
    scores = KernelSIR(1).fit(X[order], y[order]).transform(X)
    assert_allclose(scores, KernelSIR(1).fit_transform(X, y), atol=1e-6)
