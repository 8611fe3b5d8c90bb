"""The values at which a forecast is made, and a row as its network sees it."""

from typing import Self

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.search.search import TIE
from wayforward.tables.schema import Kind
from wayforward.world.state import State
from wayforward.world.world import World

_KNOTS_IN_ALL = 600
_KNOTS = (12, 100)
_EVEN_SHARE = 0.15
_RAMPS_IN_ALL = 180
_MOST_RAMPS = 12
_FAR = 50.0


class ValueGrid:
    """The values at which each actionable lever's profile is forecast, side by side."""

    def __init__(self, world: World, levers: Ints, values: Floats) -> None:
        self.levers, self.values = levers, values
        self.columns: Ints = np.searchsorted(world.actionable, levers)
        """For each knot, its lever's column of `World.actionable`."""
        self._own = [np.flatnonzero(levers == lever) for lever in world.actionable]
        self._ordered = np.flatnonzero(
            [one.kind in (Kind.NUMBER, Kind.ORDINAL) for one in world.schema.features]
        )
        self._mean = np.array([one.mean for one in world.schema.features])[self._ordered]
        self._levelled = np.flatnonzero(world.has_levels)
        self._offsets = np.cumsum([0, *(len(world.schema.features[at].levels) for at in self._levelled)])
        self._ramped = np.flatnonzero(~world.has_levels[world.actionable])
        n_ramps = min(_MOST_RAMPS, _RAMPS_IN_ALL // max(len(self._ramped), 1))
        ends = np.array([[own[0], own[-1] + 1] for own in self._own])[self._ramped]
        self._ramp_width = np.diff(ends) / max(n_ramps, 1)
        self._ramp_starts = ends[:, :1] + self._ramp_width * np.arange(n_ramps)

    @classmethod
    def spread_over(cls, world: World, values: Floats) -> Self:
        """Every level, and for a number mostly quantiles, since that is where a tree puts its steps."""
        most = int(np.clip(_KNOTS_IN_ALL // len(world.actionable), *_KNOTS))
        furthest = world.furthest(world.row_bounds(values))
        value_grid = [
            _value_grid(world, lever, values[:, lever], most)
            if lever < world.n_features
            else _amounts(furthest[:, lever], most)
            for lever in world.actionable.tolist()
        ]
        return cls(world, np.repeat(world.actionable, list(map(len, value_grid))), np.concatenate(value_grid))

    def positions(self, world: World, values: Floats) -> Floats:
        """Rows by `World.actionable`: where each lever's value lies among the knots."""
        present = np.nan_to_num(values[:, world.actionable]).T
        return np.column_stack(
            [np.interp(cells, self.values[own], own) for cells, own in zip(present, self._own, strict=True)]
        )

    def inputs(self, world: World, values: Floats, margin: Floats) -> Floats:
        """The margin, each number squashed, ramps over the knots of the actionable ones, and each level."""
        standard = (values[:, self._ordered] - self._mean) / world.sd[self._ordered]
        numbers = np.arcsinh(2 * np.nan_to_num(np.column_stack([margin, standard])).clip(-_FAR, _FAR))
        positions = self.positions(world, values)[:, self._ramped, None]
        ramps = ((positions - self._ramp_starts) / self._ramp_width).clip(0, 1) - 0.5
        levels, codes = np.zeros((len(values), self._offsets[-1])), values[:, self._levelled]
        at, column = np.nonzero(~np.isnan(codes))
        levels[at, self._offsets[column] + codes[at, column].astype(np.int64)] = 1
        return np.hstack([0.7 * numbers, ramps.reshape(len(values), self._ramp_starts.size), levels])

    def within_reach(self, world: World, state: State) -> tuple[Bools, Floats]:
        """States by knots: which are open and alone cost less than the plan so far, and what each costs."""
        row_bounds, rows = state.row_bounds, state.rows
        indices = np.rint(world.grid.position(self.levers, self.values))
        cost = world.least_cost(self.levers, world.settings(state)[1][:, self.levers], self.values)
        is_open = (indices >= row_bounds.first[rows][:, self.levers]) & (
            indices <= row_bounds.last[rows][:, self.levers]
        )
        start = world.start(row_bounds, rows)
        if world.has_actions:  # What it would cost as a first step.
            at, knot = np.nonzero(is_open & (self.levers >= world.n_features))
            cost[at, knot] = world.spend(start, at, self.levers[knot], self.values[knot]).clip(min=TIE)
            is_open[at, knot] = self.values[knot] <= world.actions.counts(
                start, at, self.levers[knot] - world.n_features
            )
        for lever, own in zip(world.actionable.tolist(), self._own, strict=True):
            if world.has_levels[lever]:
                is_open[:, own] &= world.levels(start, np.arange(len(rows)), lever, banded=False)
        return is_open & (cost > 0) & (cost < state.cost[:, None]), cost


def _amounts(furthest: Floats, most: int) -> Floats:
    """From not taking a named action to as far as most rows can, closer together where that is little."""
    last = max(np.ceil(np.quantile(furthest, 0.95)), 1)
    return np.arange(last + 1) if last < most else np.unique(np.ceil(last * np.linspace(0, 1, most) ** 2))


def _value_grid(world: World, lever: int, values: Floats, most: int) -> Floats:
    if world.has_levels[lever]:
        return np.arange(world.n_levels[lever], dtype=np.float64)
    grid, bounds = world.grid, np.array([world.low[lever], world.high[lever]])
    low, high = np.where(np.isfinite(bounds), bounds, [np.nanmin(values), np.nanmax(values)])
    if len(every := grid.few_between(lever, low, high, most)):
        return every
    n_even, known = max(2, int(_EVEN_SHARE * most)), values[(values >= low) & (values <= high)]
    quantiles = np.quantile(known, np.linspace(0, 1, most - n_even)) if len(known) else []
    wanted = np.append(quantiles, np.linspace(low, high, n_even))
    indices = np.unique(np.rint(grid.position(np.full(len(wanted), lever), wanted)))
    return grid.value(np.full(len(indices), lever), indices)
