import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.building import fit, row
from tests.support.methods import METHODS
from wayforward.cli import batch

pytestmark = pytest.mark.usefixtures("folder")

EXPLAIN = "explain x.wf rows.csv --model scoring:score"
COLUMNS = ["status", "reason", "cost", "n_actions", "score_before", "score_after", "queries"]
COLUMNS += ["plan", "steps", "money", "months", "chance", "optimal", "lower_bound", "reasons"]


def json_lines(name):
    return [json.loads(line, parse_constant=pytest.fail) for line in Path(name).read_text().splitlines()]


def csv_records(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def test_each_row_gets_one_record_in_order(run):
    ran = run(f"{EXPLAIN} --id who --out plans.jsonl")
    assert (ran.status, ran.err) == (0, "")
    assert ran.out.startswith("4 rows: 1 already accepted, 2 with a verified plan, 1 that could not be read")
    found, accepted, invalid, last = json_lines("plans.jsonl")
    assert list(found) == ["who", *COLUMNS]
    assert (found["who"], found["status"], found["score_before"]) == ("001", "found", 3.5)
    assert found["plan"].startswith(
        "1. Raise income from 2 to 4.51 (the values tried up to 5.99 work too). No"
    )
    (step,) = found["steps"]
    assert (step["feature"], step["before"], step["after"], step["after_level"]) == ("income", 2, 4.51, None)
    assert (accepted["score_after"], accepted["plan"], accepted["steps"]) == (9.123456789012345, None, [])
    assert (invalid["who"], invalid["status"], invalid["cost"]) == ("=1+1", "invalid_input", None)
    assert invalid["reason"] == "'income' is 'lots', not a number."
    assert (last["steps"][0]["before"], last["steps"][0]["after"]) == (3.3000000000000003, 6.01)


def test_formats_and_chunk_sizes_agree(run, monkeypatch):
    run(f"{EXPLAIN} --out whole.jsonl")
    expected = json_lines("whole.jsonl")
    monkeypatch.setattr(batch, "_ROWS_A_CHUNK", 1)
    for name in ("plans.jsonl", "plans.parquet", "plans.csv"):
        assert run(f"{EXPLAIN} --out {name}").out.startswith("4 rows: ")
    assert [record["row"] for record in expected] == [0, 1, 2, 3]
    assert json_lines("plans.jsonl") == pq.read_table("plans.parquet").to_pylist() == expected
    for written, record in zip(csv_records("plans.csv"), expected, strict=True):
        assert json.loads(written.pop("steps")) == record.pop("steps")
        assert written == {name: "" if value is None else str(value) for name, value in record.items()}


def test_no_csv_cell_runs_as_a_formula(run):
    ids = ["=1+1", "@SUM(A1)", "+1+1", "-1+1", " =1", "-5", "007", "a\r=1"]
    pd.DataFrame({"=id": ids, "income": 7, "region": "EU", "branch": "010"}).to_parquet("rows.parquet")
    run("explain x.wf rows.parquet --model scoring:score --id =id --out plans.csv")
    written = [record["'=id"] for record in csv_records("plans.csv")]
    assert written == ["'=1+1", "'@SUM(A1)", "'+1+1", "'-1+1", "' =1", "-5", "007", "a\r=1"]


def test_advice_is_printed_without_markup_or_escapes(run):
    ran = run(f"{EXPLAIN} --id who")
    assert ran.out.startswith("who 001\nTo turn the answer into a yes, take this step:\n  1. Raise income")
    assert "who [red]x\\x1b[2J\n" in ran.out
    assert "\x1b" not in ran.out


def test_an_id_that_the_model_reads_stays_as_typed(run):
    run(f"{EXPLAIN} --id income --out plans.jsonl")
    assert [record["income"] for record in json_lines("plans.jsonl")][:3] == [
        "2.0",
        "9.123456789012345",
        "lots",
    ]


def test_a_parquet_index_is_an_id_and_gives_way_to_a_result_column(run):
    index = pd.Index([2**60 + 1], name="status")
    pd.DataFrame({"branch": "007", "region": "NA", "income": 2.0}, index=index).to_parquet("rows.parquet")
    run("explain x.wf rows.parquet --model scoring:score --id status --out plans.jsonl")
    (record,) = json_lines("plans.jsonl")
    assert (record["id"], record["status"], record["steps"][0]["after"]) == (2**60 + 1, "found", 4.51)


def test_a_file_with_no_rows_gives_a_header(run):
    Path("rows.csv").write_text("who,income,region,branch\n")
    assert run(f"{EXPLAIN} --id who --out plans.csv").out == "0 rows.\n"
    assert Path("plans.csv").read_text().strip().split(",") == ["who", *COLUMNS]


def test_rules_tighten_the_plans(run):
    Path("tighter.toml").write_text('immutable = ["income"]')
    run(f"{EXPLAIN} --rules tighter.toml --effort fast --out plans.jsonl")
    statuses = [record["status"] for record in json_lines("plans.jsonl")]
    assert statuses == ["impossible", "accepted", "invalid_input", "impossible"]


def test_rivals_come_from_a_name_a_list_or_a_folder(run):
    Path("past.py").write_text(
        "from scoring import score\ndef strict(rows): return score(rows) - 1\nboth = [strict, score]\n"
    )
    for rivals in ("--rivals past:strict --rivals scoring:score", "--rivals past:both"):
        assert run(f"{EXPLAIN} {rivals} --out plans.jsonl").status == 0
        found = json_lines("plans.jsonl")[0]
        assert (found["steps"][0]["after"], found["chance"]) == (5.51, 1)
    Path("none").mkdir()
    assert "The folder none has no model files" in run(f"{EXPLAIN} --rivals none").err


def test_a_warning_is_one_line(run):
    Path("scoring.py").write_text("def score(rows):\n    return rows['income'] * 2.0\n")
    (line,) = run(f"{EXPLAIN} --out plans.csv").err.splitlines()
    assert line.startswith("Warning: This model answers differently")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{EXPLAIN} --out plans.txt", "end its name in .csv, .parquet or .jsonl"),
        (f"{EXPLAIN} --out nowhere/plans.csv", "there is no folder nowhere"),
        (f"{EXPLAIN} --out ./rows.csv", "would overwrite the input rows.csv"),
        (f"{EXPLAIN} --out old.csv --id whom", "no column 'whom'. Did you mean 'who'?"),
        (f"{EXPLAIN} --out old.csv --effort fsat", "Did you mean 'fast'?"),
        (f"{EXPLAIN} --rules absent.toml", "Cannot read the rules file absent.toml"),
        ("explain x.wf old.csv --model scoring:score", "lack columns that the explainer was fitted on"),
        ("explain x.wf absent.csv --model scoring:score", "There is no file absent.csv"),
        ("explain rows.csv x.wf --model scoring:score", "rows.csv is not a saved wayforward explainer"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, folder, command, message):
    Path("old.csv").write_text("old\n")
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    ran = run(command)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_long_parquet_ids_survive_a_gap(run):
    rows = {"who": [2**60 + 1, None], "income": [2, None], "region": ["NA"] * 2, "branch": ["007"] * 2}
    pq.write_table(pa.table(rows), "rows.parquet")
    run("explain x.wf rows.parquet --model scoring:score --id who --out plans.jsonl")
    written = [(record["who"], record["score_after"]) for record in json_lines("plans.jsonl")]
    assert written == [(2**60 + 1, 6.01), (None, None)]


def test_alternatives_margin_and_effort_reach_the_records(run):
    Path("either.py").write_text("def score(rows):\n    return rows.max(axis=1)\n")
    fit(lambda rows: rows.max(axis=1), 6, method=METHODS[0]).save("either.wf")
    row(a=0, b=0, c=0).to_csv("one.csv", index=False)
    flags = "--n-plans 2 --margin 1 --effort thorough --proof-limit 10"
    ran = run(f"explain either.wf one.csv --model either:score {flags} --out plans.jsonl")
    found = json_lines("plans.jsonl")[0]
    assert (ran.status, found["status"]) == (0, "found")
    ends = {step["plan"]: step["score"] for step in found["steps"]}
    assert ends == {0: 7, 1: 7}
    assert found["plan"].count("Or instead: 1. ") == 1


@pytest.mark.parametrize("flag", ["--n-plans 0", "--margin -1", "--proof-limit -1"])
def test_a_number_out_of_range_is_bad_input(run, flag):
    ran = run(f"{EXPLAIN} {flag} --out plans.csv")
    assert (ran.status, Path("plans.csv").exists()) == (2, False)
    assert f"not {flag.split()[1]}" in ran.err


def test_an_id_named_like_a_result_column_in_another_case_is_renamed(run):
    Path("named.csv").write_text("Status,income,region,branch\nA1,2.0,NA,007\n")
    run("explain x.wf named.csv --model scoring:score --id Status --out plans.jsonl")
    assert list(json_lines("plans.jsonl")[0]) == ["id", *COLUMNS]


FAILING = """
import scoring

calls = []

def after_loading(rows):
    calls.append(len(rows))
    if calls[-1] == 3 or 3 in calls[:-1]:
        raise ConnectionError("gone")
    return scoring.score(rows)

def while_searching(rows):
    calls.append(len(rows))
    if 3 in calls[:-1]:
        raise ConnectionError("gone")
    return scoring.score(rows)

def on_these_rows(rows):
    if rows["income"].isin([2.0, 9.123456789012345, 3.3000000000000003]).any():
        raise ConnectionError("gone")
    return scoring.score(rows)

def always(rows):
    raise ConnectionError("gone")
"""


@pytest.mark.parametrize("model", ["always", "after_loading", "while_searching", "on_these_rows"])
def test_a_model_that_fails_on_every_row_leaves_the_old_output_alone(run, model):
    Path(f"{model}.py").write_text(FAILING)
    for name in ("plans.csv", "report.html"):
        Path(name).write_text("old")
    ran = run(f"explain x.wf rows.csv --model {model}:{model} --out plans.csv --report report.html")
    assert ran.status == 2
    assert "ConnectionError: gone" in ran.err
    assert Path("plans.csv").read_text() == Path("report.html").read_text() == "old"
