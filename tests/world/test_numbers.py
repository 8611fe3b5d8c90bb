"""Float noise decides nothing, no tolerance hides a real breach, and size makes no difference."""

import operator
import re
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, end_of, fit, follow, linear, row, statuses, uniform_table
from tests.support.methods import Untrained
from wayforward.rules.expressions.compiling import compile_condition
from wayforward.tables.inference import infer_schema

TENTHS = uniform_table("ab") / 10
MIXED = uniform_table("ab").assign(b=TENTHS["b"] * 10.5)
MILLISECONDS, MICROSECONDS, LARGEST = 1_700_000_000_000, 1_700_000_000_000_000, 2**53 - 20


def a_of(frame):
    return frame["a"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("limit", "status"), [(0.21, "found"), (0.21 - 1e-11, "impossible")])
def test_an_effect_may_reach_max_change_from_any_start_but_not_pass_it(limit, status, dtype):
    starts = [*np.arange(50) / 10, *np.random.default_rng(0).uniform(0, 5, 200)]
    rows = pd.DataFrame({"a": 4, "b": starts}).astype({"b": dtype})
    graph = linear(b={"a": 0.07, "intercept": 13.1})
    explainer = fit(a_of, 7, MIXED, graph=graph, indirect=["b"], max_change={"b": limit})
    assert set(statuses(explainer.explain(rows))) == {status}


def test_an_effect_lands_on_the_decimal_that_a_person_would_work_out():
    rows = pd.DataFrame({"a": 0, "b": np.arange(50) / 10})
    explainer = fit(a_of, 3, MIXED, graph=linear(b={"a": 0.1, "intercept": 0.7}), indirect=["b"])
    assert explainer.explain(rows).counterfactuals["b"].tolist() == (np.arange(3, 53) / 10).tolist()


def test_effects_that_cancel_move_nothing():
    table = uniform_table("ac").assign(b=MIXED["b"])
    graph = linear(b={"a": 0.1, "c": -0.3, "intercept": 0.7})
    for b in (0.3, 0.1 + 0.2, np.pi):
        start, request = row(a=0, c=0, b=b), wf.Rules(immutable=["b"])
        assert end_of(follow(start, [("a", 3), ("c", 1)], table, graph=graph, request=request))["b"] == b


def test_noise_does_not_pick_the_way_that_a_half_is_rounded():
    rows = pd.DataFrame({"a": range(6), "b": 2})
    explainer = fit(
        a_of, 5, uniform_table("ab"), graph=linear(b={"a": 0.1, "intercept": 0.7}), indirect=["b"]
    )
    ends = [explainer.simulate(rows[a : a + 1], {"a": a + 5}).rows["b"].item() for a in range(6)]
    assert ends == [2] * 6


@pytest.mark.parametrize(("high", "a"), [(0.6, 0.4), (0.7 - 0.1, 0.4), (0.6 - 1e-12, 0.3)])
def test_a_derived_value_may_reach_the_end_of_its_range_but_not_pass_it(high, a):
    table = TENTHS.eval("total = a + b")
    rules = {"derived": {"total": "a + b"}, "ranges": {"total": (0, high)}}
    end = end_of(follow(row(a=0.1, b=0.2, total=0.1 + 0.2), [("a", 0.9)], table, **rules))
    assert (end["a"], end["total"]) == (a, round(a + 0.2, 1))


def test_a_derived_value_that_comes_back_has_not_moved():
    table = TENTHS.eval("total = a + b")
    rules = {"derived": {"total": "a + b"}, "decrease_only": ["total"]}
    end = end_of(follow(row(a=0.3, b=0.0, total=0.3), [("a", 0.1), ("b", 0.2)], table, **rules))
    assert end == {"a": 0.1, "b": 0.2, "total": 0.3}


def test_a_share_of_a_derived_value_may_be_reached():
    table = uniform_table("a", high=200).eval("monthly = a / 36")
    rules = {"derived": {"monthly": "a / 36"}, "max_change": {"monthly": "10%"}}
    for a in range(10, 180, 10):
        end = end_of(follow(row(a=a, monthly=a / 36), [("a", 200)], table, **rules))
        assert end["a"] == a + a // 10


def test_the_training_range_ends_where_it_was_meant_to():
    explainer = fit(a_of, 0.8, pd.DataFrame({"a": [0.1, 0.4, 0.7 + 0.1]}))
    assert actions_of(explainer.explain(row(a=0.1))) == [("a", 0.8)]


def test_listed_values_are_set_as_they_were_meant():
    explainer = fit(a_of, 0.25, TENTHS, allowed={"a": np.arange(0, 1, 0.1)})
    assert actions_of(explainer.explain(row(a=0.0, b=0.0))) == [("a", 0.3)]


@pytest.mark.parametrize(("sd", "reached"), [(0.1, 0.8), (0.1 - 1e-10, 0.7)])
def test_an_action_may_reach_the_edge_of_its_band_but_not_pass_it(sd, reached):
    graph = linear(a={"b": 1, "intercept": 0.7, "sd": sd})
    assert end_of(follow(row(a=0.6, b=0.0), [("a", 1)], TENTHS, graph=graph, band=1))["a"] == reached


def test_an_implication_asks_for_its_rate_and_no_more():
    rule = wf.Implies(when=("a", "up"), then=("b", "up"), per_unit=3)
    table = uniform_table("ab", high=40) / 10
    rows = pd.DataFrame(product(np.arange(9) / 10, np.arange(9) / 10), columns=["a", "b"])
    ends = fit(a_of, 0.9, table, implies=[rule]).explain(rows).counterfactuals
    assert ends["b"].tolist() == (rows["b"] + 3 * (0.9 - rows["a"])).round(1).tolist()


def test_noise_in_a_cell_does_not_meet_an_implication():
    explainer = fit(a_of, 0.5, TENTHS, implies=[wf.Implies(when=("a", "up"), then=("b", "up"))])
    result = explainer.explain(row(a=0.1, b=0.7 + 0.1))
    assert actions_of(result) == [("a", 0.5), ("b", 0.9)]
    assert "Raise b from 0.8 to 0.9" in str(result[0])


def test_a_proposal_makes_no_step_that_only_takes_away_noise():
    result = follow(row(a=0.1, b=0.7 + 0.1), [("b", 0.8), ("a", 0.5)], TENTHS)
    assert actions_of(result) == [("a", 0.5)]


def test_such_a_step_is_still_found_where_the_model_turns_on_it():
    assert actions_of(fit(a_of, 1, TENTHS).explain(row(a=1 - 1e-16, b=0.0))) == [("a", 1)]


COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}


@pytest.mark.parametrize("sign", COMPARISONS)
@pytest.mark.parametrize(
    "sides",
    [
        ("a + b", "c"),
        ("a - b", "c - 0.3"),
        ("a * 0.3", "c * b"),
        ("(100 + a - 100) / (b + 0.3)", "c / 3"),
        ("a ** 2", "1.1 * b * c - 0.1 * b * c"),
        ("max(a + 0.1, b)", "abs(c - 0.7)"),
    ],
)
def test_comparisons_agree_with_exact_arithmetic_on_decimals(sides, sign):
    cells = list(product(range(10), repeat=3))
    values = np.array(cells) / 10
    schema = infer_schema(pd.DataFrame(values, columns=list("abc")), wf.Rules())
    left, right = (
        eval("lambda a, b, c: " + re.sub(r"\d+\.\d+", r"F('\g<0>')", side), {"F": Fraction}) for side in sides
    )
    exact = [[Fraction(cell, 10) for cell in own] for own in cells]
    expected = [COMPARISONS[sign](left(*own), right(*own)) for own in exact]
    assert compile_condition(f" {sign} ".join(sides), schema)(values, values).tolist() == expected


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("a + b <= 0.3", "found"),
        ("a + b == 0.3 or a < 0.1", "found"),
        ("a + b < 0.3", "impossible"),
        ("a + b <= 0.299999999999", "impossible"),
        ("1 / (0.3 - b - a) != 0", "impossible"),
    ],
)
def test_a_condition_is_decided_by_the_decimals(condition, status):
    explainer = fit(a_of, 0.2, TENTHS, require=[condition], immutable=["b"], ranges={"a": (0, 0.2)})
    assert statuses(explainer.explain(row(a=0.0, b=0.1))) == [status]


def test_a_row_that_must_not_worsen_is_no_worse_for_noise():
    explainer = fit(a_of, 0.1, TENTHS, require=["a + b <= max(0.1, old.a + old.b)"])
    assert end_of(explainer.explain(row(a=0.0, b=0.3))) == {"a": 0.1, "b": 0.2}


@pytest.mark.parametrize("base", [MILLISECONDS, MICROSECONDS, LARGEST])
class TestLargeWholeNumbers:
    def explained(self, base, wanted, start=2, **rules):
        table = uniform_table("ab") + base
        explainer = fit(lambda frame: frame["a"] - base, wanted, table, **rules)
        return explainer.explain(row(a=base + start, b=base + 1))

    @pytest.mark.parametrize("method", [None, Untrained()], ids=["proof", "search"])
    def test_the_cheapest_plan_is_found_and_printed_in_full(self, base, method):
        result = self.explained(base, 7, method=method, immutable=["b"], ranges={"a": (base + 1, base + 9)})
        assert actions_of(result) == [("a", base + 7)]
        assert f"from {base + 2:,} to {base + 7:,}." in str(result[0])
        assert f"between {base + 1:,} and {base + 9:,}." in result.to_html()

    @pytest.mark.parametrize(
        "rules",
        [{"max_change": {"a": 4}}, {"require": ["a - b <= 5"]}, {"require": ["a < old.a + 5"]}],
        ids=str,
    )
    def test_one_too_many_breaks_a_rule(self, base, rules):
        assert statuses(self.explained(base, 6, immutable=["b"], **rules)) == ["found"]
        assert statuses(self.explained(base, 7, immutable=["b"], **rules)) == ["impossible"]

    def test_implications_and_effects_are_exact(self, base):
        rule = wf.Implies(when=("a", "up"), then=("b", "up"), per_unit=2)
        assert end_of(self.explained(base, 5, implies=[rule]))["b"] == base + 7
        assert end_of(self.explained(base, 5, graph=linear(b={"a": 1}), indirect=["b"]))["b"] == base + 4

    def test_a_derived_value_keeps_an_offset_of_one(self, base):
        table = uniform_table("a").eval(f"end = a + {base}")
        result = follow(row(a=2, end=base + 3), [("a", 5)], table, derived={"end": f"a + {base}"})
        assert end_of(result)["end"] == base + 6
        assert f"to {base + 6:,}." in str(result[0])


def test_cents_of_a_large_amount_count():
    table = pd.DataFrame({"a": 1e12 + np.arange(40) / 100})
    rules = {"max_change": {"a": 0.2}, "increments": {"a": 0.01}}
    explainer = fit(a_of, 1e12 + 0.31, table, **rules)
    result = explainer.explain(pd.DataFrame({"a": [1e12 + 0.11, 1e12 + 0.1]}))
    assert statuses(result) == ["found", "impossible"]
    assert "from 1,000,000,000,000.11 to 1,000,000,000,000.31." in str(result[0])


def test_what_if_is_not_decided_by_noise():
    table = TENTHS.eval("total = a + b")
    rules = {"derived": {"total": "a + b"}, "ranges": {"a": (0, 0.3), "total": (0, 0.7)}}
    simulation = fit(a_of, 0.3, table, **rules).simulate(row(a=0.1, b=0.4, total=0.5), {"a": 0.1 + 0.2})
    assert simulation.summary["broken"].item() == []
    assert simulation.rows.to_dict("records") == [{"a": 0.3, "b": 0.4, "total": 0.7}]


def test_advice_and_reports_print_no_noise():
    table = (TENTHS * 3).eval("total = a + b")
    rules = {
        "derived": {"total": "a + b"},
        "max_change": {"a": 0.7 + 0.1},
        "ranges": {"b": (0.1 * 3, 1 / 0.3)},
    }
    result = fit(a_of, 0.85, table, **rules).explain(row(a=0.1 * 3, b=0.1 * 7, total=0.1 * 3 + 0.1 * 7))
    assert "Raise a from 0.3 to 0.9.\n     As a result, total rises from 1 to 1.6." in str(result[0])
    assert not re.search(r"\d\.\d{7}", " ".join(result._record.provenance.rules))
