"""`wayforward discover`."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf

DISCOVER = "discover train.csv --label outcome --out edges.csv"


@pytest.fixture
def rows(folder):
    """Adds a column, with a comma in its name, that follows income."""
    table = pd.read_csv("train.csv", dtype=str, keep_default_na=False)
    table["rent, monthly"] = table["income"].astype(float) + np.random.default_rng(0).normal(size=len(table))
    table.to_csv("train.csv", index=False)
    return folder


def test_an_unsettled_edge_is_listed_for_checking(rows, run):
    ran = run(DISCOVER)
    (edge,) = pd.read_csv("edges.csv").itertuples(index=False)
    assert {edge.cause, edge.effect} == {"income", "rent, monthly"} and not edge.settled
    assert ran.status == 0 and ran.out.startswith("Wrote 1 edge to edges.csv.")
    assert f"  {edge.cause} -> {edge.effect}: the direction is a guess\n" in ran.out


def test_fit_reads_the_file_unchanged(rows, run):
    ran = run(
        f"""{DISCOVER} --rules rules.toml --tier income --tier '"rent, monthly"' --require region,income"""
    )
    assert "Check" not in ran.out
    assert (rows / "edges.csv").read_text().splitlines() == [
        "cause,effect,stability,settled",
        'income,"rent, monthly",1.0,True',
        "region,income,1.0,True",
    ]
    fit = "fit train.csv --model scoring:score --rules rules.toml --label outcome --at-least 6 --out y.wf"
    assert run(f"{fit} --graph edges.csv").status == 0
    with pytest.warns(wf.WayforwardWarning):  # Any model serves to read the graph back.
        explainer = wf.load("y.wf", lambda table: table["income"].to_numpy(float) + 1)
    assert explainer.causal_model_.edges == [("income", "rent, monthly"), ("region", "income")]


def test_a_terminal_shows_progress_apart_from_the_results(rows, run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    ran = run(DISCOVER)
    assert "Finding a graph" in ran.err and ran.out.startswith("Wrote 1 edge")


def test_a_formula_in_the_rules_settles_its_edge(rows, run):
    (rows / "rules.toml").write_text('[derived]\nincome = "`rent, monthly`"\n')
    assert run(f"{DISCOVER} --rules rules.toml").status == 0
    assert (rows / "edges.csv").read_text().splitlines()[1:] == ['"rent, monthly",income,1.0,True']


def test_no_edges_is_a_header_alone(rows, run):
    ran = run(
        f"""{DISCOVER} --algorithm pc --forbid 'income,"rent, monthly"' --forbid '"rent, monthly",income'"""
    )
    assert ran.out.startswith("Wrote 0 edges")
    assert (rows / "edges.csv").read_text() == "cause,effect,stability,settled\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--forbid income", "--forbid takes CAUSE,EFFECT, not 'income'"),
        ("--tier incme", "Did you mean 'income'?"),
        ("--algorithm magic", "There is no algorithm 'magic'"),
    ],
)
def test_bad_input_is_one_message_and_no_file(folder, run, options, message):
    ran = run(f"{DISCOVER} {options}")
    assert ran.status == 2 and message in ran.err
    assert not (folder / "edges.csv").exists()


def test_the_data_is_never_replaced(folder, run):
    ran = run("discover train.csv --out train.csv --overwrite")
    assert ran.status == 2 and "would overwrite the input" in ran.err
