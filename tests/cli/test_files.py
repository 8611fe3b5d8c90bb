"""Reading data files and graph files."""

import warnings

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import wayforward as wf
from wayforward.files.fitted import rows_to_explain
from wayforward.files.graphs import read_graph, write_graph
from wayforward.files.opening import read_source
from wayforward.files.training import training_table
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table


@pytest.fixture
def file(tmp_path):
    def write(contents, name="data.csv"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


def test_a_clean_file_reads_back_exactly(file):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "float": rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500),
            "int": rng.integers(-(2**62), 2**62, 500),
            "gaps": rng.choice([1.0, np.nan], 500),
            "flag": rng.random(500) < 0.5,
            "text": rng.choice(["a,b", 'say "é"', "two\nlines"], 500),
        }
    )
    read = training_table(read_source(file("\ufeff" + table.to_csv(index=False))), wf.Rules())
    pd.testing.assert_frame_equal(read, table, check_exact=True)


@pytest.mark.parametrize(
    ("texts", "rules", "expected", "warning"),
    [
        (["1", "NA", "None", "", "null"], {}, [1, None, None, None, None], None),
        (["EU", "NA", "", "NaN"], {}, ["EU", "NA", None, None], "'NA' is read as a category"),
        (["1", "None"], {"categorical": ["a"]}, ["1", "None"], "'None' is read as a category"),
        (["1", "None"], {"ordinal": {"a": ["None", 1]}}, ["1", "None"], None),
        (["N/A", "low"], {"ordinal": {"a": ["N/A", "low"]}}, ["N/A", "low"], None),
        (["007", "12"], {}, ["007", "12"], "leading zeros, such as '007'"),
        (["1.5", "never"], {"special": {"a": ["never"]}}, [1.5, "never"], None),
        ([*map(str, range(30)), "1_0"], {}, [*range(30)], "Line 32 has '1_0' among the numbers"),
        (["1", "2", "3+"], {}, ["1", "2", "3+"], "among its numbers it has '3+'"),
    ],
)
def test_fitting_loses_no_cell_in_silence(file, texts, rules, expected, warning):
    source = read_source(file("a,b\n" + "".join(f"{text},0\n" for text in texts)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert cells(training_table(source, wf.Rules(**rules))["a"]) == expected
    assert [warning in str(one.message) for one in caught] == ([True] if warning else [])


@pytest.mark.filterwarnings("ignore:These columns look like")
def test_the_schema_gives_the_model_its_training_types(file):
    table = pd.DataFrame(
        {
            "small": np.array([0.1, 0.7], dtype="float32"),
            "count": pd.array([None, 3], dtype="Int64"),
            "code": pd.Categorical(["007", "NA"], categories=["NA", "007", "unused"]),
            "region": [10, 20],
            "flag": [True, False],
            "job_a": [True, False],
            "job_b": [False, True],
            "since": pd.to_datetime(["2020-01-02", "2021-03-04"]),
            "account": [2**60 + 1, 2**60 + 3],
        }
    )
    schema = infer_schema(table, wf.Rules(categorical=["region"], one_hot=[["job_a", "job_b"]]))
    rows = rows_to_explain(read_source(file(table.assign(extra=["01", "NA"]).to_csv(index=False))), schema)
    encoded = Table(schema, rows)
    assert encoded.problems == {}
    assert cells(rows["extra"]) == ["01", "NA"]
    pd.testing.assert_frame_equal(encoded.for_model(np.arange(2), encoded.values), table, check_exact=True)


def test_cells_that_fitting_never_saw(file):
    schema = infer_schema(
        pd.DataFrame({"n": [1, 2], "c": ["a", "b"], "k": [1, 2]}), wf.Rules(categorical=["k"])
    )
    rows = rows_to_explain(read_source(file("n,c,k\nNA,NA,2.0\n1,07,3\n")), schema)
    assert [cells(rows[name]) for name in rows] == [[None, 1], [None, "07"], [2, 3]]


@pytest.mark.parametrize(
    ("contents", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("a,b\n1,2\n3\n", "a.csv", "Line 3 has 1 cell, not 2"),
        ('a,b\n1,"2\n3,4\n', "a.csv", "line 2: a quotation mark opens here and is not closed"),
        ("a,a\n1,2\n", "a.csv", "more than one column called 'a'"),
        (b"a\n\x81\xe9\n", "a.csv", "not a text file in a usual encoding.*--encoding"),
        ("a,b\n1,2\n", "a.parquet", "not a Parquet file"),
    ],
)
def test_a_broken_file_is_refused_by_name(file, contents, name, message):
    with pytest.raises(wf.DataError, match=f"{name}.*{message}"):
        training_table(read_source(file(contents, name)), wf.Rules())


def test_a_graph_keeps_its_names(tmp_path):
    edges = [("NA", "007"), ("007", "a,b")]
    write_graph(tmp_path / "edges.csv", edges)
    assert read_graph(tmp_path / "edges.csv").edges == edges


def test_a_graphs_columns_are_matched_by_name(file):
    assert read_graph(file("note,Effect,cause\nsure,b,a\n")).edges == [("a", "b")]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("a,b\n", "cause,effect"),
        ("cause,effect\na,\n", "edge 1 lacks"),
        ("cause,effect\na,b\nb,a\n", "cycle"),
    ],
)
def test_a_broken_graph_is_refused_by_name(file, contents, message):
    with pytest.raises(wf.GraphError, match=f"edges.csv.*{message}"):
        read_graph(file(contents, "edges.csv"))


@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (pd.PeriodIndex(["2024-01", None], freq="M"), "2024-01"),
        (pd.IntervalIndex.from_tuples([(0.5, 1), None]), "(0.5, 1.0]"),
    ],
)
def test_an_id_of_a_type_that_only_pandas_has_becomes_text(run, folder, ids, written):
    pd.DataFrame({"who": ids, "income": 2.0, "region": "EU", "branch": "010"}).to_parquet("rows.parquet")
    assert run("explain x.wf rows.parquet --model scoring:score --id who --out out.parquet").status == 0
    assert pq.read_table("out.parquet")["who"].to_pylist() == [written, None]
