import numpy as np
import pytest


@pytest.fixture
def curved(rng):
    """400 rows of 5 correlated columns; y is linear in the first and bends in the second."""
    X = rng.normal(size=(400, 5))
    y = X[:, 0] + X[:, 1] ** 2 + 0.3 * rng.normal(size=400)
    return X @ (np.eye(5) + 0.2 * np.triu(np.ones((5, 5)), 2)), y


@pytest.fixture
def patients(rng):
    """30 patients with 8 near-identical rows each, and a diagnosis that is unrelated to them."""
    groups = np.repeat(np.arange(30), 8)
    X = rng.normal(size=(30, 4))[groups] + 0.1 * rng.normal(size=(240, 4))
    return X, groups % 2, groups
