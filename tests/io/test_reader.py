import pytest

FILES = {
    "cases/class_first_short_header.data": (12, 3),
    "cases/doubled_tab.txt": (12, 3),
    "cases/footnote_two_cells.xlsx": (12, 4),
    "cases/genes.gct": (8, 13),
    "cases/one_table.csv.zip": (12, 3),
    "cases/plants3.arff": (14, 3),
    "cases/plants.dta": (12, 3),
    "cases/small_sheet.xlsx kind": (12, 3),
    "data/counts/pbmc.h5ad": (700, 768),
    "data/raw/crx.data": (690, 16),
    "data/raw/divorce.csv": (170, 55),
    "data/raw/TCGA_InfoWithGrade.csv": (839, 24),
    "data/raw/yeast.data": (1484, 10),
    "data/saved/GSE51280_series_matrix.txt.gz": (24, 1 + 9 + 123),
    "data/saved/GastricCancer_NMR.xlsx Class": (140, 153),
    "data/saved/datasets.xlsx mpg": (32, 11),
    "data/saved/foods.csv.gz": (16, 21),
    "data/saved/horse-colic.data": (300, 28),
    "data/saved/iris.sav": (150, 5),
    "data/saved/seeds_dataset.txt": (210, 8),
    "data/saved/segmentation.data": (210, 20),
    "data/saved/vote.arff": (435, 17),
}


@pytest.mark.parametrize("file", FILES)
def test_files_as_they_were_published_have_their_known_shape(file, cells_of, shared):
    name, *expected = file.split()
    cells = cells_of(shared / name, expected=tuple(expected))
    assert (len(cells.rows), len(cells.names)) == FILES[file]
