"""Going further than a plan asks."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, linear, row, statuses, uniform_table
from tests.support.methods import Scripted
from wayforward.world.windows import Design

WIDE = uniform_table("ab", high=40)
"""Half a standard deviation is five whole steps."""
START = row(a=0, b=0)


def holding(model, table=WIDE, **options):
    return fit(model, 1, table, **{"method": "search", "overshoot": 0.5} | options)


def safe_until(result):
    return result.steps.dropna(subset="safe_until").set_index("feature")["safe_until"].to_dict()


def peak(frame):
    return 1.0 * (frame.a.between(3, 4) | (frame.a >= 12))


def test_the_defaults_pass_over_a_narrow_peak():
    explainer = wf.Explainer(peak, target=wf.AtLeast(1), method="search", verbose=False).fit(WIDE)
    result = explainer.explain(START)
    assert (actions_of(result), safe_until(result)) == ([("a", 12)], {"a": 17})
    assert "Raise a from 0 to 12 (anything up to 17 works too)." in str(result[0])
    assert np.isnan(result.summary["chance"].item())


def test_with_none_the_plan_is_bare():
    result = holding(peak, overshoot=0).explain(START)
    assert (actions_of(result), safe_until(result)) == ([("a", 3)], {})


@pytest.mark.parametrize("effort", ["fast", "balanced", "thorough"])
def test_nobody_loses_a_plan_to_it(effort):
    method = Scripted([("a", 3)]) if effort == "fast" else "search"
    result = holding(lambda frame: 1.0 * frame.a.between(3, 5), method=method).explain(START, effort=effort)
    assert (actions_of(result), safe_until(result)) == ([("a", 3)], {"a": 5})
    assert "up to 5 work" in str(result[0])
    assert "but go no further" in str(result[0])


def test_a_plan_with_no_room_says_so():
    result = holding(lambda frame: 1.0 * (frame.a == 3)).explain(START)
    assert safe_until(result) == {"a": 3}
    assert "(no further, or the answer may be no)" in str(result[0])


def test_every_mixture_counts():
    def model(frame):
        return 1.0 * ((frame.a >= 2) & (frame.b >= 2) & ~((frame.a == 4) & (frame.b == 5)))

    assert dict(actions_of(holding(model).explain(START, effort="thorough"))) == {"a": 5, "b": 2}


def test_a_fall_goes_further_down_and_stops_at_the_rules():
    result = holding(lambda frame: 11 - frame.a, ranges={"a": (7, 40)}, units={"a": "${}"}).explain(
        row(a=30, b=0)
    )
    assert "Lower a from $30 to $10 (anything down to $7 works too)." in str(result[0])


def test_what_breaks_a_rule_is_outside_the_window():
    result = holding(lambda frame: 1.0 * frame.a.between(3, 5), require=["a + b <= 5"]).explain(START)
    assert safe_until(result) == {"a": 5}
    assert "no further" not in str(result[0])


def test_effects_go_further_too():
    def model(frame):
        return 1.0 * (frame.a.between(2, 9) & ~frame.b.between(10, 12))

    explainer = holding(model, graph=linear(b={"a": 2}), indirect=["b"])
    assert safe_until(explainer.explain(START)) == {"a": 4}


def test_a_window_may_be_given_in_a_columns_own_units():
    def model(frame):
        return 1.0 * ((frame.a >= 2) & (frame.b >= 2))

    assert safe_until(holding(model, overshoot={"a": 20}).explain(START)) == {"a": 22, "b": 7}


def test_a_request_may_raise_it_but_not_lower_it():
    explainer = holding(peak, overshoot=0.1)
    assert actions_of(explainer.explain(START, rules=wf.Rules(max_actions=1))) == [("a", 3)]
    assert actions_of(explainer.explain(START, rules=wf.Rules(overshoot={"a": 2}))) == [("a", 12)]
    with pytest.raises(wf.RuleError, match="overshoot is looser"):
        explainer.explain(START, rules=wf.Rules(overshoot=0))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, "half", True, None, [1], {"a": -1}, {"a": "5"}])
def test_a_window_is_a_number_from_zero_up(bad):
    with pytest.raises(wf.RuleError, match=r"overshoot.*expected a number from 0 up"):
        wf.Rules(overshoot=bad)


def test_a_margin_is_asked_of_the_plan_and_not_of_its_window():
    def model(frame):
        return np.where(frame.a == 3, 3, 1.0 * (frame.a > 3))

    assert safe_until(holding(model).explain(START, margin=2)) == {"a": 8}


def test_an_end_state_with_no_score_is_not_called_safe():
    def model(frame):
        return np.where((frame.a == 6) & (frame.b == 0.5), np.nan, 1.0 * (frame.a >= 3))

    assert actions_of(holding(model, immutable=["b"]).explain(row(a=0, b=0.5))) == [("a", 7)]


def test_an_alternative_that_is_cheaper_but_narrow_never_leads():
    def model(frame):
        return 1.0 * ((frame.a == 1) | (frame.b >= 9))

    result = holding(model).explain(START, n_plans=3)
    assert statuses(result) == ["found"]
    assert result.steps.query("plan == 0").feature.tolist() == ["b"]
    assert "no further" not in str(result[0])


def test_a_sampled_window_claims_no_more():
    table = uniform_table("ab", high=1000)
    result = holding(lambda frame: frame.a - 299, table).explain(START)
    assert "(the values tried up to 444 work too)" in str(result[0])
    assert "anything up to" in str(
        holding(lambda frame: frame.a - 299, table).explain(START, effort="thorough")[0]
    )


def test_a_joint_change_goes_further_as_a_whole():
    rng = np.random.default_rng(0)
    X = (
        pd.DataFrame({"a": rng.normal(size=300)})
        .assign(b=lambda X: X.a + 0.2 * rng.normal(size=300))
        .round(2)
    )
    explainer = holding(lambda frame: frame.a + frame.b, X, method=wf.LearnedRelations(updates=30, hidden=16))
    steps = explainer.explain(row(a=-1.0, b=-1.0)).steps
    further = (steps.safe_until - steps.after) / (steps.after - steps.before)
    assert further.min() == pytest.approx(further.max(), abs=0.02)
    assert (steps.safe_until - steps.after).max() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("design", [Design(0), Design(64, spread=0.7), Design(1000), Design(64, joint=True)])
def test_a_design_keeps_to_its_window_and_its_budget(design):
    rng = np.random.default_rng(0)
    room = np.floor(
        rng.choice([0, 3, 9, 400], (200, 7)) * rng.random((200, 7)) * (rng.random((200, 7)) < 0.5)
    )
    edges = design.edges(room)
    parts = design.corners(room), edges, design.inside(room, rng.normal(size=len(edges[0])))
    at, offsets = (np.concatenate(part) for part in zip(*parts, strict=True))
    assert ((offsets >= 0) & (offsets <= room[at])).all()
    for window, sides in enumerate(room):
        ends = {(0,) * 7, *map(tuple, offsets[at == window])}
        assert tuple(sides) in ends
        assert len(ends) <= (design.most or 32)
        n_ends = sides.max() + 1 if design.joint else (sides + 1).prod()
        assert design.is_complete(room)[window] == (len(ends) == n_ends)


def test_a_window_takes_along_what_implies_then_asks_for():
    def model(frame):
        return 1.0 * ((frame["a"] == 2) | (frame["a"] >= 5))

    rule = wf.Implies(when=("a", "up"), then=("c", "up"), per_unit=4)
    explainer = fit(
        model, 1, uniform_table(high=40), method="search", implies=[rule], overshoot={"a": 2, "c": 0}
    )
    assert actions_of(explainer.explain(row(a=1, b=0, c=0))) == [("a", 5), ("c", 16)]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"increments": {"a": 2}}, "(anything up to 8 works too, in steps of 2)"),
        ({"allowed": {"a": [4, 7, 10]}}, "(anything up to 7 works too, of the values on offer)"),
        ({"require": ["a != 6"]}, "(the values tried up to 8 work too)"),
    ],
)
def test_the_advice_claims_nothing_for_values_that_were_skipped(rules, words):
    explainer = fit(lambda frame: frame["a"], 4, overshoot={"a": 4}, actionable=["a"], **rules)
    assert words in str(explainer.explain(row(a=0, b=0, c=0))[0])


def test_thorough_puts_a_window_to_the_models_own_predict():
    class Overriding:
        classes_ = np.array([0, 1])

        def predict_proba(self, frame):
            return np.column_stack([1 - (frame["a"] + 0.5) / 11, (frame["a"] + 0.5) / 11])

        def predict(self, frame):
            return np.asarray((frame["a"] > 5) & ((frame["a"] != 7) | (frame["b"] != 99)), dtype=int)

    explainer = fit(Overriding(), np.int64(1), method="search", actionable=["a"], overshoot={"a": 2})
    assert actions_of(explainer.explain(row(a=0, b=99, c=0), effort="thorough")) == [("a", 8)]
