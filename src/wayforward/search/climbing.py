"""A search for rows that no proposal solved: follow the model's score, one changed action at a time."""

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.search.repair import repair
from wayforward.search.search import Search
from wayforward.world.state import NO_ACTION, Plans

_MOST_LEVELS_A_ROUND = 24
# Every probe is a whole row, so probing all features at once takes memory by the square of the columns.
_FEATURES_AT_A_TIME = 32
_CELLS_AT_A_TIME = 150_000


def climb(search: Search, rows: Ints, rounds: int, points: int) -> None:
    """From each row's closest attempt, try `points` values of every feature, and move on from the best."""
    world = search.world
    for turn in range(rounds):
        rows = rows[~search.solved(rows) & ~search.exhausted[rows]]
        if not len(rows):
            return
        margins = search.closest.margin[rows]
        for part in batches(world.actionable, _FEATURES_AT_A_TIME):
            left = rows[~search.solved(rows)]
            for some in batches(left, _CELLS_AT_A_TIME // (len(part) * points * len(world.sd))):
                at, features, values = _probes(search, some, part, points, turn)
                search.attempt(*_edited(search, some[at], features, values))
        # The next round tries other points, so one round without a gain is not the end.
        rows = rows[(search.closest.margin[rows] > margins) | (turn % 2 == 0)]


def _probes(search: Search, rows: Ints, part: Ints, points: int, turn: int) -> tuple[Ints, Ints, Floats]:
    world, row_bounds = search.world, search.row_bounds
    probes = []
    for feature in part.tolist():
        first, last = row_bounds.first[rows, feature, None], row_bounds.last[rows, feature, None]
        if world.has_levels[feature]:
            count = len(world.schema.features[feature].levels)
            codes = (np.arange(min(count, _MOST_LEVELS_A_ROUND)) + turn * _MOST_LEVELS_A_ROUND) % count
            indices = np.where((codes >= first) & (codes <= last), codes, np.nan)
        else:
            first, last = (_furthest(search, rows, feature, end[:, 0])[:, None] for end in (first, last))
            inner = (np.arange(points - 2) + (0.5 + 0.618 * turn) % 1) / (points - 2)
            indices = np.where(
                first <= last, np.rint(first + np.array([0, 1, *inner]) * (last - first)), np.nan
            )
        at, column = np.nonzero(~np.isnan(indices))
        features = np.full(len(at), feature)
        probes.append((at, features, world.grid.value(features, indices[at, column])))
    at, features, values = map(np.concatenate, zip(*probes, strict=True))
    return at, features, values


def _furthest(search: Search, rows: Ints, feature: int, ends: Floats) -> Floats:
    """One end of a feature's span, pulled back to where it keeps the rules, so that probes are not wasted."""
    world = search.world
    if not world.refuses_ends:
        return ends
    state, at, features = search.start(rows), np.arange(len(rows)), np.full(len(rows), feature)
    values = world.nearest(state, at, features, world.grid.value(features, ends))
    at, ends = at[~np.isnan(values)], ends.copy()
    ends[at] = np.rint(
        world.grid.position(features[at], repair(world, state, at, features[at], values[at])[0])
    )
    return ends


def _edited(search: Search, rows: Ints, features: Ints, values: Floats) -> tuple[Ints, Plans]:
    """The closest plans with one action changed or added. In a full plan, it replaces each in turn."""
    closest = search.closest.plans.take(rows)
    plans = closest.widened(closest.n_steps + 1)
    own, length = plans.levers == features[:, None], plans.taken.sum(axis=1, keepdims=True)
    spare = np.where(length < search.world.most_actions, np.arange(plans.n_steps) == length, plans.taken)
    at, steps = np.nonzero(np.where(own.any(axis=1, keepdims=True), own, spare))
    plans, each = plans.take(at), np.arange(len(at))
    unchanged = values[at] == search.row_bounds.origin[rows[at], features[at]]
    plans.levers[each, steps], plans.values[each, steps] = (
        np.where(unchanged, NO_ACTION, features[at]),
        values[at],
    )
    return rows[at], plans
