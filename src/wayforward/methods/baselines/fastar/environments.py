"""Training episodes and their rewards, stepped together."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from wayforward.arrays import Bools, Floats, Ints
from wayforward.methods.baselines.fastar.settings import Settings
from wayforward.methods.baselines.fastar.walks import Walks
from wayforward.methods.protocol import Task
from wayforward.models.decoder import Output
from wayforward.search.cache import QueryCache

GOAL_REWARD = 100.0
FORBIDDEN_REWARD = -10.0


class Environments:
    """Each episode starts from a rejected training row, and ends when the model accepts it."""

    def __init__(self, task: Task, settings: Settings, generator: np.random.Generator) -> None:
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
