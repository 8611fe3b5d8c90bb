"""The last word on a proposal. Nothing is a plan until it has passed here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints, rows_of
from wayforward.models.decoder import Scores
from wayforward.models.failures import Frames
from wayforward.models.target_model import TargetModel
from wayforward.tables.table import Table
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.stops import differing, unless_it_fails, unstopped_ends
from wayforward.world.world import World

# How far a column's own dtype may move a value: float32 rounding, with room to spare.
_STORAGE_ERROR = 1e-6
_FLOAT32_NOISE = 2 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Replay:
    """Plans followed to the letter from their original rows."""

    rows: Ints
    plans: Plans
    path: Floats
    """Shape (plans, steps + 1, features): the row at the start and after each step."""
    costs: Floats
    """Shape (plans, steps)."""
    implied: Bools
    """Which steps are the very action that `implies` asked for at that point."""
    legal: Bools
    """Whether every step was open when it was taken."""
    unstopped: Floats
    """The end states if effects stopped only where they must. Most are the same as `ends`."""

    @property
    def ends(self) -> Floats:
        return self.path[:, -1]

    def take(self, at: Ints) -> "Replay":
        return Replay(
            self.rows[at],
            self.plans.take(at),
            rows_of(self.path, at),
            rows_of(self.costs, at),
            rows_of(self.implied, at),
            self.legal[at],
            rows_of(self.unstopped, at),
        )

    def joined(self, other: "Replay") -> "Replay":
        plans = Plans.stack([self.plans, other.plans])

        def both(name: str, mode: Literal["edge", "constant"]) -> Any:
            parts = [(getattr(one, name), plans.n_steps - one.plans.n_steps) for one in (self, other)]
            widths = [[(0, extra * (axis == 1)) for axis in range(part.ndim)] for part, extra in parts]
            return np.concatenate(
                [np.pad(part, width, mode) for (part, _), width in zip(parts, widths, strict=True)]
            )

        rows, legal = np.append(self.rows, other.rows), np.append(self.legal, other.legal)
        steps = both("path", "edge"), both("costs", "constant"), both("implied", "constant")
        return Replay(rows, plans, *steps, legal, np.concatenate([self.unstopped, other.unstopped]))


def replay(world: World, table: Table, rows: Ints, plans: Plans) -> Replay:
    state = world.start(world.row_bounds(rows_of(table.values, rows)), np.arange(len(rows)))
    path, costs = state.values[:, None].repeat(plans.n_steps + 1, axis=1), np.zeros(plans.levers.shape)
    implied, legal = np.zeros(plans.levers.shape, dtype=bool), np.ones(len(rows), dtype=bool)
    for step in range(plans.n_steps):
        at = (plans.levers[:, step] != NO_ACTION).nonzero()[0]
        features, values = plans.levers[at, step], plans.values[at, step]
        permitted = world.permits(state, at, features, values)
        legal[at[~permitted]] = False
        at, features, values = at[permitted], features[permitted], values[permitted]
        owed_features, owed_values = world.owed(state, at)
        implied[at, step] = (owed_features == features) & (owed_values == values)
        costs[at, step] = world.price(features, state.values[at, features], values)
        world.step(state, at, features, values)
        path[:, step + 1] = state.values
    return Replay(rows, plans, path, costs, implied, legal, unstopped_ends(world, state))


class Questions(Protocol):
    """What a search has asked the model about the rows of a table, and how to ask more."""

    table: Table
    target_model: TargetModel
    queries: Ints

    def recall(self, rows: Ints, values: Floats) -> Scores: ...
    def score(self, rows: Ints, values: Floats) -> Scores: ...
    def label(self, rows: Ints, values: Floats) -> Scores: ...
    def note_silence(self, rows: Ints, scores: Scores, failures: Mapping[int, str]) -> None: ...


@dataclass(frozen=True)
class Verdict:
    keeps_rules: Bools
    accepted: Bools
    score: Floats
    ends: pd.DataFrame
    """The rows that were checked, in the user's own columns and dtypes."""

    @property
    def passed(self) -> Bools:
        return self.keeps_rules & self.accepted


def final_rows(world: World, table: Table, replayed: Replay) -> tuple[Table, Bools]:
    """The end states in the user's own columns and dtypes, read afresh, and which of them keep every rule."""
    final = Table(table.schema, table.for_user(replayed.rows, replayed.ends))
    origin, ends, judged = rows_of(table.values, replayed.rows), replayed.ends, final.values
    keeps_rules = replayed.legal.copy()
    if (judged != ends).any():
        stored = np.isclose(judged, ends, rtol=_STORAGE_ERROR, atol=table.resolution, equal_nan=True)
        keeps_rules &= stored.all(axis=1)
        # The last bit of a fraction in float32 decides no rule, and nor does a cell that was left alone.
        is_noise = (np.abs(judged - ends) <= _FLOAT32_NOISE * np.abs(ends)) & (ends != np.rint(ends))
        judged = np.where(is_noise | (ends == origin), ends, judged)
    keeps_rules &= world.limits.kept(origin, judged)
    keeps_rules[list(final.problems)] = False
    return final, keeps_rules


def verify(world: World, cache: Questions, replayed: Replay) -> Verdict:
    """Check every rule on the row that the user will get, and ask the user's own model about that row.

    Where the model has a `predict` of its own, that gives the verdict, so a score that is known already is
    not asked for again. A plan with a stopped effect must also be a yes without the stop.
    """
    final, keeps_rules = final_rows(world, cache.table, replayed)
    target_model, scores = cache.target_model, Scores.unanswered(len(final))

    def frames(some: Ints) -> Frames:
        return lambda at: final.for_model(some[at], rows_of(final.values, some[at]))

    if target_model.has_own_decision:
        scores = cache.recall(replayed.rows, final.values)
    known, unknown = np.flatnonzero(~np.isnan(scores.score)), np.flatnonzero(np.isnan(scores.score))
    if len(known):
        labels, failures = target_model.label(frames(known), len(known), exactly=True)
        cache.note_silence(replayed.rows[known], labels, failures)
        scores.decide(known, labels)
    if len(unknown):
        fresh, failures = target_model.score(frames(unknown), len(unknown), ask=True)
        cache.note_silence(replayed.rows[unknown], fresh, failures)
        scores.put(unknown, fresh)
        cache.queries[replayed.rows[unknown]] += 1
    if world.mechanisms and len(at := differing(replayed.ends, replayed.unstopped)):
        rows, values = replayed.rows[at], replayed.unstopped[at]
        others = cache.score(rows, values)
        if target_model.has_own_decision:
            others.decide(np.arange(len(at)), cache.label(rows, values))
        scores.put(at, unless_it_fails(scores.take(at), others))
    return Verdict(keeps_rules, scores.accepted, scores.score, final.frame)
