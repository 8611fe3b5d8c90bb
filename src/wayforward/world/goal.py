"""What counts as a yes, for a row as it stands, for a plan under way, and at the final check.

An effect stops at a one-way rule or at the training range, but a stop may never be what makes a plan work.
So where one was stopped, the model is also asked about the row that the plan would reach without that.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.models.decoder import Scores
from wayforward.models.failures import Frames
from wayforward.models.target_model import TargetModel
from wayforward.tables.table import Table
from wayforward.world.state import State
from wayforward.world.verifier import Replay, final_rows
from wayforward.world.world import World

PASS, UNKNOWN, FAIL = 1, 0, -1


class Questions(Protocol):
    """What has been asked of the model about the rows of a table, and how to ask more."""

    table: Table
    target_model: TargetModel
    queries: Ints

    def remember(self, rows: Ints, values: Floats, scores: Scores) -> None: ...
    def recall(self, rows: Ints, values: Floats) -> Scores: ...
    def score(self, rows: Ints, values: Floats) -> Scores: ...
    def label(self, rows: Ints, values: Floats) -> Scores: ...
    def note_silence(self, rows: Ints, scores: Scores, failures: Mapping[int, str]) -> None: ...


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
    """Of a model whose cutoff already includes the margin."""
    unmargined: TargetModel | None = None
    """With a margin: the model without. The margin is asked of plans, not of whoever has a yes already."""
    conditions: ClassVar[tuple[str, ...]] = ("rules", "target")

    def today(self) -> tuple[Scores, dict[int, str]]:
        """The answer for each row as it stands, and why any cannot be read or scored."""
        cache, table = self.cache, self.cache.table
        problems = dict(table.problems)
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
        if self.unmargined is not None:
            before.accepted[:] = self.unmargined.meets_cutoff(before.score)
        return before, problems

    def guide(self, state: State, at: Ints) -> Scores:
        """A cheap answer for some plans under way, whose margin a search can climb."""
        return self._either_way(self.cache.score, state, at)

    def decide(self, state: State, at: Ints) -> Scores:
        """What the model's own `predict` says of plans that `guide` has scored."""
        return self._either_way(self.cache.label, state, at)

    def _either_way(self, ask: Callable[[Ints, Floats], Scores], state: State, at: Ints) -> Scores:
        """The worse of the model's answers with the stops and without, in one call."""
        rows, values = state.rows[at], rows_of(state.values, at)
        if not len(own := state.stopped[at].nonzero()[0]):
            return ask(rows, values)
        others = self.world.unstopped(state.take(at[own]))
        both = ask(np.append(rows, rows[own]), np.vstack([values, others]))
        scores = both.take(np.arange(len(at)))
        scores.put(own, _worse(both.take(own), both.take(np.arange(len(at), len(at) + len(own)))))
        return scores

    def verdict(self, replayed: Replay) -> Verdict:
        """Check every rule on the row that the user will get, and ask the user's own model about that row.

        Where the model has a `predict` of its own, that decides, so a known score is not asked for again.
        """
        cache, target_model = self.cache, self.cache.target_model
        final, keeps_rules = final_rows(self.world, cache.table, replayed)
        scores = Scores.unanswered(len(final))
        if target_model.has_own_decision:
            scores = cache.recall(replayed.rows, final.values)
        known, unknown = np.flatnonzero(~np.isnan(scores.score)), np.flatnonzero(np.isnan(scores.score))
        if len(known):
            labels, failures = target_model.label(_frames(final, known), len(known), exactly=True)
            cache.note_silence(replayed.rows[known], labels, failures)
            scores.decide(known, labels)
        if len(unknown):
            fresh, failures = target_model.score(_frames(final, unknown), len(unknown), ask=True)
            cache.note_silence(replayed.rows[unknown], fresh, failures)
            scores.put(unknown, fresh)
            cache.queries[replayed.rows[unknown]] += 1
        if self.world.mechanisms and len(at := differing(replayed.ends, replayed.unstopped)):
            rows, values = replayed.rows[at], replayed.unstopped[at]
            others = cache.score(rows, values)
            if target_model.has_own_decision:
                others.decide(np.arange(len(at)), cache.label(rows, values))
            scores.put(at, unless_it_fails(scores.take(at), others))
        outcomes = np.where(keeps_rules, PASS, FAIL), _outcomes(scores)
        return Verdict(dict(zip(self.conditions, outcomes, strict=True)), scores.score, final.frame)


def _frames(table: Table, rows: Ints) -> Frames:
    return lambda at: table.for_model(rows[at], rows_of(table.values, rows[at]))


def _outcomes(scores: Scores) -> Ints:
    return np.where(scores.accepted, PASS, np.where(np.isnan(scores.score), UNKNOWN, FAIL))


def _worse(first: Scores, second: Scores) -> Scores:
    """A no settles it. Short of that, so does a failure to answer."""
    ranks = _outcomes(first), _outcomes(second)
    at = np.flatnonzero((ranks[1] < ranks[0]) | ((ranks[1] == ranks[0]) & (second.margin < first.margin)))
    worse = first.take(np.arange(len(first.score)))
    worse.put(at, second.take(at))
    return worse


def unless_it_fails(shown: Scores, unstopped: Scores) -> Scores:
    """The answers to report: those for the rows that are shown, except where a stop made the difference."""
    scores, fails = _worse(shown, unstopped), ~unstopped.accepted
    scores.put(~fails, shown.take(~fails))
    return scores


def differing(ends: Floats, unstopped: Floats) -> Ints:
    return np.flatnonzero((np.abs(unstopped - ends) > 0).any(axis=1))
