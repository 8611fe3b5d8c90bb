"""The distance that the paper's demonstration uses: the total log-percentile shift."""

import numpy as np
from scipy.special import ndtr

from wayforward.arrays import Floats, Ints
from wayforward.world.world import World

_KERNELS = 500
_LEAST_TAIL = 1e-6


class PercentileShift:
    """|log₂((1 − Q(x + a)) / (1 − Q(x)))|, with Q from a kernel density. A category costs its weight."""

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
