"""Profiles that are measured: the model is asked about a ladder of values for every feature."""

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.profiles import Profiles, probe
from wayforward.search.search import Search
from wayforward.world.state import Plans
from wayforward.world.world import World

_RUNGS_IN_ALL = 128
_RUNGS = (2, 32)
# Small moves are cheap, so the rungs lie closer together near the present value.
_SPACING = 1.6
_GOLDEN = 0.618
_ERROR = 0.05


class Sweeps:
    """Measured profiles around each row's best plan, for a method that has learned no forecast."""

    error, rounds = _ERROR, 3

    def __init__(self, world: World) -> None:
        self.n_values = max(2 * _RUNGS_IN_ALL, (2 * _RUNGS[0] + 2) * len(world.actionable))

    def profiles(self, search: Search, rows: Ints) -> Profiles:
        return sweep(search, rows, search.best.plans.take(rows), 0)


def sweep(search: Search, rows: Ints, anchors: Plans, turn: int) -> Profiles:
    """Each turn puts the rungs between those of the turns before."""
    world, each = search.world, np.arange(len(rows))
    actionable = np.flatnonzero(world.limits.actionable).tolist()
    rungs = int(np.clip(_RUNGS_IN_ALL // len(actionable), *_RUNGS))
    own, step = np.nonzero(anchors.taken)
    parts = [(own, anchors.levers[own, step], anchors.values[own, step])]
    for feature in actionable:
        at, values = _ladder(search, rows, feature, rungs, turn)
        parts.append((at, np.full(len(at), feature), values))
        parts.append((each, np.full(len(rows), feature), np.full(len(rows), np.nan)))
    at, features, values = map(np.concatenate, zip(*parts, strict=True))
    total, margin = probe(search, rows[at], anchors.take(at), features, values)
    dropped = np.isnan(values)
    cost_without, margin_without = np.full((2, len(rows), len(world.sd)), np.nan)
    cell = at[dropped], features[dropped]
    cost_without[cell], margin_without[cell] = total[dropped], margin[dropped]
    cost, gain = total - cost_without[at, features], margin - margin_without[at, features]
    anchored = search.cache.recall(rows, world.play(search.row_bounds, rows, anchors).values).margin
    floor = anchored - np.nansum(anchored[:, None] - margin_without, axis=1)
    return Profiles(rows, floor, _ERROR, at, features, values, cost, gain)


def _ladder(search: Search, rows: Ints, feature: int, rungs: int, turn: int) -> tuple[Ints, Floats]:
    """Values that alone cost less than the best plan, and the position of each one's row."""
    world, row_bounds, grid = search.world, search.row_bounds, search.world.grid
    features, present, budget = (
        np.full(len(rows), feature),
        row_bounds.origin[rows, feature],
        search.best.cost[rows],
    )
    low, high = world.within_budget(features, present, budget)
    first = np.maximum(row_bounds.first[rows, feature], low)[:, None]
    last = np.minimum(row_bounds.last[rows, feature], high)[:, None]
    if world.is_category[feature]:
        count, shown = len(world.schema.features[feature].levels), 2 * rungs
        codes = (np.arange(min(count, shown)) + turn * shown) % count
        indices = np.where(world.limits.weights[feature] < budget[:, None], codes, np.nan)
    else:
        below, above = (snap(features, present)[:, None] for snap in (grid.floor, grid.ceiling))
        steps = np.arange(1, rungs + 1)
        shares = ((steps - _GOLDEN * turn % 1) / rungs) ** _SPACING
        rising = below + np.maximum(np.ceil((last - below) * shares), steps)
        falling = above - np.maximum(np.ceil((above - first) * shares), steps)
        indices = np.hstack([rising, falling])
    at, column = np.nonzero((indices >= first) & (indices <= last) & ~np.isnan(present[:, None]))
    return at, grid.value(features[at], indices[at, column])
