import bz2
import gzip
import lzma
import zipfile
from compression import zstd

import openpyxl
import pytest

from tests.data.reading.on_disk import text, workbook
from zoo import InputError, read_table
from zoo.data.reading.tables import cells

EXPECTED = ["path", "label"]
ROWS = [("0012", "None"), ("123e45678901", "NA")]


@pytest.mark.parametrize(
    "content",
    [
        "path,label\n0012,None\n123e45678901,NA",
        "\ufeffPATH ;Label\r\n0012;None\r\n;\r\n123e45678901; NA \r\n;;\r\n",
        "label\tpath\rNone\t0012\rNA\t123e45678901\r",
        'Cases, March\nPath: /archive\n\n"path", "label",\n"0012", "None",\n123e45678901,NA\nTotal,2\n',
        "sep=;\npath;label\n0012;None\npath;label\n123e45678901;NA\0",
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    assert list(read_table(text(tmp_path / "t.CSV", content), EXPECTED).select(*EXPECTED)) == ROWS


def test_a_workbook_with_a_title_numbers_and_merged_cells(tmp_path):
    rows = [["Cases"], [], ["path", "label"], [12.0, "a"], [13, None], [1.5, True]]
    table = read_table(workbook(tmp_path / "t.xlsx", *rows, merge="B4:B5"), EXPECTED)
    assert list(table.select(*EXPECTED)) == [("12", "a"), ("13", "a"), ("1.5", "True")]
    assert table.lines == [4, 5, 6]


def test_the_sheet_with_the_columns_is_read_and_two_such_are_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title in ("train", "test"):
        sheet = book.create_sheet(title)
        sheet.append(EXPECTED)
        sheet.append(["1.png", title])
        book.save(tmp_path / f"{title}.xlsx")
    assert read_table(tmp_path / "train.xlsx", EXPECTED).column("label") == ["train"]
    with pytest.raises(InputError, match=r"several sheets.*train, test"):
        read_table(tmp_path / "test.xlsx", EXPECTED)


def test_a_formula_that_was_never_calculated_is_not_a_blank(tmp_path):
    with pytest.raises(InputError, match=r"B2.*formula"):
        read_table(workbook(tmp_path / "t.xlsx", EXPECTED, ["1.png", '=IF(1,"a","b")']), EXPECTED)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"path,label\n", "no rows"),
        ("t.csv", b"path,label\n1.png,a,b\n", "row 2: 3 cells under 2"),
        ("t.csv", b'path,label\n1.png,"a\n2.png,b\n', "row 2: a quote is left open"),
        ("t.csv", b"path,label\n1.png,\x81\x8d", "not text in UTF-8"),
        ("t.xlsx", b"path,label", "not an xlsx"),
    ],
)
def test_broken_tables_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, EXPECTED)


@pytest.mark.parametrize("cell", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\xa0234,5", "1.2345E+3"])
def test_numbers(cell):
    assert cells.number(cell) == 1234.5


@pytest.mark.parametrize("cell", ["1,234", "inf", "about 3", "#REF!"])
def test_what_is_not_clearly_a_number(cell):
    with pytest.raises(ValueError, match=cell):
        cells.number(cell)


def test_ids_lose_only_what_a_spreadsheet_added():
    ids = ["12.0", "0012", "1.001E+3", "123e45678901", "1.2.840", "1.10"]
    assert list(map(cells.plain, ids)) == ["12", "0012", "1001", "123e45678901", "1.2.840", "1.10"]
    with pytest.raises(ValueError, match="rounded"):
        cells.plain("1.23457E+15")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_text_as_excel_encodes_it(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("path;label\r\n1.png;à gauche, 38.5°C\r\n".encode(encoding))
    table = read_table(tmp_path / "t.csv", EXPECTED)
    assert table.column("label") == ["à gauche, 38.5°C"]
    assert len(table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zst", "zip"])
def test_packed_tables(tmp_path, packing):
    path, content = tmp_path / f"t.csv.{packing}", b"path,label\n1.png,a"
    if packing == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("t.csv", content)
    else:
        path.write_bytes({"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}[packing].compress(content))
    assert read_table(path, EXPECTED).column("label") == ["a"]
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="truncated"):
        read_table(path, EXPECTED)


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   "])
def test_a_table_without_a_header_keeps_its_first_row(tmp_path, separator):
    table = read_table(text(tmp_path / "t.txt", f"1.png{separator}label", f"2.png{separator}b"), EXPECTED)
    assert table.lookup("column 1", "column 2") == {"1.png": "label", "2.png": "b"}


def test_a_row_of_totals_is_left_out_with_a_note_but_an_image_named_sum_is_not(tmp_path):
    table = read_table(text(tmp_path / "t.csv", "path,label", "a,b", "Total,1"), EXPECTED)
    assert (len(table.rows), "totals" in table.notes[0]) == (1, True)
    assert len(read_table(text(tmp_path / "t.csv", "path,label", "a,b", "sum,covid"), EXPECTED).rows) == 2


def test_ages_in_years():
    ages = ["58", "058Y", "62,5", "6 months", "60-69", "414", "NA"]
    assert list(map(cells.years, ages)) == ["58", "58", "62.5", "0.5", "60-69", "", ""]
