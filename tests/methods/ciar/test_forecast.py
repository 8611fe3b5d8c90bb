import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, actions_of, assert_same_results, fit, row, uniform_table
from tests.support.checking import assert_plans_are_sound
from tests.support.problems import random_problem
from wayforward.methods.ciar import forecasting
from wayforward.methods.ciar.forecast import Forecast
from wayforward.methods.ciar.value_grid import ValueGrid
from wayforward.search import loop

TABLE = uniform_table("abc", 99).assign(job=list("xyz") * 200)
QUICK = wf.CIAR(max_updates=12, hidden=24)
NUMBERS = dict.fromkeys("abc", 1)


def stairs(frame):
    steps = 2 * (frame["a"] >= 40) + 3 * (frame["b"] >= 70) + frame["c"] // 25
    return 1.0 * steps + 2 * (frame["job"] == "z")


@pytest.fixture(scope="module")
def explainer():
    return fit(stairs, 6, TABLE, method=QUICK, increments=NUMBERS)


@pytest.fixture(scope="module")
def rows():
    return TABLE[stairs(TABLE) < 6][:60]


def least_cost(start):
    """The model changes only at its steps, so only those are tried."""
    stops = {"a": [40], "b": [70], "c": [25, 50, 75], "job": ["z"]}
    ends = pd.MultiIndex.from_product([[start[name], *stops[name]] for name in stops], names=list(stops))
    ends = ends.to_frame(index=False)
    costs = sum((ends[name] - start[name]).abs() / TABLE[name].std(ddof=0) for name in "abc")
    return (costs + (ends["job"] != start["job"]))[stairs(ends) >= 6].min()


def test_it_brings_plans_near_the_optimum_in_far_fewer_queries_than_measuring(explainer, rows, monkeypatch):
    optimum = rows.apply(least_cost, axis=1).sum()
    guided = explainer.explain(rows).summary
    monkeypatch.setattr(explainer.method_, "_forecast", None)
    measured = explainer.explain(rows).summary
    assert optimum - 1e-9 <= guided["cost"].sum(skipna=False) <= 1.02 * optimum
    assert guided["queries"].sum() < measured["queries"].sum() / 5


def test_it_goes_by_a_requests_own_rules_and_costs(explainer):
    start = row(a=35, b=60, c=45, job="x")
    assert dict(actions_of(explainer.explain(start))) == {"a": 40, "b": 70}
    for rules in (wf.Rules(immutable=["a"]), wf.Rules(costs={"a": 50})):
        assert dict(actions_of(explainer.explain(start, rules=rules))) == {"b": 70, "job": "z"}


@pytest.mark.parametrize("effort", ["balanced", "thorough"])
def test_a_rows_plan_and_queries_do_not_depend_on_its_neighbours(explainer, rows, effort):
    together = explainer.explain(rows[:12], effort=effort).summary
    for some in ([0], [7], [11, 3, 3]):
        alone = explainer.explain(rows.iloc[some], effort=effort).summary
        pd.testing.assert_frame_equal(alone, together.iloc[some], rtol=1e-9)


def test_it_takes_a_few_rows_at_a_time_for_the_same_plans(explainer, rows, monkeypatch):
    whole, sizes, profiles = explainer.explain(rows), [], Forecast.profiles

    def counted(forecast, search, some):
        sizes.append(len(some))
        return profiles(forecast, search, some)

    monkeypatch.setattr(Forecast, "profiles", counted)
    monkeypatch.setattr(loop, "_CELLS_AT_A_TIME", 30 * explainer.method_._forecast.n_values)
    assert_same_results(explainer.explain(rows), whole)
    assert 1 < max(sizes) <= 7


def test_many_knots_are_learned_from_a_few_anchors_at_a_time(monkeypatch):
    sizes, within_reach = [], ValueGrid.within_reach

    def counted(value_grid, world, state):
        sizes.append(len(state) * len(value_grid.values))
        return within_reach(value_grid, world, state)

    monkeypatch.setattr(ValueGrid, "within_reach", counted)
    monkeypatch.setattr(forecasting, "_KNOTS_A_BATCH", 50_000)
    fit(stairs, 6, TABLE, method=wf.CIAR(max_updates=10, hidden=8), increments=NUMBERS)
    assert max(sizes) < 2 * 50_000 < sum(sizes)


def test_it_is_saved_exactly(explainer, rows, tmp_path):
    explainer.save(tmp_path / "stairs.wf")
    loaded = wf.load(tmp_path / "stairs.wf", stairs)
    first, second = (one.method_._forecast.network for one in (explainer, loaded))
    assert all(map(np.array_equal, first.weights + first.biases, second.weights + second.biases))
    pd.testing.assert_frame_equal(loaded.explain(rows).summary, explainer.explain(rows).summary)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (wf.CIAR(max_updates=10, max_queries=110_000, hidden=8), True),
        (wf.CIAR(max_updates=10, max_queries=20_000, hidden=8), False),
        (wf.CIAR(max_updates=9, hidden=8), False),
        (wf.CIAR.paper(max_updates=10, hidden=8), False),
    ],
)
def test_it_is_learned_only_from_queries_that_the_policy_left(method, expected):
    spy = Spy(stairs)
    fitted = fit(spy, 6, TABLE, method=method, increments=NUMBERS)
    assert (fitted.method_._forecast is not None) == expected
    assert len(spy.take_rows()) <= method.max_queries + 3 * len(TABLE)


def test_a_model_that_only_says_yes_or_no_gets_none():
    fitted = fit(lambda frame: stairs(frame) >= 6, True, TABLE, method=wf.CIAR(max_updates=10, hidden=8))
    assert fitted.method_._forecast is None


@pytest.mark.parametrize("seed", range(760, 766))
def test_plans_are_sound_on_random_problems(seed):
    problem = random_problem(seed)
    fitted = problem.fit(wf.CIAR(max_updates=10, hidden=8))
    assert_plans_are_sound(problem, fitted.explain(problem.rows))
