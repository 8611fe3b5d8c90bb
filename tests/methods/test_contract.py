"""What every method must do, the baselines included: the checks of `check_method`, and more.

Tests marked `searching` are promises of our own search, which a baseline does not make: a plan for every row
that has one, the cheapest or the closest, proofs, the budget of `fast`, and saving.
"""

import warnings
from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.baselines import BASELINES, fit_on_sum, relating
from tests.support.building import BARE, HOLDING, assert_same_results, fit, row, statuses, uniform_table
from tests.support.checking import assert_plans_are_sound
from tests.support.methods import METHODS
from tests.support.problems import random_problem
from wayforward.contract import CHECKS, Case
from wayforward.methods.registry import _METHODS

pytestmark = pytest.mark.filterwarnings("ignore:Relations learned from")
searching = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name, indirect=True)


@pytest.fixture(scope="module", params=[*METHODS, *BASELINES], ids=lambda method: method.name)
def method(request):
    return relating(request.param, "age", "income")


@pytest.fixture(scope="module")
def case(method):
    return Case(method)


@pytest.fixture(scope="module")
def model(case):
    return case.model


@pytest.fixture(scope="module")
def explainer(case):
    return case.explainer


@pytest.fixture(scope="module")
def rows(case):
    return case.rows


@pytest.fixture(scope="module")
def result(case):
    return case.result


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_the_public_contract(case, check):
    check(case)


def test_every_method_is_under_contract():
    assert sorted(method.name for method in (*METHODS, *BASELINES)) == sorted(_METHODS)


@searching
def test_every_rejected_row_gets_a_plan(method, model, rows, result):
    assert result.found.tolist() == (model.predict(rows) == "deny").tolist()


def test_the_users_own_model_accepts_every_plan(model, rows, result):
    ends = result.counterfactuals
    assert (result.summary["status"] == "accepted").tolist() == (model.predict(rows) == "approve").tolist()
    assert result.found.any() and set(model.predict(ends)) == {"approve"}
    assert result.summary["score_before"].tolist() == model.predict_proba(rows)[:, 0].tolist()
    assert result.summary["score_after"][result.found].tolist() == model.predict_proba(ends)[:, 0].tolist()
    assert ends["luck"].to_numpy().tobytes() == rows["luck"][result.found].to_numpy().tobytes()


def assert_has_the_documented_shape(result, rows):
    text = str(pd.Series([""]).dtype)
    summary = {"status": text, "reason": text, "cost": "float64", "n_actions": "int64"}
    summary |= {"score_before": "float64", "score_after": "float64", "queries": "int64"}
    summary |= dict.fromkeys(["money", "months", "chance"], "float64")
    summary |= {"optimal": "boolean", "lower_bound": "float64"}
    steps = {"row": "int64", "plan": "int64", "step": "int64", "feature": text, "kind": text}
    steps |= {"before": "float64", "after": "float64", "before_level": text, "after_level": text}
    steps |= {"cost": "float64", "score": "float64", "action": steps["feature"]}
    steps |= dict.fromkeys(["amount", "month", "safe_until"], "float64")
    assert list(result.summary.dtypes.astype(str).items()) == list(summary.items())
    assert list(result.steps.dtypes.astype(str).items()) == list(steps.items())
    assert result.found.dtype == bool
    assert len(result) == len(rows)
    pd.testing.assert_index_equal(result.summary.index, rows.index)
    pd.testing.assert_index_equal(result.counterfactuals.index, rows.index[result.found])
    pd.testing.assert_series_equal(result.counterfactuals.dtypes, rows.dtypes)


def test_the_result_has_its_columns_and_dtypes(result, rows):
    assert_has_the_documented_shape(result, rows)


def test_the_steps_add_up_to_the_summary(method, result):
    by_row, found = result.steps.groupby("row"), result.summary[result.found]
    assert list(by_row.groups) == np.flatnonzero(result.found).tolist()
    assert by_row["cost"].sum().tolist() == pytest.approx(found["cost"].tolist())
    assert by_row["score"].last().tolist() == found["score_after"].tolist()
    assert by_row["kind"].agg(lambda kinds: sum(kinds == "action")).tolist() == found["n_actions"].tolist()
    assert (by_row["step"].max() + 1).tolist() == [1 if method.joint else n for n in found["n_actions"]]


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_no_rows(explainer, rows, effort):
    result = explainer.explain(rows[:0], effort=effort)
    assert_has_the_documented_shape(result, rows[:0])
    assert repr(result) == "0 rows."


def test_other_columns_come_back_in_their_order(explainer, rows, result):
    shuffled = rows[rows.columns[::-1]].assign(id=range(len(rows)))
    ends = explainer.explain(shuffled).counterfactuals
    assert list(ends) == list(shuffled)
    assert ends["id"].tolist() == np.flatnonzero(result.found).tolist()


def test_fitting_leaves_the_configured_method_alone(method, explainer):
    assert vars(method) == vars(replace(method))
    assert explainer.method_ is not method
    assert explainer.method_ == replace(method)


@searching
def test_a_reloaded_explainer_gives_the_same_plans(method, explainer, model, rows, result, tmp_path):
    explainer.save(tmp_path / "saved.wf")
    with warnings.catch_warnings(action="error", category=wf.WayforwardWarning):
        again = wf.load(tmp_path / "saved.wf", model).explain(rows)
    assert_same_results(again, result)
    assert [str(advice) for advice in again] == [str(advice) for advice in result]


def test_every_row_gets_a_status_that_is_true(method):
    table = uniform_table("ab").assign(c=np.linspace(0, 1, 66))
    explainer = fit_on_sum(relating(method, "a", "c"), itemgetter(["a", "b"]), 15, table, immutable=["b"])
    rows = pd.DataFrame({"a": [9, 0, 0, 0, "many"], "b": [9, 7, 2, 2, 9], "c": [0, 0, np.nan, 0, 0]})
    result = explainer.explain(rows)
    accepted, with_a_way, *without, unreadable = statuses(result)
    assert (accepted, unreadable) == ("accepted", "invalid_input")
    assert with_a_way in ("found", "not_found")
    assert set(without) <= {"impossible", "not_found"}
    assert (result.counterfactuals["a"] >= 8).all()
    assert result.summary["reason"].iloc[4] == "'a' is 'many', not a number."


@searching
def test_every_row_gets_its_own_status(method):
    table = uniform_table("ab").assign(c=np.linspace(0, 1, 66), d=np.linspace(1, 0, 66))
    explainer = fit(lambda frame: frame["a"] + frame["b"], 15, table, method=method, immutable=["b"])
    rows = pd.DataFrame({"a": [9, 0, 0, 0, "many"], "b": [9, 7, 2, 2, 9], "c": [0, 0, np.nan, 0, 0]})
    result = explainer.explain(rows.assign(d=rows["c"]))
    assert statuses(result) == ["accepted", "found", "impossible", "not_found", "invalid_input"]
    assert result.counterfactuals["a"].tolist() == [8]
    reasons = result.summary["reason"].tolist()
    assert all("the score 12" in reason for reason in reasons[2:4])
    assert reasons[4] == "'a' is 'many', not a number."


def test_everything_frozen_is_impossible_at_once(method):
    method = relating(method, "a", "b")
    explainer = fit_on_sum(method, itemgetter(["a"]), 5, uniform_table(), immutable=list("abc"))
    rows = pd.concat([row(a=0, b=0, c=0), row(a=9, b=0, c=0)])
    result = explainer.explain(rows, effort="fast")
    assert statuses(result) == ["impossible", "accepted"]
    assert result.summary["queries"].tolist() == [1, 1]
    assert_has_the_documented_shape(result, rows)


@searching
def test_a_model_that_accepts_no_training_row_is_legal(method):
    table = pd.DataFrame({"a": range(11), "b": range(10, -1, -1), "constant": 1})
    result = fit(lambda frame: frame["a"] + frame["b"], 15, table, method=method).explain(table)
    assert result.found.all()
    # In a joint change, both features may take their last increment at once.
    assert set(result.summary["score_after"]) <= ({15, 16} if method.joint else {15})


@searching
def test_a_table_of_categories(method):
    table = pd.DataFrame({"job": list("xyz") * 4, "city": list("pq") * 6})
    result = fit(lambda frame: frame["job"] == "z", True, table, method=method).explain(table[:2])
    assert result.counterfactuals.to_numpy().tolist() == [["z", "p"], ["z", "q"]]


def terms_of(problem, frame):
    """Those that `problem.model` adds up."""
    numbers = {name: np.nan_to_num(one.numbers(frame[name])) for name, one in problem.variables.items()}
    name, above, size = problem.bump
    return np.column_stack(
        [*(problem.weights[one] * numbers[one] for one in numbers), size * (numbers[name] > above)]
    )


@pytest.mark.parametrize("seed", range(700, 706))
def test_plans_are_sound_and_queries_are_counted_on_random_problems(method, seed):
    problem = random_problem(seed, with_graph=not method.joint)
    ordered = [name for name, one in problem.variables.items() if one.kind != "category"]
    set_up = {"graph": problem.graph, **problem.rules}
    explainer = fit_on_sum(
        relating(method, *ordered[:2]),
        partial(terms_of, problem),
        problem.cutoff,
        problem.train,
        **set_up,
        **BARE,
    )
    model, holding = explainer.model[-1], None if method.is_baseline else wf.Rules(**HOLDING)
    for effort, rules in (("balanced", holding), ("fast", holding), ("fast", None)):
        model.asked = 0
        result = explainer.explain(problem.rows, effort=effort, rules=rules)
        assert result.summary["queries"].sum() == model.asked
        assert_plans_are_sound(problem, result)
    if not method.is_baseline:  # A baseline keeps its own budget, and this one is for bare plans.
        n_actionable = len(problem.variables) - len(problem.rules["immutable"] + problem.rules["indirect"])
        assert result.summary["queries"].max() <= n_actionable + 2


@searching
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_a_row_without_a_plan_has_a_closest_attempt_that_keeps_the_rules(method, effort):
    rules = {"actionable": ["a"], "increase_only": ["a"], "require": ["a <= b"]}
    table = uniform_table("ab").assign(b=lambda frame: frame["b"].clip(upper=9))
    explainer = fit(lambda frame: frame["a"], 8, table, method=method, **rules)
    result = explainer.explain(pd.DataFrame({"a": [1, 9, 3, 1], "b": [6, 9, 3, 9]}), effort=effort)
    assert 0 not in result.counterfactuals.index and 0 not in set(result.steps["row"])
    assert (result[1].closest, result[2].closest) == (None, None)
    closest = result[0].closest
    if effort == "fast":
        assert closest is None or 1 < closest.score <= 6
        return
    assert result[3].closest is None
    assert closest.row.to_dict("index") == {0: {"a": 6, "b": 6}}
    assert (closest.score, closest.cost) == (6, pytest.approx(5 / table["a"].std(ddof=0)))
    assert str(closest).startswith("This is not enough") and "still no." in str(closest)
    assert "Raise a from 1 to 6." in str(closest)
