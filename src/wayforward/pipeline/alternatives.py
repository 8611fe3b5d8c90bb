"""Several plans for one row that really differ: in the features acted on, or in a category chosen."""

from dataclasses import replace

import numpy as np

from wayforward.arrays import Bools, Ints
from wayforward.methods.protocol import Method
from wayforward.pipeline.branching import Branches
from wayforward.pipeline.explain import Checked, Outcome, find_plans
from wayforward.pipeline.holding import full_goal
from wayforward.pipeline.request import Request
from wayforward.search.cache import QueryCache
from wayforward.search.search import TIE, Search, least, marks, outlines, places
from wayforward.tables.table import Table
from wayforward.world.keys import combine
from wayforward.world.state import NO_ACTION, Plans

# Further rounds, for the rows that are still short of plans.
_SPARE_ROUNDS = 3
_SPARE_PLANS = 6


def with_alternatives(method: Method, outcome: Outcome, request: Request, seed: int) -> Outcome:
    """Each round takes a row's cheapest plan that has not had its turn, and searches without each action.

    Once every plan has had that turn, one takes another, with less of each number.
    """
    search, pool = outcome.search, outcome.found
    world, branches = search.world, Branches.unlimited(pool.replay.rows)
    chosen, turns = np.arange(len(branches.rows)), np.zeros(len(branches.rows), dtype=np.int64)
    essential = np.zeros(search.row_bounds.first.shape, dtype=bool)
    # With a cache of its own, since a neighbour's retry may have emptied the other.
    referee = Search(
        world,
        QueryCache(search.cache.table, search.cache.target_model),
        search.before,
        seed,
        search.row_bounds,
    )
    referee.cache.ask = True
    referee.goal = full_goal(world, referee.cache, request, joint=method.joint)
    for number in range(request.n_plans - 1 + _SPARE_ROUNDS):
        rows, waiting = pool.replay.rows, chosen[turns[chosen] < 2]
        if number >= request.n_plans - 1:
            waiting = waiting[np.bincount(rows[chosen])[rows[waiting]] < request.n_plans]
        parents = least(rows, turns.astype(np.float64), waiting, pool.replay.costs.sum(axis=1))
        if not len(parents):
            break
        first, second = parents[turns[parents] == 0], parents[turns[parents] == 1]
        turns[parents] += 1
        children = branches.take(first).without_each(world, _optional_actions(pool.take(first), essential))
        children = children.joined(
            branches.take(second).with_less_of_each(world, pool.replay.plans.take(second))
        )
        found, fruitful = _search_branches(method, search, children, request, seed)
        if number == 0 and len(children.rows):
            essential[children.rows[~fruitful], children.limits.levers[~fruitful, 0]] = True
        pool, branches = pool.joined(found), branches.joined(children.take(np.flatnonzero(fruitful)))
        turns = np.append(turns, np.zeros(fruitful.sum(), dtype=np.int64))
        chosen = _choose(referee, pool, request.n_plans)
    search.cache.queries += referee.cache.queries
    return replace(outcome, found=pool.take(chosen))


def _optional_actions(checked: Checked, essential: Bools) -> Plans:
    """Not those that the row could not do without, nor those of `implies`, which go with their cause."""
    plans = checked.replay.plans
    needed = checked.replay.implied | essential[checked.replay.rows[:, None], plans.levers]
    return replace(plans, levers=np.where(needed, NO_ACTION, plans.levers))


def _search_branches(
    method: Method, search: Search, branches: Branches, request: Request, seed: int
) -> tuple[Checked, Bools]:
    """The verified plans, under the rows of `search`, and which branches gave one."""
    world, rows, whole = search.world, branches.rows, search.cache.table
    cache = QueryCache(Table(whole.schema, whole.frame.take(rows)), search.cache.target_model)
    within = Search(
        world, cache, search.before.take(rows), seed, branches.row_bounds(world, whole.values[rows])
    )
    each = np.arange(len(rows))
    cache.remember(each, cache.table.values, within.before)
    # A branch with no plan needs no proof of that.
    found, _ = find_plans(
        method,
        within,
        each[world.can_act(within.row_bounds, each)],
        replace(request, proof_limit=0),
    )
    np.add.at(search.cache.queries, rows, cache.queries)
    at = found.replay.rows
    return replace(found, replay=replace(found.replay, rows=rows[at])), np.isin(each, at)


def _choose(search: Search, pool: Checked, n_plans: int) -> Ints:
    """Each row's cheapest plans that differ, by row and then by cost.

    One that fails somewhere in its window is only for a row that has no other.
    """
    rows, plans = pool.replay.rows, pool.replay.plans
    order = np.lexsort([np.rint(pool.replay.costs.sum(axis=1) / TIE), rows])
    holds: Bools = np.asarray(~pool.ranges.fails.any(axis=1))
    order = order[(holds | ~np.isin(rows, rows[holds]))[order]]
    kinds = combine(outlines(search.world, plans), rows)
    order = order[np.sort(np.unique(kinds[order], return_index=True)[1])]
    order = order[places(rows[order]) < n_plans + _SPARE_PLANS]
    order = order[~_padded(search, rows[order], plans.take(order), holds[order])]
    return np.asarray(order[places(rows[order]) < n_plans])


def _padded(search: Search, rows: Ints, plans: Plans, holds: Bools) -> Bools:
    """The dearer of each two plans where one does all that the other does, and works without the rest.

    The longer one can be the cheaper, if its effects save part of an action.
    """
    dearer = np.repeat(np.arange(len(rows)), places(rows))
    cheaper, lengths = dearer - 1 - places(dearer), plans.taken.sum(axis=1)
    longer, shorter = np.where(lengths[dearer] > lengths[cheaper], (dearer, cheaper), (cheaper, dearer))
    keys = marks(search.world, plans)
    shared = np.zeros((len(longer), plans.n_steps), dtype=bool)
    for step in range(plans.n_steps):
        shared |= (keys[longer] == keys[shorter, step, None]) & plans.taken[longer]
    at = np.flatnonzero(shared.sum(axis=1) == lengths[shorter])
    trimmed = plans.take(longer[at])
    trimmed.levers[~shared[at]] = NO_ACTION
    state = search.world.play(search.row_bounds, rows[longer[at]], trimmed)
    # Settling what `implies` asks for may have put the very same actions back.
    works = search.score(state).accepted & (state.n_steps < lengths[longer[at]])
    own = np.flatnonzero(works & holds[longer[at]])
    works[own] = search.goal.withstands(state, own)
    return np.isin(np.arange(len(rows)), dearer[at[works]])
