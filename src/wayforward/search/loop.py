"""The search after a method's best guess: test candidates, shrink the best, and prove where that is short."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.search.edits import edits
from wayforward.search.knapsack import Forecaster, measure, pack
from wayforward.search.proofs import exhaust
from wayforward.search.repair import play_within_rules
from wayforward.search.search import TIE, Candidates, Search, least
from wayforward.search.shrinking import scan, second_try, shrink
from wayforward.world.state import Plans, State
from wayforward.world.world import World

Proposer = Callable[[Search, Ints, Ints], Plans]


@dataclass(frozen=True)
class Budget:
    """What one row may have in each round, and for how long."""

    draws: int
    """Of the method's proposals."""
    probes: int
    plans: int
    lanes: int
    """The knapsack's: queries to measure gains with, the plans that it gives, and how much they differ."""
    edits: int
    proof: int
    """Where no more cheaper plans than this are left, all are tried."""
    cuts: int
    rounds: int
    patience: int
    """A row is done after this many rounds in a row that gain nothing."""


BALANCED = Budget(draws=2, probes=96, plans=16, lanes=1, edits=24, proof=200, cuts=10, rounds=5, patience=1)
THOROUGH = Budget(
    draws=24, probes=128, plans=96, lanes=7, edits=128, proof=2_000, cuts=40, rounds=12, patience=3
)
EFFORTS = ("fast", "balanced", "thorough")

# With this few cheaper plans, trying them all takes no more queries than a round would.
_FEW_PLANS = 24
_FORECAST_PLANS = 8
_TRUSTED_ERROR = 0.06
_LEAST_SAVING = 0.005
# Summed over rows. A model may expand each cell into many, as one-hot encoding does.
_CELLS_AT_A_TIME = 500_000
_KNOTS_AT_A_TIME = 250_000
# How far a plan's spare margin is trusted to turn into a saving: 1 would take the model for linear.
_TRUST = 0.7
_FAR = True
_RESCUE = 26


def improve(
    search: Search, rows: Ints, propose: Proposer, effort: str, forecast: Forecaster | None = None
) -> None:
    """Find a first plan for the rows without one, and make every plan cheaper."""
    if effort == "fast":
        second_try(search, rows[search.solved(rows)])
        return
    exhaust(search, rows, _FEW_PLANS)
    left = rows = rows[~search.exhausted[rows]]
    if forecast is not None and len(solved := rows[search.solved(rows)]):
        left = rows[~search.solved(rows) | (forecast.error > _TRUSTED_ERROR)]
        parts = batches(solved, _KNOTS_AT_A_TIME // forecast.n_values)
        packed = [pack(search, forecast.profiles(search, some), plans=_FORECAST_PLANS) for some in parts]
        _settle(search, solved, _test(search, packed)[2])
    run(search, left, propose, BALANCED)
    _finish(search, rows, BALANCED)
    if effort == "thorough":
        run(search, rows, propose, THOROUGH, first_turn=BALANCED.rounds)
        _finish(search, rows, THOROUGH)


def first_plans(search: Search, rows: Ints) -> None:
    run(search, rows, lambda _, some, __: Plans.empty(len(some)), BALANCED)


def _finish(search, rows, budget):
    exhaust(search, rows[search.solved(rows)], budget.proof)
    scan(search, rows[search.solved(rows) & ~search.exhausted[rows]], budget.cuts)


def fast_budget(world: World) -> int:
    """The first look, a step for each lever, and the final check."""
    return len(world.actionable) + 2


def run(search: Search, rows: Ints, propose: Proposer, budget: Budget, *, first_turn: int = 0) -> None:
    """Rounds around each row's best plan or, after one that gains nothing, around a far-off near miss."""
    rows = rows[~search.exhausted[rows]]
    shrink(search, rows[search.solved(rows)])
    anchors, idle = search.best_or_closest(rows), np.zeros(len(rows), dtype=np.int64)
    cells = len(search.world.sd) * (budget.probes + budget.plans + budget.edits + budget.draws)
    for turn in range(first_turn, first_turn + budget.rounds):
        if not len(rows):
            return
        cost, margin, misses, cheapest = search.best.cost[rows], search.closest.margin[rows], [], []
        for at in batches(np.arange(len(rows)), _CELLS_AT_A_TIME // cells):
            some, own = rows[at], anchors.take(at)
            tried, margins, cheap = _test(search, _candidates(search, some, own, propose, budget, turn))
            cheapest.append(cheap)
            misses.append(_near_misses(search, some, own, tried, margins))
        _settle(search, rows[search.best.cost[rows] < cost], State.stack(cheapest))
        exhaust(search, rows[~search.solved(rows)], THOROUGH.proof)
        if budget is THOROUGH:
            exhaust(search, rows, budget.proof)
        solved = search.solved(rows)
        gained = np.where(
            solved, search.best.cost[rows] < cost * (1 - _LEAST_SAVING), search.closest.margin[rows] > margin
        )
        idle = np.where(gained, 0, idle + 1)
        anchors = search.best_or_closest(rows)
        if _FAR:
            far = State.stack(misses)
            at = np.searchsorted(rows, far.rows)
            anchors = anchors.with_rows(at[idle[at] > 0], far.plans.take(idle[at] > 0))
        going = ~search.exhausted[rows] & (idle < budget.patience * np.where(solved, 1, 2))
        rows, anchors, idle = rows[going], anchors.take(going), idle[going]


def _candidates(
    search: Search, rows: Ints, anchors: Plans, propose: Proposer, budget: Budget, turn: int
) -> list[Candidates]:
    """From the three sources: the method, a knapsack over measured gains, and edits."""
    counts = np.where(search.solved(rows), budget.draws, max(budget.draws, _RESCUE))
    at = np.arange(len(rows)).repeat(counts)
    from wayforward.search.search import places

    proposals = propose(search, rows[at], 8 + turn * 27 + places(at)) if len(at) else Plans.empty(0)
    favoured = np.zeros((len(rows), len(search.world.sd)), dtype=bool)
    plan, step = np.nonzero(proposals.taken)
    favoured[at[plan], proposals.levers[plan, step]] = True
    found = [(rows[at], proposals)]
    if budget.probes:
        profiles = measure(search, rows, anchors, probes=budget.probes, turn=turn, favoured=favoured)
        found.append(pack(search, profiles, plans=budget.plans, lanes=budget.lanes))
    if budget.edits:
        found.append(
            edits(search, rows, range(turn * 1000, turn * 1000 + budget.edits))
        )
    return found


def _test(search: Search, candidates: list[Candidates]) -> tuple[State, Floats, State]:
    rows = np.concatenate([rows for rows, _ in candidates])
    state = play_within_rules(
        search.world, search.row_bounds, rows, Plans.stack([plans for _, plans in candidates])
    )
    scores = search.score(state)
    works, best = np.flatnonzero(scores.accepted), search.best
    cheapest = state.take(least(rows, state.cost, works))
    old = _promise(search, rows[works], best.cost[rows[works]], best.margin[rows[works]])
    promise = _promise(search, rows, state.cost, scores.margin)
    best.update(state, least(rows, promise, works[~(promise[works] >= old - TIE)]), scores)
    scores.accepted[:] = False
    search.keep_best(state, scores)
    return state, scores.margin, cheapest


def _promise(search: Search, rows: Ints, cost: Floats, margin: Floats) -> Floats:
    gap = np.maximum(-search.before.margin[rows], TIE)
    return np.asarray(cost * (gap / (gap + margin.clip(min=0))) ** _TRUST)


def _settle(search: Search, rows: Ints, cheapest: State) -> None:
    shrink(search, rows)
    cost = search.best.cost.copy()
    search.offer(cheapest)
    shrink(search, np.flatnonzero(search.best.cost < cost))


def _near_misses(search: Search, rows: Ints, anchors: Plans, tried: State, margin: Floats) -> State:
    world = search.world
    ends = np.nan_to_num(world.settings(tried)[0])
    at = np.searchsorted(rows, tried.rows)
    distances = []
    for plans in (anchors, search.best_or_closest(rows)):
        other = np.nan_to_num(world.settings(world.play(search.row_bounds, rows, plans))[0])[at]
        distances.append(world.least_cost(np.arange(len(world.sd)), other, ends).sum(axis=1))
    scale = np.where(search.solved(tried.rows), search.best.cost[tried.rows], tried.cost.clip(min=TIE))
    gap = np.maximum(-search.before.margin[tried.rows], TIE)
    interest = np.min(distances, axis=0) / scale + _GAP * margin.clip(max=0) / gap
    return tried.take(least(at, -interest, np.flatnonzero(~np.isnan(interest))))


_GAP = 1.0
