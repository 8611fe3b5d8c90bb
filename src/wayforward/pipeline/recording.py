"""What the pipeline found, as the record that a `Result` holds."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.pipeline.explain import Checked, Outcome
from wayforward.pipeline.fit import Fitted
from wayforward.pipeline.holding import chances, judges_effects
from wayforward.pipeline.notes import notes_on, what_a_yes_needs
from wayforward.pipeline.reasons import reasons_for
from wayforward.pipeline.request import Request
from wayforward.pipeline.sayings import sayings, units_with_money
from wayforward.pipeline.statuses import summarise
from wayforward.records.messages import Message, message
from wayforward.records.record import TEXT, Changes, Provenance, Record, Wording
from wayforward.rules.limits import Implication
from wayforward.tables.cells import level_text
from wayforward.tables.frames import container_of, frame_of, in_kind
from wayforward.tables.noise import denoised, noise_of_sum
from wayforward.tables.schema import Kind, Level, Schema
from wayforward.tables.table import Table
from wayforward.world.verifier import Replay
from wayforward.world.world import World


def wording_for(fitted: Fitted, world: World, request: Request | None = None) -> Wording:
    request = request or Request()
    features, target_model = world.schema.features, fitted.target_model
    return Wording(
        score_name=target_model.decoder.score_name,
        boundary=target_model.boundary,
        aim=target_model.beyond(request.margin).boundary if request.margin else None,
        increments={one.name: one.increment for one in features if one.kind is Kind.NUMBER},
        ordinals={
            one.name: list(map(level_text, one.levels)) for one in features if one.kind is Kind.ORDINAL
        },
        derived=[features[position].name for position in world.limits.formulas],
        names=world.limits.names,
        units=units_with_money(world.limits),
        has_graph=fitted.causal_model is not None and bool(fitted.causal_model.edges),
        joint=fitted.method.joint,
        judges_effects=judges_effects(world, request),
        n_judges=len(request.rivals.split(world.limits.confidence)[1]),
        ceiling=ends[1] if None not in (ends := target_model.decoder.ends()) else None,
        has_rivals=bool(request.rivals.models),
        grids={
            one.name: None if at in world.limits.listed else one.increment
            for at, one in enumerate(features)
            if one.kind is Kind.NUMBER and (one.increment > one.precision or at in world.limits.listed)
        },
        actions=sayings(world.limits),
        has_time=any(action.takes_time for action in world.limits.actions),
        phrasing=world.limits.phrasing,
    )


def record_chunk(
    outcome: Outcome,
    request: Request,
    offset: int,
    wording: Wording,
    origin: Callable[[], Provenance],
    blockers: Mapping[int, Message],
) -> Record:
    """`offset` is the position of the chunk's first row in the whole table."""
    search = outcome.search

    def changes(checked: Checked, steps: pd.DataFrame) -> Changes:
        best = checked.only(checked.ranks == 0)
        rows, ends = best.replay.rows, best.ends
        if ends is None:
            ends = search.cache.table.for_user(rows, best.replay.ends)
        return Changes(rows + offset, steps, ends)

    def steps_of(checked: Checked, chance: Floats) -> pd.DataFrame:
        return _steps(search.world, search.cache.table, checked, offset, chance, joint=wording.joint)

    attempts, chance = outcome.closest, chances(search, outcome.found.replay, request)
    steps, closest_chance = steps_of(outcome.found, chance), np.full(len(attempts.accepted), np.nan)
    closest_steps = steps.iloc[:0]
    if len(attempts.accepted):
        closest_chance[attempts.accepted] = chances(search, attempts.only(attempts.accepted).replay, request)
        closest_steps = steps_of(attempts, closest_chance)
    notes = {
        row + offset: notes
        for checked, table in ((outcome.found, search.cache.table), (outcome.closest, None))
        if len(checked.replay.rows)
        for row, notes in notes_on(search.world, checked.replay, table).items()
    }
    best = outcome.found.only(outcome.found.ranks == 0).replay
    for row, needs in what_a_yes_needs(search, best.rows, best.ends).items():
        notes[row + offset] = [*needs, *notes.get(row + offset, ())]
    summary, reasons = summarise(outcome, chance, closest_chance)
    reasons = {
        row + offset: [*own, blockers[row]] if row in blockers else own for row, own in reasons.items()
    }
    found, closest = changes(outcome.found, steps), changes(outcome.closest, closest_steps)
    if request.n_plans > 1:
        found = replace(
            found, every_end=search.cache.table.for_user(outcome.found.replay.rows, outcome.found.replay.ends)
        )
    return Record(
        summary, found, closest, reasons, notes, wording, origin, reasons_for(search, request, offset)
    )


def join(chunks: list[Record], given: Any, schema: Schema) -> Record:
    """The chunks as one, with the changed rows in the kind of table that was `given`."""
    whole = chunks[0]
    if len(chunks) > 1:
        whole = replace(
            whole,
            summary=pd.concat([chunk.summary for chunk in chunks]),
            found=_joined([chunk.found for chunk in chunks]),
            closest=_joined([chunk.closest for chunk in chunks]),
            reasons={row: own for chunk in chunks for row, own in chunk.reasons.items()},
            notes={row: own for chunk in chunks for row, own in chunk.notes.items()},
            shortfalls=pd.concat([chunk.shortfalls for chunk in chunks], ignore_index=True),
        )
    if container_of(given) == "pandas":
        return whole
    return replace(
        whole, found=_like(given, whole.found, schema), closest=_like(given, whole.closest, schema)
    )


def _like(given: Any, changes: Changes, schema: Schema) -> Changes:
    moved = set(changes.steps["feature"].tolist())
    features = [feature for feature in schema.features if feature.name in moved]
    columns = {str(schema.columns[index].name) for feature in features for index in feature.columns}
    return replace(changes, ends=in_kind(given, changes.rows, changes.ends, columns))


def _joined(chunks: list[Changes]) -> Changes:
    chunks = [chunk for chunk in chunks if len(chunk.rows)] or chunks[:1]
    steps = pd.concat([chunk.steps for chunk in chunks], ignore_index=True)
    rows, every = (
        np.concatenate([chunk.rows for chunk in chunks]),
        [one.every_end for one in chunks if one.every_end is not None],
    )
    return Changes(
        rows, steps, _stacked([chunk.ends for chunk in chunks]), _stacked(every) if every else None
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


@lru_cache(maxsize=64)
def _words(*words: str | None) -> pd.api.extensions.ExtensionArray:
    """For `take`, since many cells share few words."""
    return pd.array(list(words), dtype=TEXT)


@lru_cache(maxsize=64, typed=True)
def _level_words(*levels: Level) -> pd.api.extensions.ExtensionArray:
    """The last is missing, for a number."""
    return pd.array([*map(level_text, levels), None], dtype=TEXT)


def _steps(
    world: World,
    table: Table,
    checked: Checked,
    offset: int,
    chance: Floats,
    *,
    joint: bool,
) -> pd.DataFrame:
    verified = checked.replay
    plan, step, shown_step, lever, is_action, old, new = _lines(world, verified, joint=joint)
    is_named = lever >= world.n_features
    feature, levelled = lever * ~is_named, world.has_levels[lever]
    amount, money, months = np.where(is_action & world.has_actions, verified.quotes[plan, step].T, np.nan)
    starts = verified.quotes[..., 2].cumsum(axis=1) - verified.quotes[..., 2]
    until = np.where(is_action, checked.ranges.until[plan, step], np.nan)
    if is_named.any():
        sizes = np.array([action.stated.step for action in world.limits.actions])[
            lever[is_named] - world.n_features
        ]
        further = (until - verified.plans.values[plan, step])[is_named] * sizes
        until[is_named] = denoised(amount[is_named] + further, noise_of_sum(amount[is_named], further))
    names = _words(*world.names, None)
    columns = {
        "row": verified.rows[plan] + offset,
        "plan": checked.ranks[plan],
        "step": shown_step,
        "feature": names.take(np.where(is_named, -1, lever)),
        "kind": _words("effect", "action").take(is_action.astype(int)),
        "before": np.where(levelled, np.nan, old),
        "after": np.where(levelled, np.nan, new),
        "before_level": _levels_left(table, verified.rows[plan], feature, old, levelled),
        "after_level": _level_names(world.schema, feature, new, levelled),
        "cost": np.where(is_action, verified.costs[plan, step], 0.0),
        "score": checked.step_scores[plan, -1 if joint and len(plan) else step],
        "action": names.take(np.where(is_named, lever, -1)),
        "amount": amount,
        "month": starts[plan, step] if world.has_actions else np.full(len(plan), np.nan),
        "safe_until": until,
        "because": _because(world, verified, plan, step, is_action),
        "chance": chance[plan],
        "is_narrowed": is_action & checked.ranges.narrowed[plan, step],
        "is_sampled": is_action & checked.ranges.sampled[plan, step],
        "money": money,
        "months": months,
    }
    return frame_of(columns, pd.RangeIndex(len(plan)))


def _lines(
    world: World, verified: Replay, *, joint: bool
) -> tuple[Ints, Ints, Ints, Ints, Bools, Floats, Floats]:
    """A line for each changed cell and each named action, in order.

    Returns its plan, its step as taken and as shown, its lever, whether it is an action, and its two values.
    """
    path, levers = verified.path[:, [0, -1]] if joint else verified.path, verified.plans.levers
    before, after = path[:, :-1], path[:, 1:]
    cells = plan, shown_step, lever = np.nonzero((before != after) & ~np.isnan(before))
    old, new, step = before[cells], after[cells], shown_step
    if joint and len(plan):
        step = (levers[plan] == lever[:, None]).argmax(axis=1)
    # A joint change lists its largest part first. A named action lists what it sets before what follows.
    place = (
        -verified.costs[plan, step].round(9) * (levers[plan, step] == lever)
        if joint
        else np.argsort(world.effects.order)[lever]
    )
    if world.has_actions:
        place = place + world.n_features * ~world.writes[levers[plan, step], lever]
    at, turn = np.nonzero(levers >= world.n_features)
    plan, step, shown_step, lever = (
        np.append(*pair) for pair in ((plan, at), (step, turn), (shown_step, turn), (lever, levers[at, turn]))
    )
    place, old, new = (np.append(part, np.full(len(at), np.nan)) for part in (place, old, new))
    is_action = levers[plan, step] == lever
    order = np.lexsort([place, 2 * (plan * before.shape[1] + shown_step) + ~is_action])
    return plan[order], step[order], shown_step[order], lever[order], is_action[order], old[order], new[order]


def _because(world: World, verified: Replay, plan: Ints, step: Ints, is_action: Bools) -> Any:
    """For each action that `implies` required, the rules that were unmet just before it."""
    because = np.full(len(plan), None)
    at = np.flatnonzero(is_action & verified.implied[plan, step])
    origin, before = verified.path[plan[at], 0], verified.path[plan[at], step[at]]
    for rule in world.limits.implications:
        own = at[(verified.plans.levers[plan[at], step[at]] == rule.then) & rule.unmet(origin, before)]
        for position in own.tolist():
            because[position] = [*(because[position] or ()), _implied(rule, world.schema)]
    return because


def _implied(rule: Implication, schema: Schema) -> Message:
    return message(
        "implied",
        when=schema.features[rule.when].name,
        when_rises=rule.when_sign > 0,
        feature=schema.features[rule.then].name,
        rises=rule.then_sign > 0,
        per_unit=rule.per_unit,
    )


def _levels_left(
    table: Table, rows: Ints, features: Ints, codes: Floats, levelled: Bools
) -> pd.api.extensions.ExtensionArray:
    """Someone who leaves a pooled level is shown their own cell."""
    names = _level_names(table.schema, features, codes, levelled)
    for position, feature in enumerate(table.schema.features):
        if feature.pool and (own := (features == position) & (codes == len(feature.levels) - 1)).any():
            own &= levelled & (table.values[rows, position] == codes)
            names[own] = table.labels(position, rows[own])
    return names


def _level_names(
    schema: Schema, features: Ints, codes: Floats, levelled: Bools
) -> pd.api.extensions.ExtensionArray:
    names = _level_words(*chain.from_iterable(feature.levels for feature in schema.features))
    offsets = np.cumsum([0, *(len(feature.levels) for feature in schema.features)])
    slots = np.where(levelled, offsets[features] + np.where(levelled, codes, 0), offsets[-1]).astype(np.int64)
    return names.take(slots)
