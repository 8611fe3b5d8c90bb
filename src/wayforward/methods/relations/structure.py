"""Stage 1 by default: learning the order of the features, and each one's dependence on those before it.

The loss is a Gaussian likelihood, which needs only the covariance of the nodes' layers. So a step takes
the same time on any number of rows, and no column's units matter.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.relations.autoencoders import NUMPY, channels
from wayforward.methods.relations.dag_gnn import cyclicity, make_acyclic
from wayforward.methods.relations.embedding import Embedding
from wayforward.networks.training import training_modes

_KNOT_QUANTILES = np.array([0.04, 0.15, 0.3, 0.5, 0.7, 0.85, 0.96])
_ROWS_A_KNOT = 40
_LEAST_SPREAD = 0.03
# With this spread, a change of category disturbs about as much as one standard deviation of a number.
_LEVEL_SPREAD = 0.7
_SPARSITY = 0.02
_RIDGE = 1e-4
WEAKEST_RELATION = 0.05


def noise_level(n_rows: int) -> float:
    """The correlation that chance alone gives in so many rows, or that is too weak to matter."""
    return max(WEAKEST_RELATION, 2.5 / math.sqrt(n_rows))


class Units:
    """Every node's own layer, side by side: its columns, and for a number, a ReLU at each knot."""

    def __init__(self, embedding: Embedding, vectors: Floats) -> None:
        nodes = embedding.nodes
        self.knots = [
            np.empty(0) if node.is_category else _knots(vectors[:, node.columns.start]) for node in nodes
        ]
        layers = [
            channels(NUMPY, vectors[:, node.columns], own)
            for node, own in zip(nodes, self.knots, strict=True)
        ]
        self.sources = np.repeat(np.arange(len(layers)), [layer.shape[1] for layer in layers])
        """Each unit's node."""
        straight = [np.arange(embedding.size)[node.columns] for node in nodes]
        layout = list(zip(straight, self.knots, strict=True))
        self.columns = np.concatenate([np.append(own, own[:1].repeat(len(knots))) for own, knots in layout])
        self.floors = np.concatenate([np.append(np.full(len(own), -np.inf), knots) for own, knots in layout])
        """But for a constant, a unit is the greater of its column and its floor."""
        self.is_bend = np.isfinite(self.floors)
        values = np.concatenate(layers, axis=1)
        self.n_rows, self.means = len(values), values.mean(axis=0)
        values -= self.means
        self.covariance = values.T @ values / len(values)


def fit_relations(
    embedding: Embedding, vectors: Floats, tiers: Ints, *, steps_a_round: int
) -> dict[str, Any]:
    """What `ExactAutoencoder` needs. No edge leads to an earlier tier, and tier 0 never moves."""
    units = Units(embedding, vectors)
    covariance, sources, knots, means = units.covariance, units.sources, units.knots, units.means
    with training_modes():
        order = _order(_constrained_graph(covariance, sources, units.is_bend, tiers, steps_a_round), tiers)
    weights, spread = np.zeros((len(sources), embedding.size)), np.ones(embedding.size)
    for place, index in enumerate(order):
        node, regression = embedding.nodes[index], Regression(units, index)
        used = regression.select(np.isin(sources, order[:place]))
        weights[used, node.columns], left = regression.solve(used)
        spread[node.columns] = _LEVEL_SPREAD if node.is_category else max(np.sqrt(left), _LEAST_SPREAD)
    return {
        "order": [index for index in order if tiers[index] > 0],
        "knots": knots,
        "weights": [weights[sources == index] for index in range(len(order))],
        "intercept": vectors.mean(axis=0) - means @ weights,
        "spread": spread,
        "strengths": _strengths(embedding, covariance, weights, sources),
    }


def _knots(column: Floats) -> Floats:
    if len(column) < _ROWS_A_KNOT * 3:
        return np.empty(0)
    quantiles = _KNOT_QUANTILES if len(column) >= _ROWS_A_KNOT / _KNOT_QUANTILES[0] else _KNOT_QUANTILES[2:5]
    knots = np.unique(np.quantile(column, quantiles))
    return np.asarray(knots[(knots > column.min()) & (knots < column.max())])


def _constrained_graph(
    covariance: Floats, sources: Ints, is_bend: Bools, tiers: Ints, steps_a_round: int
) -> Floats:
    """A∘A, from the likelihood under eq. 8. Layers are whitened, so an edge's size is its variance."""
    whitening = np.zeros_like(covariance)
    for index in range(len(tiers)):
        block = np.ix_(sources == index, sources == index)
        sizes, axes = np.linalg.eigh(covariance[block])
        whitening[block] = axes * np.where(sizes > 1e-6, 1 / np.sqrt(sizes.clip(min=1e-6)), 0.0)
    gram, cross = (
        torch.tensor(part, dtype=torch.float32)
        for part in (whitening.T @ covariance @ whitening, whitening.T @ covariance[:, ~is_bend])
    )
    owners = sources[~is_bend]
    senders, receivers = (
        torch.tensor(part[:, None] == np.arange(len(tiers)), dtype=torch.float32)
        for part in (sources, owners)
    )
    variances = torch.tensor(np.diag(covariance)[~is_bend], dtype=torch.float32)
    possible = (sources[:, None] != owners) & (tiers[sources, None] <= tiers[owners]) & (tiers[owners] > 0)
    mask = torch.tensor(possible, dtype=torch.float32)
    raw = torch.zeros(mask.shape, dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([raw], lr=0.02, betas=(0.9, 0.99))

    def squared() -> Tensor:
        return senders.T @ (raw * mask).square() @ receivers

    def descend(penalty: Callable[[Tensor], Tensor], weight: float) -> float:
        for step in range(steps_a_round):
            optimiser.param_groups[0]["lr"] = 0.03 * (1 - step / steps_a_round)
            weights, edges = raw * mask, squared()
            left = (variances + (weights * (gram @ weights - 2 * cross)).sum(dim=0)) @ receivers
            loss = (
                0.5 * (left.clamp(min=0) + _LEAST_SPREAD**2).log().sum()
                + _SPARSITY * (edges + 1e-6).sqrt().sum()
            )
            optimiser.zero_grad()
            torch.autograd.backward(loss + penalty(cyclicity(edges.double())))
            if torch.nn.utils.clip_grad_norm_([raw], 10.0).isfinite():
                optimiser.step()
        return cyclicity(squared().detach().double()).item()

    make_acyclic(descend)
    return squared().detach().double().numpy()


def _order(squared: Floats, tiers: Ints) -> list[int]:
    """Topological, by tier. Whatever is left of a cycle is broken at its weakest."""
    waiting, order = list(range(len(tiers))), []
    while waiting:
        order.append(min(waiting, key=lambda node: (tiers[node], squared[waiting, node].sum())))
        waiting.remove(order[-1])
    return order


class Regression:
    """Least squares for one node's columns, from the covariance of all units."""

    def __init__(self, units: Units, node: int) -> None:
        self._units, self._covariance, self._n_rows = units, units.covariance, units.n_rows
        self._targets = np.flatnonzero((units.sources == node) & ~units.is_bend)
        self.variance = float(self._covariance[self._targets, self._targets].sum())

    def solve(self, used: Bools) -> tuple[Floats, float]:
        """The weights, and the variance that remains."""
        at = np.flatnonzero(used)
        # With few rows for each unit, the ridge shrinks towards no relation at all.
        ridge = _RIDGE + (len(at) / self._n_rows) ** 2
        cross = self._covariance[np.ix_(at, self._targets)]
        weights = np.linalg.solve(self._covariance[np.ix_(at, at)] + ridge * np.eye(len(at)), cross)
        left = self.variance - (weights * cross).sum()
        left -= ridge * (weights**2).sum()
        return weights.astype(np.float64), max(float(left), 0.0)

    def select(self, earlier: Bools) -> Bools:
        """Every earlier node in a straight line, and its bends where they earn their place by the BIC."""
        sources, is_bend = self._units.sources, self._units.is_bend
        used: Bools = earlier & ~is_bend
        left = self.solve(used)[1] + _LEAST_SPREAD**2 / 10
        for source in np.unique(sources[earlier & is_bend]):
            bends = is_bend & (sources == source)
            less = self.solve(used | bends)[1] + _LEAST_SPREAD**2 / 10
            if self._n_rows * np.log(left / less) > max(
                bends.sum() * np.log(self._n_rows), 0.002 * self._n_rows
            ):
                used, left = used | bends, less
        return used


def _strengths(embedding: Embedding, covariance: Floats, weights: Floats, sources: Ints) -> Floats:
    """The standard deviations that each edge carries. Between numbers, signed as the overall slope."""
    strengths = np.zeros((len(embedding.nodes),) * 2)
    for index, node in enumerate(embedding.nodes):
        own = sources == index
        moments = covariance[np.ix_(own, own)] @ weights[own]
        carried = np.bincount(embedding.owners, (weights[own] * moments).sum(axis=0)).clip(min=0)
        falls = np.bincount(embedding.owners, (moments[0] < 0) & ~embedding.is_level & (not node.is_category))
        strengths[index] = np.sqrt(carried) * np.where(falls, -1, 1)
    return strengths + 0.0
