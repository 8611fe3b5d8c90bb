"""How much further each level of effort searches after a method's best guess."""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Ints
from wayforward.plans.climbing import climb
from wayforward.plans.exhaustive import exhaust
from wayforward.plans.refinement import shrink, swap, trade
from wayforward.plans.search import Search
from wayforward.plans.state import Plans

Proposer = Callable[[Ints, Ints], Plans]
EFFORTS = ("fast", "balanced")

# With this few cheaper plans, trying them all takes no more queries than refining would.
_FEW_PLANS = 24
# Shrinking stops at the first dip of a bumpy model. Where few cheaper plans are left, all are tried.
_SHORT_PROOF = 200
LONGEST_PROOF = 2_000
_FIRST_DRAWS = range(1, 3)
_RESCUE_DRAWS = range(3, 27)
_TRADED_SHARES = (1.0, 0.3)
_SWAPPED_FEATURES = 6


def improve(search: Search, rows: Ints, propose: Proposer, effort: str) -> None:
    """Find a first plan for the rows without one, then make every plan cheaper."""
    if effort == "fast":
        return
    exhaust(search, rows, _FEW_PLANS)
    rows = rows[~search.exhausted[rows]]
    sample(search, rows, propose, _FIRST_DRAWS)
    rescue(search, rows, propose)
    rows = rows[search.solved(rows) & ~search.exhausted[rows]]
    trade(search, rows, _TRADED_SHARES)
    swap(search, rows, _SWAPPED_FEATURES)
    shrink(search, rows)
    exhaust(search, rows, _SHORT_PROOF)


def rescue(search: Search, rows: Ints, propose: Proposer) -> None:
    """For rows that have no plan yet: more samples, then a proof if that is short, or else a climb."""
    sample(search, rows[~search.solved(rows)], propose, _RESCUE_DRAWS)
    exhaust(search, rows[~search.solved(rows)], LONGEST_PROOF)
    climb(search, rows, rounds=8, points=8)


def sample(search: Search, rows: Ints, propose: Proposer, draws: range) -> None:
    if len(rows):
        each = rows.repeat(len(draws))
        search.attempt(each, propose(each, np.tile(draws, len(rows))))
