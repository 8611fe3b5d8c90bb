"""The autoencoder in training, with batch normalisation and dropout that leave PyTorch's own generator alone,
and afterwards as arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import batch_norm

from wayforward.arrays import Floats
from wayforward.methods.baselines.gradients import Starts
from wayforward.networks.layers import Layers, forward
from wayforward.networks.training import new_layers, tensor, to_arrays

_EPSILON = 1e-5


class Stack:
    """Each hidden layer is linear, normalised, dropped out and rectified. The last is only linear."""

    def __init__(self, sizes: Sequence[int], dropout: float, generator: np.random.Generator) -> None:
        self._dropout, self._generator = dropout, generator
        self._layers = new_layers(sizes, generator, last_gain=0.3)
        self._norms = [
            [tensor(np.ones(size)).requires_grad_(), tensor(np.zeros(size)).requires_grad_()]
            for size in sizes[1:-1]
        ]
        self._moments = [[tensor(np.zeros(size)), tensor(np.ones(size))] for size in sizes[1:-1]]
        self.parameters: Layers = self._layers + self._norms

    def __call__(self, inputs: Tensor) -> Tensor:
        """A training pass, which also updates the running means and variances."""
        for (weight, bias), (gain, shift), (mean, variance) in zip(
            self._layers[:-1], self._norms, self._moments, strict=True
        ):
            normal = batch_norm(inputs @ weight + bias, mean, variance, gain, shift, True, eps=_EPSILON)
            kept = self._generator.random(tuple(normal.shape), dtype=np.float32) >= self._dropout
            inputs = normal.relu() * tensor(kept / np.float32(1 - self._dropout))
        outputs: Tensor = inputs @ self._layers[-1][0] + self._layers[-1][1]
        return outputs

    def folded(self) -> Layers:
        """Plain arrays, with the running statistics folded in so that no row depends on its batch."""
        *hidden, last = to_arrays(self._layers)
        layers = []
        for (weight, bias), (gain, shift), (mean, variance) in zip(
            hidden, to_arrays(self._norms), to_arrays(self._moments), strict=True
        ):
            scale = gain / np.sqrt(variance + _EPSILON)
            layers.append([weight * scale, (bias - mean) * scale + shift])
        return [*layers, last]


@dataclass(frozen=True)
class Network:
    mean: Layers
    variance: Layers
    decoder: Layers
    floor: Floats
    span: Floats
    """Each column's training range, which the decoder's sigmoid covers."""

    def ends(self, starts: Starts, noise: Floats | None = None) -> Floats:
        """Encoded counterfactuals, from the mean code, or from standard normal `noise`."""
        inputs = np.hstack([starts.vectors, starts.gaps])
        codes = forward(self.mean, inputs)
        if noise is not None:
            codes = codes + noise * np.sqrt(0.5 + expit(forward(self.variance, inputs)))
        return starts.ends(self.floor + self.span * expit(forward(self.decoder, codes)))
