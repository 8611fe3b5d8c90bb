"""Intervals for groups' shares and mean costs, and for the gaps between them.

Groups lie along the last axis, the reference first. `z` is a width in standard errors.
"""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints

FEWEST_ROWS = 20
_LEAST_VARIATION = 0.005  # Costs are counted to three digits, which hides any spread below this.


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
