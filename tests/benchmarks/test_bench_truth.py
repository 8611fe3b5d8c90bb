from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.bench.linear import LinearWorld
from benchmarks.bench.peers.problem import Problem
from benchmarks.bench.thresholds import Thresholds
from benchmarks.checker import Terms, check

EQUATIONS = {"effect": {"intercept": 0.0, "coefficients": {"cause": 0.5}, "sd": 0.2}}
# Both standard deviations are 4, so both increments are 0.01.
SQUARE = pd.DataFrame(product([-4.0, 4.0], repeat=2), columns=["cause", "effect"])


def linear_world(weights, bias, wanted="yes"):
    model = LogisticRegression().fit(SQUARE, ["no", "no", "yes", "yes"])
    model.coef_, model.intercept_ = np.array([weights], dtype=float), np.array([bias], dtype=float)
    problem = Problem(model, Terms(wanted, list(SQUARE), []), SQUARE, None, SQUARE)
    return LinearWorld(problem, EQUATIONS)


def row(cause, effect):
    return pd.Series({"cause": float(cause), "effect": float(effect)})


@pytest.mark.parametrize(
    ("start", "weights", "bias", "moved"),
    [
        ((0, 0), (0, 1), -0.3, 0.3),
        ((0, 0), (0, 1), -1, 0.5 + 1),  # The band ends at 0.5, and the cause does the rest.
        ((0, 0.8), (0, 1), -1, 0.4),  # Already beyond its band.
        ((0, 0), (1, 1), -3, 2),  # The cause counts one and a half times.
        ((0, 0), (0, 1), -2.6, np.inf),  # The cause's range ends at 4.
    ],
)
def test_the_linear_program_solves_cases_worked_by_hand(start, weights, bias, moved):
    assert linear_world(weights, bias).least_cost(row(*start)) == pytest.approx(moved / 4)


def test_the_target_may_be_the_first_class():
    assert linear_world((0, 1), 0.3, wanted="no").least_cost(row(0, 0)) == pytest.approx(0.3 / 4)


def test_no_replayed_plan_beats_the_linear_program_and_one_matches_it():
    world, start = linear_world((0, 1), -1), row(0, 0)
    values = np.arange(-4, 17) / 4
    plans = [
        order for pair in product(values, values) for order in permutations(zip(SQUARE, pair, strict=True))
    ]
    costs = [cost for end, cost in (world.replay(start, plan) for plan in plans) if end[1] >= 1]
    assert np.nanmin(costs) == pytest.approx(world.least_cost(start))


@pytest.mark.parametrize(
    ("start", "actions", "end", "moved"),
    [
        ((0, 0), [("cause", 2), ("effect", 1.25)], (2, 1.25), 2.25),
        ((0, 0), [("effect", 0.25), ("cause", 2)], (2, 1.25), 2.25),
        ((0, 3.5), [("cause", 2), ("effect", 3)], (2, 3), 3),  # The effect stops at 4.
    ],
)
def test_a_replay_charges_from_the_value_just_before(start, actions, end, moved):
    values, cost = linear_world((0, 1), 0).replay(row(*start), actions)
    assert [*values, cost] == pytest.approx([*end, moved / 4])


@pytest.mark.parametrize(
    "actions", [[("effect", 0.51)], [("cause", 4.01)], [("cause", 0.005)], [("cause", 1), ("cause", 2)]]
)
def test_a_replay_refuses_an_action_outside_its_band_range_or_grid_or_made_twice(actions):
    assert np.isnan(linear_world((0, 1), 0).replay(row(0, 0), actions)[1])


def test_stopping_at_thresholds_finds_the_optimum_over_all_whole_numbers():
    random = np.random.default_rng(0)
    train = pd.DataFrame(random.integers(-10, 30, (600, 3)), columns=["age", "paid", "owed"])
    labels = np.where(
        train["paid"] - train["owed"] + train["age"] + random.normal(0, 6, 600) > 30, "yes", "no"
    )
    trees = LGBMClassifier(n_estimators=15, max_bin=12, verbose=-1, n_jobs=1, random_state=0)
    model = make_pipeline(make_column_transformer(("passthrough", list(train))), trees).fit(train, labels)
    terms = Terms("yes", list(train), [], ["age"], rising=["paid"], falling=["owed"], floors={"owed": 0})
    rows = train[model.predict(train) == "no"].head(15)

    ends = pd.DataFrame(product(range(-10, 30), repeat=2), columns=["paid", "owed"])
    plans = rows[["age"]].reset_index().merge(ends, how="cross").set_index("index")
    verdict = check(rows, plans, model, train, terms)
    naive = verdict.cost.mask(verdict.faults.any(axis=1), np.inf).groupby(level=0).min()

    thresholds = Thresholds(Problem(model, terms, train, labels, rows))
    assert 3 < np.isfinite(naive).sum() < len(rows)
    assert [thresholds.least_cost(one) for _, one in rows.iterrows()] == pytest.approx(list(naive))
