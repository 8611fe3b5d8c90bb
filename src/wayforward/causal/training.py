"""Fits a predictor by penalised likelihood, with full-batch L-BFGS.

A loss takes a predictor's (n, m) outputs, parameters shared by all rows, the targets, and row weights that
sum to 1. It returns a negative log-likelihood, and its gradients in the outputs and the shared parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize

from wayforward.arrays import Floats
from wayforward.causal.curves import Encoder, Predictor, sigmoid
from wayforward.networks.dense import Dense

_LINEAR_PRIOR_SD = 3.0
_NETWORK_PRIOR_SD = 1.0
LossAndGradients = tuple[float, Floats, Floats]
Loss = Callable[[Floats, Floats, Floats, Floats], LossAndGradients]

SD_FLOOR = 1e-3
"""The least conditional standard deviation, as a share of the child's own."""
_LARGEST_EXPONENT = 50.0
"""A line search may try wild parameters, which must not overflow."""


@dataclass(frozen=True, eq=False)
class Parameters:
    predictor: Predictor
    shared: Floats = field(default_factory=lambda: np.zeros(0))
    """Parameters of the likelihood that do not depend on the parents."""


def flat_predictor(encoder: Encoder, intercepts: Floats) -> Predictor:
    """A linear predictor that does not yet depend on the parents."""
    return Predictor(((encoder, Dense([np.zeros((encoder.n_inputs, len(intercepts)))], [intercepts])),))


def with_network(linear: Parameters, encoder: Encoder, units: int, rng: np.random.Generator) -> Parameters:
    """Add a network that starts near zero, so that training sets out from the linear fit."""
    n_outputs = linear.predictor.n_outputs
    hidden = rng.normal(0.0, 1.0 / np.sqrt(len(encoder.widths)), (encoder.n_inputs, units))
    output = rng.normal(0.0, 0.01, (units, n_outputs))
    network = Dense([hidden, output], [rng.normal(0.0, 1.0, units), np.zeros(n_outputs)], "tanh")
    return Parameters(Predictor((*linear.predictor.terms, (encoder, network))), linear.shared)


def least_squares(encoder: Encoder, parents: Floats, targets: Floats) -> Predictor:
    """Ridge regression with a penalty in proportion to the noise, so an exact relation stays exact."""
    inputs = encoder(parents)
    input_means, target_mean = inputs.mean(axis=0), targets.mean()
    inputs, targets = inputs - input_means, targets - target_mean
    variances, directions = np.linalg.eigh(inputs.T @ inputs)
    informed = variances > 1e-11 * max(variances[-1], 1.0)
    variances, directions = variances[informed], directions[:, informed]
    moments = directions.T @ (inputs.T @ targets)
    residuals = targets - inputs @ (directions @ (moments / variances))
    spare_rows = len(targets) - len(variances) - 1
    noise = residuals @ residuals / spare_rows if spare_rows > 0 else 1.0
    slopes = directions @ (moments / (variances + noise / _LINEAR_PRIOR_SD**2))
    return Predictor(((encoder, Dense([slopes[:, None]], [[target_mean - input_means @ slopes]])),))


def train(start: Parameters, loss: Loss, parents: Floats, targets: Floats, *, iterations: int) -> Parameters:
    objective = Objective(start, loss, parents, targets)
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 20, "ftol": 1e-8}
    result = minimize(objective, objective.start, jac=True, method="L-BFGS-B", options=options)
    return objective.unpack(result.x)


class Objective:
    """The loss per row plus a Gaussian prior on the weights, as a function of one flat vector."""

    def __init__(self, start: Parameters, loss: Loss, parents: Floats, targets: Floats) -> None:
        # Tables of levels and whole numbers repeat themselves, and a repeated row need only be run once.
        rows, counts = np.unique(np.column_stack([targets, parents]), axis=0, return_counts=True)
        self._terms, self._loss, self._n_rows = start.predictor.terms, loss, len(targets)
        self._targets, self._weights = rows[:, 0].copy(), counts / len(targets)
        self._inputs = [encoder(rows[:, 1:]) for encoder, _ in self._terms]
        arrays = [array for _, dense in self._terms for array in dense.weights + dense.biases]
        self._shapes = [array.shape for array in arrays]
        self._ends = np.cumsum([array.size for array in arrays])
        self.start: Floats = np.concatenate([*(array.ravel() for array in arrays), start.shared])
        precisions = [_prior_precisions(dense) for _, dense in self._terms]
        self._precisions = np.concatenate([*precisions, np.zeros_like(start.shared)]) / len(targets)

    def unpack(self, vector: Floats) -> Parameters:
        *pieces, shared = np.split(vector, self._ends)
        arrays = (piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True))
        terms = tuple(
            (encoder, Dense([next(arrays) for _ in dense.weights], [next(arrays) for _ in dense.biases]))
            for encoder, dense in self._terms
        )
        return Parameters(Predictor(terms), shared.copy())

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        parameters = self.unpack(vector)
        networks = [dense for _, dense in parameters.predictor.terms]
        passes = [dense.layer_values(inputs) for dense, inputs in zip(networks, self._inputs, strict=True)]
        outputs = np.sum([values[-1] for values in passes], axis=0)
        loss, by_output, by_shared = self._loss(outputs, parameters.shared, self._targets, self._weights)
        gradients = [_backpropagate(d, values, by_output) for d, values in zip(networks, passes, strict=True)]
        pull = self._precisions * vector
        return loss + 0.5 * float(pull @ vector), np.concatenate([*gradients, by_shared]) + pull


def _prior_precisions(dense: Dense) -> Floats:
    """Biases are left free."""
    prior_sd = _LINEAR_PRIOR_SD if len(dense.weights) == 1 else _NETWORK_PRIOR_SD
    n_weights, n_biases = sum(w.size for w in dense.weights), sum(b.size for b in dense.biases)
    return np.concatenate([np.full(n_weights, prior_sd**-2), np.zeros(n_biases)])


def _backpropagate(dense: Dense, layer_values: list[Floats], slopes: Floats) -> Floats:
    """The gradient in a tanh network's weights and then its biases, from the gradient in its outputs."""
    by_weight: list[Floats] = []
    by_bias: list[Floats] = []
    for layer in reversed(range(len(dense.weights))):
        by_weight.insert(0, (layer_values[layer].T @ slopes).ravel())
        by_bias.insert(0, np.ones(len(slopes)) @ slopes)
        if layer > 0:
            slopes = np.dot(slopes, dense.weights[layer].T) * (1.0 - layer_values[layer] ** 2)
    return np.concatenate(by_weight + by_bias)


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
    loss = float(weights @ (log_sd + 0.5 * ratios))
    return loss, (weights * (1.0 - ratios))[:, None], np.zeros_like(shared)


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
