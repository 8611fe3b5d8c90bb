"""`Rules(plausibility=w)`: an unusual value costs more."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import SD, fit, linear, row, uniform_table

_RNG = np.random.default_rng(0)
_CAUSE = _RNG.normal(size=1500)
TWO_MODES = pd.DataFrame(
    {"a": _CAUSE, "b": _CAUSE + _RNG.choice([-3, 3], 1500) + _RNG.normal(0, 0.4, 1500)}
).round(2)


def by_b(rows):
    return rows["b"]


@pytest.fixture(scope="module")
def known():
    graph = linear(b={"a": 1, "sd": 2})
    return fit(by_b, 6, uniform_table("ab"), graph=graph, method="search", costs={"a": 2}, plausibility=0.1)


def test_a_child_also_costs_the_weight_times_half_its_squared_z(known):
    result = known.explain(row(a=2, b=3), rules=wf.Rules(actionable=["b"]))
    assert result.counterfactuals["b"].tolist() == [6]
    assert result.summary["cost"].item() == pytest.approx(3 / SD + 0.1 * 2**2 / 2)


def test_a_request_may_set_the_weight_and_a_root_pays_nothing(known):
    costs = [
        known.explain(row(a=2, b=3), rules=wf.Rules(plausibility=weight)).summary["cost"].item()
        for weight in (0, 100)
    ]
    assert costs == pytest.approx([3 / SD, 2 * 3 / SD])


def test_a_level_costs_the_log_of_how_much_likelier_the_likeliest_is():
    table = pd.DataFrame({"a": _CAUSE, "job": np.where(np.arange(1500) % 5, "clerk", "pilot")})
    explainer = fit(
        lambda rows: 1.0 * (rows["job"] == "pilot"),
        1,
        table,
        graph=[("a", "job")],
        method="search",
        immutable=["a"],
        plausibility=2,
    )
    cost = explainer.explain(row(a=0.0, job="clerk")).summary["cost"].item()
    assert cost == pytest.approx(1 + 2 * np.log(4), abs=0.1)


@pytest.mark.parametrize("method", ["search", wf.CIAR(max_updates=5, hidden=8)], ids=["search", "ciar"])
def test_plans_cross_the_gap_between_two_modes_also_after_loading(method, tmp_path):
    rows = TWO_MODES[(TWO_MODES["b"] < -2) & (TWO_MODES["a"].abs() < 0.5)][:20]
    options = {"graph": [("a", "b")], "method": method, "immutable": ["a"], "plausibility": 1}
    fit(by_b, 0, TWO_MODES, **options).save(tmp_path / "x.wf")
    explainer = wf.load(tmp_path / "x.wf", by_b)
    plain, usual = (
        explainer.explain(rows, rules=rules).counterfactuals for rules in (wf.Rules(plausibility=0), None)
    )
    assert len(plain) == len(usual) == 20
    assert (plain["b"] - plain["a"]).abs().max() < 1
    assert (usual["b"] - usual["a"] - 3).abs().max() < 0.6


@pytest.mark.parametrize("weight", [-1, float("nan"), float("inf"), "much", True])
def test_a_weight_is_a_number_from_zero_up(weight):
    with pytest.raises(wf.RuleError, match="plausibility"):
        wf.Rules(plausibility=weight)
