"""Actions, bands, end states and costs: one case with the right value for each loophole."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import SD, actions_of, end_of, fit, follow, linear, row, statuses, uniform_table


def test_a_feature_is_acted_on_only_once():
    assert actions_of(follow(row(a=0, b=0), [("a", 3), ("b", 1), ("a", 6)])) == [("a", 3), ("b", 1)]


def test_an_action_sets_a_multiple_of_the_increment_not_a_step_from_the_start():
    assert end_of(follow(row(a=1), [("a", 5.2)], increments={"a": 2})) == {"a": 6}


def test_a_proposal_that_is_not_open_never_becomes_a_move_the_other_way():
    result = follow(row(a=3, b=0), [("a", 0), ("b", 1)], increments={"a": 2}, increase_only=["a"])
    assert actions_of(result) == [("b", 1)]


def test_rounding_does_not_undo_the_plan():
    table = pd.DataFrame({"a": np.linspace(0, 1, 77)})
    result = fit(lambda frame: frame["a"] > 0.5004, True, table, increments={"a": 0.01}).explain(row(a=0.2))
    assert end_of(result) == {"a": 0.51}
    assert "Raise a from 0.2 to 0.51." in str(result[0])


@pytest.mark.parametrize(
    ("start", "wanted", "reached"),
    [(5, 10, 7), (5, 0, 3), (10, 9, 9), (10, 0, 3), (0, 1, 1)],
)
def test_the_band_is_widened_to_the_present_value(start, wanted, reached):
    graph = linear(b={"a": 1, "sd": 1})
    assert end_of(follow(row(a=5, b=start), [("b", wanted)], graph=graph))["b"] == reached


def test_a_row_outside_its_band_cannot_go_further_out():
    result = follow(row(a=5, b=9), [("b", 10)], graph=linear(b={"a": 1, "sd": 1}))
    assert statuses(result) == ["not_found"]


def test_the_band_is_checked_when_the_step_is_taken():
    graph = linear(b={"a": 1, "sd": 1})
    assert actions_of(follow(row(a=0, b=0), [("a", 5), ("b", 10)], graph=graph)) == [("a", 5), ("b", 7)]
    assert actions_of(follow(row(a=0, b=0), [("b", 10), ("a", 5)], graph=graph)) == [("b", 2), ("a", 5)]


@pytest.mark.parametrize(("least", "status"), [(0.01, "not_found"), (0.004, "found")])
def test_a_level_needs_its_minimum_probability(least, status):
    table = uniform_table("a").assign(job=["x", "y"] * 33)
    graph = wf.CausalModel([("a", "job")], equations={"job": lambda p: np.tile([0.995, 0.005], (len(p), 1))})
    result = follow(row(a=0, job="x"), [("job", "y")], table, graph=graph, min_probability=least)
    assert statuses(result) == [status]


@pytest.mark.parametrize(("wanted", "reached"), [(0, 5), (7, 7), (35, 35), (50, 40)])
def test_a_row_in_breach_may_stay_or_move_towards_compliance(wanted, reached):
    result = follow(row(a=5, b=0), [("a", wanted), ("b", 1)], uniform_table("ab", 50), ranges={"a": (30, 40)})
    assert end_of(result) == {"a": reached, "b": 1}


def test_an_effect_may_not_deepen_a_breach():
    rules = {"graph": linear(b={"a": 1}), "ranges": {"b": (8, 10)}}
    assert statuses(follow(row(a=5, b=5), [("a", 4)], **rules)) == ["not_found"]
    assert end_of(follow(row(a=5, b=5), [("a", 6)], **rules)) == {"a": 6, "b": 6}


def test_an_original_level_may_always_stay():
    table = uniform_table("a").assign(job=["x", "y", "z"] * 22)
    result = follow(row(a=0, job="x"), [("job", "z"), ("a", 1)], table, allowed={"job": ["y"]})
    assert end_of(result) == {"a": 1, "job": "x"}


def test_the_cost_counts_from_the_value_just_before_and_effects_are_free():
    result = follow(row(a=0, b=0), [("a", 3), ("b", 5)], graph=linear(b={"a": 1}), costs={"b": 4})
    assert result.steps["kind"].tolist() == ["action", "effect", "action"]
    assert result.steps["cost"].tolist() == pytest.approx([3 / SD, 0, 4 * 2 / SD])
    assert result.summary["cost"].item() == pytest.approx(11 / SD)


def test_an_ordinal_costs_ranks_and_a_category_its_weight():
    table = pd.DataFrame({"size": [1, 10, 1000] * 2, "job": ["x", "y", "z"] * 2})
    rules = {"ordinal": {"size": [1, 10, 1000]}, "costs": {"job": 0.7}}
    result = follow(row(size=1, job="x"), [("size", 1000), ("job", "z")], table, **rules)
    assert result.steps["cost"].tolist() == pytest.approx([2 / np.std([0, 1, 2]), 0.7])


def test_no_action_lands_on_a_special_code():
    explainer = fit(lambda frame: frame["a"], 5, uniform_table("a"), special={"a": [5, 6]})
    assert end_of(explainer.explain(row(a=0))) == {"a": 7}


def test_no_effect_ends_on_a_special_code():
    rules = {"graph": linear(b={"a": 1}), "special": {"b": [5]}, "indirect": ["b"]}
    explainer = fit(lambda frame: frame["a"], 5, uniform_table("ab"), **rules)
    assert end_of(explainer.explain(row(a=0, b=0))) == {"a": 6, "b": 6}


@pytest.mark.parametrize(("start", "change", "reached"), [(0.7, 0.1, 0.8), (-100000.1, 100000, -0.1)])
def test_a_limit_means_its_decimal(start, change, reached):
    table = pd.DataFrame({"a": [0.5, -200000.0, 200000.0]})
    result = follow(row(a=start), [("a", 10)], table, max_change={"a": change}, increments={"a": 0.1})
    assert end_of(result) == {"a": reached}
