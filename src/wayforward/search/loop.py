"""The search after a method's best guess: test candidates, shrink the best, and prove where that is short.

Candidates have three sources: the method's proposals, a knapsack over estimated gains, and edits. An effort
is a list of `Budget`s, which say how many each may give, and for how many rounds. A row leaves after a few
rounds that gain nothing.

Gains hold only near the plan that they were measured around, its anchor. That is the untouched row at first,
then the best plan, and after a round that gains nothing, the nearest miss of another kind. A round's probes
are capped and shared among the levers in turn, so a wide table takes no more than a narrow one.

A cost may be any formula, so the search goes by what `spend` returns. It prunes by a column's `cost_floor`,
and by an action's cost or budget only where the formula is a straight line in the amount.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints, Keys, batches
from wayforward.search.edits import edits
from wayforward.search.knapsack import Forecaster, measure, pack
from wayforward.search.proofs import exhaust
from wayforward.search.search import Search, least, outlines
from wayforward.search.shrinking import scan, second_try, shrink
from wayforward.world.state import Plans, State
from wayforward.world.world import World

Proposer = Callable[[Search, Ints, Ints], Plans]
EFFORTS = ("fast", "balanced", "thorough")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What one row may have in each round of the loop, and for how long."""

    turns: range
    """The rounds. Their numbers key the random draws, so no two budgets share one."""
    patience: int = 1
    """A row is done after this many rounds in a row that gain nothing."""
    draws: int = 0
    """Of the method's proposals."""
    probes: int = 0
    """Queries to measure gains with."""
    plans: int = 0
    lanes: int = 1
    """What the knapsack makes of the gains, and how much those plans differ."""
    edits: int = 0
    proof: int = 0
    """Where no more plans than this could be cheaper, all are tried."""
    cuts: int = 0
    """At the end, each amount is tried at this many even shares."""
    any_plan: bool = False
    """Whether a row is done with its first plan, at whatever cost."""


SAMPLE = Budget(turns=range(1), draws=26, proof=2_000, any_plan=True)
CLIMB = Budget(turns=range(1, 7), patience=3, probes=64, plans=8, edits=64, any_plan=True)
FORECAST = Budget(turns=range(9, 10), plans=16, proof=200, cuts=2)
MEASURE = Budget(
    turns=range(10, 16), patience=2, draws=2, probes=128, plans=32, lanes=7, edits=24, proof=200, cuts=20
)
DEEP = Budget(
    turns=range(16, 28), patience=4, draws=12, probes=128, plans=48, lanes=7, edits=48, proof=2_000, cuts=40
)

# A forecast that is more often wrong than this misses savings, so gains are measured as well.
_TRUSTED_ERROR = 0.06
_LEAST_SAVING = 0.005
_DRAWS_A_TURN = 1_000
# Summed over rows. A model may expand each cell into many, as one-hot encoding does.
_CELLS_AT_A_TIME = 1_000_000


def improve(
    search: Search, rows: Ints, propose: Proposer, effort: str, forecast: Forecaster | None = None
) -> None:
    """Find a first plan for the rows without one, then make every plan cheaper."""
    if effort == "fast":
        second_try(search, rows[search.solved(rows)])
        return
    first_plans(search, rows, propose)
    if forecast is not None:
        run(search, rows[search.solved(rows)], FORECAST, propose, forecast)
    # A forecast prices a move by its distance alone.
    if forecast is None or forecast.error > _TRUSTED_ERROR or search.world.prices_surprise:
        run(search, rows[search.solved(rows)], MEASURE, propose)
    if effort == "thorough":
        run(search, rows, DEEP, propose)


def first_plans(search: Search, rows: Ints, propose: Proposer | None = None) -> None:
    for budget in (SAMPLE, CLIMB):
        run(search, rows[~search.solved(rows)], budget, propose)


def fast_budget(world: World) -> int:
    """The first look, a step for each lever, and the final check."""
    return len(world.actionable) + 2


def run(
    search: Search, rows: Ints, budget: Budget, propose: Proposer | None, forecast: Forecaster | None = None
) -> None:
    """Gains hold only near the plan that they were measured around, its anchor, since levers interact.

    So the anchor is no plan at first, then the best plan, and after a round that gains nothing, the nearest
    miss of a kind that has not been an anchor yet.
    """
    world, everyone, rows = search.world, rows, rows[~search.exhausted[rows]]
    anchors = search.best_or_closest(rows) if budget.any_plan else Plans.empty(len(rows))
    idle, visited = np.zeros(len(rows), dtype=np.int64), np.zeros((len(rows), 0), dtype=np.uint64)
    size = len(world.sd) * (budget.draws + budget.probes + budget.plans + budget.edits)
    size += 0 if forecast is None else 4 * forecast.n_values
    if budget.probes:
        shrink(search, rows[search.solved(rows)])
    for turn in budget.turns:
        if not len(rows):
            break
        cost, margin = search.best.cost[rows], search.closest.margin[rows]
        visited = np.column_stack([visited, outlines(world, anchors)])
        for at in batches(np.arange(len(rows)), _CELLS_AT_A_TIME // size):
            tried, scores = search.attempt(
                *_candidates(search, rows[at], anchors.take(at), budget, turn, propose, forecast)
            )
            if budget.patience > 1:
                misses = _nearest_misses(world, tried, scores.margin, visited[rows.searchsorted(tried.rows)])
                anchors = anchors.with_rows(rows.searchsorted(tried.rows[misses]), tried.plans.take(misses))
        if not budget.any_plan:
            unshrunk = search.best.cost[rows] < cost if budget.probes else search.solved(rows)
            shrink(search, rows[unshrunk])
        exhaust(search, rows[~(search.solved(rows) & budget.any_plan)], budget.proof)
        solved, best = search.solved(rows), search.best_or_closest(rows)
        saved = search.best.cost[rows] < cost * (1 - _LEAST_SAVING)
        idle = np.where(np.where(solved, saved, search.closest.margin[rows] > margin), 0, idle + 1)
        home = np.flatnonzero((idle == 0) | (turn == budget.turns[0]))
        anchors = anchors.with_rows(home, best.take(home))
        going = ~search.exhausted[rows] & (idle < budget.patience) & ~(solved & budget.any_plan)
        rows, anchors, idle, visited = rows[going], anchors.take(going), idle[going], visited[going]
    scan(search, everyone[search.solved(everyone) & ~search.exhausted[everyone]], budget.cuts)


def _candidates(
    search: Search,
    rows: Ints,
    anchors: Plans,
    budget: Budget,
    turn: int,
    propose: Proposer | None,
    forecast: Forecaster | None,
) -> tuple[Ints, Plans]:
    found, first_draw = [(rows[:0], Plans.empty(0))], 1 + turn * _DRAWS_A_TURN
    favoured = np.zeros((len(rows), len(search.world.sd)), dtype=bool)
    if propose is not None and budget.draws:
        at = np.arange(len(rows)).repeat(budget.draws)
        proposals = propose(search, rows[at], first_draw + np.resize(np.arange(budget.draws), len(at)))
        favoured[at[np.nonzero(proposals.taken)[0]], proposals.levers[proposals.taken]] = True
        found.append((rows[at], proposals))
    if budget.plans:
        profiles = (
            measure(search, rows, anchors, probes=budget.probes, turn=turn, favoured=favoured)
            if forecast is None
            else forecast.profiles(search, rows)
        )
        found.append(pack(search, profiles, plans=budget.plans, lanes=budget.lanes))
    if budget.edits:
        found.append(edits(search, rows, range(first_draw, first_draw + budget.edits)))
    return np.concatenate([own for own, _ in found]), Plans.stack([plans for _, plans in found])


def _nearest_misses(world: World, tried: State, margin: Floats, visited: Keys) -> Ints:
    is_new = (outlines(world, tried.plans)[:, None] != visited).all(axis=1)
    return least(tried.rows, -margin, np.flatnonzero(is_new & ~np.isnan(margin)))
