"""Rows that begin by breaking a `require` get plans that meet it, in spaces too large to list."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import fit, linear, row, statuses
from tests.support.methods import METHODS, Untrained

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({name: RNG.integers(0, 1001, 400) for name in ("pay", "debt", "rent", "age")})
TABLE["job"] = RNG.choice(["clerk", "nurse", "pilot"], 400)
ROWS = TABLE.query("300 < pay < 700").head(25)
CONDITIONS = [
    "debt <= 137",
    "debt + rent <= 150",
    "debt + rent == 777",
    "job == 'pilot' and rent > 900",
    "debt <= pay / 10 or rent <= 20",
    "pay >= 900",
]


def pay(frame):
    return frame["pay"]


@pytest.fixture(scope="module", params=[*METHODS, Untrained()], ids=lambda method: method.name)
def explainer(request):
    return fit(pay, 700, TABLE, method=request.param, immutable=["age"])


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_row_gets_a_plan_that_meets_it(explainer, condition):
    result = explainer.explain(ROWS, rules=wf.Rules(require=[condition]))
    assert result.found.all()
    assert result.counterfactuals.eval(condition).all()


def test_the_rule_is_met_by_no_more_than_it_asks():
    explainer = fit(pay, 700, TABLE, method=METHODS[0], immutable=["age"], require=["debt <= 137"])
    ends = explainer.explain(ROWS).counterfactuals
    assert ends["debt"].tolist() == ROWS["debt"].clip(upper=137).tolist()
    assert (ends["pay"] == 700).all() and ends["rent"].equals(ROWS["rent"])


def test_an_effect_can_meet_it():
    rules = {"graph": linear(debt={"rent": 0.5}), "actionable": ["pay", "rent"], "require": ["debt <= 400"]}
    result = fit(pay, 700, TABLE, method=Untrained(), **rules).explain(ROWS[:1].assign(debt=500, rent=800))
    assert result.counterfactuals[["pay", "debt"]].to_numpy().tolist() == [[700, 400]]


def test_a_condition_that_no_action_reaches_is_impossible_at_once():
    explainer = fit(
        pay, 700, TABLE, method=Untrained(), immutable=["age"], require=["age >= 21 and debt < 900"]
    )
    result = explainer.explain(row(pay=0, debt=0, rent=0, age=20, job="clerk"), effort="fast")
    assert (statuses(result), result.summary["queries"].item()) == (["impossible"], 1)
    assert "must meet this, which the row does not: age >= 21 and debt < 900." in str(result[0])


def test_only_a_blank_that_might_have_mattered_is_named():
    rules = {
        "immutable": ["age", "job"],
        "special": {"rent": [-1]},
        "ranges": {"pay": (0, 10), "debt": (0, 1)},
    }
    explainer = fit(pay, 700, TABLE, method=Untrained(), **rules)
    reason = explainer.explain(row(pay=0, debt=0, rent=-1, age=np.nan, job=None)).summary["reason"].item()
    assert "The row has no known value for rent, so no plan can change or rely on it." in reason
