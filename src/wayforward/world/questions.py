"""Asking a model about the ends of plans.

An effect stops at a one-way rule or at the training range, but a stop may never be what makes a plan work.
So where one was stopped, the model is also asked about the row that the plan would reach without that.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, rows_of
from wayforward.models.decoder import Scores
from wayforward.models.target_model import TargetModel
from wayforward.rules.limits import Limits
from wayforward.tables.table import Table
from wayforward.world.state import State
from wayforward.world.world import World

PASS, UNKNOWN, FAIL = 1, 0, -1
Ask = Callable[[Ints, Floats], Scores]
"""From some of a table's rows, and encoded values for each, to the answers."""


class Questions(Protocol):
    """What has been asked of a model about the rows of a table, and how to ask more."""

    table: Table
    target_model: TargetModel
    queries: Ints
    was_read: Bools

    def remember(self, rows: Ints, values: Floats, scores: Scores) -> None: ...
    def recall(self, rows: Ints, values: Floats) -> Scores: ...
    def score(self, rows: Ints, values: Floats) -> Scores: ...
    def score_once(self, rows: Ints, values: Floats, groups: Ints) -> Scores: ...
    def label(self, rows: Ints, values: Floats) -> Scores: ...
    def confirm(self, rows: Ints, values: Floats) -> Scores: ...
    def note_silence(self, rows: Ints, scores: Scores, failures: Mapping[int, str]) -> None: ...


class Memory:
    """Answers by key. A last entry, with the greatest key and no answer, stands for all that are unknown."""

    def __init__(self) -> None:
        self._keys: Keys = np.array([2**64 - 1], dtype=np.uint64)
        self._scores = Scores.unanswered(1)

    def look_up(self, keys: Keys) -> tuple[Scores, Bools]:
        slots, last = self._keys.searchsorted(keys), len(self._keys) - 1
        slots[self._keys[slots] != keys] = last
        return self._scores.take(slots), slots < last

    def add(self, keys: Keys, scores: Scores) -> None:
        """`keys` are sorted."""
        new = self._keys.searchsorted(keys) + np.arange(len(keys))
        is_old = np.ones(len(self._keys) + len(keys), dtype=bool)
        is_old[new] = False
        old = is_old.nonzero()[0]

        def merged(kept: Any, added: Any) -> Any:
            both = np.empty(len(is_old), dtype=kept.dtype)
            both[old], both[new] = kept, added
            return both

        self._keys = merged(self._keys, keys)
        self._scores = Scores(
            merged(self._scores.score, scores.score),
            merged(self._scores.margin, scores.margin),
            merged(self._scores.accepted, scores.accepted),
        )


def under_policy(limits: Limits, scores: Scores, origin: Floats, values: Floats) -> Scores:
    """The model's answers, turned into the lender's. A margin then says how far there is to go on both."""
    if not limits.policy:
        return scores
    short = limits.short_of_policy(origin, values)
    margin = np.where(short > 0, np.minimum(scores.margin, 0) - short, scores.margin)
    return replace(scores, margin=margin, accepted=scores.accepted & (short == 0))


def either_way(world: World, ask: Ask, state: State, at: Ints) -> Scores:
    """The worse of the answers with the stops and without, in one call, and under the policy."""

    def answer(rows: Ints, values: Floats) -> Scores:
        origin = rows_of(state.row_bounds.origin, rows if world.limits.policy else rows[:0])
        return under_policy(world.limits, ask(rows, values), origin, values)

    rows, values = state.rows[at], rows_of(state.values, at)
    if not len(own := state.stopped[at].nonzero()[0]):
        return answer(rows, values)
    others = world.unstopped(state.take(at[own]))
    both = answer(np.append(rows, rows[own]), np.vstack([values, others]))
    scores = both.take(np.arange(len(at)))
    scores.put(own, _worse(both.take(own), both.take(np.arange(len(at), len(at) + len(own)))))
    return scores


def outcomes(scores: Scores) -> Ints:
    return np.where(scores.accepted, PASS, np.where(np.isnan(scores.score), UNKNOWN, FAIL))


def _worse(first: Scores, second: Scores) -> Scores:
    """A no settles it. Short of that, so does a failure to answer."""
    ranks = outcomes(first), outcomes(second)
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
