"""What the gradient baselines share: rows as vectors with bounds, and gradients of the model's margin."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.stand_in import StandIn
from wayforward.search.cache import QueryCache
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


class Margins(StandIn):
    """The stand-in, for rows that need not be training rows."""

    def at(self, vectors: Tensor, gaps: Tensor) -> Tensor:
        if self._own is not None:
            return self._own(vectors).asinh()
        return self._predict(torch.cat([vectors, gaps], dim=1))

    def correct(self, rows: Ints, ends: Floats, steps: int) -> None:
        """Learn the model's answers where training rows' counterfactuals land, often far from the data."""
        self.add(rows, ends, QueryCache(self._task.table, self._task.target_model).score(rows, ends).margin)
        self.learn(steps, rate=0.3)


def with_real_levels(embedding: Embedding, vectors: Tensor, high: Tensor) -> Tensor:
    """Each category at its largest open level, since the model knows no mixtures. Gradients pass straight."""
    if not embedding.is_level.any():
        return vectors
    real = vectors.detach().clone()
    for columns in (node.columns for node in embedding.nodes if node.is_category):
        is_open = high[:, columns] > 0
        largest = real[:, columns].where(is_open, -np.inf).argmax(dim=1, keepdim=True)
        real[:, columns] = torch.zeros_like(real[:, columns]).scatter(1, largest, 1.0) * is_open
    return real + (vectors - vectors.detach())
