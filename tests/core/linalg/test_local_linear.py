import numpy as np
from numpy.testing import assert_allclose

from ordsdr.core.linalg.local_linear import local_linear


def test_a_plane_is_reproduced_even_far_from_the_rows():
    rng = np.random.default_rng(0)
    points, at = rng.normal(50, [1, 9], (200, 2)), np.array([[50.0, 50], [70, -100]])

    fitted, mass = local_linear(points, 3 + points @ [2, -1], rng.uniform(1, 3, 200), at, 0.3)

    assert_allclose(fitted, 3 + at @ [2, -1], rtol=1e-6)
    assert mass[0] > 10 > 1e-9 > mass[1]


def test_a_curve_is_followed():
    x = np.linspace(-3, 3, 2000)[:, None]
    fitted, _ = local_linear(x, np.sin(x[:, 0]), np.ones(2000), x[200:-200:100], 0.05)
    assert_allclose(fitted, np.sin(x[200:-200:100, 0]), atol=0.02)
