"""A small fully connected network that runs on NumPy alone."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from wayforward.arrays import Floats

Activation = Literal["tanh", "relu"]

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0.0),
}


class Dense:
    """Layers of `x @ weight + bias` with an activation between them. A single layer is a linear model.

    Each weight has shape (inputs, outputs), the transpose of `torch.nn.Linear.weight`.
    """

    def __init__(
        self, weights: Sequence[ArrayLike], biases: Sequence[ArrayLike], activation: Activation = "tanh"
    ) -> None:
        self.weights: list[Floats] = [np.array(weight, dtype=np.float64, order="C") for weight in weights]
        self.biases: list[Floats] = [np.array(bias, dtype=np.float64) for bias in biases]
        self.activation = activation
        if activation not in _ACTIVATIONS:
            raise ValueError(f"Unknown activation {activation!r}.")
        if not _layers_chain(self.weights, self.biases):
            shapes = [array.shape for array in self.weights + self.biases]
            raise ValueError(f"Weights and biases of shapes {shapes} do not form a network.")

    def __call__(self, x: Floats) -> Floats:
        return self.layer_values(x)[-1]

    def layer_values(self, x: Floats) -> list[Floats]:
        """The input of each layer, then the output of the last."""
        values = [x]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values.append(_ACTIVATIONS[self.activation](values[-1] @ weight + bias))
        return [*values, values[-1] @ self.weights[-1] + self.biases[-1]]

    def state(self) -> dict[str, Any]:
        return {"weights": list(self.weights), "biases": list(self.biases), "activation": self.activation}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["weights"], state["biases"], state["activation"])


def _layers_chain(weights: list[Floats], biases: list[Floats]) -> bool:
    return (
        len(weights) == len(biases) > 0
        and all(w.ndim == 2 and b.shape == w.shape[1:] for w, b in zip(weights, biases, strict=True))
        and all(earlier.shape[1] == later.shape[0] for earlier, later in pairwise(weights))
    )
