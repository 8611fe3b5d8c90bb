"""The method "search": no training and no PyTorch, for more queries a row."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Method, Task
from wayforward.models.target import Between
from wayforward.models.target_model import TargetModel
from wayforward.search.repair import repair
from wayforward.search.search import TIE, Search
from wayforward.world.keys import combine, normals
from wayforward.world.state import NO_ACTION, Plans, State
from wayforward.world.world import World

_MOST_ROWS = 10_000
_MOST_TRIALS = 500
_RIDGE = 1.0
# A straight line is a rough guide, and a plan that goes too far is easier to mend than one that falls short.
_OVERSHOOT = 1.5
_LEAST_GAP = 0.1
_SPREAD = 0.7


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
        if isinstance(task.target_model.target, Between):
            margin = _sides(task.target_model, world, values, task.scores.score[::step]) * margin.clip(max=0)
        # Without the features that only follow, their causes get the credit for them.
        follows = world.effects.moves[world.actionable].any(axis=0) & ~world.writes[world.actionable].any(
            axis=0
        )
        follows = np.asarray(follows)
        parts = [
            csr_array(_columns(world, feature, values[:, feature]) * (not follows[feature]))
            for feature in range(values.shape[1])
        ]
        weights = lsqr(hstack(parts), margin - margin.mean(), damp=_RIDGE)[0]
        by_feature = np.split(weights, np.cumsum([part.shape[1] for part in parts])[:-1])
        by_feature += _slopes_of_actions(world, values[:: 1 + len(values) // _MOST_TRIALS], by_feature)
        self._weights = [by_feature[lever] for lever in world.actionable.tolist()]
        self._only_labels = task.only_labels

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """Step by step, the action that promises most for its cost.

        The best guess asks the model after each step, and takes back one that does not raise the score.
        A sample trusts the line, and favours levers at random.
        """
        world, state, at = search.world, search.start(rows), np.arange(len(rows))
        noise = (
            _SPREAD
            * normals(combine(search.keys[rows], draws), len(world.actionable) + 1)
            * (draws > 0)[:, None]
        )
        margin = search.before.margin[rows]
        sides = _sides(search.cache.target_model, world, state.values, search.before.score[rows])
        gap = _gap(margin) * np.exp(noise[:, -1])
        while len(at := at[search.cache.queries[rows[at]] + 1 < search.most_queries]):
            values, gains, worth = self._offers(world, state, at, gap[at], sides[at, None])
            best = (worth * np.exp(noise[at, :-1])).round(9).argmax(axis=1)
            own = np.flatnonzero(worth[np.arange(len(at)), best] > 0)
            at, levers, cell = at[own], world.actionable[best[own]], (own, best[own])
            values, safe = repair(world, state, at, levers, values[cell])
            is_asked = safe & (draws[at] == 0)
            asked = at[is_asked]
            may_undo = (world.owed(state, asked)[0] != levers[is_asked]) & (not self._only_labels)
            earlier = state.take(asked)
            world.step(state, at[safe], levers[safe], values[safe])
            gap[at[safe]] -= gains[cell][safe]
            scores = search.goal.guide(state, asked)
            futile = may_undo & ~scores.accepted & ~(scores.margin > margin[asked] + TIE)
            state.put(asked[futile], earlier.take(np.flatnonzero(futile)))
            world.forgo(state, at, levers)
            margin[asked[~futile]] = scores.margin[~futile]
            gap[asked] = np.where(scores.accepted, 0, _gap(margin[asked]))
            at = at[(gap[at] > TIE) & (state.steps_left(at) > 0)]
        return state.plans

    def _offers(
        self, world: World, state: State, at: Ints, gap: Floats, sides: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """States by levers: the value that would close the gap, its gain, and that gain for its cost."""
        levers, options = world.actionable, world.options(state, at)
        present = world.resting(state.values[at])[:, levers]
        slopes = sides * np.array([weights[0] or TIE for weights in self._weights]) / world.sd[levers]
        wanted = present + np.sign(slopes) * np.maximum(
            gap[:, None] / np.abs(slopes), world.increment[levers]
        )
        level_gains = np.zeros(wanted.shape)
        for one in np.flatnonzero(world.is_category[levers]).tolist():
            weights, codes = self._weights[one], np.nan_to_num(present[:, one]).astype(np.int64)
            by_level = np.where(
                options.levels[levers[one]], sides * (weights - weights[codes, None]), -np.inf
            )
            wanted[:, one], level_gains[:, one] = by_level.argmax(axis=1), by_level.max(axis=1)
        # What `implies` asks for gets the last step.
        owed = np.where(state.steps_left(at) > 1, NO_ACTION, world.owed(state, at)[0])[:, None]
        cell = own, column = np.nonzero(options.open & ((owed == NO_ACTION) | (owed == levers)))
        values, cost = np.full((2, *wanted.shape), np.nan)
        values[cell] = world.nearest(state, at[own], levers[column], wanted[cell])
        cell = own, column = np.nonzero(~np.isnan(values))
        cost[cell] = world.spend(state, at[own], levers[column], values[cell])
        gains = np.where(world.is_category[levers], level_gains, slopes * (values - present))
        return values, gains, np.nan_to_num(np.minimum(gains, gap[:, None]) / np.maximum(cost, TIE))

    def state(self) -> dict[str, Any]:
        return {"weights": self._weights, "only_labels": self._only_labels}

    def restore(self, state: dict[str, Any], world: World) -> None:
        self._weights, self._only_labels = state["weights"], state["only_labels"]


def _sides(target_model: TargetModel, world: World, values: Floats, scores: Floats) -> Floats:
    """-1 for a row above a range of scores, for which every slope points the wrong way. Otherwise 1."""
    low, high = target_model.ends(world.schema, values)
    return np.ones(len(values)) if low is None or high is None else np.where(scores > high, -1.0, 1.0)


def _slopes_of_actions(world: World, values: Floats, weights: list[Floats]) -> list[Floats]:
    """What the line makes of each named action, taken half way by each row. The model is not asked."""
    if not world.has_actions:
        return []
    row_bounds, slopes = world.row_bounds(values), []
    halves = np.ceil(world.furthest(row_bounds) / 2)
    for lever in range(world.n_features, len(world.sd)):
        rows = np.flatnonzero(halves[:, lever] > 0)
        state, gain = world.start(row_bounds, rows), 0.0
        world.step(state, np.arange(len(rows)), np.full(len(rows), lever), halves[rows, lever])
        for at in np.flatnonzero(world.effects.moves[lever]).tolist():
            after, before = (_columns(world, at, ends[:, at]) for ends in (state.values, values[rows]))
            gain += ((after - before) @ weights[at]).sum()
        slopes.append(np.array([gain / max(halves[rows, lever].sum(), 1) * world.sd[lever]]))
    return slopes


def _gap(margin: Floats) -> Floats:
    return np.asarray(_OVERSHOOT * np.fmax(-np.arcsinh(margin), _LEAST_GAP))


def _columns(world: World, feature: int, values: Floats) -> Floats:
    one = world.schema.features[feature]
    if world.is_category[feature]:
        return np.asarray(values[:, None] == np.arange(len(one.levels)), dtype=np.float64)
    return np.asarray(np.nan_to_num((values[:, None] - one.mean) / one.sd))
