import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import end_of, fit, follow, linear, row, statuses, uniform_table
from tests.support.methods import Scripted


def test_rounding_never_adds_up():
    # Rounded step by step, 0.4 and 0.4 would make 0, and 0.6 and 0.6 would make 2.
    for slope in (0.4, 0.6):
        graph = linear(c={"a": slope, "b": slope})
        assert end_of(follow(row(a=0, b=0, c=0), [("a", 1), ("b", 1)], graph=graph))["c"] == 1


@pytest.mark.parametrize("rules", [{}, {"increase_only": ["c"]}])
def test_clipping_never_adds_up(rules):
    # The first step would take c to -4. If clipping forgot that, the second would end at 5.
    graph = linear(c={"a": -1, "b": 1})
    assert end_of(follow(row(a=0, b=0, c=0), [("a", 4), ("b", 5)], graph=graph, **rules))["c"] == 1


def test_children_see_the_rounded_and_clipped_value():
    graph = linear(b={"a": 0.6}, c={"b": 3})
    assert end_of(follow(row(a=0, b=0, c=0), [("a", 1)], graph=graph)) == {"a": 1, "b": 1, "c": 3}
    assert end_of(follow(row(a=0, b=9, c=0), [("a", 10)], graph=graph)) == {"a": 10, "b": 10, "c": 3}


def test_an_action_moves_the_anchor():
    assert end_of(follow(row(a=0, b=0), [("b", 4), ("a", 2)], graph=linear(b={"a": 1}))) == {"a": 2, "b": 6}


def test_an_action_upstream_of_nothing_gives_back_every_other_cell_exactly():
    table = uniform_table().astype(float) / 7
    start = row(a=0.123456789, b=0.987654321, c=0.0)
    end = end_of(follow(start, [("c", 1)], table, graph=linear(b={"a": 0.37})))
    assert end == {"a": 0.123456789, "b": 0.987654321, "c": 1}


def test_no_action_gives_back_the_row_and_is_no_plan():
    # Far from its conditional mean, so that a row redrawn from the graph would be accepted.
    assert statuses(follow(row(a=0, b=10), [], graph=linear(b={"a": 1, "sd": 0.1}))) == ["not_found"]


def test_an_immutable_child_stops_the_chain():
    graph = linear(b={"a": 1}, c={"b": 1})
    assert end_of(follow(row(a=0, b=0, c=0), [("a", 3)], graph=graph, immutable=["b"])) == {
        "a": 3,
        "b": 0,
        "c": 0,
    }


@pytest.mark.parametrize(
    ("start", "rules", "reached"),
    [(8, {}, 10), (12, {}, 12), (8, {"ranges": {"b": (0, 11)}}, 11), (8, {"decrease_only": ["b"]}, 8)],
)
def test_effects_are_clipped_to_what_describes_the_world(start, rules, reached):
    assert end_of(follow(row(a=0, b=start), [("a", 5)], graph=linear(b={"a": 1}), **rules))["b"] == reached


def test_clipping_a_whole_number_to_its_own_fraction_does_not_push_it_the_other_way():
    result = follow(row(a=5, b=3.5), [("a", 3)], graph=linear(b={"a": 1}), increase_only=["b"])
    assert end_of(result) == {"a": 3, "b": 3.5}


@pytest.mark.parametrize(
    "rules", [{"ranges": {"b": (0, 4)}}, {"max_change": {"b": 4}}, {"allowed": {"b": [0, 4, 8]}}]
)
def test_effects_are_refused_not_clipped_by_what_is_acceptable(rules):
    graph = linear(b={"a": 1})
    ends = follow(row(a=0, b=0), [("a", 5)], graph=graph, **rules).counterfactuals
    assert ends.to_numpy().tolist() in ([], [[4, 4]])  # Refused, or the action itself is pulled back.
    assert end_of(follow(row(a=0, b=0), [("a", 4)], graph=graph, **rules))["b"] == 4


def levels_graph(before, after):
    """`job` has one set of probabilities while `a` is 0, and another otherwise."""
    return wf.CausalModel(
        [("a", "job")], equations={"job": lambda p: np.where(p[["a"]].to_numpy() == 0, before, after)}
    )


JOBS = uniform_table("a").assign(job=["x", "y", "z"] * 22)


@pytest.mark.parametrize(
    ("after", "level"), [([0.1, 0.2, 0.7], "z"), ([0.1, 0.5, 0.4], "y"), ([0.6, 0.2, 0.2], "x")]
)
def test_an_ordinal_keeps_its_quantile(after, level):
    graph = levels_graph([0.4, 0.2, 0.4], after)
    result = follow(row(a=0, job="y"), [("a", 1)], JOBS, graph=graph, ordinal={"job": ["x", "y", "z"]})
    assert end_of(result)["job"] == level


@pytest.mark.parametrize(
    ("after", "level"),
    [
        ([0.1, 0.8, 0.1], "y"),  # Leaves with probability 7/8, all of it to y.
        ([0.42, 0.48, 0.1], "x"),  # y is now the likeliest level, but this row stays with probability 0.525.
        ([0.1, 0.46, 0.44], "x"),  # Leaves with probability 7/8, but neither level has half of the whole.
    ],
)
def test_a_category_moves_only_to_a_level_that_is_more_likely_than_not(after, level):
    graph = levels_graph([0.8, 0.1, 0.1], after)
    assert end_of(follow(row(a=0, job="x"), [("a", 1)], JOBS, graph=graph))["job"] == level


@pytest.mark.parametrize("gap", [np.nan, -7])
def test_a_child_with_an_unknown_parent_keeps_its_other_effects_but_has_no_band_and_the_plan_says_so(gap):
    rules = {"graph": linear(c={"a": 1, "b": 1, "sd": 0.1}), "special": {"b": [-7]}}
    moved = follow(row(a=0, b=gap, c=0), [("a", 5)], **rules)
    unbanded = follow(row(a=0, b=gap, c=0), [("c", 10)], **rules)
    assert (end_of(moved)["c"], end_of(unbanded)["c"]) == (5, 10)
    for result in (moved, unbanded):
        assert "With b missing or unknown, any effect on c is an average over other people" in str(result[0])


def test_the_plan_says_so_where_a_missing_cell_cuts_a_chain():
    result = follow(row(a=0, b=np.nan, c=0), [("a", 5)], graph=linear(b={"a": 1}, c={"b": 1}))
    assert end_of(result)["c"] == 0
    assert "With b missing or unknown, any effect on c" in str(result[0])


def test_a_complete_row_gets_no_note():
    assert "missing" not in str(follow(row(a=0, b=0), [("a", 5)], graph=linear(b={"a": 1}))[0])


def test_an_indirect_feature_is_reached_through_its_cause():
    explainer = fit(
        lambda frame: frame["b"], 6, uniform_table("ab"), graph=linear(b={"a": 2}), indirect=["b"]
    )
    pd.testing.assert_frame_equal(explainer.explain(row(a=1, b=0)).counterfactuals, row(a=4, b=6))


def test_a_large_batch_of_repeating_cases_gets_each_rows_own_effect():
    rows = uniform_table("ab").query("a < 9").sample(700, replace=True, random_state=0)
    explainer = fit(
        lambda frame: frame["a"],
        9,
        graph=linear(b={"a": 1}),
        table=uniform_table("ab"),
        method=Scripted([("a", 9)]),
    )
    ends = explainer.explain(rows).counterfactuals
    assert ends["b"].tolist() == (rows["b"] + 9 - rows["a"]).clip(upper=10).tolist()
