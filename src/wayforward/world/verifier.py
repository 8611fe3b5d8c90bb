"""Replaying a proposal from its original row, and checking every rule on the row that the user will get."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.tables.table import Table
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

# How far a column's own dtype may move a value: float32 rounding, with room to spare.
_STORAGE_ERROR = 1e-6
_FLOAT32_NOISE = 2 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Replay:
    """Plans followed to the letter from their original rows."""

    rows: Ints
    plans: Plans
    path: Floats
    """Shape (plans, steps + 1, features): the row at the start and after each step."""
    implied: Bools
    """Which steps are the very action that `implies` asked for at that point."""
    legal: Bools
    """Whether every step was open when it was taken, and the budgets were kept."""
    unstopped: Floats
    """The end states if effects stopped only where they must. Most are the same as `ends`."""
    quotes: Floats
    """Shape (plans, steps, 3): each step's amount, money and months."""

    @property
    def ends(self) -> Floats:
        return self.path[:, -1]

    @property
    def costs(self) -> Floats:
        return self.plans.costs

    def take(self, at: Ints) -> "Replay":
        return Replay(
            self.rows[at],
            self.plans.take(at),
            rows_of(self.path, at),
            rows_of(self.implied, at),
            self.legal[at],
            rows_of(self.unstopped, at),
            rows_of(self.quotes, at),
        )

    def joined(self, other: "Replay") -> "Replay":
        plans = Plans.stack([self.plans, other.plans])

        def both(name: str, mode: Literal["edge", "constant"]) -> Any:
            parts = [(getattr(one, name), plans.n_steps - one.plans.n_steps) for one in (self, other)]
            widths = [[(0, extra * (axis == 1)) for axis in range(part.ndim)] for part, extra in parts]
            return np.concatenate(
                [np.pad(part, width, mode) for (part, _), width in zip(parts, widths, strict=True)]
            )

        rows, legal = np.append(self.rows, other.rows), np.append(self.legal, other.legal)
        steps = both("path", "edge"), both("implied", "constant")
        return Replay(
            rows,
            plans,
            *steps,
            legal,
            np.concatenate([self.unstopped, other.unstopped]),
            both("quotes", "constant"),
        )


def replay(world: World, table: Table, rows: Ints, plans: Plans) -> Replay:
    state = world.start(world.row_bounds(rows_of(table.values, rows)), np.arange(len(rows)))
    path, costs = state.values[:, None].repeat(plans.n_steps + 1, axis=1), np.zeros(plans.levers.shape)
    implied, legal = np.zeros(plans.levers.shape, dtype=bool), np.ones(len(rows), dtype=bool)
    quotes = np.zeros((*plans.levers.shape, 3))
    for step in range(plans.n_steps):
        at = (plans.levers[:, step] != NO_ACTION).nonzero()[0]
        levers, values = plans.levers[at, step], plans.values[at, step]
        permitted = world.permits(state, at, levers, values)
        legal[at[~permitted]] = False
        at, levers, values = at[permitted], levers[permitted], values[permitted]
        owed_levers, owed_values = world.owed(state, at)
        implied[at, step] = (owed_levers == levers) & (owed_values == values)
        costs[at, step] = world.spend(state, at, levers, values)
        quotes[at, step] = world.quote(state, at, levers, values)
        world.step(state, at, levers, values)
        path[:, step + 1] = state.values
    legal &= state.is_carried_out(np.arange(len(rows)))
    return Replay(rows, replace(plans, costs=costs), path, implied, legal, world.unstopped(state), quotes)


def final_rows(world: World, table: Table, replayed: Replay) -> tuple[Table, Bools]:
    """The end states in the user's own columns and dtypes, read afresh, and which of them keep every rule."""
    final = Table(table.schema, table.for_user(replayed.rows, replayed.ends))
    origin, ends, judged = rows_of(table.values, replayed.rows), replayed.ends, final.values
    keeps_rules = replayed.legal.copy()
    if (judged != ends).any():
        stored = np.isclose(judged, ends, rtol=_STORAGE_ERROR, atol=table.resolution, equal_nan=True)
        keeps_rules &= stored.all(axis=1)
        # The last bit of a fraction in float32 decides no rule, and nor does a cell that was left alone.
        is_noise = (np.abs(judged - ends) <= _FLOAT32_NOISE * np.abs(ends)) & (ends != np.rint(ends))
        judged = np.where(is_noise | (ends == origin), ends, judged)
        keeps_rules &= (world.limits.short_of_policy(origin, judged) == 0) | (
            world.limits.short_of_policy(origin, ends) > 0
        )
    keeps_rules &= world.limits.kept(origin, judged)
    keeps_rules[list(final.problems)] = False
    return final, keeps_rules
