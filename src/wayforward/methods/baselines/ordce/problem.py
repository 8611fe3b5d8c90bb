"""One row's choice of changes and of their order, and what each choice costs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.candidates import Candidates
from wayforward.methods.baselines.ordce.interactions import Interactions

STAY = -1
_MULTIPLIERS = (0.0, 0.125, 0.25, 0.5, 0.75, 1.0)
_LEAST_COST = 1e-9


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
