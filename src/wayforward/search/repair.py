"""Keeping a search inside rules that judge the whole row.

An action that would break one is pulled back, and a plan for a row that begins by breaking a `require` is
mended. Neither asks the model, and neither defines anything: a plan may pass through such a state, and the
search may find a better way to meet the rule.
"""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches
from wayforward.world.state import NO_ACTION, Plans, RowBounds, State
from wayforward.world.world import World

_POINTS = 7
_CELLS_AT_A_TIME = 300_000
_BARELY = 1e-6


def repair(world: World, state: State, at: Ints, levers: Ints, values: Floats) -> tuple[Floats, Bools]:
    """For open actions, the furthest value on the way that keeps the rules, and whether there is one."""
    values, safe = values.copy(), np.ones(len(at), dtype=bool)
    if not world.refuses_ends or not len(at):
        return values, safe
    safe = _keeps_rules(world, state, at, levers, values)
    own = np.flatnonzero(~safe & ~world.is_category[levers])
    at, levers, grid = at[own], levers[own], world.grid
    present = world.present(state, at, levers)
    sign = np.sign(values[own] - present)
    near = sign * np.where(sign > 0, grid.floor(levers, present), grid.ceiling(levers, present))
    far = sign * np.rint(grid.position(levers, values[own]))
    while len(wide := np.flatnonzero(far - near > 1)):
        middle = np.floor((near[wide] + far[wide]) / 2)
        tried = grid.value(levers[wide], sign[wide] * middle)
        kept = _keeps_rules(world, state, at[wide], levers[wide], tried)
        near[wide[kept]], far[wide[~kept]] = middle[kept], middle[~kept]
        usable = kept & world.permits(state, at[wide], levers[wide], tried)
        values[own[wide[usable]]], safe[own[wide[usable]]] = tried[usable], True
    return values, safe


def _keeps_rules(world: World, state: State, at: Ints, levers: Ints, values: Floats) -> Bools:
    trial, each = state.take(at), np.arange(len(at))
    world.step(trial, each, levers, values)
    return world.acceptable(trial, each, settled=False, mended=False)


def play_within_rules(world: World, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
    """`World.play`. A plan whose end is refused is played again: pulled back, or mended."""
    state = world.play(row_bounds, rows, plans)
    if not world.refuses_ends or not len(
        bad := np.flatnonzero(~world.acceptable(state, np.arange(len(state))))
    ):
        return state
    unmet = bad[world.in_breach(row_bounds.origin[rows[bad]])]
    if len(unmet):
        bad = bad[~world.acceptable(state, bad, mended=False)]
    state.put(bad, _pulled_back(world, row_bounds, rows[bad], plans.take(bad)))
    if len(unmet):
        state.put(unmet, mend(world, state.take(unmet)))
    return state


def _pulled_back(world: World, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
    again = world.start(row_bounds, rows)
    for levers, wanted in zip(plans.levers.T, plans.values.T, strict=True):
        at = np.flatnonzero(levers != NO_ACTION)
        values = world.nearest(again, at, levers[at], wanted[at])
        at, values = at[~np.isnan(values)], values[~np.isnan(values)]
        values, safe = repair(world, again, at, levers[at], values)
        world.step(again, at[safe], levers[at[safe]], values[safe])
    world.settle(again)
    return again


def mend(world: World, state: State) -> State:
    """Each round sets the one lever that brings the conditions nearest, by as little as does that."""
    inputs = sorted({at for condition in world.limits.conditions for at in condition.inputs})
    levers = np.flatnonzero(world.effects.moves[:, inputs].any(axis=1) & world.usable).tolist()
    at, gaps = np.arange(len(state)), _gaps(world, state)
    for _ in levers:
        if not len(at := at[gaps[at] > 0]):
            break
        some = state.take(at)
        values, left, costs = np.array([_best_value(world, some, lever) for lever in levers]).T.swapaxes(0, 1)
        chosen = np.arange(len(at)), _least(left, costs)
        plans = _edited(some.plans, np.take(levers, chosen[1]), values[chosen])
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


def _best_value(world: World, state: State, lever: int) -> Floats:
    """For each state, a value with its gap and its cost: from every level, or by closing in on a number."""
    first, last = (
        np.nan_to_num(end[state.rows, lever]) for end in (state.row_bounds.first, state.row_bounds.last)
    )
    n_points = int(world.n_levels[lever]) or _POINTS
    best, at = np.empty((3, len(state))), np.arange(len(state))
    while len(at):
        indices = np.rint(first[at, None] + (last - first)[at, None] * np.linspace(0, 1, n_points))
        values = world.grid.value(np.full(indices.shape, lever), indices)
        gaps, costs = _tried(world, state, at.repeat(n_points), lever, values.ravel()).reshape(
            2, *values.shape
        )
        each, point = np.arange(len(at)), _least(gaps, costs)
        best[:, at] = values[each, point], gaps[each, point], costs[each, point]
        is_coarse = last[at] - first[at] >= n_points
        first[at] = indices[each, np.maximum(point - 1, 0)]
        last[at] = indices[each, np.minimum(point + 1, n_points - 1)]
        at = at[is_coarse]
    return best


def _tried(world: World, state: State, at: Ints, lever: int, values: Floats) -> Floats:
    outcomes = np.empty((2, len(at)))
    for part in batches(np.arange(len(at)), _CELLS_AT_A_TIME // len(world.sd)):
        plans = _edited(state.plans.take(at[part]), np.full(len(part), lever), values[part])
        played = world.play(state.row_bounds, state.rows[at[part]], plans)
        outcomes[:, part] = _gaps(world, played), played.cost
    return outcomes


def _edited(plans: Plans, levers: Ints, values: Floats) -> Plans:
    """The plans with one action changed, or added first, so that a full plan loses its last instead."""
    own = plans.levers == levers[:, None]
    added = np.where(own.any(axis=1), NO_ACTION, levers)
    return Plans.of(
        np.column_stack([added, plans.levers]),
        np.column_stack([values, np.where(own, values[:, None], plans.values)]),
    )
