"""A control that learns nothing: step along covariance × gradient until the model flips.

That is the steepest way up in Mahalanobis distance. The control ignores whole numbers and the training
range, which plans must respect.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

Floats = NDArray[np.float64]

STEP = 0.02
"""In Mahalanobis distance."""
_MOST_STEPS = 1000
_CLEARANCE = 1e-4  # So that float32 rounding in another batch cannot undo a flip.


def flip(
    model: nn.Module, rows: pd.DataFrame, target: int, train: pd.DataFrame, rising: Sequence[str] = ()
) -> pd.DataFrame:
    """Where each row stops under a model with two logits. The `rising` features never fall."""
    values, covariance = rows.to_numpy(float, copy=True), train.cov().to_numpy()
    one_way = rows.columns.isin(rising)
    pending = np.arange(len(rows))
    for _ in range(_MOST_STEPS):
        lead, gradient = _lead(model, values[pending], target)
        pending, gradient = pending[lead <= _CLEARANCE], gradient[lead <= _CLEARANCE]
        if not len(pending):
            break
        values[pending] += STEP * direction(gradient, covariance, one_way)
    return pd.DataFrame(values, index=rows.index, columns=rows.columns)


def _lead(model: nn.Module, values: Floats, target: int) -> tuple[Floats, Floats]:
    """How far the target's logit is ahead of the other, and the gradient of that."""
    rows = torch.tensor(values, dtype=torch.float32, requires_grad=True)
    logits = model(rows)
    lead = logits[:, target] - logits[:, 1 - target]
    (gradient,) = torch.autograd.grad(lead.sum(), rows)
    return lead.detach().double().numpy(), gradient.double().numpy()


def direction(gradient: Floats, covariance: Floats, one_way: NDArray[np.bool_]) -> Floats:
    """Steps of Mahalanobis length 1. A one-way feature that would fall is held, and the rest adapt to it."""
    precision = np.linalg.inv(covariance)
    steps, held = gradient @ covariance, np.zeros(gradient.shape, dtype=bool)
    while (falling := one_way & (steps < 0)).any():
        held |= falling
        steps[held] = 0
        for free in np.unique(~held, axis=0):
            block = np.ix_((~held == free).all(axis=1), free)
            # The inverse of a block of the precision is the covariance given the other features.
            steps[block] = gradient[block] @ np.linalg.inv(precision[np.ix_(free, free)])
    length = np.sqrt((steps @ precision * steps).sum(axis=1, keepdims=True))
    return steps / np.where(length > 0, length, 1)
