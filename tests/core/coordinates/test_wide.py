import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh

from ordsdr import DR, SIR, SSDR, OrderedPCA, load, save, subspace_distance


@pytest.fixture
def wide(rng):
    y = np.arange(60) % 3
    return rng.normal(size=(60, 150)) + 0.4 * y[:, None] * rng.normal(size=150), y


@pytest.mark.parametrize("n", [40, 80, 81, 200])
@pytest.mark.parametrize("repeats", [False, True])
def test_shrunk_sir_is_the_textbook_eigenproblem_at_any_shape(n, repeats, rng):
    y = np.arange(n) % 4
    X = (rng.normal(size=(n, 80)) + rng.normal(size=(4, 80))[y]) * rng.lognormal(size=80)
    if repeats:
        X[4], X[:, 1] = X[0], X[:, 2]
    residuals = X - np.array([X[y == h].mean(axis=0) for h in range(4)])[y]
    within = residuals.T @ residuals / n
    between = np.cov(X.T, bias=True) - within
    values, vectors = eigh(between, 0.7 * within + 0.3 * np.diag(within.diagonal()) + between)

    model = SIR(shrinkage=0.3, order="eigenvalue").fit(X, y)

    assert_allclose(model.eigenvalues_, values[:-4:-1])
    assert_allclose(np.abs(model.components_), np.abs(vectors.T[:-4:-1]), atol=1e-9)


@pytest.mark.parametrize("Method", [DR, SSDR, OrderedPCA])
def test_later_directions_are_those_of_the_rows_as_they_were_fitted(Method, wide, tmp_path):
    X, y = wide
    whole, model = Method().fit(X, y), Method(2).fit(X, y)
    first, stored = model.components_.copy(), pickle.dumps(Method(2).fit(X, y))
    save(Method(2).fit(X, y), tmp_path / "model")
    X[:] = 0

    def signed(projected):
        return projected.means[0]

    assert_allclose(model.reorder(signed).scores_, whole.reorder(signed).scores_, atol=1e-9)
    assert_allclose(model.directions_, whole.directions_, atol=1e-9)
    for other in (model, pickle.loads(stored), load(tmp_path / "model")):
        assert_array_equal(other.components_, first)
    assert_array_equal(pickle.loads(stored).directions_, model.directions_)


@pytest.mark.parametrize("Method", [DR, OrderedPCA])
def test_a_repeated_row_adds_no_direction(Method, wide):
    X, y = wide
    counts = np.r_[2, np.ones(59, int)]
    repeated = Method().fit(X.repeat(counts, axis=0), y.repeat(counts))
    counted = Method(weighting="counts").fit(X, y, counts)
    assert len(repeated.directions_) == len(counted.directions_) == 59
    assert subspace_distance(repeated.components_[:2], counted.components_[:2]) < 1e-8
