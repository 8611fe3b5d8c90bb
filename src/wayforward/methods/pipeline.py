"""Propose, refine and verify: from one chunk of rows to what is known about each."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.protocol import Method
from wayforward.models.judge import Judge
from wayforward.models.reading import Scores
from wayforward.plans.oracle import Oracle
from wayforward.plans.search import Search
from wayforward.plans.state import Plans
from wayforward.plans.verifier import Replay, replay, verify
from wayforward.plans.world import World
from wayforward.tables.table import Table


@dataclass(frozen=True)
class Outcome:
    search: Search
    problems: dict[int, str]
    """Why a row could not be read or scored."""
    stuck: Ints
    """The rejected rows in which no action is open."""
    verified: Replay
    step_scores: Floats
    """For each verified plan, the score after each step."""


def begin(world: World, judge: Judge, table: Table, *, seed: int) -> tuple[Search, dict[int, str]]:
    """Score the rows as they stand. Also say why any of them cannot be read or scored."""
    oracle = Oracle(table, judge)
    before, problems = _first_look(oracle)
    return Search(world, oracle, before, seed), problems


def solve(method: Method, world: World, judge: Judge, table: Table, *, effort: str, seed: int) -> Outcome:
    search, problems = begin(world, judge, table, seed=seed)
    before = search.before
    rejected = np.flatnonzero(~before.accepted & ~np.isnan(before.score))
    can_act = world.options(search.start(rejected), np.arange(len(rejected))).open.any(axis=1)
    rows = rejected[can_act]
    can_retry = judge.has_own_decision and effort != "fast"
    verified, scores, doubtful = _find(method, search, rows, effort, can_retry=can_retry)
    if len(doubtful) and can_retry:
        # The model's `predict` is not where its scores suggested, so let it decide every query of these rows.
        search.restart(doubtful)
        more, more_scores, _ = _find(method, search, doubtful, effort, can_retry=False)
        verified = verified.joined(more)
        scores = np.concatenate([_widened(part, verified.plans.n_steps) for part in (scores, more_scores)])
    order = np.argsort(verified.rows, kind="stable")
    return Outcome(search, problems, rejected[~can_act], verified.take(order), scores[order])


def _widened(step_scores: Floats, n_steps: int) -> Floats:
    if not len(step_scores):
        return np.empty((0, n_steps))
    return np.pad(step_scores, [(0, 0), (0, n_steps - step_scores.shape[1])], "edge")


def _first_look(oracle: Oracle) -> tuple[Scores, dict[int, str]]:
    table, problems = oracle.table, dict(oracle.table.problems)
    rows = np.setdiff1d(np.arange(len(table)), list(problems)).astype(np.int64)
    scores, failures = oracle.judge.score(
        lambda at: table.for_model(rows[at], table.values[rows[at]]), len(rows), ask=True
    )
    oracle.queries[rows] += 1
    oracle.remember(rows, table.values[rows], scores)
    for at in np.flatnonzero(np.isnan(scores.score)).tolist():
        cells = ", ".join(table.odd_cells(int(rows[at]))[:5])
        cause = f"raised {failures[at]}" if at in failures else "returned NaN."
        problems[int(rows[at])] = f"{cells}, and the model {cause}" if cells else f"The model {cause}"
    before = Scores.unanswered(len(table))
    before.put(rows, scores)
    return before, problems


def _find(
    method: Method, search: Search, rows: Ints, effort: str, *, can_retry: bool
) -> tuple[Replay, Floats, Ints]:
    """The verified plans, their step scores, and the rows on which the verifier and the search disagreed."""
    if len(rows):
        search.attempt(rows, method.propose(search, rows, np.zeros(len(rows), dtype=np.int64)))
        method.refine(search, rows, effort)
    world, oracle = search.world, search.oracle
    solved = rows[search.solved(rows)]
    # Before a row goes without a plan, the model's own `predict` has its say on the closest attempt.
    unsolved = rows[~search.solved(rows) & (search.closest.cost[rows] > 0)]
    unsolved = unsolved if oracle.judge.has_own_decision else unsolved[:0]
    plans = Plans.stack([search.best.plans.take(solved), search.closest.plans.take(unsolved)])
    replayed = replay(world, oracle.table, np.concatenate([solved, unsolved]), plans)
    verdict = verify(world, oracle.judge, oracle.table, replayed)
    oracle.queries[replayed.rows] += 1
    expected = np.arange(len(plans)) < len(solved)
    passed = np.flatnonzero(verdict.passed & expected if can_retry else verdict.passed)
    verified = replayed.take(passed)
    # Scored now: a retry empties the oracle's memory, and these rows' queries must not depend on that.
    scores = _step_scores(oracle, verified, verdict.score[passed], joint=method.joint)
    return verified, scores, replayed.rows[verdict.passed != expected]


def _step_scores(oracle: Oracle, verified: Replay, last_scores: Floats, *, joint: bool) -> Floats:
    """A joint change is one step, so it has no scores on the way."""
    lengths = verified.plans.taken.sum(axis=1, keepdims=True) * (not joint)
    steps = np.arange(verified.plans.n_steps)
    scores = np.where(steps >= lengths - 1, last_scores[:, None], np.nan)
    at, step = np.nonzero(steps < lengths - 1)
    scores[at, step] = oracle.score(verified.rows[at], verified.path[at, step + 1]).score
    return scores
