"""Negative log-likelihoods, with the gradients that training needs.

Each takes a predictor's (n, m) outputs, parameters shared by all rows, the targets, and row weights that
sum to 1. It returns the loss, its gradient in the outputs and its gradient in the shared parameters.
"""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Floats
from wayforward.causal.curves import sigmoid

LossAndGradients = tuple[float, Floats, Floats]
Loss = Callable[[Floats, Floats, Floats, Floats], LossAndGradients]

SD_FLOOR = 1e-3
"""The least conditional standard deviation, as a share of the child's own."""
_LARGEST_EXPONENT = 50.0
"""A line search may try wild parameters, which must not overflow."""


def mean_loss(outputs: Floats, shared: Floats, targets: Floats, weights: Floats) -> LossAndGradients:
    """CIAR eq. 6 with σ at its best constant value, so that the prior counts for less as noise falls."""
    errors = outputs[:, 0] - targets
    variance = float(weights @ errors**2) + SD_FLOOR**2
    return 0.5 * float(np.log(variance)), (weights * errors / variance)[:, None], np.zeros_like(shared)


def spread_loss(outputs: Floats, shared: Floats, targets: Floats, weights: Floats) -> LossAndGradients:
    """CIAR eq. 6 in log σ, with squared residuals as targets.

    It has the optimum of eq. 19, without subtracting one large square from another.
    """
    log_sd = outputs[:, 0]
    ratios = targets * np.exp(np.minimum(-2.0 * log_sd, _LARGEST_EXPONENT))
    return (
        float(weights @ (log_sd + 0.5 * ratios)),
        (weights * (1.0 - ratios))[:, None],
        np.zeros_like(shared),
    )


def softmax_loss(outputs: Floats, shared: Floats, targets: Floats, weights: Floats) -> LossAndGradients:
    observed = np.arange(len(targets)), targets.astype(np.int64)
    logits = outputs - outputs.max(axis=1, keepdims=True)
    slopes = np.exp(logits)
    totals = slopes.sum(axis=1)
    slopes *= (weights / totals)[:, None]
    slopes[observed] -= weights
    return float(weights @ (np.log(totals) - logits[observed])), slopes, np.zeros_like(shared)


def ordered_loss(outputs: Floats, shared: Floats, targets: Floats, weights: Floats) -> LossAndGradients:
    """The ordered logit. `shared` holds the log of each gap between cuts, which keeps them in order."""
    levels, n_levels = targets.astype(np.int64), len(shared) + 2
    edges = np.concatenate([[-np.inf], cuts_from_gaps(shared), [np.inf]])
    lower, upper = edges[levels] - outputs[:, 0], edges[levels + 1] - outputs[:, 0]
    gaps = np.concatenate([[np.inf], _gaps(shared), [np.inf]])
    # sigmoid(u) − sigmoid(l) = sigmoid(u) sigmoid(−l) (1 − exp(l − u)), which is exact in the tails.
    gap_shares = -np.expm1(-gaps)
    losses = np.logaddexp(0.0, -upper) + np.logaddexp(0.0, lower) - np.log(gap_shares)[levels]
    by_upper, by_lower = -weights * sigmoid(-upper), weights * sigmoid(lower)
    by_edge = np.bincount(levels + 1, by_upper, n_levels + 1) + np.bincount(levels, by_lower, n_levels + 1)
    by_gap = by_edge[::-1].cumsum()[::-1][2:-1]  # A gap moves every cut above it.
    by_gap -= (np.bincount(levels, weights, n_levels) * np.exp(-gaps) / gap_shares)[1:-1]
    return float(weights @ losses), -(by_upper + by_lower)[:, None], by_gap * gaps[1:-1]


def cuts_from_gaps(log_gaps: Floats) -> Floats:
    """The first cut is 0, since the predictor has an intercept."""
    return np.concatenate([[0.0], _gaps(log_gaps).cumsum()])


def _gaps(log_gaps: Floats) -> Floats:
    return np.exp(np.clip(log_gaps, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
