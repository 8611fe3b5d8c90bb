"""A mistake in the rules is named, before any training."""

import math
import re

import pytest

import wayforward as wf
from tests.support.building import fit, uniform_table
from tests.support.methods import MustNotTrain


def implies(when, then, **more):
    return {"when": when, "then": then, **more}


MALFORMED = [
    ({"imutable": ["age"]}, "no rule called 'imutable'. Did you mean 'immutable'?"),
    ({"immutable": "age"}, "immutable cannot be 'age': expected a list"),
    ({"indirect": [1.5]}, "indirect cannot be 1.5: expected a column name"),
    ({"ranges": {"age": (3, 0)}}, "range for 'age' is (3, 0)"),
    ({"ranges": {"age": "abc"}}, "ranges for 'age' cannot be 'abc'"),
    ({"ranges": {"age": (math.nan, 3)}}, "ranges for 'age' cannot be nan"),
    ({"ranges": {"age": (math.inf, 3)}}, "put the lower end first"),
    ({"max_change": {"age": -1}}, "max_change for 'age' cannot be -1"),
    ({"max_change": {"age": (1, 2)}}, "down is zero or negative"),
    ({"max_change": {"age": "lots"}}, "max_change for 'age' cannot be 'lots'"),
    ({"increments": {"age": 0}}, "increments for 'age' cannot be 0"),
    ({"allowed": {"job": []}}, "allowed for 'job' is empty"),
    ({"transitions": {"job": {"x": "y"}}}, "transitions for 'job' cannot be 'y'"),
    ({"ordinal": {"job": ["x", "x"]}}, "lists 'x' twice"),
    ({"one_hot": ["a", "b"]}, "one_hot cannot be 'a'"),
    ({"one_hot": [["a", "b"], ["b", "c"]]}, "lists 'b' twice"),
    ({"special": {"age": -7}}, "special for 'age' cannot be -7"),
    ({"costs": {"age": -1}}, "costs for 'age' cannot be -1"),
    ({"max_actions": 0}, "max_actions cannot be 0"),
    ({"max_actions": True}, "max_actions cannot be True"),
    ({"band": "wide"}, "band cannot be 'wide'"),
    ({"min_probability": 1}, "min_probability cannot be 1"),
    ({"implies": [{"when": ("a", "up")}]}, "needs 'then'"),
    ({"implies": [implies(("a", "up"), ("b", "sideways"))]}, "cannot be 'sideways'"),
    ({"implies": [implies(("a", "up"), ("a", "down"))]}, "both are 'a'"),
    ({"implies": [implies(("a", "up"), ("b", "up"), per_unit=0)]}, "per_unit cannot be 0"),
    ({"implies": [implies(("a", "up"), ("b", "up")), implies(("a", "up"), ("b", "down"))]}, "contradict"),
    ({"immutable": ["a"], "actionable": ["a"]}, "'a' is both immutable and actionable"),
    ({"increase_only": ["a"], "decrease_only": ["a"]}, "'a' is both increase_only and decrease_only"),
    ({"categorical": ["a"], "ordinal": {"a": [1]}}, "'a' is both categorical and ordinal"),
]


@pytest.mark.parametrize(("keys", "message"), MALFORMED)
def test_a_malformed_rule_is_refused_at_once(keys, message):
    with pytest.raises(wf.RuleError, match=re.escape(message)):
        wf.Rules(**keys)


TABLE = uniform_table(["age"]).assign(
    job=["clerk", "nurse", "pilot"] * 22, is_p=[0, 1] * 33, is_q=[1, 0] * 33
)
GROUP = {"one_hot": [["is_p", "is_q"]]}
RANKED = {"ordinal": {"job": ["clerk", "nurse", "pilot"]}}
LISTS = ("immutable", "indirect", "actionable", "increase_only", "decrease_only", "categorical")
TABLES = {"ranges": (0, 1), "max_change": 1, "increments": 1, "allowed": [1], "transitions": {1: [2]}}
TABLES |= {"ordinal": [1], "special": [1], "costs": 1}
MISSPELT = [
    *({key: ["agee"]} for key in LISTS),
    *({key: {"agee": value}} for key, value in TABLES.items()),
    {"one_hot": [["agee"]]},
    {"implies": [implies(("is_p", "up"), ("agee", "up"))]},
]
MISFITS = [
    *(
        (keys, f"{next(iter(keys))} names 'agee', which is no column. Did you mean 'age'?")
        for keys in MISSPELT
    ),
    ({"increase_only": ["job"]}, "does not apply to 'job', which is a category"),
    ({"ranges": {"age": ("young", 3)}}, "has 'young', not a number"),
    ({"ranges": {"age": (20, None)}}, "holds no value"),
    ({**RANKED, "ranges": {"job": ("pilot", "clerk")}}, "holds no value"),
    ({**RANKED, "max_change": {"job": "10%"}}, "counts ranks"),
    ({"increments": {"age": 0.5}}, "whole numbers"),
    ({"increments": {"job": 1}}, "increments is for numbers"),
    ({"allowed": {"job": ["nurze"]}}, "Did you mean 'nurse'?"),
    ({"allowed": {"age": [1.5]}}, "int64 cannot hold"),
    ({"allowed": {"age": [9]}, "ranges": {"age": (0, 5)}}, "no allowed 'age' is in its range"),
    ({"allowed": {"age": [9]}, "special": {"age": [9]}}, "9 is both allowed and special"),
    ({"transitions": {"age": {1: [2]}}}, "does not apply to 'age', which is a number"),
    ({"transitions": {"job": {"clark": ["nurse"]}}}, "Did you mean 'clerk'?"),
    ({"ordinal": {"job": ["clerk", "nurse"]}}, "leaves out 'pilot'"),
    ({"one_hot": [["is_p", "age"]]}, "only 0 and 1"),
    ({**GROUP, "immutable": ["is_p"], "actionable": ["is_q"]}, "'is' is both immutable and actionable"),
    ({**GROUP, "increments": {"is_p": 1}}, "'is_p', which is a dummy column"),
]


@pytest.mark.parametrize(("keys", "message"), MISFITS)
def test_a_rule_that_does_not_fit_the_table_is_refused_before_training(keys, message):
    with pytest.raises(wf.RuleError, match=re.escape(message)):
        fit(lambda frame: frame["age"], 5, TABLE, method=MustNotTrain(), **keys)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "Cannot read"),
        (b"band = ", "not valid TOML"),
        (b"\xff\xfe=\x00", "not valid TOML"),
        (b"bnd = 1", "'band'"),
    ],
)
def test_a_bad_rules_file_is_refused_by_name(contents, message, tmp_path):
    if contents:
        (tmp_path / "mine.toml").write_bytes(contents)
    with pytest.raises(wf.RuleError, match=message) as error:
        wf.Rules.from_toml(tmp_path / "mine.toml")
    assert "mine.toml" in str(error.value)
