import numpy as np
import pytest

import wayforward as wf
from tests.support.building import SD, actions_of, end_of, follow, linear, row, statuses, uniform_table


def rises(when, then, per_unit=None):
    return wf.Implies(when=(when, "up"), then=(then, "up"), per_unit=per_unit)


@pytest.mark.parametrize(
    ("per_unit", "rules", "owed"),
    [
        (None, {}, 2),
        (2, {}, 7),
        (0.5, {}, 3),
        (2, {"increments": {"b": 4}}, 8),
        (2, {"special": {"b": [7]}}, 8),
    ],
)
def test_a_shortfall_is_met_by_the_smallest_last_action_which_is_charged_and_counted(per_unit, rules, owed):
    result = follow(row(a=0, b=1), [("a", 3)], implies=[rises("a", "b", per_unit)], **rules)
    assert actions_of(result) == [("a", 3), ("b", owed)]
    assert result.summary["n_actions"].item() == 2
    assert result.summary["cost"].item() == pytest.approx(
        (3 + owed - 1) / SD, rel=0.02 if "special" in rules else 1e-9
    )


def test_a_move_the_other_way_asks_for_nothing():
    assert actions_of(follow(row(a=5, b=1), [("a", 3)], implies=[rises("a", "b")])) == [("a", 3)]


def test_an_implication_can_ask_for_a_fall():
    rule = wf.Implies(when=("a", "down"), then=("b", "down"), per_unit=1.5)
    assert end_of(follow(row(a=5, b=9), [("a", 2)], implies=[rule])) == {"a": 2, "b": 4}


@pytest.mark.parametrize(
    "rules",
    [
        {"immutable": ["b"]},
        {"actionable": ["a", "c"]},
        {"decrease_only": ["b"]},
        {"max_actions": 1},
        {"max_change": {"b": 5}},
        {"graph": linear(b={"c": 1, "sd": 1})},
        {"request": wf.Rules(immutable=["b"])},
    ],
    ids=["immutable", "indirect", "one-way", "counted", "too far", "banded", "closed by the request"],
)
def test_a_plan_is_refused_if_the_last_action_is_not_open(rules):
    result = follow(row(a=0, b=0, c=0), [("a", 3)], implies=[rises("a", "b", 2)], **rules)
    assert statuses(result) == ["not_found"]


def test_a_plan_is_refused_if_the_feature_is_already_used_or_missing():
    implies = [rises("a", "b", 2)]
    assert statuses(follow(row(a=0, b=0), [("b", 5), ("a", 3)], implies=implies)) == ["not_found"]
    assert statuses(follow(row(a=0, b=np.nan), [("a", 3)], implies=implies)) == ["not_found"]
    assert end_of(follow(row(a=0, b=0), [("b", 6), ("a", 3)], implies=implies)) == {"a": 3, "b": 6}


def test_an_effect_triggers_it():
    result = follow(row(a=0, b=0, c=0), [("c", 2)], graph=linear(a={"c": 1}), implies=[rises("a", "b", 2)])
    assert actions_of(result) == [("c", 2), ("b", 4)]


def test_an_effect_meets_it():
    result = follow(row(a=0, b=0), [("a", 2)], graph=linear(b={"a": 2}), implies=[rises("a", "b", 2)])
    assert actions_of(result) == [("a", 2)]


@pytest.mark.parametrize(
    ("slope", "end"),
    [
        (0.45, {"a": 18, "b": 18}),
        (0.91, {"a": 106, "b": 106}),
        (-1, {"a": 5, "b": 5}),
        (-4, {"a": 2, "b": 2}),
    ],
)
def test_the_last_action_allows_for_its_own_effect_on_the_cause(slope, end):
    table, graph = uniform_table("ab", 200), linear(a={"b": slope})
    assert end_of(follow(row(a=0, b=0), [("a", 10)], table, graph=graph, implies=[rises("a", "b", 1)])) == end


def test_runaway_feedback_is_refused():
    result = follow(row(a=0, b=0), [("a", 1)], graph=linear(a={"b": 1}), implies=[rises("a", "b", 2)])
    assert statuses(result) == ["not_found"]


def test_a_chain_is_settled_causes_first_whatever_order_it_was_written_in():
    implies = [rises("a", "c", 1), rises("b", "c", 2), rises("a", "b", 2)]
    assert actions_of(follow(row(a=0, b=0, c=0), [("a", 2)], implies=implies)) == [
        ("a", 2),
        ("b", 4),
        ("c", 8),
    ]


def test_one_last_action_does_not_undo_another():
    rules = {"graph": linear(b={"c": -1}), "implies": [rises("a", "b"), rises("a", "c")]}
    assert end_of(follow(row(a=0, b=5, c=0), [("a", 1)], **rules)) == {"a": 1, "b": 6, "c": 1}


def test_a_rate_means_its_decimal_however_large_the_cause():
    table = uniform_table("ab").assign(
        a=lambda frame: frame["a"] * 200_000.1, b=lambda frame: frame["b"] / 10
    )
    rules = {"implies": [rises("a", "b", 2)], "increments": {"a": 0.1, "b": 0.1}}
    assert end_of(follow(row(a=1_000_000.0, b=0.0), [("a", 1_000_000.3)], table, **rules))["b"] == 0.6


def test_the_advice_names_only_the_rule_that_applied():
    advice = str(follow(row(a=0, b=0, c=0), [("a", 1)], implies=[rises("c", "b"), rises("a", "b")])[0])
    assert "2. Raise b from 0 to 1 (required: if a rises, b rises)." in advice
