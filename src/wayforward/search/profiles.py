"""What each action would do for a row's margin, while the rest of one plan, the anchor, stays as it is."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from wayforward.arrays import Floats, Ints, batches
from wayforward.search.repair import play_within_rules
from wayforward.search.search import Search
from wayforward.world.state import NO_ACTION, Plans

# Probes come in great numbers, and a model may expand each cell into many, as one-hot encoding does.
_CELLS_AT_A_TIME = 300_000


@dataclass(frozen=True)
class Profiles:
    """Actions for some rows. A plan's cost and margin are taken to be sums over its actions."""

    rows: Ints
    floor: Floats
    """For each row, the margin that the gains add to."""
    error: float
    """How far such a sum typically lies from the model's margin."""
    at: Ints
    """For each action, the position of its row in `rows`."""
    features: Ints
    values: Floats
    cost: Floats
    gain: Floats
    """Both against no action on that feature."""


class Forecaster(Protocol):
    """Where a method's profiles come from."""

    @property
    def rounds(self) -> int:
        """How often it is worth asking for one row: profiles hold only near the best plan."""

    @property
    def error(self) -> float: ...
    @property
    def n_values(self) -> int:
        """The most actions that a profile has for one row."""

    def profiles(self, search: Search, rows: Ints) -> Profiles: ...


def probe(
    search: Search, rows: Ints, anchors: Plans, features: Ints, values: Floats
) -> tuple[Floats, Floats]:
    """The cost and the margin of each anchor with one action set, added or, for NaN, dropped.

    A probe is no candidate, so it may cost more than the best plan, or have an action too many.
    """
    world, plans = search.world, anchors.widened(anchors.n_steps + 1)
    own = plans.levers == features[:, None]
    cell = np.arange(len(plans)), np.where(own.any(axis=1), own.argmax(axis=1), anchors.n_steps)
    plans.levers[cell], plans.values[cell] = np.where(np.isnan(values), NO_ACTION, features), values
    row_bounds = replace(
        search.row_bounds, most_actions=np.full_like(search.row_bounds.most_actions, len(world.sd))
    )
    ceilings, (cost, margin) = np.full(len(row_bounds.origin), np.inf), np.empty((2, len(rows)))
    for at in batches(np.arange(len(rows)), _CELLS_AT_A_TIME // len(world.sd)):
        state = play_within_rules(world, row_bounds, rows[at], plans.take(at))
        cost[at], margin[at] = state.cost, search.score(state, ceilings).margin
    return cost, margin
