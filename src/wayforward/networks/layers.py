"""A ReLU network as a list of weights and biases, for NumPy arrays and PyTorch tensors alike."""

from typing import Any

Layers = list[list[Any]]
"""Each layer is [weight, bias], with a weight of shape (inputs, outputs)."""


def forward(layers: Layers, inputs: Any) -> Any:
    for weight, bias in layers[:-1]:
        inputs = (inputs @ weight + bias).clip(min=0)
    return inputs @ layers[-1][0] + layers[-1][1]
