"""What every method does: it learns from a task, and then proposes. It never decides what is a plan."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from wayforward.arrays import Ints
from wayforward.causal.model import CausalModel
from wayforward.errors import RuleError, WayforwardError, quoted
from wayforward.models.decoder import Scores
from wayforward.models.target import is_simple
from wayforward.models.target_model import TargetModel
from wayforward.rules.limits import Limits
from wayforward.search.loop import fast_budget, improve
from wayforward.search.proofs import prove
from wayforward.search.repair import play_within_rules
from wayforward.search.search import Search
from wayforward.tables.table import Table
from wayforward.world.goal import Goal
from wayforward.world.state import Plans
from wayforward.world.world import World

Progress = Callable[[float], None]
"""Told the share of the work that is done."""


@dataclass(frozen=True)
class Task:
    world: World
    target_model: TargetModel
    table: Table
    """A sample of the training rows, all of which the model can score."""
    scores: Scores
    seed: int
    progress: Progress

    @property
    def only_labels(self) -> bool:
        """Whether the model gives a bare yes or no, and so says nothing of how near a row is."""
        values = self.table.values
        return len(np.unique(self.scores.margin[self.world.limits.short_of_policy(values, values) == 0])) <= 2


class Method(ABC):
    """A dataclass of settings. Fitting adds attributes whose names end in an underscore."""

    name: ClassVar[str]
    joint: ClassVar[bool] = False
    """Whether a plan is one change of several features, by relations that the method learns for itself."""
    is_baseline: ClassVar[bool] = False
    """A baseline keeps its own query budget, and cannot be saved."""

    @property
    def makes_bare_plans(self) -> bool:
        """Whether `overshoot` and `confidence` are off unless stated, as they are in the papers."""
        return self.is_baseline or bool(getattr(self, "as_printed", False))

    def check_can_use(self, limits: Limits, target: Any) -> None:
        """Refuse the rules and targets that the method has no way to work with."""
        lacks = {
            "named actions": bool(limits.actions) and (self.joint or self.is_baseline),
            "context columns": bool(limits.schema.context) and self.is_baseline,
            "a policy": bool(limits.policy) and self.is_baseline,
            "a range, several classes or each row's own cutoff": not is_simple(target) and self.is_baseline,
        }
        if unusable := [what for what, applies in lacks.items() if applies]:
            raise RuleError(
                f"The method {quoted(self.name)} cannot use {unusable[0]}. Use 'ciar' or 'search'."
            )

    def learn_graph(self, table: Table, limits: Limits, seed: int) -> CausalModel | None:
        """For a joint method, before `fit`: the edges by which indirect features follow the rest."""
        return None

    @abstractmethod
    def fit(self, task: Task) -> None: ...

    @abstractmethod
    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """One raw proposal for each entry of `rows`. Draw 0 is the best guess; others are samples."""

    def prove(self, search: Search, goal: Goal, rows: Ints, effort: str) -> tuple[Ints, Ints]:
        """Settle what needs no search. Returns the rows to search, and those whose plans may not hold."""
        return rows, rows

    def search(self, search: Search, rows: Ints, effort: str, proof_limit: int) -> None:
        """Offer the best guess and refine it. Under `thorough`, a row that still has no plan gets a proof.

        With named actions every row does, since the order and the formulas can hide a cheaper plan anywhere.
        """
        if effort == "fast" and search.goal.is_bare:
            search.most_queries = fast_budget(search.world)
        self.offer_guess(search, rows)
        self.refine(search, rows, effort)
        if effort == "thorough":
            prove(search, rows[~search.solved(rows) | search.world.has_actions], proof_limit)

    def offer_guess(self, search: Search, rows: Ints) -> None:
        """A guess that had to be mended has new steps to score, which `fast` may have no queries left for."""
        guess = self.propose(search, rows, np.zeros(len(rows), dtype=np.int64))
        search.offer_within(play_within_rules(search.world, search.row_bounds, rows, guess), guess)

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        """Look for cheaper plans, and for a first one where the best guess failed."""
        improve(search, rows, self.propose, effort)

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """What was learned, as JSON values and arrays."""

    @abstractmethod
    def restore(self, state: dict[str, Any], world: World) -> None: ...

    def reopen(self, world: World, target_model: TargetModel) -> None:  # noqa: B027
        """After `restore`, for a method that reads the model: a saved file holds nothing of it."""


def check_settings(settings: Any) -> None:
    """Counts start at 1, and weights and rates at 0."""
    for field in fields(settings):
        value, subject = getattr(settings, field.name), f"The setting {field.name}"
        if field.type is int and (not isinstance(value, Integral) or int(value) < 1):
            raise WayforwardError(f"{subject} is a whole number from 1 up, not {quoted(value)}.")
        if field.type is float and (not isinstance(value, Real) or not 0 <= float(value) < math.inf):
            raise WayforwardError(f"{subject} is a number from 0 up, not {quoted(value)}.")
