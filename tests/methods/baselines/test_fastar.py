import numpy as np
import pandas as pd
import pytest
import torch

import wayforward as wf
from tests.support.building import Spy, actions_of, assert_same_results, end_of, fit, row, uniform_table
from tests.support.methods import Untrained
from wayforward.methods.baselines.fastar import Environments, FastAR, advantages

DOWN_A, UP_A, DOWN_B, UP_B = range(4)


class KeepsTask(Untrained):
    def fit(self, task):
        self.task_ = task


def quick(**settings):
    return FastAR(**{"training_steps": 16_000, "environments": 128, "step_size": 0.2, **settings})


def environment(start, table=None, **rules):
    """One episode from `start`, in steps of 1. The model wants a = 8, and scores it in tenths."""
    table = uniform_table("ab") if table is None else table
    table = pd.concat([start, table], ignore_index=True)
    task = fit(
        lambda x: x["a"] / 10, 0.8, table, method=KeepsTask(), **{"immutable": [], **rules}
    ).method_.task_
    environments = Environments(task, quick(environments=1, training_moves=3), np.random.default_rng(0))
    environments.walks.restart(np.array([0]), np.array([0]))
    return environments


def walk(environments, *moves):
    """The last move's reward, and where the walk ends."""
    rewards = [environments.step(np.array([move]))[0][0] for move in moves]
    return rewards[-1], environments.walks.values[0].tolist()


def test_advantages_match_a_worked_example_and_stop_at_the_end_of_an_episode():
    rewards, values, next_values = (np.tile(np.c_[x], 2) for x in ([1.0, 2, 3], [0.5, 1, 2], [1.0, 2, 4]))
    ended = np.array([[False, False], [False, True], [False, False]])
    # With a discount of 0.5 the errors are 1, 2 and 3, and each passes back 0.5 × 0.8 of its estimate.
    estimates = advantages(rewards, values, next_values, ended, 0.5, 0.8)
    np.testing.assert_allclose(estimates.T, [[2.28, 3.2, 3], [1.8, 2, 3]])


def test_a_yes_earns_100_less_a_tenth_of_the_distance_to_the_data():
    diagonal = pd.DataFrame({"a": range(11), "b": range(11)})
    reward, end = walk(environment(row(a=7, b=7), diagonal), UP_A)
    assert end == [8, 7]
    assert reward == pytest.approx(100 - 0.1 * 0.2)


@pytest.mark.parametrize(
    ("start", "move", "rules"),
    [
        (row(a=3, b=10), UP_B, {}),
        (row(a=3, b=5), DOWN_B, {"increase_only": ["b"]}),
        (row(a=5, b=5), UP_A, {"require": ["a <= b"]}),
        (row(a=3, b=np.nan), UP_B, {}),
    ],
)
def test_a_forbidden_move_costs_10_and_changes_nothing(start, move, rules):
    reward, end = walk(environment(start, **rules), move)
    assert reward == -10
    np.testing.assert_array_equal(end, start.iloc[0])


def test_implies_carries_the_other_feature_along():
    rules = {"implies": [wf.Implies(when=("a", "up"), then=("b", "up"), per_unit=2)]}
    environments = environment(row(a=1, b=3), **rules)
    assert walk(environments, UP_A, UP_A)[1] == [3, 7]
    assert walk(environments, UP_B)[1] == [3, 8]
    assert walk(environments, UP_A)[1] == [4, 9]
    assert walk(environments, UP_A) == (-10, [4, 9])


def test_a_long_episode_is_cut_off():
    environments, ended = environment(row(a=1, b=3)), []
    for _ in range(4):
        ended += environments.renew(environments.step(np.array([DOWN_A]))[1]).tolist()
    assert ended == [False, False, True, False]


def test_it_learns_the_one_move_that_helps():
    explainer = fit(lambda x: -x["b"], -2, method=quick())
    result = explainer.explain(pd.DataFrame({"a": [5, 1, 9], "b": [9, 6, 3], "c": [5, 8, 2]}))
    assert [actions_of(result, at) for at in range(3)] == [[("b", 2)]] * 3
    found = explainer.method_.learning_curve_["found"]
    assert found.iloc[-3:].sum() > 2 * found.iloc[:3].sum()


def test_a_move_that_a_request_forbids_gives_way_to_the_next_best():
    explainer = fit(lambda x: 2 * x["a"] + x["b"], 20, uniform_table("ab"), method=quick())
    result = explainer.explain(row(a=6, b=4), rules=wf.Rules(immutable=["a"]))
    assert end_of(result) == {"a": 6, "b": 8}


def test_a_mixed_table_with_gaps_repeats_row_by_row_and_leaves_global_state_alone():
    table = uniform_table("ab").astype(float).assign(job=["clerk", "nurse", "pilot"] * 22)
    table.loc[::5, "b"] = np.nan
    model = Spy(lambda x: x["a"] + 20 * (x["job"] == "pilot"))
    before = torch.get_rng_state(), np.random.get_bit_generator().state["state"]
    explainer = fit(model, 25, table, method=quick(training_steps=24_000))
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_bit_generator().state["state"], before[1])
    assert len(model.frames) < 24_000 / 128 + 20 + 12  # Twelve calls check that rows stand alone.
    people = pd.DataFrame({"a": [2.0, 7.0], "b": [np.nan, 4.0], "job": ["clerk", "nurse"]})
    model.take_rows()
    alone = explainer.explain(people.iloc[:1])
    assert model.take_rows()["b"].isna().all()
    together = explainer.explain(people)
    assert together.counterfactuals["job"].tolist() == ["pilot", "pilot"]
    assert actions_of(together) == actions_of(alone)


def test_the_same_seed_gives_the_same_policy():
    first, second = (fit(lambda x: x["a"] + x["b"], 14, method=quick(training_steps=3000)) for _ in range(2))
    pd.testing.assert_frame_equal(first.method_.learning_curve_, second.method_.learning_curve_)
    assert_same_results(first.explain(uniform_table()), second.explain(uniform_table()))
