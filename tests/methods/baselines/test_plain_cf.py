"""Plain-CF and Plain-CF_K, through the explainer."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial import KDTree

import wayforward as wf
from tests.support.building import assert_same_results, fit, statuses
from wayforward.methods.baselines.plain_cf import PlainCF, PlainCFK

WEIGHTS = np.array([3.0, 0.1])
CUTOFF = 4.0


def linear_module():
    with torch.random.fork_rng(devices=[]):
        module = torch.nn.Linear(2, 1, bias=False)
    module.weight.data = torch.tensor(WEIGHTS[None], dtype=torch.float32)
    return module


def linear_function(frame):
    return frame.to_numpy() @ WEIGHTS


def rejected(table, count=20):
    return table[linear_function(table) < CUTOFF - 1][:count]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(0, [1, 10], (1000, 2)), columns=["a", "b"])


@pytest.mark.parametrize(("model", "tolerance"), [(linear_module(), 0.05), (linear_function, 0.3)])
def test_it_finds_the_nearest_point_of_a_linear_model(table, model, tolerance):
    rows, sd = rejected(table), table.std(ddof=0).to_numpy()
    result = fit(model, CUTOFF, table, method=PlainCF(margin=0.01)).explain(rows)
    slope = WEIGHTS * sd
    nearest = np.outer(CUTOFF - linear_function(rows), slope / (slope @ slope))
    assert result.found.all()
    np.testing.assert_allclose((result.counterfactuals - rows) / sd, nearest, atol=tolerance)


def test_neighbours_keep_it_nearer_the_data():
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    table = pd.DataFrame({"a": a, "b": 10 * a + rng.normal(size=1000)})
    rows, tree = rejected(table), KDTree(table / table.std())
    gaps = []
    for method in (PlainCF(steps=100), PlainCFK(steps=100)):
        result = fit(linear_module(), CUTOFF, table, method=method).explain(rows)
        assert result.found.all()
        gaps.append(tree.query(result.counterfactuals / table.std())[0].mean())
    assert gaps[1] < 0.1 < 0.3 < gaps[0]


def test_neighbours_must_exist(table):
    with pytest.raises(wf.WayforwardError, match="the model accepts none"):
        fit(linear_module(), 100, table, method=PlainCFK())


def worth(frame):
    return frame["income"].fillna(40) + frame["age"] / 2 + 40 * (frame["job"] == "pilot")


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 60, 400),
            "income": np.where(rng.random(400) < 0.2, np.nan, rng.normal(50, 10, 400)),
            "job": rng.choice(["clerk", "nurse", "pilot"], 400),
        }
    )


@pytest.fixture(scope="module")
def mixed(people):
    return fit(worth, 85, people, method=PlainCFK(steps=60), immutable=["age"])


def test_a_level_changes_where_the_numbers_are_frozen(mixed):
    rows = pd.DataFrame({"age": [30, 75], "income": np.nan, "job": ["clerk", "nurse"]})
    pd.testing.assert_frame_equal(mixed.explain(rows).counterfactuals, rows.assign(job="pilot"))


def test_it_keeps_to_the_bounds_of_one_request(mixed):
    rows = pd.DataFrame({"age": [50, 20], "income": 50.0, "job": "clerk"})
    result = mixed.explain(rows, rules=wf.Rules(immutable=["job"], max_change={"income": 20}))
    assert statuses(result) == ["found", "not_found"]
    assert 60 <= result.counterfactuals["income"].item() <= 70


def test_a_row_does_not_depend_on_its_neighbours(mixed, people):
    rows = people[worth(people) < 85]
    together = mixed.explain(rows)
    assert together.found.mean() > 0.95
    for some in (rows[-1:], rows[:7][::-1]):
        alone = mixed.explain(some).counterfactuals
        pd.testing.assert_frame_equal(alone, together.counterfactuals.loc[some.index], check_exact=True)


def test_it_repeats_and_leaves_the_global_generator_alone(table):
    state = torch.get_rng_state()
    first, second = (
        fit(linear_module(), CUTOFF, table, method=PlainCFK(steps=50)).explain(rejected(table))
        for _ in range(2)
    )
    assert_same_results(first, second)
    assert torch.equal(state, torch.get_rng_state())
