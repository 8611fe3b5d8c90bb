"""Random variations of each row's best plan, each made to cost just under what that plan does."""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.search.moves import Candidates
from wayforward.search.search import TIE, Search
from wayforward.world.keys import combine, normals, uniforms
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

_ADDED = 0.6
_DROPPED = 0.2
_OTHER_LEVEL = 0.35
_REORDERED = 0.3
_SPREADS = np.array([0.15, 0.4, 1.0])


def variations(search: Search, rows: Ints, draws: range) -> Candidates:
    """Add an action, drop some, pick other levels, and share the cost out afresh among the numbers."""
    world, each, draw = (
        search.world,
        rows.repeat(len(draws)),
        np.tile(np.array(draws, dtype=np.int64), len(rows)),
    )
    keys = combine(combine(search.keys[each], -2), draw)
    plans = search.best.plans.take(each)
    lengths = plans.taken.sum(axis=1)
    plans = plans.widened(int(lengths.max(initial=0)) + 1)
    _add_one(search, each, plans, lengths, uniforms(combine(keys, 0), 4))
    # Four numbers for each step, which do not depend on how long the other rows' plans are.
    dropping, levelling, level, place = (
        uniforms(combine(keys, 1), 4 * plans.n_steps).reshape(len(each), plans.n_steps, 4).T
    )
    plans.levers[(dropping.T < _DROPPED) & (np.arange(plans.n_steps) < lengths[:, None])] = NO_ACTION
    is_category = plans.taken & world.is_category[plans.levers]
    n_levels = np.array([len(feature.levels) for feature in world.schema.features])[plans.levers]
    added = np.arange(plans.n_steps) == lengths[:, None]
    relevelled = is_category & ((levelling.T < _OTHER_LEVEL) | added)
    plans.values[relevelled] = np.floor(level.T * n_levels)[relevelled]
    step_keys = combine(keys[:, None], np.arange(2, plans.n_steps + 2)).ravel()
    factors = np.exp(_SPREADS[draw % len(_SPREADS), None] * normals(step_keys, 1).reshape(place.T.shape))
    _spend(search, each, plans, factors, plans.taken & ~is_category)
    if world.mechanisms:
        shuffled = uniforms(combine(keys, -2), 1) < _REORDERED
        order = np.argsort(np.where(shuffled, place.T, 0), axis=1, kind="stable")
        plans = Plans(*(np.take_along_axis(part, order, axis=1) for part in plans.parts))
    return each, plans


def _add_one(search: Search, rows: Ints, plans: Plans, lengths: Ints, chances: Floats) -> None:
    """Some plans get an action on a feature that they leave alone, in a direction that has room."""
    world, row_bounds = search.world, search.row_bounds
    adding, which, way, size = chances.T
    features = np.broadcast_to(world.actionable, (len(rows), len(world.actionable)))
    present = row_bounds.origin[rows[:, None], features]
    low, high = (
        world.grid.value(features, end[rows[:, None], features])
        for end in (row_bounds.first, row_bounds.last)
    )
    unused = ((low < present) | (high > present)) & (plans.levers[:, :, None] != world.actionable).all(axis=1)
    at = np.flatnonzero((adding < _ADDED) & unused.any(axis=1))
    counts = unused[at].cumsum(axis=1)
    cell = at, (counts > (which[at] * counts[:, -1])[:, None]).argmax(axis=1)
    upward = (high[cell] > present[cell]) & ((way[at] < 0.5) | (low[cell] >= present[cell]))
    feature, step = features[cell], (at, lengths[at])
    reach = size[at] ** 2 * search.best.cost[rows[at]] * world.sd[feature] / world.limits.weights[feature]
    plans.levers[step], plans.before[step] = feature, present[cell]
    plans.values[step] = present[cell] + np.where(upward, reach, -reach)


def _spend(search: Search, rows: Ints, plans: Plans, factors: Floats, numbers: Bools) -> None:
    """Scale the moves of the numbers by the factors, then all alike, until the budget is just used up."""
    world = search.world
    prices = np.where(plans.taken, world.price(plans.levers, plans.before, plans.values), 0.0)
    categories = np.where(plans.taken & ~numbers, world.limits.weights[plans.levers], 0.0).sum(axis=1)
    left = search.best.cost[rows] - 2 * TIE - categories
    wishes = np.where(numbers, prices * factors, 0.0)
    # Coarse grids first: what rounding leaves over goes to the finer ones.
    increments = np.array([feature.increment for feature in world.schema.features])
    grain = np.where(numbers, (increments * world.limits.weights / world.sd)[plans.levers], 0.0)
    for steps in np.argsort(-grain, axis=1, kind="stable").T:
        at = np.flatnonzero(wishes[np.arange(len(rows)), steps] > 0)
        cell = at, steps[at]
        budget = left[at].clip(min=0) * wishes[cell] / wishes[at].sum(axis=1)
        features, before = plans.levers[cell], plans.before[cell]
        values = _furthest(world, features, before, plans.values[cell] > before, budget)
        low, high = (
            world.grid.value(features, end[rows[at], features])
            for end in (search.row_bounds.first, search.row_bounds.last)
        )
        plans.values[cell] = values = np.clip(values, np.minimum(low, before), np.maximum(high, before))
        left[at] -= world.price(features, before, values)
        wishes[cell] = 0.0


def _furthest(world: World, features: Ints, present: Floats, upward: Bools, budget: Floats) -> Floats:
    """As far as the budget goes, and at least one increment, so that a small implied action survives."""
    grid = world.grid
    first, last = world.within_budget(features, present, budget)
    below, above = grid.ceiling(features, present) - 1, grid.floor(features, present) + 1
    return grid.value(features, np.where(upward, np.maximum(last, above), np.minimum(first, below)))
