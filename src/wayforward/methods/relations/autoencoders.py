"""The two autoencoders of stage 1, as plain arrays. One code runs on NumPy and on PyTorch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wayforward.arrays import Floats
from wayforward.methods.relations.embedding import Embedding, Node
from wayforward.networks.layers import forward

_CLOSED = 1e6


@dataclass(frozen=True)
class Backend:
    """The few operations that NumPy and PyTorch spell differently."""

    array: Callable[[Any], Any]
    join: Callable[[list[Any]], Any]
    """Side by side."""
    largest: Callable[[Any], Any]
    """A row of scores as a one-hot row."""


NUMPY = Backend(
    array=np.asarray,
    join=lambda parts: np.concatenate(parts, axis=1),
    largest=lambda scores: (np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]).astype(np.float64),
)


@dataclass(frozen=True)
class Decoded:
    vectors: Any
    """The counterfactuals, within their bounds."""
    disturbance: Any
    """δ as it took effect: holding a feature at a bound against its relations is a disturbance too."""
    wasted: Any
    """The part of δ that bounds cut off."""


class Autoencoder(ABC):
    """Built from `state`, which is what stage 1 learned."""

    latent_size: int

    def __init__(self, embedding: Embedding, state: dict[str, Any], backend: Backend = NUMPY) -> None:
        self.embedding, self.state, self.backend = embedding, state, backend

    @abstractmethod
    def encode(self, vectors: Any) -> Any:
        """Eq. 6, flattened."""

    @abstractmethod
    def decode(self, vectors: Any, disturbance: Any, low: Any, high: Any) -> Decoded:
        """Eq. 10: the rows whose latent codes are these rows' plus δ."""

    def _bounded(self, node: Node, wanted: Any, low: Any, high: Any) -> Any:
        low, high = low[:, node.columns], high[:, node.columns]
        if node.is_category:
            return self.backend.largest(wanted + _CLOSED * (high - 1)) * high
        return wanted.clip(low, high)


class PrintedAutoencoder(Autoencoder):
    """DAG-GNN: one small network encodes every column, and another decodes it."""

    def __init__(self, embedding: Embedding, state: dict[str, Any], backend: Backend = NUMPY) -> None:
        super().__init__(embedding, state, backend)
        mixing = np.eye(embedding.size) - state["adjacency"].T
        self._mixing, self._unmixing = backend.array(mixing), backend.array(np.linalg.pinv(mixing))
        self._offset = backend.array(state["offset"])
        self._encoder, self._decoder = (
            [[backend.array(part) for part in layer] for layer in state[name]]
            for name in ("encoder", "decoder")
        )
        self.latent_size = embedding.size * len(state["offset"])

    def encode(self, vectors: Any) -> Any:
        nodes = forward(self._encoder, vectors[:, :, None])
        return (self._mixing @ (nodes + self._offset) - self._offset).reshape(len(vectors), self.latent_size)

    def decode(self, vectors: Any, disturbance: Any, low: Any, high: Any) -> Decoded:
        latent = (self.encode(vectors) + disturbance).reshape(
            len(vectors), self.embedding.size, len(self._offset)
        )
        wanted = forward(self._decoder, self._unmixing @ (latent + self._offset) - self._offset)[:, :, 0]
        bounded = [self._bounded(node, wanted[:, node.columns], low, high) for node in self.embedding.nodes]
        return Decoded(self.backend.join(bounded), disturbance, 0 * disturbance)


def channels(backend: Backend, columns: Any, knots: Any) -> Any:
    """A node's own layer: a number and its ReLU at each knot, or a category's columns as they are."""
    return backend.join([columns, (columns - knots).clip(min=0)]) if len(knots) else columns


class ExactAutoencoder(Autoencoder):
    """The latent code is each feature less what its parents predict, over the spread that remains.

    Each feature has a layer of its own and each edge weighs that layer's units, so a relation may be curved.
    Decoding is the exact inverse, taken in topological order: δ = 0 changes nothing, and a child sees its
    parents only after their rules have been applied.
    """

    def __init__(self, embedding: Embedding, state: dict[str, Any], backend: Backend = NUMPY) -> None:
        super().__init__(embedding, state, backend)
        self._knots = [backend.array(knots) for knots in state["knots"]]
        self._weights = [backend.array(weights) for weights in state["weights"]]
        self._intercept, self._spread = backend.array(state["intercept"]), backend.array(state["spread"])
        self._is_number = backend.array((~embedding.is_level).astype(np.float64))
        self.latent_size = embedding.size

    def _message(self, index: int, columns: Any) -> Any:
        return channels(self.backend, columns, self._knots[index])

    def encode(self, vectors: Any) -> Any:
        predicted = self._intercept
        for index, node in enumerate(self.embedding.nodes):
            predicted = predicted + self._message(index, vectors[:, node.columns]) @ self._weights[index]
        return (vectors - predicted) / self._spread

    def decode(self, vectors: Any, disturbance: Any, low: Any, high: Any) -> Decoded:
        nodes, own = self.embedding.nodes, vectors + disturbance * self._spread
        pull, parts = 0 * vectors, [vectors[:, node.columns] for node in nodes]
        for index in self.state["order"]:
            node, before = nodes[index], parts[index]
            parts[index] = self._bounded(node, own[:, node.columns] + pull[:, node.columns], low, high)
            pull = (
                pull
                + (self._message(index, parts[index]) - self._message(index, before)) @ self._weights[index]
            )
        after = self.backend.join(parts)
        cut = (own + pull - after) / self._spread * self._is_number
        return Decoded(after, disturbance - cut, cut)


def adjacency(embedding: Embedding, state: dict[str, Any]) -> Floats:
    """The strength of the edge from each node to each other."""
    if "strengths" in state:
        return np.asarray(state["strengths"])
    members = (embedding.owners[:, None] == np.arange(len(embedding.nodes))).astype(np.float64)
    sizes = np.sqrt(members.T @ state["adjacency"] ** 2 @ members)
    numbers = np.array([not node.is_category for node in embedding.nodes])
    return np.asarray(np.where(np.outer(numbers, numbers), members.T @ state["adjacency"] @ members, sizes))
