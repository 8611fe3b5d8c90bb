"""Rows as the gradient baselines see them: vectors with bounds, and the way back to encoded rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.relations.embedding import Embedding
from wayforward.world.state import RowBounds
from wayforward.world.world import World


@dataclass(frozen=True)
class Starts:
    """Rows from which to look for counterfactuals."""

    embedding: Embedding
    whole: Bools
    """Which features take only whole numbers."""
    origin: Floats
    vectors: Floats
    gaps: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, world: World, row_bounds: RowBounds, rows: Ints) -> Self:
        embedding, origin = Embedding(world.schema), row_bounds.origin[rows]
        whole = np.array([feature.whole or feature.has_levels for feature in world.schema.features])
        bounds = embedding.bounds(world, row_bounds, rows)
        return cls(embedding, whole, origin, embedding.embed(origin), embedding.gaps(origin), *bounds)

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, at: Ints) -> Self:
        parts = (self.origin, self.vectors, self.gaps, self.low, self.high)
        return type(self)(self.embedding, self.whole, *(part[at] for part in parts))

    def ends(self, vectors: Floats) -> Floats:
        """The encoded rows nearest to `vectors` that keep the bounds, and that the model can be shown."""
        held = np.clip(vectors, self.low, self.high)
        held[self.embedding.is_level & (self.high == 0)] = -1.0  # A closed level must not win a tie.
        ends = self.embedding.moved(self.origin, self.vectors, held)
        return np.where(self.whole & (ends != self.origin), self._rounded(ends), ends)

    def _rounded(self, ends: Floats) -> Floats:
        """A bound need not be whole, so the nearest whole number may lie beyond it."""
        embedding, rounded = self.embedding, np.rint(ends)
        vectors, numbers = embedding.embed(rounded), ~embedding.is_level
        beyond = np.subtract(vectors > self.high + 1e-9, vectors < self.low - 1e-9, dtype=np.float64)
        rounded[:, embedding.features[numbers]] -= beyond[:, numbers]
        return rounded


@dataclass(frozen=True)
class Pull:
    """A term of the loss: `weight` times the mean distance to the `k` nearest of `vectors`."""

    vectors: Floats
    k: int
    weight: float
