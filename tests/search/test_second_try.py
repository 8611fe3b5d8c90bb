import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, row, uniform_table
from tests.support.methods import Stepwise
from wayforward.methods.protocol import Method

TABLE = uniform_table("abcd", 100)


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
