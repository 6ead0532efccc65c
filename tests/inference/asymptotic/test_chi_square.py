import numpy as np
import pytest

from ordsdr.inference.asymptotic import chi_square
from ordsdr.inference.asymptotic.chi_square import product_weights


def written_out(left, right, shares, shifts):
    products = left[:, :, None] * right[:, None, :]
    if shifts is not None:
        products -= shifts[:, None, None] * np.eye(left.shape[1])
    W = np.cov(products.reshape(len(left), -1).T, aweights=shares, ddof=0)
    return W.trace(), np.sum(W**2)


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("q", [3, 16], ids=["by entries", "by pairs"])
def test_both_routes_give_the_covariance_of_the_products(q, shifted, rng):
    left, right = rng.exponential(size=(2, 600, q))
    arguments = left, right, rng.dirichlet(np.ones(600)), rng.normal(size=600) if shifted else None

    weights = product_weights(*arguments)

    assert (weights.total, weights.squares) == pytest.approx(written_out(*arguments))


def test_sampled_pairs_come_close_on_large_data(rng, monkeypatch):
    u = rng.normal(size=(4000, 12))
    u = u[np.linalg.norm(u, axis=1).argsort()]
    arguments = u, u, np.full(4000, 1 / 4000), None
    monkeypatch.setattr(chi_square, "_MOST_EXACT_WORK", 0)
    monkeypatch.setattr(chi_square, "_SAMPLED_PAIRS", 2**18)

    squares, exact = product_weights(*arguments).squares, written_out(*arguments)[1]

    assert 1e-9 < abs(squares / exact - 1) < 0.05
