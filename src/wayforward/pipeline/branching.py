"""Limits on one person's actions that rule out a plan they already have, so that a search finds another."""

from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.world.state import NO_ACTION, Plans, RowBounds
from wayforward.world.world import World

_LESS = 0.1
_MOST_BRANCHES = 4


@dataclass(frozen=True)
class Branches:
    """Each branch is one row under a list of its own limits. The limits are kept in the shape of plans."""

    rows: Ints
    limits: Plans
    """A category may not be set to the value. A number may not be acted on if the value is NaN, and otherwise
    may go no further from `before` than the value."""

    @classmethod
    def unlimited(cls, rows: Ints) -> "Branches":
        return cls(rows, Plans.empty(len(rows)))

    def take(self, at: Ints) -> "Branches":
        return Branches(self.rows[at], self.limits.take(at))

    def joined(self, other: "Branches") -> "Branches":
        return Branches(np.append(self.rows, other.rows), Plans.stack([self.limits, other.limits]))

    def without_each(self, world: World, plans: Plans) -> "Branches":
        """For each dear action of each branch's plan, a branch that rules it out."""
        at, step = np.nonzero(plans.dearest(_MOST_BRANCHES))
        ruled_out = Plans(*(part[at, step, None] for part in plans.parts))
        ruled_out.values[~world.is_category[ruled_out.levers]] = np.nan
        return self.take(at)._with(ruled_out)

    def with_less_of_each(self, world: World, plans: Plans) -> "Branches":
        """For each dear number of each branch's plan, a branch with less of it and no more of the others.

        Only an action that the plan lacks can then make up for it.
        """
        numbers = plans.taken & ~world.is_category[plans.levers]
        at, step = np.nonzero(numbers & plans.dearest(_MOST_BRANCHES))
        caps, cell = (
            replace(plans, levers=np.where(numbers, plans.levers, NO_ACTION)).take(at),
            (np.arange(len(at)), step),
        )
        caps.values[cell] -= _LESS * (caps.values[cell] - caps.before[cell])
        return self.take(at)._with(caps)

    def _with(self, limits: Plans) -> "Branches":
        parts = zip(self.limits.parts, limits.parts, strict=True)
        return Branches(self.rows, Plans(*(np.hstack(pair) for pair in parts)))

    def row_bounds(self, world: World, origin: Floats) -> RowBounds:
        """One person for each branch. `origin` is by branch too."""
        row_bounds = world.row_bounds(origin)
        at, step = np.nonzero(self.limits.levers != NO_ACTION)
        levers, values, before, _ = (part[at, step] for part in self.limits.parts)
        barred = {}
        for lever in np.unique(levers[world.is_category[levers]]).tolist():
            own = levers == lever
            barred[lever] = np.zeros((len(origin), world.n_levels[lever]), dtype=bool)
            barred[lever][at[own], values[own].astype(np.int64)] = True
        number = ~world.is_category[levers]
        rising, falling, closed = (
            number & (values > before),
            number & (values < before),
            number & np.isnan(values),
        )
        np.minimum.at(row_bounds.last, (at[rising], levers[rising]), world.grid.floor(levers, values)[rising])
        np.maximum.at(
            row_bounds.first, (at[falling], levers[falling]), world.grid.ceiling(levers, values)[falling]
        )
        row_bounds.first[at[closed], levers[closed]], row_bounds.last[at[closed], levers[closed]] = 1, 0
        return replace(row_bounds, barred=barred)
