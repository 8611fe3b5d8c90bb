"""A trained autoencoder, as arrays."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wayforward.arrays import Floats
from wayforward.methods.baselines.vectors import Starts
from wayforward.networks.layers import Layers, forward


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
