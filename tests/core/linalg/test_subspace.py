import numpy as np
import pytest
from scipy.linalg import subspace_angles

from ordsdr import subspace_distance


def test_the_distance_is_the_root_mean_square_sine_of_the_principal_angles(rng):
    A, B = rng.normal(size=(2, 3, 8))
    sines = np.sin(subspace_angles(A.T, B.T))
    assert subspace_distance(A, B) == pytest.approx(np.sqrt(np.mean(sines**2)))


def test_equal_spans_are_at_zero_and_orthogonal_ones_at_one(rng):
    A = rng.normal(size=(2, 5))
    assert subspace_distance(A, [[1e9, 0], [1e-9, 1e-9]] @ A) < 1e-14
    assert subspace_distance(np.eye(5)[:2], np.eye(5)[2:]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("A", "message"), [(np.ones((3, 1)), r"pass A\.T"), ([1, 0], "2 features"), ([0, 0, 0], "zero")]
)
def test_what_is_no_set_of_directions_is_refused(A, message):
    with pytest.raises(ValueError, match=message):
        subspace_distance(A, [1, 0, 0])
