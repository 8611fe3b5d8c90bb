"""What a user states about an edge: its sign, its size, and whether its direction is known."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from wayforward.arrays import Floats
from wayforward.errors import GraphError, listing, quoted, suggestion
from wayforward.tables.cells import LevelFinder, level_text, plain
from wayforward.tables.schema import Feature, Kind, Level
from wayforward.tables.spelling import Spellings

_SIGNS = {"+": 1, "-": -1, "−": -1, "–": -1, "positive": 1, "negative": -1, "+1": 1, "1": 1, "-1": -1}
_NO_AND_YES = [("no", "yes"), ("n", "y"), ("false", "true"), ("off", "on"), ("0", "1")]


@dataclass(frozen=True)
class Statement:
    sign: int | None = None
    coefficient: float | None = None
    se: float | None = None
    level: Level | None = None
    """The cause's level that the sign or the coefficient is about."""
    settled: bool | None = None

    @property
    def corrects(self) -> bool:
        return self.sign is not None or self.coefficient is not None

    def attributes(self) -> dict[str, Any]:
        """As `read_statement` takes them."""
        return {key: value for key, value in asdict(self).items() if value is not None}


ATTRIBUTES = tuple(one.name for one in fields(Statement))


def read_statement(cause: object, effect: object, attributes: Mapping[Any, Any]) -> Statement:
    """A networkx graph may carry attributes for other uses, so only a near miss of ours is refused."""
    subject = f"The edge {quoted(cause)} -> {quoted(effect)}"
    for key in attributes.keys() - ATTRIBUTES:
        if get_close_matches(str(key).lower(), ["coefficient", "coef", "settled", "sign", "se"], cutoff=0.85):
            raise GraphError(
                f"{subject} has an unknown attribute {quoted(key)}. {suggestion(key, ATTRIBUTES)}"
            )
    sign, coefficient, se, level, settled = (_stated(attributes.get(key)) for key in ATTRIBUTES)
    if sign is not None and (isinstance(sign, bool) or level_text(sign).lower() not in _SIGNS):
        raise GraphError(f"{subject} has the sign {quoted(sign)}. Write + or -.")
    sign = None if sign is None else _SIGNS[level_text(sign).lower()]
    for key, number in (("coefficient", coefficient), ("se", se)):
        if number is not None and (
            isinstance(number, bool) or not isinstance(number, Real) or math.isinf(number)
        ):
            raise GraphError(f"{subject} has the {key} {quoted(number)}, which is not a finite number.")
    if se is not None and coefficient is None:
        raise GraphError(f"{subject} has an se but no coefficient, whose standard error it would be.")
    if se is not None and se < 0:
        raise GraphError(f"{subject} has a negative se, {se:g}.")
    if sign and coefficient and sign * coefficient < 0:
        raise GraphError(f"{subject} has the coefficient {coefficient:g}, but the opposite sign.")
    if level is not None and sign is None and coefficient is None:
        raise GraphError(f"{subject} names the level {quoted(level)}, but no sign or coefficient for it.")
    if settled is not None and settled not in (True, False):
        raise GraphError(f"{subject} has settled={quoted(settled)}. Write true or false.")
    coefficient, se = (None if number is None else float(number) for number in (coefficient, se))
    return Statement(sign, coefficient, se, level, None if settled is None else bool(settled))


def merged(edge: tuple[object, object], first: Statement, second: Statement) -> Statement:
    """For an edge that is listed twice."""
    earlier, later = first.attributes(), second.attributes()
    if differing := [
        key for key in ATTRIBUTES if earlier.get(key, later.get(key)) != later.get(key, earlier.get(key))
    ]:
        raise GraphError(
            f"The edge {quoted(edge[0])} -> {quoted(edge[1])} is listed twice, with two values for "
            f"{differing[0]}. An edge takes one."
        )
    return read_statement(*edge, earlier | later)


def _stated(value: Any) -> Any:
    """NaN is what an empty cell becomes when a graph is built from a DataFrame."""
    value = value.item() if isinstance(value, np.generic) else value
    return None if value is None or (isinstance(value, float) and math.isnan(value)) else value


@dataclass(frozen=True, eq=False)
class Correction:
    """A statement with a sign or a coefficient, joined to the table."""

    statement: Statement
    units: Floats
    """What its figures multiply: see `multiplicands`."""

    @property
    def of_one_level(self) -> bool:
        return len(self.units) > 1 and sorted(self.units)[-2:] == [0, 1] and self.units.min() == 0


def correction(cause: str, parent: Feature, child: Feature, statement: Statement) -> Correction:
    edge = f"The edge {quoted(cause)} -> {quoted(child.name)} has a sign or a coefficient"
    if child.has_levels:
        raise GraphError(
            f"{edge}, but {quoted(child.name)} has levels. Only an edge into a number takes one."
        )
    if (units := multiplicands(cause, parent, statement.level)) is None:
        raise GraphError(
            f"{edge}, but {quoted(cause)} is a category. Give as its `level` the one that is meant: "
            f"it has {listing(parent.common_levels)}."
        )
    return Correction(statement, units)


def multiplicands(cause: str, parent: Feature, level: Level | None = None) -> Floats | None:
    """What a figure for `cause` multiplies at each of the parent's levels; 1 for a number's slope.

    None for a category whose levels do not say which of them is meant.
    """
    if level is not None:
        return _indicator(parent, level)
    if not parent.has_levels:
        return np.ones(1)
    dummies = parent.dummies
    if cause in dummies:
        return np.asarray(parent.is_on(dummies.index(cause), np.arange(len(parent.levels))), dtype=np.float64)
    if not dummies and not any(isinstance(level, str) for level in parent.levels):
        return np.array(parent.levels, dtype=np.float64)
    words = [level_text(level).strip().lower() for level in parent.levels]
    for no, yes in _NO_AND_YES:
        if set(words) == {no, yes}:
            return np.array([word == yes for word in words], dtype=np.float64)
    return np.arange(len(parent.levels), dtype=np.float64) if parent.kind is Kind.ORDINAL else None


def _indicator(parent: Feature, level: Level) -> Floats:
    if not parent.has_levels:
        raise GraphError(f"An edge names the level {quoted(level)}, but {quoted(parent.name)} is a number.")
    if isinstance(level, str):
        level = Spellings(one for one in parent.levels if isinstance(one, str)).respelled(level)
    if (code := LevelFinder(parent.levels)(plain(level))) < 0:
        raise GraphError(
            f"An edge names the level {quoted(level)}, which {quoted(parent.name)} does not have. "
            f"It has {listing(parent.common_levels)}."
        )
    return np.asarray(np.arange(len(parent.levels)) == code, dtype=np.float64)
