"""Intervals for groups' shares and mean costs, and for the gaps between them.

Groups lie along the last axis, the reference first. `z` is a width in standard errors. A permutation test,
from counts alone, says how wide the gaps' intervals must be for chance to show none.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints

FEWEST_ROWS = 20
_LEAST_VARIATION = 0.005  # Costs are counted to three digits, which hides any spread below this.
SINGLE_WIDTH = 1.959964
"""Of one 95% interval, in standard errors."""
_SHUFFLES = 2000
_FALSE_ALARMS = 0.05
_WIDEST = 40.0
_HALVINGS = 13
_COST_BANDS = 32


@dataclass(frozen=True)
class Estimates:
    """One measure of every group: a share, or with `variations` a mean cost."""

    values: Floats
    sizes: Ints
    variations: Floats | None = None
    """Each group's standard deviation over its mean."""

    def interval(self, z: float) -> tuple[Floats, Floats]:
        """NaN where a group is too small."""
        sizes = np.where(self.sizes < FEWEST_ROWS, np.nan, self.sizes)
        if self.variations is None:
            # Agresti and Coull's, which claims no certainty for none in thirty.
            middle = (self.values * sizes + z**2 / 2) / (sizes + z**2)
            reach = z * np.sqrt(middle * (1 - middle) / (sizes + z**2))
            return np.clip(middle - reach, 0, self.values), np.clip(middle + reach, self.values, 1)
        # Normal on the log scale, where skewed costs are nearly so. A mean of zero has no logarithm.
        reach = z * self.variations / np.sqrt(sizes)
        high = np.where(
            self.values > 0, self.values * np.exp(reach), _pooled(self.values, self.sizes) * reach
        )
        return self.values * np.exp(-reach), high

    def gaps(self, z: float) -> tuple[Floats, Floats, Floats]:
        """Each later group less the first, with the ends of Newcombe's interval for a difference."""
        low, high = self.interval(z)
        below, above = self.values - low, high - self.values
        gap = self.values[..., 1:] - self.values[..., :1]
        return (
            gap,
            gap - np.hypot(below[..., 1:], above[..., :1]),
            gap + np.hypot(above[..., 1:], below[..., :1]),
        )


def shares(counts: Ints, sizes: Ints) -> Estimates:
    return Estimates(_each(counts, sizes), sizes)


def mean_costs(totals: Floats, variances: Floats, sizes: Ints) -> Estimates:
    """A small group that lacks the long tail looks both cheap and sure, so none varies less than the rest."""
    means = _each(totals, sizes)
    relative = _each(variances, means**2)
    squared = np.fmax(relative, _pooled(relative, sizes))
    return Estimates(means, sizes, np.sqrt(np.fmax(squared, _LEAST_VARIATION**2)))


def _pooled(values: Floats, sizes: Ints) -> Floats:
    weights = np.where(np.isnan(values), 0, sizes)
    return _each(np.nansum(values * weights, axis=-1, keepdims=True), weights.sum(axis=-1, keepdims=True))


def _each(totals: Floats | Ints, sizes: Floats | Ints) -> Floats:
    return np.asarray(totals / np.where(sizes > 0, sizes, np.nan))


def joint_width(shuffled: Sequence[Estimates]) -> float:
    """The least width at which only one shuffle in twenty has any clear gap."""
    narrow, wide = SINGLE_WIDTH, _WIDEST
    for _ in range(_HALVINGS):
        z, alarms = float(np.sqrt(narrow * wide)), np.zeros(_SHUFFLES, dtype=bool)
        for measure in shuffled:
            _, low, high = measure.gaps(z)
            alarms |= ((low > 0) | (high < 0)).any(axis=1)
        narrow, wide = (z, wide) if alarms.mean() > _FALSE_ALARMS else (narrow, z)
    return wide


def shuffled_shares(counts: Ints, rng: np.random.Generator) -> list[Estimates]:
    """`counts` is outcomes by groups. The share of each outcome, when the same rows are dealt out afresh."""
    sizes = counts.sum(axis=0)
    return [shares(dealt, sizes) for dealt in _deal(counts.sum(axis=1), sizes, rng)]


def shuffled_costs(costs: Counter[float], sizes: Ints, rng: np.random.Generator) -> Estimates:
    values, counts = _banded(costs)
    totals, squares = np.zeros((2, _SHUFFLES, len(sizes)))
    for value, dealt in zip(values, _deal(counts, sizes, rng), strict=True):
        totals += value * dealt
        squares += value**2 * dealt
    return mean_costs(totals, (squares - totals**2 / sizes.clip(1)) / (sizes - 1).clip(1), sizes)


def _banded(costs: Counter[float]) -> tuple[Floats, Ints]:
    """The mean and count of each band. Bands are narrow both in rank and in value, which keeps the tail."""
    values, counts = np.array(sorted(costs.items())).T
    places = np.stack([counts.cumsum() / costs.total(), (values - values[0]) / (np.ptp(values) or 1)])
    _, bands = np.unique(np.floor(places * _COST_BANDS).sum(axis=0), return_inverse=True)
    sizes = np.bincount(bands, counts)
    return np.bincount(bands, values * counts) / sizes, sizes.astype(np.int64)


def _deal(kinds: Ints, sizes: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """For each kind of row in turn, how many fall to each group: shuffles by groups."""
    room = np.tile(sizes, (_SHUFFLES, 1))
    for count in kinds:
        dealt, left, later = np.zeros_like(room), np.full(_SHUFFLES, count), room.sum(axis=1)
        for group in range(len(sizes)):
            later -= room[:, group]
            dealt[:, group] = rng.hypergeometric(room[:, group], later, left)
            left -= dealt[:, group]
        room -= dealt
        yield dealt
