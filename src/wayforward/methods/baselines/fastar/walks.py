"""FastAR's states and moves: rows that walk, one small step on one feature at a time."""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.world.state import RowBounds, State
from wayforward.world.world import World


class Walks:
    """A batch of walks. Move 2i lowers the i-th actionable feature, and move 2i + 1 raises it.

    A walk's position is continuous, even in a category, whose codes are treated as numbers. Its `values`
    are the legal row nearest to that position, and are what the model sees.
    """

    def __init__(self, world: World, row_bounds: RowBounds, rows: Ints, step_size: float) -> None:
        # FastAR knows no bands, and sets actionable features itself. Only indirect ones follow their causes.
        indirect = {at: each for at, each in world.mechanisms.items() if not world.limits.actionable[at]}
        self._world = World(world.fitted_limits, indirect, tightened=world.limits)
        self._people = row_bounds
        features = world.schema.features
        low = np.array([0 if each.has_levels else each.low for each in features], dtype=np.float64)
        high = np.array([len(each.levels) - 1 if each.has_levels else each.high for each in features])
        self._middle, self._half_range = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
        self._stride = step_size * self._half_range
        self._gappy = np.flatnonzero([each.has_gaps for each in features])
        self.n_moves = 2 * len(world.actionable)
        self.rows = rows.copy()
        self.values: Floats = row_bounds.origin[rows]
        # Counted in strides, so that a step there and a step back give the row's own value exactly.
        self._offsets = np.zeros(self.values.shape)

    def restart(self, at: Ints, rows: Ints) -> None:
        self.rows[at], self.values[at], self._offsets[at] = rows, self._people.origin[rows], 0.0

    def scaled(self, values: Floats) -> Floats:
        """Each training range as [-1, 1], with missing cells in the middle."""
        return np.asarray(np.nan_to_num((values - self._middle) / self._half_range))

    def observe(self, at: Ints) -> Floats:
        """The scaled positions, and which cells are missing."""
        position = self._position(self.rows[at], self._offsets[at])
        position = np.where(self._world.limits.actionable, position, self.values[at])
        return np.hstack([self.scaled(position), np.isnan(position[:, self._gappy])])

    def move(self, at: Ints, moves: Ints) -> Bools:
        """Make one move in each walk, and say which were allowed. The other walks stay where they are."""
        features, signs = self._world.actionable[moves // 2], 2 * (moves % 2) - 1
        allowed = self._has_room(at, features, signs)
        at, features, signs = at[allowed], features[allowed], signs[allowed]
        offsets, each = self._offsets[at], np.arange(len(at))
        offsets[each, features] += signs
        state = self._settled(self.rows[at], offsets)
        kept = self._world.acceptable(state, each, mended=False)
        self._offsets[at[kept]], self.values[at[kept]] = offsets[kept], state.values[kept]
        allowed[allowed] = kept
        return allowed

    def _position(self, rows: Ints, offsets: Floats) -> Floats:
        return np.asarray(self._people.origin[rows] + offsets * self._stride)

    def _has_room(self, at: Ints, features: Ints, signs: Ints) -> Bools:
        """A missing cell has none, since its bounds are NaN."""
        rows, limits = self.rows[at], self._world.limits
        position = self._position(rows, self._offsets[at])[np.arange(len(at)), features]
        low, high = (bound[rows, features] for bound in self._people.acceptable)
        up, down = limits.may_rise[features] & (position < high), limits.may_fall[features] & (position > low)
        return np.where(signs > 0, up, down)

    def _legal(self, rows: Ints, offsets: Floats) -> State:
        world, row_bounds = self._world, self._people
        low, high = (bound[rows] for bound in row_bounds.acceptable)
        position = np.clip(self._position(rows, offsets), low, high)
        ends = np.where(world.has_levels, np.rint(position), position)
        return world.play(row_bounds, rows, world.actions_towards(row_bounds, rows, ends))

    def _settled(self, rows: Ints, offsets: Floats) -> State:
        """The legal rows, with features carried as far as `implies` asks. `offsets` are carried with them."""
        state = self._legal(rows, offsets)
        origin, rules = state.origin, self._world.limits.implications
        # World makes up a shortfall only in a feature that has not been acted on.
        owing = np.zeros(offsets.shape, dtype=bool)
        for rule in rules:
            owing[:, rule.then] |= rule.unmet(origin, state.values)
        offsets[owing] = 0.0
        if len(again := np.flatnonzero(owing.any(axis=1))):
            state.put(again, self._legal(rows[again], offsets[again]))
        for then in {rule.then for rule in rules}:
            change = state.values[:, then] - origin[:, then]
            carried = (offsets[:, then] == 0) & (np.abs(change) > 0)
            offsets[carried, then] = change[carried] / self._stride[then]
        return state
