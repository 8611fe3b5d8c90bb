"""CF-VAE and EB-VAE, through the explainer."""

import numpy as np
import pandas as pd
import pytest
import torch

import wayforward as wf
from tests.support.building import assert_same_results, fit
from wayforward.methods.baselines.vae import CFVAE, EBVAE, Feasibility
from wayforward.rules.kinds import bind
from wayforward.tables.inference import infer_schema

QUICK = {"updates": 200, "batch_size": 64, "samples": 4}
A_NEEDS_B = wf.Implies(when=("a", "up"), then=("b", "up"))


class FirstColumn(torch.nn.Module):
    def forward(self, rows):
        return rows[:, 0]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=["a", "b", "c"])


@pytest.fixture(scope="module")
def rows(table):
    return table[table["a"] < 0.5][:200]


@pytest.fixture(scope="module")
def plain(table, rows):
    return fit(FirstColumn(), 0.5, table, method=CFVAE(**QUICK)).explain(rows)


def test_it_crosses_and_keeps_something_of_each_row(plain, rows):
    ends = plain.counterfactuals
    assert plain.found.all()
    assert 0.5 <= ends["a"].min() <= ends["a"].mean() < 1.5
    assert ends["b"].corr(rows["b"]) > 0.5


@pytest.mark.parametrize(("setting", "sign"), [("same_way", 1), ("opposite_ways", -1)])
def test_examples_teach_the_stated_relation(table, rows, plain, setting, sign):
    method = EBVAE(**QUICK, tuning_updates=100, **{setting: [("a", "b")]})
    taught = fit(FirstColumn(), 0.5, table, method=method).explain(rows)
    before, after = ((sign * (one.counterfactuals - rows)["b"] > 0).mean() for one in (plain, taught))
    assert taught.found.mean() > 0.95
    assert after > before + 0.15


@pytest.mark.parametrize(
    ("same_way", "opposite_ways", "labels"),
    [
        ([("a", "b")], [], [True, False, False, True, True]),
        ([], [("a", "b")], [False, True, False, False, True]),
        ([], [], [True, False, False, True, True]),
        ([("a", "b")], [("b", "c")], [False, False, False, True, True]),
    ],
)
def test_labels_follow_the_pairs_or_else_implies(table, same_way, opposite_ways, labels):
    rules = wf.Rules(implies=[A_NEEDS_B])
    rule = Feasibility.stated(same_way, opposite_ways, bind(rules, infer_schema(table, rules, "pandas")))
    ends = np.array([[1, 1, 1], [1, -1, 0], [1, 0, 0], [-1, -1, 1], [0, 0, 0]], dtype=float)
    assert rule.holds(np.zeros_like(ends), ends).tolist() == labels


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "none was stated"),
        ({"same_way": [("a", "d")]}, "'d', which is not a column"),
        ({"same_way": [("a", "job")]}, "'job', which has no order"),
        ({"same_way": ("a", "b")}, "same_way is a list of pairs"),
        ({"opposite_ways": [("a", "a")]}, "pairs of different features"),
        ({"dropout": 1.0}, "below 1"),
        ({"batch_size": 1}, "at least 2"),
        ({"labelled_share": 10}, "up to 1"),
    ],
)
def test_mistakes_in_the_settings_are_named(table, settings, message):
    with pytest.raises(wf.WayforwardError, match=message):
        fit(lambda frame: frame["a"], 0.5, table.assign(job=["x", "y"] * 500), method=EBVAE(**settings))


def test_mixed_rows_keep_their_frozen_cells_whatever_their_neighbours():
    def worth(frame):
        return frame["income"].fillna(40) + frame["age"] / 2 + 40 * (frame["job"] == "pilot")

    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "age": rng.integers(20, 60, 400),
            "income": np.where(rng.random(400) < 0.2, np.nan, rng.normal(50, 10, 400)),
            "job": rng.choice(["clerk", "nurse", "pilot"], 400),
        }
    )
    explainer = fit(worth, 85, people, method=CFVAE(**QUICK), immutable=["age"])
    rows = pd.DataFrame({"age": [30, 75], "income": np.nan, "job": ["clerk", "nurse"]}, index=[-2, -1])
    crowd = pd.concat([people[worth(people) < 85], rows])
    together = explainer.explain(crowd)
    assert together.found.mean() > 0.95
    pd.testing.assert_frame_equal(together.counterfactuals[-2:], rows.assign(job="pilot"))
    pd.testing.assert_frame_equal(explainer.explain(crowd[:1]).counterfactuals, together.counterfactuals[:1])


def test_it_repeats_and_leaves_the_global_generator_alone(table, rows):
    state, method = torch.get_rng_state(), EBVAE(updates=20, tuning_updates=10)
    first, second = (
        fit(FirstColumn(), 0.5, table, method=method, implies=[A_NEEDS_B]).explain(rows) for _ in range(2)
    )
    assert first.found.any()
    assert_same_results(first, second)
    assert torch.equal(state, torch.get_rng_state())
