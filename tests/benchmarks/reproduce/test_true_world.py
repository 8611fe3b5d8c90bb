import numpy as np
import pandas as pd
import pytest

from benchmarks.reproduce import problems, true_world
from benchmarks.reproduce.ciar_figures import true_band


def actions(*steps):
    table = pd.DataFrame(steps, columns=["row", "step", "feature", "after", "after_level"])
    return table.assign(plan=0, kind="action").astype({"after": float})


@pytest.fixture(scope="module")
def toy():
    return problems.load("toy", 0, 400)


@pytest.fixture
def origin(toy):
    return pd.DataFrame(0.0, index=[7, 3], columns=toy.train.columns)


@pytest.mark.parametrize(("name", "sds"), [("toy", [0.5, 0.5, 0.5]), ("nonlinear", [0.25, 1, 1])])
def test_the_equations_leave_only_the_generators_noise(name, sds):
    X = problems.source(name).task.X
    noise = pd.DataFrame({child: X[child] - mean(X) for child, mean in true_world.MEANS[name].items()})
    assert np.sqrt((noise**2).mean()).tolist() == pytest.approx(sds, rel=0.015)


def test_effects_reach_grandchildren_for_free(toy, origin):
    ends, costs = true_world.play(toy, origin, actions((0, 0, "X1", 1, None)))
    assert ends.to_numpy() == pytest.approx(np.array([[1, 0, 2, -4, np.sin(2)], [0] * 5]))
    assert costs == pytest.approx([1 / toy.train["X1"].std(), 0])


def test_a_joint_change_goes_causes_first_and_pays_to_undo_effects(toy, origin):
    ends, costs = true_world.play(toy, origin, actions((1, 0, "X4", 1, None), (1, 0, "X3", 1, None)))
    assert ends.loc[3, ["X3", "X4"]].tolist() == [1, 1]
    assert costs[1] == pytest.approx(1 / toy.train["X3"].std() + 3 / toy.train["X4"].std())


def test_a_feature_that_was_set_still_follows_its_parent(toy, origin):
    ends, _ = true_world.play(toy, origin, actions((1, 0, "X4", 1, None), (1, 1, "X3", 1, None)))
    assert ends.loc[3, ["X3", "X4"]].tolist() == [1, -1]


def test_a_changed_level_costs_one():
    problem = problems.load("synthetic", 0, 400)
    rows = problem.test[problem.test["X4"] != 2].head(1)
    x0 = rows["X0"].iloc[0] + 2 * problem.train["X0"].std()
    ends, costs = true_world.play(problem, rows, actions((0, 0, "X4", None, "2"), (0, 1, "X0", x0, None)))
    assert (ends["X4"].iloc[0], ends["X0"].iloc[0], costs[0]) == pytest.approx((2, x0, 3))


def test_no_action_changes_nothing(toy, origin):
    ends, costs = true_world.play(toy, origin, actions())
    assert ends.equals(origin)
    assert not costs.any()


def test_the_true_band_is_that_of_the_two_modes():
    low, high = true_band(np.array([1.0]))
    mean, sd = (1 - 3) ** 2 + 1 + 2 + 0.25, (1 + 0.25 + 3.25**2) ** 0.5
    assert (low[0], high[0]) == pytest.approx((mean - 2.5 * sd, mean + 2.5 * sd))
