"""The best that has been found so far for each row of a table."""

import math
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys
from wayforward.models.decoder import Scores
from wayforward.search.cache import QueryCache
from wayforward.search.repair import play_within_rules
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
        n_rows = len(cache.table)
        self.best = Record(Plans.empty(n_rows), np.full(n_rows, np.inf), *np.full((2, n_rows), np.nan))
        """The cheapest plan that the model accepts."""
        # A row that breaks a `require` is no attempt as it stands, so any legal plan comes nearer.
        self._start_margin = np.where(world.in_breach(self.row_bounds.origin), -np.inf, before.margin)
        self.closest = Record(
            Plans.empty(n_rows), np.zeros(n_rows), self._start_margin.copy(), before.score.copy()
        )
        """Of the plans that keep every rule and are not enough, the one that scores best."""
        self.exhausted: Bools = np.zeros(n_rows, dtype=bool)
        """Rows for which every cheaper plan has been scored or ruled out."""
        self.unscored: Bools = np.zeros(n_rows, dtype=bool)
        """Rows with a legal plan that the model gave no answer for. It proves nothing either way."""
        self.most_queries = math.inf
        """For each row, with the final check."""

    def solved(self, rows: Ints) -> Bools:
        return np.isfinite(self.best.cost[rows])

    def best_or_closest(self, rows: Ints) -> Plans:
        unsolved = np.flatnonzero(~self.solved(rows))
        return self.best.plans.take(rows).with_rows(unsolved, self.closest.plans.take(rows[unsolved]))

    def restart(self, rows: Ints) -> None:
        """Forget what was found for some rows, and let the model's own `predict` decide from now on."""
        self.best.cost[rows], self.exhausted[rows] = np.inf, False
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

    def score(self, state: State, ceilings: Floats | None = None) -> Scores:
        """Score the end states that are legal and cheap enough. The others get NaN.

        Cheap enough is under the row's entry in `ceilings`, by default the cost of its best plan.
        """
        at = np.flatnonzero(state.cost < (self.best.cost if ceilings is None else ceilings)[state.rows] - TIE)
        scores = Scores.unanswered(len(state))
        if len(at):
            at = at[self.world.acceptable(state, at)]
            if self.world.mechanisms and self.most_queries < math.inf:
                at = at[_can_afford(self.world, self.cache, state, at, self.most_queries)]
            scores.put(at, answers := self.goal.guide(state, at))
            self.unscored[state.rows[at[np.isnan(answers.score)]]] = True
        return scores

    def offer(self, state: State, ceilings: Floats | None = None) -> Scores:
        """`score`, and keep the best."""
        scores = self.score(state, ceilings)
        self.keep_best(state, scores)
        return scores

    def keep_best(self, state: State, scores: Scores) -> None:
        accepted = np.flatnonzero(scores.accepted & (state.cost < self.best.cost[state.rows] - TIE))
        self.best.update(state, least(state.rows, state.cost, accepted), scores)
        nearer = np.flatnonzero(
            ~self.solved(state.rows) & (scores.margin > self.closest.margin[state.rows] + TIE)
        )
        self.closest.update(state, least(state.rows, -scores.margin, nearer, state.cost), scores)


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
