from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import SD, Spy, fit, linear, row, uniform_table
from tests.support.methods import METHODS, Exhaustive, Scripted
from tests.support.problems import random_problem
from tests.support.reference import Reference

pytestmark = pytest.mark.filterwarnings("ignore:Relations learned from")
ORIGIN = row(a=0, b=0, c=0)


def plans_of(result, position=0):
    steps = result.steps[(result.steps["row"] == position) & (result.steps["kind"] == "action")]
    return [
        {step.feature: step.after_level if pd.isna(step.after) else step.after for step in plan.itertuples()}
        for _, plan in steps.groupby("plan")
    ]


def test_each_alternative_does_without_a_feature_of_the_cheaper_plans():
    explainer = fit(lambda frame: frame.max(axis=1), 4, costs={"a": 3, "b": 1, "c": 2})
    result = explainer.explain(ORIGIN, n_plans=3)
    assert plans_of(result) == [{"b": 4}, {"c": 4}, {"a": 4}]
    assert result.steps["cost"].tolist() == pytest.approx([4 / SD, 8 / SD, 12 / SD])
    assert result.summary["cost"].item() == pytest.approx(4 / SD)
    assert result.counterfactuals.to_numpy().tolist() == [[0, 4, 0]]
    assert str(result[0]).count("Or instead, take this step:") == 2
    assert plans_of(explainer.explain(ORIGIN, n_plans=2)) == [{"b": 4}, {"c": 4}]


def test_another_category_is_another_plan():
    table = pd.DataFrame({"job": list("wxyz") * 3})
    result = fit(lambda frame: frame["job"].isin(["x", "z"]), True, table).explain(table[:1], n_plans=3)
    assert plans_of(result) == [{"job": "x"}, {"job": "z"}]


def test_a_row_with_one_way_gets_one_plan():
    assert plans_of(fit(lambda frame: frame["a"], 4).explain(ORIGIN, n_plans=3)) == [{"a": 4}]


def test_an_added_action_makes_an_alternative_if_it_lessens_another():
    explainer = fit(lambda frame: frame["a"] + (frame["b"] >= 5), 4)
    assert plans_of(explainer.explain(ORIGIN, n_plans=3)) == [{"a": 4}, {"a": 3, "b": 5}]


def test_a_plan_that_only_pads_another_is_left_out():
    explainer = fit(lambda frame: frame["a"], 4, method=Scripted([("a", 4), ("b", 2)]))
    assert plans_of(explainer.explain(ORIGIN, n_plans=3)) == [{"a": 4}]


def test_alternatives_keep_a_requests_own_rules():
    explainer = fit(lambda frame: frame.max(axis=1), 4)
    result = explainer.explain(ORIGIN, n_plans=3, rules=wf.Rules(immutable=["b"]))
    assert plans_of(result) == [{"a": 4}, {"c": 4}]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_each_method_finds_alternatives(method):
    explainer = fit(lambda frame: frame.sum(axis=1), 9, uniform_table(), method=method)
    plans = plans_of(explainer.explain(row(a=1, b=1, c=1), n_plans=3))
    assert len({frozenset(plan) for plan in plans}) == 3


@pytest.mark.parametrize("seed", range(720, 724))
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_alternatives_are_sound_distinct_counted_and_each_rows_own(method, seed):
    problem = random_problem(seed, with_graph=not method.joint)
    spy = Spy(problem.model)
    explainer = problem.fit(method, spy)
    spy.take_rows()
    result = explainer.explain(problem.rows, n_plans=3)
    assert result.summary["queries"].sum() == len(spy.take_rows())
    for position in np.flatnonzero(result.found):
        reference, plans = (
            Reference(problem, problem.rows.to_dict("records")[position]),
            plans_of(result, position),
        )
        walks = [
            reference.follow([(name, reference.number(name, to)) for name, to in plan.items()])
            for plan in plans
        ]
        costs = [round(walk.cost, 8) for walk in walks]
        assert costs == sorted(costs)
        assert costs[0] == pytest.approx(result.summary["cost"].iloc[position])
        assert all(not one.items() <= other.items() for one, other in permutations(plans, 2))
    assert (result.steps.groupby(["row", "plan"])["score"].last() >= problem.cutoff).all()
    backwards = explainer.explain(problem.rows[::-1][:3], n_plans=3)
    assert [str(advice) for advice in backwards] == [str(result[-1 - at]) for at in range(len(backwards))]
    assert backwards.summary["queries"].tolist() == result.summary["queries"].tolist()[::-1][:3]


@pytest.mark.parametrize("n_plans", [0, 11, 2.0, True, "3", None])
def test_a_bad_number_of_plans_is_refused(n_plans):
    with pytest.raises(wf.WayforwardError, match="n_plans is a whole number from 1 to 10"):
        fit(lambda frame: frame["a"], 4, method=Exhaustive()).explain(ORIGIN, n_plans=n_plans)


def test_a_baseline_makes_one_plan():
    class Plain(Scripted):
        is_baseline = True

    with pytest.raises(wf.WayforwardError, match="makes one plan a row"):
        fit(lambda frame: frame["a"], 4, method=Plain()).explain(ORIGIN, n_plans=2)


def test_a_plan_is_not_offered_beside_itself_with_one_more_action_even_if_that_is_cheaper():
    explainer = fit(lambda frame: frame["c"], 7, graph=linear(c={"a": 4}), max_change={"a": 1})
    assert plans_of(explainer.explain(ORIGIN, n_plans=3)) == [{"a": 1, "c": 7}]
