"""A batch that was adjusted for still shows in the columns' spreads and zeros."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from ordsdr import SDR, SDRClassifier
from ordsdr.errors import NoSignalWarning


def counts(rng, p, n=1200):
    """Nine labels in ten follow the batch, which sets every column's rate."""
    batch = rng.integers(2, size=n)
    y = np.where(rng.random(n) < 0.9, batch, 1 - batch)
    rates = rng.gamma(0.5, 1, p) * rng.lognormal(size=(2, p))
    X = pd.DataFrame(rng.poisson(rates[batch])).add_prefix("gene ")
    return X.assign(batch=np.array(["May", "June"])[batch]), y


def test_noise_whose_labels_follow_the_batch_shows_nothing(rng):
    X, y = counts(rng, 30)

    with pytest.warns(NoSignalWarning):
        model = SDR(adjust=["batch"]).fit(X[:200], y[:200])

    assert roc_auc_score(y[200:], model.predict_proba(X[200:])[:, 1]) < 0.62
    assert model.dimension_tests(X[:200], y[:200]).attrs["dimension at level 5%"] == "0"


@pytest.mark.parametrize("signs", [[1], [-1, 1]], ids=["mean", "spread"])
def test_an_effect_inside_the_batches_is_still_found(signs, rng):
    X, y = counts(rng, 6)
    X["gene 0"] = rng.normal(size=1200) + 4 * y * rng.choice(signs, 1200)
    is_new = (X.index >= 300) & (X["batch"] == "May")

    model = SDRClassifier(adjust=["batch"]).fit(X[:300], y[:300])

    assert model.has_signal_
    assert roc_auc_score(y[is_new], model.predict_proba(X[is_new])[:, 1]) > 0.9
