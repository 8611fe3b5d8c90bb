"""Changes that a user asks about, taken through World whether or not they are open."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.mechanisms import LevelMechanism
from wayforward.tables.noise import differs
from wayforward.world.changes import Change
from wayforward.world.state import State
from wayforward.world.world import World


@dataclass(frozen=True)
class Move:
    """One change. Arrays have an entry for each row."""

    lever: int
    values: Floats
    """A column's encoded value, or a named action's amount. NaN for a row that was given none."""
    taken: Bools
    """False where a cell that it needs is missing, or a column has that value already."""
    unusual: Bools
    """Where the value lay outside its band, or a named action was not open at that amount."""
    band: tuple[Floats, Floats]
    """For a number with causes, the least and the most that lay inside it; otherwise NaN."""


def try_changes(
    world: World,
    origin: Floats,
    changes: Mapping[int, Change | Floats],
    draw: tuple[Ints, Floats] | None = None,
) -> tuple[State, list[Move]]:
    """The rows after every change and its effects. No rule adds a change. `draw` is members and luck."""
    row_bounds, unbounded = world.row_bounds(origin), np.full((len(origin), len(world.sd)), np.inf)
    # With no other limit on an action, what World leaves open is the band alone.
    state = world.start(replace(row_bounds, first=-unbounded, last=unbounded), np.arange(len(origin)))
    if draw is not None:
        state.row_bounds = replace(state.row_bounds, possible=row_bounds.certain)
        state.members, state.luck = draw
    moves = []
    for lever, change in changes.items():
        value = change(origin, state.values) if callable(change) else change
        if lever < world.n_features:
            taken = differs(value, state.values[:, lever])
        else:
            needs = world.limits.actions[lever - world.n_features].needs
            taken = np.asarray(~np.isnan(origin[:, needs]).any(axis=1) & ~np.isnan(value))
        at = np.flatnonzero(taken)
        levers = np.full(len(at), lever)
        values = world.as_pulled(state, at, levers, value[at])
        moves.append(move := Move(lever, value, taken, *_band(world, state, at, lever, value[at])))
        if lever >= world.n_features:
            is_open = world.actions.is_open(state, at, levers - world.n_features, values)
            move.unusual[at] = ~is_open | (values != np.rint(values))
        world.step(state, at, levers, values)
    return state, moves


def without_formulas_for(world: World, changes: Mapping[int, object]) -> World:
    """A derived feature that is set by hand stays as it was set."""
    fitted = world.fitted_limits
    if not changes.keys() & fitted.formulas.keys():
        return world
    formulas = {at: formula for at, formula in fitted.formulas.items() if at not in changes}
    return World(replace(fitted, formulas=formulas), world.mechanisms, tightened=world.limits)


def _band(
    world: World, state: State, at: Ints, feature: int, values: Floats
) -> tuple[Bools, tuple[Floats, Floats]]:
    unusual, (low, high) = np.zeros(len(state), dtype=bool), np.full((2, len(state)), np.nan)
    mechanism = world.mechanisms.get(feature)
    if isinstance(mechanism, LevelMechanism):
        unusual[at] = ~world.columns.likely(state, at, feature)[np.arange(len(at)), values.astype(np.int64)]
    elif mechanism is not None:
        features, grid = np.full(len(at), feature), world.grid
        first, last = world.span(state, at, features)
        unusual[at] = (grid.ceiling(features, values) < first) | (grid.floor(features, values) > last)
        low[at], high[at] = grid.value(features, first), grid.value(features, last)
    return unusual, (low, high)
