"""The method "search": no training and no PyTorch, for more queries a row."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Method, Task
from wayforward.search.loop import improve
from wayforward.search.repair import repair
from wayforward.search.search import TIE, Search
from wayforward.search.sweeps import Sweeps
from wayforward.world.state import NO_ACTION, Plans, State
from wayforward.world.stops import either_way
from wayforward.world.world import World

_MOST_ROWS = 10_000
_RIDGE = 1.0
# A straight line is a rough guide, and a plan that goes too far is easier to mend than one that falls short.
_OVERSHOOT = 1.5
_LEAST_GAP = 0.1


@dataclass
class SearchOnly(Method):
    """Its first guess follows a straight line through the training scores. The search measures the rest."""

    name: ClassVar[str] = "search"

    def fit(self, task: Task) -> None:
        """The slope of the margin in each number and rank, and the worth of each level of a category."""
        from scipy.sparse import csr_array, hstack
        from scipy.sparse.linalg import lsqr

        world, step = task.world, 1 + len(task.table) // _MOST_ROWS
        values, margin = task.table.values[::step], np.arcsinh(task.scores.margin[::step])
        # Without the features that only follow, their causes get the credit for them.
        follows = world.effects.reaches[world.actionable].any(axis=0) & ~world.fitted_limits.settable
        parts = [
            csr_array(_columns(world, feature, values[:, feature]) * (not follows[feature]))
            for feature in range(values.shape[1])
        ]
        weights = lsqr(hstack(parts), margin - margin.mean(), damp=_RIDGE)[0]
        by_feature = np.split(weights, np.cumsum([part.shape[1] for part in parts])[:-1])
        self._weights = [by_feature[feature] for feature in world.actionable.tolist()]

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """Step by step, the action that promises most for its cost. There is no other draw than the first."""
        world, state, margin = search.world, search.start(rows), search.before.margin[rows]
        at = np.flatnonzero(draws == 0)
        while len(at := at[search.cache.queries[rows[at]] + 1 < search.most_queries]):
            at, features, values = self._best_actions(world, state, at, margin[at])
            values, safe = repair(world, state, at, features, values)
            world.forgo(state, at[~safe], features[~safe])
            world.step(state, moved := at[safe], features[safe], values[safe])
            margin[moved] = (scores := either_way(search.cache.score, world, state, moved)).margin
            at = np.setdiff1d(at, moved[scores.accepted])
            at = at[state.steps_left(at) > 0]
        return state.plans

    def _best_actions(
        self, world: World, state: State, at: Ints, margin: Floats
    ) -> tuple[Ints, Ints, Floats]:
        """The states that have a promising action, and its feature and value. What is owed comes last."""
        gap = _OVERSHOOT * np.fmax(-np.arcsinh(margin), _LEAST_GAP)
        worth, values = np.zeros((2, len(at), len(world.actionable)))
        for column, (feature, weights) in enumerate(
            zip(world.actionable.tolist(), self._weights, strict=True)
        ):
            features, present = np.full(len(at), feature), state.values[at, feature]
            if world.is_category[feature]:
                gains = weights - weights[np.nan_to_num(present).astype(np.int64), None]
                gains = np.where(world.levels(state, at, feature), gains, -np.inf)
                wanted, gain = gains.argmax(axis=1).astype(np.float64), gains.max(axis=1)
                value = world.nearest(state, at, features, wanted)
            else:
                slope = (weights[0] or TIE) / world.sd[feature]
                least = world.schema.features[feature].increment
                value = world.nearest(
                    state, at, features, present + np.sign(slope) * np.maximum(gap / abs(slope), least)
                )
                gain = slope * (value - present)
            cost = np.maximum(world.price(features, present, value), TIE)
            worth[:, column], values[:, column] = np.minimum(gain, gap) / cost, value
        owed = np.where(state.steps_left(at) > 1, NO_ACTION, world.owed(state, at)[0])[:, None]
        worth[np.isnan(values) | ((owed != NO_ACTION) & (owed != world.actionable))] = 0
        best = worth.round(9).argmax(axis=1)
        own = np.flatnonzero(worth[np.arange(len(at)), best] > 0)
        return at[own], world.actionable[best[own]], values[own, best[own]]

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        improve(search, rows, self.propose, effort, Sweeps(search.world))

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights}

    def restore(self, state: dict[str, Any], world: World) -> None:
        self._weights = state["weights"]


def _columns(world: World, feature: int, values: Floats) -> Floats:
    one = world.schema.features[feature]
    if world.is_category[feature]:
        return np.asarray(values[:, None] == np.arange(len(one.levels)), dtype=np.float64)
    return np.asarray(np.nan_to_num((values[:, None] - one.mean) / one.sd))
