"""What a plan can pull. A column that may be set is one kind of lever, and a named action the other."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.causal.levels import PROBABILITY_FLOOR
from wayforward.causal.mechanisms import LevelMechanism, Mechanism, NumberMechanism
from wayforward.causal.modes import surprise
from wayforward.rules.limits import Limits
from wayforward.tables.schema import Kind
from wayforward.world.effects import Effects, mean_noise
from wayforward.world.state import State

_PROBABILITY_NOISE = 1e-14


class Levers(ABC):
    """The levers of one kind. Attributes have an entry for each.

    Methods take a batch: positions `at` in a state and, for each, `which` of these levers. A column stands
    at its cell's value. Only World tells the kinds apart.
    """

    increment: Floats
    sd: Floats
    """The standard deviation of its values, which is the unit of a move."""
    low: Floats
    high: Floats
    """The range of its values over all rows."""
    reads: Bools
    """Levers by features. A proof tries every order of two levers if one can change what the other reads."""
    cost_floor: Floats
    """No move costs less than this for each unit. It only prunes, so zero is always safe."""

    @abstractmethod
    def options(self, state: State, at: Ints, which: Ints) -> tuple[Floats, Floats]:
        """The least and the greatest value open now, within the row's bounds. Closed where they cross."""

    @abstractmethod
    def apply(self, state: State, at: Ints, which: Ints, values: Floats) -> None:
        """Write the cells of `state.values` that the levers set, and their effects."""

    @abstractmethod
    def spend(self, state: State, at: Ints, which: Ints, values: Floats) -> Floats:
        """What each pull would cost. It may be any formula that is never negative, so nothing inverts it."""


class Columns(Levers):
    """A lever for each feature, which sets it. With causes, it must land inside its band (CIAR's eq. 7)."""

    def __init__(
        self, fitted: Limits, limits: Limits, mechanisms: Mapping[int, Mechanism], effects: Effects
    ) -> None:
        features = limits.schema.features
        self._limits, self._mechanisms, self._effects = limits, mechanisms, effects
        self._noise = {child: mean_noise(limits.schema, one) for child, one in mechanisms.items()}
        self._is_category = np.array([feature.kind is Kind.CATEGORY for feature in features])
        self.increment = np.array([feature.increment for feature in features])
        self.sd = np.array([feature.sd for feature in features])
        (self.low, self.high), self.cost_floor = fitted.reach, limits.weights
        self.reads = np.eye(len(features), dtype=bool)
        for child, mechanism in mechanisms.items():
            self.reads[child, list(mechanism.parents)] = True

    def options(self, state: State, at: Ints, which: Ints) -> tuple[Floats, Floats]:
        """A number's band, widened to its present value."""
        low, high = np.full(len(at), -np.inf), np.full(len(at), np.inf)
        for child, mechanism in self._mechanisms.items():
            if isinstance(mechanism, NumberMechanism) and len(own := np.flatnonzero(which == child)):
                parents, known = self.causes(state, at[own], child)
                if len(own := own[known]):
                    mean, present = mechanism.mean(parents), state.values[at[own], child]
                    reach = self._limits.band * mechanism.sd(parents) + self._noise[child]
                    low[own], high[own] = np.minimum(mean - reach, present), np.maximum(mean + reach, present)
        return low, high

    def apply(self, state: State, at: Ints, which: Ints, values: Floats) -> None:
        earlier = rows_of(state.values, at if self._mechanisms else at[:0])
        state.values[at, which] = values
        self._effects.apply(state, at, which, earlier)

    def spend(self, state: State, at: Ints, which: Ints, values: Floats) -> Floats:
        moved = np.abs(values - state.values[at, which])
        units = np.where(self._is_category[which], moved != 0, moved / self.sd[which])
        costs: Floats = self.cost_floor[which] * units
        for child in self._mechanisms if self._limits.plausibility else ():
            if len(own := np.flatnonzero((which == child) & np.isfinite(values))):
                parents, known = self.causes(state, at[own], child)
                if len(own := own[known]):
                    costs[own] += self._limits.plausibility * self._surprise(child, parents, values[own])
        return costs

    def _surprise(self, child: int, parents: Floats, values: Floats) -> Floats:
        """The log of how much likelier the likeliest value is, given the parents."""
        if isinstance(mechanism := self._mechanisms[child], NumberMechanism):
            return surprise(mechanism, parents, values)
        assert isinstance(mechanism, LevelMechanism)
        chances = mechanism.probabilities(parents).clip(min=PROBABILITY_FLOOR)
        own = chances[np.arange(len(values)), values.astype(np.int64).clip(0, chances.shape[1] - 1)]
        return np.asarray(np.log(chances.max(axis=1) / own))

    def causes(self, state: State, at: Ints, child: int) -> tuple[Floats, Bools]:
        """A child's parents in the states where it has a band, and which states those are."""
        mechanism = self._mechanisms[child]
        parents = state.values[at[:, None], mechanism.parents]
        known = np.asarray(~np.isnan(parents).any(axis=1) & mechanism.banded)
        return parents[known], known

    def likely(self, state: State, at: Ints, feature: int) -> Bools:
        """States by levels: which are inside the band."""
        likely = np.ones((len(at), len(self._limits.schema.features[feature].levels)), dtype=bool)
        if isinstance(mechanism := self._mechanisms.get(feature), LevelMechanism):
            parents, known = self.causes(state, at, feature)
            if known.any():
                least = self._limits.min_probability - _PROBABILITY_NOISE
                likely[known] = mechanism.probabilities(parents) >= least
        return likely
