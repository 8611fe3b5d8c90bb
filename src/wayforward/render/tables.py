"""What the pipeline found, as the plain tables that a `Result` holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.pipeline.explain import Checked, Outcome
from wayforward.render import numbers
from wayforward.render.notes import held_back, notes_on
from wayforward.render.rule_text import RuleText
from wayforward.render.text import Wording
from wayforward.tables.cells import level_text
from wayforward.tables.frames import container_of, frame_of, in_kind
from wayforward.tables.schema import Kind, Level, Schema
from wayforward.tables.table import Table
from wayforward.world.verifier import Replay
from wayforward.world.world import World

_TEXT = pd.Series([""]).dtype


@dataclass(frozen=True)
class Changes:
    """Some rows, each changed by a plan."""

    rows: Ints
    """Their positions, rising."""
    steps: pd.DataFrame
    """The public columns, and `because`: the rule that required an action, or nothing."""
    ends: pd.DataFrame
    """Each row after its best plan."""

    def steps_of(self, row: int) -> list[Any]:
        start, stop = self.steps["row"].searchsorted([row, row + 1])
        return list(self.steps.iloc[start:stop].itertuples(index=False))

    def ends_like(self, given: Any, schema: Schema) -> Any:
        """`ends`, as the kind of table that the rows were `given` in."""
        if container_of(given) == "pandas":
            return self.ends
        return in_kind(given, self.rows, self.ends, self._changed_columns(schema))

    def _changed_columns(self, schema: Schema) -> set[str]:
        """The columns that any plan changes, by an action or an effect."""
        moved = set(self.steps["feature"].tolist())
        features = [feature for feature in schema.features if feature.name in moved]
        return {str(schema.columns[index].name) for feature in features for index in feature.columns}


@dataclass(frozen=True)
class Tables:
    summary: pd.DataFrame
    found: Changes
    closest: Changes
    notes: dict[int, list[str]]

    @property
    def steps(self) -> pd.DataFrame:
        return self.found.steps


def wording_for(world: World, score_name: str, boundary: float | None, caveat: str) -> Wording:
    features = world.schema.features
    return Wording(
        score_name=score_name,
        boundary=boundary,
        increments={one.name: one.increment for one in features if one.kind is Kind.NUMBER},
        ordinals={
            one.name: list(map(level_text, one.levels)) for one in features if one.kind is Kind.ORDINAL
        },
        derived=[features[position].name for position in world.limits.formulas],
        names=world.limits.names,
        units=world.limits.units,
        caveat=caveat,
    )


def tabulate(outcome: Outcome, wording: Wording, offset: int) -> Tables:
    """`offset` is the position of the chunk's first row in the whole table."""
    search = outcome.search

    def changes(checked: Checked, steps: pd.DataFrame) -> Changes:
        best = checked.only(checked.ranks == 0)
        rows, ends = best.replay.rows, best.ends
        if ends is None:
            ends = search.cache.table.for_user(rows, best.replay.ends)
        return Changes(rows + offset, steps, ends)

    steps = _steps(search.world, search.cache.table, outcome.found, offset, joint=wording.joint)
    closest_steps = (
        _steps(search.world, search.cache.table, outcome.closest, offset, joint=wording.joint)
        if len(outcome.closest.replay.rows)
        else steps.iloc[:0]
    )
    notes = {
        row + offset: notes
        for checked, table in ((outcome.found, search.cache.table), (outcome.closest, None))
        if len(checked.replay.rows)
        for row, notes in notes_on(search.world, checked.replay, table).items()
    }
    return Tables(
        _summary(outcome, wording),
        changes(outcome.found, steps),
        changes(outcome.closest, closest_steps),
        notes,
    )


def join(chunks: list[Tables]) -> Tables:
    if len(chunks) == 1:
        return chunks[0]
    return Tables(
        summary=pd.concat([chunk.summary for chunk in chunks]),
        found=_joined([chunk.found for chunk in chunks]),
        closest=_joined([chunk.closest for chunk in chunks]),
        notes={row: notes for chunk in chunks for row, notes in chunk.notes.items()},
    )


def with_unread(tables: Tables, problems: Sequence[str | None]) -> Tables:
    """With a file's unreadable rows back in their places. `problems` is None for each row of `tables`."""
    reasons = pd.Series(problems, dtype=object)
    places = np.flatnonzero(reasons.isna())
    summary = tables.summary.set_axis(places).reindex(reasons.index)
    summary["status"] = summary["status"].where(reasons.isna(), "invalid_input")
    summary["reason"] = summary["reason"].where(reasons.isna(), reasons)
    found, closest = (
        Changes(places[part.rows], part.steps.assign(row=places[part.steps["row"]]), part.ends)
        for part in (tables.found, tables.closest)
    )
    return Tables(summary, found, closest, {int(places[row]): notes for row, notes in tables.notes.items()})


def _joined(chunks: list[Changes]) -> Changes:
    chunks = [chunk for chunk in chunks if len(chunk.rows)] or chunks[:1]
    steps = pd.concat([chunk.steps for chunk in chunks], ignore_index=True)
    return Changes(
        np.concatenate([chunk.rows for chunk in chunks]), steps, _stacked([chunk.ends for chunk in chunks])
    )


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """pandas would give up a categorical dtype if plans had added a level to it in only some chunks."""
    for position, dtypes in enumerate(zip(*(frame.dtypes for frame in frames), strict=True)):
        if isinstance(dtypes[0], pd.CategoricalDtype) and any(dtype != dtypes[0] for dtype in dtypes):
            lists = sorted((dtype.categories for dtype in dtypes), key=len, reverse=True)
            categories = lists[0].append(lists[1:]).unique()
            for frame in frames:
                frame.isetitem(position, frame.iloc[:, position].array.set_categories(categories))
    return pd.concat(frames)


def _text(strings: Any) -> pd.api.extensions.ExtensionArray:
    """In the default dtype for text, whichever pandas this is, even if there are none."""
    return pd.array(strings, dtype=_TEXT)


@lru_cache(maxsize=64)
def _words(*words: str) -> pd.api.extensions.ExtensionArray:
    """For `take`, since many cells share few words."""
    return _text(list(words))


@lru_cache(maxsize=64, typed=True)
def _level_words(*levels: Level) -> pd.api.extensions.ExtensionArray:
    """The last is missing, for a number."""
    return _text([*map(level_text, levels), None])


def _summary(outcome: Outcome, wording: Wording) -> pd.DataFrame:
    search, found = outcome.search, outcome.found.only(outcome.found.ranks == 0)
    verified = found.replay
    before, n_rows = search.before, len(search.before.score)
    status, reason = np.full(n_rows, "not_found", dtype=object), np.full(n_rows, "", dtype=object)
    status[search.exhausted & ~np.isfinite(search.best.cost)] = "impossible"
    status[before.accepted], reason[before.accepted] = "accepted", "The row already meets the target."
    status[verified.rows], reason[verified.rows] = "found", "The model accepts the row after this plan."
    status[outcome.stuck] = "impossible"
    for row, problem in outcome.problems.items():
        status[row], reason[row] = "invalid_input", problem
    for row in np.flatnonzero(reason == "").tolist():
        held = held_back(search.world, search.cache.table, search.row_bounds, row)
        is_stuck = status[row] == "impossible" and not search.exhausted[row]
        stuck = "No plan exists." if held else "The rules leave no action open, so no plan exists."
        reason[row] = " ".join([stuck if is_stuck else _why_not(outcome, row, status[row], wording), *held])
    cost, after = np.where(before.accepted, 0.0, np.nan), np.where(before.accepted, before.score, np.nan)
    n_actions = np.zeros(n_rows, dtype=np.int64)
    cost[verified.rows], n_actions[verified.rows] = (
        verified.costs.sum(axis=1),
        verified.plans.taken.sum(axis=1),
    )
    after[verified.rows] = found.step_scores[:, -1] if len(verified.rows) else []
    columns = {
        "status": _text(status),
        "reason": _text(reason),
        "cost": cost,
        "n_actions": n_actions,
        "score_before": before.score,
        "score_after": after,
        "queries": search.cache.queries,
    }
    return frame_of(columns, search.cache.table.frame.index.copy())


def _why_not(outcome: Outcome, row: int, status: str, wording: Wording) -> str:
    search = outcome.search
    best = f"{wording.score_name} {wording.reached(search.closest.score[row])}"
    aim = None if wording.aim is None else numbers.stated(wording.aim, grouped=True)
    plan = "plan" if aim is None else f"plan that reaches {wording.score_name} {aim}"
    if status == "impossible":
        return f"No {plan} exists: every legal sequence of actions was tried, and the best reaches {best}."
    if search.unscored[row] and row in search.cache.causes:
        cause = search.cache.causes[row]
        return f"No {plan} was found, but one may exist: on some changed rows the model {cause}"
    if np.isfinite(search.best.cost[row]):
        reached = f"{wording.score_name} {wording.reached(search.best.score[row])}"
        return f"No {plan} was found: the best attempt reached {reached}, but did not pass the final check."
    return f"No {plan} was found within the search budget; the best attempt reached {best}."


def _steps(world: World, table: Table, checked: Checked, offset: int, *, joint: bool) -> pd.DataFrame:
    verified = checked.replay
    path = verified.path[:, [0, -1]] if joint else verified.path
    before, after = path[:, :-1], path[:, 1:]
    changed = np.flatnonzero((before != after) & ~np.isnan(before))
    plan, shown_step, feature = np.unravel_index(changed, before.shape)
    step = shown_step
    if joint and len(plan):
        step = (verified.plans.features[plan] == feature[:, None]).argmax(axis=1)
    is_action = verified.plans.features[plan, step] == feature
    # A joint change lists its largest part first.
    place = (
        -verified.costs[plan, step].round(9) * is_action
        if joint
        else np.argsort(world.effects.order)[feature]
    )
    order = np.lexsort([place, 2 * (plan * before.shape[1] + shown_step) + ~is_action])
    plan, step, shown_step, feature = (part[order] for part in (plan, step, shown_step, feature))
    is_action = is_action[order]
    old, new = before[plan, shown_step, feature], after[plan, shown_step, feature]
    levelled = world.has_levels[feature]
    columns = {
        "row": verified.rows[plan] + offset,
        "plan": checked.ranks[plan],
        "step": shown_step,
        "feature": _words(*(one.name for one in world.schema.features)).take(feature),
        "kind": _words("effect", "action").take(is_action.astype(int)),
        "before": np.where(levelled, np.nan, old),
        "after": np.where(levelled, np.nan, new),
        "before_level": _levels_left(table, verified.rows[plan], feature, old, levelled),
        "after_level": _level_names(world.schema, feature, new, levelled),
        "cost": np.where(is_action, verified.costs[plan, step], 0.0),
        "score": checked.step_scores[plan, -1 if joint and len(plan) else step],
        "because": _text(_because(world, verified, plan, step, is_action)),
    }
    return frame_of(columns, pd.RangeIndex(len(plan)))


def _because(world: World, verified: Replay, plan: Ints, step: Ints, is_action: Bools) -> Any:
    """For each action that `implies` required, the rules that were unmet just before it."""
    because = np.full(len(plan), "", dtype=object)
    at = np.flatnonzero(is_action & verified.implied[plan, step])
    origin, before = verified.path[plan[at], 0], verified.path[plan[at], step[at]]
    for rule in world.limits.implications:
        own = at[(verified.plans.features[plan[at], step[at]] == rule.then) & rule.unmet(origin, before)]
        text = RuleText(world.limits).implication(rule) if len(own) else ""
        because[own] = [f"{earlier}; {text}" if earlier else text for earlier in because[own]]
    return because


def _levels_left(
    table: Table, rows: Ints, features: Ints, codes: Floats, levelled: Bools
) -> pd.api.extensions.ExtensionArray:
    """Someone who leaves a pooled level is shown their own cell."""
    names = _level_names(table.schema, features, codes, levelled)
    for position, feature in enumerate(table.schema.features):
        if feature.pool and (own := (features == position) & (codes == len(feature.levels) - 1)).any():
            own &= table.values[rows, position] == codes
            names[own] = table.labels(position, rows[own])
    return names


def _level_names(
    schema: Schema, features: Ints, codes: Floats, levelled: Bools
) -> pd.api.extensions.ExtensionArray:
    names = _level_words(*chain.from_iterable(feature.levels for feature in schema.features))
    offsets = np.cumsum([0, *(len(feature.levels) for feature in schema.features)])
    slots = np.where(levelled, offsets[features] + np.where(levelled, codes, 0), offsets[-1]).astype(np.int64)
    return names.take(slots)
