"""A yes is the model's target and every policy; and the targets beyond one class or one cutoff."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import wayforward as wf
from tests.support.building import actions_of, end_of, fit, linear, row, statuses, uniform_table

TABLE = uniform_table()
METHODS = ["search", wf.CIAR(max_updates=8, hidden=8)]


def a(frame):
    return frame["a"]


@pytest.mark.parametrize(
    "method", [*METHODS, wf.LearnedRelations(updates=4)], ids=["search", "ciar", "relations"]
)
def test_a_row_that_only_the_policy_refuses_gets_a_plan_that_clears_it(method):
    explainer = fit(a, 5, method=method, policy={"enough": "b >= 7"}, actionable=["a", "b"], immutable=["c"])
    result = explainer.explain(pd.DataFrame({"a": [9, 9, 2], "b": [8, 1, 1], "c": 0}))
    assert statuses(result) == ["accepted", "found", "found"]
    assert (result.counterfactuals["b"] >= 7).all() and (result.counterfactuals["a"] >= 5).all()
    assert 'Today the policy "enough" (b >= 7) is not met; after the plan it is.' in str(result[1])


def test_a_policy_that_no_plan_can_meet_or_that_is_unknown_is_named():
    explainer = fit(
        a, 5, method="search", immutable=["c"], policy={"adult": "c >= 3", "steady": "b <= old.b"}
    )
    result = explainer.explain(pd.DataFrame({"a": 9, "b": [1, np.nan], "c": [2, 5]}), effort="thorough")
    assert statuses(result) == ["impossible"] * 2
    assert '"adult" (c >= 3) is not met.' in str(result[0]) and "steady" not in str(result[0])
    assert 'not known whether the policy "steady"' in str(result[1])


def test_a_request_adds_a_policy_and_never_replaces_one():
    explainer = fit(a, 5, method="search", policy={"p": "b >= 3"})
    result = explainer.explain(row(a=9, b=0, c=0), rules=wf.Rules(policy={"p": "c >= 2"}))
    assert end_of(result) == {"a": 9, "b": 3, "c": 2}


def test_a_stopped_effect_is_never_what_meets_a_policy():
    rules = {
        "actionable": ["a"],
        "graph": linear(b={"a": -1}),
        "increase_only": ["b"],
        "policy": {"p": "b >= 4"},
    }
    assert statuses(fit(a, 5, **rules).explain(pd.DataFrame({"a": 3, "b": [6, 5], "c": 0}))) == [
        "found",
        "impossible",
    ]


def test_the_policy_must_hold_in_a_window_too():
    result = fit(a, 5, method="search", actionable=["a"], policy={"p": "a != 6"}, overshoot={"a": 2}).explain(
        row(a=0, b=0, c=0)
    )
    assert actions_of(result) == [("a", 7)]


@pytest.mark.parametrize("method", METHODS, ids=["search", "ciar"])
def test_a_range_is_reached_from_either_side_with_its_ends_included(method):
    explainer = fit(a, wf.Between(4, 6), method=method, overshoot={"a": 5})
    result = explainer.explain(pd.DataFrame({"a": [0, 10, 4, 6], "b": 0, "c": 0}))
    assert statuses(result) == ["found", "found", "accepted", "accepted"]
    assert result.steps[["after", "safe_until"]].values.tolist() == [[4, 6], [6, 4]]
    assert "go no further" in str(result[0]) and "the score must be from 4 to 6." in str(result[0])


def test_a_margin_narrows_a_range_at_both_ends():
    explainer = fit(a, wf.Between(3, 7), method="search")
    result = explainer.explain(pd.DataFrame({"a": [0, 10, 7], "b": 0, "c": 0}), margin=1)
    assert result.counterfactuals["a"].tolist() == [4, 6] and statuses(result)[2] == "accepted"
    with pytest.raises(wf.ModelError, match="leaves nothing"):
        explainer.explain(TABLE, margin=3)


def test_any_of_several_classes_is_a_yes(tmp_path):
    labels = np.select([TABLE["a"] < 3, TABLE["a"] < 8], ["A", "B"], "C")
    model, rows = (
        LogisticRegression(C=100, max_iter=999).fit(TABLE, labels),
        pd.DataFrame({"a": [3, 7], "b": 5, "c": 5}),
    )
    for target in (["A", "C"], wf.AtLeast(0.5, of=["A", "C"])):
        fit(model, target, method="search", actionable=["a"]).save(tmp_path / "x.wf")
        result = wf.load(tmp_path / "x.wf", model).explain(rows)
        assert model.predict(result.counterfactuals).tolist() == ["A", "C"] and "P(A or C)" in str(result[0])


def test_each_row_may_have_its_own_cutoff(tmp_path):
    def model(frame):
        assert list(frame) == ["a", "b"]
        return frame["a"]

    fit(model, wf.AtLeast("c"), method="search", context=["c"]).save(tmp_path / "x.wf")
    explainer = wf.load(tmp_path / "x.wf", model)
    result = explainer.explain(pd.DataFrame({"a": 2, "b": 0, "c": [1, 5, 9, np.nan]}))
    assert statuses(result) == ["accepted", "found", "found", "invalid_input"]
    assert result.counterfactuals["a"].tolist() == [5, 9] and "must be at least 9." in str(result[2])
    assert explainer.recheck(result, lambda frame: frame["a"].clip(upper=7))["holds"].tolist() == [
        True,
        False,
    ]
    assert [line.get_xdata()[0] for line in result[2].plot().lines if line.get_linestyle() == "--"] == [9]


@pytest.mark.parametrize(("name", "problem"), [("c", "list that under context"), ("d", "which is no column")])
def test_a_cutoff_comes_from_a_context_column(name, problem):
    with pytest.raises(wf.ModelError, match=problem):
        fit(a, wf.AtLeast(name))


def test_a_row_whose_own_range_is_empty_cannot_be_assessed():
    explainer = fit(a, wf.Between(3, "c"), method="search", context=["c"])
    assert statuses(explainer.explain(pd.DataFrame({"a": 0, "b": 0, "c": [2, 3]}))) == [
        "invalid_input",
        "found",
    ]


def test_a_policy_may_name_a_code_that_would_have_been_guessed_special():
    table = TABLE.assign(c=np.where(TABLE["c"] < 2, -999, TABLE["c"]))
    rules = {"policy": {"clean": "c == -999 or c > 5"}}
    assert statuses(fit(a, 5, table, method="search", **rules).explain(row(a=9, b=0, c=-999))) == ["accepted"]
    with pytest.raises(wf.RuleError, match="'clean' uses -999 for 'c', a special code"):
        fit(a, 5, table, special={"c": [-999]}, **rules)


def test_context_is_no_input_of_the_model_or_of_its_retrained_clones():
    labels = TABLE["a"] > 5
    with pytest.raises(wf.ModelError, match="context"):
        fit(LogisticRegression().fit(TABLE, labels), True, context=["c"])
    (clone,) = wf.retrained(LogisticRegression().fit(TABLE[["a", "b"]], labels), TABLE, labels, n=1)
    assert list(clone.feature_names_in_) == ["a", "b"]
