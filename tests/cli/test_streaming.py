"""A long file is worked through in chunks, and nothing shows where they fell."""

import json
import re
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import wayforward as wf
from wayforward.cli import batch
from wayforward.files import fitted, source, writing
from wayforward.files.fitted import Rows, vocabulary_of
from wayforward.files.opening import read_source
from wayforward.render.text import Tally
from wayforward.tables.inference import infer_schema

pytestmark = pytest.mark.usefixtures("folder")

EXPLAIN = "explain x.wf --model scoring:score --effort fast"
# Only the last line shows the decimal mark and the encoding.
LATE = "who;income;region;branch\na;2;EU;010\nb;1,250;NA;007\nc;NA;EU;010\nd;x;EU;010\nZoë;0,5;EU;010\n"
STORED = {
    "who": pa.array([None, None, Decimal("1.5"), Decimal("2.25"), Decimal("1234.75")]),
    "income": [None, None, "2", "3.5", "x"],
    "region": pa.array(["EU", "EU", None, None, "NA"]).dictionary_encode(),
    "branch": ["010"] * 5,
}


def write_rows(name):
    if name == "late.csv":
        Path(name).write_bytes(LATE.encode("cp1252"))
    elif name == "late.jsonl":
        records = [{"income": income, "region": "EU", "branch": "010"} for income in (2, "1,250", None, 2.5)]
        records.append({"who": "last", "Income": "0,5", "region": "EU", "branch": "010"})
        Path(name).write_text("\n".join(map(json.dumps, records)))
    else:
        pq.write_table(pa.table(STORED), name, row_group_size=2)


@pytest.fixture
def chunks_of(monkeypatch):
    def set_size(rows):
        monkeypatch.setattr(batch, "_ROWS_A_CHUNK", rows)
        monkeypatch.setattr(fitted, "_ROWS_A_SURVEY", rows)

    return set_size


@pytest.mark.parametrize(
    ("rows", "out"),
    [
        ("late.csv", "plans.csv"),
        ("late.csv", None),
        ("late.jsonl", "plans.jsonl"),
        ("late.parquet", "plans.parquet"),
    ],
)
def test_the_bytes_are_those_of_the_file_read_whole(run, chunks_of, monkeypatch, rows, out):
    monkeypatch.setattr(writing, "_ROWS_A_GROUP", 3)
    write_rows(rows)
    outputs = []
    for size in (1000, 1, 2):
        chunks_of(size)
        ran = run(f"{EXPLAIN} {rows} --id who" + (f" --out {out}" if out else ""))
        outputs.append((ran, out and Path(out).read_bytes()))
    assert outputs[0][0].status == 0
    assert outputs[0] == outputs[1] == outputs[2]


def test_the_last_chunk_settles_how_the_first_is_read(run, chunks_of):
    write_rows("late.csv")
    chunks_of(2)
    run(f"{EXPLAIN} late.csv --id who --out plans.parquet")
    records = pq.read_table("plans.parquet").to_pylist()
    assert (records[1]["steps"][0]["before"], records[4]["who"]) == (1.25, "Zoë")


@pytest.mark.filterwarnings("ignore:These columns look like")
@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_neighbour_changes_no_cell(size):
    dates = pd.to_datetime(["2020-01-02", "2021-03-04"])
    training = {"n": [1, 2], "code": [1, 2], "account": [2**60, 2**60 + 2], "since": dates}
    schema = infer_schema(pd.DataFrame(training), wf.Rules(categorical=["code"]))
    lines = ["n,code,account,since", f"-7,3,{2**60 + 1},2024-01-31", "1.5,,,2024-02-01T10:00+02:00", ",1,5,"]
    Path("rows.csv").write_text("\n".join(lines))
    rows = Rows(read_source(Path("rows.csv"), expected=vocabulary_of(schema)), schema)
    first = rows.readable(next(rows.chunks(size))[1])
    assert [repr(first[name].tolist()[0]) for name in list(training)[:3]] == ["-7", "3", str(2**60 + 1)]
    assert first["since"].dt.day.tolist()[:2] == [31, 1][:size]


def test_a_wide_file_has_shorter_chunks(monkeypatch):
    monkeypatch.setattr(source, "_CELLS_A_CHUNK", 12)
    assert [len(chunk.cells) for chunk in read_source(Path("rows.csv")).small_chunks(1000)] == [3, 1]


def test_a_fault_in_the_last_chunk_shows_before_any_output(run, chunks_of):
    Path("rows.csv").write_text("income,region,branch\n" + "2,EU,010\n" * 200 + '3,"EU,010\n')
    chunks_of(50)
    ran = run(f"{EXPLAIN} rows.csv")
    assert (ran.status, ran.out) == (2, "")
    assert "line 202" in ran.err


@pytest.mark.parametrize("name", ["plans.csv", "plans.jsonl", "plans.parquet"])
def test_a_failure_half_way_keeps_the_old_file(folder, name):
    def chunks():
        yield pa.table({"n": [1]})
        raise wf.ModelError("The model stopped answering.")

    Path(name).write_text("old")
    before = set(folder.iterdir())
    with pytest.raises(wf.ModelError):
        writing.write_records(Path(name), chunks())
    assert (Path(name).read_text(), set(folder.iterdir())) == ("old", before)


def test_a_terminal_is_shown_the_rows_done_of_the_total(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    ran = run(f"{EXPLAIN} rows.csv --out plans.csv")
    assert re.findall(r"(\d) of 4 rows", ran.err)[-1] == "4"
    assert ran.out.startswith("4 rows: ")


def test_a_tally_adds_up_its_chunks():
    summary = pd.DataFrame(
        {"status": ["found", "accepted", "found"], "n_actions": [1, 0, 2], "cost": [1.0, np.nan, 4.0]}
    ).assign(optimal=[False, True, True])
    tally = Tally()
    tally.add(summary[:2])
    tally.add(summary[2:])
    assert tally.overview("Mind the gap.").splitlines() == [
        "3 rows: 1 already accepted, 2 with a verified plan.",
        "A plan has 1.5 actions and costs 2.50 on average. "
        "Of them, 1 is proved to be the cheapest under the rules.",
        "Mind the gap.",
    ]
