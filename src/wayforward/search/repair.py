"""Keeping a search inside rules that judge the whole row, by pulling back an action that would break one.

It asks nothing of the model, and it defines nothing: a plan may still pass through such a state, where a
later action mends it.
"""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.search.mending import mend
from wayforward.world.state import NO_ACTION, Plans, RowBounds, State
from wayforward.world.world import World


def repair(world: World, state: State, at: Ints, features: Ints, values: Floats) -> tuple[Floats, Bools]:
    """For open actions, the furthest value on the way that keeps the rules, and whether there is one."""
    values, safe = values.copy(), np.ones(len(at), dtype=bool)
    if not world.refuses_ends or not len(at):
        return values, safe
    safe = _keeps_rules(world, state, at, features, values)
    own = np.flatnonzero(~safe & ~world.is_category[features])
    at, features, grid = at[own], features[own], world.grid
    present = state.values[at, features]
    sign = np.sign(values[own] - present)
    near = sign * np.where(sign > 0, grid.floor(features, present), grid.ceiling(features, present))
    far = sign * np.rint(grid.position(features, values[own]))
    while len(wide := np.flatnonzero(far - near > 1)):
        middle = np.floor((near[wide] + far[wide]) / 2)
        tried = grid.value(features[wide], sign[wide] * middle)
        kept = _keeps_rules(world, state, at[wide], features[wide], tried)
        near[wide[kept]], far[wide[~kept]] = middle[kept], middle[~kept]
        usable = kept & world.permits(state, at[wide], features[wide], tried)
        values[own[wide[usable]]], safe[own[wide[usable]]] = tried[usable], True
    return values, safe


def _keeps_rules(world: World, state: State, at: Ints, features: Ints, values: Floats) -> Bools:
    trial, each = state.take(at), np.arange(len(at))
    world.step(trial, each, features, values)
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
    for features, wanted in zip(plans.levers.T, plans.values.T, strict=True):
        at = np.flatnonzero(features != NO_ACTION)
        values = world.nearest(again, at, features[at], wanted[at])
        at, values = at[~np.isnan(values)], values[~np.isnan(values)]
        values, safe = repair(world, again, at, features[at], values)
        world.step(again, at[safe], features[at[safe]], values[safe])
    world.settle(again)
    return again
