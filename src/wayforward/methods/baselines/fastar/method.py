"""FastAR as a method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.fastar.training import Settings, tanh_forward, train
from wayforward.methods.baselines.fastar.walks import Walks
from wayforward.methods.protocol import Task
from wayforward.search.search import Search


@dataclass(kw_only=True)
class FastAR(Settings, Baseline):
    """Walks each row by a learned policy until the model accepts it. A fitted one has `learning_curve_`."""

    name: ClassVar[str] = "fastar"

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
