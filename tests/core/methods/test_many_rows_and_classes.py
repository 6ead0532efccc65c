"""The shortcuts for many rows, or many classes, give the answer of the plain computation."""

import tracemalloc

import numpy as np
import pytest

from ordsdr import IRE, MAVE, OPG, subspace_distance
from ordsdr.core.methods import local
from ordsdr.core.methods.inverse import ire


@pytest.mark.parametrize("Method", [OPG, MAVE])
def test_binned_neighbourhoods_move_a_fit_less_than_its_sampling_error(Method, rng, monkeypatch):
    X, order = rng.normal(size=(5000, 5)), rng.permutation(5000)
    y = X[:, 0] * X[:, 1] + 0.5 * rng.normal(size=5000)
    plain = Method(2).fit(X, y).components_

    monkeypatch.setattr(local, "MANY_ROWS", 1000)
    binned = Method(2).fit(X, y).components_

    assert 0 < subspace_distance(binned, plain) < subspace_distance(plain, np.eye(5)[:2]) / 2
    assert subspace_distance(binned, Method(2).fit(X[order], y[order]).components_) < 1e-8


def test_ire_needs_only_the_leading_contrasts_of_many_classes(rng, monkeypatch):
    y = np.arange(8000) % 100
    X = rng.normal(size=(8000, 8))
    X[:, :2] += rng.normal(size=(100, 2))[y]
    tracemalloc.start()
    leading = IRE(2).fit(X, y).components_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    monkeypatch.setattr(ire, "_MOST_SLICES", 100)
    whole = IRE(2).fit(X, y).components_

    errors = [subspace_distance(found, np.eye(8)[:2]) for found in (leading, whole)]
    assert errors[0] < 1.2 * errors[1] < 0.06
    assert peak < 3 * 8 * (99 * 8) ** 2
