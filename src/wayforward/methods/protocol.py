"""What every method does: it learns from a task, and then proposes. It never decides what is a plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from wayforward.arrays import Ints
from wayforward.models.judge import Judge
from wayforward.models.reading import Scores
from wayforward.plans.improvement import improve
from wayforward.plans.search import Search
from wayforward.plans.state import Plans
from wayforward.plans.world import World
from wayforward.tables.table import Table

Progress = Callable[[float], None]
"""Told the share of the work that is done."""


@dataclass(frozen=True)
class Task:
    world: World
    judge: Judge
    table: Table
    """A sample of the training rows, all of which the model can score."""
    scores: Scores
    seed: int
    progress: Progress


class Method(ABC):
    """A dataclass of settings. Fitting adds attributes whose names end in an underscore."""

    name: ClassVar[str]

    @abstractmethod
    def fit(self, task: Task) -> None: ...

    @abstractmethod
    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """One raw proposal for each entry of `rows`. Draw 0 is the best guess; others are samples."""

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        """Look for cheaper plans, and for a first one where the best guess failed."""
        improve(search, rows, lambda rows, draws: self.propose(search, rows, draws), effort)

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What was learned, as JSON values and arrays."""

    @abstractmethod
    def restore(self, state: dict[str, Any], world: World) -> None: ...
