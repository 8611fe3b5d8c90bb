"""A row that could be data is data, or the file is refused."""

import pytest

import wayforward as wf
from wayforward.files.graphs import read_graph
from wayforward.files.opening import read_source
from wayforward.files.source import Format, Vocabulary

HEADER = "name,age,pay\n"
BODY = "Ola,30,1200.5\nPia,41,900\nRut,52,2000\n"
NAMES = ["name", "age", "pay"]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "a.csv").write_text(text)
        return tmp_path / "a.csv"

    return write


def read(path, expected=NAMES, **flags):
    """The first cell of each row that is read, and the problems."""
    chunk = next(read_source(path, Format(**flags), expected=Vocabulary(expected)).chunks(1000))
    return chunk.cells.drop(index=list(chunk.problems)).iloc[:, 0].tolist(), list(chunk.problems.values())


@pytest.mark.parametrize("flags", [{}, {"names": NAMES}])
@pytest.mark.parametrize("body", [BODY, ""])
@pytest.mark.parametrize("row", ["Ada,25,700", "Ada,25,", "Ada,25", "Ada,25,7oo"])
def test_data_above_the_header_is_refused(file, row, body, flags):
    with pytest.raises(wf.DataError, match="line 2 is above the header, but could be data: 'Ada', '25'"):
        read(file(f"Staff\n{row}\n{HEADER}{body}"), **flags)


@pytest.mark.parametrize("expected", [NAMES, []])
@pytest.mark.parametrize("title", ["Staff", "Staff,,", "Staff, March", "Exported by,Kim,"])
def test_a_title_is_skipped(file, title, expected):
    assert read(file(f"{title}\n{HEADER}{BODY}"), expected) == (["Ola", "Pia", "Rut"], [])


def test_a_caption_is_a_title_even_with_a_number(file):
    assert read(file(f"Rows:,3,\n{HEADER}{BODY}")) == (["Ola", "Pia", "Rut"], [])


def test_a_first_row_with_gaps_is_no_title(file):
    assert read(file(f",25,\n{BODY}"), names=NAMES) == (["", "Ola", "Pia", "Rut"], [])


@pytest.mark.parametrize(
    "text",
    [
        f"{BODY}Sum,35,1500",
        f"{BODY}Total,60,2500",
        "Sum,35,1500",
        f"{BODY}Tor,33,\nSum,35,",
        f"{BODY * 50}total,1,2\n{BODY}total,900,",
    ],
    ids=["a name", "the largest", "alone", "a gap like another's", "a level"],
)
def test_a_last_row_that_is_like_the_others_is_data(file, text):
    assert read(file(HEADER + text)) == ([line.split(",")[0] for line in text.split()], [])


@pytest.mark.parametrize("last", ["Total,123,4100.5", "Sum:,,4101", "Grand total,123,"])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_a_last_row_that_adds_up_is_totals(file, last, marks):
    path = file((HEADER + BODY + last).translate(str.maketrans(",.", marks)))
    assert read(path) == (["Ola", "Pia", "Rut"], ["Line 5 is a row of totals."])


@pytest.mark.parametrize("last", ["Total,41,4100.5", "Total,40,9000", "Sum,35,"])
def test_a_last_row_that_could_be_either_is_refused(file, last):
    with pytest.raises(wf.DataError, match="line 5 could be data or a row of totals"):
        read(file(HEADER + BODY + last))


@pytest.mark.parametrize("columns", [[], ["bmi", "sum", "tax", "pay"]])
def test_a_graph_loses_no_edge(file, columns):
    header, rest = "cause,effect,stability,note\n", "pay,tax,0.5,new\npay,sum,0.5,old\nsum,tax,1.0,\n"
    assert set(read_graph(file(f"My graph\n{header}{rest}"), columns=columns).edges) == {
        ("pay", "tax"),
        ("pay", "sum"),
        ("sum", "tax"),
    }
    for edge in ("bmi,pay,0.9,new", "bmi,pay"):
        with pytest.raises(wf.GraphError, match="line 1 is above the header"):
            read_graph(file(f"{edge}\n{header}{rest}"), columns=columns)
