"""The pre-reduction of large sparse data keeps what differs only in spread."""

import numpy as np
import pytest
from scipy import sparse

from ordsdr import DR, SAVE, SIR2, SSDR
from ordsdr.core.coordinates import sliced_data


def noise(rng, n, p, density):
    return sparse.random_array(
        (n, p), density=density, random_state=rng, data_sampler=rng.standard_normal
    )


@pytest.mark.parametrize(
    ("Method", "filled", "n_classes"),
    [(DR, 1.0, 2), (DR, 0.4, 2), (SAVE, 1.0, 2), (SIR2, 1.0, 2), (SSDR, 1.0, 2), (DR, 1.0, 10)],
)
def test_one_column_whose_spread_differs_comes_first(Method, filled, n_classes, rng):
    y = np.arange(3200) % n_classes
    column = rng.normal(size=3200) * (1 + 3 * (y % 2)) * (rng.random(3200) < filled)
    X = sparse.hstack([noise(rng, 3200, 3100, 0.005), column[:, None]], format="csr")

    model = Method(1).fit(X, y)

    assert "pre-reduction" in model.summary().attrs
    assert abs(np.corrcoef(model.transform(X)[:, 0], column)[0, 1]) > 0.95


def test_spreads_along_chance_discriminants_of_several_classes_do_not_come_first(rng):
    y = np.arange(3200) % 5
    column = rng.normal(size=3200) * (1 + 3 * (y % 2))
    idle = sparse.random_array(
        (3200, 5000),
        density=0.01,
        random_state=rng,
        data_sampler=lambda size: rng.lognormal(size=size),
    )
    X = sparse.hstack([idle, column[:, None]], format="csr")
    assert abs(np.corrcoef(DR(1).fit_transform(X, y)[:, 0], column)[0, 1]) > 0.9


def test_a_difference_in_correlation_alone_comes_first(rng, monkeypatch):
    monkeypatch.setattr(sliced_data, "MOST_DIRECT", 100)
    y = np.arange(8000) % 2
    a, b = rng.normal(size=(2, 8000))
    pair = np.c_[a, 0.95 * (2 * y - 1) * a + 0.3 * b]
    X = sparse.hstack([noise(rng, 8000, 400, 0.05), pair], format="csr")

    weights = DR(2).fit(X, y).components_ * X.toarray().std(axis=0)

    assert (np.square(weights[:, -2:]).sum(axis=1) > 0.8 * np.square(weights).sum(axis=1)).all()
