"""Which rare levels are closed to plans and lose their names: all that the rules do not speak of."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import pandas as pd

from wayforward.errors import RuleError
from wayforward.rules.expressions.syntax import Node, parse
from wayforward.rules.spec import Rules
from wayforward.tables.rarity import pooled, with_public, with_rare
from wayforward.tables.schema import Level, Schema


def with_rare_levels(schema: Schema, frame: pd.DataFrame, rules: Rules, by_name: Collection[int]) -> Schema:
    """The features `by_name` keep every level's name, since a function of the user's works with them."""
    columns, features = list(schema.columns), []
    in_expressions = _in_expressions(rules)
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


def _in_expressions(rules: Rules) -> list[Level]:
    levels: list[Level] = []
    for text in (*rules.require, *rules.derived.values()):
        with suppress(RuleError):  # Binding says which rule has the mistake.
            levels += _constants(parse(text))
    return levels


def _constants(node: Node) -> Iterator[Level]:
    if node.form in ("level", "number"):
        yield node.value
    for part in node.parts:
        yield from _constants(part)
