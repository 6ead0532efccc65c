import numpy as np
import pytest

from ordsdr import LAD
from ordsdr.errors import NoSignalWarning


def streamed(X, y):
    return LAD().partial_fit(X[:250], y[:250]).partial_fit(X[250:], y[250:])


def test_a_stream_takes_no_heavy_tail_for_a_direction(rng):
    y, misled = np.arange(500) % 3, 0
    for X in rng.lognormal(size=(4, 500, 5)):
        with pytest.warns(NoSignalWarning):
            assert streamed(X, y).n_components_ == 1
        X[:, 0] += 2 * y
        model = streamed(X, y)
        misled += model.bic_["bic"].argmin() > 1
        assert np.abs(model.components_ * model.scale_).argmax(axis=1).tolist() == [0]

    assert misled


def test_a_stream_keeps_a_real_difference_in_spread(rng):
    X, y = rng.normal(size=(500, 5)), np.arange(500) % 3
    X[:, 0] += y
    X[y == 1, 1] *= 2

    assert streamed(X, y).n_components_ == 2
