"""Plans of named actions on random problems, against plain Python that lists every order and amount."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from benchmarks.plain_actions import steps_of
from tests.support.building import HOLDING, assert_same_results, fit
from tests.support.random_actions import random_problem

ROWS, SEEDS = 12, range(16)


@cache
def case(seed, method="search"):
    table, model, target, plain = random_problem(seed)
    method = wf.CIAR(max_updates=12, hidden=16) if method == "ciar" else method
    explainer = fit(model, target, table, method=method, **plain.rules)
    low, high = (target.low, target.high) if isinstance(target, wf.Between) else (target.value, None)

    def is_yes(ends, old):
        scores = model(pd.DataFrame(ends).drop(columns="cash")).between(low, high or math.inf)
        return [yes and plain.meets_policy(end, old) for yes, end in zip(scores, ends, strict=True)]

    return explainer, table.head(ROWS), plain, is_yes


@cache
def least_costs(seed):
    """NaN for a row that is a yes already."""
    _, rows, plain, is_yes = case(seed)
    least = []
    for old in rows.to_dict("records"):
        plans = [((), old, (math.nan,)), *plain.plans(old)]
        costs = [
            plan[2][0]
            for plan, yes in zip(plans, is_yes([plan[1] for plan in plans], old), strict=True)
            if yes
        ]
        least.append(np.min([*costs, math.inf]))
    return np.array(least)


def assert_sound(seed, result):
    (_, rows, plain, is_yes), least, summary = case(seed), least_costs(seed), result.summary
    assert (summary["status"] == "accepted").tolist() == np.isnan(least).tolist()
    assert np.isinf(least[summary["status"] == "impossible"]).all()
    for (position, plan), shown in result.end_states.iterrows():
        old = rows.to_dict("records")[position]
        end, spent, starts = plain.follow(steps_of(result, position, plan), old)
        assert shown.to_dict() == end and is_yes([end], old) == [True]
        own = result.steps.query(f"row == {position} and plan == {plan} and kind == 'action'")
        assert own["month"].tolist() == starts and own["cost"].sum() == pytest.approx(spent[0])
        if plan == 0:
            assert summary.iloc[position][["cost", "money", "months"]].tolist() == pytest.approx(spent)


@pytest.mark.parametrize("seed", SEEDS)
def test_thorough_finds_the_least_cost_or_proves_that_there_is_no_plan(seed):
    explainer, rows, _, _ = case(seed)
    result, least = explainer.explain(rows, effort="thorough"), least_costs(seed)
    assert_sound(seed, result)
    assert result.summary["cost"].fillna(math.inf).tolist() == pytest.approx(
        np.nan_to_num(least, posinf=math.inf)
    )
    assert "not_found" not in result.summary["status"].tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_plan_and_alternative_is_sound_with_less_effort(seed):
    explainer, rows, _, _ = case(seed, "search" if seed % 6 else "ciar")
    for options in ({"effort": "fast"}, {"n_plans": 3}):
        assert_sound(seed, explainer.explain(rows, **options))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_amount_in_a_safe_range_is_a_yes(seed):
    explainer, rows, plain, is_yes = case(seed)
    result = explainer.explain(rows, rules=wf.Rules(**HOLDING | {"overshoot": 1.5}))
    assert_sound(seed, result)
    assert result.found.tolist() == explainer.explain(rows).found.tolist()
    for step in result.steps.query("safe_until > amount").itertuples():
        old, steps = rows.to_dict("records")[step.row], dict(steps_of(result, step.row))
        size = next(one.get("step", 1) for one in plain.rules["actions"] if one["name"] == step.action)
        for amount in np.arange(step.amount, step.safe_until + 1, size):
            wanted = tuple((steps | {step.action: amount}).items())
            ends = [end for own, end, _ in plain.plans(old) if own == wanted]
            assert not ends or is_yes(ends, old) == [True]


@pytest.mark.parametrize("seed", range(4))
def test_a_plan_depends_on_its_row_alone_and_survives_saving(seed, tmp_path):
    explainer, rows, _, _ = case(seed, "search" if seed else "ciar")
    explainer.save(tmp_path / "x.wf")
    whole = explainer.explain(rows, n_plans=2)
    assert_same_results(whole, wf.load(tmp_path / "x.wf", explainer.model).explain(rows, n_plans=2))
    for position in range(0, ROWS, 3):
        assert steps_of(explainer.explain(rows.iloc[[position]], n_plans=2), 0) == steps_of(whole, position)


def test_the_problems_hold_rows_of_every_kind():
    least = np.concatenate([least_costs(seed) for seed in SEEDS])
    assert min(np.isnan(least).sum(), np.isinf(least).sum(), np.isfinite(least).sum() / 3) > 10
