import numpy as np
import pandas as pd
import pytest

N = 12
NAMES = [f"S{k}" for k in range(N)]
KINDS = ["ill"] * 5 + ["well"] * 7
VALUES = np.random.default_rng(0).normal(size=(N, 3)).round(1)


@pytest.fixture
def joined(cells_of, tmp_path):
    def joined(table, labels, **settings):
        (tmp_path / "labels.csv").write_text(labels)
        return cells_of(table, labels=(tmp_path / "labels.csv", "kind"), **settings)

    return joined


def shuffled(names, column="sample"):
    return pd.DataFrame({column: names, "kind": KINDS}).sample(frac=1, random_state=0)


def as_r_writes(frame):
    return frame.set_axis(range(1, len(frame) + 1)).to_csv()


@pytest.mark.parametrize("id", [None, "sample"])
@pytest.mark.parametrize("theirs", ["sample", "number"])
@pytest.mark.parametrize("form", ["plain", "from R", "in columns"])
def test_samples_numbered_from_1_are_not_joined_on_row_numbers(form, theirs, id, joined):
    numbers = np.random.default_rng(1).permutation(N) + 1
    table = pd.DataFrame(VALUES, pd.Index(numbers, name="sample"), list("abc"))
    text = {
        "plain": table.to_csv(),
        "from R": as_r_writes(table.reset_index()),
        "in columns": table.T.to_csv(),
    }[form]
    cells = joined(text, as_r_writes(shuffled(numbers, theirs)), id=id)
    assert (cells.labels("kind"), cells.table.key) == (KINDS, "sample")


def test_id_picks_among_columns_of_the_labels_that_match_equally(joined):
    labels = shuffled(range(N), "tube").assign(run=range(N))[["run", "tube", "kind"]]
    table = pd.DataFrame(VALUES, columns=list("abc")).to_csv(index_label="sample")
    assert joined(table, labels.to_csv(index=False), id="tube").labels("kind") == KINDS


def test_row_names_that_are_numbers_still_join_when_there_are_no_others(joined):
    table = pd.DataFrame(VALUES, columns=list("abc")).to_csv()
    assert joined(table, shuffled(NAMES)[["kind"]].to_csv()).labels("kind") == KINDS


@pytest.mark.parametrize("batch_rows", [None, 5])
def test_files_without_names_are_matched_by_position_and_lose_no_column(batch_rows, joined):
    table = pd.DataFrame(VALUES, columns=list("abc")).to_csv(index=False)
    labels = pd.DataFrame({"kind": KINDS, "other": np.r_[9.5, VALUES[3, 0], np.ones(N - 2)]})
    cells = joined(table, labels.to_csv(index=False), batch_rows=batch_rows)
    assert (cells.labels("kind"), cells.table.key) == (KINDS, None)
    assert "by position" in cells.table.notes[-1]
    with pytest.raises(ValueError, match=r"11 labels.* 12 samples"):
        joined(table, labels[1:].to_csv(index=False))


def test_columns_numbered_by_pandas_are_not_the_samples_of_its_index(joined):
    table = pd.DataFrame(np.tile(VALUES, 3)).to_csv(index=False)
    assert joined(table, pd.DataFrame({"kind": KINDS}).to_csv()).labels("kind") == KINDS


def test_counts_are_not_mistaken_for_the_row_numbers_of_the_labels(joined):
    table = pd.DataFrame({"a": np.arange(N) % 4 + 1, "b": VALUES[:, 0]}).to_csv(index=False)
    assert joined(table, as_r_writes(pd.DataFrame({"kind": KINDS}))).labels("kind") == KINDS


@pytest.mark.parametrize("copies", [1, 2])
def test_names_that_do_not_match_are_never_taken_in_order(copies, joined):
    table = pd.DataFrame(VALUES, NAMES, list("abc")).to_csv()
    with pytest.raises(ValueError, match="holds the sample names"):
        joined(table, shuffled([f"T{k // copies}" for k in range(N)]).to_csv(index=False))


def in_columns(spelling, first, **described):
    table = pd.DataFrame(VALUES.T, columns=[spelling.format(name) for name in NAMES])
    return pd.concat([pd.DataFrame({first: list("abc"), **described}), table], axis=1)


@pytest.mark.parametrize(
    "spelling",
    ["{}", "/data/run_1/{}.sorted.bam", "{}Aligned.sortedByCoord.out.bam", "out/{}/hits.bam"],
)
def test_featurecounts_samples_are_found_by_the_stems_of_their_paths(spelling, joined, cells_of):
    places = {"Chr": ["1", "1;1", "X"], "Start": [1, "5;9", 3], "End": [4, "7;12", 8]}
    table = in_columns(spelling, "Geneid", **places, Strand="+", Length=[4, 7, 6])
    text = "# Program:featureCounts v2.0.1; Command:...\n" + table.to_csv(sep="\t", index=False)
    cells = joined(text, shuffled(NAMES).to_csv(index=False))
    assert cells.labels("kind") == KINDS
    for read in cells, cells_of(text, transpose=True):
        np.testing.assert_array_equal(read.numbers("a", "b", "c"), VALUES)


def test_maxquant_gives_its_lfq_intensities_unless_the_labels_name_others(joined, cells_of):
    table = in_columns("LFQ intensity {}", "Protein IDs", Peptides=[3, 4, 5], Score=9.5)
    for prefix in "Peptides", "Intensity":
        table[[f"{prefix} {name}" for name in NAMES]] = VALUES.T * 2
    text = table.to_csv(sep="\t", index=False)
    cells = joined(text, shuffled(NAMES).to_csv(index=False))
    assert cells.labels("kind") == KINDS
    for read in cells, cells_of(text, transpose=True):
        np.testing.assert_array_equal(read.numbers("a", "b", "c"), VALUES)
    raw = joined(text, shuffled([f"Intensity {name}" for name in NAMES]).to_csv(index=False))
    np.testing.assert_array_equal(raw.numbers("a", "b", "c"), VALUES * 2)


def test_the_samples_are_the_columns_that_the_labels_name_and_genes_keep_their_names(joined):
    table = in_columns("Abundance: {}", "gene", length=[900, 40, 72])
    cells = joined(as_r_writes(table), shuffled(NAMES).to_csv(index=False))
    assert (cells.names, cells.labels("kind")) == (["sample", "a", "b", "c", "kind"], KINDS)
    assert "not there: 'length'" in " ".join(cells.table.notes)


def test_tallies_of_unassigned_reads_are_no_genes(joined):
    table = pd.DataFrame(VALUES.T, ["TP53", "__no_feature", "N_unmapped"], NAMES)
    cells = joined(table.to_csv(sep="\t"), shuffled(NAMES).to_csv(index=False))
    assert cells.table.annotations == {"__no_feature", "N_unmapped"}
