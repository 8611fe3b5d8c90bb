"""The names and values in a rule, as a schema's positions and codes. A mistake in one is a `RuleError`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from wayforward.arrays import Bools
from wayforward.errors import RuleError, quoted
from wayforward.tables.cells import LevelFinder, level_text
from wayforward.tables.noise import as_meant
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Feature, Kind, Level, Schema

T = TypeVar("T")

_KIND_NAMES = {
    Kind.NUMBER: "a number; list it under categorical or ordinal if it is really a label",
    Kind.ORDINAL: "an ordinal",
    Kind.CATEGORY: "a category with no order; give it one under ordinal",
    Kind.OPAQUE: "free text, a date or an identifier, which no plan changes",
}


def locate(schema: Schema, key: str, name: str, kinds: Iterable[Kind] = Kind) -> int:
    """The position of the feature that a rule names."""
    position = schema.position(name, RuleError, f"The rule {key} names {{}}, which is no column.")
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
    return float(named_level(feature, key, value))


def named_level(feature: Feature, key: str, value: Level) -> int:
    if (position := LevelFinder(feature.levels)(value)) < 0:
        raise RuleError(
            f"The rule {key} for {quoted(feature.name)} has {quoted(value)}, which is not one of its levels. "
            + level_hint(feature, value)
        )
    return position


def loosening(key: str, name: str | None = None) -> RuleError:
    subject = key if name is None else f"{key} for {quoted(name)}"
    return RuleError(
        f"The rule {subject} is looser than the fitted one. "
        "Rules given here can only tighten; fit again to loosen."
    )


def flags(schema: Schema, key: str, names: Iterable[str], kinds: Iterable[Kind] = Kind) -> Bools:
    return np.isin(np.arange(len(schema.features)), [locate(schema, key, name, kinds) for name in names])


def entries(
    schema: Schema, key: str, rule: Mapping[str, T], kinds: Iterable[Kind]
) -> Iterator[tuple[int, Feature, T]]:
    for name, value in rule.items():
        position = locate(schema, key, name, kinds)
        yield position, schema.features[position], value
