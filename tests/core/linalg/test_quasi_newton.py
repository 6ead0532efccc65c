"""The quasi-Newton steps reach known minima."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from ordsdr.core.linalg.descent import minimise


def test_an_ill_conditioned_quadratic_is_solved(rng):
    axes, right = np.linalg.qr(rng.normal(size=(12, 12)))[0], rng.normal(size=12)
    A = (axes * np.geomspace(1, 1000, 12)) @ axes.T
    found = minimise(lambda x: (x @ A @ x / 2 - right @ x, A @ x - right), np.zeros(12), 100, 0.0)
    assert_allclose(found, np.linalg.solve(A, right), atol=1e-6)


def test_rosenbrock_s_curved_valley_is_followed_to_its_end():
    found = minimise(lambda x: (rosen(x), rosen_der(x)), np.zeros(4), 200, 0.0)
    assert_allclose(found, 1, atol=1e-5)


def test_a_start_at_the_minimum_stays_there():
    assert not minimise(lambda x: (x @ x, 2 * x), np.zeros(3, np.float32), 10, 0.0).any()
