"""Training CIAR's policy by REINFORCE with a baseline."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wayforward.arrays import Ints
from wayforward.methods.ciar.episodes import Episodes, run
from wayforward.methods.ciar.experience import Experience, gather, group_advantages, shortfall
from wayforward.methods.ciar.objective import Terms, terms
from wayforward.methods.ciar.policy import Policy, Weights
from wayforward.methods.ciar.variety import with_random_limits
from wayforward.methods.protocol import Task
from wayforward.networks.training import tensor, training_modes
from wayforward.search.cache import QueryCache
from wayforward.world.confidence import Confidence, Panel
from wayforward.world.state import RowBounds
from wayforward.world.world import World

_GROUP_SIZE = 8
_DRAWS = 3
_PRINTED_EPISODES = 1024
# A model's cost is mostly per call, so batches are large, and each feeds several gradient steps.
_STEPS_A_BATCH = 12_000
_MOST_GROUPS = 512
_STEPS_A_GRADIENT = 1_000
_LEAST_GRADIENTS = 4
_TRUSTED_RATIO = 0.3
_HARD_ROW_WEIGHT = 3.0
_LIMITED_SHARE = 0.2
_VALUE_ENTROPY = 0.5
_OVERREACH = 0.05
_SHORTEST_HORIZON = 8
_WARM_UP = 3
_CHECKS = 24
_CHECKED_ROWS = 512
_LEAST_PRICE_OF_FAILING = 3
_LEAST_GAIN = 0.002
_PATIENCE = 2
_SKIP_AHEAD = 0.06


def train(policy: Policy, world: World, task: Task) -> list[dict[str, float]]:
    """Leave the best weights in `policy`, and return the learning curve."""
    generator = np.random.default_rng(task.seed)
    policy.weights = policy.initial_weights(generator)
    with training_modes():
        trainer = _Trainer(policy, world, task, generator)
        curve = trainer.train() if len(trainer.starts) else []
    policy.weights = {name: weight.astype(np.float64) for name, weight in policy.weights.items()}
    return curve


class Check(NamedTuple):
    """Of a checkpoint. Costs are in units of the first checkpoint's."""

    rest: float
    """Its loss, but for the price of failing."""
    failed: float
    cost: float


def losses_of(checks: list[Check]) -> list[float]:
    """The first wins are the cheap ones, so the price of failing has to stay above what later wins cost."""
    price = max(_LEAST_PRICE_OF_FAILING, 1 + max(check.cost for check in checks))
    return [check.rest + price * check.failed for check in checks]


class _Trainer:
    def __init__(self, policy: Policy, world: World, task: Task, generator: np.random.Generator) -> None:
        self.policy, self.world, self.task, self.generator = policy, world, task, generator
        self.settings = policy.settings
        self.cache = QueryCache(task.table, task.target_model)
        self.row_bounds = world.row_bounds(task.table.values)
        rejected = np.flatnonzero(~task.scores.accepted)
        self.starts = rejected[world.can_act(self.row_bounds, rejected)]
        self.priority = np.ones(len(self.starts))
        self.usage = world.usable.astype(np.float64)
        self.horizon = math.inf if self.settings.as_printed else _SHORTEST_HORIZON
        self.mean_length = float(min(world.most_actions, self.horizon))
        affordable = self.settings.max_queries // (4 * _CHECKS * max(_queries_an_episode(world), 1))
        self.checked = generator.permutation(self.starts)[: min(_CHECKED_ROWS, affordable)]
        # These share memory with the policy's arrays, so episodes always run on the latest weights.
        self.weights = {
            name: torch.from_numpy(array).requires_grad_() for name, array in policy.weights.items()
        }
        self.baseline = torch.zeros(self.settings.hidden + 1, dtype=torch.float32, requires_grad=True)
        self.parameters = [*self.weights.values(), self.baseline]
        self.optimiser = torch.optim.Adam(self.parameters, betas=(0.9, 0.99), foreach=True)

    def train(self) -> list[dict[str, float]]:
        """The rate and the entropy bonus fade as the budget is spent, faster once checks stop improving."""
        curve: list[dict[str, float]] = []
        best: Weights = self.policy.weights
        checks, stalls, skipped, unit, done = list[Check](), 0, 0.0, 0.0, 0.0
        check_every = max(5, self.settings.max_updates // _CHECKS)
        for update in range(1, self.settings.max_updates + 1):
            self.optimiser.param_groups[0]["lr"] = (
                self.settings.learning_rate * min(1, update / _WARM_UP) * (1 - done)
            )
            learned = self._learn(self.settings.entropy * (1 - done) ** 1.5)
            spent = max(update / self.settings.max_updates, self._queries() / self.settings.max_queries)
            done = min(1.0, spent + skipped) if learned else 1.0
            self.task.progress(done)
            if len(self.checked) and (done == 1 or update % check_every == 0):
                checked = self._episodes(self.checked, heat=0.0)
                unusual = self._check(checked)
                won, costs = checked.won, checked.state.cost
                cost = float(costs[won].mean()) if won.any() else 0.0
                curve.append(
                    {"update": update, "queries": self._queries(), "found": float(won.mean()), "cost": cost}
                )
                unit = unit or cost
                rest = float(np.where(won, costs / (unit or 1), shortfall(checked)).mean()) + unusual
                checks.append(Check(rest, float(1 - won.mean()), cost / (unit or 1)))
                *losses, loss = math.inf, *losses_of(checks)
                # Against recent checks only: an early one can be lucky, while exploration is still high.
                stalls = 0 if loss < min(losses[-2:]) * (1 - _LEAST_GAIN) else stalls + 1
                skipped += _SKIP_AHEAD * max(0, stalls - _PATIENCE + 1)
                if loss <= min(losses):
                    best = {name: array.copy() for name, array in self.policy.weights.items()}
            if done == 1:
                break
        self.policy.weights = best
        return curve

    def _check(self, episodes: Episodes) -> float:
        """Run them. Returns η times an episode's intervention cost, so that no checkpoint undoes eq. 16."""
        if not self.settings.eta:
            run(self.policy, self.world, self.cache, episodes)
            return 0.0
        experience = gather(self.policy, self.world, self.cache, episodes)
        with torch.no_grad():
            total = float(self._terms(experience).intervention_cost.sum())
        return self.settings.eta * total / len(episodes.state)

    def _queries(self) -> int:
        return int(self.cache.queries.sum())

    def _episodes(self, rows: Ints, heat: float, row_bounds: RowBounds | None = None) -> Episodes:
        self.cache.forget()
        return Episodes(
            state=self.world.start(row_bounds or self.row_bounds, rows),
            margin=self.task.scores.margin[rows],
            keys=self.generator.integers(2**64, size=len(rows), dtype=np.uint64),
            heat=np.full(len(rows), heat),
            budget=np.full(len(rows), np.inf),
            horizon=self.horizon,
            confidence=self._confidence(self.generator if heat else np.random.default_rng(0)),
        )

    def _confidence(self, generator: np.random.Generator) -> Confidence | None:
        """A few of the draws that choose plans. Over many batches, a plan wins as often as it holds."""
        if not _is_doubted(self.world):
            return None
        panel = Panel.choosing(self.world, ())
        few = panel.take(generator.choice(len(panel.members), _DRAWS, replace=False))
        return Confidence(self.world, self.row_bounds, self.cache, few, self.world.limits.confidence)

    def _learn(self, exploration: float) -> bool:
        """One batch of episodes and the steps that it feeds. False if the budget cannot pay for one."""
        queries_left = self.settings.max_queries - self._queries()
        affordable = queries_left // _queries_an_episode(self.world) - 2 * len(self.checked)
        if affordable < _GROUP_SIZE:
            return False
        if self.settings.as_printed:
            self._learn_as_printed(min(_PRINTED_EPISODES, affordable), exploration)
        else:
            wanted = min(
                _MOST_GROUPS,
                len(self.starts) + 64,
                math.ceil(_STEPS_A_BATCH / self.mean_length / _GROUP_SIZE),
            )
            self._learn_from_groups(min(wanted, affordable // _GROUP_SIZE), exploration)
        return True

    def _learn_as_printed(self, n_episodes: int, exploration: float) -> None:
        """The objective of section 3.2.3: eq. 15, the baseline's error, the entropy bonus and eq. 16."""
        episodes = self._episodes(self.generator.choice(self.starts, n_episodes), heat=1.0)
        experience = gather(self.policy, self.world, self.cache, episodes)
        steps = self._terms(experience)
        errors = tensor(experience.returns) - steps.hidden @ self.baseline[1:] - self.baseline[0]
        self._descend(
            -errors.detach() * steps.log_probability
            + errors.square()
            - exploration * (steps.feature_entropy + steps.value_entropy)
            + self.settings.eta * steps.intervention_cost
        )

    def _learn_from_groups(self, n_groups: int, exploration: float) -> None:
        picked = self.generator.choice(len(self.starts), n_groups, p=self.priority / self.priority.sum())
        rows = self.starts[picked]
        # The first row is never limited, so that some episode always has an action open.
        limited = np.isin(rows, rows[n_groups - int(_LIMITED_SHARE * n_groups) :]) & (rows != rows[0])
        row_bounds = with_random_limits(
            self.world, self.row_bounds, rows[limited], self.usage, self.generator
        )
        episodes = self._episodes(rows.repeat(_GROUP_SIZE), heat=1.0, row_bounds=row_bounds)
        experience = gather(self.policy, self.world, self.cache, episodes)
        # Rows that are won only some of the time have the most to teach.
        wins = episodes.won.reshape(n_groups, _GROUP_SIZE).mean(axis=1)
        priority = 1 + _HARD_ROW_WEIGHT * (wins < 1) * np.where(wins > 0, 1.0, 0.5)
        self.priority[picked[~limited]] = priority[~limited]
        self.usage = np.sqrt(episodes.state.used[episodes.won].sum(axis=0) + self.world.usable)
        self._set_horizon(episodes)
        n_steps = len(experience.episode)
        self.mean_length = n_steps / len(episodes.state)
        advantages = tensor(group_advantages(episodes, limited)[experience.episode])
        with torch.no_grad():
            when_drawn = self._terms(experience).log_probability
        n_gradients = max(_LEAST_GRADIENTS, n_steps // _STEPS_A_GRADIENT)
        for at in np.array_split(self.generator.permutation(n_steps), n_gradients):
            steps = self._terms(experience.take(at))
            # The first step's gradient is eq. 15's. Later ones allow, within limits, for its move.
            ratio = (steps.log_probability - when_drawn[at]).clamp(max=3).exp()
            trusted = ratio.clamp(1 - _TRUSTED_RATIO, 1 + _TRUSTED_RATIO)
            self._descend(
                -torch.minimum(ratio * advantages[at], trusted * advantages[at])
                - exploration * (steps.feature_entropy + _VALUE_ENTROPY * steps.value_entropy)
                + self.settings.eta * steps.intervention_cost
                + _OVERREACH * steps.overreach
            )

    def _set_horizon(self, episodes: Episodes) -> None:
        """On a wide table, a lost episode would try every feature, at one model call each.

        So episodes are cut short, and get longer only while few are won or many wins come at the very end.
        """
        lengths = episodes.state.n_steps[episodes.won]
        cramped = len(lengths) < 0.05 * len(episodes.won) or np.mean(lengths >= self.horizon) > 0.05
        self.horizon = min(
            max(self.horizon + (1 if cramped else -1), _SHORTEST_HORIZON), self.world.most_actions
        )

    def _terms(self, experience: Experience) -> Terms:
        return terms(self.policy, self.weights, experience, self.world.limits.band)

    def _descend(self, losses: Tensor) -> None:
        self.optimiser.zero_grad()
        torch.autograd.backward(losses.mean())
        if torch.nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True).isfinite():
            self.optimiser.step()


def _is_doubted(world: World) -> bool:
    return bool(world.limits.confidence and world.effects.in_doubt[world.usable].any())


def _queries_an_episode(world: World) -> int:
    return world.most_actions * (world.most_queries_a_state + _DRAWS * _is_doubted(world))
