"""Running an expression on whole arrays of encoded rows.

NaN means unknown: a missing cell, a division by zero, the log of zero or less, or an overflow.
It spreads through arithmetic and comparisons. `and` and `or` are unknown unless the known parts decide.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from wayforward.arrays import Floats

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

    def shortfall(self, origin: Floats, values: Floats, *, wanted: bool = True) -> Floats:
        """How far a condition is from being `wanted`: 0 where it is, and NaN where it is unknown."""
        if self.form == "not":
            return self.parts[0].shortfall(origin, values, wanted=not wanted)
        if self.form in ("and", "or"):
            parts = np.array([part.shortfall(origin, values, wanted=wanted) for part in self.parts])
            distance = np.nansum(parts, axis=0) if (self.form == "and") == wanted else np.fmin.reduce(parts)
        elif self.form == "is" or self.form == ("!=" if wanted else "=="):
            distance = np.ones(len(values))
        else:
            with np.errstate(over="ignore"):
                distance = np.abs(self.parts[0](origin, values) - self.parts[1](origin, values))
        truth = self(origin, values)
        return np.where(truth == wanted, 0.0, np.maximum(distance, _BARELY) + 0 * truth)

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
