import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ordsdr import LassoSIR


@pytest.mark.parametrize(
    ("n", "p", "settings"),
    [(300, 200, {}), (30, 300, {}), (200, 10, {"alpha": 0}), (200, 10, {"n_components": "auto"})],
)
def test_sparse_rows_give_the_directions_of_dense_rows(n, p, settings, rng):
    y, weights = np.arange(n) % 3, rng.uniform(1, 2, n)
    X = rng.poisson(0.3 + 3 * np.eye(p)[y])
    dense = LassoSIR(**settings).fit(X, y, weights)
    stored = LassoSIR(**settings).fit(sparse.csr_array(X), y, weights)
    assert_allclose(stored.alphas_, dense.alphas_)
    assert_allclose(stored.components_, dense.components_, atol=1e-6)


def test_a_sparse_fit_takes_a_fraction_of_the_memory_of_the_dense_matrix(rng):
    y = np.arange(600) % 2
    noise = sparse.random_array((600, 30_000), density=0.002, random_state=rng)
    X = sparse.hstack([(y * rng.poisson(3, 600))[:, None], noise], "csr")
    tracemalloc.start()
    model = LassoSIR(1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(model.components_ * model.scale_).argmax() == 0
    assert peak < 0.2 * 8 * 600 * 30_000
