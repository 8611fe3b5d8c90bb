"""A second kind of lever, which nothing in the source knows of."""

import math
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import fit
from tests.support.methods import Exhaustive, Untrained
from wayforward.methods.protocol import Task
from wayforward.methods.search_only import SearchOnly
from wayforward.pipeline.explain import begin, solve
from wayforward.pipeline.request import Request
from wayforward.pipeline.statuses import summarise
from wayforward.tables.table import Table
from wayforward.world.levers import Levers
from wayforward.world.world import World

CASH, DEBT, ACCOUNT, PAY = range(4)
REPAY, OPEN = 4, 5
TOPS = {"cash": 6, "debt": 7, "account": 2, "pay": 3}
TABLE = pd.DataFrame(product(*(range(top + 1) for top in TOPS.values())), columns=list(TOPS))
ROWS = TABLE[TABLE["account"] == 0].sample(60, random_state=0)
SD = TABLE.std(ddof=0).to_numpy()


def score(cash, debt, account, pay):
    return pay - 2 * debt - account / 4 + 0 * cash


def model(frame):
    return score(*(frame[name] for name in TOPS))


def repay_cost(amount, cash):
    return amount**0.5 / 2 + amount**2 / (1 + cash)


class Banking(Levers):
    """Repaying sets two columns and costs a curve. It needs an account, which by itself only does harm."""

    increment, sd, low, high = np.ones(2), np.array([2.0, 0.5]), np.ones(2), np.array([4.0, 2.0])
    reads = np.array([[1, 1, 1, 0], [1, 0, 0, 0]], dtype=bool)
    writes = np.array([[1, 1, 0, 0], [1, 0, 1, 0]], dtype=bool)

    def options(self, state, at, which):
        cash, debt, account, _ = state.values[at].T
        return np.ones(len(at)), np.where(which == 0, np.min([cash, debt, 2 * account], axis=0), cash)

    def apply(self, state, at, which, values):
        state.values[at, CASH] -= values
        state.values[at, np.where(which == 0, DEBT, ACCOUNT)] += np.where(which == 0, -values, values)

    def spend(self, state, at, which, values):
        return np.where(which == 0, repay_cost(values, state.values[at, CASH]), 0.3 * values**3)


def cheapest(start):
    """Every amount of every lever in every order, by rules written out afresh."""

    def pulls(lever, cash, debt, account, pay):
        if lever == CASH:
            return [
                ((new, debt, account, pay), abs(new - cash) / SD[CASH]) for new in range(7) if new != cash
            ]
        if lever == PAY:
            return [((cash, debt, account, new), abs(new - pay) / SD[PAY]) for new in range(4) if new != pay]
        if lever == OPEN:
            return [((cash - n, debt, account + n, pay), 0.3 * n**3) for n in range(1, min(2, cash) + 1)]
        amounts = range(1, min(cash, debt, 2 * account) + 1)
        return [((cash - n, debt - n, account, pay), repay_cost(n, cash)) for n in amounts]

    best = math.inf
    for order in permutations([CASH, PAY, REPAY, OPEN]):
        states = [(tuple(start), 0.0)]
        for lever in (*order, None):
            best = min([best, *(cost for row, cost in states if score(*row) >= -2)])
            if lever is not None:
                states = [(end, cost + more) for row, cost in states for end, more in pulls(lever, *row)]
    return best


@pytest.fixture(scope="module")
def least():
    return np.array([cheapest(row) for row in ROWS.to_numpy()])


@pytest.fixture(scope="module")
def fitted():
    return fit(model, -2, TABLE, method=Untrained(), actionable=["cash", "pay"])._fitted


@pytest.fixture(scope="module")
def world(fitted):
    return World(fitted.world.limits, {}, kinds=[Banking()])


def explained(method, world, fitted, effort):
    table = Table(world.schema, TABLE)
    scores = begin(world, fitted.target_model, table, seed=0)[0].before
    method.fit(Task(world, fitted.target_model, table, scores, 0, lambda share: None))
    outcome = solve(method, world, fitted.target_model, Table(world.schema, ROWS), Request(effort=effort), 0)
    return outcome, summarise(
        outcome, *(np.zeros(len(one.accepted)) for one in (outcome.found, outcome.closest))
    )[0]


@pytest.mark.parametrize(
    "method", [Exhaustive(), Untrained(), SearchOnly(), wf.CIAR(max_updates=12, hidden=16)], ids=type
)
def test_thorough_equals_brute_force_over_all_orders(method, world, fitted, least):
    outcome, summary = explained(method, world, fitted, "thorough")
    assert summary["cost"].fillna(math.inf).tolist() == pytest.approx(least.tolist())
    assert (summary["status"] == "impossible").tolist() == np.isinf(least).tolist()
    assert min((least == 0).sum(), np.isinf(least).sum()) > 3
    orders = {tuple(levers[levers >= 0]) for levers in outcome.found.replay.plans.levers}
    assert any(order.index(OPEN) < order.index(REPAY) for order in orders if REPAY in order)
    assert any(order.index(CASH) < order.index(REPAY) for order in orders if {CASH, REPAY} <= set(order))


def test_edits_find_an_action_that_only_opens_another(world, fitted, least, monkeypatch):
    monkeypatch.setattr("wayforward.search.loop.exhaust", lambda *_: None)
    _, summary = explained(Untrained(), world, fitted, "balanced")
    needs_both = np.isfinite(least) & (model(ROWS.assign(pay=3)) < -2)
    assert (summary["status"][needs_both] == "found").mean() > 0.5


def test_only_levers_that_share_no_column_commute(world):
    levers = [CASH, PAY, REPAY, OPEN]
    clashes = {(one, other) for one, other in product(levers, levers) if not world.commute[one, other]}
    assert clashes == set(permutations([CASH, REPAY, OPEN], 2))
