"""The values that an action may set, numbered in rising order."""

from decimal import Decimal

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.rules.limits import Limits


class Grid:
    """A number's grid is the multiples of its increment, or its allowed values. A level is its own index.

    Indices are whole floats. Every method takes feature positions that broadcast to the values.
    """

    def __init__(self, limits: Limits, increments: Floats | None = None) -> None:
        """`increments` has the features' own, then those of any other levers."""
        sizes = (
            [one.increment for one in limits.schema.features] if increments is None else increments.tolist()
        )
        ratios = np.array([Decimal(repr(size)).as_integer_ratio() for size in sizes], dtype=np.float64)
        # A whole number divided once gives the decimal that people write: 0.51, not 0.5100000000000001.
        self._numerator, self._denominator = ratios.T
        self._listed = limits.listed
        self._codes = limits.codes

    def position(self, features: Ints, values: Floats) -> Floats:
        """Where values lie on the grid: between two indices, if they are not on it."""
        positions: Floats = values * self._denominator[features] / self._numerator[features]
        for feature, listed in self._listed.items():
            at = np.broadcast_to(features == feature, values.shape)
            ends = np.concatenate(
                [[np.nextafter(listed[0], -np.inf)], listed, [np.nextafter(listed[-1], np.inf)]]
            )
            positions[at] = np.interp(values[at], ends, [-0.4, *range(len(listed)), len(listed) - 0.6])
        return positions

    def value(self, features: Ints, indices: Floats) -> Floats:
        values: Floats = indices * self._numerator[features] / self._denominator[features] + 0.0
        for feature, listed in self._listed.items():
            at = (features == feature) & ~np.isnan(indices)
            padded = np.concatenate([[-np.inf], listed, [np.inf]])
            values[at] = padded[np.clip(indices[at] + 1, 0, len(listed) + 1).astype(np.int64)]
        return values

    def past_codes(self, features: Ints, indices: Floats, direction: Ints | int) -> Floats:
        """The indices, moved on in their direction wherever they stand for a special code."""
        for feature, codes in self._codes.items():
            own = features == feature
            for _ in codes:
                if not (on_code := own & np.isin(self.value(features, indices), codes)).any():
                    break
                indices = indices + on_code * direction
        return indices

    def ceiling(self, features: Ints, values: Floats) -> Floats:
        """The first index whose value is not below."""
        indices = np.rint(self.position(features, values))
        return np.asarray(indices + (self.value(features, indices) < values))

    def floor(self, features: Ints, values: Floats) -> Floats:
        """The last index whose value is not above."""
        indices = np.rint(self.position(features, values))
        return np.asarray(indices - (self.value(features, indices) > values))

    def few_between(self, feature: int, low: float, high: float, most: int) -> Floats:
        """Every value of one feature from `low` to `high`, or none if there are more than `most`."""
        own = np.array([feature])
        first, last = self.ceiling(own, np.array([low]))[0], self.floor(own, np.array([high]))[0]
        indices = np.arange(first, last + 1) if 0 <= last - first < most else np.empty(0)
        return self.value(own.repeat(len(indices)), indices)
