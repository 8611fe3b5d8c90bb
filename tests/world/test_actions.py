"""What a named action does, case by case."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from benchmarks.plain_actions import steps_of
from tests.support.building import Spy, end_of, fit, linear, row, statuses, uniform_table

A = wf.Action
TABLE = uniform_table()
RAISE = A("raise", amount=(1, 20), sets={"a": "a + action.amount"}, cost="action.amount")
WAIT = A("wait", amount=(1, 12), months="action.amount", cost="action.amount")
START = row(a=0, b=0, c=5)


def a(frame):
    return frame["a"]


def plan(cutoff, start=START, model=a, table=TABLE, request=None, **rules):
    explainer = fit(model, cutoff, table, method="search", **rules)
    return explainer.explain(start, effort="thorough", rules=request and wf.Rules(**request))


def test_only_actions_and_the_columns_that_actionable_lists_are_levers():
    def model(frame):
        return frame["a"] + 3 * frame["b"]

    assert steps_of(plan(6, model=model, actions=[RAISE]), 0) == (("raise", 6),)
    assert steps_of(plan(6, model=model, actions=[RAISE], actionable=["b"]), 0) == (("b", 2),)


def test_the_formulas_of_sets_are_applied_together():
    swap = A("swap", sets={"a": "c", "c": "a"})
    assert end_of(plan(5, actions=[swap])) == {"a": 5, "b": 0, "c": 0}


def test_an_amount_is_the_low_end_plus_whole_steps_and_the_least_that_works():
    flat = A("raise", amount=(0.1, "c"), step=0.2, sets={"a": "a + action.amount"})
    result = plan(0.6, START.astype(float), table=TABLE / 1.5, actions=[flat])
    assert steps_of(result, 0) == (("raise", 0.7),) and end_of(result)["a"] == 0.7
    assert result.summary["cost"].tolist() == [1]


def test_months_shift_history_after_sets_and_the_actions_own_formulas_win():
    action = A("go", sets={"c": 9}, months=2, each_month={"c": "c - 1"})
    result = plan(9, actions=[action], each_month={"a": "b", "b": "c", "c": 0})
    assert end_of(result) == {"a": 9, "b": 8, "c": 7}
    assert "c rises from 5 to 7.\n     The history moves along, which changes a and b." in str(result[0])
    assert result.summary[["money", "months"]].values.tolist() == [[0, 2]]


def test_an_integer_column_moves_by_the_whole_units_that_the_months_complete():
    assert steps_of(plan(1, actions=[WAIT], each_month={"a": "a + 1 / 12"}), 0) == (("wait", 12),)


def test_effects_and_derived_columns_follow_after_each_month():
    table = TABLE.assign(d=TABLE["c"] * 2)
    rules = {
        "derived": {"d": "2 * c"},
        "each_month": {"b": "b + 1", "a": "a + d"},
        "graph": linear(c={"b": 1}),
    }
    result = plan(
        36, START.assign(d=10), lambda frame: frame["a"] - 0 * frame["d"], table, actions=[WAIT], **rules
    )
    assert end_of(result) == {"a": 10 + 12 + 14, "b": 3, "c": 8, "d": 16}


def test_a_formula_wins_over_an_effect_of_the_same_step():
    both = A("both", sets={"b": "b + 2", "a": "a + 1"})
    assert end_of(plan(1, actions=[both], graph=linear(a={"b": 3})))["a"] == 1


def test_what_a_formula_sets_has_no_training_range_and_the_advice_says_so():
    result = plan(15, actions=[RAISE])
    assert end_of(result)["a"] == 15 and "a ends at 15, above that of every training row" in str(result[0])
    for rules in ({"ranges": {"a": (None, 14)}}, {"max_change": {"a": 14}}, {"decrease_only": ["a"]}):
        assert statuses(plan(15, actions=[RAISE], **rules)) == ["impossible"]
        assert statuses(plan(15, actions=[RAISE], request=rules)) == ["impossible"]


def test_a_column_lever_keeps_its_training_range_though_a_formula_writes_it_too():
    result = plan(11, actions=[A("nudge", sets={"a": "a + 1"}, cost=9)], actionable=["a"])
    assert steps_of(result, 0) == (("a", 10), ("nudge", None))


def test_a_later_effect_does_not_pull_a_value_back_into_the_training_range():
    actions = [A("jump", when="b == 0", sets={"a": 20}), A("then", when="a == 20", sets={"b": 1})]
    result = plan(
        119,
        model=lambda frame: frame["a"] + 100 * frame["b"],
        actions=actions,
        graph=linear(a={"b": -1}),
        table=TABLE,
    )
    assert end_of(result)["a"] == 19


def test_an_action_that_reads_an_unknown_cell_is_closed_and_the_reason_names_it():
    action = A("raise", when="a < 9 or c > 3", sets={"a": 9})
    result = plan(9, START.assign(c=np.nan), actions=[action])
    assert statuses(result) == ["impossible"] and "no known value for c" in result.summary["reason"].iloc[0]


def test_a_counter_that_is_unknown_stays_so_while_time_passes():
    result = plan(2, START.assign(c=np.nan), actions=[WAIT], each_month={"a": "a + 1", "c": "c + 1"})
    assert end_of(result)["a"] == 2 and np.isnan(end_of(result)["c"])


@pytest.mark.parametrize(
    "keys", [{"sets": {"a": "9 + 0 / (c + 3)"}}, {"cost": "c"}, {"months": "c"}, {"money": "1 / (c + 3)"}]
)
def test_a_step_that_cannot_be_worked_out_for_a_row_is_no_part_of_a_plan(keys):
    result = plan(9, pd.concat([START, START.assign(c=-3)]), actions=[A("go", **{"sets": {"a": 9}} | keys)])
    assert statuses(result) == ["found", "impossible"]


def test_context_is_read_by_rules_and_never_reaches_the_model():
    model, paid = Spy(a), A("pay", amount=(1, 9), sets={"a": "a + action.amount"}, money="action.amount")
    rows = pd.concat([START, START.assign(c=4), START.assign(c=np.nan)])
    result = plan(4, rows, model, actions=[paid], context=["c"], max_money="0.8 * c")
    assert statuses(result) == ["found", "impossible", "impossible"]
    assert list(model.take_rows()) == ["a", "b"] and list(result.counterfactuals) == ["a", "b", "c"]


def test_money_is_a_sum_so_a_refund_may_come_after_the_spending():
    actions = [A("buy", sets={"b": 1}, money=10), A("resell", when="b == 1", sets={"a": 9}, money=-8)]
    assert plan(9, actions=actions, max_money=2).summary["money"].tolist() == [2]
    assert statuses(plan(9, actions=actions, max_money=2, request={"max_money": 1})) == ["impossible"]


def test_a_request_closes_an_action_changes_its_cost_and_tightens_time():
    rules = {"actions": [RAISE, WAIT], "each_month": {"a": "a + 2"}, "max_months": 6}
    assert steps_of(plan(6, **rules), 0) == (("wait", 3),)
    for request in ({"actionable": ["raise"]}, {"costs": {"wait": 3}}, {"max_months": 0}):
        assert steps_of(plan(6, request=request, **rules), 0) == (("raise", 6),)
    assert plan(6, request={"max_months": "c - 3"}, **rules).summary[["cost", "months"]].values.tolist() == [
        [4, 2]
    ]
    assert steps_of(plan(6, request=rules, **rules), 0) == (("wait", 3),)


def test_a_window_is_in_the_amounts_open_to_the_row_and_stops_at_the_budgets():
    paid = A("pay", amount=(1, "4 * c"), sets={"a": "a + action.amount"}, money="action.amount")
    for rules, until in (
        ({"overshoot": 0.5}, 3 + int(np.arange(20).std() / 2)),
        ({"overshoot": {"pay": 7}}, 10),
        ({"overshoot": {"pay": 70}}, 20),
        ({"overshoot": {"pay": 7}, "max_money": 4}, 4),
    ):
        assert plan(3, actions=[paid], **rules).steps["safe_until"].iloc[0] == until


def test_a_plan_steps_over_a_dip_within_its_window():
    def model(frame):
        return frame["a"].where(frame["a"] != 5, 0)

    assert steps_of(plan(4, model=model, actions=[RAISE], overshoot={"raise": 2}), 0) == (("raise", 6),)


def test_an_amount_stays_what_was_asked_when_an_earlier_step_goes_further():
    actions = [
        A("first", amount=(1, 5), sets={"b": "b + action.amount"}, cost="action.amount"),
        A("second", when="b > 0", amount=("b", 9), sets={"a": "action.amount"}, cost="action.amount"),
    ]
    model = Spy(lambda frame: 1.0 * (frame["a"] == 4))
    result = plan(1, model=model, actions=actions, overshoot={"first": 2, "second": 0})
    assert steps_of(result, 0) == (("first", 1), ("second", 4)) and result.steps["safe_until"].iloc[0] == 3


def test_confidence_allows_for_the_doubt_in_what_an_action_causes():
    table = uniform_table(high=100)
    graph = wf.CausalModel([])
    graph.add_edge("b", "a", coefficient=1, se=0.2)
    rules = {
        "actions": [A("push", amount=(1, 90), sets={"b": "b + action.amount"}, cost="action.amount")],
        "graph": graph,
    }
    bare, safe = (plan(30, table=table, confidence=level, **rules) for level in (0, 0.95))
    assert bare.steps["amount"].iloc[0] == 30 and 38 < safe.steps["amount"].iloc[0] < 70
    assert safe.summary["chance"].iloc[0] > 0.85


def test_levels_are_set_by_name_by_another_column_or_through_a_dummy():
    levels = np.resize(["low", "mid", "top"], len(TABLE))
    table = TABLE.assign(now=levels, before=np.roll(levels, 1), home=np.resize(["rent", "own"], len(TABLE)))
    table = pd.get_dummies(table, columns=["home"])
    action = A("go", sets={"now": "'top' if c > 3 else 'mid'", "before": "now", "home_own": 1})
    result = plan(
        1, table.head(1).assign(c=5), lambda frame: 1.0 * frame["home_own"], table, actions=[action]
    )
    assert [end_of(result)[name] for name in ("now", "before", "home_own", "home_rent")] == [
        "top",
        "low",
        True,
        False,
    ]


def test_guesses_never_contradict_a_formula():
    table = TABLE.rename(columns={"b": "months_since_application", "c": "children"})
    action = A("go", sets={"a": 9, "months_since_application": 0, "children": "children - 1"})
    assert statuses(
        plan(9, table.head(1).assign(a=0, months_since_application=4), table=table, actions=[action])
    ) == ["found"]


@pytest.mark.parametrize("effort", ["balanced", "thorough"])
def test_money_comes_in_before_it_is_spent_and_no_safe_range_overspends(effort):
    keys = {"amount": (1, 90), "cost": "action.amount"}
    actions = [
        A("pay", sets={"a": "a + action.amount"}, money="action.amount", **keys),
        A("sell", sets={"b": "b + action.amount"}, money="-action.amount", **keys),
    ]
    explainer = fit(
        a, 40, uniform_table(high=50), method="search", actions=actions, max_money="c", overshoot=0.5
    )
    result = explainer.explain(pd.DataFrame({"a": range(10), "b": 0, "c": 5}), effort=effort)
    assert [steps_of(result, at) for at in range(10)] == [
        (("sell", 35 - at), ("pay", 40 - at)) for at in range(10)
    ]
    assert result.steps.query("action == 'pay'").eval("safe_until == amount").all()


def test_the_advice_gives_money_to_the_cent_and_the_cutoff_that_an_action_leaves():
    action = A("insure", sets={"c": "c - 3"}, money="c / 7", say="Insure for ${money}")
    advice = str(plan(wf.AtLeast("c"), START.assign(a=3), actions=[action], context=["c"])[0])
    assert "Insure for $0.71." in advice and "must be at least 2." in advice
