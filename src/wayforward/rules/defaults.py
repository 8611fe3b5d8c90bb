"""The rules that fitting guesses, wherever the stated ones leave the question open."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import RuleError, listing, quoted
from wayforward.rules import guesses
from wayforward.rules.actions import flag_of
from wayforward.rules.dummies import Group, find_groups, find_thermometers, may_be_chance
from wayforward.rules.expressions.syntax import LONGEST, parse
from wayforward.rules.ratios import in_backticks
from wayforward.rules.spec import Rules, expressions_in, parse_amount
from wayforward.tables.cells import LevelFinder, level_text, read_number, read_numbers
from wayforward.tables.inference import infer_schema
from wayforward.tables.packing import unpacked
from wayforward.tables.rarity import pooled, with_public, with_rare
from wayforward.tables.schema import Container, Feature, Kind, Level, Schema
from wayforward.tables.table import Table

Edges = Collection[tuple[str, str]]

_MOST_ROWS = 20_000
_MOST_SHOWN = 20


def in_force(stated: Rules, guessed: Rules) -> Rules:
    """Guesses never contradict the stated rules, so the two only add up."""
    keys = {key: getattr(stated, key) for key in stated.model_fields_set}
    for key in guessed.model_fields_set:
        own, more = getattr(stated, key), getattr(guessed, key)
        if isinstance(more, float):
            keys.setdefault(key, more)
        else:
            keys[key] = more | own if isinstance(more, dict) else own + more
    return Rules(**keys)


def with_bare_plans(guessed: Rules) -> Rules:
    """For where `overshoot` and `confidence` are off unless they are stated."""
    return guessed.model_copy(update={"overshoot": 0.0, "confidence": 0.0})


def read_columns(
    frame: pd.DataFrame, stated: Rules, container: Container = "pandas", *, numbers: Collection[str] = ()
) -> tuple[Schema, Rules]:
    """The schema, and the guesses at what a column is that went into it. `numbers` are known to be such."""
    scales, chains = _thermometers(frame, stated)
    groups, sums = _groups(frame, stated, scales)
    given, columns = stated.model_fields_set, {str(name): cells for name, cells in frame.items()}
    declared = _declared(stated)
    numeric = {*numbers, *_limited(stated), *stated.units, *stated.allowed, *_in_expressions(stated)}
    guessed = _rules(
        one_hot=groups,
        thermometer=scales,
        require=[*sums, *chains],
        categorical=[
            name
            for name, cells in columns.items()
            if "categorical" not in given and name not in numeric and name not in declared
            if guesses.holds_codes(name, cells)
        ],
        special={
            name: codes
            for name, cells in columns.items()
            if "special" not in given and name not in declared and name not in stated.derived
            if (codes := [one for one in guesses.sure_codes(name, cells) if not _opens(stated, name, one)])
        },
    )
    schema = infer_schema(frame, in_force(stated, guessed), container)
    return _without_unknowns(schema, stated, guessed), guessed


def guess_changes(
    frame: pd.DataFrame, schema: Schema, stated: Rules, guessed: Rules, edges: Edges = ()
) -> Rules:
    """`guessed`, with what never changes and what only rises, unless the stated rules say what may change."""
    if "immutable" in stated.model_fields_set or stated.actionable is not None:
        return guessed
    changing = {*_limited(stated), *stated.indirect, *stated.allowed, *stated.transitions, *stated.costs}
    written = _positions(schema, (name for formulas in _assignments(stated) for name in formulas))
    free = _positions(schema, changing) | written
    kept_in_step = _positions(schema, [*stated.derived, *stated.indirect, *_in_expressions(guessed)])
    derived = _proportions(frame, schema, kept_in_step | _positions(schema, stated.costs), edges)
    derived = {at: formula for at, formula in derived.items() if at not in written}
    reasons = why_immutable(frame, schema, kept_in_step | derived.keys() | written, edges)
    # A stop at `immutable` is beyond doubt, so a guess must not cut off an effect that the graph states.
    caused = _positions(schema, (effect for _, effect in edges))
    led = {at for at in caused & reasons.keys() if reasons[at] not in guesses.TRAITS_FOR_LIFE} - free
    fixed = reasons.keys() - free - led - derived.keys()
    decided = (
        fixed
        | written
        | _positions(schema, [*stated.increase_only, *stated.derived, *_falling(stated, schema)])
    )
    rising = [at for at, one in enumerate(schema.features) if at not in decided and guesses.why_one_way(one)]
    parts = {"immutable": fixed, "indirect": led, "increase_only": rising}
    named = {key: [rule_name(schema, at) for at in sorted(part)] for key, part in parts.items()}
    formulas = {rule_name(schema, at): formula for at, formula in derived.items()}
    return in_force(guessed, _rules(**named, derived=formulas))


def _encoded(frame: pd.DataFrame, schema: Schema) -> Floats:
    return Table(schema, frame.iloc[:: 1 + len(frame) // _MOST_ROWS]).values


def _proportions(frame: pd.DataFrame, schema: Schema, kept_in_step: set[int], edges: Edges) -> dict[int, str]:
    """Formulas for the numbers that are a whole multiple of another, as a year's income is of a month's."""
    values, linked = _encoded(frame, schema), kept_in_step | _positions(schema, chain(*edges))
    by_shape: dict[bytes, list[tuple[float, int]]] = defaultdict(list)
    for at, feature in enumerate(schema.features):
        size = max(-feature.low, feature.high)
        if feature.kind is Kind.NUMBER and at not in linked and len(np.unique(values[:, at])) > _MOST_SHOWN:
            by_shape[np.nan_to_num(values[:, at] / size).round(9).tobytes()].append((size, at))
    formulas: dict[int, str] = {}
    for (unit, source), *others in map(sorted, by_shape.values()):
        if not guesses.why_immutable(schema.features[source], values[:, source]):
            times = {at: round(size / unit, 9) for size, at in others}
            name = in_backticks(rule_name(schema, source))
            formulas |= {at: f"{by:.0f} * {name}" for at, by in times.items() if by.is_integer()}
    return formulas


def why_immutable(
    frame: pd.DataFrame, schema: Schema, kept_in_step: Collection[int] = (), edges: Edges = ()
) -> dict[int, str]:
    """By position. Twins are frozen, but for those that a rule or an edge keeps in step."""
    values = _encoded(frame, schema)
    usable = {at: one for at, one in enumerate(schema.features) if one.kind is not Kind.OPAQUE}
    reasons = {at: why for at, one in usable.items() if (why := guesses.why_immutable(one, values[:, at]))}
    known = {
        at: np.where(np.isin(values[:, at], one.unseen), np.nan, values[:, at])
        for at, one in usable.items()
        if at not in kept_in_step
    }
    for alike in guesses.twins(known):
        if not any(len(ends := _positions(schema, edge)) > 1 and ends <= set(alike) for edge in edges):
            for at in alike:
                other = next(usable[twin].name for twin in alike if twin != at)
                reasons.setdefault(at, f"it repeats {quoted(other)}")
    return dict(sorted(reasons.items()))


def rule_name(schema: Schema, position: int) -> str:
    """In rules, any of its columns stands for a group of dummies."""
    return str(schema.columns[schema.features[position].columns[0]].name)


def describe(schema: Schema, guessed: Rules) -> str:
    """One line, or nothing where nothing was guessed."""

    def named(columns: Iterable[str]) -> list[str]:
        return [schema.features[schema.positions[name]].name for name in columns]

    frozen = named(guessed.immutable)
    decisions = {
        "immutable": frozen,
        "indirect": named(guessed.indirect),
        "derived": [f"{name} = {formula}" for name, formula in guessed.derived.items()],
        "increase_only": named(guessed.increase_only),
        "one_hot": named(group[0] for group in guessed.one_hot),
        "thermometer": named(group[0] for group in guessed.thermometer),
        "categorical": named(guessed.categorical),
        "special": [f"{name} = {code}" for name, codes in guessed.special.items() for code in codes],
        "require": list(guessed.require),
        "never moved to": [
            f"{feature.name} = {level_text(feature.levels[level])}"
            for feature in schema.features
            if feature.name not in frozen
            for level in _unknowns(feature, zeros_too=True)
            if level in feature.unseen
        ],
    }
    parts = [f"{key}: {_shown(items)}" for key, items in decisions.items() if items]
    return f"Guessed where no rule was stated. {'; '.join(parts)}." if parts else ""


def _shown(items: list[str]) -> str:
    more = len(items) - _MOST_SHOWN
    return ", ".join(items[:_MOST_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _rules(**keys: Any) -> Rules:
    return Rules(**{key: value for key, value in keys.items() if value})


def _positions(schema: Schema, names: Iterable[str]) -> set[int]:
    """A name that is no column is left for binding to refuse."""
    return {schema.positions[name] for name in names if name in schema.positions}


def _limited(rules: Rules) -> set[str]:
    """The columns that a rule takes to have an order, and to change."""
    linked = (name for rule in rules.implies for name, _ in (rule.when, rule.then))
    one_way = (*rules.increase_only, *rules.decrease_only)
    return {*linked, *one_way, *rules.ranges, *rules.max_change, *rules.increments, *rules.derived}


def _in_expressions(rules: Rules) -> set[str]:
    return {str(name) for one in expressions_in(rules) for name in parse(one.text).leaves("column", "old")}


def _assignments(rules: Rules) -> list[Mapping[str, object]]:
    """Each set of formulas that are applied together."""
    return [rules.each_month, *(part for one in rules.actions for part in (one.sets, one.each_month))]


def _declared(rules: Rules) -> set[str]:
    """The columns of which the rules say what they are."""
    return {*rules.categorical, *rules.ordinal, *chain(*rules.one_hot, *rules.thermometer)}


def _opens(rules: Rules, name: str, code: int) -> bool:
    """Whether a rule lets a plan end on this value, or an action or a policy takes it for one."""
    for one in expressions_in(Rules(actions=rules.actions, each_month=rules.each_month, policy=rules.policy)):
        node = parse(one.text)
        if name in (one.sets, *node.leaves("column", "old")) and code in node.leaves("number"):
            return True
    low, high = map(read_number, rules.ranges.get(name, (None, None)))
    return code in rules.allowed.get(name, ()) or (low <= code if code < 0 else code <= high)


def _falling(rules: Rules, schema: Schema) -> Iterator[str]:
    """The columns that a rule asks to be able to fall. A limit that is the same both ways does not."""
    yield from rules.decrease_only
    yield from (name for rule in rules.implies for name, way in (rule.when, rule.then) if way == "down")
    for name, sides in rules.max_change.items():
        down, up = (np.inf if side is None else abs(parse_amount(side)[0]) for side in sides)
        if up == 0 or (0 < down < np.inf and down != up):
            yield name
    for name in rules.transitions.keys() & schema.positions.keys():
        rank = LevelFinder(schema.features[schema.positions[name]].levels)
        if any(rank(end) < rank(start) for start, ends in rules.transitions[name].items() for end in ends):
            yield name


def _thermometers(frame: pd.DataFrame, stated: Rules) -> tuple[list[Group], list[str]]:
    """As `_groups`, for dummies that are one ordinal."""
    if "thermometer" in stated.model_fields_set and not stated.thermometer:
        return [], []
    found = [group for group in find_thermometers(frame) if not _declared(stated).intersection(group)]
    split = [group for group in found if _takes_singly(stated, group, is_ordered=True)]
    chains = [
        f"{in_backticks(low)} >= {in_backticks(high)}" for group in split for low, high in pairwise(group)
    ]
    return [group for group in found if group not in split], chains


def _groups(frame: pd.DataFrame, stated: Rules, thermometers: list[Group]) -> tuple[list[Group], list[str]]:
    """The groups of dummies, and conditions that hold together those which a rule takes one by one."""
    if "one_hot" in stated.model_fields_set and not stated.one_hot:
        return [], []
    declared = {*_declared(stated), *chain(*thermometers)}
    found = [group for group in find_groups(frame) if not declared.intersection(group)]
    split = [group for group in found if _takes_singly(stated, group)]
    sums = [condition for group in split for condition in _sums(frame, group)]
    doubtful = [group for group in found if group not in split and may_be_chance(frame, group)]
    return [group for group in found if group not in split + doubtful], [*sums, *map(_no_more_on, doubtful)]


def _no_more_on(group: Group) -> str:
    """A row may come with two of these on, but no plan brings that about."""
    now, before = (" + ".join(when + in_backticks(name) for name in group) for when in ("", "old."))
    return f"{now} <= max(1, {before})"


def _takes_singly(rules: Rules, group: Group, *, is_ordered: bool = False) -> bool:
    members = set(group)
    flags = [[flag_of(own[name]) for name in members & own.keys()] for own in _assignments(rules)]
    roles = [rules.immutable, rules.indirect, rules.actionable or ()]
    values = [
        value for name in group for value in (*rules.allowed.get(name, ()), *rules.transitions.get(name, ()))
    ]
    return bool(
        members & {*_limited(rules), *rules.units, *rules.special}
        or any(None in own or (own and sum(map(bool, own)) != 1 and not is_ordered) for own in flags)
        or 0 < len(members.intersection(rules.context)) < len(members)
        or sum(bool(members.intersection(role)) for role in roles) > 1
        or set(values) - members - {"none of these"}
        or any(
            len({str(rule[name]) for name in members & rule.keys()}) > 1
            for rule in (rules.costs, rules.names)
        )
    )


def _sums(frame: pd.DataFrame, group: Group) -> list[str]:
    """At most one is on, and where every training row has one on, it stays so."""
    flags = {
        str(name): read_numbers(unpacked(cells))[0] for name, cells in frame.items() if str(name) in group
    }
    varying = [in_backticks(name) for name, on in flags.items() if 0 < np.nanmean(on) < 1]
    total = " + ".join(varying)
    if len(total) > LONGEST - 10:
        raise RuleError(
            f"The columns {listing(group)} are one category, but a rule takes them one by one. Write it for "
            "the whole group, or list them under categorical if they are no group."
        )
    return [f"{total} {'<=' if 0 in np.sum([*flags.values()], axis=0) else '=='} 1"] if varying else []


def _unknowns(feature: Feature, *, zeros_too: bool) -> list[int]:
    has_zeros = zeros_too and feature.one_hot and len(feature.levels) > len(feature.columns)
    return guesses.unknown_levels(feature) + [len(feature.columns)] * has_zeros


def _without_unknowns(schema: Schema, stated: Rules, guessed: Rules) -> Schema:
    """No plan leads to a level that means "unknown", unless a rule lists it.

    One complete group shows that no level was dropped, so a row of zeros in another is a missing value.
    """
    none_dropped = any(one.one_hot and len(one.levels) == len(one.columns) for one in schema.features)
    grouped = _positions(schema, (group[0] for group in guessed.one_hot))
    features = []
    for at, feature in enumerate(schema.features):
        listed = set(map(LevelFinder(feature.levels), _listed(schema, stated, at)[1]))
        closed = set(_unknowns(feature, zeros_too=none_dropped and at in grouped)) - listed
        features.append(feature.model_copy(update={"unseen": tuple(sorted({*feature.unseen, *closed}))}))
    return Schema.model_validate(dict(schema) | {"features": tuple(features)})


def with_rare_levels(schema: Schema, frame: pd.DataFrame, rules: Rules, by_name: Collection[int]) -> Schema:
    """Rare levels are closed to plans and lose their names, but for those that the rules speak of.

    The features `by_name` keep every level's name, since a function of the user's works with them.
    """
    columns, features = list(schema.columns), []
    in_expressions = [
        level for one in expressions_in(rules) for level in parse(one.text).leaves("level", "number")
    ]
    for position, plain in enumerate(schema.features):
        starts, ends = _listed(schema, rules, position)
        feature, index = with_rare(plain, frame, ends), plain.columns[0]
        if position not in by_name:
            feature = pooled(feature, columns[index], [*starts, *in_expressions])
        columns[index] = with_public(columns[index], feature)
        features.append(feature)
    return Schema(columns=tuple(columns), features=tuple(features), container=schema.container)


def _listed(schema: Schema, rules: Rules, position: int) -> tuple[list[Level], list[Level]]:
    """The levels that the rules let a plan leave, and those that they let it reach."""
    tables = [table for name, table in rules.transitions.items() if schema.positions.get(name) == position]
    lists = [levels for name, levels in rules.allowed.items() if schema.positions.get(name) == position]
    lists += [ends for table in tables for ends in table.values()]
    return [start for table in tables for start in table], [level for levels in lists for level in levels]
