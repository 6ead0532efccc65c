import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ordsdr import SDR, SIR, Preparer, compare
from ordsdr.core.data.matrices import SparseRows
from ordsdr.core.moments.projection import column_moments


def test_the_heaviest_taxa_of_a_microbiome_are_not_rare_ones(shared):
    taxa = pd.read_csv(shared / "data" / "counts" / "twins.csv.gz", index_col="sample")
    weight = taxa.pop("target")
    model = SDR(cv=3).fit(taxa, weight)
    heaviest = np.argsort(-np.abs(model.components_[0]) * model.scale_)[:12]
    assert (taxa.iloc[:, model.prepare_.sources_[heaviest]] > 0).sum().min() >= 5


@pytest.mark.parametrize("skew", ["keep", "normal"])
def test_a_table_of_counts_loses_its_rare_features_without_logs_too(skew, rng):
    counts = rng.poisson(rng.lognormal(0, 2, (100, 40)))
    counts[:, 8], counts[:, 9] = (7 * (np.arange(100) < seen) for seen in (5, 4))
    assert set(range(40)) - set(Preparer(skew=skew).fit(counts).sources_) == {9}
    assert len(Preparer(skew=skew).fit(counts[:, :20]).sources_) == 20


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
