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

# The chance of a first and of a second new action: in a plan that works, and in any other.
_INSERTED = ((0.5, 0.8), (0.1, 0.8))
_DROPPED = 0.15
# The share that start afresh, since a far cheaper plan may have nothing in common with the best.
_AFRESH = 0.25
_OTHER_LEVEL = 0.35
_REORDERED = 0.3
_SPREADS = np.array([0.15, 0.4, 1.0])
_GROWTH_WITHOUT_PLAN = 1.2


def reach(search: Search, rows: Ints, levers: Ints) -> tuple[Floats, Floats, Floats]:
    """Where each lever starts, and the grid indices that its row's bounds and best plan leave to it."""
    world, bounds, cell = search.world, search.row_bounds, (rows, levers)
    start = search.start(np.arange(len(bounds.origin)))
    low, high = world.affordable(start, rows, levers, search.best.cost[rows])
    return (
        world.present(start, rows, levers),
        np.maximum(bounds.first[cell], low),
        np.minimum(search.furthest[cell], high),
    )


def with_action(plans: Plans, levers: Ints, values: Floats) -> Plans:
    """The plans with one action changed, added at the end or, for NaN, dropped."""
    plans = plans.widened(plans.n_steps + 1)
    own = plans.levers == levers[:, None]
    cell = np.arange(len(plans)), np.where(own.any(axis=1), own.argmax(axis=1), -1)
    plans.levers[cell], plans.values[cell] = np.where(np.isnan(values), NO_ACTION, levers), values
    return plans


def edits(search: Search, rows: Ints, draws: range) -> Candidates:
    """Random edits of each row's best plan, made to cost just under it, or else of its closest attempt."""
    world, plans = search.world, search.best_or_closest(rows).take(np.arange(len(rows)).repeat(len(draws)))
    rows, draw = rows.repeat(len(draws)), np.tile(draws, len(rows))
    keys, solved = combine(combine(search.keys[rows], -2), draw), search.solved(rows)
    afresh = uniforms(combine(keys, -4), 1) < _AFRESH
    plans.levers[afresh | (_by_step(uniforms, keys, plans, 0) < _DROPPED)] = NO_ACTION
    relevelled = world.is_category[plans.levers] & (_by_step(uniforms, keys, plans, 1) < _OTHER_LEVEL)
    levels = np.floor(_by_step(uniforms, keys, plans, 2) * world.n_levels[plans.levers])
    plans.values[relevelled] = levels[relevelled]
    for number, chances in enumerate(_INSERTED):
        chance = np.where(solved & ~afresh[:, 0], *chances)
        plans = _inserted(search, rows, plans, chance, combine(keys, -2 - number))
    if world.commute.all():
        places = np.zeros(len(world.sd))
        places[world.order] = np.arange(len(world.order))
        places = places[plans.levers]
    else:
        places = (uniforms(combine(keys, -1), 1) < _REORDERED) * _by_step(uniforms, keys, plans, 3)
    order = np.argsort(places, axis=1, kind="stable")
    plans = Plans(*(np.take_along_axis(part, order, axis=1) for part in plans.parts))
    plans = world.play(search.row_bounds, rows, plans).plans
    factors = np.exp(_SPREADS[draw % len(_SPREADS), None] * _by_step(normals, keys, plans, 4))
    _fit_to_budget(search, rows, plans, factors * (plans.taken & world.has_size[plans.levers]))
    # Rounding leaves some over, and a cost need not be linear. The finest action takes up the difference.
    plans = world.play(search.row_bounds, rows, plans).plans
    is_amount = plans.taken & world.has_size[plans.levers] & solved[:, None]
    grain = plans.costs * world.increment[plans.levers] / np.abs(plans.values - plans.before)
    finest = grain.round(9) == grain.round(9).min(axis=1, keepdims=True, initial=np.inf, where=is_amount)
    _fit_to_budget(search, rows, plans, 1.0 * (is_amount & finest))
    return rows, plans


def _by_step(draw: Callable[[Keys, int], Floats], keys: Keys, plans: Plans, stream: int) -> Floats:
    """A random number for each step, keyed by its lever, so that other rows' plans do not sway it."""
    return draw(combine(combine(keys, stream)[:, None], plans.levers).ravel(), 1).reshape(plans.levers.shape)


def _inserted(search: Search, rows: Ints, plans: Plans, chance: Floats, keys: Keys) -> Plans:
    """Some plans get an action on a lever that they leave alone, in a direction that has room."""
    world, (adding, which, way, size) = search.world, uniforms(keys, 4).T
    unused: Bools = np.tile(world.usable, (len(rows), 1))
    unused[np.nonzero(plans.taken)[0], plans.levers[plans.taken]] = False
    counts = unused.cumsum(axis=1)
    levers = (counts > (which * counts[:, -1])[:, None]).argmax(axis=1)
    present, first, last = reach(search, rows, levers)
    low, high = world.grid.value(levers, first), world.grid.value(levers, last)
    room = np.where((high > present) & ((way < 0.5) | (low >= present)), high, low) - present
    # With a plan to beat, small moves have the best chance. Without, large ones do.
    move = np.maximum(size ** np.where(search.solved(rows), 2, 0.5) * np.abs(room), world.increment[levers])
    level = np.floor(size * world.n_levels[levers])
    values = np.where(world.is_category[levers], level, present + np.sign(room) * move)
    is_added = (adding < chance) & (first <= last) & (counts[:, -1] > 0)
    return with_action(plans, np.where(is_added, levers, NO_ACTION), values)


def _fit_to_budget(search: Search, rows: Ints, played: Plans, factors: Floats) -> None:
    """Scale the amounts that have a factor by it, then all alike, going by what they turned out to cost."""
    left = search.best.cost[rows] - 2 * TIE - (played.costs * (factors == 0)).sum(axis=1)
    wished = (played.costs * factors).sum(axis=1).clip(min=TIE)
    scales = np.where(search.solved(rows), left.clip(min=0) / wished, _GROWTH_WITHOUT_PLAN)
    grid, cell = search.world.grid, np.nonzero(factors)
    levers, before, after = played.levers[cell], played.before[cell], played.values[cell]
    wanted = before + (after - before) * factors[cell] * scales[cell[0]]
    # At least one increment, so that a small implied action survives.
    up = np.maximum(grid.floor(levers, wanted), grid.floor(levers, before) + 1)
    down = np.minimum(grid.ceiling(levers, wanted), grid.ceiling(levers, before) - 1)
    played.values[cell] = grid.value(levers, np.where(after > before, up, down))
