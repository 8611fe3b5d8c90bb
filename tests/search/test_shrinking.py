import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, row, uniform_table
from tests.support.methods import Scripted, Stepwise
from wayforward.methods.protocol import Method
from wayforward.search.shrinking import scan, shrink

TABLE = uniform_table("abcd", 100)
HUNDREDTHS = pd.DataFrame({name: np.roll(np.arange(1001) / 100, 300 * at) for at, name in enumerate("abc")})


class Shrunk(Scripted):
    cuts = 0

    def refine(self, search, rows, effort):
        shrink(search, rows)
        scan(search, rows, self.cuts)


class Scanned(Shrunk):
    cuts = 20


def shrunk(model, cutoff, actions, method=Shrunk, **rules):
    return fit(model, cutoff, HUNDREDTHS, method=method(actions), **rules).explain(row(a=0.0, b=0.0, c=0.0))


def test_a_needless_action_is_dropped_and_the_rest_shrunk_to_the_increment():
    result = shrunk(lambda frame: frame["a"], 0.5004, [("c", 3), ("a", 9)])
    assert actions_of(result) == [("a", 0.51)]
    assert "to 0.51." in str(result[0])


def test_a_step_in_the_score_is_found_exactly():
    assert actions_of(shrunk(lambda frame: 1.0 * (frame["a"] > 3.333), 1, [("a", 9)])) == [("a", 3.34)]


def test_a_smooth_score_takes_few_queries():
    result = shrunk(lambda frame: frame["a"], 7.123, [("a", 10)])
    assert actions_of(result) == [("a", 7.13)]
    assert result.summary["queries"].item() <= 10


def test_shrinking_passes_over_a_special_code():
    result = shrunk(lambda frame: frame["a"], 2, [("a", 9)], increments={"a": 0.1}, special={"a": [5.0, 8.9]})
    assert actions_of(result) == [("a", 2)]


def test_a_scan_finds_the_smaller_amount_beyond_a_dip():
    def bumpy(frame):
        return 1.0 * (frame["a"].between(2.21, 3) | (frame["a"] >= 5.21))

    assert actions_of(shrunk(bumpy, 1, [("a", 5.21)])) == [("a", 5.21)]
    assert actions_of(shrunk(bumpy, 1, [("a", 5.21)], Scanned)) == [("a", 2.21)]


class Fast(Stepwise):
    refine = Method.refine


def fast(model, cutoff, actions, **rules):
    explainer = fit(model, cutoff, TABLE, method=Fast(actions), increments=dict.fromkeys("abcd", 1), **rules)
    return explainer.explain(row(a=0, b=0, c=0, d=0), effort="fast")


def test_a_last_step_that_went_too_far_is_trimmed_at_one_query():
    result = fast(lambda frame: frame["a"] + frame["b"], 30, [("a", 10), ("b", 100)])
    first, (feature, amount) = actions_of(result)
    assert (first, feature) == (("a", 10), "b") and 20 <= amount < 40
    assert result.summary["queries"].item() == 1 + 2 + 1 + 1


def test_a_near_miss_is_extended_instead_of_adding_a_dear_action():
    result = fast(lambda frame: frame["a"] + frame["b"] / 50, 30, [("a", 29), ("b", 50)])
    assert [feature for feature, _ in actions_of(result)] == ["a"]
    assert result.summary["score_after"].item() in (30, 31)


def test_a_try_that_fails_leaves_the_plan():
    assert actions_of(fast(lambda frame: 100.0 * (frame["a"] >= 90), 10, [("a", 90)])) == [("a", 90)]


@pytest.mark.parametrize(("actionable", "tried"), [("ab", False), ("abc", True)])
def test_it_stays_within_the_budget(actionable, tried):
    result = fast(
        lambda frame: frame["a"] + frame["b"], 30, [("a", 10), ("b", 100)], actionable=list(actionable)
    )
    assert result.summary["queries"].item() == len(actionable) + 2
    assert (actions_of(result)[1][1] < 100) == tried


def test_an_action_that_implies_adds_counts_against_the_budget():
    implies = [wf.Implies(when=("a", "up"), then=("b", "up"))]
    result = fast(
        lambda frame: frame["a"], 30, [("a", 90), ("b", 1)], actionable=list("abc"), implies=implies
    )
    assert result.found.item()
    assert result.summary["queries"].item() <= 3 + 2
