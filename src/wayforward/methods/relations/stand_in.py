"""The model's margin as a function with gradients: the model's own, or a network distilled from it."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Task
from wayforward.methods.relations.embedding import Embedding
from wayforward.networks.callers import callers_modes
from wayforward.networks.layers import forward
from wayforward.networks.training import Descent, new_layers, tensor
from wayforward.tables.schema import Kind

_HIDDEN = 96
_BATCH = 256
_RATE = 6e-3
_FAR = 5.0


def squashed(margin: Tensor) -> Tensor:
    return margin.asinh().clamp(-_FAR, _FAR)


class StandIn:
    """Gives the squashed margin of training rows that have been moved to other vectors."""

    def __init__(self, task: Task, embedding: Embedding, generator: np.random.Generator) -> None:
        self._task, self._embedding, self._generator = task, embedding, generator
        self._vectors, self._gaps = (
            tensor(embedding.embed(task.table.values)),
            tensor(embedding.gaps(task.table.values)),
        )
        self._margins = squashed(tensor(task.scores.margin))
        self._own = _own_margin(task, embedding)
        self._layers = new_layers((embedding.size + embedding.n_gaps, _HIDDEN, _HIDDEN, 1), generator)
        self._descent = Descent(self._layers)
        self._inputs, self._targets = torch.cat([self._vectors, self._gaps], dim=1), self._margins

    @property
    def is_exact(self) -> bool:
        return self._own is not None

    def margin(self, rows: Ints, vectors: Tensor) -> Tensor:
        if self._own is not None:
            return self._own(vectors).asinh()
        return self._predict(torch.cat([vectors, self._gaps[rows]], dim=1))

    def _predict(self, inputs: Tensor) -> Tensor:
        predicted: Tensor = forward(self._layers, 3 * (inputs / 3).asinh())[:, 0]
        return predicted

    def add(self, rows: Ints, values: Floats, margins: Floats) -> None:
        """The real model's answers where counterfactuals landed, which the training rows may not cover."""
        answered = ~np.isnan(margins)
        inputs = torch.cat(
            [tensor(self._embedding.embed(values[answered])), self._gaps[rows[answered]]], dim=1
        )
        self._inputs = torch.cat([self._inputs, inputs])
        self._targets = torch.cat([self._targets, squashed(tensor(margins[answered]))])

    def learn(self, steps: int, *, rate: float = 1.0) -> None:
        """Half of each batch is training rows, and half is landings if there are any."""
        n_rows, n_all = len(self._vectors), len(self._inputs)
        for step in range(0 if self.is_exact else steps):
            landed = self._generator.integers(n_rows if n_all > n_rows else 0, n_all, _BATCH // 2)
            at = np.concatenate([self._generator.integers(n_rows, size=_BATCH // 2), landed])
            loss = torch.nn.functional.smooth_l1_loss(
                self._predict(self._inputs[at]), self._targets[at], beta=0.3
            )
            self._descent.step(loss, _RATE * rate * min(1.0, (step + 1) / 10, 2 * (1 - step / steps)))


def _own_margin(task: Task, embedding: Embedding) -> Callable[[Tensor], Tensor] | None:
    """A torch model's own gradients, where each column is a number that is always there."""
    features = task.table.schema.features
    plain = all(feature.kind is Kind.NUMBER and not feature.has_gaps for feature in features)
    margin = task.target_model.differentiable_margin() if plain else None
    if margin is None:
        return None
    mean, sd = tensor(embedding.mean), tensor(embedding.sd)

    def own(vectors: Tensor) -> Tensor:
        rows, gradients = vectors * sd + mean, torch.is_grad_enabled()
        with callers_modes(), torch.inference_mode(False), torch.set_grad_enabled(gradients):
            return margin(rows)

    return own
