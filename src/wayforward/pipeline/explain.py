"""Propose, refine and verify: from one chunk of rows to what is known about each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.methods.protocol import Method
from wayforward.models.target_model import TargetModel
from wayforward.pipeline.holding import full_goal, make_them_hold
from wayforward.pipeline.request import Request
from wayforward.search.cache import QueryCache
from wayforward.search.search import Search, places
from wayforward.tables.table import Table
from wayforward.world.goal import Goal
from wayforward.world.overshoot import SafeRanges
from wayforward.world.questions import FAIL, PASS, UNKNOWN
from wayforward.world.verifier import Replay, replay
from wayforward.world.world import World


@dataclass(frozen=True)
class Checked:
    """Plans that the verifier has replayed and scored."""

    replay: Replay
    step_scores: Floats
    """The score after each step. Beyond a plan's last step, its final score."""
    accepted: Bools
    """Whether the model accepts each as it is shown."""
    ranges: SafeRanges
    ends: pd.DataFrame | None = None
    """The verifier's own table of them, for as long as no plan has been left out or added."""

    def take(self, at: Ints) -> "Checked":
        return Checked(
            self.replay.take(at), rows_of(self.step_scores, at), self.accepted[at], self.ranges.take(at)
        )

    def only(self, kept: Bools) -> "Checked":
        return self if kept.all() else self.take(kept.nonzero()[0])

    def joined(self, other: "Checked") -> "Checked":
        """These plans, then the others."""
        both = self.replay.joined(other.replay)
        scores = np.concatenate([_widened(one.step_scores, both.plans.n_steps) for one in (self, other)])
        return Checked(
            both, scores, np.append(self.accepted, other.accepted), self.ranges.joined(other.ranges)
        )

    def in_row_order(self) -> "Checked":
        return self.take(np.argsort(self.replay.rows, kind="stable"))

    @cached_property
    def ranks(self) -> Ints:
        """Each plan's place among those of its row."""
        return places(self.replay.rows)


@dataclass(frozen=True)
class Outcome:
    search: Search
    problems: dict[int, str]
    """Why a row could not be read or scored."""
    stuck: Ints
    """The rejected rows in which no action is open."""
    found: Checked
    """In the order of their rows. Where a row has several, the cheapest comes first."""
    closest: Checked
    """For rows without a plan: attempts that keep every rule, but are a no or lack the confidence."""


def begin(
    world: World, target_model: TargetModel, table: Table, *, seed: int, margin: float = 0.0
) -> tuple[Search, dict[int, str]]:
    """Score the rows as they stand. Also say why any of them cannot be read or scored."""
    cache = QueryCache(table, target_model.beyond(margin))
    before, problems = Goal(world, cache).today()
    return Search(world, cache, before, seed), problems


def solve(
    method: Method, world: World, target_model: TargetModel, table: Table, request: Request, seed: int
) -> Outcome:
    """One plan for each rejected row, if it can be found."""
    search, problems = begin(world, target_model, table, seed=seed, margin=request.margin)
    before = search.before
    rejected = np.flatnonzero(~before.accepted & ~np.isnan(before.score))
    can_act = world.can_act(search.row_bounds, rejected)
    found, closest = find_plans(method, search, rejected[can_act], request)
    return Outcome(search, problems, rejected[~can_act], found, closest)


def find_plans(method: Method, search: Search, rows: Ints, request: Request) -> tuple[Checked, Checked]:
    """The plans and the closest attempts, for rejected rows with an action open."""
    model = search.cache.target_model
    can_retry = (model.has_own_decision or model.scorer is not None) and request.effort != "fast"
    found, closest, doubtful = _find(method, search, rows, request, can_retry=can_retry)
    if not len(doubtful) or not can_retry:
        return found, closest
    # The model's answer is not where its scores or its reading suggested, so it decides these rows' queries.
    search.restart(doubtful)
    more_found, more_closest, _ = _find(method, search, doubtful, request, can_retry=False)
    return found.joined(more_found).in_row_order(), closest.joined(more_closest).in_row_order()


def _widened(step_scores: Floats, n_steps: int) -> Floats:
    if not len(step_scores):
        return np.empty((0, n_steps))
    return np.pad(step_scores, [(0, 0), (0, n_steps - step_scores.shape[1])], "edge")


def _find(
    method: Method, search: Search, rows: Ints, request: Request, *, can_retry: bool
) -> tuple[Checked, Checked, Ints]:
    """The plans, the closest attempts, and the rows on which the verifier and the search disagreed."""
    goal = full_goal(search.world, search.cache, request, joint=method.joint)
    if len(rows):
        with search.cache.by_the_model():
            unproved, unchecked = method.prove(search, goal, rows, request.effort)
        with search.cache.by_the_model(request.effort == "fast"):  # So few queries would not repay a reading.
            if len(unproved):
                method.search(search, unproved, request.effort, request.proof_limit)
            if len(unchecked):
                make_them_hold(method, search, goal, unchecked, request)
    world, cache = search.world, search.cache
    # Closest attempts are verified too, so the model's own `predict` has its say before a row goes without.
    rows = rows[search.solved(rows) | (search.closest.cost[rows] > 0)]
    solved = search.solved(rows)
    replayed = replay(world, cache.table, rows, search.best_or_closest(rows))
    verdict = goal.verdict(replayed)
    answers = np.min([verdict.outcomes[name] for name in goal.conditions if name != "rules"], axis=0)
    search.unscored[rows[answers == UNKNOWN]] = True
    accepted = verdict.outcomes["target"] == PASS
    passed = verdict.passed & solved if can_retry else verdict.passed
    # Scored now: a retry empties the cache, and these rows' queries must not depend on that.
    with cache.by_the_model():
        step_scores = _step_scores(cache, replayed, verdict.score, wanted=passed & (not method.joint))
    ranges = SafeRanges.unchecked(replayed.plans)
    if goal.overshoot is not None and len(at := np.flatnonzero(passed)):
        ranges.put(at, goal.overshoot.safe_ranges(rows[at], replayed.plans.take(at)))
    checked = Checked(replayed, step_scores, accepted, ranges, verdict.ends)
    short = ~solved & (verdict.outcomes["rules"] == PASS) & (answers == FAIL)
    return checked.only(passed), checked.only(short), rows[verdict.passed != solved]


def _step_scores(cache: QueryCache, replayed: Replay, last_scores: Floats, *, wanted: Bools) -> Floats:
    """Only where `wanted` are the scores on the way worth their queries: a joint change has no such way."""
    on_the_way = np.arange(replayed.plans.n_steps) < replayed.plans.taken.sum(axis=1, keepdims=True) - 1
    scores = np.where(on_the_way, np.nan, last_scores[:, None])
    at, step = np.nonzero(on_the_way & wanted[:, None])
    scores[at, step] = cache.score(replayed.rows[at], replayed.path[at, step + 1]).score
    return scores
