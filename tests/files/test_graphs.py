import io
from decimal import Decimal

import pandas as pd
import pytest

import wayforward as wf
from wayforward.causal.saving import graph_state
from wayforward.causal.statements import multiplicands
from wayforward.files.graphs import read_graph, write_graph
from wayforward.tables.schema import Feature, Kind

CLEAN = """cause,effect,sign,coefficient,se,level,settled,note
drug,pressure,-,-9.5,1.25,,true,from a trial
age,pressure,+,,,,,
job,pressure,,2,,nights,false,
age,job,,,,,,
"""
STATED = [
    ["drug", "pressure", {"sign": -1, "coefficient": -9.5, "se": 1.25, "settled": True}],
    ["age", "pressure", {"sign": 1}],
    ["job", "pressure", {"coefficient": 2, "level": "nights", "settled": False}],
    ["age", "job", {}],
]
FRAME = pd.read_csv(io.StringIO(CLEAN))


def stated(path):
    return graph_state(read_graph(path))["edges"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "edges.csv").write_bytes(text.encode(encoding))
        return stated(tmp_path / "edges.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("true", "TRUE").replace("\n", "\r\n"),
        CLEAN.replace("sign,coefficient,se,level,settled,note", " Sign,COEFFICIENT ,SE,Level,Settled,Notes"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("-", "−"),
        CLEAN.replace("-", "–"),
        CLEAN.replace(",-,", ",'-,").replace(",+,", ",'+,"),
        CLEAN.replace(",-,", ",Negative,").replace(",+,", ",positive,"),
        CLEAN.replace(",-,", ",-1.0,").replace(",+,", ",+1,"),
        CLEAN.replace("true", "Yes").replace("false", "n"),
        CLEAN.replace("true", "1.0").replace("false", "0"),
        CLEAN.replace("-9.5", '"-9,5"').replace(",2,", ",+2,"),
        "\n".join(line.rstrip(",") for line in CLEAN.splitlines()),
        FRAME.to_csv(),
        FRAME.to_csv(index=False, na_rep="NA"),
        FRAME.to_csv(index=False, na_rep="#N/A"),
        FRAME[FRAME.columns[::-1]].to_csv(index=False),
    ],
)
def test_columns_state_things_about_edges_however_they_are_typed(read, text):
    assert read(text) == STATED


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("edges.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("edges.parquet", FRAME.to_parquet),
        ("edges.parquet", FRAME.convert_dtypes().to_parquet),
        ("edges.parquet", FRAME.assign(se=[Decimal("1.25"), None, None, None]).to_parquet),
        ("edges.json", lambda path: FRAME.to_json(path, orient="records")),
        ("edges.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
    ],
)
def test_other_formats_state_the_same(tmp_path, name, write):
    write(tmp_path / name)
    assert stated(tmp_path / name) == STATED


def test_a_stored_number_needs_no_decimal_mark(tmp_path):
    FRAME.assign(coefficient=-1.234, sign=None).to_excel(tmp_path / "edges.xlsx", index=False)
    assert stated(tmp_path / "edges.xlsx")[0][2]["coefficient"] == -1.234


def test_what_discover_writes_opens_whole(tmp_path):
    rows = [("a", "b", 1.0, True), ("-b", "c", 0.55, False)]
    write_graph(tmp_path / "edges.csv", rows, notes=("stability", "settled"))
    assert stated(tmp_path / "edges.csv") == [["a", "b", {"settled": True}], ["-b", "c", {"settled": False}]]
    write_graph(tmp_path / "edges.csv", [], notes=("stability", "settled"))
    assert stated(tmp_path / "edges.csv") == []


def test_a_figure_can_be_added_to_one_line_of_a_draft(read):
    edges = read("cause,effect,stability,settled,coefficient\na,b,1.0,True\nb,c,0.6,False,-1.234\n")
    assert [edge[2] for edge in edges] == [{"settled": True}, {"coefficient": -1.234, "settled": False}]


def test_the_se_tells_the_coefficients_decimal_mark(read):
    assert read("cause;effect;coefficient;se\na;b;1,234;0,2\n")[0][2] == {"coefficient": 1.234, "se": 0.2}


@pytest.mark.parametrize(
    ("typed", "level"),
    [("TRUE", True), ("2.0", 2), ("2,5", 2.5), ("2", "2"), ("007", "007"), ("None", "None"), ("'<5", "'<5")],
)
def test_a_level_is_found_as_a_spreadsheet_writes_it(read, typed, level):
    ((_, _, found),) = read(f"cause;effect;sign;level\na;b;+;{typed}\n")
    parent = Feature(name="a", kind=Kind.CATEGORY, columns=(0,), levels=("other", level))
    assert multiplicands("a", parent, found["level"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("column", "near"),
    [("coeficient", "coefficient"), ("Coeff", "coefficient"), ("Std. Error", "se"), ("comments", "note")],
)
def test_an_unknown_column_is_refused_with_the_near_one(read, column, near):
    with pytest.raises(wf.GraphError, match=f"unknown column '{column}'. Did you mean '{near}'"):
        read(f"cause,effect,{column}\na,b,1\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cause,effect,author\na,b,\n", r"unknown column 'author'\. Beside cause and effect"),
        ("cause,effect,sign,Sign\na,b,+,-\n", "more than one column called 'sign'"),
        ("cause,effect,\na,b,-9\n", "line 2: '-9' is in a column with no name"),
        ("cause,effect\na,b\nb,c,-9\n", "Line 3 has 3 cells, not 2"),
        ("cause,effect,coefficient\na,b,-9,5\n", "Line 2 has 4 cells, not 3"),
        ("cause,effect,stability,coefficient\na,b,-9\n", "Line 2 has 3 cells, not 4"),
        ("cause,effect,sign\na,b,+\n\nb,c,up\n", "line 4: .* the sign 'up'"),
        ("cause,effect,sign\na,b,TRUE\n", "line 2: .* the sign True"),
        ("cause,effect,sign,coefficient\na,b,-,9\n", "line 2: .* opposite sign"),
        ("cause,effect,sign,coefficient\na,b,-,-\n", "line 2: .* a sign or a blank"),
        ("cause,effect,coefficient\na,b,-9 mmHg\n", "line 2: 'coefficient' is '-9 mmHg', not a number"),
        ("cause,effect,coefficient\na,b,TRUE\n", "line 2: .* not a number"),
        ("cause,effect,coefficient\na,b,inf\n", "line 2: .* not a finite number"),
        ("cause;effect;coefficient\na;b;1.5\nb;c;2,5\n", "line 3: .* other decimal mark"),
        ("cause;effect;stability;coefficient\na;b;0.9;1,234\n", r"line 2: .* 1234 or 1\.234\. Write it"),
        ("cause,effect,se\na,b,1\n", "line 2: .* no coefficient"),
        ("cause,effect,level\na,b,x\n", "line 2: .* no sign or coefficient"),
        ("cause,effect,settled\na,b,maybe\n", "line 2: .* Write true or false"),
        ("cause,effect,sign\na,b,+\na,b,-\n", "line 3: .* listed twice"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, text, message):
    with pytest.raises(wf.GraphError, match=f"edges.csv.*{message}"):
        read(text)
