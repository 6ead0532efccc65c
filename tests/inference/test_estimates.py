import numpy as np
import pytest
from numpy.testing import assert_allclose

from ordsdr import DR, PHD, SAVE, SIR
from ordsdr.inference.resampling import statistics

MODELS = {
    "noise": lambda a, b, e: e,
    "linear": lambda a, b, e: a + 0.5 * e,
    "ratio": lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.2 * e,
    "squares": lambda a, b, e: 100 * (a**2 + b**2 + 0.2 * e),
}


@pytest.mark.parametrize(
    ("Method", "model", "dimension"),
    [
        (SIR, "noise", 0),
        (SIR, "linear", 1),
        (SIR, "ratio", 2),
        *((Method, "squares", 2) for Method in (SAVE, DR, PHD)),
    ],
)
def test_every_estimate_finds_the_planted_dimension(Method, model, dimension, rng):
    X = rng.normal(size=(500, 10))
    y = MODELS[model](X[:, 0], X[:, 1], rng.normal(size=500))

    table = Method().fit(X, y).dimension_estimates(X, y, n_resamples=50)

    assert table.query("chosen")["dimension"].tolist() == [dimension] * (3 if Method is SIR else 2)


def test_bic_is_its_formula(curved):
    model = SIR(order="eigenvalue", n_slices=4).fit(*curved)
    values = np.append(model.eigenvalues_, [0, 0])
    gains = [
        200 * np.sum(np.log1p(values[k:]) - values[k:]) - 4 * np.log(400) / 400 * k * (11 - k) / 2
        for k in range(4)
    ]

    table = model.dimension_estimates(*curved, method="bic")

    assert_allclose(table["criterion"], -2 * np.array(gains))


@pytest.mark.parametrize("Method", [SIR, DR])
def test_the_stacked_ladle_agrees_with_refits_from_scratch(Method, curved, monkeypatch):
    model = Method().fit(*curved)
    stacked = model.dimension_estimates(*curved, method="ladle")
    monkeypatch.setattr(statistics, "_STACKED", ())

    refitted = model.dimension_estimates(*curved, method="ladle")

    assert_allclose(stacked["criterion"], refitted["criterion"], atol=0.05)


def test_a_resample_may_miss_a_rare_level(curved):
    X, y = np.column_stack([curved[0], np.arange(400) == 7]), curved[1]

    table = DR().fit(X, y).dimension_estimates(X, y, method="ladle", n_resamples=30)

    assert np.isfinite(table["criterion"]).all()


def test_the_ladle_resamples_whole_groups(patients):
    X, y, groups = patients
    model = SIR().fit(X, y)
    alone, together = (
        model.dimension_estimates(X, y, method="ladle", groups=g)["criterion"][1]
        for g in (None, groups)
    )

    assert together > 2 * alone
