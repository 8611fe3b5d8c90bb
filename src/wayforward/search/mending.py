"""For a row that begins by breaking a `require`: the cheapest edit to a plan after which it holds.

It asks nothing of the model, and it defines nothing: the search may find a better way to meet the rule.
"""

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.world.state import NO_ACTION, Plans, State
from wayforward.world.world import World

_POINTS = 7
_CELLS_AT_A_TIME = 300_000
_BARELY = 1e-6


def mend(world: World, state: State) -> State:
    """Each round sets the one feature that brings the conditions nearest, by as little as does that."""
    inputs = sorted({at for condition in world.limits.conditions for at in condition.inputs})
    matters = np.array(world.effects.reaches[:, inputs].any(axis=1))
    matters[inputs] = True
    features = np.flatnonzero(matters & world.limits.actionable).tolist()
    at, gaps = np.arange(len(state)), _gaps(world, state)
    for _ in features:
        if not len(at := at[gaps[at] > 0]):
            break
        some = state.take(at)
        values, left, costs = np.array(
            [_best_value(world, some, feature) for feature in features]
        ).T.swapaxes(0, 1)
        chosen = np.arange(len(at)), _least(left, costs)
        plans = _edited(some.plans, np.take(features, chosen[1]), values[chosen])
        nearer = np.flatnonzero(left[chosen] < gaps[at])
        at = at[nearer]
        state.put(at, world.play(state.row_bounds, state.rows[at], plans.take(nearer)))
        gaps[at] = left[chosen][nearer]
    return state


def _gaps(world: World, state: State) -> Floats:
    """0 where every rule is kept. Each condition counts against its own start, since their units differ."""
    origin, gaps = state.origin, np.zeros(len(state))
    for condition in world.limits.conditions:
        now, start = (condition.excess(origin, values).clip(max=1e100) for values in (state.values, origin))
        gaps += np.where(now > 0, _BARELY + now / np.where(start > 0, now + start, now + 1), 0.0)
    return np.where(world.acceptable(state, np.arange(len(state)), mended=False), gaps, np.inf)


def _least(gaps: Floats, costs: Floats) -> Ints:
    """For each row, the cheapest of its columns with the least gap."""
    nearest = gaps.round(9) == gaps.round(9).min(axis=1, keepdims=True)
    return np.asarray(np.where(nearest, costs.round(9), np.inf).argmin(axis=1))


def _best_value(world: World, state: State, feature: int) -> Floats:
    """For each state, a value with its gap and its cost: from every level, or by closing in on a number."""
    first, last = (
        np.nan_to_num(end[state.rows, feature]) for end in (state.row_bounds.first, state.row_bounds.last)
    )
    n_points = len(world.schema.features[feature].levels) or _POINTS
    best, at = np.empty((3, len(state))), np.arange(len(state))
    while len(at):
        indices = np.rint(first[at, None] + (last - first)[at, None] * np.linspace(0, 1, n_points))
        values = world.grid.value(np.full(indices.shape, feature), indices)
        gaps, costs = _tried(world, state, at.repeat(n_points), feature, values.ravel()).reshape(
            2, *values.shape
        )
        each, point = np.arange(len(at)), _least(gaps, costs)
        best[:, at] = values[each, point], gaps[each, point], costs[each, point]
        is_coarse = last[at] - first[at] >= n_points
        first[at] = indices[each, np.maximum(point - 1, 0)]
        last[at] = indices[each, np.minimum(point + 1, n_points - 1)]
        at = at[is_coarse]
    return best


def _tried(world: World, state: State, at: Ints, feature: int, values: Floats) -> Floats:
    outcomes = np.empty((2, len(at)))
    for part in batches(np.arange(len(at)), _CELLS_AT_A_TIME // len(world.sd)):
        plans = _edited(state.plans.take(at[part]), np.full(len(part), feature), values[part])
        played = world.play(state.row_bounds, state.rows[at[part]], plans)
        outcomes[:, part] = _gaps(world, played), played.cost
    return outcomes


def _edited(plans: Plans, features: Ints, values: Floats) -> Plans:
    """The plans with one action changed, or added first, so that a full plan loses its last instead."""
    own = plans.levers == features[:, None]
    added = np.where(own.any(axis=1), NO_ACTION, features)
    return Plans.of(
        np.column_stack([added, plans.levers]),
        np.column_stack([values, np.where(own, values[:, None], plans.values)]),
    )
