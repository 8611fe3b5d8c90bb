"""A cohort in which the ill get the drug, from the command line alone."""

import pandas as pd
import pytest

from tests.support.cohorts import treated

MODEL = "--model scoring:score"
SIMULATE = f"simulate x.wf cohort.csv {MODEL}"


@pytest.fixture
def clinic(tmp_path, monkeypatch, run):
    """Fits with one line of a graph file."""
    monkeypatch.chdir(tmp_path)
    cohort = treated(600).assign(drug=lambda X: X.drug.map({0: "no", 1: "yes"}))
    cohort.assign(site=["=north", "south"] * 300).to_csv("cohort.csv", index=False)
    (tmp_path / "scoring.py").write_text("def score(rows):\n    return rows['pressure']\n")
    (tmp_path / "rules.toml").write_text('immutable = ["age"]\nindirect = ["pressure"]\n')

    def fit(line="drug,pressure,,-9,1.5"):
        (tmp_path / "edges.csv").write_text(f"cause,effect,sign,coefficient,se\nage,pressure,,,\n{line}\n")
        flags = "--at-most 145 --rules rules.toml --graph edges.csv --method search --label site"
        ran = run(f"fit cohort.csv {MODEL} {flags} --out x.wf")
        assert ran.status == 0, ran.err
        return ran

    return fit


@pytest.mark.parametrize(("stated", "stops"), [(",,", True), ("-,,", False), (",-9,", False)])
def test_a_sign_or_a_coefficient_ends_every_plan_to_stop_the_drug(clinic, run, stated, stops):
    said = clinic(f"drug,pressure,{stated}").err
    assert ("In the data it rises by" in said) != stops
    assert ("drug from yes to no" in run(f"explain x.wf cohort.csv {MODEL}").out) == stops


def test_totals_are_printed_and_written_by_group(clinic, run):
    clinic()
    ran = run(f"{SIMULATE} --set 'Drug = YES' --by site --out totals.csv")
    assert (ran.status, ran.err) == (0, "")
    assert "By site, south:\n  drug no: from" in ran.out
    assert "95% interval" in ran.out
    cohort = pd.read_csv("cohort.csv")
    lines = pd.read_csv("totals.csv").query("feature == 'pressure'")
    expected = (cohort.pressure - 9 * (cohort.drug == "no")).groupby(cohort.site).mean()
    assert lines.group.tolist() == ["'=north", "south"]
    assert lines.after.tolist() == pytest.approx(expected.tolist())
    assert f"The model accepts {(cohort.pressure <= 145).sum()} of 600 rows today" in ran.out


def test_broken_rules_and_unreadable_rows_are_counted(clinic, run, tmp_path):
    clinic()
    (tmp_path / "cohort.csv").write_text("age;drug;pressure\n50;no;150\nold;no;150\n60;no;140,0\n")
    ran = run(f"{SIMULATE} --set age=40")
    assert "1 of 3 rows cannot be read, and are left out. Line 3: 'age' is 'old'" in ran.err
    assert "mean age: from 55" in ran.out
    assert "Against the rules in 2 rows: A plan cannot change age." in ran.out


def test_bad_flags_name_the_cause(clinic, run):
    clinic()
    for flags, cause in {
        "--set drug": "takes COL=VALUE",
        "--set drag=yes": "no column 'drag' to change. Did you mean 'drug'",
        "--set drug=maybe": "no level 'maybe'",
        "--set age=": "takes one finite number",
        "--set age=1,234": "could be 1234 or 1.234",
        "--set drug=no --set drug=yes": "names 'drug' twice",
        "--set drug=no --by town": "has no column 'town'",
        "--set drug=no --out cohort.csv": "would overwrite the input",
    }.items():
        ran = run(f"{SIMULATE} {flags}")
        assert (ran.status, cause in ran.err) == (2, True), ran.err
