"""Running the compiled search for the rows of a `Search`, and holding its word against the model's."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches
from wayforward.errors import warn
from wayforward.models.structure.heads import UnreadableError
from wayforward.search.exact.descent import CHEAPEST, HOLDING, NEAREST, solve
from wayforward.search.exact.layout import NO, TIE, UNASKED, YES, Problem, Rows
from wayforward.search.exact.masks import tabulate_masks
from wayforward.search.exact.problem import build, rows_for, workspace
from wayforward.search.exact.segments import Tables
from wayforward.search.search import Search
from wayforward.world.keys import combine, uniforms
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

BUDGETS = {"fast": 30_000_000, "balanced": 30_000_000, "thorough": 300_000_000}
"""For each row, in visits of a term or their like. A million take about 10 ms."""
_ROUNDS_OF_TIES = 8
_NEIGHBOURHOODS, _STRANGERS = 12, 2
_ROWS_A_BLOCK, _ROWS_A_TASK = 4096, 32


@dataclass(frozen=True)
class Verdicts:
    """For each row that the engine was given."""

    is_settled: Bools
    """Whether its best plan is proved cheapest, or it is proved to have none."""
    holds: Bools
    """Whether its best plan is proved to hold over its window."""


class Engine:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._masks = tables, tabulate_masks(tables)
        self._problems: WeakKeyDictionary[World, Problem] = WeakKeyDictionary()
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tables,)

    def problem(self, world: World) -> Problem:
        """Raises `UnreadableError` for rules that the engine declines."""
        if world not in self._problems:
            self._problems[world] = build(world, self._tables, self._masks)
        return self._problems[world]

    def solve(self, search: Search, rows: Ints, effort: str, *, with_windows: bool) -> Verdicts:
        """Offer each row's cheapest plan to the search, or else its nearest miss."""
        verdicts = Verdicts(*np.zeros((2, len(rows)), dtype=bool))
        try:
            problem = self.problem(search.world)
        except UnreadableError:
            return verdicts
        if not self._tables.reading.describes(search.cache.target_model.without_margin):
            warn("The model has changed since it was read, so plans are only searched for. Fit again.")
            return verdicts
        for at in batches(np.arange(len(rows)), min(_ROWS_A_BLOCK, self._tables.reading.rows_at_a_time)):
            block = _Block(self, self._tables, problem, search, rows[at], BUDGETS[effort])
            verdicts.is_settled[at], verdicts.holds[at] = block.solve(HOLDING if with_windows else CHEAPEST)
        return verdicts

    def polish(self, search: Search, rows: Ints, effort: str) -> None:
        """Look for cheaper bare plans, for rows whose proof was cut short."""
        for at in (
            batches(rows, self._tables.reading.rows_at_a_time) if search.world in self._problems else ()
        ):
            _Block(self, self._tables, self._problems[search.world], search, at, BUDGETS[effort]).polish()

    def run(self, problem: Problem, rows: Rows, some: Ints, mode: int, budget: int) -> None:
        def task(part: Ints) -> None:
            if getattr(self._local, "problem", None) is not problem:
                self._local.problem, self._local.workspace = problem, workspace(problem)
            solve(problem, rows, *self._local.workspace, part, mode, budget)

        # In small parts even on one thread, since compiled code cannot be interrupted.
        parts = batches(some, _ROWS_A_TASK)
        if len(parts) < 4 or (n_threads := thread_limit()) == 1:
            for part in parts:
                task(part)
            return
        pool = ThreadPoolExecutor(n_threads)
        try:
            list(pool.map(task, parts))
        finally:
            pool.shutdown(cancel_futures=True)


def thread_limit() -> int:
    """The least that the process's cores, the usual variables and `threadpoolctl` allow."""
    import numba

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    limit = min(
        cores, numba.config.NUMBA_NUM_THREADS, int(asked) if asked.isdigit() and int(asked) else cores
    )
    if limit == 1:
        return 1
    from threadpoolctl import threadpool_info

    return int(min([limit, *(pool["num_threads"] for pool in threadpool_info())]))


class _Block:
    """Some rows of a search. Positions here are among them."""

    def __init__(
        self, engine: Engine, tables: Tables, problem: Problem, search: Search, rows: Ints, budget: int
    ) -> None:
        self._engine, self._problem, self._search, self._rows, self._budget = (
            engine,
            problem,
            search,
            rows,
            budget,
        )
        reading, model, table = tables.reading, search.cache.target_model, search.cache.table
        inputs = reading.as_read(reading.numbers(table.unchanged(rows)))
        self._data, self._is_covered = rows_for(search.world, problem, search.row_bounds, rows, inputs)
        aims, levels = self._data.aims, reading.levels(reading.head(inputs))
        ends = model.ends(table.schema, self._data.values)
        if model.decoder.cutoff is None:
            ends = [0.5 if reading.wanted is not None else model.boundary, None]
        aims["slack"] = reading.slack
        for name, end, otherwise in zip(("low", "high"), ends, (-np.inf, np.inf), strict=True):
            aims[name] = otherwise if end is None else reading.level_of(end)
            if end is not None:
                self._is_covered &= np.isfinite(aims[name])
                aims["slack"] = np.fmax(aims["slack"], reading.slack_at(end))
        aims["ceiling"], aims["most_actions"] = np.inf, search.row_bounds.most_actions[rows]
        self._data.answers["level"] = self._levels = levels
        self._is_covered &= reading.agrees(levels, search.cache.recall(rows, self._data.values))
        self._is_covered &= self._moves_only_its_own(tables) & tables.fit_into(table)

    def _moves_only_its_own(self, tables: Tables) -> Bools:
        """A value that the tables lack, such as a rare level, may set an input that none of theirs does."""
        reading, values, is_odd = (
            tables.reading,
            self._data.values.copy(),
            np.zeros(len(self._rows), dtype=bool),
        )
        for own in tables.features:
            feature, cells = self._search.world.schema.features[own.feature], values[:, own.feature]
            if feature.has_levels:
                others = [*feature.unseen, *[len(feature.levels) - 1] * (feature.pool is not None)]
                odd, usual = np.isin(cells, others), min(set(range(len(feature.levels))) - {*others})
            elif (reading.may_turn or not own.is_monotone) and not own.is_line:
                odd, usual = ~np.isin(cells, own.low) & ~np.isnan(cells), own.high[0]
            else:
                continue
            cells[odd], is_odd = usual, is_odd | odd
        if len(at := np.flatnonzero(is_odd)):
            inputs = reading.as_read(
                reading.numbers(self._search.cache.table.for_model(self._rows[at], values[at]))
            )
            is_same = (inputs == self._data.inputs[at]) | (np.isnan(inputs) & np.isnan(self._data.inputs[at]))
            is_odd[at] = ~is_same[:, self._problem.owners < 0].all(axis=1)
        return ~is_odd

    def solve(self, mode: int) -> tuple[Bools, Bools]:
        """A row with no plan that holds gets its cheapest bare one."""
        search, answers, rows = self._search, self._data.answers, self._rows
        is_heard = self._run_past_ties(np.flatnonzero(self._is_covered), mode)
        is_settled, holds = (
            answers["is_complete"] & is_heard,
            is_heard & np.isfinite(answers["cost"]) & (mode == HOLDING),
        )
        if mode == HOLDING:
            is_heard = holds | self._run_past_ties(np.flatnonzero(self._is_covered & ~holds), CHEAPEST)
        has_plan = self._is_covered & np.isfinite(answers["cost"])
        is_sound = is_heard & (self._offer(np.flatnonzero(has_plan), self._data.plans) | ~has_plan)
        search.lower_bound[rows] = np.where(is_sound & np.isfinite(answers["floor"]), answers["floor"], 0.0)
        search.exhausted[rows] = is_proved = is_sound & answers["is_complete"]
        self._come_nearest(np.flatnonzero(is_proved & ~has_plan))
        return is_proved & (is_settled | ~has_plan), is_sound & holds

    def _run_past_ties(self, at: Ints, mode: int) -> Bools:
        """The model decides each near tie, and a row is run again if that is not what was assumed.

        Returns the rows whose last run assumed nothing untrue.
        """
        data, is_heard = self._data, self._is_covered.copy()
        for _ in range(_ROUNDS_OF_TIES):
            self._engine.run(self._problem, data, at, mode, self._budget)
            tied = at[data.answers["n_ties"][at] > 0]
            counts = data.answers["n_ties"][tied]
            row, place = np.nonzero(
                (np.arange(data.ties.shape[1]) < counts[:, None]) & (data.ties["answer"][tied] == UNASKED)
            )
            row = tied[row]
            if not len(row):
                return is_heard
            cache, rows, ends = (
                self._search.cache,
                self._rows[row],
                self._ends(row, data.tied_values[row, place]),
            )
            scores = cache.confirm(rows, ends)
            data.ties["answer"][row, place] = said = np.where(scores.accepted, YES, NO)
            is_heard[row[np.isnan(scores.score)]] = False
            at = np.unique(row[said != data.aims["assumed"][row]])
            data.aims["assumed"][row] = said
        is_heard[at] = False
        return is_heard

    def _ends(self, at: Ints, values: Floats) -> Floats:
        slots, origin = self._problem.slots, self._data.values[at]
        ends = origin.copy()
        ends[:, slots["feature"][~slots["is_derived"]]] = values[:, ~slots["is_derived"]]
        self._search.world.effects.derive(origin, ends)
        return ends

    def _offer(self, at: Ints, values: Floats) -> Bools:
        """Which rows' plans the search has taken as their best."""
        search, world, is_taken = self._search, self._search.world, np.zeros(len(self._rows), dtype=bool)
        if len(at):
            ends, order = self._ends(at, values[at])[:, world.order], world.order
            moved = np.abs(ends - self._data.values[at][:, order]) > 0
            first = np.argsort(~moved, axis=1, kind="stable")[:, : max(moved.sum(axis=1).max(), 1)]
            levers = np.take_along_axis(np.where(moved, order, NO_ACTION), first, axis=1)
            wanted = np.take_along_axis(ends, first, axis=1)
            state = world.follow(search.row_bounds, self._rows[at], Plans.of(levers, wanted))
            search.offer(state)
            is_taken[at] = np.abs(search.best.cost[self._rows[at]] - state.cost) <= TIE
        return is_taken

    def _come_nearest(self, at: Ints) -> None:
        """The best level that the rules allow, and then the cheapest way to about that."""
        data = self._data
        if not len(at):
            return
        self._engine.run(self._problem, data, at, NEAREST, self._budget // 50)
        at = at[np.isfinite(data.answers["cost"][at])]
        values, aims, best = data.plans.copy(), data.aims, data.answers["level"][at]
        rises = self._levels[at] <= aims["low"][at] + aims["slack"][at]
        aims["low"][at], aims["high"][at] = np.where(rises, best, -np.inf), np.where(rises, np.inf, best)
        aims["ceiling"][at], aims["assumed"][at] = data.answers["cost"][at] - TIE, UNASKED
        self._engine.run(self._problem, data, at, CHEAPEST, self._budget // 50)
        cheaper = at[np.isfinite(data.answers["cost"][at])]
        values[cheaper] = data.plans[cheaper]
        self._offer(at, values)

    def polish(self) -> None:
        """Solve again and again on the features of each row's best plan and a few others."""
        search, data, features = self._search, self._data, self._problem.slots["feature"]
        cells, levels = data.cells.copy(), data.open.copy()
        by_level = np.repeat(np.arange(len(features)), search.world.n_levels[features])
        at = np.flatnonzero(self._is_covered & search.solved(self._rows))
        for turn in range(_NEIGHBOURHOODS if len(at) else 0):
            plans = search.best.plans.take(self._rows)
            is_used = (plans.levers[:, :, None] == features).any(axis=1)
            luck = np.where(
                is_used, np.inf, uniforms(combine(search.keys[self._rows], -100 - turn), len(features))
            )
            is_open = is_used | (np.argsort(np.argsort(luck)) < _STRANGERS)
            data.cells["least"], data.open[:] = (
                np.where(is_open, cells["least"], np.inf),
                levels & is_open[:, by_level],
            )
            data.aims["ceiling"] = search.best.cost[self._rows] - 2 * TIE
            self._engine.run(self._problem, data, at, CHEAPEST, self._budget // _NEIGHBOURHOODS)
            self._offer(at[np.isfinite(data.answers["cost"][at])], data.plans)
