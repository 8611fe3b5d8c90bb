"""FastAR (Verma et al., 2022): a policy, learned by PPO, that moves one feature a small step at a time."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist
from scipy.special import expit

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.protocol import Task
from wayforward.models.decoder import Output
from wayforward.networks.layers import Layers
from wayforward.networks.training import new_layers, tensor, to_arrays, training_modes
from wayforward.search.cache import QueryCache
from wayforward.search.search import Search
from wayforward.world.state import RowBounds, State
from wayforward.world.world import World

GOAL_REWARD = 100.0
FORBIDDEN_REWARD = -10.0


@dataclass(kw_only=True)
class FastAR(Baseline):
    """Walks each row by a learned policy until the model accepts it. A fitted one has `learning_curve_`.

    The settings are the authors', except for the amount of training and the rate that makes up for it.
    """

    name: ClassVar[str] = "fastar"

    training_steps: int = 900_000
    """Moves over all environments, each at most one query. The authors take ten million."""
    environments: int = 256
    """Episodes that are stepped together, so that one call of the model serves them all."""
    rollout: int = 8
    """Moves in each environment between updates."""
    learning_rate: float = 3e-3
    """Falls linearly to 0. The authors' 1e-4 goes with ninety times as many updates."""
    epochs: int = 4
    minibatches: int = 4
    clip: float = 0.2
    discount: float = 0.99
    gae_lambda: float = 0.95
    entropy: float = 0.01
    value_weight: float = 0.5
    gradient_clip: float = 0.5
    width: int = 64
    """Of both hidden layers, in the actor and in the critic."""

    step_size: float = 0.05
    """One move, on a feature whose training range is scaled to [-1, 1]."""
    manifold_weight: float = 0.1
    """What a move pays for each unit of L1 distance from the nearest training row."""
    manifold_rows: int = 1000
    """The size of the sample in which that row is looked for."""
    training_moves: int = 200
    """Where a training episode is cut off, so that hopeless rows do not come to fill every environment."""
    max_moves: int = 50
    """Greedy moves for each row that is explained."""

    def fit(self, task: Task) -> None:
        self._actor, self._records = train(task, self) if len(task.world.actionable) else ([], [])

    @property
    def learning_curve_(self) -> pd.DataFrame:
        """For each rollout: the steps so far, the episodes that ended, those found, and the mean reward."""
        return pd.DataFrame(self._records, columns=["steps", "episodes", "found", "mean_reward"])

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        walks = Walks(search.world, search.row_bounds, rows, self.step_size)
        # A greedy policy would repeat a forbidden move for ever, so it goes on to its next choice.
        refused = np.zeros((len(rows), walks.n_moves), dtype=bool)
        at = np.flatnonzero(~search.before.accepted[rows])
        for _ in range(self.max_moves):
            if not len(at := at[~refused[at].all(axis=1)]):
                break
            liking = tanh_forward(self._actor, walks.observe(at))
            moves = np.where(refused[at], -np.inf, liking).argmax(axis=1)
            refused[at, moves] = ~walks.move(at, moves)
            at = at[~search.cache.score(rows[at], walks.values[at]).accepted]
        return walks.values


class Walks:
    """A batch of walks. Move 2i lowers the i-th actionable feature, and move 2i + 1 raises it.

    A walk's position is continuous, even in a category, whose codes are treated as numbers. Its `values`
    are the legal row nearest to that position, and are what the model sees.
    """

    def __init__(self, world: World, row_bounds: RowBounds, rows: Ints, step_size: float) -> None:
        # FastAR knows no bands, and sets actionable features itself. Only indirect ones follow their causes.
        indirect = {at: each for at, each in world.mechanisms.items() if not world.limits.actionable[at]}
        self._world = World(world.fitted_limits, indirect, tightened=world.limits)
        self._people = row_bounds
        features = world.schema.features
        low = np.array([0 if each.has_levels else each.low for each in features], dtype=np.float64)
        high = np.array([len(each.levels) - 1 if each.has_levels else each.high for each in features])
        self._middle, self._half_range = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
        self._stride = step_size * self._half_range
        self._gappy = np.flatnonzero([each.has_gaps for each in features])
        self.n_moves = 2 * len(world.actionable)
        self.rows = rows.copy()
        self.values: Floats = row_bounds.origin[rows]
        # Counted in strides, so that a step there and a step back give the row's own value exactly.
        self._offsets = np.zeros(self.values.shape)

    def restart(self, at: Ints, rows: Ints) -> None:
        self.rows[at], self.values[at], self._offsets[at] = rows, self._people.origin[rows], 0.0

    def scaled(self, values: Floats) -> Floats:
        """Each training range as [-1, 1], with missing cells in the middle."""
        return np.asarray(np.nan_to_num((values - self._middle) / self._half_range))

    def observe(self, at: Ints) -> Floats:
        """The scaled positions, and which cells are missing."""
        position = self._position(self.rows[at], self._offsets[at])
        position = np.where(self._world.limits.actionable, position, self.values[at])
        return np.hstack([self.scaled(position), np.isnan(position[:, self._gappy])])

    def move(self, at: Ints, moves: Ints) -> Bools:
        """Make one move in each walk, and say which were allowed. The other walks stay where they are."""
        features, signs = self._world.actionable[moves // 2], 2 * (moves % 2) - 1
        allowed = self._has_room(at, features, signs)
        at, features, signs = at[allowed], features[allowed], signs[allowed]
        offsets, each = self._offsets[at], np.arange(len(at))
        offsets[each, features] += signs
        state = self._settled(self.rows[at], offsets)
        kept = self._world.acceptable(state, each, mended=False)
        self._offsets[at[kept]], self.values[at[kept]] = offsets[kept], state.values[kept]
        allowed[allowed] = kept
        return allowed

    def _position(self, rows: Ints, offsets: Floats) -> Floats:
        return np.asarray(self._people.origin[rows] + offsets * self._stride)

    def _has_room(self, at: Ints, features: Ints, signs: Ints) -> Bools:
        """A missing cell has none, since its bounds are NaN."""
        rows, limits = self.rows[at], self._world.limits
        position = self._position(rows, self._offsets[at])[np.arange(len(at)), features]
        low, high = (bound[rows, features] for bound in self._people.acceptable)
        up, down = limits.may_rise[features] & (position < high), limits.may_fall[features] & (position > low)
        return np.where(signs > 0, up, down)

    def _legal(self, rows: Ints, offsets: Floats) -> State:
        world, row_bounds = self._world, self._people
        low, high = (bound[rows] for bound in row_bounds.acceptable)
        position = np.clip(self._position(rows, offsets), low, high)
        ends = np.where(world.has_levels, np.rint(position), position)
        return world.play(row_bounds, rows, world.actions_towards(row_bounds, rows, ends))

    def _settled(self, rows: Ints, offsets: Floats) -> State:
        """The legal rows, with features carried as far as `implies` asks. `offsets` are carried with them."""
        state = self._legal(rows, offsets)
        origin, rules = state.origin, self._world.limits.implications
        # World makes up a shortfall only in a feature that has not been acted on.
        owing = np.zeros(offsets.shape, dtype=bool)
        for rule in rules:
            owing[:, rule.then] |= rule.unmet(origin, state.values)
        offsets[owing] = 0.0
        if len(again := np.flatnonzero(owing.any(axis=1))):
            state.put(again, self._legal(rows[again], offsets[again]))
        for then in {rule.then for rule in rules}:
            change = state.values[:, then] - origin[:, then]
            carried = (offsets[:, then] == 0) & (np.abs(change) > 0)
            offsets[carried, then] = change[carried] / self._stride[then]
        return state


class Environments:
    """Each episode starts from a rejected training row, and ends when the model accepts it."""

    def __init__(self, task: Task, settings: FastAR, generator: np.random.Generator) -> None:
        self._settings, self._generator = settings, generator
        self._cache = QueryCache(task.table, task.target_model)
        self._rejected = np.flatnonzero(~task.scores.accepted)
        self._all = np.arange(settings.environments)
        self._ages = np.zeros(settings.environments, dtype=np.int64)
        values = task.table.values
        starts = generator.choice(self._rejected, settings.environments)
        self.walks = Walks(task.world, task.world.row_bounds(values), starts, settings.step_size)
        self._manifold = self.walks.scaled(
            values[generator.permutation(len(values))[: settings.manifold_rows]]
        )
        # Unscaled, a classifier's margin is the target's log-odds. Any other score has no natural unit.
        has_odds = task.target_model.decoder.output in (Output.PROBABILITIES, Output.LOGITS)
        self._odds_scale = task.target_model.calibration.scale if has_odds else 1.0

    def observe(self) -> Floats:
        return self.walks.observe(self._all)

    def step(self, moves: Ints) -> tuple[Floats, Bools]:
        """Each move's reward, and whether it reached a yes."""
        self._ages += 1
        at = np.flatnonzero(self.walks.move(self._all, moves))
        values = self.walks.values[at]
        scores = self._cache.score(self.walks.rows[at], values)
        self._cache.forget()  # Millions of answers would cost more to keep than to ask for again.
        probability = np.nan_to_num(expit(scores.margin * self._odds_scale))
        distance = cdist(self.walks.scaled(values), self._manifold, "cityblock").min(axis=1)
        rewards, reached = np.full(len(moves), FORBIDDEN_REWARD), np.zeros(len(moves), dtype=bool)
        rewards[at] = np.where(scores.accepted, GOAL_REWARD, probability)
        rewards[at] -= self._settings.manifold_weight * distance
        reached[at] = scores.accepted
        return rewards, reached

    def renew(self, reached: Bools) -> Bools:
        """Replace the episodes that reached a yes or ran too long, and say which they were."""
        ended: Bools = reached | (self._ages >= self._settings.training_moves)
        at = np.flatnonzero(ended)
        self.walks.restart(at, self._generator.choice(self._rejected, len(at)))
        self._ages[at] = 0
        return ended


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


def tanh_forward(layers: Layers, inputs: Any) -> Any:
    """The actor or the critic, for NumPy arrays and PyTorch tensors alike."""
    for weight, bias in layers[:-1]:
        sums = inputs @ weight + bias
        inputs = np.tanh(sums) if isinstance(sums, np.ndarray) else sums.tanh()
    return inputs @ layers[-1][0] + layers[-1][1]


def train(task: Task, settings: FastAR) -> tuple[Layers, list[Record]]:
    """Proximal policy optimisation (Schulman et al., 2017): the actor, and a record of each rollout."""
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
    settings: FastAR,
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
    settings: FastAR,
    generator: np.random.Generator,
) -> None:
    parameters, size = optimiser.param_groups[0]["params"], len(batch.moves)
    for _ in range(settings.epochs):
        for at in torch.as_tensor(generator.permutation(size)).chunk(settings.minibatches):
            optimiser.zero_grad()
            torch.autograd.backward(_loss(Batch(*(part[at] for part in batch)), actor, critic, settings))
            torch.nn.utils.clip_grad_norm_(parameters, settings.gradient_clip, foreach=True)
            optimiser.step()


def _loss(batch: Batch, actor: Layers, critic: Layers, settings: FastAR) -> torch.Tensor:
    """The clipped surrogate, the critic's squared error and the entropy bonus."""
    logs = tanh_forward(actor, batch.observations).log_softmax(dim=1)
    ratio = (logs.gather(1, batch.moves[:, None])[:, 0] - batch.log_probabilities).exp()
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
    error = 0.5 * (tanh_forward(critic, batch.observations)[:, 0] - batch.returns).square().mean()
    entropy = -(logs.exp() * logs).sum(dim=1).mean()
    loss: torch.Tensor = settings.value_weight * error - surrogate - settings.entropy * entropy
    return loss
