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


@pytest.mark.parametrize("batch_rows", [None, 3])
@pytest.mark.parametrize("last", ["Average,10,10", "Average,,", "NA,NA,NA", ",,", "Very good,,"])
def test_every_row_of_a_new_file_is_kept_but_no_blank_line(last, batch_rows, cells_of):
    text = f"grade,a,b\n-,-,-\nGood,9,11\n,,\n\nPoor,11,9\n{last}\n\n"
    cells = cells_of(text, every_row=True, batch_rows=batch_rows, expected=("grade", "a", "b"))
    assert cells.rows == [2, 3, 4, 6, 7]


def test_a_footnote_in_a_column_of_numbers_is_no_new_row(cells_of):
    assert cells_of("a,b\n1,2\n3,4\n\nSource: the lab\n", every_row=True).rows == [2, 3]


def test_a_first_row_of_words_that_come_again_is_no_row_of_units(cells_of):
    rows = ["Unknown,Unknown,a", "1,2,b", "Unknown,4,a", "5,6,b", "7,8,a", "9,1,b"]
    assert len(cells_of("\n".join(["age,income,kind", *rows])).rows) == 6


@pytest.mark.parametrize("prefix", ["", "R_"])
@pytest.mark.parametrize("expected", [(), ("Gender",), ("Seen?: Up", "Seen?: Jaws")])
def test_a_survey_names_its_columns_from_both_header_rows(expected, prefix, cells_of):
    rows = [f"{prefix}{k},Up,,Big,{'Heat' * (k % 2)},,{'FM'[k % 2]},{k % 3}0s" for k in range(9)]
    header = ["ID,Seen?,,,,,Gender,Age", ",Up,Jaws,Big,Heat,Ran,Response,Response"]
    cells = cells_of("\n".join(header + rows), expected=expected)
    films = [f"Seen?: {film}" for film in ("Up", "Jaws", "Big", "Heat", "Ran")]
    assert (cells.names, cells.rows[0]) == (["ID", *films, "Gender", "Age"], 3)


def test_a_second_header_row_over_text_is_no_class_but_a_first_row_with_a_gap_is(cells_of):
    text = "ID,Smoke?,Drink?\n{}\n11,Yes,No\n12,No,Yes\n13,No,No\n"
    assert cells_of(text.format(",Response,Response")).rows == [3, 4, 5]
    assert cells_of(text.format(",Yes,Yes")).rows == [2, 3, 4, 5]


def test_repeated_names_take_the_heading_above_them(cells_of):
    cells = cells_of("id,Before,Before,After,After\n,x,y,x,y\na,1,2,3,4\nb,5,6,7,8\nc,2,4,6,9\n")
    assert cells.names == ["id", "Before: x", "Before: y", "After: x", "After: y"]


@pytest.mark.parametrize("word", ["", "All", "Summe"])
def test_a_row_of_sums_is_skipped_whatever_it_is_called(word, cells_of):
    text, values = graded(["Good", "Poor"] * 10)
    a, b = values.sum(axis=0).round(2)
    assert len(cells_of(f"{text}{word},{a},{b}\n").rows) == 20
    assert len(cells_of(f"{text}{word},{a},7.25\n").rows) == 21


@pytest.mark.parametrize(
    "top",
    [
        "# a b kind",
        "#A B Kind\n#NUMBER NUMBER STRING\n#1 1 1\na b kind",
        "a b kind\n#q2:types numeric categorical",
        "a b kind\n----+----+----",
    ],
    ids=["NumPy", "cBioPortal", "QIIME", "psql"],
)
def test_comments_and_rulers_around_the_header_shift_no_name(top, cells_of):
    cells = cells_of(top + "\n1.5 2 u\n2.5 3 v\n3.5 4 u\n4.5 5 v\n", expected=("kind",))
    assert (cells.names, cells.labels("kind")) == (["a", "b", "kind"], list("uvuv"))


def test_a_first_row_of_negative_tests_is_no_ruler(cells_of):
    assert cells_of("indole,urease,motile\n-,-,-\n+,-,+\n-,+,+\n").rows == [2, 3, 4]
