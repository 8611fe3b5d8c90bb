"""Proximal policy optimisation (Schulman et al., 2017), with a separate actor and critic."""

import math
from typing import NamedTuple

import numpy as np
import torch

from wayforward.arrays import Bools, Floats
from wayforward.methods.baselines.fastar.environments import GOAL_REWARD, Environments
from wayforward.methods.baselines.fastar.network import tanh_forward
from wayforward.methods.baselines.fastar.settings import Settings
from wayforward.methods.protocol import Task
from wayforward.networks.layers import Layers
from wayforward.networks.training import new_layers, tensor, to_arrays, training_modes


class Batch(NamedTuple):
    observations: torch.Tensor
    moves: torch.Tensor
    log_probabilities: torch.Tensor
    advantages: torch.Tensor
    returns: torch.Tensor


class Record(NamedTuple):
    """How one rollout went."""

    steps: int
    episodes: int
    found: int
    mean_reward: float


def train(task: Task, settings: Settings) -> tuple[Layers, list[Record]]:
    """The actor as arrays, and a record of each rollout."""
    generator = np.random.default_rng(task.seed)
    environments = Environments(task, settings, generator)
    sizes = [environments.observe().shape[1], settings.width, settings.width]
    n_updates = math.ceil(settings.training_steps / (settings.environments * settings.rollout))
    records: list[Record] = []
    with training_modes():
        actor = new_layers([*sizes, environments.walks.n_moves], generator, last_gain=0.01)
        critic = new_layers([*sizes, 1], generator, last_gain=0.1)
        optimiser = torch.optim.Adam(
            [part for layer in actor + critic for part in layer], eps=1e-5, foreach=True
        )
        for update in range(n_updates):
            optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - update / n_updates)
            batch, record = _collect(environments, actor, critic, settings, generator)
            _improve(batch, actor, critic, optimiser, settings, generator)
            records.append(record._replace(steps=(update + 1) * record.steps))
            task.progress((update + 1) / n_updates)
        return to_arrays(actor), records


@torch.no_grad()
def _collect(
    environments: Environments,
    actor: Layers,
    critic: Layers,
    settings: Settings,
    generator: np.random.Generator,
) -> tuple[Batch, Record]:
    steps = []
    for _ in range(settings.rollout):
        seen = tensor(environments.observe())
        logs = tanh_forward(actor, seen).log_softmax(dim=1).numpy()
        move = (logs + generator.gumbel(size=logs.shape)).argmax(axis=1)
        reward, yes = environments.step(move)
        # Taken before renewal, since an episode that is merely cut off still has a future.
        value, next_value = (
            tanh_forward(critic, x)[:, 0].numpy() for x in (seen, tensor(environments.observe()))
        )
        end = environments.renew(yes)
        steps.append(
            (seen.numpy(), move, logs[np.arange(len(move)), move], reward, value, next_value, yes, end)
        )
    observations, moves, chosen, rewards, values, next_values, reached, ended = map(
        np.stack, zip(*steps, strict=True)
    )
    # Returns near 1 keep the critic's gradient from taking all of the clipped norm.
    gains = advantages(
        rewards / GOAL_REWARD,
        values,
        np.where(reached, 0.0, next_values),
        ended,
        settings.discount,
        settings.gae_lambda,
    )
    batch = Batch(
        observations=tensor(observations).flatten(end_dim=1),
        moves=torch.as_tensor(moves.ravel()),
        log_probabilities=tensor(chosen.ravel()),
        advantages=tensor((gains - gains.mean()).ravel() / (gains.std() + 1e-8)),
        returns=tensor((gains + values).ravel()),
    )
    return batch, Record(rewards.size, int(ended.sum()), int(reached.sum()), float(rewards.mean()))


def advantages(
    rewards: Floats, values: Floats, next_values: Floats, ended: Bools, discount: float, gae_lambda: float
) -> Floats:
    """Generalised advantage estimates. Arrays are steps by environments; nothing passes back over an end."""
    estimates = rewards + discount * next_values - values
    for step in reversed(range(len(rewards) - 1)):
        estimates[step] += discount * gae_lambda * ~ended[step] * estimates[step + 1]
    return estimates


def _improve(
    batch: Batch,
    actor: Layers,
    critic: Layers,
    optimiser: torch.optim.Optimizer,
    settings: Settings,
    generator: np.random.Generator,
) -> None:
    parameters, size = optimiser.param_groups[0]["params"], len(batch.moves)
    for _ in range(settings.epochs):
        for at in torch.as_tensor(generator.permutation(size)).chunk(settings.minibatches):
            optimiser.zero_grad()
            torch.autograd.backward(_loss(Batch(*(part[at] for part in batch)), actor, critic, settings))
            torch.nn.utils.clip_grad_norm_(parameters, settings.gradient_clip, foreach=True)
            optimiser.step()


def _loss(batch: Batch, actor: Layers, critic: Layers, settings: Settings) -> torch.Tensor:
    """The clipped surrogate, the critic's squared error and the entropy bonus."""
    logs = tanh_forward(actor, batch.observations).log_softmax(dim=1)
    ratio = (logs.gather(1, batch.moves[:, None])[:, 0] - batch.log_probabilities).exp()
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
    error = 0.5 * (tanh_forward(critic, batch.observations)[:, 0] - batch.returns).square().mean()
    entropy = -(logs.exp() * logs).sum(dim=1).mean()
    loss: torch.Tensor = settings.value_weight * error - surrogate - settings.entropy * entropy
    return loss
