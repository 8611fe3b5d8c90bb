"""Training CIAR's policy by REINFORCE with a baseline."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Ints
from wayforward.methods.ciar.episodes import Episodes, run
from wayforward.methods.ciar.experience import Experience, gather, group_advantages, shortfall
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
from wayforward.methods.protocol import Task
from wayforward.networks.training import one_thread
from wayforward.plans.oracle import Oracle
from wayforward.plans.world import World

_EPISODES = 1024
_GROUP_SIZE = 8
_WARM_UP = 10
_CHECK_EVERY = 20
_CHECKED_ROWS = 512
_LEAST_GAIN = 0.003
_PATIENCE = 2
_SKIP_AHEAD = 0.2
_LOG_2PI = math.log(2 * math.pi)


def train(policy: Policy, world: World, task: Task) -> list[dict[str, float]]:
    """Leave the best weights in `policy`, and return the learning curve."""
    generator = np.random.default_rng(task.seed)
    policy.weights = policy.initial_weights(generator)
    trainer = _Trainer(policy, world, task, generator)
    with one_thread():
        curve = trainer.train() if len(trainer.starts) else []
    policy.weights = {name: weight.astype(np.float64) for name, weight in policy.weights.items()}
    return curve


class _Trainer:
    def __init__(self, policy: Policy, world: World, task: Task, generator: np.random.Generator) -> None:
        self.policy, self.world, self.task, self.generator = policy, world, task, generator
        self.settings = policy.settings
        self.oracle = Oracle(task.table, task.judge)
        self.people = world.people(task.table.values)
        rejected = np.flatnonzero(~task.scores.accepted)
        can_act = world.options(world.start(self.people, rejected), np.arange(len(rejected))).open.any(axis=1)
        self.starts = rejected[can_act]
        self.checked = generator.permutation(self.starts)[:_CHECKED_ROWS]
        # These share memory with the policy's arrays, so episodes always run on the latest weights.
        self.weights = {
            name: torch.from_numpy(weight).requires_grad_() for name, weight in policy.weights.items()
        }
        self.baseline = torch.zeros(self.settings.hidden + 1, dtype=torch.float32, requires_grad=True)
        self.optimiser = torch.optim.Adam([*self.weights.values(), self.baseline], betas=(0.9, 0.99))

    def train(self) -> list[dict[str, float]]:
        """The rate and the entropy bonus fade as the budget is spent, and faster when checks stop improving."""
        curve: list[dict[str, float]] = []
        best: Weights = {}
        least_loss, stalls, skipped, unit = math.inf, 0, 0.0, 0.0
        for update in range(1, self.settings.max_updates + 1):
            spent = max(update / self.settings.max_updates, self._queries() / self._usable_queries())
            done = min(1.0, spent + skipped)
            if done < 1:
                self._update(min(1.0, update / _WARM_UP) * (1 - done), (1 - done) ** 2)
            self.task.progress(done)
            if update % _CHECK_EVERY and done < 1:
                continue
            checked = self._episodes(self.checked, heat=0.0)
            run(self.policy, self.world, self.oracle, checked)
            cost = float(checked.state.cost[checked.won].mean()) if checked.won.any() else 0.0
            curve.append(
                {
                    "update": update,
                    "queries": self._queries(),
                    "found": float(checked.won.mean()),
                    "cost": cost,
                }
            )
            unit = unit or cost
            loss = float(
                np.where(checked.won, checked.state.cost / (unit or 1), 4 + shortfall(checked)).mean()
            )
            stalls = 0 if loss < least_loss * (1 - _LEAST_GAIN) else stalls + 1
            skipped += _SKIP_AHEAD * (stalls >= _PATIENCE) * (1 - done + 0.25)
            if loss <= least_loss:
                least_loss, best = loss, {name: weight.copy() for name, weight in self.policy.weights.items()}
            if done >= 1:
                break
        self.policy.weights = best
        return curve

    def _queries(self) -> int:
        return int(self.oracle.queries.sum())

    def _usable_queries(self) -> int:
        """The budget, less the most that one more update and the last check could take."""
        return max(
            1, self.settings.max_queries - (_EPISODES + 2 * len(self.checked)) * self.world.most_actions
        )

    def _episodes(self, rows: Ints, heat: float) -> Episodes:
        self.oracle.forget()
        keys = self.generator.integers(2**64, size=len(rows), dtype=np.uint64)
        state = self.world.start(self.people, rows)
        return Episodes(
            state, self.task.scores.margin[rows], keys, np.full(len(rows), heat), np.full(len(rows), np.inf)
        )

    def _update(self, rate: float, exploration: float) -> None:
        group_size = 1 if self.settings.as_printed else _GROUP_SIZE
        rows = self.generator.choice(self.starts, _EPISODES // group_size).repeat(group_size)
        episodes = self._episodes(rows, heat=1.0)
        experience = gather(self.policy, self.world, self.oracle, episodes)
        if experience is None:
            return
        steps = _score_steps(self.policy, self.weights, experience, self.world.limits.band)
        if self.settings.as_printed:
            errors = _tensor(experience.returns) - steps.hidden @ self.baseline[1:] - self.baseline[0]
            advantages, baseline_loss = errors.detach(), errors**2
        else:
            advantages, baseline_loss = (
                _tensor(group_advantages(episodes, group_size)[experience.episode]),
                torch.zeros(1),
            )
        loss = (
            -advantages * steps.log_probability  # Eq. 15.
            + baseline_loss
            - self.settings.entropy * exploration * steps.entropy
            + self.settings.eta * steps.intervention_cost
        )
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * rate
        self.optimiser.zero_grad()
        torch.autograd.backward(loss.sum() / len(rows))
        if torch.nn.utils.clip_grad_norm_([*self.weights.values(), self.baseline], 1.0).isfinite():
            self.optimiser.step()


@dataclass(frozen=True)
class _Steps:
    hidden: Tensor
    log_probability: Tensor
    entropy: Tensor
    intervention_cost: Tensor


def _tensor(array: object) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32)


def _score_steps(policy: Policy, weights: Weights, experience: Experience, band: float) -> _Steps:
    """Run the recorded steps through the network again, this time with gradients."""
    decisions, given = experience.decisions, experience.conditionals
    choice, drawn = torch.from_numpy(decisions.choice), _tensor(decisions.drawn)
    hidden = trunk(weights, torch.from_numpy(decisions.observed))
    logits = feature_logits(weights, hidden).masked_fill(torch.from_numpy(~decisions.open), CLOSED)
    log_features = logits.log_softmax(dim=1)  # Eq. 14.
    if policy.settings.gumbel_softmax:
        told = ((logits + _tensor(decisions.gumbel)) / GUMBEL_TEMPERATURE).softmax(dim=1)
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
    value_entropy = torch.where(levelled, _entropy(log_levels), mixture.entropy_bound())
    cost = torch.zeros(1)
    if policy.settings.eta:
        moves = policy.distance(mixture.resample(drawn), torch.sinh)
        z = _tensor(given.offset)[:, None] + _tensor(given.stretch)[:, None] * moves
        number_cost = (mixture.log_weights.exp() * band_cost(z, band)).sum(dim=1)
        cost = torch.where(
            levelled, level_cost(_tensor(given.probabilities) * open_levels, log_levels), number_cost
        )
    return _Steps(
        hidden, _pick(log_features, choice) + log_value, _entropy(log_features) + value_entropy, cost
    )


def _pick(table: Tensor, columns: Tensor) -> Tensor:
    return table.gather(1, columns[:, None])[:, 0]


def _entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(dim=1)


def band_cost(z: Tensor, band: float) -> Tensor:
    """Eq. 8, for a value `z` conditional standard deviations from its conditional mean."""
    return (z.abs() - band).clamp(min=0) ** 2


def level_cost(conditional: Tensor, log_policy: Tensor) -> Tensor:
    """Eq. 9, squared so that the conditional entropy of eq. 10 stays in the gradient."""
    conditional = conditional / conditional.sum(dim=1, keepdim=True).clamp(min=1e-12)
    return (torch.xlogy(conditional, conditional) - conditional * log_policy).sum(dim=1) ** 2


class Mixture:
    """A Gaussian mixture for each step, from its logits, means and log standard deviations side by side."""

    def __init__(self, parameters: Tensor, count: int) -> None:
        logits, self.means, log_sds = parameters[:, : 3 * count].split(count, dim=1)
        self.log_weights = logits.log_softmax(dim=1)
        self.sds = log_sds.clamp(*LOG_SD_RANGE).exp()

    def _log_parts(self, drawn: Tensor) -> Tensor:
        return self.log_weights + _log_normal(drawn[:, None], self.means, self.sds**2)

    def log_density(self, drawn: Tensor) -> Tensor:
        return self._log_parts(drawn).logsumexp(dim=1)

    def entropy_bound(self) -> Tensor:
        """The lower bound of Huber et al., "On Entropy Approximation for Gaussian Mixture Random Vectors"."""
        variances = self.sds[:, :, None] ** 2 + self.sds[:, None, :] ** 2
        overlaps = self.log_weights[:, None, :] + _log_normal(
            self.means[:, :, None], self.means[:, None, :], variances
        )
        return -(self.log_weights.exp() * overlaps.logsumexp(dim=2)).sum(dim=1)

    def resample(self, drawn: Tensor) -> Tensor:
        """A reparameterised draw from every component, with the noise that most likely gave `drawn`."""
        noise = _pick((drawn[:, None] - self.means) / self.sds, self._log_parts(drawn).argmax(dim=1))
        return self.means + self.sds * noise.detach()[:, None]


def _log_normal(x: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return -0.5 * ((x - mean) ** 2 / variance + variance.log() + _LOG_2PI)
