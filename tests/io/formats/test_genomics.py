import gzip
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

SERIES = """!Series_title\t"Leaves of 5" pots"
!Sample_title\t"leaf 1"\t"leaf 2"\t"leaf 3"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"state: dry"\t"age: 4"\t"state: wet"
!Sample_characteristics_ch1\t"age: 2"\t"state: wet"\t""
!Sample_data_row_count\t"2"\t"2"\t"2"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"007"\t1.250\t2.5\tnull
"p2"\t4\t\t6
!series_matrix_table_end
"""
GCT = (
    "#1.2\n3\t3\nName\tDescription\ta\tb\tc\ng1\tTP53\t1\t2\t3\ng2\tna\t4\t5\t6\ng3\tMYC\t7\t8\t9\n"
)
COUNTS = np.array([[1, 0, 2], [0, 0, 3], [4, 0, 0], [0, 5, 6]])
CELLS, IDS, SYMBOLS = ["c1", "c2", "c3", "c4"], ["E1", "E2", "E3"], ["CD3", "MS4", "CD3"]
GENES = ["CD3 (E1)", "MS4", "CD3 (E3)"]


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        content = gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def assert_is_counts(cells, genes=GENES):
    matrix = cells.table.sparse(genes)
    assert cells.table.is_sparse
    assert matrix.nnz == 6
    np.testing.assert_array_equal(matrix.toarray(), COUNTS)
    np.testing.assert_array_equal(cells.table.sparse(genes[:0:-1]).toarray(), COUNTS[:, :0:-1])
    np.testing.assert_array_equal(cells.numbers(*genes), COUNTS)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_series_matrix_has_a_row_for_each_sample_with_its_characteristics(transpose, cells_of):
    cells = cells_of(SERIES, transpose=transpose)
    assert cells.names == ["sample", "title", "state", "age", "007", "p2"]
    assert cells.table.annotations == {"title", "state", "age"}
    assert (cells.labels("state"), cells.labels("age")) == (["dry", "wet", "wet"], ["2", "4", None])
    np.testing.assert_array_equal(
        cells.numbers("007", "p2"), [[1.25, 4], [2.5, np.nan], [np.nan, 6]]
    )
    with pytest.raises(ValueError, match="row 10, column 'GSM3': 'x6' is not a number"):
        cells_of(SERIES.replace("\t6", "\tx6"))


def test_a_labels_file_overrides_a_characteristic_and_the_rest_stay_annotations(cells_of, saved):
    labels = saved("labels.csv", "id,state\nGSM3,ill\nGSM1,well\nGSM2,ill\n")
    cells = cells_of(SERIES, labels=(labels, "state"))
    assert cells.labels("state") == ["well", "ill", "ill"]
    assert cells.table.annotations == {"title", "age"}


def test_a_series_matrix_without_values_labels_its_supplementary_table(cells_of, saved):
    series = saved("series.txt.gz", SERIES[: SERIES.index('"007"')] + "!series_matrix_table_end\n")
    counts = "gene,leaf 3,leaf 1,leaf 2\nA,1,2,3\nB,4,5,6\n"
    assert cells_of(counts, labels=(series, "state")).labels("state") == ["wet", "dry", "wet"]


@pytest.mark.parametrize("codes", ["wet dry wet", "1 0 1"])
def test_gct_takes_its_classes_from_cls_in_order(codes, cells_of, saved):
    cells = cells_of(GCT, labels=(saved("a.cls", f"3 2 1\n# dry wet\n{codes}\n"), "class"))
    assert cells.names == ["sample", "TP53", "g2", "MYC", "class"]
    assert (cells.labels("class"), cells.numbers("g2").tolist()) == (
        ["wet", "dry", "wet"],
        [4, 5, 6],
    )


def test_cls_numbers_that_gsea_would_read_the_other_way_are_pointed_out(cells_of, saved):
    def read(codes):
        cells = cells_of(GCT, labels=(saved("a.cls", f"3 2 1\n# dry wet\n{codes}\n"), "class"))
        return cells.labels("class"), "GSEA" in " ".join(cells.table.notes)

    assert read("1 0 1") == (["wet", "dry", "wet"], True)
    assert read("0 1 0") == read("b a b") == (["dry", "wet", "dry"], False)
    assert read("WET DRY WET") == (["wet", "dry", "wet"], False)


def test_minus_666_is_a_gap_in_gct_1_3_but_a_value_in_1_2(cells_of):
    cells = cells_of(
        "#1.3\n2\t2\t1\t1\nid\tsymbol\ta\tb\ndose\t-666\t-666\t5\n"
        "g1\t-666\t1\t-666\ng2\tMYC\t3\t4\n"
    )
    assert (cells.names[2:], cells.labels("dose")) == (["g1", "MYC"], [None, "5"])
    np.testing.assert_array_equal(cells.numbers("g1"), [1, np.nan])
    assert cells_of(GCT.replace("\t5", "\t-666")).numbers("g2").tolist() == [4, -666, 6]


def test_sizes_that_disagree_are_refused(cells_of, saved):
    with pytest.raises(ValueError, match=r"2 labels.* 3 samples"):
        cells_of(GCT, labels=(saved("a.cls", "2 2 1\n# dry wet\n0 1\n"), "class"))
    with pytest.raises(ValueError, match="announces 3 genes and 3 samples, but holds 2 and 3"):
        cells_of(GCT[: GCT.index("g3")])


def test_gct_1_3_brings_its_own_annotations(cells_of):
    cells = cells_of(
        "#1.3\n1\t2\t2\t1\nid\tchr\tsymbol\ta\tb\ndose\tna\tna\thi\tlo\ng1\t7\tMYC\t1\t2\n"
    )
    assert (cells.names, cells.table.annotations) == (["sample", "dose", "MYC"], {"dose"})
    assert (cells.labels("dose"), cells.numbers("MYC").tolist()) == (["hi", "lo"], [1, 2])


@pytest.mark.parametrize(
    ("prefix", "genes", "end"), [("", "features", ".gz"), ("GSM1_", "genes", "")]
)
def test_a_10x_folder_stays_sparse_and_joins_by_barcode(
    prefix, genes, end, cells_of, saved, tmp_path
):
    mmwrite(tmp_path / "plain.mtx", sparse.coo_array(COUNTS.T))
    saved(f"{prefix}matrix.mtx{end}", (tmp_path / "plain.mtx").read_text())
    (tmp_path / "plain.mtx").unlink()
    saved(f"{prefix}barcodes.tsv{end}", "\n".join(CELLS))
    saved(f"{prefix}{genes}.tsv{end}", "\n".join(map("\t".join, zip(IDS, SYMBOLS, strict=True))))
    assert not cells_of(tmp_path).table.annotations
    cells = cells_of(tmp_path, labels=(saved("types.csv", "cell,type\nc4,B\nc1,T\nc2,T\n"), "type"))
    assert_is_counts(cells)
    assert cells.labels("type") == ["T", "T", None, "B"]


@pytest.mark.parametrize("matrix", [COUNTS, COUNTS.T], ids=["samples in rows", "in columns"])
def test_a_matrix_without_names_turns_to_fit_its_labels(matrix, cells_of, saved, tmp_path):
    mmwrite(path := tmp_path / "counts.mtx", sparse.coo_array(matrix))
    cells = cells_of(path, labels=(saved("types.csv", "type,age\nT,1\nB,2\nB,3\nT,4\n"), "type"))
    assert cells.labels("type") == list("TBBT")
    for table in cells, cells_of(path, fitted=cells.table.notation):
        assert_is_counts(table, ["feature_1", "feature_2", "feature_3"])


def test_h5ad_gives_obs_as_annotations_and_names_its_extra(cells_of, tmp_path, monkeypatch):
    stage = pd.Categorical(["late", "early", None, "late"], ["early", "late"], ordered=True)
    obs = pd.DataFrame({"stage": stage, "depth": [1.5, 2, 3, 4]}, CELLS)
    data = anndata.AnnData(sparse.csc_matrix(COUNTS), obs, pd.DataFrame({"symbol": SYMBOLS}, IDS))
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path := tmp_path / "cells.h5ad")
    cells = cells_of(path)
    assert_is_counts(cells)
    assert (cells.labels("sample"), cells.labels("stage")) == (
        CELLS,
        ["late", "early", None, "late"],
    )
    assert cells.table.annotations == {"stage", "depth"}
    assert cells.table.ordered == {"stage": ("early", "late")}
    monkeypatch.setitem(sys.modules, "anndata.io", None)
    with pytest.raises(ValueError, match="extra 'anndata'"):
        cells_of(path)


def write_cell_ranger(path, group, **texts):
    matrix = sparse.csc_array(COUNTS.T)
    with h5py.File(path, "w") as file:
        for part in "data", "indices", "indptr":
            file[f"{group}/{part}"] = getattr(matrix, part)
        for part, cells in {"barcodes": CELLS, **texts}.items():
            file[f"{group}/{part}"] = np.array(cells, "S")
    return path


def test_cell_rangers_hdf5_reads_as_its_folder_in_both_layouts(cells_of, tmp_path):
    features = {"features/id": IDS, "features/name": SYMBOLS}
    assert_is_counts(cells_of(write_cell_ranger(tmp_path / "3.h5", "matrix", **features)))
    older = write_cell_ranger(tmp_path / "2.h5", "GRCh38", genes=IDS, gene_names=SYMBOLS)
    assert_is_counts(cells_of(older))


@pytest.mark.parametrize("form", ["folder", "h5", "h5ad"])
def test_an_antibody_is_no_gene_and_leaves_the_gene_its_name(form, cells_of, saved, tmp_path):
    kinds, path = ["Gene Expression"] * 2 + ["Antibody Capture"], tmp_path / f"cells.{form}"
    if form == "h5":
        features = {"features/id": IDS, "features/name": SYMBOLS, "features/feature_type": kinds}
        write_cell_ranger(path, "matrix", **features)
    elif form == "h5ad":
        var = pd.DataFrame({"symbol": SYMBOLS, "feature_types": kinds}, IDS)
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(sparse.csr_matrix(COUNTS), var=var).write_h5ad(path)
    else:
        mmwrite(path := tmp_path / "matrix.mtx", sparse.coo_array(COUNTS.T))
        saved("barcodes.tsv", "\n".join(CELLS))
        saved("features.tsv", "\n".join(map("\t".join, zip(IDS, SYMBOLS, kinds, strict=True))))
    cells = cells_of(path)
    assert_is_counts(cells, ["CD3", "MS4", "CD3:Antibody"])
    assert cells.table.annotations == {"CD3:Antibody"}
