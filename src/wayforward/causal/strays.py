"""Stray values: slips of the hand and undeclared codes, which lie far past where a column's tail leads."""

import numpy as np

from wayforward.arrays import Bools, Floats

_TAIL = (0.4, 0.8, 0.94)
"""Quantiles of one side of a column. Each leaves about a third as much beyond it as the one before."""
_FURTHER_STEPS = np.arange(1, 5)
_ROOM = 1.5
_FEWEST_A_SIDE = 5
_LEAP = 20.0


def strays(values: Floats) -> Bools:
    """Which of one column's values are stray. NaN is not.

    Each side of the median has its own fence, set by how fast its tail grows: about 5.5 standard deviations
    for a normal column, and much further for a log-normal one. Up to 6% of a side can be stray, or a
    quarter of all the values off the median if they lie twenty times as far out as the rest.
    """
    known = values[~np.isnan(values)]
    if not known.size:
        return np.zeros(len(values), dtype=bool)
    offsets = values - np.median(known)
    sizes = np.sort(np.abs(offsets[np.abs(offsets) > 0]))
    if len(sizes) < _FEWEST_A_SIDE:
        return np.zeros(len(values), dtype=bool)
    outer = sizes[3 * len(sizes) // 4 - 1 :]
    leaps = np.flatnonzero(outer[1:] > _LEAP * outer[:-1])
    near = np.abs(offsets) <= outer[leaps[0] if leaps.size else -1]
    low, high = (_fence(side[near]) for side in (-offsets, offsets))
    return np.asarray(~np.isnan(values) & (~near | (offsets < -low) | (offsets > high)))


def _fence(offsets: Floats) -> float:
    side = offsets[offsets > 0]
    if len(side) < _FEWEST_A_SIDE:  # Too few to show a tail of their own.
        side = np.abs(offsets[offsets != 0])
    near, middle, far = np.quantile(side, _TAIL, method="lower")
    step = max(far - middle, far / 3)
    growth = np.clip(step / max(middle - near, far / 9), 1.0, 3.0)
    return float(far + _ROOM * step * (growth**_FURTHER_STEPS).sum())
