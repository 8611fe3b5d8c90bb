"""The changes that one row may choose from, and what each choice of them costs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.baselines.ordce.interactions import Interactions
from wayforward.world.state import State
from wayforward.world.world import World

_KERNELS = 500
_LEAST_TAIL = 1e-6
STAY = -1
_MULTIPLIERS = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)
_LEAST_COST = 1e-9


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


class PercentileShift:
    """|log₂((1 − Q(x + a)) / (1 − Q(x)))|, with Q from a kernel density. A category costs its weight.

    The paper's demonstration uses this distance, the total log-percentile shift.
    """

    def __init__(self, world: World, values: Floats) -> None:
        self._centres = np.zeros((values.shape[1], _KERNELS))
        self._widths = world.sd.copy()
        shares = (np.arange(_KERNELS) + 0.5) / _KERNELS
        for feature in world.actionable:
            if len(known := values[~np.isnan(values[:, feature]), feature]):
                self._centres[feature] = np.quantile(known, shares, method="inverted_cdf")
                self._widths[feature] *= len(known) ** -0.2  # Scott's rule.

    def __call__(self, world: World, features: Ints, before: Floats, after: Floats) -> Floats:
        shift = np.abs(np.log2(self._tail(features, after) / self._tail(features, before)))
        return np.asarray(world.limits.weights[features] * np.where(world.is_category[features], 1.0, shift))

    def _tail(self, features: Ints, values: Floats) -> Floats:
        above = ndtr((self._centres[features] - values[:, None]) / self._widths[features, None])
        return np.asarray(above.mean(axis=1) + _LEAST_TAIL)


@dataclass(frozen=True)
class Problem:
    candidates: Candidates
    interactions: Interactions
    effort_weights: Floats
    """By feature, with γ in them."""
    most_actions: int
    ceiling: float = np.inf
    """No dearer solution is of interest."""

    def costs(self, choices: Ints) -> Floats:
        """Distance plus ordering cost, causes first. A choice has a candidate or `STAY` for each feature."""
        amounts = np.append(self.candidates.amounts, 0.0)[choices]
        efforts = np.zeros(choices.shape)
        for feature in self.interactions.order:
            left = amounts[:, feature] - efforts @ self.interactions.matrix[:, feature]
            efforts[:, feature] = np.where(choices[:, feature] == STAY, 0.0, left)
        distances = np.append(self.candidates.distances, 0.0)[choices].sum(axis=1)
        return np.asarray(distances + np.abs(efforts) @ self.effort_weights)

    @cached_property
    def least_costs(self) -> Floats:
        """What each candidate adds at least: its effort is sure only if no other change can help it."""
        own = self.candidates
        helped = self.interactions.matrix[list(own.groups)].any(axis=0)
        sure = np.where(helped, 0.0, self.effort_weights)[own.features]
        return np.asarray(own.distances + sure * np.abs(own.amounts))

    def under(self, ceiling: float) -> "Problem":
        return replace(self, candidates=self.candidates.take(self.least_costs <= ceiling), ceiling=ceiling)

    def most(self, gains: Floats) -> Floats:
        """For each column of `gains`, a bound on its sum over the candidates of any solution.

        Every price on cost gives a bound (Lagrangian duality), so a few are tried and the least is kept.
        """
        if np.isinf(self.ceiling):
            return self._best_few(gains)
        rate = (np.maximum(gains, 0) / np.maximum(self.least_costs, _LEAST_COST)[:, None]).max(axis=0)
        bounds = [
            share * rate * self.ceiling + self._best_few(gains - np.outer(self.least_costs, share * rate))
            for share in _MULTIPLIERS
        ]
        return np.asarray(np.min(bounds, axis=0))

    def _best_few(self, gains: Floats) -> Floats:
        best = [gains[own].max(axis=0, initial=0.0) for own in self.candidates.groups.values()]
        return np.asarray(np.sort(best, axis=0)[-self.most_actions :].sum(axis=0))
