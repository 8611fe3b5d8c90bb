"""Which limits leave a row with no plan."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Ints
from wayforward.errors import RuleError
from wayforward.methods.protocol import Method, Task
from wayforward.models.failures import CannotScoreError
from wayforward.pipeline.explain import Outcome, solve
from wayforward.pipeline.fit import Fitted
from wayforward.pipeline.request import Request
from wayforward.records.messages import Message, message
from wayforward.rules.kinds import bind, tighten
from wayforward.rules.lifting import Limit, limits_in, without
from wayforward.rules.spec import Rules
from wayforward.search.loop import first_plans
from wayforward.search.search import Search
from wayforward.search.shrinking import shrink
from wayforward.tables.table import Table
from wayforward.world.goal import Goal
from wayforward.world.state import Plans
from wayforward.world.verifier import Replay, replay
from wayforward.world.world import World

_SAID_ALREADY = ("policy", "confidence")
_OPEN_A_COLUMN = ("actionable", "indirect")


@dataclass
class _AnyPlan(Method):
    """What a method learned is about the fitted rules, so only its proofs are used, where they apply."""

    name: ClassVar[str] = "search"
    prover: Method | None

    def fit(self, task: Task) -> None: ...

    def restore(self, state: dict[str, Any], world: World) -> None: ...

    def state(self) -> dict[str, Any]:
        return {}

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        return Plans.empty(len(rows))

    def prove(self, search: Search, goal: Goal, rows: Ints, effort: str) -> tuple[Ints, Ints]:
        return (rows, rows) if self.prover is None else self.prover.prove(search, goal, rows, effort)

    def search(self, search: Search, rows: Ints, effort: str, proof_limit: int) -> None:
        first_plans(search, rows)
        shrink(search, rows[search.solved(rows) & ~search.exhausted[rows]])  # Then it leans on fewer limits.


class _Freed(NamedTuple):
    rows: Ints
    """Those that need no plan then."""
    plans: Replay
    queries: Ints


class Lifter:
    """For one request: its worlds with some limits lifted."""

    def __init__(self, fitted: Fitted, rules: Rules | None, request: Request) -> None:
        self._fitted, self._rules = fitted, rules
        self._request = Request(margin=request.margin, rivals=request.rivals)
        self._tries_each = request.effort == "thorough" or not fitted.world.has_order
        """Whether a row's own blockers are narrowed down to one, which takes a search for each."""
        self._worlds: dict[frozenset[Limit], World | None] = {}

    def limits(self) -> list[Limit]:
        world, limits, asked = self._fitted.world, self._fitted.world.limits, self._rules or Rules()
        is_doubted = bool(world.mechanisms or self._request.rivals.models)
        found = dict.fromkeys([*limits_in(limits.stated, limits), *limits_in(asked, limits, is_request=True)])
        has_bands = any(limits.settable[at] for at in world.mechanisms)
        is_idle = {"confidence": not is_doubted, "band": not has_bands, "min_probability": not has_bands}
        return [one for one in found if not is_idle.get(one.rule)]

    def counts(self, table: Table) -> dict[Limit, Bools]:
        """For rows with no plan: which of them each limit stands in the way of."""
        blocks = {}
        for limit in self.limits():
            blocks[limit] = np.zeros(len(table), dtype=bool)
            if len(table) and (freed := self._freed([limit], table)) is not None:
                # A plan that keeps the limit is one that the method missed.
                leans = ~self._keeps([], table, freed.plans) | (limit.rule in _SAID_ALREADY)
                blocks[limit][np.append(freed.rows, freed.plans.rows[leans])] = True
        return blocks

    def notes(self, outcome: Outcome) -> dict[int, Message]:
        """One search with every limit lifted shows which of them a plan would lean on."""
        try:
            return self._notes(outcome)
        except CannotScoreError:  # The model has gone down, which each row's own reason says.
            return {}

    def _notes(self, outcome: Outcome) -> dict[int, Message]:
        search, whole, rows = outcome.search, outcome.search.cache.table, without_plan(outcome)
        rows = rows[~search.unscored[rows]]
        schema = whole.schema
        limits = [
            one
            for one in (self.limits() if len(rows) else ())
            if one.rule not in _SAID_ALREADY
            and not (one.rule in _OPEN_A_COLUMN and one.feature in schema.positions)
        ]
        if (
            not limits
            or (freed := self._freed(limits, table := Table(schema, whole.frame.take(rows)))) is None
        ):
            return {}
        search.cache.queries[rows] += freed.queries
        rows, table = rows[freed.plans.rows], Table(schema, whole.frame.take(rows[freed.plans.rows]))
        plans = replace(freed.plans, rows=np.arange(len(rows)))
        leans = (
            np.column_stack([~self._keeps(set(limits) - {one}, table, plans) for one in limits])
            if len(rows)
            else np.zeros((0, 0), bool)
        )
        for place in np.flatnonzero(leans.any(axis=0) & self._tries_each).tolist():
            at = np.flatnonzero(leans[:, place] & (leans.sum(axis=1) > 1))
            if (
                len(at)
                and (alone := self._freed([limits[place]], Table(schema, table.frame.take(at)))) is not None
            ):
                search.cache.queries[rows[at]] += alone.queries
                leans[at[alone.plans.rows]] = np.arange(len(limits)) == place
        return {
            row: message(
                "blocked",
                limits=[list(limits[at]) for at in np.flatnonzero(own).tolist()],
                each_was_tried=self._tries_each,
            )
            for row, own in zip(rows.tolist(), leans, strict=True)
            if own.any()
        }

    def _freed(self, lifted: Iterable[Limit], table: Table) -> _Freed | None:
        if (world := self._world(lifted)) is None:
            return None
        fitted = self._fitted
        method = _AnyPlan(fitted.method if set(world.movable) <= set(fitted.world.movable) else None)
        outcome = solve(method, world, fitted.target_model, table, self._request, fitted.seed)
        search = outcome.search
        return _Freed(np.flatnonzero(search.before.accepted), outcome.found.replay, search.cache.queries)

    def _keeps(self, lifted: Iterable[Limit], table: Table, plans: Replay) -> Bools:
        if not len(plans.rows) or (world := self._world(lifted)) is None:
            return np.ones(len(plans.rows), dtype=bool)
        again = replay(world, table, plans.rows, plans.plans)
        is_same = ~(np.abs(again.ends - plans.ends) > 0).any(axis=1)
        return np.asarray(again.legal & is_same & world.limits.kept(again.path[:, 0], again.ends))

    def _world(self, lifted: Iterable[Limit]) -> World | None:
        """With no window, which costs no row its plan. None if the other rules need these."""
        if (key := frozenset(lifted)) not in self._worlds:
            fitted = self._fitted.world
            try:
                with warnings.catch_warnings(action="ignore"):
                    limits = bind(without(fitted.limits.stated, key, fitted.limits), fitted.schema)
                    # The range that is left when one is lifted may be narrower at one end.
                    own = [
                        fitted.schema.positions[str(one.feature)]
                        for one in key
                        if one.rule in ("ranges", "allowed")
                    ]
                    limits.low[own] = np.minimum(limits.low, fitted.limits.low)[own]
                    limits.high[own] = np.maximum(limits.high, fitted.limits.high)[own]
                    asked = (
                        None
                        if self._rules is None
                        else tighten(limits, without(self._rules, key, fitted.limits, is_request=True))
                    )
                self._worlds[key] = World(limits, fitted.mechanisms, tightened=asked)
            except RuleError:
                self._worlds[key] = None
        return self._worlds[key]


def without_plan(outcome: Outcome) -> Ints:
    before = outcome.search.before
    return np.setdiff1d(np.flatnonzero(~before.accepted & ~np.isnan(before.score)), outcome.found.replay.rows)
