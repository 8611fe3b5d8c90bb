"""Running an expression on whole arrays of encoded rows.

NaN means unknown: a missing cell, a division by zero, the log of zero or less, or an overflow.
It spreads through arithmetic and comparisons. `and` and `or` are unknown unless the known parts decide.

Each number carries a bound on its float noise, and two that are within their bounds of each other are equal.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, clipped
from wayforward.tables.noise import noise, rounding

COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "is": np.equal,  # Between levels with no order, where nothing is nearly equal.
}
_BARELY = 1e-300
_STAND_INS = (1e-6, 1e12)


class Number(NamedTuple):
    value: Floats
    error: Floats | float = 0.0
    """How far it may be from the result of exact arithmetic on decimals."""


def _rounded(value: Floats, error: Floats | float) -> Number:
    return Number(value, error + rounding(value))


def _sum(first: Number, second: Number) -> Number:
    """Where the two cancel, nothing is left: noise is no sign to compare, and no divisor."""
    value, error = _rounded(first.value + second.value, first.error + second.error)
    return Number(np.where(np.abs(value) < error, 0.0, value), error)


def difference(first: Number, second: Number) -> Number:
    return _sum(first, Number(-second.value, second.error))


def _product(first: Number, second: Number) -> Number:
    error = np.abs(first.value) * second.error + np.abs(second.value) * first.error
    return _rounded(first.value * second.value, error)


def _quotient(first: Number, second: Number) -> Number:
    value = first.value / second.value
    return _rounded(value, (first.error + np.abs(value) * second.error) / np.abs(second.value))


def _power(base: Number, exponent: Number) -> Number:
    value = base.value**exponent.value + 0 * base.value  # Or NaN ** 0 would be known.
    share = np.where(base.value == 0, 0.0, base.error / base.value)
    return _rounded(value, np.abs(value * exponent.value * share))


def _extreme(pick: Callable[..., Any], parts: tuple[Number, ...]) -> Number:
    value = reduce(pick, (part.value for part in parts))
    return Number(value, reduce(np.maximum, (np.where(part.value == value, part.error, 0) for part in parts)))


_ARITHMETIC: dict[str, Callable[..., Number]] = {
    "+": _sum,
    "-": difference,
    "*": _product,
    "/": _quotient,
    "**": _power,
    "negative": lambda part: Number(-part.value, part.error),
    "positive": lambda part: part,
    "abs": lambda part: Number(np.abs(part.value), part.error),
    "log": lambda part: _rounded(np.log(part.value), part.error / part.value),
    "min": lambda *parts: _extreme(np.minimum, parts),
    "max": lambda *parts: _extreme(np.maximum, parts),
    "not": lambda part: Number(1 - part.value),
}


def _arithmetic(form: str, parts: list[Number]) -> Number:
    if " " not in form:
        return _ARITHMETIC[form](*parts)
    result = parts[0]  # A run, such as "+ - +".
    for operator, part in zip(form.split(), parts[1:], strict=True):
        result = _ARITHMETIC[operator](result, part)
    return result


def _compared(form: str, gap: Floats) -> Floats:
    return np.where(np.isnan(gap), np.nan, COMPARISONS[form](gap, 0))


def _joined(form: str, truths: Floats) -> Floats:
    decisive = float(form == "or")
    undecided = np.where(np.isnan(truths).any(axis=0), np.nan, 1 - decisive)
    return np.where((truths == decisive).any(axis=0), decisive, undecided)


@dataclass(frozen=True)
class Term:
    """A leaf is a "number", or a feature's position in the row ("column") or in the original row ("old")."""

    form: str
    parts: tuple["Term", ...] = ()
    value: float = 0.0

    def __call__(self, origin: Floats, values: Floats) -> Floats:
        """One number a row. A condition gives 1, 0 or NaN."""
        return self.with_error(origin, values).value

    def with_error(self, origin: Floats, values: Floats) -> Number:
        with np.errstate(all="ignore"):
            return self._evaluate(origin, values)

    def _evaluate(self, origin: Floats, values: Floats) -> Number:
        if self.form == "number":
            return Number(np.full(len(values), float(self.value)), self._noise)
        if self.form in ("column", "old"):
            cells = (values if self.form == "column" else origin)[:, int(self.value)]
            return Number(cells, noise(cells))
        parts = [part._evaluate(origin, values) for part in self.parts]
        if self.form in COMPARISONS:
            return Number(_compared(self.form, difference(*parts).value))
        if self.form in ("and", "or"):
            return Number(_joined(self.form, np.array([part.value for part in parts])))
        value, error = _arithmetic(self.form, parts)
        return Number(np.where(np.isfinite(value), value, np.nan), error)

    @cached_property
    def _noise(self) -> float:
        return float(rounding(np.array(float(self.value))))

    def shortfall(self, origin: Floats, values: Floats, *, wanted: bool = True) -> Floats:
        """How far a condition is from being `wanted`: 0 where it is, and infinite where that is unknown."""
        if self.form == "not":
            return self.parts[0].shortfall(origin, values, wanted=not wanted)
        if self.form in ("and", "or"):
            parts = [part.shortfall(origin, values, wanted=wanted) for part in self.parts]
            return reduce(np.add if (self.form == "and") == wanted else np.minimum, parts)
        with np.errstate(all="ignore"):
            gap = difference(*(part._evaluate(origin, values) for part in self.parts)).value
        truth, has_distance = _compared(self.form, gap), self.form not in ("is", "!=" if wanted else "==")
        short = np.where(
            truth == wanted, 0.0, clipped(np.abs(gap), _BARELY, 1 / _BARELY) if has_distance else 1.0
        )
        if len(at := np.isnan(truth).nonzero()[0]):
            short[at] = np.where(self._limits_no_change(origin[at], values[at], wanted), 0.0, np.inf)
        return short

    def _limits_no_change(self, origin: Floats, values: Floats, wanted: bool) -> Bools:
        """`debt <= old.debt` holds of a debt that is unknown, so long as nothing that it reads has moved."""
        holds, compared = ~self.moved(origin, values), sorted({*self._inputs} & {*self.reads("old")})
        for stand_in in _STAND_INS:
            filled = origin.copy()
            filled[:, compared] = np.where(np.isnan(origin[:, compared]), stand_in, origin[:, compared])
            holds &= self(filled, filled) == wanted
        return holds

    def is_hopeless(self, origin: Floats, movable: Bools, *, wanted: bool = True) -> Bools:
        """The rows in which no change of the `movable` features could make a condition `wanted`."""
        if self.form == "not":
            return self.parts[0].is_hopeless(origin, movable, wanted=not wanted)
        if self.form in ("and", "or"):
            parts = [part.is_hopeless(origin, movable, wanted=wanted) for part in self.parts]
            return reduce(np.logical_or if (self.form == "and") == wanted else np.logical_and, parts)
        stays_unknown = np.isnan(origin[:, self._inputs + self.reads("old")]).any(axis=1) & self._is_strict
        stays = stays_unknown | (not movable[self._inputs].any())
        return np.asarray(stays & (self.shortfall(origin, origin, wanted=wanted) > 0))

    @cached_property
    def _is_strict(self) -> bool:
        """Whether any unknown input makes it unknown."""
        return self.form not in ("and", "or") and all(part._is_strict for part in self.parts)

    def moved(self, origin: Floats, values: Floats) -> Bools:
        """The rows in which a feature that it reads has changed."""
        before = origin[:, self._inputs]
        return np.asarray(((values[:, self._inputs] != before) & ~np.isnan(before)).any(axis=1))

    @cached_property
    def _inputs(self) -> list[int]:
        return self.reads()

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
