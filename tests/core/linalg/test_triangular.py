import numpy as np
import pytest
from numpy.testing import assert_allclose

from ordsdr.core.linalg import triangular
from ordsdr.core.linalg.triangular import divide_by_lower, invert_lower, lean_product

SHAPES = {
    "full": lambda matrix: matrix,
    "lower": np.tril,
    "upper": np.triu,
    "reversed": lambda matrix: np.tril(matrix)[:, ::-1],
    "band": lambda matrix: np.tril(np.triu(matrix, -3), 3),
    "empty rows": lambda matrix: matrix * (np.arange(len(matrix)) > 20)[:, None],
}


@pytest.fixture(autouse=True)
def small_panels(monkeypatch):
    monkeypatch.setattr(triangular, "_PANEL", 8)


@pytest.mark.parametrize("left", SHAPES)
@pytest.mark.parametrize("right", SHAPES)
def test_skipping_zeros_leaves_the_product_as_it_is(left, right, rng):
    a, b = SHAPES[left](rng.normal(size=(43, 50))), SHAPES[right](rng.normal(size=(50, 37)))
    assert_allclose(lean_product(a, b), a @ b, atol=1e-13)


def test_inverse_and_quotient_undo_the_product(rng):
    lower, rows = np.tril(rng.normal(size=(131, 131))) + 12 * np.eye(131), rng.normal(size=(5, 131))
    assert_allclose(invert_lower(lower) @ lower, np.eye(131), atol=1e-13)
    assert_allclose(divide_by_lower(rows, lower) @ lower, rows, atol=1e-13)
