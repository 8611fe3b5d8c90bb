"""Batches of plans, and of people part of the way through one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, rows_of

NO_ACTION = -1


@dataclass(frozen=True)
class Plans:
    """One plan a row, one step a column. `NO_ACTION` may stand at any step."""

    levers: Ints
    values: Floats
    """What each action sets its lever to: a column's encoded value, or the number of an amount."""
    before: Floats
    costs: Floats
    """Where the lever stood just before, and what the step cost. `World` fills these in."""

    @classmethod
    def of(cls, levers: Ints, values: Floats) -> "Plans":
        return cls(levers, values, np.full(values.shape, np.nan), np.zeros(values.shape))

    @classmethod
    def empty(cls, n_plans: int, n_steps: int = 0) -> "Plans":
        return cls.of(np.full((n_plans, n_steps), NO_ACTION), np.full((n_plans, n_steps), np.nan))

    @classmethod
    def stack(cls, batches: Sequence["Plans"]) -> "Plans":
        n_steps = max(batch.n_steps for batch in batches)
        return cls(
            *map(np.concatenate, zip(*(batch.widened(n_steps).parts for batch in batches), strict=True))
        )

    def __len__(self) -> int:
        return len(self.levers)

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.levers, self.values, self.before, self.costs

    @property
    def n_steps(self) -> int:
        return int(self.levers.shape[1])

    @property
    def taken(self) -> Bools:
        return np.asarray(self.levers != NO_ACTION)

    def take(self, at: Any) -> "Plans":
        return Plans(*(rows_of(part, at) for part in self.parts))

    def dearest(self, count: int) -> Bools:
        """Which steps of plans that were played are among the `count` that cost most."""
        costs = np.where(self.taken, self.costs, -1.0).round(9)
        return np.asarray(self.taken & (np.argsort(np.argsort(-costs, kind="stable")) < count))

    def widened(self, n_steps: int) -> "Plans":
        if n_steps <= self.n_steps:
            return self
        wide = Plans.empty(len(self), n_steps)
        for new, old in zip(wide.parts, self.parts, strict=True):
            new[:, : self.n_steps] = old
        return wide

    def with_rows(self, at: Ints, plans: "Plans") -> "Plans":
        """These plans with some replaced. The arrays are reused unless they have to grow."""
        wide = self.widened(plans.n_steps)
        for whole, part in zip(wide.parts, plans.widened(self.n_steps).parts, strict=True):
            whole[at] = part
        return wide


@dataclass(frozen=True)
class RowBounds:
    """What never changes about the rows that plans start from. Arrays are rows by features."""

    origin: Floats
    acceptable: tuple[Floats, Floats]
    """The bounds that an end state must keep."""
    possible: tuple[Floats, Floats]
    """The bounds that effects are clipped to."""
    certain: tuple[Floats, Floats]
    """The bounds that no effect could pass."""
    first: Floats
    last: Floats
    """Rows by levers: the lowest and highest grid index that an action may set."""
    most_actions: Ints
    """One entry a row."""
    barred: dict[int, Bools]
    """For some features with levels: rows by levels, those that no action may set."""
    budgets: Floats
    """Rows by money and months. Without named actions it has no columns."""


@dataclass
class State:
    """A batch of plans under way. Many may belong to one person. Only `World` changes it."""

    row_bounds: RowBounds
    rows: Ints
    """Whose plan each is."""
    values: Floats
    used: Bools
    """Plans by levers."""
    anchors: Floats
    """Each child's value and its parents' values, at the start or just after it was acted on."""
    stopped: Bools
    """Whether an effect was clipped at a bound that is not certain."""
    cost: Floats
    n_steps: Ints
    plans: Plans
    """The steps so far, with no gaps."""
    lapsed: Bools
    """Whether a named action could not be carried out."""
    left: Floats
    """What remains of each budget."""
    lows: Floats
    """Plans by named actions, if another lever can move a least amount: what it was in the plan as made."""
    members: Ints | None = None
    """In a draw of what may really happen: the member of the ensemble by which each plan's effects go."""
    luck: Floats | None = None
    """And plans by lots: uniform numbers that decide what is left to chance."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def origin(self) -> Floats:
        return self.row_bounds.origin[self.rows]

    def origin_and_values(self, at: Ints) -> tuple[Floats, Floats]:
        """Where some of the plans started, and where they stand."""
        return rows_of(self.row_bounds.origin, self.rows[at]), rows_of(self.values, at)

    def steps_left(self, at: Ints) -> Ints:
        return self.row_bounds.most_actions[self.rows[at]] - self.n_steps[at]

    def is_carried_out(self, at: Ints) -> Bools:
        """Whether every named action could be taken as its formulas say, within the budgets."""
        return np.asarray(~self.lapsed[at] & (rows_of(self.left, at) >= 0).all(axis=1))

    def _arrays(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    def take(self, at: Ints) -> "State":
        """A copy of some of the plans."""
        arrays = {name: rows_of(part, at) for name, part in self._arrays().items()}
        return State(row_bounds=self.row_bounds, plans=self.plans.take(at), **arrays)

    @classmethod
    def stack(cls, batches: Sequence["State"]) -> "State":
        """The batches must share their people."""
        names = batches[0]._arrays()
        arrays = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in names}
        return cls(
            row_bounds=batches[0].row_bounds, plans=Plans.stack([batch.plans for batch in batches]), **arrays
        )

    def put(self, at: Ints, other: "State") -> None:
        """Replace some of the plans."""
        self.plans = self.plans.with_rows(at, other.plans)
        for name, part in self._arrays().items():
            if name != "rows":
                part[at] = getattr(other, name)
