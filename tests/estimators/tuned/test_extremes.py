import numpy as np
import pytest

from ordsdr import PFC, SDR


@pytest.mark.parametrize("Method", [SDR, PFC])
@pytest.mark.parametrize(("unit", "word"), [(1e200, "wide"), (1e-200, "narrow")])
def test_a_response_beyond_floating_point_is_refused_by_its_range(Method, unit, word):
    X = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.raises(ValueError, match=f"too {word} a range"):
        Method().fit(X, X[:, 0] * unit)
