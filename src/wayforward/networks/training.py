"""What every training loop shares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from wayforward.networks.callers import setting_aside
from wayforward.networks.layers import Layers


@dataclass(frozen=True)
class _Modes:
    """PyTorch's settings for a thread, which by default are those that training needs."""

    inference: bool = False
    gradients: bool = True
    autocast: torch.dtype | None = None
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @classmethod
    def now(cls) -> Self:
        autocast = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
        return cls(
            torch.is_inference_mode_enabled(), torch.is_grad_enabled(), autocast, torch.empty(0).device
        )

    @contextmanager
    def applied(self) -> Iterator[None]:
        with (
            torch.inference_mode(self.inference),
            torch.set_grad_enabled(self.gradients),
            torch.autocast("cpu", self.autocast, enabled=self.autocast is not None),
            # Naming a device slows every operation, so it is done only where it changes something.
            nullcontext() if torch.empty(0).device == self.device else self.device,
        ):
            yield


@contextmanager
def training_modes() -> Iterator[None]:
    """Work on one CPU thread, with gradients on and autocast off, then put the caller's settings back.

    Every tensor of ours is made in here, and states its dtype, since the default belongs to the process.
    The networks are too small to gain from more threads, idle ones would spin against the model's own, and
    one thread sums in the same order on any machine.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with (
            threadpool_limits(limits=1, user_api="blas"),
            setting_aside(_Modes.now().applied),
            _Modes().applied(),
        ):
            yield
    finally:
        torch.set_num_threads(threads)


def tensor(array: object) -> torch.Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


def new_layers(
    sizes: Sequence[int],
    generator: np.random.Generator,
    dtype: torch.dtype = torch.float32,
    *,
    last_gain: float = 1.0,
) -> Layers:
    """Trainable layers, drawn from the caller's generator so that PyTorch's own is left alone."""
    layers = []
    for position, (n_in, n_out) in enumerate(pairwise(sizes), start=2):
        gain = last_gain if position == len(sizes) else 1.0
        parts = (
            generator.normal(0, gain / np.sqrt(n_in), (n_in, n_out)),
            generator.normal(0, 0.3 * gain, n_out),
        )
        layers.append([torch.tensor(part, dtype=dtype, requires_grad=True) for part in parts])
    return layers


def to_arrays(layers: Layers) -> Layers:
    return [[part.detach().numpy().astype(np.float64) for part in layer] for layer in layers]


class Descent:
    """Adam over some layers. A step whose gradient is not finite is skipped, so weights never turn to NaN."""

    def __init__(self, layers: Layers) -> None:
        self._parameters = [part for layer in layers for part in layer]
        self._optimiser = torch.optim.Adam(self._parameters, foreach=True)

    def step(self, loss: torch.Tensor, rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=self._parameters)
        if torch.nn.utils.clip_grad_norm_(self._parameters, 5.0, foreach=True).isfinite():
            self._optimiser.step()
