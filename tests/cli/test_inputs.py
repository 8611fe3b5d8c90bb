"""The commands on files as people save them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from wayforward import explainer
from wayforward.cli import batch
from wayforward.cli.vocabulary import model_vocabulary
from wayforward.files.graphs import read_graph, write_graph
from wayforward.models import files

pytestmark = pytest.mark.usefixtures("folder")

FIT = "fit train.csv --label Outcome --model scoring:score --at-least 6 --out new.wf"


def plans(run, contents, flags=""):
    Path("rows.txt").write_text(contents, encoding="utf-16")
    ran = run(f"explain x.wf rows.txt --model scoring:score --id who --out plans.jsonl {flags}")
    assert ran.status == 0, ran.err
    return [json.loads(line) for line in Path("plans.jsonl").read_text().splitlines()]


def test_a_spreadsheets_export_gives_the_same_plans(run):
    clean = plans(run, "who,income,region,branch\n001,2.125,NA,007\n002,3,EU,010\n")
    assert [record["steps"][0]["after"] for record in clean] == [4.51, 6.01]
    assert plans(run, "March\n\nWho;Income ;REGION;Branch\n001;2,125;na;007\n;;;\n002;3; eu;010\n") == clean
    bare = "001:2,125:NA:007\n002:3:EU:010\n"
    assert plans(run, bare, "--names who,income,region,branch --separator : --decimal comma") == clean


@pytest.mark.parametrize("size", [1, 10])
def test_a_ragged_line_keeps_its_place(run, monkeypatch, size):
    monkeypatch.setattr(batch, "_ROWS_A_CHUNK", size)
    records = plans(run, "who,income,region,branch\na,2,EU\nb,2,EU,010\nc,2,5,EU,010\nd,9,EU,010\n")
    assert [(record["who"], record["status"]) for record in records] == [
        ("a", "invalid_input"),
        ("b", "found"),
        ("c", "invalid_input"),
        ("d", "accepted"),
    ]
    shown = run("explain x.wf rows.txt --model scoring:score --id who").out
    assert (
        "who c\nThis row could not be assessed. Line 4 has 5 cells, not 4.\n\nwho d\nThe answer is already"
        in shown
    )


def test_fit_takes_what_init_prints(run):
    pd.read_csv("train.csv", dtype=str, keep_default_na=False).assign(sex=["f", "m"] * 150).to_csv(
        "train.csv", index=False, sep=";"
    )
    Path("draft.toml").write_text(run("init train.csv --label outcome").out)
    Path("edges.csv").write_text("Cause;Effect\n SEX;Income\n", encoding="utf-16")
    assert run(f"{FIT} --rules draft.toml --graph edges.csv").status == 0
    fitted = wf.load("new.wf", files.load_model("scoring:score", allow_pickle=False))
    assert (fitted.rules.immutable, fitted.causal_model_.edges) == (("sex",), [("sex", "income")])


def test_fit_without_rules_by_relations_with_trusted_types(run, monkeypatch):
    asked, load_model, fresh_method = [], files.load_model, explainer.fresh_method
    tiny = wf.LearnedRelations(updates=30, hidden=16)
    monkeypatch.setattr(
        explainer, "fresh_method", lambda given: fresh_method(tiny if given == "relations" else given)
    )
    monkeypatch.setattr(
        files,
        "load_model",
        lambda spec, **keys: asked.append(keys["trust"]) or load_model(spec, allow_pickle=False),
    )
    assert run(f"{FIT} --method relations --trust a.B --trust c.D").status == 0
    ran = run("explain new.wf rows.csv --model scoring:score --trust e.F")
    assert "Features were moved together" in ran.out
    assert asked == [["a.B", "c.D"], ["e.F"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--separator ab", "takes one character"),
        ("--decimal x", "point or comma"),
        ("--sheet a", "does not apply"),
    ],
)
@pytest.mark.parametrize("command", ["init train.csv", "discover train.csv --out e.csv"])
def test_a_wrong_flag_gets_one_message(run, command, flags, message):
    ran = run(f"{command} {flags}")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_a_pipeline_tells_its_spellings():
    table = pd.DataFrame({"job": [" Sales", " ?"], "n": [1, 2]})
    encode = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    model = make_pipeline(
        make_column_transformer((encode, ["job"]), remainder="passthrough"), LogisticRegression()
    )
    known = model_vocabulary(model.fit(table, [0, 1]))
    assert (known.names, known.levels) == (["job", "n"], {"job": [" ?", " Sales"]})


def test_a_graphs_names_cannot_run_as_formulas():
    write_graph(Path("edges.csv"), [("=1+1", "'a")])
    assert Path("edges.csv").read_text() == "cause,effect\n'=1+1,'a\n"
    assert read_graph(Path("edges.csv")).edges == [("=1+1", "'a")]


def test_a_graphs_error_offers_no_flag():
    Path("edges.csv").write_bytes("cause,effect\nüber,a\n".encode("cp850"))
    with pytest.raises(wf.GraphError, match=r"in a usual encoding\. Save it as CSV in UTF-8"):
        read_graph(Path("edges.csv"))
