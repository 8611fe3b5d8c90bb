"""Files as people save them give the same table as the clean one."""

import csv
import datetime
import io
import json
import os
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wayforward as wf
from wayforward.files.fitted import Rows, vocabulary_of
from wayforward.files.numbers import read_number
from wayforward.files.opening import read_source
from wayforward.files.source import Format, Vocabulary
from wayforward.files.training import training_table
from wayforward.tables.inference import infer_schema
from wayforward.tables.sizes import MOST_CELL_CHARACTERS

pytestmark = pytest.mark.filterwarnings("ignore::wayforward.WayforwardWarning")

CLEAN = pd.DataFrame(
    {
        "code": ["007", "010", "007"],
        "loan_amount": [1200, 35000, 800],
        "rate": [1.125, -0.5, 2.25],
        "city": ["Zürich", "NA", "St. John's"],
    }
)
SCHEMA = infer_schema(CLEAN, wf.Rules())
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
BODY = CSV.split("\n", 1)[1]
EUROPEAN = "code;loan_amount;rate;city\n007;1.200;1,125;Zürich\n010;35.000;-0,5;NA\n007;800;2,25;St. John's\n"
SAVED = {
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "spaces": CLEAN.to_csv(index=False, sep=" "),
    "spaced quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "european": EUROPEAN,
    "hint": "sep=;\n" + EUROPEAN,
    "thousands": CSV.replace("1200", '"1,200"').replace("35000", "35\u202f000"),
    "old mac": CSV.replace("\n", "\r"),
    "title": "Applicants, March\nExported by,Kim,,\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n,,,\n  \n"),
    "underlined": CSV.replace("\n", "\n----,-----------,----,----\n", 1),
    "underlined in short": CSV.replace("\n", "\n-,-,--,-\n", 1),
    "ruled": "=" * 30 + "\n" + CSV.replace("\n", "\n" + "-" * 30 + "\n"),
    "markdown": CSV.replace("\n", "\n:--,--:,---,---\n", 1).replace(",", " | "),
    "trailing separator": CSV.replace("\n", ",\n"),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
}


@pytest.fixture
def file(tmp_path):
    def write(contents, name="data.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write


def trained(path, rules=None, expected=None, **flags):
    return training_table(read_source(path, Format(**flags), expected=expected), rules or wf.Rules())


def explained(path, schema=SCHEMA, **flags):
    """The readable rows, from chunks of two, and the problems by line."""
    rows = Rows(read_source(path, Format(**flags), expected=vocabulary_of(schema)), schema)
    chunks = [chunk for _, chunk in rows.chunks(2)]
    problems = {line: problem for chunk in chunks for line, problem in chunk.problems.items()}
    return pd.concat([chunk.cells for chunk in chunks]).drop(index=list(problems)), problems


def assert_clean(path, **flags):
    pd.testing.assert_frame_equal(trained(path, **flags), CLEAN, check_exact=True)
    rows, problems = explained(path, **flags)
    assert (rows.to_dict("list"), problems) == (CLEAN.to_dict("list"), {})


@pytest.mark.parametrize("name", SAVED)
def test_text_files(file, name):
    assert_clean(file(SAVED[name]))


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.json", "a.xlsx"])
def test_other_formats(tmp_path, name):
    path = tmp_path / name
    {
        ".parquet": lambda: CLEAN.to_parquet(path),
        ".jsonl": lambda: CLEAN.to_json(path, orient="records", lines=True),
        ".json": lambda: CLEAN.to_json(path, orient="records", indent=2),
        ".xlsx": lambda: CLEAN.to_excel(path, index=False, startrow=2, startcol=1),
    }[path.suffix]()
    assert_clean(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(CSV.encode(),), daemon=True).start()
    pd.testing.assert_frame_equal(trained(pipe), CLEAN)


def test_the_sheet_is_chosen_by_the_schema_or_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Loans", index=False)
    assert explained(path)[0]["rate"].tolist() == [1.125, -0.5, 2.25]
    with pytest.raises(wf.DataError, match=r"'Notes', 'Loans'\. Choose one with --sheet"):
        trained(path)
    assert_clean(path, sheet="loans")


@pytest.mark.parametrize("above", ["", "|1x3 Cross validator\n", "a,b,c,d\n", CSV.split("\n")[0] + "\n"])
def test_names_for_a_file_with_no_header(file, above):
    assert_clean(file(above + BODY.replace(",", ", ")), names=list(CLEAN))


@pytest.mark.parametrize(
    ("contents", "flags", "message"),
    [
        (BODY, {}, "starts with values.*--names"),
        (BODY, {"names": ["a", "b", "c"]}, "--names lists 3 columns, but .* has 4"),
        ("a;b\nx;12\ny;1.234\n", {}, "line 3: '1.234' in 'b' could be 1.234 or 1234. Add --decimal"),
        ('a,b\nx,"1,234"\n', {}, "line 2: '1,234' in 'b' could be 1234 or 1.234"),
        (CSV, {"encoding": "ascii"}, "not text in ascii.*--encoding"),
        (CSV, {"encoding": "klingon"}, "no encoding 'klingon'"),
        (CSV, {"sheet": "a"}, "--sheet does not apply"),
        (bytes(range(256)), {}, "not a text file"),
        (b"PK\x03\x04 and no more", {}, "not an Excel workbook"),
        ('a,b,c\n1,"x,3\n4,y,6\n7,z",9\n', {}, "line 2: a quotation mark opens here"),
        pytest.param("a,b\n1," + "x" * (MOST_CELL_CHARACTERS + 1), {}, "line 2: a cell has over", id="long"),
    ],
)
def test_doubt_names_its_cause(file, contents, flags, message):
    with pytest.raises(wf.DataError, match=message):
        trained(file(contents), **flags)


def test_the_flag_or_the_fitted_range_settles_a_decimal_mark(file):
    path = file("code;loan_amount;rate;city\n007;1.200;1.200;NA\n")
    assert trained(path, decimal=",")["rate"].tolist() == [1200]
    assert trained(path, decimal=".")["rate"].tolist() == [1.2]
    assert explained(path)[0].iloc[0].tolist() == ["007", 1200, 1.2, "NA"]


@pytest.mark.parametrize(
    ("text", "mark", "number"),
    [
        ("$1,234.50", ".", 1234.5),
        ("1.234.567,5 €", ",", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("(1'200)", ".", -1200),
        ("−1,5e3", ",", -1500),
        ("１２-", ".", -12),
        *[(text, ".", None) for text in ("1,5", "0,123", "12%", "1_0", "-5-", "1.2.3", "1 2", "(1")],
    ],
)
def test_numbers(text, mark, number):
    assert read_number(text, mark) == number


def test_explaining_restores_the_fitted_spelling(file):
    rows, _ = explained(file(" CODE ,Loan Amount,Rate,City\n 007 ,?,NA,st.  john’s\n010,1,2,ZÜRICH \n"))
    assert rows.fillna(-1).to_numpy().tolist() == [["007", -1, -1, "St. John's"], ["010", 1, 2, "Zürich"]]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-be"])
def test_the_flag_names_any_other_encoding(file, encoding):
    table = pd.DataFrame({"city": ["Łódź", "Kraków"], "n": [1, 2]})
    path = file(table.to_csv(index=False).encode(encoding))
    rows, _ = explained(path, infer_schema(table, wf.Rules()), encoding=encoding)
    assert rows["city"].tolist() == ["Łódź", "Kraków"]


def test_a_bad_line_costs_only_its_row(file):
    lines = ["007,1,200,1.5,NA", "010,5", "010,lots,1.5,NA", "7,5,1.5,NA", '010,5,"1,5",NA', "Total,9,,"]
    rows, problems = explained(file(CSV + "\n".join(lines)))
    assert rows.to_dict("list") == CLEAN.to_dict("list")
    assert problems == {
        5: "Line 5 has 5 cells, not 4.",
        6: "Line 6 has 2 cells, not 4.",
        7: "'loan_amount' is 'lots', not a number.",
        8: "'code' is '7', which could stand for '007'.",
        9: "'rate' is '1,5', not a number.",
        10: "Line 10 is a row of totals.",
    }


def test_a_bad_json_line_costs_only_its_row(file):
    first, second, _ = map(json.dumps, CLEAN.to_dict("records"))
    rows, problems = explained(file(f"{first}\n{{oops\n{second}", "a.jsonl"))
    assert (rows["code"].tolist(), problems) == (["007", "010"], {2: "Line 2 is not a JSON object."})


def test_fitting_says_how_it_changed_a_spelling(file):
    path = file("Job,n\nSales,1\nSales,2\nsales,3\n?,4\n")
    with pytest.warns(wf.WayforwardWarning) as caught:
        assert trained(path)["Job"].fillna("").tolist() == ["Sales", "Sales", "Sales", ""]
    assert [str(told.message) for told in caught] == ["In 'Job', 'sales' is read as 'Sales'."]
    assert trained(path, wf.Rules(categorical=["Job"]))["Job"][2] == "sales"
    known = Vocabulary(["job", "n"], {"job": [" Sales", " ?"]})
    assert trained(path, expected=known)["job"].tolist() == [" Sales", " Sales", " Sales", " ?"]


def test_parquet_chunks_keep_a_range_index(file):
    stored = io.BytesIO()
    CLEAN.set_axis(pd.RangeIndex(10, 16, 2, name="who")).to_parquet(stored)
    source = read_source(file(stored.getvalue(), "a.parquet"), keep_ids=True)
    assert np.concatenate([chunk.cells["who"] for chunk in source.chunks(2)]).tolist() == [10, 12, 14]


@pytest.mark.parametrize("n_rows", [6, 90])
@pytest.mark.parametrize(
    "units",
    ["years,USD,,", "(years),$,name,-", "years,1000,,n", "years,USD,,\nyour age,pay a year,job,children"],
)
def test_units_under_the_header_are_left_out_with_a_warning(file, units, n_rows):
    body = "".join(f"{20 + at % 5},{100 * at},{'ab'[at % 2]},{at % 3}\n" for at in range(n_rows))
    clean = trained(file(f"age,pay,job,kids\n{body}"))
    with pytest.warns(wf.WayforwardWarning, match="is left out as units") as told:
        table = trained(file(f"age,pay,job,kids\n{units}\n{body}"))
    pd.testing.assert_frame_equal(table, clean)
    assert "line 2" in str(told[0].message) and "years" in str(told[0].message)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("kids,job\n5+,a\n1,b\n2,a\n5+,b\n3,a\n", {}),
        ("kids,job\nrefused,a\n1,b\n2,a\n3,b\n3,a\n", {"special": {"kids": ["refused"]}}),
        ("kids,job\nmany,a\n1,b\n2,a\n3,b\n3,a\n", {"categorical": ["kids"]}),
        ("kids,age\n5+,30\n1,31\n2,32\n3,33\n3,34\n", {}),
    ],
)
def test_a_first_person_with_a_word_is_no_row_of_units(file, text, rules):
    assert len(trained(file(text), wf.Rules(**rules))) == 5


def test_dashes_that_are_levels_stay(file):
    table = trained(file("grade,trend\n-,--\n+,--\n-,+\n"))
    assert table.to_numpy().tolist() == [["-", "--"], ["+", "--"], ["-", "+"]]


def test_a_new_level_keeps_its_spaces_where_the_fitted_ones_have_them(file):
    schema = infer_schema(pd.DataFrame({"n": [1, 2], "land": [" Peru", " Laos"]}), wf.Rules())
    assert explained(file("n,land\n1, Togo\n2,peru\n"), schema)[0]["land"].tolist() == [" Togo", " Peru"]


@pytest.mark.parametrize(
    "cells",
    [
        pa.array(["x", "y", "x"]).dictionary_encode(),
        pa.array([[1], [2, 3], []]),
        pa.array([{"a": 1}, {"a": 2}, {"a": 3}]),
        pa.array([b"ab", b"cd", b"ef"], pa.binary(2)),
    ],
    ids=lambda cells: str(cells.type),
)
def test_parquet_with_an_arrow_dtype_that_pandas_cannot_name(tmp_path, cells):
    table = CLEAN.assign(odd=pd.arrays.ArrowExtensionArray(cells), kept=pd.array([1, None, 3], dtype="Int64"))
    table.set_index(
        table["odd"].rename("key") if pa.types.is_dictionary(cells.type) else table.index
    ).to_parquet(path := tmp_path / "a.parquet")
    read = trained(path)
    assert isinstance(read["odd"].dtype, pd.ArrowDtype) and read["odd"].tolist() == cells.to_pylist()
    pd.testing.assert_frame_equal(read.drop(columns="odd"), table.drop(columns="odd"))
    rows, problems = explained(path, infer_schema(read, wf.Rules()))
    assert (rows["odd"].tolist(), problems) == (cells.to_pylist(), {})


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_parquet_int96_dates_far_from_today(tmp_path, zone):
    days = [
        datetime.datetime(9999, 12, 31),
        datetime.datetime(1500, 1, 1),
        datetime.datetime(2024, 5, 6, 7, 8),
    ]
    table = pd.DataFrame({"until": pd.Series(days, dtype="datetime64[us]").dt.tz_localize(zone)})
    table.to_parquet(path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    pd.testing.assert_frame_equal(trained(path), table)
