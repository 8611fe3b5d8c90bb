from importlib.resources import files

import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import fit, uniform_table
from tests.support.methods import Untrained
from wayforward.datasets.hidden_causes import draw_with_hidden_causes, play_actions


def test_actions_worked_out_from_the_graph_are_the_plans_own():
    loans = wf.datasets.make_loans(600)
    set_up = {
        "model": lambda table: table["credit_score"] + table["income"] / 1000,
        "target": wf.AtLeast(720),
        "rules": wf.Rules.from_toml(files("wayforward.datasets") / "loans.toml"),
        "graph": loans.edges,
    }
    rows = loans.X[set_up["model"](loans.X) < 720][:30]
    result = wf.Explainer(method=Untrained(), verbose=False, **set_up).fit(loans.X).explain(rows)
    stated, inferred = (
        wf.evaluate(rows, result.counterfactuals, train=loans.X, steps=steps, **set_up)
        for steps in (result.steps, None)
    )
    assert stated["validity"] == result.found.mean() > 0.5
    assert stated["constraint"] == 1
    assert stated["action_sparsity_numeric"] > stated["sparsity_numeric"]
    pd.testing.assert_series_equal(inferred, stated, atol=0.02)


@pytest.mark.parametrize("index", [pd.RangeIndex(4), [1, 0, 3, 2], [0, 1, 3, 2], list("pqrs")])
def test_a_results_own_counterfactuals_need_no_steps(index):
    rows, set_up = (
        pd.DataFrame({"a": [1, 2, 8, 9], "b": [3, 4, 5, 6]}, index),
        {"model": lambda table: table["a"]},
    )
    result = fit(set_up["model"], 6, uniform_table("ab")).explain(rows)
    for own in (result, wf.Result.from_json(result.to_json())):
        scores = wf.evaluate(
            rows, own.counterfactuals, target=wf.AtLeast(6), train=uniform_table("ab"), **set_up
        )
        assert scores[["validity", "sparsity_numeric"]].tolist() == [1, 0.5]


def test_plans_play_out_in_the_true_world():
    data, hidden = draw_with_hidden_causes(500, random_state=0)
    set_up = {"model": lambda table: table["X3"], "target": wf.AtMost(5)}
    rows, rules = data.X[data.X["X3"] > 5][:20], wf.Rules(actionable=["X3"])
    result = wf.Explainer(method=Untrained(), rules=rules, verbose=False, **set_up).fit(data.X).explain(rows)
    scores = wf.evaluate(rows, play_actions(rows, result.steps, hidden), train=data.X, **set_up)
    assert scores["validity"] == 1
    assert scores["proximity"] == pytest.approx((rows["X3"].mean() - 5) / data.X["X3"].std(ddof=0), abs=0.01)
