"""Attaching a parsed expression to a schema: names become positions, and levels become their codes."""

from collections.abc import Callable
from math import nan

from wayforward.errors import quoted, suggestion
from wayforward.rules.expressions.evaluation import COMPARISONS, Term
from wayforward.rules.expressions.syntax import Node, PlacedError, parse
from wayforward.tables.cells import LevelFinder
from wayforward.tables.rarity import level_hint
from wayforward.tables.schema import Feature, Kind, Schema

_LOGIC = ("and", "or", "not")


def compile_number(text: str, schema: Schema, *, has_amount: bool = False) -> Term:
    return _Compiler(text, schema, has_amount).number(parse(text))


def compile_value(text: str, schema: Schema, feature: Feature, *, has_amount: bool = False) -> Term:
    """For a formula that sets a feature: a number, or the code of a level."""
    compiler = _Compiler(text, schema, has_amount)
    return compiler.level(parse(text), feature) if feature.has_levels else compiler.number(parse(text))


def compile_condition(text: str, schema: Schema) -> Term:
    return _Compiler(text, schema).condition(parse(text))


def is_yes_or_no(feature: Feature) -> bool:
    return feature.kind is Kind.CATEGORY and [repr(level) for level in feature.levels] == ["False", "True"]


class _Compiler:
    def __init__(self, text: str, schema: Schema, has_amount: bool = False) -> None:
        self._text, self._schema, self._has_amount = text, schema, has_amount

    def _mistake(self, node: Node, problem: str) -> PlacedError:
        return PlacedError(self._text, node.place, problem)

    def _feature(self, node: Node) -> Feature | None:
        """The feature that a leaf names. None for anything else, or for a dummy column: a number."""
        if node.form not in ("column", "old"):
            return None
        if node.value not in self._schema.positions:
            hint = suggestion(node.value, self._schema.positions)
            if any(node.value in feature.common_levels for feature in self._schema.features):
                hint = f"A level goes in quotes of its own: \"'{node.value}'\"."
            elif node.value == "amount" and self._has_amount:
                hint = "The action's own is action.amount."
            raise self._mistake(node, f"There is no column {quoted(node.value)}. {hint}")
        feature = self._schema.features[self._schema.positions[str(node.value)]]
        if feature.kind is Kind.OPAQUE:
            raise self._mistake(node, f"{quoted(node.value)} holds free text, dates or identifiers")
        return None if node.value in feature.dummies else feature

    def _cell(self, node: Node) -> Term:
        position = self._schema.positions[str(node.value)]
        cell = Term(node.form, value=position)
        if self._feature(node) is not None:
            return cell
        group = self._schema.features[position]
        code = Term("number", value=group.levels.index(node.value))
        return Term(">=" if group.thermometer else "is", (cell, code))

    def number(self, node: Node) -> Term:
        """An ordinal counts as its rank, and a condition as 1 or 0."""
        if node.form == "number":
            return Term("number", value=float(node.value))
        if node.form == "amount":
            if not self._has_amount:
                raise self._mistake(
                    node,
                    "There is no amount here: an action that has one can read it, but not in when or amount",
                )
            return Term("amount")
        if node.form == "if":
            return self._choice(node, self.number)
        if node.form == "level":
            raise self._mistake(
                node, "Quoted text is a level, to compare a column with; quote a column's name in `backticks`"
            )
        if node.form in ("column", "old"):
            feature = self._feature(node)
            if feature is not None and feature.kind is Kind.CATEGORY and not is_yes_or_no(feature):
                raise self._mistake(
                    node, f"{quoted(node.value)} is a category, so it can only be compared with its levels"
                )
            return self._cell(node)
        if node.form in COMPARISONS or node.form in _LOGIC:
            return self.condition(node)
        return Term(node.form, tuple(map(self.number, node.parts)))

    def level(self, node: Node, feature: Feature) -> Term:
        """Another column's level goes by its name. Arithmetic gives an ordinal's rank."""
        if node.form == "if":
            return self._choice(node, lambda part: self.level(part, feature))
        if node.form in ("level", "number"):
            return self._code(feature, node)
        if (source := self._feature(node)) is not None and source.has_levels:
            if source.levels == feature.levels and feature.pool in (None, source.pool):
                return self._cell(node)
            codes = [
                LevelFinder(feature.levels)(level) for level in source.levels[: -1 if source.pool else None]
            ]
            if max(codes, default=-1) < 0:
                raise self._mistake(
                    node, f"{quoted(node.value)} has none of the levels of {quoted(feature.name)}"
                )
            return Term(
                "level", (self._cell(node),), codes=tuple(nan if code < 0 else code for code in codes)
            )
        if is_yes_or_no(feature) and (node.form in COMPARISONS or node.form in _LOGIC):
            return self.condition(node)
        if feature.kind is Kind.CATEGORY and not is_yes_or_no(feature):
            example = quoted(next(iter(feature.common_levels), "a level"))
            raise self._mistake(
                node, f"{quoted(feature.name)} is a category, so it is set to a level, such as {example}"
            )
        return Term("level", (self.number(node),), codes=tuple(range(len(feature.levels))))

    def _choice(self, node: Node, compiled: Callable[[Node], Term]) -> Term:
        test, *parts = node.parts
        return Term("if", (self.condition(test), *map(compiled, parts)))

    def condition(self, node: Node) -> Term:
        if node.form == "if":
            return self._choice(node, self.condition)
        if node.form in _LOGIC:
            return Term(node.form, tuple(map(self.condition, node.parts)))
        if node.form in COMPARISONS:
            return self._comparison(node)
        feature = self._feature(node)
        is_dummy = feature is None and node.form in ("column", "old")
        if is_dummy or isinstance(node.value, bool) or (feature is not None and is_yes_or_no(feature)):
            return Term("is", (self.number(node), Term("number", value=1)))
        raise self._mistake(node, "A condition is needed here, such as a comparison")

    def _comparison(self, node: Node) -> Term:
        features = [self._feature(part) for part in node.parts]
        for own, other in ((0, 1), (1, 0)):
            feature, rival = features[own], node.parts[other]
            if feature is None or not feature.has_levels:
                continue
            if rival.form in ("level", "number"):
                sides = {own: self._cell(node.parts[own]), other: self._code(feature, rival)}
                return self._between_levels(node, feature, (sides[0], sides[1]))
            if features[other] is feature:
                return self._between_levels(node, feature, tuple(map(self._cell, node.parts)))
        return Term(node.form, tuple(map(self.number, node.parts)))

    def _code(self, feature: Feature, node: Node) -> Term:
        if (code := LevelFinder(feature.levels)(node.value)) < 0:
            hint = level_hint(feature, node.value)
            raise self._mistake(node, f"{quoted(feature.name)} has no level {quoted(node.value)}. {hint}")
        return Term("number", value=code)

    def _between_levels(self, node: Node, feature: Feature, sides: tuple[Term, ...]) -> Term:
        if feature.kind is Kind.ORDINAL:
            return Term(node.form, sides)
        if node.form not in ("==", "!="):
            raise self._mistake(node, f"{quoted(feature.name)} has no order; give it one under ordinal")
        same = Term("is", sides)
        return same if node.form == "==" else Term("not", (same,))
