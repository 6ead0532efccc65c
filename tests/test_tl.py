import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad, settings
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import roc_auc_score

from ordsdr import SDR, SDRClassifier, tl
from ordsdr.errors import TooLargeError
from ordsdr.plot import LoadingsDisplay


def quick(**more):
    return SDRClassifier(1, screening=None, rule="lda", shrinkage=0.5, cv=2, **more)


@pytest.fixture
def cells():
    """CD3E marks the T cells, in the layer of counts only."""
    rng, is_t = np.random.default_rng(0), np.arange(120) % 2
    counts = rng.poisson(0.5 + 6 * np.outer(is_t, np.arange(10) == 3))
    obs = {"kind": np.array(["B", "T"])[is_t], "donor": np.repeat(list("abcd"), 30)}
    var = {"gene_symbols": ["CD3E" if j == 3 else f"G{j}" for j in range(10)]}
    layers = {"counts": sparse.csr_matrix(counts)}
    return AnnData(rng.normal(size=counts.shape), obs, var, layers=layers)


def test_the_results_name_the_marker_and_survive_a_file(cells, tmp_path):
    model = SDR(cv=2)
    assert tl.sdr(cells, "kind", layer="counts", groups="donor", model=model) is None
    with settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "cells.h5ad")
    stored = read_h5ad(tmp_path / "cells.h5ad")
    assert_allclose(stored.obsm["X_sdr"], model.transform(tl.to_frame(cells, "counts")))
    assert np.abs(stored.varm["sdr"][:, 0]).argmax() == 3
    genes = pd.DataFrame(stored.uns["sdr"]["genes"])
    assert genes.loc[0, ["names", "high_in"]].tolist() == ["CD3E", "T"]
    assert stored.uns["sdr"]["params"]["groups"] == "donor"
    assert model.prepare_.preparation_.schema.is_sparse
    assert LoadingsDisplay.of(model).heaviest()[0][0] == "CD3E"


def test_a_hashtag_gets_no_weight(cells):
    cells.var["feature_types"] = ["Multiplexing Capture", *["Gene Expression"] * 9]
    cells.layers["counts"] = cells.layers["counts"].toarray()
    cells.layers["counts"][:, 0] = 200 * (cells.obs["kind"] == "T")
    tl.sdr(cells, "kind", layer="counts", model=quick())
    weights = np.abs(cells.varm["sdr"][:, 0])
    assert (weights[0], weights.argmax()) == (0, 3)


def test_unlabelled_cells_are_embedded_and_a_copy_leaves_the_original(cells):
    truth = cells.obs["kind"] == "T"
    cells.obs["kind"] = cells.obs["kind"].where(np.arange(120) >= 16)
    other = tl.sdr(cells, "kind", layer="counts", model=quick(), key_added="own", copy=True)
    assert not cells.obsm
    assert roc_auc_score(truth[:16], other.obsm["X_own"][:16, 0]) > 0.95


def test_a_covariate_is_taken_from_obs(cells):
    cells.X = cells.layers["counts"].toarray() + 50.5 * (cells.obs[["donor"]] == "a").to_numpy()
    tl.sdr(cells, "kind", model=quick(), adjust="donor", held_out=False)
    assert roc_auc_score(cells.obs["kind"], cells.obsm["X_sdr"][:, 0]) > 0.98
    assert cells.varm["sdr"].shape == (10, 1)


def test_a_covariate_is_refused_if_the_cells_would_not_fit_dense(monkeypatch):
    monkeypatch.setattr("ordsdr.core.memory.free_memory", lambda: 2**28)
    counts = sparse.eye_array(40_000, 1000, format="csr")
    huge = AnnData(counts, {"kind": np.arange(40_000) % 2, "age": np.arange(40_000) % 50})
    with pytest.raises(TooLargeError, match="sparse columns dense"):
        tl.sdr(huge, "kind", adjust="age")


def test_depth_does_not_reach_the_scores_of_raw_counts(cells):
    depths = np.where(np.arange(120) < 60, 1, 20)
    cells.X = sparse.diags_array(depths * 1.0) @ cells.layers["counts"]
    tl.sdr(cells, "kind", model=quick())
    scores = cells.obsm["X_sdr"][1::2, 0]
    assert scores[30:].mean() == pytest.approx(scores[:30].mean(), rel=0.2)


def test_labels_of_noise_are_not_separated(rng):
    noise = AnnData(rng.normal(size=(80, 300)), {"kind": np.arange(80) % 2})
    tl.sdr(noise, "kind", model=quick())
    assert roc_auc_score(noise.obs["kind"], noise.obsm["X_sdr"][:, 0]) < 0.7
    assert not noise.uns["sdr"]["has_signal"]


def test_labels_that_follow_the_donor_are_no_signal_in_new_donors(rng):
    donors = np.arange(200) // 10
    X = rng.normal(size=(20, 40))[donors] + 0.3 * rng.normal(size=(200, 40))
    for name, expected in [("well", True), ("donor", False)]:
        study = AnnData(X, {"ill": donors % 2, name: donors})
        tl.sdr(study, "ill", model=quick())
        assert study.uns["sdr"]["has_signal"] == expected
        assert (roc_auc_score(donors % 2, study.obsm["X_sdr"][:, 0]) > 0.8) == expected
    assert study.uns["sdr"]["params"] == {"key": "ill", "groups": "donor", "held_out": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"key": "type"}, "adata.obs has no 'type'. It has 'kind', 'donor'"),
        ({"key": "kind", "layer": "raw"}, "adata.layers has no 'raw'. It has 'counts'"),
        ({"key": "kind", "adjust": ["age"]}, "adata.obs has no 'age'"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_ones(cells, arguments, message):
    with pytest.raises(ValueError, match=message):
        tl.sdr(cells, **arguments)


def test_labels_transfer_by_shared_genes_and_a_new_type_is_outside(rng):
    kinds = np.r_[np.arange(300) % 2, [2] * 9]
    rates = rng.lognormal(1, 0.5, 40) * (1 + 8 * np.eye(8).repeat(5, axis=1)[kinds])
    names = {"var_names": [f"G{j}" for j in range(40)]}
    cells = AnnData(sparse.csr_matrix(rng.poisson(rates)), {"kind": kinds.astype(str)}, names)
    query = cells[200:, np.arange(40)[::-1][np.arange(40) % 5 > 0]].copy()
    tl.transfer(query, cells[:200], "kind", model=quick())
    assert query.obsm["X_sdr"].shape == (109, 1)
    assert query.uns["sdr"]["n_genes"] == 32
    assert (query.obs["kind"][:100] == cells.obs["kind"][200:300]).all()
    assert query.obs["kind_outside"][100:].all()
    assert query.obs["kind_outside"][:100].mean() < 0.1
    with pytest.raises(ValueError, match="Only the reference holds raw counts"):
        tl.transfer(AnnData(query.X.log1p(), var=query.var), cells, "kind")
    with pytest.raises(ValueError, match="No gene is shared"):
        tl.transfer(AnnData(query.X), cells, "kind")


def test_half_of_the_blood_cells_label_the_rest_and_unknown_b_cells_are_outside(shared):
    cells = read_h5ad(shared / "data/counts/pbmc.h5ad")
    is_b = (cells.obs["bulk_labels"] == "CD19+ B").to_numpy()
    query = cells[1::2, np.arange(cells.n_vars) % 5 > 0].copy()
    model = SDRClassifier(screening=None, rule="lda")
    tl.transfer(query, cells[::2][~is_b[::2]], "bulk_labels", model=model)
    is_right = query.obs["bulk_labels"].to_numpy() == cells.obs["bulk_labels"][1::2].to_numpy()
    assert is_right[~is_b[1::2]].mean() > 0.75
    assert query.obs["bulk_labels_outside"][is_b[1::2]].mean() > 0.6
    assert query.obs["bulk_labels_outside"][~is_b[1::2]].mean() < 0.1


def test_the_module_imports_without_anndata():
    code = "import sys; sys.modules['anndata'] = None; import ordsdr; ordsdr.tl.sdr"
    subprocess.run([sys.executable, "-c", code], check=True)
