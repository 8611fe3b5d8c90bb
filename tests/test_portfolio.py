"""Blockers against refits, and levers against brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import wayforward as wf
from tests.support.building import fit, linear, row, uniform_table

TABLE = uniform_table()
RULES = {
    "max_change": {"a": 2},
    "ranges": {"b": (None, 7)},
    "increase_only": ["c"],
    "require": ["a + b <= 15"],
    "policy": {"some_a": "a >= 4"},
    "max_actions": 2,
}


def score(rows):
    return 3 * rows["a"] + 2 * rows["b"] - rows["c"]


def _stuck(result):
    return result.summary["status"].isin(["impossible", "not_found"]).to_numpy()


@pytest.mark.parametrize("is_read", [False, True])
def test_blockers_count_what_a_refit_without_each_rule_frees(is_read):
    model = LinearRegression().fit(TABLE, score(TABLE)) if is_read else score
    explainer = fit(model, 29.5, method="exact" if is_read else "search", immutable=[], **RULES)
    stuck, found = TABLE[_stuck(explainer.explain(TABLE))], explainer.blockers(TABLE)
    assert list(found) == ["rule", "feature", "freed"]
    assert found["freed"].is_monotonic_decreasing and found["freed"].iloc[0] > 10
    for one in found.itertuples():
        others = {key: rule for key, rule in RULES.items() if key != one.rule}
        assert one.freed == (~_stuck(fit(score, 29.5, immutable=[], **others).explain(stuck))).sum(), one
    assert dict(found.fillna("")[["rule", "feature"]].to_numpy()) == {
        "max_change": "a",
        "ranges": "b",
        "increase_only": "c",
        "require": "a + b <= 15",
        "policy": "some_a",
        "max_actions": "",
    }


def test_a_rows_advice_names_its_blocker_and_never_an_immutable():
    explainer = fit(score, 30, immutable=["b", "c"], max_change={"a": 2}, ranges={"a": (1, 10)})
    result = explainer.explain(pd.concat([row(a=1, b=5, c=0), row(a=1, b=0, c=9)]))
    assert "There would be a plan without the limit on how far a may change (max_change)." in str(result[0])
    assert "There would be a plan" not in str(result[1])
    assert str(wf.Result.from_json(result.to_json())[0]) == str(result[0])


def test_a_requests_own_limits_and_closed_columns_are_blockers_too():
    explainer, person = fit(score, 30, actionable=["a"]), row(a=5, b=5, c=0)
    found = explainer.blockers(person, rules=wf.Rules(max_change={"a": 1})).query("freed > 0")
    assert found[["rule", "feature"]].to_numpy().tolist() == [["actionable", "b"], ["max_change", "a"]]


def test_an_actions_limits_are_lifted_but_a_debt_stays_above_zero():
    actions = [
        wf.Action("grow", amount=(1, 2), sets={"a": "a + action.amount"}, money="action.amount"),
        wf.Action("repay", amount=(1, "c"), sets={"c": "c - action.amount"}),
        wf.Action("move", when="b > 8", sets={"a": 10}),
    ]
    explainer = fit(score, 30, method="search", immutable=["b"], actions=actions, max_money=9)
    found = explainer.blockers(row(a=1, b=5, c=3)).fillna("").set_index(["rule", "feature"])["freed"]
    assert found.to_dict() == {
        ("amount", "grow"): 1,
        ("when", "move"): 1,
        ("amount", "repay"): 0,
        ("max_money", ""): 0,
    }


def _bumpy(rows):
    return ((rows["a"] - rows["b"]).abs() <= 1) * 2.0 + (rows["c"] == rows["b"] + 3) * 2 - (rows["a"] > 8)


@pytest.mark.parametrize("k", [1, 3])
def test_levers_cover_as_many_as_the_best_single_column_changes(k):
    explainer, rows = fit(_bumpy, 2), TABLE[_bumpy(TABLE) < 2]
    changed = [
        rows.assign(**{name: new})
        for name in rows
        for size in range(-10, 11)
        for new in (size, rows[name] + size)
    ]
    sets = {
        frozenset(np.flatnonzero((_bumpy(one) >= 2) & one.isin(range(11)).all(axis=1))) for one in changed
    }
    best = max(len(frozenset().union(*some)) for some in combinations(sets, k))
    found = explainer.levers(TABLE, k)
    assert list(found) == ["lever", "change", "covered", "cost", "text"]
    tried = [explainer.simulate(rows, {one.lever: one.change}).summary for one in found.itertuples()]
    freed = np.any([one["accepted"] & (one["broken"].map(len) == 0) for one in tried], axis=0)
    assert found["covered"].sum() == freed.sum() >= best


def test_of_levers_that_cover_alike_the_cheapest_is_given():
    rows = pd.concat([row(a=5, b=5, c=0), row(a=4, b=7, c=0), row(a=0, b=0, c=10)])
    explainer = fit(score, 30, immutable=["c"])
    (lever,) = explainer.levers(rows, 1).itertuples()
    assert (lever.lever, lever.change, lever.covered, lever.text) == ("a", "a + 2", 2, "Raise a by 2")
    assert lever.cost == pytest.approx(2 / TABLE["a"].std(ddof=0))
    assert explainer.levers(rows, max_cost=0.1).empty
    assert explainer.levers(rows[:0]).empty


def test_levers_go_through_effects_actions_and_shares():
    person = row(a=5, b=4, c=0)
    through = fit(score, 30, graph=linear(b={"a": 1}), actionable=["a"]).levers(person)
    assert through["cost"].tolist() == pytest.approx([2 / TABLE["a"].std(ddof=0)])
    grow = wf.Action("grow", amount=(1, 5), sets={"a": "a + action.amount"}, cost="action.amount")
    assert fit(score, 30, method="search", actions=[grow]).levers(person).iloc[0].tolist() == [
        "grow",
        3,
        1,
        3,
        "Grow: 3",
    ]
    table = pd.DataFrame({"debt": np.arange(1000, 9000, 7), "limit": np.arange(1000, 9000, 7)})
    explainer = fit(
        lambda rows: -rows["debt"] / rows["limit"],
        -0.72,
        table.assign(debt=table["debt"] - 500),
        method="search",
        immutable=["limit"],
        max_change={"debt": "30%"},
        increments={"debt": 10},
    )
    (lever,) = explainer.levers(table[::50], 1).itertuples()
    assert (lever.text, lever.covered) == ("Lower debt by 30%", len(table[::50]))


@pytest.mark.parametrize("asked", [{"k": 0}, {"k": 11}, {"k": 1.5}, {"max_cost": -1}])
def test_a_wrong_size_is_refused(asked):
    with pytest.raises(wf.WayforwardError, match=f"{next(iter(asked))} is a"):
        fit(score, 30).levers(TABLE, **asked)


def test_the_report_shows_both():
    explainer = fit(score, 30, immutable=["c"], max_change={"a": 2}, names={"a": "<a>"})
    tables = {"blockers": explainer.blockers(TABLE), "levers": explainer.levers(TABLE)}
    page = explainer.explain(TABLE).to_html(**tables)
    assert "The limit on how far &lt;a&gt; may change (max_change)" in page and "Shared changes" in page
    with pytest.raises(wf.WayforwardError, match="levers takes the table"):
        explainer.explain(TABLE).to_html(levers=tables["blockers"])


def test_an_audit_needs_no_groups():
    audit = wf.audit(fit(score, 30, immutable=["a", "c"]).explain(TABLE))
    assert audit.groups["rows"].to_dict() == {"all": len(TABLE)}
    assert len(audit.no_way_out) and "all" in str(audit)


def test_a_lever_says_what_it_implies():
    rule = wf.Implies(when=("a", "up"), then=("c", "up"))
    (lever,) = fit(score, 30, immutable=["b"], implies=[rule]).levers(row(a=5, b=5, c=0), 1).itertuples()
    assert lever.text.endswith(", with the change in c that this needs")
