import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("folder")

EXPLAIN = "explain x.wf rows.csv --model scoring:score"


def test_each_row_that_is_not_accepted_gets_a_file_with_a_safe_name(run):
    Path("rows.csv").write_text(Path("rows.csv").read_text() + "../../up,1,EU,010\n../../up,2,EU,010\n")
    ran = run(f"{EXPLAIN} --id who --letters post --locale de --html --date 2030-01-31 --out plans.jsonl")
    assert (ran.status, ran.err) == (0, "")
    assert "Wrote 5 letters to post." in ran.out
    names = ["000000-001", "000002-_1_1", "000003-_red_x_2J", "000004-_up", "000005-_up"]
    assert sorted(path.name for path in Path("post").iterdir()) == [f"{name}.html" for name in names]
    letter = Path("post/000000-001.html").read_text("utf-8")
    assert "auf 4,51 erhöhen" in letter and "31. Januar 2030" in letter and "Die wichtigsten Gründe" in letter
    assert json.loads(Path("plans.jsonl").read_text().splitlines()[0])["reasons"][0]["code"] == "income"
    assert "neither" in run(f"{EXPLAIN} --letters post").err


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--locale de", "needs --letters"),
        ("--letters post --locale xx", "no locale"),
        ("--letters post --template bad.txt", "template failed"),
    ],
)
def test_a_run_that_fails_leaves_no_letter(run, flags, complaint):
    Path("bad.txt").write_text("{{ plans[0].steps[0].text }}")
    before, ran = set(Path().iterdir()), run(f"{EXPLAIN} {flags}")
    assert ran.status == 2 and complaint in ran.err
    assert {path for path in Path().iterdir() if path.name != "__pycache__"} <= before


def test_reasons_take_a_reference(run):
    Path("others.csv").write_text("income,region,branch\n2.0,NA,007\n")
    ran = run(f"{EXPLAIN} --reasons 1 --reference others.csv")
    assert "row 3\nThe main reason: Region (no plan can change this)." in ran.out


def test_blockers_and_levers_are_printed_and_reported(run):
    Path("cap.toml").write_text("[max_change]\nincome = 2.6\n")
    ran = run(f"{EXPLAIN} --rules cap.toml --blockers --levers 1 --report r.html")
    assert "  The limit on how far income may change (max_change): 1\n" in ran.out
    assert "Shared changes, and the rows that each frees:\n  " in ran.out
    assert "What leaves people with no plan" in Path("r.html").read_text("utf-8")


def test_simulate_takes_a_share_and_an_expression(run):
    assert run("simulate x.wf rows.csv --model scoring:score --set income=-50% --out a.jsonl").status == 0
    assert (
        run("simulate x.wf rows.csv --model scoring:score --set 'income=income / 2' --out b.jsonl").status
        == 0
    )
    first, second = (json.loads(Path(name).read_text()) for name in ("a.jsonl", "b.jsonl"))
    assert first["after"] == pytest.approx(second["after"]) == pytest.approx(first["before"] / 2)
