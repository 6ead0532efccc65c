import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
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


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "single spaces": lambda text: text.replace(",", " "),
    "aligned with spaces": spaced,
    "aligned with tabs": lambda text: text.replace(",", "\t").replace("North", "North\t"),
    "quotes": quoted,
    "spaces around quotes": lambda text: quoted(text).replace('","', '" , "'),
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
    "bzip2": lambda text: bz2.compress(text.encode(), 1),
    "zip": lambda text: zipped({"data/plants.csv": text, "README.txt": "Plants"}),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "decimal commas": european,
    "thousands points": lambda text: re.sub(r";(\d)(\d{3},)", r";\1.\2", european(text)),
    "thousands commas": lambda text: re.sub(r",(\d)(\d{3}\.\d)", r',"\1,\2"', text),
    "title": lambda text: "Plants of 2024, by kind,,,,\n,,,,,\n" + text,
    "comments": lambda text: "# Exported: 2024-05-01\n# Rows: 60\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "group names": lambda text: "About,About,Size,Size,Size,Outcome\n" + text,
    "units row": lambda text: below_header(text, ",,cm,g,g,"),
    "dashes for units": lambda text: below_header(text, ",,-,-,-,"),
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
    way, copies, plants, cells_of, assert_is_plants
):
    names = pl.Series("plant", [f"P{index:03}" for index in range(60 * copies)])
    text = pl.concat([plants] * copies).with_columns(names).write_csv()
    assert_is_plants(cells_of(SAVED[way](text)), copies)


@pytest.mark.parametrize("batch_rows", [None, 3])
def test_any_text_that_the_csv_module_writes_comes_back(batch_rows, cells_of):
    rng = np.random.default_rng(0)
    pieces = ["a", "b c", ",", '"', "\n", ";", "é", "1"]
    texts = ["x" + "".join(rng.choice(pieces, 4)) + "x" for _ in range(300)]
    csv.writer(file := io.StringIO()).writerows([["n", "note"], *enumerate(texts)])
    cells = cells_of(file.getvalue(), separator=",", batch_rows=batch_rows)
    assert cells.labels("note") == [" ".join(text.split()) for text in texts]
    assert cells.rows == list(range(2, 302))


@pytest.mark.parametrize("other", ["big", '"big"'])
def test_a_quote_inside_a_cell_is_text(other, cells_of):
    cells = cells_of(f'x,pot\n1,5" clay\n2,{other}\n3,7"\n')
    assert cells.labels("pot") == ['5" clay', "big", '7"']


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("width", [3, 300])
def test_semicolons_in_a_lineage_do_not_separate_cells(separator, width, cells_of):
    taxa = [f"k__Bacteria; p__P{k}; c__C{k}; o__; f__; g__{'x' * k}" for k in range(20)]
    counts = np.random.default_rng(0).poisson(9, (20, width))
    rows = [["#OTU ID", *(f"s{j}" for j in range(width))], *np.column_stack([taxa, counts])]
    cells = cells_of("".join(separator.join(row) + "\n" for row in rows))
    assert cells.labels("#OTU ID") == taxa
    np.testing.assert_array_equal(cells.numbers(*cells.names[1:]), counts)


def test_spaces_do_not_split_a_file_of_one_column(cells_of):
    assert cells_of("blood glucose\n5.1\n6.2\n4.9\n").names == ["blood glucose"]
    states = ["very ill", "well"] * 3
    assert cells_of("\n".join(["state", *states])).labels("state") == states


def test_short_rows_are_padded_and_blank_rows_keep_their_numbers(cells_of):
    cells = cells_of("a,b,c\n1,2,3\n\n4,5\n,,\nNA,NA,NA\n7,8,9\n")
    assert cells.rows == [2, 4, 6, 7]
    np.testing.assert_array_equal(cells.numbers("c"), [3, np.nan, np.nan, 9])


def test_a_header_may_lack_the_name_of_a_first_column_of_classes(cells_of):
    cells = cells_of("height,mass\nfern,5.1,3.8\nmoss,7.1,1.7\nfern,5.4,3.4\n")
    assert (cells.names, cells.table.has_index) == (["column_1", "height", "mass"], False)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["État", "µg/L", "5 €", "Größe", "São", "œuf"])
def test_one_accented_word_is_enough_to_tell_the_encoding(word, encoding, cells_of):
    assert cells_of(f"x,kind\n1,{word}\n2,b\n".encode(encoding)).labels("kind") == [word, "b"]


def test_another_encoding_can_be_named_and_is_remembered(cells_of):
    text = "x,kind\n1,мох\n2,папоротник\n"
    first = cells_of(text.encode("cp1251"), encoding="cp1251")
    assert first.labels("kind") == ["мох", "папоротник"]
    for encoding in "cp1251", "utf-8":
        later = cells_of(text.encode(encoding), fitted=first.table.notation)
        assert later.labels("kind") == first.labels("kind")


def test_a_number_that_reads_both_ways_is_refused_until_the_mark_is_named(cells_of):
    text = "x;kind\n1,250;a\n2,500;b\n900;a\n"
    with pytest.raises(ValueError, match="--decimal"):
        cells_of(text)
    with pytest.raises(ValueError, match="--decimal"):
        cells_of(text.replace(",", ".").replace(";", "\t"))
    assert cells_of(text, decimal=",").numbers("x").tolist() == [1.25, 2.5, 900]
    assert cells_of(text, decimal=".").numbers("x").tolist() == [1250, 2500, 900]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;k\n8.500;a\n9.250;b\n", [8500, 9250]),
        ("x\tk\n8.500\ta\n9.250\tb\n", [8500, 9250]),
        ("x\n8.500\n9.250\n", [8500, 9250]),
        ("x;k\n8.5;a\n9.250;b\n", [8.5, 9.25]),
    ],
)
def test_a_later_file_has_the_fitted_decimal_mark_unless_it_shows_another(text, expected, cells_of):
    stored = cells_of("x;k\n1.200,5;a\n7,25;b\n").table.notation
    assert cells_of(text, fitted=stored).numbers("x").tolist() == expected


def test_declared_markers_are_gaps_in_numbers_and_labels_and_in_later_files(cells_of):
    text = "a,b,c,kind\nND,ND,1,u\n-999.0,2,2,ND\n3,-999,-999,NA\n4,5,4,v\n5,6,7,u\n"
    first = cells_of(text, missing=("ND", "-999"))
    for cells in first, cells_of(text, fitted=first.table.notation):
        gaps = np.isnan(cells.numbers("a", "b", "c"))
        assert np.argwhere(gaps).tolist() == [[0, 0], [0, 1], [1, 0], [2, 1], [2, 2]]
        assert cells.labels("kind") == ["u", None, None, "v", "u"]
        assert list(cells.table.head["a"]) == ["", "", "3", "4", "5"]


def test_an_empty_marker_makes_NA_a_label_but_never_a_number(cells_of):
    cells = cells_of("x,region\n1,EU\nNA,NA\n---,\n", missing=("",))
    assert cells.labels("region") == ["EU", "NA", None]
    np.testing.assert_array_equal(cells.numbers("x"), [1, np.nan, np.nan])


def test_a_first_row_below_the_detection_limit_is_no_row_of_units(cells_of):
    assert cells_of("id,a,b\ns1,<LOD,<0.5\ns2,1.5,2\ns3,2.5,3\ns4,1,1\n").rows == [2, 3, 4, 5]


def test_negative_numbers_as_ledgers_write_them(cells_of):
    assert cells_of("x,k\n1.5,a\n(2.5),b\n3.5-,a\n").numbers("x").tolist() == [1.5, -2.5, -3.5]


@pytest.mark.parametrize("name", ["PAR1", "FEA1", "x" * 256 + "mustard"], ids=range(3))
def test_a_name_that_resembles_a_signature_is_only_a_name(name, cells_of):
    assert cells_of(f"{name},kind\n1,a\n2,b\n").names == [name, "kind"]


BROKEN = {
    "it is empty": b"",
    "no rows of data": b"x,kind\n",
    "row 4: more cells": b"x,kind\n1,a\n2,b\n3,4,a\n5,b\n",
    "row 3: a quote is never closed": b'x,y,kind\n1,2,a\n2,"3,b\n3,4,a\n',
    "row 2: .* Fixed-width": b"x  site\n1  Old wood\n2  Hill\n3  Marsh\n",
    "cut short": gzip.compress(b"x,kind\n" + b"1,a\n" * 99)[:-9],
    "damaged": bz2.compress(b"x,kind\n" + b"1,a\n" * 99)[:20] + bytes(40),
    "zip archive of 2 files": zipped({"train.csv": "x\n1\n", "test.csv": "x\n2\n"}),
    "--encoding": bytes(range(256)) * 9 + b"\x81",
    "an R data file": gzip.compress(b"RDX3\nX\n"),
    "a JSON file": b'[{"x": 1, "kind": "a"}]',
    "a NumPy file": zipped({"X.npy": b"\x93NUMPY\x01"}),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_or_foreign_file_is_refused_with_its_cause(message, cells_of):
    with pytest.raises(ValueError, match=message):
        cells_of(BROKEN[message])


@pytest.mark.parametrize("line", [b"\n", b"1,a\n"])
def test_a_small_archive_of_a_billion_lines_is_refused_from_its_start(line, cells_of):
    content = gzip.compress(b"x,kind\n1,a\n") + gzip.compress(line * 10**6) * 1000
    with pytest.raises(ValueError, match="the limit for text is 200,000,000"):
        cells_of(content)


def test_lines_that_would_swell_in_memory_are_refused(cells_of):
    with pytest.raises(ValueError, match="a row of 3,000,001 cells"):
        cells_of("x,kind\n1,a\n2,b\n" + "," * 3_000_000 + "\n")
    header, row = ",".join(f"g{j}" for j in range(500)), ",".join(["1.5"] * 500)
    with pytest.raises(ValueError, match="far fewer cells"):
        cells_of(f"{header}\n" + f"{row}\n" * 99 + "1\n" * 100_000)
