import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits

from ordsdr import SDR, SIR, Preparer, compare
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.moments.projection import column_moments
from ordsdr.errors import held_warnings


def test_the_heaviest_taxa_of_a_microbiome_are_not_rare_ones(shared):
    taxa = pd.read_csv(shared / "data" / "counts" / "twins.csv.gz", index_col="sample")
    weight = taxa.pop("target")
    model = SDR(cv=3).fit(taxa, weight)
    heaviest = np.argsort(-np.abs(model.components_[0]) * model.scale_)[:12]
    assert (taxa.iloc[:, model.prepare_.sources_[heaviest]] > 0).sum().min() >= 5


def test_counts_of_even_depth_are_normalised_and_predict_at_another_depth(rng):
    means, y = rng.lognormal(3, 1.5, 300), np.arange(120) % 2
    rates = (
        means * np.where(np.arange(300) < 20, 2.0 ** y[:, None], 1) * rng.gamma(10, 0.1, (120, 300))
    )
    train, shallow = rng.poisson(rates[:60]), rng.poisson(rates[60:] / 2)
    model = SDR(cv=2).fit(train, y[:60])
    assert model.score(shallow, y[60:]) > 0.9
    assert SDR(cv=2, prepare=Preparer(counts=None)).fit(train, y[:60]).prepare_.counts is None


def test_of_the_real_tables_only_those_of_counts_are_normalised(shared):
    def is_normalised(X):
        with held_warnings():
            return Preparer().fit(X).preparation_.log_counts is not None

    data = shared / "data"
    others = [*data.glob("tables/*.gz"), *data.glob("suite/*.gz"), data / "golub_train.csv.gz"]
    assert not [path.name for path in others if is_normalised(pd.read_csv(path, nrows=1000))]
    assert not is_normalised(load_digits().data)
    assert is_normalised(pd.read_csv(data / "counts" / "twins.csv.gz"))
    assert is_normalised(pd.read_csv(data / "cohorts" / "cervical.csv.gz", index_col=0).T)


def test_millions_of_sparse_counts_are_read_in_runs_with_the_dense_result(rng):
    y = np.arange(40_000) % 3
    counts = rng.poisson(1 + np.eye(50)[y])
    counts[:, 8], counts[:, 9] = (np.arange(40_000) % step == 0 for step in (8000, 10_000))
    dense, stored = (
        Preparer(counts="log").fit_transform(X) for X in (counts, sparse.csr_array(counts))
    )
    assert stored.shape == (40_000, 49)  # five rows keep a gene, and four do not
    assert_allclose(stored.toarray(), dense)
    found = column_moments(SparseRows(stored), y, 3, None)
    for own, expected in zip(found, column_moments(dense, y, 3, None), strict=True):
        assert_allclose(own, expected, atol=1e-10)


def test_a_sparse_frame_is_compared_as_its_matrix_is(rng):
    y = np.arange(90) % 3
    counts = sparse.csr_array(rng.poisson(0.5 + np.eye(6)[y]))
    frame = pd.DataFrame.sparse.from_spmatrix(counts, np.arange(90)[::-1], list("abcdef"))
    first, second = (compare([SIR(2)], X, y).table["error"].tolist() for X in (frame, counts))
    assert first == pytest.approx(second)
