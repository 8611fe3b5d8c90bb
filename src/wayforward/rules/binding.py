"""Attaching rules to a schema: every name and value is checked, and turned into `Limits`."""

from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import TypeVar

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.errors import RuleError, quoted, suggestion
from wayforward.rules.expressions.compiling import compile_condition, compile_number, is_yes_or_no
from wayforward.rules.expressions.evaluation import Term
from wayforward.rules.expressions.syntax import explaining
from wayforward.rules.formulas import Condition, Formula
from wayforward.rules.limits import Implication, Limits
from wayforward.rules.spec import Implies, Rules, parse_amount
from wayforward.tables.cells import LevelFinder, is_narrow_float, level_text, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import as_meant
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Feature, Kind, Level, Schema

T = TypeVar("T")

_ORDERED = (Kind.NUMBER, Kind.ORDINAL)
_LEVELLED = (Kind.ORDINAL, Kind.CATEGORY)
_READABLE = (Kind.NUMBER, *_LEVELLED)
_SIGNS = {"up": 1, "down": -1}
_KIND_NAMES = {
    Kind.NUMBER: "a number; list it under categorical or ordinal if it is really a label",
    Kind.ORDINAL: "an ordinal",
    Kind.CATEGORY: "a category with no order; give it one under ordinal",
    Kind.OPAQUE: "free text, a date or an identifier, which no plan changes",
}


def locate(schema: Schema, key: str, name: str, kinds: Iterable[Kind] = Kind) -> int:
    """The position of the feature that a rule names."""
    if name not in schema.positions:
        hint = suggestion(name, schema.positions)
        raise RuleError(f"The rule {key} names {quoted(name)}, which is no column. {hint}")
    position = schema.positions[name]
    if (kind := schema.features[position].kind) not in kinds:
        raise RuleError(f"The rule {key} does not apply to {quoted(name)}, which is {_KIND_NAMES[kind]}.")
    return position


def encode_value(feature: Feature, key: str, value: Level) -> float:
    """A number or a level from a rule, as the encoded table has it."""
    if feature.kind is Kind.NUMBER:
        if isinstance(value, str):
            raise RuleError(f"The rule {key} for {quoted(feature.name)} has {quoted(value)}, not a number.")
        return as_meant(value)
    if feature.pool is not None and feature.pool.has(level_text(value)):
        return len(feature.levels) - 1.0
    return float(_named_level(feature, key, value))


def _named_level(feature: Feature, key: str, value: Level) -> int:
    if (position := LevelFinder(feature.levels)(value)) < 0:
        raise RuleError(
            f"The rule {key} for {quoted(feature.name)} has {quoted(value)}, which is not one of its levels. "
            + level_hint(feature, value)
        )
    return position


def _flags(schema: Schema, key: str, names: Iterable[str], kinds: Iterable[Kind] = Kind) -> Bools:
    flags = np.zeros(len(schema.features), dtype=bool)
    flags[[locate(schema, key, name, kinds) for name in names]] = True
    return flags


def _entries(
    schema: Schema, key: str, rule: Mapping[str, T], kinds: Iterable[Kind]
) -> Iterator[tuple[int, Feature, T]]:
    for name, value in rule.items():
        position = locate(schema, key, name, kinds)
        yield position, schema.features[position], value


def bind(rules: Rules, schema: Schema, *, base: Limits | None = None) -> Limits:
    """Check the rules against the schema. What they leave unsaid comes from `base`, or else the defaults."""
    _refuse_split_groups(rules, schema)
    opaque = np.array([feature.kind is Kind.OPAQUE for feature in schema.features])
    frozen = _flags(schema, "immutable", rules.immutable) | opaque
    formulas = _formulas(rules, schema)
    settable = ~frozen & ~_flags(schema, "indirect", [*rules.indirect, *rules.derived])
    if rules.actionable is not None:
        settable &= _flags(schema, "actionable", rules.actionable, _READABLE)
    listed = _listed(rules, schema)
    low, high = _ranges(rules, schema, listed, base)
    most_change, most_share = _changes(rules, schema)
    weights = np.ones(len(schema.features)) if base is None else base.weights.copy()
    for position, _, weight in _entries(schema, "costs", rules.costs, _READABLE):
        weights[position] = weight
    priced = np.array([one.has_natural_cost for one in schema.features]) if base is None else base.priced
    return Limits(
        schema=schema,
        settable=settable,
        priced=priced | _flags(schema, "costs", rules.costs),
        may_rise=~frozen & ~_flags(schema, "decrease_only", rules.decrease_only, _ORDERED),
        may_fall=~frozen & ~_flags(schema, "increase_only", rules.increase_only, _ORDERED),
        low=low,
        high=high,
        most_change=most_change,
        most_share=most_share,
        moves=_moves(rules, schema),
        listed=listed,
        implications=tuple(_implication(rule, schema) for rule in rules.implies),
        formulas=formulas,
        conditions=tuple(part for text in rules.require for part in _conditions(text, schema)),
        weights=weights,
        max_actions=rules.max_actions,
        band=rules.band,
        min_probability=rules.min_probability,
        names=(base.names if base else {}) | _phrases(schema, "names", rules.names, Kind),
        units=(base.units if base else {}) | _phrases(schema, "units", rules.units, [Kind.NUMBER]),
    )


def _phrases(schema: Schema, key: str, rule: Mapping[str, str], kinds: Iterable[Kind]) -> dict[str, str]:
    return {feature.name: phrase for _, feature, phrase in _entries(schema, key, rule, kinds)}


def _refuse_split_groups(rules: Rules, schema: Schema) -> None:
    """Two dummy columns have different names but are one feature, so it takes a schema to see this."""
    roles = {"immutable": rules.immutable, "indirect": rules.indirect, "actionable": rules.actionable or ()}
    flags = {key: _flags(schema, key, names) for key, names in roles.items()}
    for first, second in combinations(flags, 2):
        if (both := flags[first] & flags[second]).any():
            raise RuleError(
                f"The rules contradict each other: {quoted(schema.features[both.argmax()].name)} is both "
                f"{first} and {second}. Its dummy columns are one feature."
            )


def _ranges(
    rules: Rules, schema: Schema, listed: dict[int, Floats], base: Limits | None
) -> tuple[Floats, Floats]:
    if base is None:
        low = np.array([feature.low for feature in schema.features])
        high = np.array([feature.high for feature in schema.features])
        for position, values in listed.items():
            low[position], high[position] = min(low[position], values[0]), max(high[position], values[-1])
        for name in rules.derived:  # A formula goes where its inputs take it.
            position = schema.positions[name]
            if schema.features[position].kind is Kind.NUMBER:
                low[position], high[position] = -np.inf, np.inf
    else:
        low, high = base.low.copy(), base.high.copy()
    for position, feature, (start, end) in _entries(schema, "ranges", rules.ranges, _ORDERED):
        if start is not None:
            low[position] = encode_value(feature, "ranges", start)
        if end is not None:
            high[position] = encode_value(feature, "ranges", end)
        if low[position] > high[position]:
            raise RuleError(
                f"The range ({quoted(start)}, {quoted(end)}) for {quoted(feature.name)} holds no value: "
                "the lower end comes first, and an open end means the end of the training range."
            )
        if (
            position in listed
            and not ((listed[position] >= low[position]) & (listed[position] <= high[position])).any()
        ):
            raise RuleError(
                f"The rules contradict each other: no allowed {quoted(feature.name)} is in its range."
            )
    return low, high


def _formula(schema: Schema, position: int, term: Term, text: str) -> Formula:
    columns = [schema.columns[schema.features[at].columns[0]] for at in (position, *term.reads())]
    holders, packing = [numpy_dtype(training_dtype(column)) for column in columns], columns[0].packing
    errors = [4 * float(np.finfo(holder).eps) for holder in holders if is_narrow_float(holder)]
    return Formula(
        position,
        schema.features[position],
        term,
        text,
        holder=holders[0],
        precision=max(errors, default=0.0),
        resolution=10.0**-packing.scale if packing and packing.form == "decimal" else 0.0,
    )


def _formulas(rules: Rules, schema: Schema) -> dict[int, Formula]:
    formulas = {}
    for position, feature, text in _entries(schema, "derived", rules.derived, _READABLE):
        if feature.kind is not Kind.NUMBER and not is_yes_or_no(feature):
            raise RuleError(
                f"The rule derived is for numbers and booleans, and {quoted(feature.name)} has levels."
            )
        with explaining(f"The rule derived for {quoted(feature.name)}"):
            term = (compile_condition if feature.has_levels else compile_number)(text, schema)
        formulas[position] = _formula(schema, position, term, text)
    try:
        TopologicalSorter({position: formula.inputs for position, formula in formulas.items()}).prepare()
    except CycleError as error:
        cycle = " -> ".join(quoted(schema.features[position].name) for position in error.args[1])
        raise RuleError(
            f"The derived columns depend on themselves: {cycle}. For an original value, write old.name."
        ) from None
    return formulas


def _conditions(text: str, schema: Schema) -> list[Condition]:
    with explaining("The rule require"):
        parts = [Condition(term, text) for term in compile_condition(text, schema).conjuncts()]
    if not any(part.inputs for part in parts):
        raise RuleError(f"The rule require has {quoted(text)}, which reads nothing that a plan could change.")
    return parts


def _changes(rules: Rules, schema: Schema) -> tuple[Floats, Floats]:
    most_change, most_share = np.full((2, 2, len(schema.features)), np.inf)
    for position, feature, sides in _entries(schema, "max_change", rules.max_change, _ORDERED):
        for side, amount in enumerate(sides):
            if amount is None:
                continue
            size, relative = parse_amount(amount)
            if relative and feature.kind is Kind.ORDINAL:
                raise RuleError(
                    f"The rule max_change for {quoted(feature.name)} counts ranks, not {quoted(amount)}."
                )
            (most_share if relative else most_change)[side, position] = abs(size)
    return most_change, most_share


def _listed(rules: Rules, schema: Schema) -> dict[int, Floats]:
    listed = {}
    for position, feature, values in _entries(schema, "allowed", rules.allowed, _READABLE):
        if feature.kind is Kind.NUMBER:
            numbers = np.unique([encode_value(feature, "allowed", value) for value in values])
            dtype = training_dtype(schema.columns[feature.columns[0]])
            fits = np.isfinite(numbers) & (
                (numbers == np.rint(numbers)) | (numpy_dtype(dtype).kind not in "iu")
            )
            if not fits.all():
                raise RuleError(
                    f"The rule allowed for {quoted(feature.name)} has {numbers[~fits][0]:g}, "
                    f"which a column of {dtype} cannot hold."
                )
            if special := [value for value in values if LevelFinder(feature.special)(value) >= 0]:
                raise RuleError(
                    f"The rules contradict each other: {quoted(special[0])} is both allowed and special "
                    f"for {quoted(feature.name)}."
                )
            listed[position] = numbers
    return listed


def _level_flags(feature: Feature, key: str, values: Iterable[Level]) -> Bools:
    flags = np.zeros(len(feature.levels), dtype=bool)
    flags[[int(encode_value(feature, key, value)) for value in values]] = True
    return flags


def _moves(rules: Rules, schema: Schema) -> dict[int, Bools]:
    moves = {}
    for position, feature in enumerate(schema.features):
        if feature.has_levels:
            moves[position] = np.ones((len(feature.levels),) * 2, dtype=bool)
            moves[position][:, [*feature.unseen, *feature.rare]] = False
    for position, feature, values in _entries(schema, "allowed", rules.allowed, _READABLE):
        if feature.has_levels:
            moves[position] &= _level_flags(feature, "allowed", values)
    for position, feature, table in _entries(schema, "transitions", rules.transitions, _LEVELLED):
        for start, ends in table.items():
            moves[position][_named_level(feature, "transitions", start)] &= _level_flags(
                feature, "transitions", ends
            )
    for allowed in moves.values():
        np.fill_diagonal(allowed, True)
    return moves


def _implication(rule: Implies, schema: Schema) -> Implication:
    when, then = (locate(schema, "implies", name, _ORDERED) for name, _ in (rule.when, rule.then))
    return Implication(
        when=when,
        when_sign=_SIGNS[rule.when[1]],
        then=then,
        then_sign=_SIGNS[rule.then[1]],
        per_unit=rule.per_unit,
        text=str(rule),
        whole=schema.features[when].whole and schema.features[then].whole,
    )
