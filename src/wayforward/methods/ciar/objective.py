"""The terms of CIAR's objective, for a batch of recorded steps."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from wayforward.methods.ciar.experience import Experience
from wayforward.methods.ciar.policy import (
    CLOSED,
    GUMBEL_TEMPERATURE,
    LOG_SD_RANGE,
    Policy,
    Weights,
    feature_logits,
    trunk,
    value_parameters,
)
from wayforward.networks.training import tensor

_LOG_2PI = math.log(2 * math.pi)
_OVERSHOOT = 0.25


@dataclass(frozen=True)
class Terms:
    """One entry a step."""

    hidden: Tensor
    log_probability: Tensor
    feature_entropy: Tensor
    value_entropy: Tensor
    intervention_cost: Tensor
    overreach: Tensor
    """How far the mixture's means lie beyond what is open. Out there every draw is clipped to the same
    value, so no reward could bring them back."""


def terms(policy: Policy, weights: Weights, experience: Experience, band: float) -> Terms:
    """Run the steps through the network again, this time in PyTorch."""
    decisions = experience.decisions
    choice, drawn = torch.from_numpy(decisions.choice), tensor(decisions.drawn)
    hidden = trunk(weights, torch.from_numpy(decisions.observed))
    logits = feature_logits(weights, hidden).masked_fill(torch.from_numpy(~decisions.open), CLOSED)
    log_features = logits.log_softmax(dim=1)  # Eq. 14.
    if policy.settings.gumbel_softmax:
        told = ((logits + tensor(decisions.gumbel)) / GUMBEL_TEMPERATURE).softmax(dim=1)
    else:
        told = torch.eye(logits.shape[1], dtype=torch.float32)[choice]
    outputs = value_parameters(weights, hidden, log_features.exp(), told)
    parameters = outputs.gather(1, torch.from_numpy(policy.slots[decisions.choice]))

    levelled = torch.from_numpy(policy.has_levels[decisions.choice])
    open_levels = torch.from_numpy(decisions.open_levels)
    log_levels = parameters.masked_fill(~open_levels, CLOSED).log_softmax(dim=1)
    mixture = Mixture(parameters, policy.settings.components)
    log_value = torch.where(
        levelled, _pick(log_levels, (drawn * levelled).long()), mixture.log_density(drawn)
    )
    cost = torch.zeros(len(choice), dtype=torch.float32)
    if policy.settings.eta:  # Eq. 16.
        moves = policy.distance(mixture.resample(drawn), torch.sinh)
        z = tensor(experience.offset)[:, None] + tensor(experience.stretch)[:, None] * moves
        number_cost = (mixture.log_weights.exp() * band_cost(z, band)).sum(dim=1)
        cost = torch.where(
            levelled, level_cost(tensor(experience.level_odds) * open_levels, log_levels), number_cost
        )
    low, high = tensor(experience.reach[:, :1]) - _OVERSHOOT, tensor(experience.reach[:, 1:]) + _OVERSHOOT
    return Terms(
        hidden=hidden,
        log_probability=_pick(log_features, choice) + log_value,
        feature_entropy=_entropy(log_features),
        value_entropy=torch.where(levelled, _entropy(log_levels), mixture.entropy_bound()),
        intervention_cost=cost,
        overreach=(mixture.means - mixture.means.detach().clamp(low, high)).square().sum(dim=1) * ~levelled,
    )


def _pick(table: Tensor, columns: Tensor) -> Tensor:
    return table.gather(1, columns[:, None])[:, 0]


def _entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(dim=1)


def band_cost(z: Tensor, band: float) -> Tensor:
    """Eq. 8, for a value `z` conditional standard deviations from its conditional mean."""
    return (z.abs() - band).clamp(min=0).square()


def level_cost(conditional: Tensor, log_policy: Tensor) -> Tensor:
    """Eq. 9, squared so that the conditional entropy of eq. 10 stays in the gradient."""
    conditional = conditional / conditional.sum(dim=1, keepdim=True).clamp(min=1e-12)
    return (torch.xlogy(conditional, conditional) - conditional * log_policy).sum(dim=1).square()


class Mixture:
    """A Gaussian mixture for each step, from its logits, means and log standard deviations side by side."""

    def __init__(self, parameters: Tensor, count: int) -> None:
        self.log_weights = parameters[:, :count].log_softmax(dim=1)
        self.means = parameters[:, count : 2 * count]
        self.sds = parameters[:, 2 * count : 3 * count].clamp(*LOG_SD_RANGE).exp()

    def _log_parts(self, drawn: Tensor) -> Tensor:
        return self.log_weights + _log_normal(drawn[:, None], self.means, self.sds.square())

    def log_density(self, drawn: Tensor) -> Tensor:
        return self._log_parts(drawn).logsumexp(dim=1)

    def entropy_bound(self) -> Tensor:
        """The lower bound of "On Entropy Approximation for Gaussian Mixture Random Vectors"."""
        variances = self.sds[:, :, None].square() + self.sds[:, None, :].square()
        overlaps = _log_normal(self.means[:, :, None], self.means[:, None, :], variances)
        return -(self.log_weights.exp() * (self.log_weights[:, None, :] + overlaps).logsumexp(dim=2)).sum(
            dim=1
        )

    def resample(self, drawn: Tensor) -> Tensor:
        """A reparameterised draw from every component, with the noise that most likely gave `drawn`."""
        noise = _pick((drawn[:, None] - self.means) / self.sds, self._log_parts(drawn).argmax(dim=1))
        return self.means + self.sds * noise.detach()[:, None]


def _log_normal(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return -0.5 * ((x - mean).square() / variance + variance.log() + _LOG_2PI)
