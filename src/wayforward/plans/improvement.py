"""How much further each level of effort searches after a method's best guess."""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Ints
from wayforward.plans.climbing import climb
from wayforward.plans.exhaustive import exhaust
from wayforward.plans.refinement import shrink, trade
from wayforward.plans.search import Search
from wayforward.plans.state import Plans

Proposer = Callable[[Ints, Ints], Plans]
EFFORTS = ("fast", "balanced")


def improve(search: Search, rows: Ints, propose: Proposer, effort: str) -> None:
    if effort == "fast":
        return
    exhaust(search, rows, 16)
    rows = rows[~search.exhausted[rows]]
    _sample(search, rows[~search.solved(rows)], propose, range(101, 117))
    exhaust(search, rows[~search.solved(rows)], 2000)
    climb(search, rows, rounds=8, points=8)
    rows = rows[search.solved(rows) & ~search.exhausted[rows]]
    shrink(search, rows)
    cost = search.best.cost[rows]
    _sample(search, rows, propose, range(1, 7))
    trade(search, rows, (1.0, 0.3))
    shrink(search, rows[search.best.cost[rows] < cost])


def _sample(search: Search, rows: Ints, propose: Proposer, draws: range) -> None:
    if len(rows):
        each = rows.repeat(len(draws))
        search.attempt(each, propose(each, np.tile(draws, len(rows))))
