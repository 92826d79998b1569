import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightlist import InputError
from sightlist.tables.delimited import write_csv
from sightlist.tables.files import read_table, writer_for
from sightlist.tables.rows import Columns

COLUMNS = Columns({"a": ["a"], "b": ["b"]}, "ab")
TEXT = st.text("=+-@'\",;|\\/ x7é李#", min_size=1).map(str.strip).filter(bool)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@settings(max_examples=20)
@given(st.lists(st.tuples(TEXT, TEXT), min_size=1))
def test_any_text_comes_back(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.mktemp("table") / f"t{suffix}"
    writer_for(path)(path, [("a", "b"), *rows])
    assert [tuple(row.cells.values()) for row in read_table(path, COLUMNS)] == rows


def test_text_is_never_a_formula(tmp_path):
    row = ["=1+1", "@x", "#N/A", -1.5, None]
    write_csv(tmp_path / "t.csv", [row])
    assert (tmp_path / "t.csv").read_text("utf-8-sig") == '"\'=1+1","\'@x","#N/A",-1.5,""\n'
    writer_for(tmp_path / "t.xlsx")(tmp_path / "t.xlsx", [row])
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[1][:3]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in row[:3]]


def rewritten(path, old, new):
    writer_for(path)(path, [("a", "b"), ("1", "2")])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))
    return path


@pytest.mark.parametrize(
    ("extra", "times", "message"),
    [
        (b" ", 51_000_000, "unpacks to more than 50 MB"),
        (b'<mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>', 1, "merged or linked"),
        (b"<", 1, "damaged"),
    ],
)
def test_a_workbook_beyond_the_limits_is_refused(tmp_path, extra, times, message):
    path = rewritten(tmp_path / "t.xlsx", b"</sheetData>", b"</sheetData>" + extra * times)
    with pytest.raises(InputError, match=message):
        read_table(path, COLUMNS)


def test_a_far_cell_costs_nothing(tmp_path):
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    assert len(read_table(rewritten(tmp_path / "t.xlsx", b"</sheetData>", far), COLUMNS)) == 1
