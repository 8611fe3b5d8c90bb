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

    def setback(self, origin: Floats, values: Floats, *, wanted: bool = True) -> Floats:
        """How much further a condition is from being `wanted` than it began. Infinite if that is unknown.

        It is 0 where the condition holds, or where none of its comparisons got worse. Each is measured by
        itself, since their units differ: nearing one must not pay for leaving another.
        """
        if self.form == "not":
            return self.parts[0].setback(origin, values, wanted=not wanted)
        with np.errstate(all="ignore"):
            if self.form in ("and", "or"):
                truth = self(origin, values)
                worse = sum(part.setback(origin, values, wanted=wanted) for part in self.parts)
            else:
                truth, worse = self._worsening(origin, values, wanted=wanted)
        if (unknown := np.isnan(truth)).any():
            worse = np.where(unknown, np.where(self.moved(origin, values), np.inf, 0.0), worse)
        return np.where(truth == wanted, 0.0, worse)

    def _worsening(self, origin: Floats, values: Floats, *, wanted: bool) -> tuple[Floats, Floats]:
        """A comparison's truth, and how much its shortfall grew."""
        truth, now = self._shortfall(origin, values, wanted=wanted)
        if not now.value.any():
            return truth, now.value
        _, before = self._shortfall(origin, origin, wanted=wanted)
        return truth, np.where(before.value > 0, np.maximum(difference(now, before).value, 0.0), now.value)

    def _shortfall(self, origin: Floats, values: Floats, *, wanted: bool) -> tuple[Floats, Number]:
        """A comparison's truth, and how far it is from being `wanted`: 0 where it is, or is unknown."""
        gap, error = difference(*(part._evaluate(origin, values) for part in self.parts))
        truth = _compared(self.form, gap)
        fails = truth == (not wanted)
        if self.form in ("is", "!=" if wanted else "=="):
            return truth, Number(fails.astype(np.float64))
        return truth, Number(np.where(fails, clipped(np.abs(gap), _BARELY, 1 / _BARELY), 0.0), error)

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
