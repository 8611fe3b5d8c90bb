"""The changes that one row may choose from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.world.state import State
from wayforward.world.world import World


@dataclass(frozen=True)
class Candidates:
    """One entry for each value that some feature could be set to."""

    features: Ints
    values: Floats
    amounts: Floats
    """The change in standard deviations, or 1 for a category that is no quantity."""
    distances: Floats
    shifts: Floats
    """What the change adds to the classifier's inputs. No two features move the same input."""
    base: Floats
    """The classifier's inputs with no change."""

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def groups(self) -> dict[int, Ints]:
        """The entries of each feature."""
        return {int(own): np.flatnonzero(self.features == own) for own in np.unique(self.features)}

    def take(self, kept: Bools) -> "Candidates":
        names = ("features", "values", "amounts", "distances", "shifts")
        return replace(self, **{name: getattr(self, name)[kept] for name in names})


def open_values(world: World, state: State, n_values: int) -> tuple[Ints, Floats]:
    """Features and values that the rules let the state's one row reach. OrdCE knows nothing of bands."""
    spreads = [_spread(world, state, feature, n_values) for feature in world.actionable.tolist()]
    features = np.repeat(world.actionable, [len(spread) for spread in spreads])
    values = np.concatenate([np.empty(0), *spreads])
    legal = world.permits(state, np.zeros(len(values), dtype=np.int64), features, values, banded=False)
    return features[legal], values[legal]


def _spread(world: World, state: State, feature: int, n_values: int) -> Floats:
    """Every level; for a number, evenly spaced grid values and the smallest move either way."""
    present = state.values[0, [feature]]
    if np.isnan(present[0]):
        return np.empty(0)
    if world.has_levels[feature]:
        return np.arange(len(world.schema.features[feature].levels), dtype=np.float64)
    own = np.array([feature])
    (first,), (last,) = world.span(state, np.zeros(1, dtype=np.int64), own, banded=False)
    if first > last:
        return np.empty(0)
    beside = [world.grid.ceiling(own, present) - 1, world.grid.floor(own, present) + 1]
    indices = np.concatenate([np.rint(np.linspace(first, last, n_values)), *beside])
    indices = np.unique(np.clip(indices, first, last))
    return world.grid.value(np.full(len(indices), feature), indices)
