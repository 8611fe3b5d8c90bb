"""Candidates from edits to a sequence: insert, drop, swap, reorder, and share the cost out afresh.

They need no score to follow, so they are how an action that only opens another is found, and all that a model
of bare labels allows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wayforward.arrays import Floats, Ints, Keys
from wayforward.search.search import TIE, Candidates, Search
from wayforward.world.keys import combine, normals, uniforms
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

_INSERTED = (0.7, 0.25)
_DROPPED = 0.25
_OTHER_LEVEL = 0.35
_REORDERED = 0.3
_SPREADS = np.array([0.15, 0.4, 1.0])
_FITTINGS = 2
_FEED = True
_GROWTH = 1.2
_FEEDER = 3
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


def with_action(world: World, plans: Plans, levers: Ints, values: Floats) -> Plans:
    """The plans with one action changed, dropped for NaN, or added ahead of the first step that it feeds."""
    plans = plans.widened(plans.n_steps + 1)
    own, steps = plans.levers == levers[:, None], np.arange(plans.n_steps)
    cell = np.arange(len(plans)), np.where(own.any(axis=1), own.argmax(axis=1), steps[-1])
    fed = plans.taken & world.feeds[levers[:, None], plans.levers]
    plans.levers[cell], plans.values[cell] = np.where(np.isnan(values), NO_ACTION, levers), values
    if not fed.any() or not _FEED:
        return plans
    return _sorted(
        plans, np.where(steps < steps[-1], steps, np.where(fed, steps, np.inf).min(axis=1)[:, None] - 0.5)
    )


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
        plans = _inserted(search, rows, plans, np.where(solved, chance, _INSERTED[0]), combine(keys, -2 - number))
    if world.commute.all():
        ranks = np.zeros(len(world.sd))
        ranks[world.order] = np.arange(len(world.order))
        plans = _sorted(plans, ranks[plans.levers])
    else:
        shuffled = uniforms(combine(keys, -1), 1) < _REORDERED
        plans = _sorted(plans, shuffled * _by_step(uniforms, keys, plans, 3))
    # Amounts are scaled by what playing the plan turns out to cost. Twice, since a cost need not be linear.
    for spread in (_SPREADS[draw % len(_SPREADS), None], 0.0)[:_FITTINGS]:
        plans = world.play(search.row_bounds, rows, plans).plans
        factors = np.exp(spread * _by_step(normals, keys, plans, 4))
        is_fixed = world.is_category[plans.levers]
        left = search.best.cost[rows] - 2 * TIE - (plans.costs * is_fixed).sum(axis=1)
        wished = (plans.costs * factors * ~is_fixed).sum(axis=1).clip(min=TIE)
        plans = _scaled(world, plans, factors * np.where(solved, left / wished, _GROWTH)[:, None])
    return rows, plans


def _by_step(draw: Callable[[Keys, int], Floats], keys: Keys, plans: Plans, stream: int) -> Floats:
    """A random number for each step, keyed by its lever, so that other rows' plans do not sway it."""
    return draw(combine(combine(keys, stream)[:, None], plans.levers).ravel(), 1).reshape(plans.levers.shape)


def _inserted(search: Search, rows: Ints, plans: Plans, chance: Floats, keys: Keys) -> Plans:
    """Some plans get an action on a lever that they leave alone, more often one that feeds a step of theirs."""
    world, (adding, which, way, size) = search.world, uniforms(keys, 4).T
    pulled, (at, step) = np.zeros((len(rows), len(world.sd)), dtype=bool), np.nonzero(plans.taken)
    pulled[at, plans.levers[at, step]] = True
    weights = (world.usable & ~pulled) * (1.0 if world.commute.all() else 1 + _FEEDER * (pulled @ world.feeds.T))
    weights = weights.cumsum(axis=1)
    levers = (weights > (which * weights[:, -1])[:, None]).argmax(axis=1)
    present, first, last = reach(search, rows, levers)
    low, high = world.grid.value(levers, first), world.grid.value(levers, last)
    end = np.where((high > present) & ((way < 0.5) | (low >= present)), high, low)
    # With a plan to beat, small moves have the best chance. Without, large ones do.
    move = np.maximum(size ** np.where(search.solved(rows), _SMALL, 0.5) * np.abs(end - present), world.increment[levers])
    values = np.where(world.is_category[levers], np.floor(size * world.n_levels[levers]), present + np.sign(end - present) * move)
    is_added = (adding < chance) & (first <= last) & (weights[:, -1] > 0)
    return with_action(world, plans, np.where(is_added, levers, NO_ACTION), values)


def _scaled(world: World, plans: Plans, factors: Floats) -> Plans:
    """Rounded towards no move, but to at least one increment, so that a small implied action survives."""
    grid, levers, before = world.grid, plans.levers, plans.before
    wanted = before + factors.clip(min=0) * (plans.values - before)
    up = np.maximum(grid.floor(levers, wanted), grid.floor(levers, before) + 1)
    down = np.minimum(grid.ceiling(levers, wanted), grid.ceiling(levers, before) - 1)
    values = grid.value(levers, np.where(plans.values > before, up, down))
    return replace(plans, values=np.where(world.is_category[levers], plans.values, values))
