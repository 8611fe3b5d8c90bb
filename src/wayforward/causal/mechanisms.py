"""How one child follows its parents, and what it would have been had they been different.

Every `parents` argument is an encoded (n, len(mechanism.parents)) matrix without NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from wayforward.arrays import Floats, Ints

PROBABILITY_FLOOR = 1e-6
_LEAST_QUANTILE_WIDTH = 1e-9

Curve = Callable[[Floats], Floats]
"""A function of the parents: a mean, a standard deviation or a row of level probabilities."""


@dataclass(frozen=True)
class Choice:
    """What fitting chose for a child, and on what evidence."""

    form: str
    rows: int
    spread: str | None = None
    log_likelihoods: dict[str, float] = field(default_factory=dict)
    """Each candidate's mean over the held-out rows."""


@dataclass(frozen=True, eq=False)
class Mechanism(ABC):
    child: int
    parents: tuple[int, ...]
    choice: Choice

    def counterfactual(self, anchor: Floats, anchor_parents: Floats, parents: Floats) -> Floats:
        """The child's value under `parents`, given that it was `anchor` under `anchor_parents`."""
        values = np.array(anchor, dtype=np.float64)
        moved = np.flatnonzero((anchor_parents != parents).any(axis=1) & ~np.isnan(values))
        if moved.size:
            values[moved] = self._follow(values[moved], anchor_parents[moved], parents[moved])
        return values

    @abstractmethod
    def _follow(self, anchor: Floats, anchor_parents: Floats, parents: Floats) -> Floats:
        """The counterfactual of rows in which a parent changed."""


@dataclass(frozen=True, eq=False)
class NumberMechanism(Mechanism):
    mean: Curve
    sd: Curve

    def _follow(self, anchor: Floats, anchor_parents: Floats, parents: Floats) -> Floats:
        """CIAR eq. 11: the row keeps its own distance from the conditional mean."""
        return anchor + (self.mean(parents) - self.mean(anchor_parents))


@dataclass(frozen=True, eq=False)
class LevelMechanism(Mechanism):
    probabilities: Curve
    ordinal: bool

    def _follow(self, anchor: Floats, anchor_parents: Floats, parents: Floats) -> Floats:
        rule = level_at_same_quantile if self.ordinal else level_under_gumbel_max
        levels = rule(
            anchor.astype(np.int64), self.probabilities(anchor_parents), self.probabilities(parents)
        )
        return levels.astype(np.float64)


def level_at_same_quantile(levels: Ints, before: Floats, now: Floats) -> Ints:
    """The level whose interval under `now` holds the midpoint of the row's interval under `before`."""
    # Every level gets a sliver. Otherwise a row at a level of probability 0 has no interval of its
    # own, and would drop to a likelier level even though its parents moved up.
    before, now = before + _LEAST_QUANTILE_WIDTH, now + _LEAST_QUANTILE_WIDTH
    rows = np.arange(len(levels))
    quantile = before.cumsum(axis=1)[rows, levels] - before[rows, levels] / 2
    passed: Ints = (now.cumsum(axis=1)[:, :-1] < quantile[:, None]).sum(axis=1)
    return passed


def level_under_gumbel_max(levels: Ints, before: Floats, now: Floats) -> Ints:
    """The level that gained most, where it is more likely than not; otherwise the row's own.

    Under Gumbel-max noise, level i stays with probability 1 / (pᵢ Σⱼ max(pⱼ/pᵢ, qⱼ/qᵢ)). The rest is
    shared among the other levels in proportion to their gains, max(qⱼ − pⱼ, 0). The first is
    exact; the second is exact if one level gains, and otherwise an approximation.
    """
    before, now = np.maximum(before, PROBABILITY_FLOOR), np.maximum(now, PROBABILITY_FLOOR)
    rows = np.arange(len(levels))
    own_ratio = before[rows, levels] / now[rows, levels]
    stays = 1.0 / np.maximum(before, now * own_ratio[:, None]).sum(axis=1)
    gains = np.maximum(now - before, 0.0)
    gains[rows, levels] = 0.0
    best = gains.argmax(axis=1)
    moves = (1.0 - stays) * gains[rows, best] > 0.5 * gains.sum(axis=1)
    return np.where(moves, best, levels)
