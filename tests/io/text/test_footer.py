import numpy as np
import pytest


def graded(grades):
    values = np.random.default_rng(0).normal(10, 3, (len(grades), 2)).round(2)
    rows = "".join(f"{grade},{a},{b}\n" for grade, (a, b) in zip(grades, values, strict=True))
    return "grade,a,b\n" + rows, values


@pytest.mark.parametrize("batch_rows", [None, 200])
@pytest.mark.parametrize("last", ["Average", "Total"])
@pytest.mark.parametrize("size", [2, 500, 3000])
def test_a_last_class_named_like_a_total_is_kept(size, last, batch_rows, cells_of):
    grades = ["Good"] * size + ["Poor"] * size + [last] * size
    assert cells_of(graded(grades)[0], batch_rows=batch_rows).labels("grade") == grades


@pytest.mark.parametrize(("word", "statistic"), [("Average", np.mean), ("Total", np.sum)])
@pytest.mark.parametrize("size", [20, 5000])
def test_one_such_row_is_skipped_only_if_its_numbers_add_up(size, word, statistic, cells_of):
    text, values = graded(["Good", "Poor"] * (size // 2))
    a, b = statistic(values, axis=0).round(1)
    assert len(cells_of(f"{text}{word},{a},{b}\n").rows) == size
    assert len(cells_of(f"{text}{word},13.5,7.25\n").rows) == size + 1


@pytest.mark.parametrize(
    ("ending", "rows"),
    [
        (",,checked twice\n,see the,lab book\n", 20),
        ("Source:,herbarium,\n", 20),
        ("\nMeasured in May 2024\n", 20),
        ("Good,,\n", 21),
        ("Fair,,\n", 21),
        ("Good,l2.5,\n", 21),
        (",<LOD,\n", 21),
    ],
)
def test_footnotes_are_skipped_and_rows_with_gaps_are_not(ending, rows, cells_of):
    cells = cells_of(graded(["Good", "Poor"] * 10)[0] + ending)
    assert len(cells.rows) == rows
    assert any("below the data" in note for note in cells.table.notes) == (rows == 20)
