"""How much further each level of effort searches after a method's best guess."""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Ints, batches
from wayforward.search.climbing import climb
from wayforward.search.exploring import Exploration
from wayforward.search.knapsack import Breadth, pack
from wayforward.search.moves import Candidates, swaps, trades
from wayforward.search.profiles import Forecaster
from wayforward.search.proofs import exhaust
from wayforward.search.recombining import recombine
from wayforward.search.search import Search
from wayforward.search.second_try import second_try
from wayforward.search.variations import variations
from wayforward.world.state import Plans
from wayforward.world.world import World

Proposer = Callable[[Search, Ints, Ints], Plans]
EFFORTS = ("fast", "balanced", "thorough")

# With this few cheaper plans, trying them all takes no more queries than refining would.
_FEW_PLANS = 24
# Shrinking stops at the first dip of a bumpy model. Where few cheaper plans are left, all are tried.
_SHORT_PROOF = 200
LONGEST_PROOF = 2_000
_FORECAST_BREADTH = Breadth(bands=32, lanes=1, plans=8)
# Summed over rows. Packing holds every knot once for each band, which a whole chunk has no room for.
_KNOTS_AT_A_TIME = 250_000
# Below this share of its cost, a plan lies far enough from the last to have other profiles.
_NEW_GROUND = 0.9
# A forecast that is often wrong misses savings, so rows with few queries so far get blind moves too.
_TRUSTED_ERROR = 0.06
_FEW_QUERIES = 24
# The earliest draws are too much like the best guess to show another way.
_FIRST_DRAWS = range(8, 10)
_RESCUE_DRAWS = range(1, 27)
_FIRST_VARIATIONS = range(3)
_WHOLE = (1.0,)
_PARTS = (0.15, 0.5)
_SWAPPED_FEATURES = 6

_THOROUGH_RESCUE_DRAWS = range(27, 283)
_THOROUGH_ROUNDS = 10
_IDLE_ROUNDS = 3
_DRAWS_A_ROUND = 24
_VARIATIONS_A_ROUND = 128


def improve(
    search: Search, rows: Ints, propose: Proposer, effort: str, forecast: Forecaster | None = None
) -> None:
    """Find a first plan for the rows without one, then make every plan cheaper."""
    if effort == "fast":
        second_try(search, rows[search.solved(rows)])
        return
    exhaust(search, rows, _FEW_PLANS)
    _rescue(search, rows, propose, _RESCUE_DRAWS, points=8)
    left = _improvable(search, rows)
    if forecast is not None:
        left = _follow(search, left, forecast)
    _cheapen(search, left, propose)
    exhaust(search, _improvable(search, rows), _SHORT_PROOF)
    if effort == "thorough":
        _rescue(search, rows, propose, _THOROUGH_RESCUE_DRAWS, points=24)
        recombine(search, rows)
        _keep_looking(search, rows, propose)


def fast_budget(world: World) -> int:
    """The first look, a step for each actionable feature, and the final check."""
    return len(world.actionable) + 2


def _improvable(search: Search, rows: Ints) -> Ints:
    return rows[search.solved(rows) & ~search.exhausted[rows]]


def _unsolved(search: Search, rows: Ints) -> Ints:
    return rows[~search.solved(rows) & ~search.exhausted[rows]]


def _samples(search: Search, rows: Ints, propose: Proposer, draws: range) -> Candidates:
    each = rows.repeat(len(draws))
    return each, propose(search, each, np.tile(draws, len(rows)))


def _rescue(search: Search, rows: Ints, propose: Proposer, draws: range, *, points: int) -> None:
    """For rows that have no plan yet: more samples, then a proof if that is short, or else a climb."""
    if len(rows := _unsolved(search, rows)):
        search.attempt(*_samples(search, rows, propose, draws))
        exhaust(search, _unsolved(search, rows), LONGEST_PROOF)
        climb(search, rows, rounds=8, points=points)


def _follow(search: Search, rows: Ints, forecast: Forecaster) -> Ints:
    """Try the plans that the forecast expects most of, and return the rows that are worth more queries."""
    moved = rows
    for _ in range(forecast.rounds):
        if not len(moved):
            break
        cost, exploration = search.best.cost[moved], Exploration(search)
        parts = batches(moved, _KNOTS_AT_A_TIME // forecast.n_values)
        exploration.move(
            *(pack(search, forecast.profiles(search, some), _FORECAST_BREADTH) for some in parts)
        )
        exploration.settle(moved)
        moved = moved[search.best.cost[moved] < _NEW_GROUND * cost]
    return rows[(forecast.error > _TRUSTED_ERROR) & (search.cache.queries[rows] < _FEW_QUERIES)]


def _cheapen(search: Search, rows: Ints, propose: Proposer) -> None:
    """First other ways to a yes, then, once the slack is gone, other ways to share out the cost."""
    if not len(rows):
        return
    exploration = Exploration(search)
    exploration.move(
        _samples(search, rows, propose, _FIRST_DRAWS),
        trades(search, rows, _WHOLE),
        swaps(search, rows, _SWAPPED_FEATURES),
    )
    exploration.settle(rows)
    moved = exploration.move(trades(search, rows, _PARTS), variations(search, rows, _FIRST_VARIATIONS))
    exploration.settle(moved)


def _keep_looking(search: Search, rows: Ints, propose: Proposer) -> None:
    """Rounds of samples and variations, until a row's plan is proved the cheapest or stops improving."""
    idle = np.zeros(len(search.exhausted), dtype=np.int64)
    for turn in range(_THOROUGH_ROUNDS):
        exhaust(search, _improvable(search, rows), LONGEST_PROOF)
        if not len(rows := _improvable(search, rows[idle[rows] < _IDLE_ROUNDS])):
            return
        cost, exploration = search.best.cost[rows], Exploration(search)
        moved = exploration.move(
            _samples(search, rows, propose, _batch(_THOROUGH_RESCUE_DRAWS.stop, _DRAWS_A_ROUND, turn)),
            trades(search, rows, _WHOLE + _PARTS),
            variations(search, rows, _batch(_FIRST_VARIATIONS.stop, _VARIATIONS_A_ROUND, turn)),
        )
        exploration.settle(moved)
        idle[rows] = np.where(search.best.cost[rows] < cost, 0, idle[rows] + 1)


def _batch(start: int, size: int, turn: int) -> range:
    return range(start + turn * size, start + (turn + 1) * size)
