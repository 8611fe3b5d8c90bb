"""Stage 1 as printed: the DAG-GNN autoencoder, and the acyclicity constraint that the default shares."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Floats, Ints
from wayforward.networks.layers import Layers, forward
from wayforward.networks.training import new_layers, to_arrays, training_modes

_ACYCLIC = 1e-8
_LARGEST_PENALTY = 1e12
_MOST_ROUNDS = 24
_BATCH = 100
_ROWS_TO_SCALE_BY = 2_000
HIDDEN, LATENT = 16, 4
STEPS_A_ROUND = 300


def cyclicity(squared: Tensor) -> Tensor:
    """Eq. 8 with α = 1/L, from A∘A. Zero exactly when the graph has no cycle."""
    size = len(squared)
    walks: Tensor = torch.linalg.matrix_power(torch.eye(size, dtype=squared.dtype) + squared / size, size)
    return walks.trace() - size


def make_acyclic(descend: Callable[[Callable[[Tensor], Tensor], float], float]) -> None:
    """The augmented Lagrangian. `descend` trains for a while with a penalty on eq. 8, and returns its value.

    It is also told the penalty's weight c, so that it can slow down as that grows.
    """
    multiplier, weight, previous = 0.0, 1.0, math.inf
    for _ in range(_MOST_ROUNDS):
        value = descend(lambda h: multiplier * h + 0.5 * weight * h.square(), weight)  # noqa: B023
        if not math.isfinite(value) or value <= _ACYCLIC or weight >= _LARGEST_PENALTY:
            return
        if value > previous / 4:
            weight *= 10
        else:
            multiplier, previous = multiplier + weight * value, value


@training_modes()
def fit_autoencoder(
    inputs: Floats, owners: Ints, generator: np.random.Generator, *, steps_a_round: int
) -> dict[str, Any]:
    """Eqs. 5 to 8, with one node for each column. Columns with the same owner are never joined.

    The code that comes back has the spread of a column on a scale from 0 to 1, which eq. 12's weights suit.
    """
    size = inputs.shape[1]
    rows = torch.tensor(inputs, dtype=torch.float64)
    joinable = torch.as_tensor(owners[:, None] != owners[None, :])
    encoder, decoder = (
        new_layers(sizes, generator, torch.float64) for sizes in ((1, HIDDEN, LATENT), (LATENT, HIDDEN, 1))
    )
    raw = torch.zeros(size, size, dtype=torch.float64, requires_grad=True)
    parameters: Sequence[Tensor] = [raw, *(part for layer in encoder + decoder for part in layer)]
    optimiser = torch.optim.Adam(parameters, foreach=True)

    def adjacency() -> Tensor:
        return torch.sinh(3 * raw) * joinable

    def descend(penalty: Callable[[Tensor], Tensor], weight: float) -> float:
        optimiser.param_groups[0]["lr"] = min(max(3e-3 / (math.log10(weight) + 1e-10), 1e-4), 1e-2)
        for _ in range(steps_a_round):
            batch = rows[generator.integers(len(rows), size=_BATCH)]
            loss = _negative_elbo(batch, adjacency(), encoder, decoder) + penalty(
                cyclicity(adjacency().square())
            )
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            if torch.nn.utils.clip_grad_norm_(parameters, 100.0, foreach=True).isfinite():
                optimiser.step()
        return cyclicity(adjacency().detach().square()).item()

    make_acyclic(descend)
    learned = {"encoder": to_arrays(encoder), "decoder": to_arrays(decoder)}
    nodes = forward(learned["encoder"], inputs[:: 1 + len(inputs) // _ROWS_TO_SCALE_BY, :, None])
    centre, spread = _centre_and_spread(nodes)
    wanted = float(np.mean(1 / ranges(inputs)))
    (weights, bias), first = learned["encoder"][-1], learned["decoder"][0]
    learned["encoder"][-1] = [weights * wanted / spread, (bias - centre) * wanted / spread]
    first[0] = first[0] / wanted
    return {"adjacency": adjacency().detach().numpy(), "offset": np.zeros(LATENT), **learned}


def ranges(inputs: Floats) -> Floats:
    return np.asarray(np.ptp(inputs, axis=0).clip(min=1.0))


def _centre_and_spread(nodes: Any) -> tuple[Any, Any]:
    centre = nodes.mean((0, 1))
    return centre, (((nodes - centre) ** 2).sum(2).mean() + 1e-12) ** 0.5


def _negative_elbo(batch: Tensor, adjacency: Tensor, encoder: Layers, decoder: Layers) -> Tensor:
    """Eq. 7 with unit variances, as DAG-GNN trains it: nothing is sampled.

    So the encoder's output is standardised. Otherwise it would meet the prior by shrinking, with no edges.
    """
    centre, spread = _centre_and_spread(nodes := forward(encoder, batch[:, :, None]))
    nodes = (nodes - centre) / spread
    latent: Tensor = (torch.eye(len(adjacency), dtype=adjacency.dtype) - adjacency.T) @ nodes  # Eq. 6.
    # Eq. 5 begins by undoing that mixing, which gives `nodes` back.
    errors: Tensor = forward(decoder, nodes)[:, :, 0] - batch
    return 0.5 * (errors.square().sum() + latent.square().sum()) / len(batch)


def learn_adjacency(inputs: Floats, seed: int) -> Floats:
    """DAG-GNN's weighted graph over standardised columns. Entry (i, j) is the edge from i to j."""
    owners = np.arange(inputs.shape[1])
    learned: Floats = fit_autoencoder(
        inputs, owners, np.random.default_rng(seed), steps_a_round=STEPS_A_ROUND
    )["adjacency"]
    return learned
