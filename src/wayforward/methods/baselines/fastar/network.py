"""The actor's and the critic's network, for NumPy arrays and PyTorch tensors alike."""

from typing import Any

import numpy as np

from wayforward.networks.layers import Layers


def tanh_forward(layers: Layers, inputs: Any) -> Any:
    for weight, bias in layers[:-1]:
        sums = inputs @ weight + bias
        inputs = np.tanh(sums) if isinstance(sums, np.ndarray) else sums.tanh()
    return inputs @ layers[-1][0] + layers[-1][1]
