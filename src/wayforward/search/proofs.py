"""Trying every legal sequence of actions, where there are few. Only this proves that no plan exists."""

from collections.abc import Iterator

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.search.blocks import has_blocks, legal_plans
from wayforward.search.search import TIE, Search
from wayforward.world.state import Plans, State

_BLOCK = 50_000


def exhaust(search: Search, rows: Ints, limit: int) -> None:
    """Score every plan cheaper than the best so far, for the rows that have at most `limit` of them."""
    if len(rows := rows[~search.exhausted[rows]]):
        counts = count_sequences(search, rows, limit)
        rows, counts = rows[counts <= limit], counts[counts <= limit]
        # A row's plans are offered together, so that which of them are checked never hangs on other rows.
        groups = counts.cumsum() // max(_BLOCK - limit, 1)
        for some in np.split(rows, np.flatnonzero(np.diff(groups)) + 1):
            _try_all(search, some)


def prove(search: Search, rows: Ints, limit: int) -> None:
    """`exhaust` for a long proof. One row is then a large batch, and its answers need not be kept."""
    rows = rows[~search.exhausted[rows]]
    if limit and has_blocks(search.world):
        for row in rows.tolist():
            if (plans := legal_plans(search, row, limit)) is not None:
                with search.cache.aside():
                    _try(search, np.array([row]), _followed(search, row, plans))
        rows = rows[~search.exhausted[rows]]
    for row in rows[count_sequences(search, rows, limit) <= min(limit, 2**62)]:
        with search.cache.aside():
            _try_all(search, np.array([row]))


def _followed(search: Search, row: int, plans: Plans) -> Iterator[State]:
    for at in batches(np.arange(len(plans)), _BLOCK):
        yield search.world.follow(search.row_bounds, np.full(len(at), row), plans.take(at))


def _try_all(search: Search, rows: Ints) -> None:
    if len(rows):
        _try(search, rows, _extensions(search, search.start(rows), search.best.cost.copy()))


def _try(search: Search, rows: Ints, blocks: Iterator[State]) -> None:
    """Small blocks wait for each other, so that a short proof is one call of the model."""
    ceilings, waiting = search.best.cost.copy(), []
    search.unscored[rows] = False
    for block in blocks:
        waiting.append(block)
        if sum(map(len, waiting)) >= _BLOCK:
            _offer(search, State.stack(waiting), ceilings)
            waiting.clear()
    if waiting:
        _offer(search, State.stack(waiting), ceilings)
    search.exhausted[rows] = ~search.unscored[rows]


def _offer(search: Search, state: State, ceilings: Floats) -> None:
    """A score only suggests what `predict` will say, so that has the last word in a proof."""
    scores, cache = search.offer(state, ceilings), search.cache
    if cache.ask or not cache.target_model.has_own_decision:
        return
    still_matters = state.cost < search.best.cost[state.rows] - TIE
    if len(at := np.flatnonzero(still_matters & ~np.isnan(scores.score))):
        labels = search.goal.decide(state, at)
        search.unscored[state.rows[at[np.isnan(labels.score)]]] = True
        scores.accepted[at] = labels.accepted
        search.keep_best(state, scores)


def count_sequences(search: Search, rows: Ints, limit: float = np.inf) -> Floats:
    """An upper bound on the sequences that `exhaust` would try for each row, or a number past `limit`."""
    if not search.world.has_actions:
        return _by_formula(search, rows)
    # Conditions and budgets close most of what a formula would count, so these are walked, with no queries.
    limit, cost = min(limit, 2**50), search.best.cost
    is_known = (search.too_many[0] == cost) & (search.too_many[1] >= limit)
    allowance = np.where(is_known | (limit == 0), -1.0, limit)
    for _ in _extensions(search, search.start(rows[allowance[rows] >= 0]), cost, allowance):
        pass
    past = rows[(allowance[rows] < 0) & ~is_known[rows]]
    search.too_many[0, past], search.too_many[1, past] = cost[past], limit
    return np.where(allowance[rows] < 0, np.inf, limit - allowance[rows])


def _by_formula(search: Search, rows: Ints) -> Floats:
    world, row_bounds, levers = search.world, search.row_bounds, search.world.order
    present = world.resting(row_bounds.origin[rows])[:, levers]
    first, last = row_bounds.first[rows][:, levers], row_bounds.last[rows][:, levers]
    # A lever that no other feeds starts from where it is now, so its cost bounds it, and staying is no move.
    still = ~world.feeds[np.ix_(levers, levers)].any(axis=0)
    budget = np.where(still, search.best.cost[rows, None], np.inf)
    low, high = world.within_budget(levers, present, budget)
    first, last = np.maximum(first, low), np.minimum(last, high)
    stays = world.grid.floor(levers, present)
    last -= still & (world.grid.value(levers, stays) == present) & (stays >= first) & (stays <= last)
    counts = np.nan_to_num(np.maximum(last - first + 1, 0)).T
    clashes = ~world.commute[levers].all(axis=1)
    by_length = np.zeros((world.most_actions + 1, len(rows)))
    by_length[0] = 1
    with np.errstate(over="ignore", invalid="ignore"):
        # A lever that does not commute may take any place among the others that do not.
        for own, places in ((clashes, np.arange(1, len(by_length))[:, None]), (~clashes, 1)):
            for count in counts[own]:
                by_length[1:] += np.nan_to_num(by_length[:-1] * count * places, posinf=np.inf)
        return np.asarray(by_length[1:].sum(axis=0))


def _extensions(
    search: Search, state: State, ceilings: Floats, allowance: Floats | None = None
) -> Iterator[State]:
    """Every one-step extension of the states, then the extensions of those in turn, a block at a time.

    `ceilings` stay as they were at the start, so that what a row tries never depends on how blocks fall. Each
    extension is taken off its row's `allowance`, and a row that runs out is given up.
    """
    world = search.world
    parents, levers, first, counts = _openings(search, state, ceilings)
    if allowance is not None:
        allowance -= np.bincount(state.rows[parents], counts, len(allowance))
        counts *= allowance[state.rows[parents]] >= 0
    ends = np.cumsum(counts)
    for start in range(0, int(ends[-1]) if len(ends) else 0, _BLOCK):
        numbers = np.arange(start, min(start + _BLOCK, ends[-1]))
        opening = np.searchsorted(ends, numbers, side="right")
        at, lever = parents[opening], levers[opening]
        values = world.grid.value(lever, first[opening] + (numbers - (ends - counts)[opening]))
        keep = np.flatnonzero(world.permits(state, at, lever, values))
        cost = state.cost[at[keep]] + world.spend(state, at[keep], lever[keep], values[keep])
        keep = keep[cost < ceilings[state.rows[at[keep]]] - TIE]
        children = state.take(at[keep])
        world.step(children, np.arange(len(children)), lever[keep], values[keep])
        yield children
        yield from _extensions(search, children, ceilings, allowance)


def _openings(search: Search, state: State, ceilings: Floats) -> tuple[Ints, Ints, Floats, Ints]:
    """Each state and lever with an affordable action: its first grid index, and how many follow."""
    world, each = search.world, np.arange(len(state))
    options = world.options(state, each)
    is_open = options.open
    if state.plans.n_steps:
        # Of two neighbouring steps that commute, one order will do.
        latest = state.plans.levers[each, state.n_steps - 1, None]
        is_open &= (world.rank[world.actionable] > world.rank[latest]) | ~world.commute[
            latest, world.actionable
        ]
    at, column = np.nonzero(is_open)
    levers, budget = world.actionable[column], ceilings[state.rows[at]] - state.cost[at]
    low, high = world.affordable(state, at, levers, budget)
    first, last = np.maximum(options.first[at, column], low), np.minimum(options.last[at, column], high)
    return at, levers, first, np.maximum(last - first + 1, 0).astype(np.int64)
