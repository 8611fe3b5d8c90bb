"""What must not sway the search: the last digits of a cell, the width of a table, and its batches."""

import tracemalloc

import numpy as np
import pandas as pd

import wayforward as wf
from tests.support.building import Spy, fit


def test_rounding_a_ratio_as_json_does_changes_no_plan():
    table = pd.DataFrame(np.random.default_rng(0).integers(1, 1000, (200, 4)), columns=list("abcd"))
    table["ratio"] = table["a"] / table["d"]

    def model(rows):
        return (rows[list("abc")] // 70 * [3, 2, 1]).sum(axis=1) + rows["b"] // 300 * (rows["c"] // 200)

    rules = {"actionable": list("abc"), "derived": {"ratio": "a / d"}}
    explainer = fit(model, 60, table, method="search", **rules)
    exact, rounded = (explainer.explain(rows).counterfactuals for rows in (table, table.round(10)))
    assert len(exact) > 100
    pd.testing.assert_frame_equal(exact[list("abc")], rounded[list("abc")])


def test_rows_of_a_wide_table_are_searched_in_little_memory():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (100, 150))).add_prefix("x")
    explainer = fit(lambda rows: rows["x149"], wf.AtLeast(50), table, method="search", max_actions=2)
    tracemalloc.start()
    try:
        result = explainer.explain(table[:12])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not result.found.any()
    assert [advice.closest.score for advice in result if advice.closest] == [19] * sum(
        table["x149"][:12] < 19
    )
    assert peak < 50 * 2**20


def test_rows_searched_in_batches_get_the_same_plans_and_queries(monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 300, (100, 3)), columns=list("abc"))
    spy = Spy(lambda rows: rows["a"] * rows["b"] // 100 + rows["c"])
    explainer = fit(spy, 700, table, method="search")

    def explained():
        spy.take_rows()
        return explainer.explain(table[:12]).summary, max(len(frame) for frame in spy.frames)

    whole, most_at_once = explained()
    monkeypatch.setattr("wayforward.search.loop._CELLS_AT_A_TIME", 1_000)
    in_parts, most_in_parts = explained()
    pd.testing.assert_frame_equal(in_parts, whole)
    assert most_in_parts < most_at_once / 2
