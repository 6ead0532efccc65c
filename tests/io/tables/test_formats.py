import bz2
import gzip
import lzma
import re

import numpy as np
import openpyxl
import polars as pl
import pytest


def spaced(text):
    return "".join("  " + line.replace(",", "   ") + " \n" for line in text.splitlines())


def quoted(text, gap=""):
    return "".join('"' + line.replace(",", f'",{gap}"') + '"\n' for line in text.splitlines())


def european(text):
    return text.replace(",", ";").replace(".", ",")


def below_header(text, row):
    return text.replace("\n", f"\n{row}\n", 1)


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "single spaces": lambda text: text.replace(",", " "),
    "aligned with spaces": spaced,
    "quotes": quoted,
    "quotes after spaces": lambda text: quoted(text, " "),
    "padded cells": lambda text: text.replace(",", " , "),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "no final newline": str.rstrip,
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "decomposed accents": lambda text: text.replace("ü", "u\u0308", 3),
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "decimal commas": european,
    "thousands points": lambda text: re.sub(r";(\d)(\d{3},)", r";\1.\2", european(text)),
    "thousands commas": lambda text: re.sub(r",(\d)(\d{3}\.\d)", r',"\1,\2"', text),
    "title": lambda text: "Plants of 2024, by kind,,,,\n,,,,,\n" + text,
    "comments": lambda text: "# Exported: 2024-05-01\n# Rows: 60\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "group names": lambda text: "About,About,Size,Size,Size,Outcome\n" + text,
    "units row": lambda text: below_header(text, ",,cm,g,g,"),
    "units in cells": lambda text: re.sub(r",(\d\d\.\d+),", r",\1 cm,", text),
    "empty rows": lambda text: text.replace("\nP030", "\n\n,,,,,\nP030") + ",,,,,\n\n",
    "totals": lambda text: text + "Total,,1800,180000,0,\n",
    "footnote": lambda text: text + "\nSource: the herbarium\n",
    "capitals in the header": lambda text: text.replace("kind", " KIND"),
    "R's write.table": lambda text: text.removeprefix("plant,"),
}


@pytest.mark.parametrize("copies", [1, 50], ids=["short", "long"])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_a_csv_reads_as_the_clean_file(
    way, copies, plants, read, assert_is_plants
):
    names = pl.Series("plant", [f"P{index:03}" for index in range(60 * copies)])
    text = pl.concat([plants] * copies).with_columns(names).write_csv()
    assert_is_plants(read(SAVED[way](text)), copies)


def test_quoted_line_breaks_and_stray_quotes_do_not_join_or_split_rows(
    plants, read, assert_is_plants
):
    text = pl.concat([plants] * 50).with_columns(note=pl.lit("x")).write_csv()
    text = text.replace(",x\nP007", ',"two\nlines"\nP007')
    assert_is_plants(read(text, drop=("plant", "note"), batch_rows=7), 50)
    text = text.replace('"two\nlines"', '5" pot')
    assert_is_plants(read(text, drop=("plant", "note")), 50)


def test_parquet_reads_as_the_csv_whatever_its_name(plants, read, assert_is_plants, tmp_path):
    path = tmp_path / "a [1]*.dat"
    typed = plants.with_columns(pl.col("site").cast(pl.Categorical), nested=pl.lit([1, 2]))
    with path.open("wb") as file:
        typed.write_parquet(file)
    assert_is_plants(read(path))
    assert_is_plants(read(path, batch_rows=7))


def test_a_workbook_keeps_every_digit_below_a_title_and_behind_a_notes_sheet(
    plants, read, tmp_path
):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Plants"], [], plants.columns, *plants.rows(), ["Total", None, 1800]]:
        sheet.append([None, *row])
    book.save(tmp_path / "plants.xlsx")

    data = read(tmp_path / "plants.xlsx")
    np.testing.assert_allclose(data.rows.X[:, 3:], plants["height", "mass", "tiny"], rtol=1e-15)

    sheet["D10"] = "3O.5"
    book.save(tmp_path / "plants.xlsx")
    with pytest.raises(ValueError, match="row 10, column 'height'"):
        read(tmp_path / "plants.xlsx", sheet="data")


def test_a_label_merged_over_rows_belongs_to_each_of_them(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["kind", "x"], ["a", 1.5], [None, 2], [None, 3], ["b", 4], [None, 5]]:
        book.active.append(row)
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("A5:A6")
    book.save(tmp_path / "merged.xlsx")
    assert read(tmp_path / "merged.xlsx").rows.y.tolist() == list("aaabb")


def test_a_number_that_reads_both_ways_is_refused_until_the_mark_is_named(read):
    text = "x;kind\n1,250;a\n2,500;b\n900;a\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(text)
    with pytest.raises(ValueError, match="--decimal"):
        read(text.replace(",", ".").replace(";", "\t"))
    assert read(text, decimal=",").rows.X.ravel().tolist() == [1.25, 2.5, 900]
    assert read(text, decimal=".").rows.X.ravel().tolist() == [1250, 2500, 900]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["État", "µg/L", "5 €", "Größe", "São", "œuf"])
def test_one_accented_word_is_enough_to_tell_the_encoding(word, encoding, read):
    assert set(read(f"x,kind\n1,{word}\n2,b\n".encode(encoding)).rows.y) == {word, "b"}


def test_another_encoding_can_be_named(read):
    text = "x,kind\n" + "1,мох\n2,папоротник\n" * 5
    assert set(read(text.encode("cp1251"), encoding="cp1251").rows.y) == {"мох", "папоротник"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"x,kind\n", "no rows of data"),
        (b"x,kind\n1,a\n2,b\n3,4,a\n5,b\n", "row 4: more cells"),
        (b'x,y,kind\n1,2,a\n2,"3,b\n3,4,a\n', "row 3: a quote is never closed"),
        (gzip.compress(b"x,kind\n" + b"1,a\n" * 99)[:-9], "cut short"),
        (b"PAR1 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "cut short"),
        (bytes(range(256)) * 9 + b"\x81", "--encoding"),
    ],
    ids=range(8),
)
def test_a_broken_file_is_refused_with_its_cause(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "target", "shape", "classes"),
    [
        ("crx.data", "last", (653, 46), 2),
        ("yeast.data", "10", (1484, 8), 10),
        ("divorce.csv", "class", (170, 54), 2),
        ("TCGA_InfoWithGrade.csv", "Grade", (839, 23), 2),
    ],
)
def test_published_files_read_as_they_are(name, target, shape, classes, read, shared):
    rows = read(shared / "data" / "raw" / name, target).rows
    assert (rows.X.shape, len(set(rows.y))) == (shape, classes)
