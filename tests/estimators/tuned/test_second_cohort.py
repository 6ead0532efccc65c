"""A fit is used on another table: at another depth, and with only some of the columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ordsdr import SDRClassifier, SDRRegressor, load, save
from ordsdr.errors import OverlapWarning
from ordsdr.preparation.frames import sparse_frame

N_GENES = 400


def cohort(n, seed, depth=1.0):
    """Return overdispersed counts of even depth, in which 30 genes differ between two classes."""
    means, rng = np.random.default_rng(0).lognormal(5, 1.5, N_GENES), np.random.default_rng(seed)
    y, effects = np.arange(n) % 2, np.r_[[0.5, -0.5] * 15, np.zeros(N_GENES - 30)]
    rates = depth * means * np.exp(np.outer(y, effects)) * rng.gamma(5, 0.2, (n, N_GENES))
    return pd.DataFrame(rng.poisson(rates)).add_prefix("gene "), y


@pytest.fixture(scope="module")
def short_list():
    return SDRClassifier(max_features=20).fit(*cohort(80, 1))


@pytest.fixture(scope="module")
def all_genes():
    return SDRClassifier(screening=None).fit(*cohort(80, 1))


@pytest.mark.parametrize("depth", [0.25, 4])
def test_a_short_list_keeps_its_accuracy_at_another_depth_with_no_other_genes(short_list, depth):
    usual, (X, y) = short_list.score(*cohort(1000, 2)), cohort(1000, 2, depth)
    genes = X.columns[short_list.get_support()]
    assert len(genes) <= 20
    assert usual > 0.9
    assert short_list.score(X[genes], y) > usual - 0.03
    padded = X[genes].reindex(columns=X.columns)
    for table in X[genes[::-1]], padded, padded.to_numpy():
        np.testing.assert_allclose(short_list.transform(table), short_list.transform(X), atol=1e-9)


def test_a_short_list_names_a_gene_that_is_missing_or_empty(short_list):
    X = cohort(5, 2)[0].loc[:, short_list.get_support()]
    with pytest.raises(ValueError, match=f"lacks columns.*'{X.columns[3]}'"):
        short_list.predict(X.drop(columns=X.columns[3]))
    with pytest.warns(OverlapWarning, match="In 5 rows, gaps hide"):
        short_list.predict(X.assign(**dict.fromkeys(X.columns[:10], np.nan)))


def test_a_model_of_all_genes_works_on_those_that_are_shared(all_genes):
    X, y = cohort(400, 2, depth=0.5)
    shared = X.loc[:, np.arange(N_GENES) % 5 > 0]
    with pytest.warns(OverlapWarning, match="320 of the model's 400 columns"):
        assert all_genes.score(shared, y) > all_genes.score(X, y) - 0.03
    with pytest.raises(ValueError, match=r"The others hold \d+% of its weight"):
        all_genes.predict(X.iloc[:, :40])


def test_sparse_and_dense_tables_that_lack_genes_get_the_same_scores():
    (X, y), new = cohort(80, 1), cohort(20, 2)[0].iloc[:, 3::2]

    def thin(table):
        return sparse_frame(sparse.csr_array(table.to_numpy()), table.index, table.columns)

    for model in (SDRClassifier(screening=None).fit(own, y) for own in (X, thin(X))):
        with pytest.warns(OverlapWarning):
            np.testing.assert_allclose(model.transform(thin(new)), model.transform(new))


def test_columns_that_cancel_each_other_cannot_be_spared():
    rng = np.random.default_rng(0)
    y, bands = rng.normal(size=150), np.linspace(-1, 1, 120)
    drift = rng.normal(size=(150, 6)) @ np.vander(bands, 6).T
    X = pd.DataFrame(
        drift + np.outer(y, 0.02 * np.sin(9 * bands)) + rng.normal(0, 0.005, (150, 120))
    )
    model = SDRRegressor().fit(X.add_prefix("band "), y)
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(X.add_prefix("band ").loc[:, np.cumsum(model.get_support()) % 10 > 0])


def test_a_model_file_holds_nothing_of_the_columns_that_are_not_used(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["dose", "age"])
    X = X.assign(town=rng.choice(["Ashby", "Barton"], 200), wage=rng.normal(54321, 1, 200))
    model = SDRRegressor(max_features=2).fit(X, X["dose"] + X["age"] + rng.normal(0, 0.1, 200))
    save(model, tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = [file[name] for name in file.files]
    assert not any(b"Ashby" in own.tobytes().replace(b"\0", b"") for own in arrays)
    assert not any((abs(own - 54321) < 100).any() for own in arrays if own.dtype.kind == "f")
    alone = load(tmp_path / "model.npz").predict(X[["age", "dose"]])
    np.testing.assert_array_equal(alone, model.predict(X.assign(wage="unknown")))


def test_a_table_that_is_not_prepared_needs_only_the_listed_columns():
    X, y = cohort(60, 1)
    model = SDRClassifier(max_features=5, prepare=None).fit(X, y)
    np.testing.assert_allclose(model.transform(X.loc[:, model.get_support()]), model.transform(X))
