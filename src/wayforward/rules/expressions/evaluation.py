"""Running an expression on whole arrays of encoded rows.

NaN means unknown: a missing cell, a division by zero, the log of zero or less, or an overflow.
It spreads through arithmetic and comparisons. `and` and `or` are unknown unless the known parts decide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats

COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "is": np.equal,  # Between levels with no order, where nothing is nearly equal.
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, exponent: base**exponent + 0 * base,  # Or NaN ** 0 would be known.
    "negative": np.negative,
    "positive": np.positive,
    "abs": np.abs,
    "log": np.log,
    "min": lambda *parts: reduce(np.minimum, parts),
    "max": lambda *parts: reduce(np.maximum, parts),
    "not": lambda part: 1 - part,
}
_BARELY = 1e-300


@dataclass(frozen=True)
class Term:
    """A leaf is a "number", or a feature's position in the row ("column") or in the original row ("old")."""

    form: str
    parts: tuple["Term", ...] = ()
    value: float = 0.0

    def __call__(self, origin: Floats, values: Floats) -> Floats:
        """One number a row. A condition gives 1, 0 or NaN."""
        with np.errstate(all="ignore"):
            return self._evaluate(origin, values)

    def _evaluate(self, origin: Floats, values: Floats) -> Floats:
        if self.form == "number":
            return np.full(len(values), float(self.value))
        if self.form in ("column", "old"):
            return (values if self.form == "column" else origin)[:, int(self.value)]
        parts = [part._evaluate(origin, values) for part in self.parts]
        if self.form in COMPARISONS:
            return np.where(np.isnan(parts).any(axis=0), np.nan, COMPARISONS[self.form](*parts))
        if self.form in ("and", "or"):
            decisive = float(self.form == "or")
            undecided = np.where(np.isnan(parts).any(axis=0), np.nan, 1 - decisive)
            return np.where((np.array(parts) == decisive).any(axis=0), decisive, undecided)
        result = _ARITHMETIC[self.form](*parts)
        return np.where(np.isfinite(result), result, np.nan)

    def setback(self, origin: Floats, values: Floats, *, wanted: bool = True) -> Floats:
        """How much further a condition is from being `wanted` than it began. Infinite if that is unknown.

        It is 0 where the condition holds, or where none of its comparisons got worse. Each is measured by
        itself, since their units differ: nearing one must not pay for leaving another.
        """
        if self.form == "not":
            return self.parts[0].setback(origin, values, wanted=not wanted)
        truth = self(origin, values)
        if self.form in ("and", "or"):
            worse = sum(part.setback(origin, values, wanted=wanted) for part in self.parts)
        else:
            now, before = (self._shortfall(origin, row, wanted=wanted) for row in (values, origin))
            worse = np.maximum(now - before, 0.0)
        unknown = np.where(self.moved(origin, values), np.inf, 0.0)
        return np.where(truth == wanted, 0.0, np.where(np.isnan(truth), unknown, worse))

    def _shortfall(self, origin: Floats, values: Floats, *, wanted: bool) -> Floats:
        """How far a comparison is from being `wanted`: 0 where it is, or is unknown."""
        distance: Floats | float = 1.0
        if self.form not in ("is", "!=" if wanted else "=="):
            with np.errstate(over="ignore"):
                distance = np.abs(self.parts[0](origin, values) - self.parts[1](origin, values))
        return np.where(self(origin, values) == (not wanted), np.clip(distance, _BARELY, 1 / _BARELY), 0.0)

    def moved(self, origin: Floats, values: Floats) -> Bools:
        """The rows in which a feature that it reads has changed."""
        features = self.reads()
        before = origin[:, features]
        return np.asarray(((values[:, features] != before) & ~np.isnan(before)).any(axis=1))

    def conjuncts(self) -> Iterator["Term"]:
        """The conditions that must each hold."""
        if self.form == "and":
            for part in self.parts:
                yield from part.conjuncts()
        else:
            yield self

    def reads(self, form: str = "column") -> list[int]:
        """The features that it reads from the row, or with "old", from the original row."""
        own = {int(self.value)} if self.form == form else set()
        return sorted(own.union(*(part.reads(form) for part in self.parts)))
