"""Changes that a user asks about, taken through World whether or not they are open."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.mechanisms import LevelMechanism
from wayforward.errors import DataError, listing, quoted, suggestion
from wayforward.rules.actions import BoundAction
from wayforward.rules.limits import Limits
from wayforward.tables.cells import LevelFinder, is_truth, numpy_dtype, plain, read_number
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import as_meant, differs
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Feature, Kind, Schema
from wayforward.world.state import State
from wayforward.world.world import World


@dataclass(frozen=True)
class Move:
    """One change. Arrays have an entry for each row."""

    lever: int
    value: float
    """A column's encoded value, or a named action's amount."""
    taken: Bools
    """False where a cell that it needs is missing, or a column has that value already."""
    unusual: Bools
    """Where the value lay outside its band, or a named action was not open at that amount."""
    band: tuple[Floats, Floats]
    """For a number with causes, the least and the most that lay inside it; otherwise NaN."""


def encode_changes(limits: Limits, changes: object) -> dict[int, float]:
    """By lever. A named action with no amount is taken with True, and left out with False."""
    if not isinstance(changes, Mapping):
        raise DataError(f"Changes are a dict from column to new value, not a {type(changes).__name__}.")
    schema, cells = limits.schema, dict[int, list[tuple[str, Any]]]()
    count = len(schema.features)
    levers = schema.positions | {action.name: at for at, action in enumerate(limits.actions, count)}
    for key, value in changes.items():
        if (name := str(key)) not in levers:
            subject = "column or action" if limits.actions else "column"
            raise DataError(f"There is no {subject} {quoted(key)} to change. {suggestion(key, levers)}")
        cells.setdefault(levers[name], []).append((name, value))
    values = {
        at: _value(schema, schema.features[at], own)
        if at < count
        else _amount(limits.actions[at - count], own[0][1])
        for at, own in cells.items()
    }
    return {at: value for at, value in values.items() if value is not None}


def _amount(action: BoundAction, value: Any) -> float | None:
    if not action.has_amount:
        if not np.isscalar(value) or plain(value) not in (0, 1):
            raise DataError(
                f"The action {quoted(action.name)} has no amount: give true, not {quoted(value)}."
            )
        return 1.0 if value else None
    if is_truth(value) or not isinstance(value, Real | Decimal) or not math.isfinite(read_number(value)):
        raise DataError(f"The action {quoted(action.name)} takes an amount, which {quoted(value)} is not.")
    return as_meant(read_number(value))


def _value(schema: Schema, feature: Feature, cells: list[tuple[str, Any]]) -> float:
    """`cells` are the changes that name this feature, or its dummy columns."""
    (name, value), *others = cells
    if all(key in feature.dummies and plain(flag) in (0, 1) for key, flag in cells):
        return _level_of_dummies(feature, {key: bool(flag) for key, flag in cells})
    if others:
        raise DataError(
            f"The changes set {quoted(feature.name)} twice: {quoted(others[0][0])} is part of it."
        )
    if feature.kind is Kind.OPAQUE:
        raise DataError(f"{quoted(name)} is free text, a date or an identifier, which cannot be changed.")
    if not feature.has_levels:
        return _number(schema, feature, value)
    if (code := LevelFinder(feature.levels)(value)) < 0 or (is_truth(value) and feature.refuses_truths):
        raise DataError(f"{quoted(name)} has no level {quoted(value)}. {level_hint(feature, value)}")
    return float(code)


def _level_of_dummies(feature: Feature, flags: dict[str, bool]) -> float:
    """Of a thermometer's, the one next to the dummy that was named."""
    codes = np.arange(len(feature.levels))
    fitting = codes[
        np.all([feature.is_on(feature.dummies.index(key), codes) == on for key, on in flags.items()], axis=0)
    ]
    if feature.thermometer and len(fitting):
        return float(fitting[0 if any(flags.values()) else -1])
    if len(fitting) != 1:
        dummies = listing(feature.dummies)
        raise DataError(f"The changes leave {quoted(feature.name)} unclear: set just one of {dummies} to 1.")
    return float(fitting[0])


def _number(schema: Schema, feature: Feature, value: Any) -> float:
    subject, number = f"{quoted(feature.name)} cannot be {quoted(value)}", read_number(value)
    if LevelFinder(feature.special)(value) >= 0:
        raise DataError(f"{subject}: that is a special code, not a quantity.")
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not math.isfinite(number):
        raise DataError(f"{subject}: it takes one finite number.")
    dtype, number = training_dtype(schema.columns[feature.columns[0]]), as_meant(number)
    if numpy_dtype(dtype).kind in "iu" and not number.is_integer():
        raise DataError(f"{subject}: the model takes it as {dtype}, which cannot hold that.")
    return number


def try_changes(
    world: World, origin: Floats, changes: Mapping[int, float], draw: tuple[Ints, Floats] | None = None
) -> tuple[State, list[Move]]:
    """The rows after every change and its effects. No rule adds a change. `draw` is members and luck."""
    row_bounds, unbounded = world.row_bounds(origin), np.full((len(origin), len(world.sd)), np.inf)
    # With no other limit on an action, what World leaves open is the band alone.
    state = world.start(replace(row_bounds, first=-unbounded, last=unbounded), np.arange(len(origin)))
    if draw is not None:
        state.row_bounds = replace(state.row_bounds, possible=row_bounds.certain)
        state.members, state.luck = draw
    moves = []
    for lever, value in changes.items():
        if lever < world.n_features:
            taken = differs(np.array([value]), state.values[:, lever])
        else:
            needs = world.limits.actions[lever - world.n_features].needs
            taken = np.asarray(~np.isnan(origin[:, needs]).any(axis=1))
        at = np.flatnonzero(taken)
        levers = np.full(len(at), lever)
        values = world.as_pulled(state, at, levers, np.full(len(at), value))
        moves.append(move := Move(lever, value, taken, *_band(world, state, at, lever, value)))
        if lever >= world.n_features:
            is_open = world.actions.is_open(state, at, levers - world.n_features, values)
            move.unusual[at] = ~is_open | (values != np.rint(values))
        world.step(state, at, levers, values)
    return state, moves


def without_formulas_for(world: World, changes: Mapping[int, float]) -> World:
    """A derived feature that is set by hand stays as it was set."""
    fitted = world.fitted_limits
    if not changes.keys() & fitted.formulas.keys():
        return world
    formulas = {at: formula for at, formula in fitted.formulas.items() if at not in changes}
    return World(replace(fitted, formulas=formulas), world.mechanisms, tightened=world.limits)


def _band(
    world: World, state: State, at: Ints, feature: int, value: float
) -> tuple[Bools, tuple[Floats, Floats]]:
    unusual, (low, high) = np.zeros(len(state), dtype=bool), np.full((2, len(state)), np.nan)
    mechanism = world.mechanisms.get(feature)
    if isinstance(mechanism, LevelMechanism):
        unusual[at] = ~world.columns.likely(state, at, feature)[:, int(value)]
    elif mechanism is not None:
        features, values, grid = np.full(len(at), feature), np.full(len(at), value), world.grid
        first, last = world.span(state, at, features)
        unusual[at] = (grid.ceiling(features, values) < first) | (grid.floor(features, values) > last)
        low[at], high[at] = grid.value(features, first), grid.value(features, last)
    return unusual, (low, high)
