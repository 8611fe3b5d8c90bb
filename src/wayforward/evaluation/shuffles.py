"""A permutation test from counts alone: how wide the gaps' intervals must be for chance to show none."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.evaluation.intervals import Estimates, mean_costs, shares

SINGLE_WIDTH = 1.959964
"""Of one 95% interval, in standard errors."""
_SHUFFLES = 2000
_FALSE_ALARMS = 0.05
_WIDEST = 40.0
_HALVINGS = 13
_COST_BANDS = 32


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
