"""A state as the policy's input."""

from typing import Any

import numpy as np

from wayforward.arrays import Floats, Ints, clipped, rows_of
from wayforward.tables.schema import Kind
from wayforward.world.state import State
from wayforward.world.world import Options, World

_FAR = 50.0
# Ramps over each actionable number's range, so that the policy can learn where a tree's steps are.
_MOST_RAMPS = 11
_RAMPS_IN_ALL = 180
_RAMPED = 2.2


def _filled(z: Floats) -> Floats:
    return np.where(np.isnan(z), 0.0, z)


def squash(z: Floats) -> Floats:
    """About the identity near zero and logarithmic in the tails, so that skewed columns need no care."""
    return 2 * np.arcsinh(clipped(_filled(z), -_FAR, _FAR) / 2)


class Observer:
    """The paper's state is the row and which features are still open.

    An informed one adds the model's margin, the room left each way, what has changed, the actions left,
    where in its range each number lies, and whether the row as it stands keeps the rules.
    """

    def __init__(self, world: World, *, informed: bool) -> None:
        features = world.schema.features
        self._informed = informed
        self._ordered = np.flatnonzero([feature.kind in (Kind.NUMBER, Kind.ORDINAL) for feature in features])
        self._mean = world.resting(np.array([[feature.mean for feature in features]]))[0]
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
        self._n_dense, self.size = dense, dense + sum(counts)

    def __call__(
        self, world: World, state: State, at: Ints, options: Options, margin: Floats, dtype: Any
    ) -> Any:
        # Inputs by states until the end, since NumPy is quick along the longer axis.
        values = rows_of(state.values, at).T
        standard = (values[self._ordered] - self._mean[self._ordered, None]) / world.sd[self._ordered, None]
        parts = [squash(standard), np.isnan(values[self._gappy]), options.open.T]
        if self._informed:
            parts += self._information(world, state, at, options, margin)
        observed = np.zeros((self.size, len(at)), dtype=dtype)
        np.concatenate(parts, out=observed[: self._n_dense])
        codes = values[self._levelled]
        known = ~np.isnan(codes)
        slots = self._offsets[:, None] + np.where(known, codes, 0).astype(np.int64)
        observed[slots, np.arange(len(at))] = known
        return observed.T

    def _information(
        self, world: World, state: State, at: Ints, options: Options, margin: Floats
    ) -> list[Any]:
        origin, values = (world.resting(part).T for part in state.origin_and_values(at))
        scaled, mutable = world.actionable[self._scaled], self._mutable
        present, sd = values[scaled], world.sd[scaled, None]
        ends = np.array([options.first.T[self._scaled], options.last.T[self._scaled]])
        room = (world.grid.value(scaled[:, None], ends) - present) / sd
        moved = (values[mutable] - origin[mutable]) / world.sd[mutable, None]
        moved = np.where(world.is_category[mutable, None], np.abs(moved) > 0, moved)
        status = [
            squash(2 * margin),
            np.tanh(8 * _filled(margin)),
            1 / state.steps_left(at),
            ~world.acceptable(state, at, mended=False),
        ]
        standard = _filled((present - self._mean[scaled, None]) / sd)
        ramps = clipped((standard[:, None] - self._ramps[:, None]) / self._ramp_width, -0.5, 0.5)
        return [
            *(np.tanh(_filled(room) / 2) * options.open.T[self._scaled]),
            squash(moved),
            ramps.reshape(-1, len(at)),
            np.array(status),
        ]
