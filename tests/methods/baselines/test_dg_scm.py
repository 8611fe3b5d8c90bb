import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import SD, Spy, actions_of, end_of, fit, linear, row, statuses, uniform_table
from wayforward.methods.baselines.dg_scm import DGSCM, proximity


def mixed_table():
    table = uniform_table("ab").astype(float).assign(job=["clerk", "nurse", "pilot"] * 22)
    table.loc[::5, "b"] = np.nan
    return table


def test_it_finds_the_nearest_sparse_answer():
    explainer = fit(lambda x: 3 * x["a"] + x["b"], 23, method=DGSCM())
    assert actions_of(explainer.explain(row(a=2, b=2, c=5))) == [("a", 7)]


def test_a_child_is_measured_from_its_parents_and_without_them_from_its_start():
    world = fit(lambda x: x["a"], 5, graph=linear(b={"a": 1}), method=DGSCM())._fitted.world
    origin = np.array([[2, 2, 5], [2, 2, 5], [np.nan, 2, 5]])
    values = np.array([[6, 6, 5], [6, 3, 4], [np.nan, 7, 5]])
    np.testing.assert_allclose(proximity(world, origin, values, 2.0) * 3 * SD, [4, 4 + 2 * 3 + 1, 5])


def test_a_categorical_child_is_measured_by_how_unlikely_its_level_is():
    table = pd.DataFrame({"a": ["x"] * 500 + ["y"] * 500, "b": (["p"] * 400 + ["q"] * 100) + ["q"] * 500})
    world = fit(lambda x: 1.0 * (x["b"] == "q"), 1, table, graph=[("a", "b")], method=DGSCM())._fitted.world
    distances = proximity(world, np.zeros((2, 2)), np.array([[0.0, 0], [0, 1]]), 1.0)
    np.testing.assert_allclose(2 * distances, [0.2, 0.8], atol=0.03)


@pytest.mark.parametrize(("graph", "b"), [(None, 1), (linear(b={"a": 1}), 8)])
def test_causal_proximity_takes_a_child_along_with_its_parent(graph, b):
    explainer = fit(lambda x: x["a"], 8, graph=graph, method=DGSCM())
    assert end_of(explainer.explain(row(a=1, b=1, c=5))) == {"a": 8, "b": b, "c": 5}


def test_an_indirect_feature_is_reached_through_its_cause():
    explainer = fit(lambda x: x["b"], 8, graph=linear(b={"a": 1}), method=DGSCM(), indirect=["b"])
    assert actions_of(explainer.explain(row(a=1, b=3, c=5))) == [("a", 6)]


def test_it_keeps_the_rules():
    implies = [wf.Implies(when=("a", "up"), then=("b", "up"), per_unit=2)]
    explainer = fit(lambda x: x["a"] + 5 * x["c"], 15, method=DGSCM(), immutable=["c"], implies=implies)
    assert end_of(explainer.explain(row(a=2, b=1, c=2))) == {"a": 5, "b": 7, "c": 2}
    assert statuses(explainer.explain(row(a=2, b=8, c=2))) == ["not_found"]


def test_it_needs_no_accepted_training_row():
    table = pd.DataFrame({"a": range(11), "b": range(10, -1, -1)})
    explainer = fit(lambda x: x[["a", "b"]].min(axis=1), 8, table, method=DGSCM())
    assert end_of(explainer.explain(row(a=5, b=5))) == {"a": 8, "b": 8}


def test_a_category_changes_and_a_missing_cell_does_not():
    model = Spy(lambda x: x["a"] + x["b"].fillna(0) + 20 * (x["job"] == "nurse"))
    explainer = fit(model, 25, mixed_table(), graph=[("a", "b")], method=DGSCM())
    model.take_rows()
    assert dict(actions_of(explainer.explain(row(a=2.0, b=np.nan, job="clerk")))) == {"a": 5, "job": "nurse"}
    assert model.take_rows()["b"].isna().all()


def test_rows_share_model_calls_but_not_randomness():
    table = mixed_table().assign(c=np.random.default_rng(0).normal(size=66))
    model = Spy(lambda x: x["a"] + 3 * x["c"])
    explainer = fit(model, 9, table, method=DGSCM(generations=4))
    before = np.random.get_bit_generator().state["state"]
    model.take_rows()
    together = explainer.explain(table)
    assert len(model.frames) <= 10
    assert together.found.sum() > 40
    some = explainer.explain(table.iloc[::-7])
    pd.testing.assert_frame_equal(some.summary, together.summary.iloc[::-7])
    np.testing.assert_equal(np.random.get_bit_generator().state["state"], before)
