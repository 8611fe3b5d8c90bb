"""Cells of a workbook that hold no value, or lie far from the table."""

import zipfile

import openpyxl
import pandas as pd
import pytest

import wayforward as wf
from wayforward.files.fitted import Rows, vocabulary_of
from wayforward.files.opening import read_source
from wayforward.files.training import training_table
from wayforward.tables.inference import infer_schema

CLEAN = pd.DataFrame({"pay": [100 * at for at in range(30)], "job": ["cook", "vet"] * 15})
SCHEMA = infer_schema(CLEAN, wf.Rules())
NO_VALUE = "a formula with no stored value; recalculate the workbook in a spreadsheet program and save it"


@pytest.fixture
def book(tmp_path):
    def write(swap=(b"", b""), **cells):
        """The table starts at B3. `swap` edits the sheet's XML into what another program writes."""
        CLEAN.to_excel(path := tmp_path / "a.xlsx", index=False, startrow=2, startcol=1, engine="openpyxl")
        opened = openpyxl.load_workbook(path)
        for address, value in cells.items():
            opened.active[address] = value
        opened.create_chartsheet()
        opened.save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        sheet = parts["xl/worksheets/sheet1.xml"].replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
        assert swap[0] in sheet
        with zipfile.ZipFile(path, "w") as archive:
            for name, contents in (parts | {"xl/worksheets/sheet1.xml": sheet.replace(*swap)}).items():
                archive.writestr(name, contents)
        return path

    return write


def explained(path):
    rows = Rows(read_source(path, expected=vocabulary_of(SCHEMA)), SCHEMA)
    chunks = [chunk for _, chunk in rows.chunks(7)]
    problems = {line: problem for chunk in chunks for line, problem in chunk.problems.items()}
    return pd.concat([chunk.cells for chunk in chunks]).drop(index=list(problems)), problems


@pytest.mark.parametrize("stray", [{}, {"XFD1048576": " "}])
def test_a_cell_with_no_value_costs_its_row(book, stray):
    rows, problems = explained(book(B5="=B4+1", C9="#REF!", B20="#N/A", B34="=B33", C34="=C33", **stray))
    assert problems == {
        5: f"In line 5, 'pay' is '=B4+1', {NO_VALUE}.",
        9: "In line 9, 'job' is '#REF!', an error in the spreadsheet.",
        34: f"In line 34, 'pay' is '=B33', {NO_VALUE}.",
    }
    assert pd.isna(rows.loc[20, "pay"]) and rows.loc[33].tolist() == [2900, "vet"] and len(rows) == 28


@pytest.mark.parametrize(
    ("stored", "pay"),
    [(b"><f>B4+1</f><v>1</v>", [1]), (b' t="str"><f>""</f><v/>', [-1]), (b"><f>B4+1</f><v>0</v>", [])],
    ids=["a number", "empty text", "a stand-in"],
)
def test_a_formula_is_its_stored_value(book, stored, pay):
    rows, _ = explained(book((b"><f>B4+1</f><v/>", stored), B5="=B4+1"))
    assert rows.loc[5:5, "pay"].fillna(-1).tolist() == pay


def test_a_zero_beside_other_results_is_a_result(book):
    other = b"<f>B4</f><v>0</v></c><c><f>1+1</f><v>2</v>"
    rows, problems = explained(book((b"<f>B4</f><v/>", other), C5="=B4", D3="note"))
    assert (rows.loc[5, "job"], problems) == ("0", {})


def test_a_column_that_is_not_used_may_hold_anything(book):
    path = book(D3="outcome", **{f"D{line}": f"=B{line}>5" for line in range(4, 34)})
    assert explained(path)[1] == {}
    pd.testing.assert_frame_equal(training_table(read_source(path).without("outcome"), wf.Rules()), CLEAN)
    with pytest.raises(wf.DataError, match=r"30 of 30 rows cannot be read\. In line 4, 'outcome' is '=B4>5'"):
        training_table(read_source(path), wf.Rules())


@pytest.mark.parametrize("far", ["XFD1048576", "A1048576", "XFD2"])
def test_a_stray_space_changes_nothing(book, far):
    path = book(**{far: " ", "AA900000": " "})
    pd.testing.assert_frame_equal(training_table(read_source(path), wf.Rules()), CLEAN)


def test_cells_that_are_no_table_are_refused(book):
    scattered = {f"{openpyxl.utils.get_column_letter(at)}{at}": 1 for at in range(50, 1601)}
    with pytest.raises(wf.DataError, match="cells scattered up to BIN1600"):
        read_source(book(**scattered))


def test_a_sheet_that_is_cut_short_is_refused(book):
    with pytest.raises(wf.DataError, match="damaged"):
        read_source(book((b"</sheetData>", b"")))
