"""Rules given to `explain`."""

import pytest

import wayforward as wf
from tests.support.building import SD, actions_of, end_of, fit, follow, linear, row, statuses, uniform_table

TABLE = uniform_table("abcd").assign(job=["x", "y", "z"] * 22)
START = row(a=0, b=0, c=0, d=0, job="x")
FITTED = {
    "immutable": ["c"],
    "ranges": {"a": (0, 8)},
    "max_change": {"b": 6},
    "increments": {"a": 2},
    "allowed": {"job": ["x", "y"], "d": [0, 5]},
    "transitions": {"job": {"x": ["y"], "y": ["x"]}},
    "max_actions": 2,
}


@pytest.fixture(scope="module")
def explainer():
    return fit(lambda frame: 2 * frame["a"] + frame["b"], 8, TABLE, **FITTED)


@pytest.mark.parametrize(
    ("keys", "plan"),
    [
        ({}, [("a", 4)]),
        ({"ranges": {"a": (-5, 2)}}, [("a", 2), ("b", 4)]),
        ({"max_change": {"a": 3}}, [("a", 2), ("b", 4)]),
        ({"allowed": {"a": [6]}}, [("a", 6)]),
        ({"costs": {"a": 10}}, [("a", 2), ("b", 4)]),
        ({"implies": [wf.Implies(when=("a", "up"), then=("d", "up"))]}, [("a", 4), ("d", 5)]),
        ({"immutable": ["a"]}, []),
        ({"actionable": ["b"]}, []),
        ({"decrease_only": ["a"]}, []),
        ({"ranges": {"a": (0, 2)}, "max_actions": 1}, []),
    ],
)
def test_sets_unite_and_limits_intersect_for_that_call_only(explainer, keys, plan):
    result = explainer.explain(START, rules=wf.Rules(**keys))
    assert (statuses(result), actions_of(result)) == (["found" if plan else "impossible"], plan)
    assert actions_of(explainer.explain(START)) == [("a", 4)]


def test_costs_override():
    result = follow(
        row(a=0, b=0), [("a", 1), ("b", 1)], costs={"a": 3, "b": 5}, request=wf.Rules(costs={"a": 0.5})
    )
    assert result.steps["cost"].tolist() == pytest.approx([0.5 / SD, 5 / SD])


@pytest.mark.parametrize(
    "keys", [FITTED, *({key: FITTED[key]} for key in FITTED), {"transitions": {"job": {"x": ["y"]}}}]
)
def test_repeating_a_fitted_rule_is_no_error(explainer, keys):
    assert actions_of(explainer.explain(START, rules=wf.Rules(**keys))) == [("a", 4)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"actionable": ["c"]}, "actionable for 'c' is looser"),
        ({"indirect": ["c"]}, "indirect for 'c' is looser"),
        ({"ranges": {"a": (0, 10)}}, "ranges for 'a' is looser"),
        ({"ranges": {"a": (9, 10)}}, "outside the fitted one"),
        ({"max_change": {"b": 7}}, "max_change for 'b' is looser"),
        ({"allowed": {"job": ["x", "y", "z"]}}, "allowed for 'job' is looser"),
        ({"allowed": {"job": ["z"]}}, "shares no value"),
        ({"allowed": {"d": [0, 5, 6]}}, "allowed for 'd' is looser"),
        ({"allowed": {"d": [6]}}, "shares no value"),
        ({"allowed": {"a": [3]}}, "no multiple of its increment"),
        ({"transitions": {"job": {"x": ["y", "z"], "z": []}}}, "transitions for 'job' is looser"),
        ({"max_actions": 3}, "max_actions is looser"),
        ({"band": 3}, "band is looser"),
        ({"min_probability": 0}, "min_probability is looser"),
        ({"categorical": ["b"]}, "needs a new fit"),
        ({"ordinal": {"job": ["x", "y", "z"]}}, "needs a new fit"),
        ({"one_hot": [["b", "d"]]}, "needs a new fit"),
        ({"special": {"b": [1]}}, "needs a new fit"),
        ({"increments": {"a": 4}}, "needs a new fit"),
        ({"immutable": ["jobs"]}, "Did you mean 'job'"),
    ],
)
def test_loosening_or_changing_the_schema_raises(explainer, keys, message):
    with pytest.raises(wf.RuleError, match=message):
        explainer.explain(START, rules=wf.Rules(**keys))


@pytest.mark.parametrize("keys", [{"immutable": ["b"]}, {"increase_only": ["b"]}, {"ranges": {"b": (5, 10)}}])
def test_a_request_cannot_hide_a_harmful_effect(keys):
    result = follow(row(a=0, b=5), [("a", 2)], graph=linear(b={"a": -1}), request=wf.Rules(**keys))
    assert statuses(result) == ["not_found"]


def test_a_feature_that_a_request_closes_still_follows_its_causes():
    result = follow(
        row(a=0, b=5), [("a", 2), ("b", 9)], graph=linear(b={"a": -1}), request=wf.Rules(indirect=["b"])
    )
    assert end_of(result) == {"a": 2, "b": 3}


def test_a_request_can_narrow_the_band():
    result = follow(row(a=5, b=5), [("b", 10)], graph=linear(b={"a": 1, "sd": 1}), request=wf.Rules(band=1))
    assert end_of(result)["b"] == 6


def test_an_action_is_pulled_back_until_its_effect_keeps_a_requested_range():
    request = wf.Rules(ranges={"b": (4, 10)})
    result = follow(row(a=0, b=5), [("a", 2)], graph=linear(b={"a": -1}), request=request)
    assert result.counterfactuals.to_dict("records") == [{"a": 1, "b": 4}]
