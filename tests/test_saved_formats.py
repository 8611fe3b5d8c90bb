"""Files of every format version, which must open whole for good. A released one is never written again.

`python -m tests.test_saved_formats` writes those of the present version, with the results that they give.
"""

import json
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.storage import FORMAT_VERSION

FOLDER = Path(__file__).with_name("saved")
RULES = wf.Rules(
    immutable=["age"],
    indirect=["score"],
    ordinal={"grade": ["C", "B", "A"]},
    max_change={"debt": ("-80%", 0)},
    transitions={"job": {"none": ["casual"]}},
    special={"debt": [-9]},
    derived={"burden": "debt / age"},
    require=["burden <= old.burden"],
    costs={"grade": 2},
)
ROWS = pd.DataFrame(
    {
        "age": [40, 25],
        "debt": [80, -9],
        "score": [40, 50],
        "grade": ["C", "B"],
        "job": ["none", "casual"],
        "burden": [2.0, np.nan],
    }
)


def model(frame):
    return frame["score"] + 10 * (frame["grade"] == "A") + 15 * (frame["job"] == "steady")


def proposals(explainer):
    """`fast` shows what the file itself holds, with little help from the search."""
    return (
        explainer.explain(ROWS, effort="fast")
        .summary[["status", "score_after"]]
        .fillna(0)
        .to_numpy()
        .tolist()
    )


@pytest.mark.filterwarnings("error::wayforward.errors.WayforwardWarning")
@pytest.mark.parametrize(
    "path", sorted([*FOLDER.glob("*-ciar.wf"), *FOLDER.glob("*-relations.wf")]), ids=lambda path: path.stem
)
def test_a_saved_file_opens_whole(path):
    explainer = wf.load(path, model)
    assert (explainer.rules, explainer.target) == (RULES, wf.AtLeast(62))
    assert list(explainer.feature_names_in_) == list(ROWS)
    assert proposals(explainer) == json.loads(path.with_suffix(".json").read_text())
    assert (model(explainer.explain(ROWS).counterfactuals) >= 62).tolist() == [True, True]


def test_a_saved_forecast_is_restored():
    assert wf.load(FOLDER / "1-ciar.wf", model).method_._forecast.network.weights[-1].any()


def test_a_saved_pool_knows_its_level_again():
    result = wf.load(FOLDER / "2-ciar.wf", model).explain(ROWS[:1].assign(job="lamplighter", score=61))
    assert result.found.all() and "No training row" not in str(result[0])
    assert b"lamplighter" not in (FOLDER / "2-ciar.wf").read_bytes()


def what_follows(explainer):
    rows = pd.DataFrame(
        {"dose": [1.0, 3.0], "drug": [1, 0], "ache": [0, 900], "pulse": [70.0, 90], "score": 50.0}
    )
    trial = explainer.simulate(rows, {"dose": 6, "drug": 0})
    tables = explainer.causal_model_.effects, explainer.causal_model_.checks, trial.rows, trial.totals
    return np.concatenate([table.select_dtypes("number").to_numpy().ravel() for table in tables]).tolist()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*-effects.wf")), ids=lambda path: path.stem)
def test_saved_effects_statements_and_doubt_open_whole(path):
    explainer = wf.load(path, itemgetter("score"))
    assert explainer.causal_model_.summary["form"].tolist() == ["two-part", "linear", "network"]
    assert what_follows(explainer) == pytest.approx(
        json.loads(path.with_suffix(".json").read_text()), rel=0.02
    )


def test_format_1_has_totals_but_no_intervals_and_no_effects():
    explainer = wf.load(FOLDER / "1-ciar.wf", model)
    line = explainer.simulate(ROWS[:1], {"debt": 60}).totals.set_index("feature").loc["score"]
    assert line["after"] == pytest.approx(50, abs=1)
    assert line[["low", "high"]].isna().all()
    with pytest.raises(wf.GraphError, match="format 1, which has no effects"):
        _ = explainer.causal_model_.effects


def test_format_1_makes_bare_plans_and_says_to_refit_for_confidence():
    explainer = wf.load(FOLDER / "1-ciar.wf", model)
    assert explainer.explain(ROWS).steps["safe_until"].isna().all()
    assert explainer.explain(ROWS, rules=wf.Rules(overshoot=0.5)).steps["safe_until"].notna().any()
    with pytest.raises(wf.RuleError, match="refit"):
        explainer.explain(ROWS, rules=wf.Rules(confidence=0.9))


def test_the_present_format_has_its_files():
    assert {f"{FORMAT_VERSION}-ciar", f"{FORMAT_VERSION}-relations"} <= {
        path.stem for path in FOLDER.glob("*.wf")
    }


def write_files():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(20, 60, 300), "debt": rng.integers(0, 100, 300)})
    table["score"] = (80 - table["debt"] / 2 + rng.normal(0, 5, 300)).round().astype(int)
    table = table.assign(
        grade=rng.choice(list("CBA"), 300), job=rng.choice(["none", "casual", "steady"], 300)
    )
    table["job"] = table["job"].mask(table.index == 0, "lamplighter").astype("category")
    table["burden"] = table["debt"] / table["age"]
    for method in (wf.CIAR(max_updates=20, hidden=8), wf.LearnedRelations(updates=200, hidden=8)):
        graph = None if method.joint else [("debt", "score"), ("age", "grade"), ("grade", "job")]
        explainer = wf.Explainer(model, target=wf.AtLeast(62), rules=RULES, graph=graph, method=method).fit(
            table
        )
        path = FOLDER / f"{FORMAT_VERSION}-{method.name}.wf"
        explainer.save(path)
        path.with_suffix(".json").write_text(json.dumps(proposals(explainer)) + "\n")


def write_effects():
    rng = np.random.default_rng(0)
    dose, drug, noise = rng.uniform(0, 8, 600), rng.integers(0, 2, 600), rng.normal(size=(2, 600))
    table = pd.DataFrame(
        {"dose": dose, "drug": drug, "ache": (rng.random(600) < dose / 10) * rng.integers(500, 999, 600)}
    )
    table = table.assign(pulse=70 + 2 * dose + (1 + dose) * noise[0], score=40 + dose**2 + noise[1]).round(1)
    graph = [
        ("dose", "ache"),
        ("dose", "pulse", {"sign": "+", "settled": False}),
        ("dose", "score"),
        ("drug", "score", {"coefficient": -3, "se": 1}),
    ]
    explainer = wf.Explainer(itemgetter("score"), target=wf.AtLeast(62), graph=graph, method="search").fit(
        table
    )
    explainer.save(path := FOLDER / f"{FORMAT_VERSION}-effects.wf")
    path.with_suffix(".json").write_text(json.dumps(what_follows(explainer)) + "\n")


if __name__ == "__main__":
    write_files()
    write_effects()
