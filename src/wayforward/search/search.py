"""The best that has been found so far for each row of a table."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys
from wayforward.models.decoder import Scores
from wayforward.search.cache import QueryCache
from wayforward.search.repair import play_within_rules
from wayforward.world.confidence import Polled
from wayforward.world.goal import Goal
from wayforward.world.keys import combine, row_seeds
from wayforward.world.state import Plans, RowBounds, State
from wayforward.world.world import World

# Costs and margins nearer than this are equal, so that rounding never picks between two plans.
TIE = 1e-9
Candidates = tuple[Ints, Plans]
"""Plans to try, and the row of each."""


@dataclass
class Record:
    """One plan for each row. Where there is none yet, the cost is infinite."""

    plans: Plans
    cost: Floats
    margin: Floats
    score: Floats

    @classmethod
    def empty(cls, n_rows: int) -> "Record":
        return cls(Plans.empty(n_rows), np.full(n_rows, np.inf), *np.full((2, n_rows), np.nan))

    def copy_from(self, other: "Record", rows: Ints) -> None:
        self.plans = self.plans.with_rows(rows, other.plans.take(rows))
        self.cost[rows], self.margin[rows], self.score[rows] = (
            other.cost[rows],
            other.margin[rows],
            other.score[rows],
        )

    def update(self, state: State, at: Ints, scores: Scores) -> None:
        if not len(at):
            return
        rows = state.rows[at]
        self.plans = self.plans.with_rows(rows, state.plans.take(at))
        self.cost[rows], self.margin[rows], self.score[rows] = (
            state.cost[at],
            scores.margin[at],
            scores.score[at],
        )


class Search:
    """Every candidate from every method and refinement goes through `score`, so only legal plans are kept."""

    def __init__(
        self, world: World, cache: QueryCache, before: Scores, seed: int, row_bounds: RowBounds | None = None
    ) -> None:
        self.world, self.cache, self.before = world, cache, before
        self.goal = Goal(world, cache)
        self.row_bounds = row_bounds or world.row_bounds(cache.table.values)
        self.keys: Keys = combine(row_seeds(world.schema, self.row_bounds.origin), seed)
        """The source of each row's randomness: the seed and its own values."""
        # A row that breaks a `require` is no attempt as it stands, so any legal plan comes nearer.
        self._start_margin = np.where(world.in_breach(self.row_bounds.origin), -np.inf, before.margin)
        self.furthest = world.furthest(self.row_bounds)
        """Rows by levers: the highest grid index that is worth trying."""
        self._begin()

    def _begin(self) -> None:
        n_rows = len(self.cache.table)
        self.best = Record.empty(n_rows)
        """The cheapest plan that meets the goal."""
        self.closest = Record(
            Plans.empty(n_rows), np.zeros(n_rows), self._start_margin.copy(), self.before.score.copy()
        )
        """Of the plans that keep every rule and are not enough, the one that scores best."""
        self.safest = Record.empty(n_rows)
        """Of those that only lack the confidence, the one with most draws. Their share is its margin."""
        self.exhausted: Bools = np.zeros(n_rows, dtype=bool)
        """Rows for which every cheaper plan has been scored or ruled out."""
        self.lower_bound: Floats = np.zeros(n_rows)
        """A cost that no plan is under, as far as that is proved."""
        self.unscored: Bools = np.zeros(n_rows, dtype=bool)
        """Rows with a legal plan that the model gave no answer for. It proves nothing either way."""
        self.too_many: Floats = np.full((2, n_rows), np.nan)
        """For each row: a cost, and a number that the plans under it are known to exceed."""
        self.most_queries = math.inf
        """For each row, with the final check."""

    def under(self, goal: Goal) -> "Search":
        """A fresh search of the same rows, which knows all that the model has answered."""
        other = copy.copy(self)
        other.goal = goal
        other._begin()
        return other

    def take_over(self, other: "Search", rows: Ints) -> None:
        """For some rows, adopt what a search under a stricter goal found."""
        self.best.copy_from(other.best, rows)
        self.closest.copy_from(other.safest, rows[np.isfinite(other.safest.cost[rows])])
        self.exhausted[rows], self.unscored[rows] = other.exhausted[rows], other.unscored[rows]

    def solved(self, rows: Ints) -> Bools:
        return np.isfinite(self.best.cost[rows])

    def best_or_closest(self, rows: Ints) -> Plans:
        unsolved = np.flatnonzero(~self.solved(rows))
        return self.best.plans.take(rows).with_rows(unsolved, self.closest.plans.take(rows[unsolved]))

    def restart(self, rows: Ints) -> None:
        """Forget what was found for some rows, and let the model's own `predict` decide from now on."""
        self.best.cost[rows], self.exhausted[rows], self.lower_bound[rows] = np.inf, False, 0.0
        self.closest.plans = self.closest.plans.with_rows(rows, Plans.empty(len(rows)))
        self.closest.cost[rows] = 0.0
        self.closest.margin[rows], self.closest.score[rows] = (
            self._start_margin[rows],
            self.before.score[rows],
        )
        self.cache.ask = True
        self.cache.forget()

    def start(self, rows: Ints) -> State:
        return self.world.start(self.row_bounds, rows)

    def attempt(self, rows: Ints, plans: Plans) -> tuple[State, Scores]:
        """Play the plans and offer where they end."""
        state = play_within_rules(self.world, self.row_bounds, rows, plans)
        return state, self.offer(state)

    def offer_within(self, state: State, known: Plans) -> None:
        """`offer`, for the plans whose steps can all be scored and checked within a row's `most_queries`.

        Steps that a plan shares with the start of its `known` one have been scored already.
        """
        known, played = known.widened(state.plans.n_steps), state.plans.widened(known.n_steps)
        same = (known.levers == played.levers) & (known.values == played.values)
        new_steps = state.n_steps - np.logical_and.accumulate(same, axis=1).sum(axis=1)
        new_steps += state.stopped & (new_steps > 0)
        self.offer(state.take(np.flatnonzero(self.cache.queries[state.rows] + new_steps < self.most_queries)))

    def score(self, state: State, ceilings: Floats | None = None, *, measuring: bool = False) -> Scores:
        """Score the end states that are legal and cheap enough. The others get NaN.

        Cheap enough is under the row's entry in `ceilings`, by default the cost of its best plan. The margin
        of a no is that of the whole goal only when `measuring`, or where a row with no plan has to climb.
        """
        at = np.flatnonzero(state.cost < (self.best.cost if ceilings is None else ceilings)[state.rows] - TIE)
        scores = Scores.unanswered(len(state))
        if len(at):
            at = at[self.world.acceptable(state, at)]
            if self.world.mechanisms and self.most_queries < math.inf:
                at = at[_can_afford(self.world, self.cache, state, at, self.most_queries)]
            settled = (self.solved(state.rows[at]) | (ceilings is not None)) & (not measuring)
            scores.put(at, answers := self.goal.guide(state, at, settled))
            self.unscored[state.rows[at[np.isnan(answers.score)]]] = True
            if isinstance(answers, Polled):
                self._keep_safest(state, at, answers)
        return scores

    def _keep_safest(self, state: State, at: Ints, answers: Polled) -> None:
        rows, share, safest = state.rows[at], answers.share, self.safest
        is_level = (share == safest.margin[rows]) & (state.cost[at] < safest.cost[rows] - TIE)
        is_safer = (share > np.nan_to_num(safest.margin[rows], nan=-1)) | is_level
        own = np.flatnonzero(
            is_safer & ~self.solved(rows) & (state.n_steps[at] <= self.row_bounds.most_actions[rows])
        )
        chosen = least(rows, -share, own, state.cost[at])
        shares = Scores(answers.score[chosen], share[chosen], answers.accepted[chosen])
        safest.update(state.take(at[chosen]), np.arange(len(chosen)), shares)

    def offer(self, state: State, ceilings: Floats | None = None) -> Scores:
        """`score`, and keep the best."""
        scores = self.score(state, ceilings)
        self.keep_best(state, scores)
        return scores

    def keep_best(self, state: State, scores: Scores) -> None:
        accepted = np.flatnonzero(scores.accepted & (state.cost < self.best.cost[state.rows] - TIE))
        if self.goal.overshoot is not None:
            accepted = self._withstanding(state, scores, accepted)
        self.best.update(state, least(state.rows, state.cost, accepted), scores)
        nearer = np.flatnonzero(
            ~self.solved(state.rows) & (scores.margin > self.closest.margin[state.rows] + TIE)
        )
        self.closest.update(state, least(state.rows, -scores.margin, nearer, state.cost), scores)

    def _withstanding(self, state: State, scores: Scores, waiting: Ints) -> Ints:
        """Check each row's cheapest plans, ever more at a time, until one holds. Failures become noes."""
        waiting = waiting[np.lexsort([np.rint(state.cost[waiting] / TIE), state.rows[waiting]])]
        passed, count = waiting[:0], 1
        while len(waiting):
            is_next = places(state.rows[waiting]) < count
            scores.accepted[waiting[is_next]] = holds = self.goal.withstands(state, waiting[is_next])
            passed, waiting, count = np.append(passed, waiting[is_next][holds]), waiting[~is_next], 3 * count
            waiting = waiting[~np.isin(state.rows[waiting], state.rows[passed])]
        return passed


def least(rows: Ints, measure: Floats, among: Ints, tie_break: Floats | None = None) -> Ints:
    """For each row, the candidate with the least measure; of equal ones, the first."""
    if len(among) < 2:
        return among
    keys = [np.rint(key[among] / TIE) for key in (tie_break, measure) if key is not None]
    ranked = among[np.lexsort([*keys, rows[among]])]
    return np.asarray(ranked[np.diff(rows[ranked], prepend=-1) != 0])


def places(groups: Ints) -> Ints:
    """Each entry's place in its group. The groups are sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def marks(world: World, plans: Plans) -> Keys:
    """For each action, a key of its lever and, for a category, its level. Zero where there is none."""
    levels = np.where(plans.taken & world.is_category[plans.levers], plans.values, -1).astype(np.int64)
    keys = combine(combine(np.zeros(1, dtype=np.uint64), plans.levers), levels)
    return np.where(plans.taken, keys, np.uint64(0))


def outlines(world: World, plans: Plans) -> Keys:
    """Equal for plans that differ only in their amounts and their order."""
    return np.asarray(marks(world, plans).sum(axis=1, dtype=np.uint64))


def _can_afford(world: World, cache: QueryCache, state: State, at: Ints, most_queries: float) -> Bools:
    """Which states can be asked about either way, and leave their row a query for the final check."""
    some = state.take(at)
    needed = np.where(cache.knows(some.rows, some.values), 0, 1)
    needed += some.stopped & ~cache.knows(some.rows, world.unstopped(some))
    return cache.queries[some.rows] + needed < most_queries
