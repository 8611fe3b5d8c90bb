import re
from pathlib import Path

import pytest

from wayforward.cli import batch

pytestmark = pytest.mark.usefixtures("folder")

EXPLAIN = "explain x.wf rows.csv --model scoring:score --id who"


def test_the_report_is_the_same_wherever_the_chunks_fall(run, monkeypatch):
    with Path("rows.csv").open("a") as file:
        file.write("ragged,1,EU,010,surplus\nlast,1,EU,010\n")
    ran = run(f"{EXPLAIN} --report whole.html --by region")
    assert (ran.status, ran.out[:8]) == (0, "6 rows: ")
    monkeypatch.setattr(batch, "_ROWS_A_CHUNK", 1)
    assert run(f"{EXPLAIN} --report parts.html --by region --out plans.csv").out == ran.out
    html = Path("whole.html").read_text(encoding="utf-8")
    assert html == Path("parts.html").read_text(encoding="utf-8")
    cards = re.findall(r'<article data-status="(\w+)"><header><h3>who (.{3})', html)
    assert cards == [
        ("found", "001"),
        ("invalid_input", "=1+"),
        ("found", "[re"),
        ("invalid_input", "rag"),
        ("found", "las"),
    ]
    assert "Audit by region" in html and '<th scope="row">NA</th>' in html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report rows.csv", "--report rows.csv would overwrite"),
        ("--report r.pdf", "in .html"),
        ("--report nowhere/r.html", "no folder"),
        ("--by region", "needs --report"),
        ("--report r.html --by sex", "'sex'"),
    ],
)
def test_a_bad_option_is_named(run, options, message):
    ran = run(f"{EXPLAIN} {options}")
    assert ran.status == 2 and message in ran.err and not Path("r.html").exists()
