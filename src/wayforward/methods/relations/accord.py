"""The loss on a number that moves against a feature to which it is related. It is not in the paper.

Relations are taken pair by pair, as people read them. The autoencoder's are sums over many parents, in which
one pair can part unnoticed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.structure import Regression, Units, noise_level
from wayforward.networks.training import tensor

_MOST_PARTNERS = 12


class _Curve(NamedTuple):
    """A number's regression on one other feature. Both are named by their first column."""

    explained: float
    follower: int
    partner: int
    units: Ints
    weights: Floats


def _curves(embedding: Embedding, units: Units, nodes: Ints, follower: int) -> Iterator[_Curve]:
    regression = Regression(units, follower)
    for partner in nodes[nodes != follower]:
        used = regression.select(units.sources == partner)
        weights, left = regression.solve(used)
        if (explained := regression.variance - left) > noise_level(units.n_rows) ** 2:
            own, other = (embedding.nodes[node].columns.start for node in (follower, partner))
            yield _Curve(explained, own, other, np.flatnonzero(used), weights[:, 0])


class Accord:
    """Pairs each number that can move with the features, among those that can, that tell most about it."""

    def __init__(self, embedding: Embedding, vectors: Floats, mutable: Bools) -> None:
        units = Units(embedding, vectors)
        nodes = np.flatnonzero(mutable[[node.feature for node in embedding.nodes]])
        curves: list[_Curve] = []
        for follower in (node for node in nodes.tolist() if not embedding.nodes[node].is_category):
            own = _curves(embedding, units, nodes, follower)
            curves += sorted(own, key=lambda curve: -curve.explained)[:_MOST_PARTNERS]
        self._followers = np.array([curve.follower for curve in curves], dtype=np.int64)
        self._partners = np.array([curve.partner for curve in curves], dtype=np.int64)
        self._explained = tensor(np.array([curve.explained for curve in curves]))
        self._shares = tensor(1 / np.bincount(self._followers)[self._followers])
        used = np.array([unit for curve in curves for unit in curve.units], dtype=np.int64)
        self._columns, self._floors = units.columns[used], tensor(units.floors[used])
        self._weights = tensor(np.array([weight for curve in curves for weight in curve.weights]))
        self._curve_of = torch.tensor(
            [at for at, one in enumerate(curves) for _ in one.units], dtype=torch.int64
        )

    def discord(self, before: Tensor, after: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """For each row: zero if every number goes at least half as far as each partner pulls it.

        Or, where it moves more, if the partner explains half its share. Nothing is asked past a bound.
        """
        old, new = (torch.maximum(rows[:, self._columns], self._floors) for rows in (before, after))
        change, down, up = ((rows - before)[:, self._followers] for rows in (after, low, high))
        pull = (
            torch.zeros_like(change).index_add(1, self._curve_of, (new - old) * self._weights).clip(down, up)
        )
        free = ((low < before) & (before < high))[:, self._partners]
        expected = torch.maximum(pull.square(), self._explained * change.square() * free)
        return ((expected / 2 - pull * change).clamp(min=0) * self._shares).sum(dim=1)
