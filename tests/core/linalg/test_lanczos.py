import numpy as np
import pytest
from numpy.testing import assert_allclose

from ordsdr.core.linalg.eigen import leading_eigenvectors

SPECTRA = {
    "crowded": np.linspace(1, 0.5, 400),
    "graded": 10.0 ** -np.linspace(0, 100, 400),
    "repeated": np.r_[np.full(6, 2.0), np.linspace(1, 0, 394)],
    "rank 3": np.r_[3.0, 2, 1, np.zeros(397)],
    "zero": np.zeros(400),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_the_vectors_are_orthonormal_and_have_the_largest_eigenvalues(name):
    values = SPECTRA[name]

    vectors = leading_eigenvectors(lambda block: values[:, None] * block, 400, 10, 1e-8)

    assert_allclose(vectors @ vectors.T, np.eye(10), atol=1e-12)
    assert_allclose(vectors * values, vectors * values[9::-1, None], atol=1e-7)
