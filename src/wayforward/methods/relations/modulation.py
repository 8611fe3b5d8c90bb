"""The modulation network of eq. 9: from a row and its target to a disturbance of the latent code."""

from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.settings import Settings
from wayforward.networks.layers import Layers, forward

PRINTED_SCALE = 0.05
"""γ. It keeps the first disturbances small; by default a small last layer does that instead."""


def modulation_inputs(
    embedding: Embedding, settings: Settings, values: Floats, margin: Floats, wants_yes: Bools
) -> Floats:
    """The row, and the target as a one-hot pair. By default, also how far the row is from the boundary."""
    vectors = embedding.embed(values)
    if settings.as_printed:
        return np.column_stack([vectors, embedding.gaps(values), wants_yes, ~wants_yes])
    distance = np.column_stack([np.arcsinh(margin).clip(-5, 5), np.tanh(4 * margin)])
    return np.column_stack(
        [3 * np.arcsinh(vectors / 3), embedding.gaps(values), wants_yes, ~wants_yes, distance]
    )


def offers(layers: Layers, settings: Settings, inputs: Any, free: Any) -> tuple[Any, Any]:
    """Each head's δ, as (rows, heads, latent), and its logit. `free` marks what may be disturbed."""
    outputs = forward(layers, inputs).reshape(len(inputs), settings.heads, len(free) + 1)
    return outputs[:, :, 1:] * free * (PRINTED_SCALE if settings.as_printed else 1.0), outputs[:, :, 0]
