"""A state as the policy's input."""

from typing import Any

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.plans.state import State
from wayforward.plans.world import Options, World
from wayforward.tables.schema import Kind

_FAR = 50.0
# Ramps over each actionable number's range, so that the policy can learn where a tree's steps are.
_MOST_RAMPS = 11
_RAMPS_IN_ALL = 180
_RAMPED = 2.2


def squash(z: Floats) -> Floats:
    """About the identity near zero and logarithmic in the tails, so that skewed columns need no care."""
    return 2 * np.arcsinh(np.clip(np.nan_to_num(z), -_FAR, _FAR) / 2)


class Observer:
    """The paper's state is the row and which features are still open.

    An informed one adds the model's margin, the room left each way, what has changed, the actions left,
    where in its range each number lies, and whether the row as it stands keeps the rules.
    """

    def __init__(self, world: World, *, informed: bool) -> None:
        features = world.schema.features
        self._informed = informed
        self._ordered = np.flatnonzero([feature.kind in (Kind.NUMBER, Kind.ORDINAL) for feature in features])
        self._mean = np.array([feature.mean for feature in features])
        self._levelled = np.flatnonzero(world.has_levels)
        counts = [len(features[position].levels) for position in self._levelled]
        self._gappy = np.flatnonzero(
            [feature.has_gaps and feature.kind is Kind.NUMBER for feature in features]
        )
        self._scaled = np.flatnonzero(~world.is_category[world.actionable])
        self._mutable = np.flatnonzero(world.fitted_limits.mutable)
        n_ramps = min(_MOST_RAMPS, _RAMPS_IN_ALL // max(len(self._scaled), 1))
        self._ramp_width = 2 * _RAMPED / max(n_ramps, 1)
        self._ramps = (np.arange(n_ramps) + 0.5) * self._ramp_width - _RAMPED
        dense = len(self._ordered) + len(self._gappy) + len(world.actionable)
        dense += (
            2 * len(self._scaled) + len(self._mutable) + 4 + len(self._scaled) * n_ramps if informed else 0
        )
        self._offsets = dense + np.cumsum([0, *counts])[:-1]
        self.size = dense + sum(counts)

    def __call__(
        self, world: World, state: State, at: Ints, options: Options, margin: Floats, dtype: Any
    ) -> Any:
        values = state.values[at]
        standard = (values[:, self._ordered] - self._mean[self._ordered]) / world.sd[self._ordered]
        parts = [squash(standard), np.isnan(values[:, self._gappy]), options.open]
        if self._informed:
            parts += self._information(world, state, at, options, margin)
        observed = np.zeros((len(at), self.size), dtype=dtype)
        dense = np.concatenate(parts, axis=1)
        observed[:, : dense.shape[1]] = dense
        codes = values[:, self._levelled]
        row, column = np.nonzero(~np.isnan(codes))
        observed[row, self._offsets[column] + codes[row, column].astype(np.int64)] = 1
        return observed

    def _information(
        self, world: World, state: State, at: Ints, options: Options, margin: Floats
    ) -> list[Any]:
        values, origin = state.values[at], state.people.origin[state.rows[at]]
        scaled = world.actionable[self._scaled]
        features = np.broadcast_to(scaled, (len(at), len(scaled)))
        room = [
            (world.grid.value(features, end[:, self._scaled]) - values[:, scaled]) / world.sd[scaled]
            for end in (options.first, options.last)
        ]
        moved = (values - origin)[:, self._mutable] / world.sd[self._mutable]
        moved = np.where(world.is_category[self._mutable], np.abs(moved) > 0, moved)
        left = state.steps_left(at)
        status = [
            squash(2 * margin),
            np.tanh(8 * np.nan_to_num(margin)),
            1 / left,
            ~world.acceptable(state, at),
        ]
        is_open = options.open[:, self._scaled]
        standard = np.nan_to_num((values[:, scaled] - self._mean[scaled]) / world.sd[scaled])
        ramps = ((standard[:, :, None] - self._ramps) / self._ramp_width).clip(-0.5, 0.5)
        return [
            *(np.tanh(np.nan_to_num(side) / 2) * is_open for side in room),
            squash(moved),
            ramps.reshape(len(at), -1),
            np.column_stack(status),
        ]
