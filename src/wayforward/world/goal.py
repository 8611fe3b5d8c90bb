"""What counts as a yes, for a row as it stands, for a plan under way, and at the final check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.models.decoder import Scores, against
from wayforward.models.failures import Frames
from wayforward.tables.table import Table
from wayforward.world.confidence import Confidence
from wayforward.world.overshoot import Overshoot
from wayforward.world.questions import (
    FAIL,
    PASS,
    Questions,
    differing,
    either_way,
    outcomes,
    under_policy,
    unless_it_fails,
)
from wayforward.world.state import State
from wayforward.world.verifier import Replay, final_rows
from wayforward.world.world import World


@dataclass(frozen=True)
class Verdict:
    outcomes: dict[str, Ints]
    """For each of the goal's conditions and each plan: `PASS`, `FAIL` or `UNKNOWN`."""
    score: Floats
    ends: pd.DataFrame
    """The rows that were checked, in the user's own columns and dtypes."""

    @property
    def passed(self) -> Bools:
        return np.asarray(np.min(list(self.outcomes.values()), axis=0) == PASS)


@dataclass(frozen=True)
class Goal:
    world: World
    cache: Questions
    """Of a model whose cutoff already includes the margin. The target is its yes and the rules' policy."""
    confidence: Confidence | None = None
    overshoot: Overshoot | None = None
    """It is dear to check, so `guide` leaves it to `withstands`. It refuses no plan at the final check."""

    @property
    def conditions(self) -> tuple[str, ...]:
        return ("rules", "target", *["confidence"] * (self.confidence is not None))

    @property
    def is_bare(self) -> bool:
        return self.confidence is None and self.overshoot is None

    def today(self) -> tuple[Scores, dict[int, str]]:
        """The answer for each row as it stands, and why any cannot be read or scored."""
        cache, table = self.cache, self.cache.table
        problems = cache.target_model.without_cutoff(table) | table.problems
        rows = np.delete(np.arange(len(table)), list(problems)) if problems else np.arange(len(table))
        scores, failures = cache.target_model.score(_frames(table, rows), len(rows), ask=True)
        cache.queries[rows] += 1
        cache.remember(rows, rows_of(table.values, rows), scores)
        if silent := np.flatnonzero(np.isnan(scores.score)).tolist():
            cache.target_model.check_is_up()
        for at, cause in zip(silent, scores.reasons(silent, failures), strict=True):
            cells = ", ".join(table.odd_cells(int(rows[at]))[:5])
            problems[int(rows[at])] = f"{cells}, and the model {cause}" if cells else f"The model {cause}"
        before = Scores.unanswered(len(table))
        before.put(rows, scores)
        # The margin is asked of plans, not of whoever has a yes already.
        if (plain := cache.target_model.without_margin) is not cache.target_model:
            before.accepted[:] = against(
                before.score, before.score, plain.ends(table.schema, table.values)
            ).accepted
        return under_policy(self.world.limits, before, table.values, table.values), problems

    def guide(self, state: State, at: Ints, settled: Bools | bool = False) -> Scores:
        """A cheap answer for some plans under way, whose margin a search can climb.

        Where `settled`, a no is all that matters, so a plan that the model rejects is not polled.
        """
        scores = either_way(self.world, self.cache.score, state, at)
        return scores if self.confidence is None else self.confidence.lowered(scores, state, at, settled)

    def decide(self, state: State, at: Ints) -> Scores:
        """With the word of the model's own `predict`, on plans that `guide` has scored."""
        labels = either_way(self.world, self.cache.label, state, at)
        return labels if self.confidence is None else self.confidence.lowered(labels, state, at, True)

    def withstands(self, state: State, at: Ints) -> Bools:
        """Which plans that `guide` accepts are still a yes if the person does more than asked."""
        return (
            np.ones(len(at), dtype=bool) if self.overshoot is None else self.overshoot.holds(state.take(at))
        )

    def verdict(self, replayed: Replay) -> Verdict:
        """Check every rule on the row that the user will get, and ask the user's own model about that row.

        Where the model has a `predict` of its own, that decides, so a known score is not asked for again.
        """
        cache, target_model = self.cache, self.cache.target_model
        final, keeps_rules = final_rows(self.world, cache.table, replayed)
        scores = Scores.unanswered(len(final))
        if target_model.has_own_decision:
            scores = cache.recall(replayed.rows, final.values)
        cache.queries[replayed.rows[np.isnan(scores.score)]] += 1
        is_known = ~np.isnan(scores.score) & ~cache.was_read[replayed.rows]
        known, unknown = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        if len(known):
            labels, failures = target_model.label(_frames(final, known), len(known), exactly=True)
            cache.note_silence(replayed.rows[known], labels, failures)
            scores.decide(known, labels)
        if len(unknown):
            fresh, failures = target_model.score(_frames(final, unknown), len(unknown), ask=True)
            cache.note_silence(replayed.rows[unknown], fresh, failures)
            scores.put(unknown, fresh)
        origin = replayed.path[:, 0]
        scores = under_policy(self.world.limits, scores, origin, replayed.ends)
        if self.world.mechanisms and len(at := differing(replayed.ends, replayed.unstopped)):
            values = replayed.unstopped[at]
            others = cache.confirm(replayed.rows[at], values)
            scores.put(
                at,
                unless_it_fails(scores.take(at), under_policy(self.world.limits, others, origin[at], values)),
            )
        found = [np.where(keeps_rules, PASS, FAIL), outcomes(scores)]
        if self.confidence is not None:
            state = self.world.follow(self.confidence.row_bounds, replayed.rows, replayed.plans)
            found.append(outcomes(self.confidence.lowered(scores, state, np.arange(len(state)), True)))
        return Verdict(dict(zip(self.conditions, found, strict=True)), scores.score, final.frame)


def _frames(table: Table, rows: Ints) -> Frames:
    return lambda at: table.for_model(rows[at], rows_of(table.values, rows[at]))
