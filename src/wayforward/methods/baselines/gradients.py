"""Gradients of the model's margin for any row, and of the choice of a level."""

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Floats, Ints
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.stand_in import StandIn
from wayforward.search.cache import QueryCache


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
