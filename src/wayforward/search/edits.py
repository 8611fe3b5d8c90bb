"""Candidates from edits to a sequence: insert, drop, swap, reorder, and share the cost out afresh.

They need no score to follow, so they are how an action that only opens another is found, and all that a model
of bare labels allows.
"""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys
from wayforward.search.search import TIE, Candidates, Search
from wayforward.world.keys import combine, normals, uniforms
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

_INSERTED = (0.5, 0.1)
_INSERTED_WITHOUT_PLAN = 0.8
_DROPPED = 0.15
_OTHER_LEVEL = 0.35
_REORDERED = 0.3
_SPREADS = np.array([0.15, 0.4, 1.0])
_GROWTH = 1.2
_SMALL = 2.0


def reach(search: Search, rows: Ints, levers: Ints) -> tuple[Floats, Floats, Floats]:
    """Where each lever starts, and the grid indices that its row's bounds and best plan leave to it."""
    world, row_bounds, budget = search.world, search.row_bounds, search.best.cost[rows]
    present = world.resting(row_bounds.origin)[rows, levers]
    low, high = world.within_budget(levers, present, budget)
    return (
        present,
        np.maximum(row_bounds.first[rows, levers], low),
        np.minimum(row_bounds.last[rows, levers], high),
    )


def with_action(plans: Plans, levers: Ints, values: Floats) -> Plans:
    """The plans with one action changed, added at the end or, for NaN, dropped."""
    plans = plans.widened(plans.n_steps + 1)
    own = plans.levers == levers[:, None]
    cell = np.arange(len(plans)), np.where(own.any(axis=1), own.argmax(axis=1), -1)
    plans.levers[cell], plans.values[cell] = np.where(np.isnan(values), NO_ACTION, levers), values
    return plans


def _sorted(plans: Plans, places: Floats) -> Plans:
    order = np.argsort(places, axis=1, kind="stable")
    return Plans(*(np.take_along_axis(part, order, axis=1) for part in plans.parts))


def edits(search: Search, rows: Ints, draws: range) -> Candidates:
    """Random edits of each row's best plan, made to cost just under it; without one, of its closest attempt."""
    world, plans = search.world, search.best_or_closest(rows).take(np.arange(len(rows)).repeat(len(draws)))
    rows, draw = rows.repeat(len(draws)), np.tile(np.array(draws, dtype=np.int64), len(rows))
    keys, solved = combine(combine(search.keys[rows], -2), draw), search.solved(rows)
    plans.levers[_by_step(uniforms, keys, plans, 0) < _DROPPED] = NO_ACTION
    relevelled = world.is_category[plans.levers] & (_by_step(uniforms, keys, plans, 1) < _OTHER_LEVEL)
    levels = np.floor(_by_step(uniforms, keys, plans, 2) * world.n_levels[plans.levers])
    plans.values[relevelled] = levels[relevelled]
    for number, chance in enumerate(_INSERTED):
        plans = _inserted(
            search, rows, plans, np.where(solved, chance, _INSERTED_WITHOUT_PLAN), combine(keys, -2 - number)
        )
    if world.commute.all():
        ranks = np.zeros(len(world.sd))
        ranks[world.order] = np.arange(len(world.order))
        plans = _sorted(plans, ranks[plans.levers])
    else:
        shuffled = uniforms(combine(keys, -1), 1) < _REORDERED
        plans = _sorted(plans, shuffled * _by_step(uniforms, keys, plans, 3))
    plans = world.play(search.row_bounds, rows, plans).plans
    factors = np.exp(_SPREADS[draw % len(_SPREADS), None] * _by_step(normals, keys, plans, 4))
    plans = _fitted(search, rows, plans, factors, plans.taken & ~world.is_category[plans.levers])
    # Rounding leaves some of the budget over, and a cost need not be linear. One action takes up the difference.
    plans = world.play(search.row_bounds, rows, plans).plans
    grain = plans.costs * world.increment[plans.levers] / np.abs(plans.values - plans.before)
    grain = np.where(plans.taken & ~world.is_category[plans.levers], grain, np.inf)
    finest = (
        (grain == grain.min(axis=1, keepdims=True, initial=np.inf)) & np.isfinite(grain) & solved[:, None]
    )
    return rows, _fitted(search, rows, plans, np.ones(grain.shape), finest)


def _fitted(search: Search, rows: Ints, plans: Plans, factors: Floats, free: Bools) -> Plans:
    """Scale the `free` amounts by the factors, then all alike, to use the budget by what they cost just now."""
    left = search.best.cost[rows] - 2 * TIE - (plans.costs * ~free).sum(axis=1)
    wished = (plans.costs * factors * free).sum(axis=1).clip(min=TIE)
    at, step = cell = np.nonzero(free)
    grid, levers, before, move = (
        search.world.grid,
        plans.levers[cell],
        plans.before[cell],
        (plans.values - plans.before)[cell],
    )
    wanted = (
        before + move * factors[cell] * np.where(search.solved(rows), left / wished, _GROWTH).clip(min=0)[at]
    )
    # At least one increment, so that a small implied action survives.
    up = np.maximum(grid.floor(levers, wanted), grid.floor(levers, before) + 1)
    down = np.minimum(grid.ceiling(levers, wanted), grid.ceiling(levers, before) - 1)
    plans.values[cell] = grid.value(levers, np.where(move > 0, up, down))
    return plans


def _by_step(draw: Callable[[Keys, int], Floats], keys: Keys, plans: Plans, stream: int) -> Floats:
    """A random number for each step, keyed by its lever, so that other rows' plans do not sway it."""
    return draw(combine(combine(keys, stream)[:, None], plans.levers).ravel(), 1).reshape(plans.levers.shape)


def _inserted(search: Search, rows: Ints, plans: Plans, chance: Floats, keys: Keys) -> Plans:
    """Some plans get an action on a lever that they leave alone, more often one that feeds a step of theirs."""
    world, (adding, which, way, size) = search.world, uniforms(keys, 4).T
    pulled, (at, step) = np.zeros((len(rows), len(world.sd)), dtype=bool), np.nonzero(plans.taken)
    pulled[at, plans.levers[at, step]] = True
    weights = (world.usable & ~pulled).cumsum(axis=1)
    levers = (weights > (which * weights[:, -1])[:, None]).argmax(axis=1)
    present, first, last = reach(search, rows, levers)
    low, high = world.grid.value(levers, first), world.grid.value(levers, last)
    end = np.where((high > present) & ((way < 0.5) | (low >= present)), high, low)
    # With a plan to beat, small moves have the best chance. Without, large ones do.
    move = np.maximum(
        size ** np.where(search.solved(rows), _SMALL, 0.5) * np.abs(end - present), world.increment[levers]
    )
    values = np.where(
        world.is_category[levers],
        np.floor(size * world.n_levels[levers]),
        present + np.sign(end - present) * move,
    )
    is_added = (adding < chance) & (first <= last) & (weights[:, -1] > 0)
    return with_action(plans, np.where(is_added, levers, NO_ACTION), values)
