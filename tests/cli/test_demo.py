import re
import shlex
from pathlib import Path

import pandas as pd

from wayforward.cli import demo_loans


def test_the_printed_commands_give_the_printed_plans(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo_loans, "_N_TRAINING", 600)
    monkeypatch.setattr(demo_loans, "_N_APPLICANTS", 40)
    folder = Path("-it's [here]")
    demo = run(["demo", f"--out={folder}"])
    assert demo.status == 0
    assert "Warning" not in demo.err
    assert "As a result, " in demo.out
    assert "Audit by sex" in (report := (folder / "report.html").read_text(encoding="utf-8"))
    assert "Or instead" in report
    (folder / "loans.wf").unlink()

    commands = [shlex.split(line) for line in demo.out.splitlines() if "--allow-pickle" in line]
    fit, explain = (run(command[command.index("wayforward") + 1 :]) for command in commands)
    assert (fit.status, explain.status) == (0, 0)
    assert explain.out.startswith("40 rows: ") and explain.out in demo.out
    plans = pd.read_csv(folder / "plans.csv", index_col="applicant")["plan"]
    shown = re.findall(r"Applicant (\w+) .*?:\n(.*?)\nThat takes", demo.out, re.DOTALL)
    assert len(shown) == 3
    for name, plan in shown:
        assert re.split(" In all, this| Apply again", plans[name])[0] == " ".join(plan.split())


def test_examples_differ_and_the_first_has_an_effect():
    changes = [(0, "a"), (1, "a"), (2, "b"), (3, "a"), (3, "b"), (4, "c"), (5, "b"), (5, None)]
    steps = pd.DataFrame(changes, columns=["row", "action"]).assign(
        kind=["action"] * 7 + ["effect"], feature=[None] * 7 + ["credit_score"]
    )
    assert demo_loans.varied_rows(steps) == [5, 0, 3]
    assert demo_loans.varied_rows(steps[:0]) == []


def test_the_users_own_file_stops_the_demo_before_any_work(run, tmp_path):
    (tmp_path / "rules.toml").write_text("mine")
    ran = run(["demo", "--out", str(tmp_path)])
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "'rules.toml'" in ran.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"rules.toml": "mine"}
