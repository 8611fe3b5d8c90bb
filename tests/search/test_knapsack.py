from itertools import product

import numpy as np
import pytest

from tests.support.building import fit, row, uniform_table
from tests.support.methods import Untrained, encoded
from wayforward.pipeline.explain import begin
from wayforward.search.knapsack import measure, pack
from wayforward.tables.table import Table

TABLE = uniform_table("abc", 11).assign(job=list("xyz") * 24)
ROWS = np.arange(1)
DEAR = [("a", 11), ("b", 11), ("c", 11)]


def searching(model, target, plan, **rules):
    """A search from the lowest row, whose best plan so far is `plan`."""
    fitted = fit(model, target, TABLE, method=Untrained(), **rules)._fitted
    table = Table(fitted.world.schema, row(a=0, b=0, c=0, job="x"))
    search, _ = begin(fitted.world, fitted.target_model, table, seed=0)
    search.attempt(ROWS, encoded(table.schema, plan))
    return search


def measured(search):
    """Around the best plan, with probes enough for every value."""
    favoured = np.zeros((1, len(TABLE.columns)), dtype=bool)
    return measure(search, ROWS, search.best_or_closest(ROWS), probes=128, turn=0, favoured=favoured)


def additive(seed):
    """A model with a worth for each value of each number, and those worths."""
    worth = np.random.default_rng(seed).integers(0, 10, (3, 12))
    worth[:, 0], worth[:, -1] = 0, 9

    def model(frame):
        return 1.0 * sum(worth[at][frame[name].to_numpy(int)] for at, name in enumerate("abc"))

    return model, worth


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("most", [2, 3])
def test_one_measurement_gives_the_cheapest_plan_for_an_additive_model(seed, most):
    model, worth = additive(seed)
    search = searching(model, 17, DEAR[:most], max_actions=most)
    profiles = measured(search)
    search.attempt(*pack(search, profiles, plans=64))
    least = min(
        sum(end)
        for end in product(range(12), repeat=3)
        if worth[range(3), end].sum() >= 17 and np.count_nonzero(end) <= most
    )
    assert search.best.cost[0] == pytest.approx(least / TABLE["a"].std(ddof=0))


def test_each_action_is_measured_against_none():
    search = searching(lambda frame: 2.0 * frame["a"] + 5 * (frame["job"] == "z"), 20, DEAR[:1])
    profiles = measured(search)
    scale = search.cache.target_model.calibration.scale
    gains = dict(zip(zip(profiles.levers, profiles.values, strict=True), profiles.gain * scale, strict=True))
    assert [gains[0, 3], gains[1, 3], gains[3, 1], gains[3, 2]] == pytest.approx([6, 0, 0, 5])
    assert profiles.floor * scale == pytest.approx([-20])


def test_every_plan_is_cheaper_than_the_best_so_far_and_they_differ():
    search = searching(additive(0)[0], 17, DEAR)
    profiles = measured(search)
    rows, plans = pack(search, profiles, plans=10, lanes=3)
    state = search.world.play(search.row_bounds, rows, plans)
    assert len(np.unique(state.values, axis=0)) == 10
    assert (state.cost < search.best.cost[0]).all()


def test_a_row_without_a_plan_gets_the_greatest_margin_first():
    search = searching(lambda frame: 1.0 * frame["a"] - (frame["b"] - 4) ** 2, 100, [])
    rows, plans = pack(search, measured(search), plans=1)
    assert search.world.play(search.row_bounds, rows, plans).values.tolist() == [[11, 4, 0, 0]]


def test_a_flat_model_gives_no_candidates():
    search = searching(lambda frame: 0.0 * frame["a"], 1, [])
    rows, plans = pack(search, measured(search), plans=4)
    assert (len(rows), len(plans)) == (0, 0)
