"""OrdCE as a method."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.errors import WayforwardError, quoted, suggestion
from wayforward.methods.baselines.base import Baseline
from wayforward.methods.baselines.ordce.goal import check_cutoff, read_goal
from wayforward.methods.baselines.ordce.interactions import fit_interactions, is_quantity
from wayforward.methods.baselines.ordce.preprocessing import Preprocessing, split_pipeline
from wayforward.methods.baselines.ordce.problem import Candidates, PercentileShift, Problem, open_values
from wayforward.methods.baselines.ordce.solving import solve
from wayforward.methods.protocol import Task
from wayforward.search.search import Search
from wayforward.world.state import Plans
from wayforward.world.world import World

_DISTANCES = ("l1", "percentile")
_CHECKED_ROWS = 500


@dataclass(kw_only=True)
class OrdCE(Baseline):
    """Minimises distance + γ × ordering cost. Interactions alter only the cost: the model sees x + a.

    Args:
        max_changes: K, the most features that change. The rules' `max_actions` holds too.
        gamma: The weight of the ordering cost.
        n_values: How many evenly spaced values of its grid a number may take.
        distance: "l1", the cost that plans are charged, or "percentile", the total log-percentile shift.
        time_limit: Seconds for each row, after which the best solution so far is taken. A row that
            reaches the limit may get another answer on another run.
    """

    name: ClassVar[str] = "ordce"

    max_changes: int = 4
    gamma: float = 1.0
    n_values: int = 100
    distance: str = "l1"
    time_limit: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance not in _DISTANCES:
            hint = suggestion(self.distance, _DISTANCES)
            raise WayforwardError(f"There is no distance {quoted(self.distance)}. {hint}")

    def fit(self, task: Task) -> None:
        world, table = task.world, task.table
        adapter, decoder = task.target_model.adapter, task.target_model.decoder
        self.goal_ = read_goal(split_pipeline(adapter.model)[1], decoder)
        self.preprocessing_ = Preprocessing(adapter.model, world.schema, adapter.containers)
        self.preprocessing_.check(table, world.actionable, task.seed)
        rows = np.arange(min(len(table), _CHECKED_ROWS))
        inputs = self.preprocessing_.inputs(table, rows, table.values[rows])
        check_cutoff(self.goal_, decoder, inputs, task.scores.score[rows])
        self.interactions_ = fit_interactions(world, table.values, task.seed)
        self.distance_ = World.least_cost if self.distance == "l1" else PercentileShift(world, table.values)
        self._search: Search | None = None
        self._solved: dict[int, Plans] = {}
        task.progress(1.0)

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        # Kept for the latest search, so that its ends and its actions are one solution, paid for once.
        if search is not self._search:
            self._search, self._solved = search, {}
        for row in rows.tolist():
            if row not in self._solved:
                self._solved[row] = self._solve(search, row)
        return Plans.stack([Plans.empty(0), *(self._solved[row] for row in rows.tolist())])

    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        """x + a. A row without a solution comes back as it is."""
        plans, ends = self.propose(search, rows, np.zeros_like(rows)), search.row_bounds.origin[rows]
        ends[np.nonzero(plans.taken)[0], plans.levers[plans.taken]] = plans.values[plans.taken]
        return ends

    def _solve(self, search: Search, row: int) -> Plans:
        if search.before.accepted[row] or np.isnan(search.before.score[row]):
            return Plans.empty(1)
        if not len((problem := self.problem(search, row)).candidates):
            return Plans.empty(1)
        features, values = solve(problem, self.goal_, self.time_limit)
        return Plans.of(features[None], values[None])

    def problem(self, search: Search, row: int) -> Problem:
        world = search.world
        most_actions = min(self.max_changes, world.most_actions)
        weights = self.gamma * world.limits.weights
        return Problem(self._candidates(search, row), self.interactions_, weights, most_actions)

    def _candidates(self, search: Search, row: int) -> Candidates:
        world, table, own = search.world, search.cache.table, np.array([row])
        features, values = open_values(world, search.start(own), self.n_values)
        before, base = table.values[row, features], self.preprocessing_.inputs(table, own, table.values[own])
        shifts = self.preprocessing_.shifts(table, own.repeat(len(values)), features, values, base)
        amounts = np.where(is_quantity(world)[features], (values - before) / world.sd[features], 1.0)
        distances = self.distance_(world, features, before, values)
        candidates = Candidates(features, values, amounts, distances, shifts, base[0])
        return candidates.take(np.asarray(np.isfinite(shifts).all(axis=1)))
