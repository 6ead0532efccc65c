import struct
import zipfile
from datetime import time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlwt

from ordsdr.io.formats import workbook


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def write_xlsx(rows, path):
    book_of(Data=rows).save(path)


def write_ods(rows, path):
    pd.DataFrame(map(pd.Series, rows)).to_excel(path, engine="odf", header=False, index=False)


def write_xls(rows, path):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


def write_xlsb(rows, path):
    """Write the few records of [MS-XLSB] that one sheet needs; no library writes the format."""

    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    used = struct.pack("<4I", 0, len(rows) - 1, 0, max(map(len, rows)) - 1)
    sheet = record(148, used) + record(145)
    for i, row in enumerate(rows):
        sheet += record(0, struct.pack("<I13x", i))
        for j, cell in enumerate(row):
            value = text(cell) if isinstance(cell, str) else struct.pack("<d", cell)
            sheet += record(6 if isinstance(cell, str) else 5, struct.pack("<I4x", j) + value)
    listed = record(156, struct.pack("<2I", 0, 1) + text("rId1") + text("Data"))
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("_rels/.rels", link.format(kind + "officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/workbook.bin", listed + record(144) + record(132))
        archive.writestr(
            "xl/_rels/workbook.bin.rels", link.format(kind + "worksheet", "worksheets/sheet1.bin")
        )
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))


@pytest.mark.parametrize("write", [write_xlsx, write_xls, write_xlsb, write_ods])
def test_every_kind_of_workbook_keeps_its_digits_between_a_title_and_a_total(
    write, plants, cells_of, assert_is_plants, tmp_path
):
    path = tmp_path / write.__name__.replace("_", ".")
    write([["Plants"], plants.columns, *plants.rows(), ["Total", "", 1800]], path)
    cells = cells_of(path)
    assert_is_plants(cells, rtol=1e-15)
    assert cells.rows[0] == 3


def test_the_sheet_is_the_one_with_the_name_in_its_header_whatever_its_size(cells_of, tmp_path):
    book_of(
        Key=[["column", "meaning"], ["x", "length"], ["kind", "the class"]],
        Weather=[["day", "rain"], *[[day, 0.5] for day in range(99)]],
        Trial=[["x", "kind"], [1.5, "a"], [2.5, "b"]],
    ).save(path := tmp_path / "book.xlsx")
    assert cells_of(path, expected=("kind",)).names == ["x", "kind"]
    assert cells_of(path).names == ["day", "rain"]
    assert cells_of(path, sheet="key").names == ["column", "meaning"]


def test_durations_read_as_the_sheet_shows_them_also_past_a_day(cells_of, tmp_path):
    spans = [time(5, 30), timedelta(hours=26, minutes=3), timedelta(minutes=-65)]
    write_xlsx([["x", "took"], *enumerate(spans)], tmp_path / "runs.xlsx")
    assert cells_of(tmp_path / "runs.xlsx").labels("took") == ["05:30:00", "26:03:00", "-01:05:00"]


def test_new_rows_keep_an_empty_row_and_a_last_one_named_like_a_total(cells_of, tmp_path):
    rows = [["grade", "x"], ["Good", 1], [], ["Poor", 3], ["Average", 2]]
    write_xlsx(rows, path := tmp_path / "new.xlsx")
    assert cells_of(path).rows == [2, 4]
    assert cells_of(path, every_row=True).labels("grade") == ["Good", None, "Poor", "Average"]


def test_a_label_merged_over_rows_belongs_to_each_of_them(cells_of, tmp_path):
    book = book_of(Data=[["kind", "x"], ["a", 1.5], [None, 2], [None, 3], ["b", 4], [None, 5]])
    book["Data"].merge_cells("A2:A4")
    book["Data"].merge_cells("A5:A6")
    book.save(tmp_path / "merged.xlsx")
    assert cells_of(tmp_path / "merged.xlsx").labels("kind") == list("aaabb")


def test_a_distant_note_is_skipped_or_named_before_it_fills_the_memory(cells_of, tmp_path):
    book, path = book_of(Data=[["x", "kind"], [1.5, "a"], [2.5, "b"]]), tmp_path / "far.xlsx"
    book["Data"]["A20000"] = "a note"
    book["Data"]["XFD30000"].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    assert cells_of(path).rows == [2, 3]
    book["Data"]["XFD1048576"] = "another"
    book.save(path)
    with pytest.raises(ValueError, match="spread over 17,179,869,184 cells"):
        cells_of(path)


def test_a_distant_cell_is_named_in_xlsb_and_ods_too(cells_of, tmp_path):
    write_xlsb([["x"], [1.5], *[[]] * 9997, ["note"] * 4000], tmp_path / "far.xlsb")
    write_ods([["x"], [1.5]], tmp_path / "near.ods")
    blank = b'<table:table-row table:number-rows-repeated="9997"></table:table-row>'
    row = b'<table:table-row><table:table-cell table:number-columns-repeated="3999"/>'
    note = b'<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    with (
        zipfile.ZipFile(tmp_path / "near.ods") as near,
        zipfile.ZipFile(tmp_path / "far.ods", "w") as far,
    ):
        for name in near.namelist():
            end = b"</table:table>"
            far.writestr(name, near.read(name).replace(end, blank + row + note + end))
    for name in ("far.xlsb", "far.ods"):
        with pytest.raises(ValueError, match="spread over 40,000,000 cells"):
            cells_of(tmp_path / name)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(cells_of, tmp_path, monkeypatch):
    write_xlsx([[1.5] * 50] * 50, tmp_path / "big.xlsx")
    monkeypatch.setattr(workbook, "_MAX_UNPACKED_BYTES", 50_000)
    with pytest.raises(ValueError, match="unpack to over the limit"):
        cells_of(tmp_path / "big.xlsx")
