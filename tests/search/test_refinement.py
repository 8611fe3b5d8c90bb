import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, row, statuses
from tests.support.methods import Scripted, Untrained
from wayforward.methods.protocol import Method

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({name: RNG.permutation(np.arange(0, 1001)) / 100 for name in "abc"})


class Refined(Scripted):
    refine = Method.refine


def refined(model, cutoff, actions, **rules):
    explainer = fit(model, cutoff, TABLE, method=Refined(actions), **rules)
    return explainer.explain(row(a=0.0, b=0.0, c=0.0))


def test_a_needless_action_is_dropped_and_the_rest_shrunk_to_the_increment():
    result = refined(lambda frame: frame["a"], 0.5004, [("c", 3), ("a", 9)])
    assert actions_of(result) == [("a", 0.51)]
    assert "to 0.51." in str(result[0])


def test_a_step_in_the_score_is_found_exactly():
    assert actions_of(refined(lambda frame: 1.0 * (frame["a"] > 3.333), 1, [("a", 9)])) == [("a", 3.34)]


def test_a_smooth_score_takes_few_queries():
    result = refined(lambda frame: frame["a"], 7.123, [("a", 10)])
    assert actions_of(result) == [("a", 7.13)]
    assert result.summary["queries"].item() <= 10


def test_shrinking_passes_over_a_special_code():
    result = refined(
        lambda frame: frame["a"], 2, [("a", 9)], increments={"a": 0.1}, special={"a": [5.0, 8.9]}
    )
    assert actions_of(result) == [("a", 2)]


@pytest.mark.parametrize(("costs", "moved"), [({"a": 1, "b": 100}, "a"), ({"a": 100, "b": 1}, "b")])
def test_an_action_is_traded_for_a_cheaper_one(costs, moved):
    result = refined(lambda frame: frame["a"] + frame["b"], 8, [("a", 4), ("b", 4)], costs=costs)
    assert actions_of(result) == [(moved, 8)]


def test_a_row_that_no_proposal_solves_is_solved_by_climbing():
    explainer = fit(
        lambda frame: frame["a"] - frame["b"] + frame["c"], wf.AtLeast(19), TABLE, method=Untrained()
    )
    result = explainer.explain(row(a=5.0, b=5.0, c=5.0))
    assert statuses(result) == ["found"]
    assert result.summary["score_after"].item() == pytest.approx(19)


def test_a_row_without_a_plan_reports_the_best_score_and_spares_its_neighbours():
    explainer = fit(lambda frame: frame["a"] + frame["b"], 12, TABLE, method=Untrained(), immutable=["b"])
    result = explainer.explain(pd.DataFrame({"a": 0.0, "b": [5.0, 1.0, 6.0], "c": 0.0}))
    assert statuses(result) == ["found", "not_found", "found"]
    assert "11" in result.summary["reason"][1]
    assert result.summary["queries"].max() < 200
