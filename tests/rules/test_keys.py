"""Each key of `Rules` changes the cheapest plan as documented, from Python and from TOML."""

import pickle

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, linear, row, statuses, uniform_table
from tests.support.methods import Exhaustive

TABLE = uniform_table("ab").assign(job=["x", "y", "z"] * 22, is_p=[0, 1] * 33, is_q=[1, 0] * 33)
START = row(a=2, b=2, job="x", is_p=0, is_q=1)
JOB_ONLY = {"actionable": ["job"]}


def model(frame):
    """The start scores 6. Raising a is the cheapest way to 12, then b; either other job is enough too."""
    return 2 * frame["a"] + frame["b"] + frame["job"].map({"x": 0, "y": 6, "z": 7}) + 6 * frame["is_p"]


CASES = [
    ("", {}, [("a", 5)]),
    ('immutable = ["a", "job", "is_p"]', {"immutable": ["a", "job", "is_p"]}, [("b", 8)]),
    ('actionable = ["b"]', {"actionable": ["b"]}, [("b", 8)]),
    ('decrease_only = ["a"]', {"decrease_only": ["a"]}, [("job", "y")]),
    ('increase_only = ["a"]', {"increase_only": ["a"]}, [("a", 5)]),
    ("ranges = {a = [-inf, 4]}", {"ranges": {"a": (None, 4)}}, [("job", "y")]),
    ("max_change = {a = 2}", {"max_change": {"a": 2}}, [("job", "y")]),
    ("max_change = {a = [0, 3]}", {"max_change": {"a": (0, 3)}}, [("a", 5)]),
    ('max_change = {a = "100%"}', {"max_change": {"a": "100%"}}, [("job", "y")]),
    ('max_change = {a = [0, "150%"]}', {"max_change": {"a": (0, "150%")}}, [("a", 5)]),
    ("costs = {job = 0.5}", {"costs": {"job": 0.5}}, [("job", "y")]),
    (
        'actionable = ["a"]\nincrements = {a = 3}',
        {"actionable": ["a"], "increments": {"a": 3}},
        [("a", 6)],
    ),
    (
        'actionable = ["a"]\nallowed = {a = [4, 7, 12]}',
        {"actionable": ["a"], "allowed": {"a": [4, 7, 12]}},
        [("a", 7)],
    ),
    (
        'actionable = ["job"]\nallowed = {job = ["z"]}',
        {**JOB_ONLY, "allowed": {"job": ["z"]}},
        [("job", "z")],
    ),
    (
        'actionable = ["job"]\n[transitions.job]\nx = ["z"]',
        {**JOB_ONLY, "transitions": {"job": {"x": ["z"]}}},
        [("job", "z")],
    ),
    (
        'actionable = ["job"]\nordinal = {job = ["x", "z", "y"]}',
        {**JOB_ONLY, "ordinal": {"job": ["x", "z", "y"]}},
        [("job", "z")],
    ),
    (
        'categorical = ["b"]\ncosts = {b = 0.1}\nallowed = {b = [10]}',
        {"categorical": ["b"], "costs": {"b": 0.1}, "allowed": {"b": [10]}},
        [("b", "10")],
    ),
    (
        'one_hot = [["is_p", "is_q"]]\ncosts = {is_q = 0.1}',
        {"one_hot": [["is_p", "is_q"]], "costs": {"is_q": 0.1}},
        [("is", "is_p")],
    ),
    ("special = {a = [2]}", {"special": {"a": [2]}}, [("job", "y")]),
    (
        'actionable = ["a", "b"]\n[[implies]]\nwhen = ["a", "up"]\nthen = ["b", "up"]\nper_unit = 1',
        {"actionable": ["a", "b"], "implies": [wf.Implies(when=("a", "up"), then=("b", "up"), per_unit=1)]},
        [("a", 4), ("b", 4)],
    ),
    (
        'actionable = ["a", "b"]\nranges = {a = [0, 4]}\nmax_actions = 1',
        {"actionable": ["a", "b"], "ranges": {"a": (0, 4)}, "max_actions": 1},
        [("b", 8)],
    ),
]


def from_toml(text, folder):
    (folder / "rules.toml").write_text(text)
    return wf.Rules.from_toml(folder / "rules.toml")


@pytest.mark.parametrize(("text", "keys", "plan"), CASES, ids=[case[0] for case in CASES])
def test_a_key_shapes_the_plan_and_reads_the_same_from_toml(text, keys, plan, tmp_path):
    rules = from_toml(text, tmp_path)
    assert rules == wf.Rules(**keys)
    explainer = wf.Explainer(model, target=wf.AtLeast(12), rules=rules, method=Exhaustive(), verbose=False)
    assert actions_of(explainer.fit(TABLE).explain(START)) == plan


def test_the_keys_that_need_a_graph_read_from_toml(tmp_path):
    rules = from_toml('indirect = ["b"]\nband = 1\nmin_probability = 0.2', tmp_path)
    assert rules == wf.Rules(indirect=["b"], band=1, min_probability=0.2)


@pytest.mark.parametrize(("band", "status"), [(2.5, "impossible"), (4, "found")])
def test_band_sets_how_far_a_child_may_stray(band, status):
    graph = linear(b={"a": 1, "sd": 1})
    explainer = fit(lambda frame: frame["b"], 4, uniform_table("ab"), graph=graph, immutable=["a"], band=band)
    assert statuses(explainer.explain(row(a=0, b=0))) == [status]


def test_a_range_may_reach_past_the_training_range():
    table = uniform_table("a")
    assert statuses(fit(lambda frame: frame["a"], 12, table).explain(row(a=0))) == ["impossible"]
    assert actions_of(fit(lambda frame: frame["a"], 12, table, ranges={"a": (0, 20)}).explain(row(a=0))) == [
        ("a", 12)
    ]


@pytest.mark.parametrize(("costs", "moved"), [({"b": 100}, "a"), ({"a": 100}, "b")])
def test_the_cheaper_feature_moves(costs, moved):
    explainer = fit(lambda frame: frame["a"] + frame["b"], 11, uniform_table("ab"), costs=costs)
    assert actions_of(explainer.explain(row(a=4, b=4))) == [(moved, 7)]


def test_an_indirect_column_without_causes_warns():
    with pytest.warns(wf.WayforwardWarning, match="indirect but have no causes.*'b'"):
        fit(lambda frame: frame["a"], 5, indirect=["b"])


def test_numpy_and_pandas_values_are_read_as_plain_ones():
    rules = wf.Rules(immutable=pd.Index(["a"]), ranges={"b": np.array([0, 5])}, max_actions=np.int64(2))
    assert rules == wf.Rules(immutable=["a"], ranges={"b": (0, 5)}, max_actions=2)


def test_rules_print_what_was_given_and_can_be_sent_to_a_worker():
    rules = wf.Rules(immutable=["a"], implies=[wf.Implies(when=("a", "up"), then=("b", "down"))])
    assert repr(rules) == "Rules(immutable=('a',), implies=(Implies(when=('a', 'up'), then=('b', 'down')),))"
    assert pickle.loads(pickle.dumps(rules)) == rules
