import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, fit, row, statuses, uniform_table
from tests.support.methods import METHODS, Scripted, Untrained
from wayforward.methods.protocol import Method

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({name: RNG.permutation(np.arange(0, 1001)) / 100 for name in "abc"})


class Refined(Scripted):
    refine = Method.refine


def refined(model, cutoff, actions, **rules):
    explainer = fit(model, cutoff, TABLE, method=Refined(actions), **rules)
    return explainer.explain(row(a=0.0, b=0.0, c=0.0))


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
    assert (result.summary["queries"] < [300, 500, 300]).all()


def test_a_plan_is_reached_that_no_single_trade_leads_to():
    table = uniform_table("abc", 200)

    def model(frame):
        return 1.0 * ((frame["a"] >= 150) | ((frame["b"] >= 40) & (frame["a"] >= 40)))

    explainer = fit(model, 1, table, method=Refined([("a", 150)]), increments=dict.fromkeys("abc", 1))
    assert dict(actions_of(explainer.explain(row(a=0, b=0, c=0), effort="thorough"))) == {"a": 40, "b": 40}


@pytest.mark.parametrize("graph", [None, [("a", "c")]])
def test_a_rows_plan_and_queries_do_not_depend_on_its_neighbours(graph):
    table = uniform_table("abc", 100).assign(job=list("xyz") * 202)

    def model(frame):
        return frame["a"] * frame["b"] / 50 + 10 * np.sin(frame["c"] / 5) + 20 * (frame["job"] == "z")

    explainer = fit(model, 130, table, graph=graph, method=METHODS[0])
    together = explainer.explain(table[:5], effort="thorough")
    assert (together.summary["cost"] <= explainer.explain(table[:5]).summary["cost"] + 1e-9).all()
    for position in (0, 4):
        alone = explainer.explain(table.iloc[[position]], effort="thorough")
        pd.testing.assert_frame_equal(alone.summary, together.summary.iloc[[position]], rtol=1e-9)


def test_with_bare_labels_a_plan_is_found_that_shares_no_action_with_the_best():
    table = uniform_table("abcdef", 200)

    def model(frame):
        dear, cheap = (frame[list("abcd")] >= 150).all(axis=1), (frame[list("ef")] >= 120).all(axis=1)
        return 1.0 * (dear | cheap)

    method = Refined([(name, 150) for name in "abcd"])
    explainer = fit(model, 1, table, method=method, increments=dict.fromkeys("abcdef", 1))
    result = explainer.explain(row(**dict.fromkeys("abcdef", 0)), effort="thorough")
    assert dict(actions_of(result)) == {"e": 120, "f": 120}
