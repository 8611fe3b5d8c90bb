"""Profiles that cost no queries: a small network's guess at them, learned in fitting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.ciar.value_grid import ValueGrid
from wayforward.networks.dense import Dense
from wayforward.search.knapsack import Profiles
from wayforward.search.search import Search
from wayforward.world.world import World


@dataclass(frozen=True)
class Forecast:
    """For a plan's end state, the network gives a height at every knot.

    Moving one feature between two of its knots is expected to change the margin by the difference.
    """

    value_grid: ValueGrid
    network: Dense
    error: float

    @property
    def n_values(self) -> int:
        return len(self.value_grid.values)

    def profiles(self, search: Search, rows: Ints) -> Profiles:
        """Around each row's best plan."""
        world, value_grid, margin = search.world, self.value_grid, search.best.margin[rows]
        state = world.play(search.row_bounds, rows, search.best.plans.take(rows))
        settings = world.settings(state)
        heights = self.network(value_grid.inputs(world, settings[0], margin))
        reached, without = (_between(heights, value_grid.positions(world, values)) for values in settings)
        reachable, cost = value_grid.within_reach(world, state)
        gain = heights - without[:, value_grid.columns]
        cell = at, knot = np.nonzero(reachable & (gain > 0))
        floor = margin - (reached - without).sum(axis=1)
        return Profiles(
            rows,
            floor,
            self.error,
            at,
            value_grid.levers[knot],
            value_grid.values[knot],
            cost[cell],
            gain[cell],
        )

    def state(self) -> dict[str, Any]:
        value_grid = {"features": self.value_grid.levers, "values": self.value_grid.values}
        # Training was in float32, so nothing is lost.
        network = self.network.state()
        for name in ("weights", "biases"):
            network[name] = [part.astype(np.float32) for part in network[name]]
        return {"knots": value_grid, "network": network, "error": self.error}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], world: World) -> Self:
        value_grid = ValueGrid(world, state["knots"]["features"], state["knots"]["values"])
        return cls(value_grid, Dense.from_state(state["network"]), state["error"])


def _between(heights: Floats, positions: Floats) -> Floats:
    below, above = (
        np.take_along_axis(heights, snap(positions).astype(np.int64), axis=1) for snap in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (positions % 1))
