"""The method "exact": the cheapest plan, proved, for a model whose trees or weights can be read."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from wayforward.arrays import Ints
from wayforward.errors import ModelError, warn
from wayforward.methods.protocol import Task
from wayforward.methods.search_only import SearchOnly
from wayforward.models.structure.heads import UnreadableError
from wayforward.models.structure.reading import check_is_known
from wayforward.models.target_model import TargetModel
from wayforward.search.search import Search
from wayforward.tables.table import Table
from wayforward.world.goal import Goal
from wayforward.world.world import World

if TYPE_CHECKING:
    from wayforward.search.exact.engine import Engine


@dataclass
class Exact(SearchOnly):
    """What the engine declines, or has no budget left for, goes to the loop as it does under "search"."""

    name: ClassVar[str] = "exact"

    def fit(self, task: Task) -> None:
        try:
            self._engine: Engine | None = _engine(task.world, task.target_model, task.table)
        except UnreadableError as error:
            raise ModelError(
                f"The method 'exact' cannot read the model, since {error}. Use 'auto'."
            ) from error
        super().fit(task)

    def fit_to_answer(self, task: Task) -> None:
        """`fit`, but it raises `UnreadableError`, and does so for rules that the engine declines too."""
        if task.world.has_order:
            raise UnreadableError("plans have effects or named actions, so their order matters")
        self._engine = _engine(task.world, task.target_model, task.table)
        self._engine.problem(task.world)
        super().fit(task)

    def reopen(self, world: World, target_model: TargetModel) -> None:
        try:
            self._engine = _engine(world, target_model, None)
        except UnreadableError as error:
            self._engine = None
            warn(
                f"The exact engine cannot read this model, since {error}. "
                "Plans are searched for, and seldom proved cheapest."
            )

    def prove(self, search: Search, goal: Goal, rows: Ints, effort: str) -> tuple[Ints, Ints]:
        if (
            self._engine is None or search.cache.ask
        ):  # The model's `predict` has just contradicted the reading.
            return rows, rows
        world = search.world
        # Where going further makes `implies` ask for more, a window is no box.
        is_box = not any(rule.per_unit for rule in world.limits.implications)
        with_windows = goal.overshoot is not None and goal.confidence is None and is_box
        verdicts = self._engine.solve(search, rows, effort, with_windows=with_windows)
        if goal.overshoot is not None:
            goal.overshoot.take_as_proved(rows[verdicts.holds], search.best.plans.take(rows[verdicts.holds]))
        unproved = rows[~search.exhausted[rows] & ~verdicts.holds]
        return unproved, rows[~(verdicts.is_settled | verdicts.holds) | (not with_windows)]

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        super().refine(search, rows, effort)
        if self._engine is not None and search.goal.is_bare and not search.cache.ask:
            self._engine.polish(search, rows[~search.exhausted[rows]], effort)


def _engine(world: World, target_model: TargetModel, training: Table | None) -> "Engine":
    check_is_known(target_model)
    from wayforward.search.exact.engine import Engine  # These load Numba.
    from wayforward.search.exact.segments import tabulate

    return Engine(tabulate(world, target_model, training))
