"""Running an expression on whole arrays of encoded rows.

NaN means unknown: a missing cell, a division by zero, the log of zero or less, or an overflow.
It spreads through arithmetic and comparisons. `and` and `or` are unknown unless the known parts decide.

Each number carries a bound on its float noise, and two that are within their bounds of each other are equal.
Those bounds are dear, and matter only in a close call, so only the rows that meet one pay for them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, clipped
from wayforward.tables.noise import denoised, noise, rounding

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


# A sum that keeps less than this share of its first term may be noise.
_CLOSE = 1e-4


class Cells(NamedTuple):
    """What an expression reads. `now` and `old` give an array for each feature's position."""

    now: Any
    old: Any
    size: int
    amount: Any = None

    @classmethod
    def of(cls, origin: Floats, values: Floats) -> "Cells":
        return cls(values.T, origin.T, len(values))

    def take(self, at: Ints) -> "Cells":
        now, old = (
            {key: cells[at] for key, cells in part.items()} if isinstance(part, dict) else part[:, at]
            for part in (self.now, self.old)
        )
        return Cells(now, old, len(at), None if self.amount is None else self.amount[at])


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


def _whole(snap: Callable[[Floats], Floats], part: Number) -> Number:
    """Noise takes no number past a whole one, or a half."""
    nearest = np.rint(2 * part.value) / 2
    return Number(snap(np.where(np.abs(nearest - part.value) <= part.error, nearest, part.value)) + 0.0)


def _chosen(condition: Any, first: Any, second: Any) -> Any:
    return np.where(condition == 1, first, np.where(condition == 0, second, np.nan))


_SNAPS: dict[str, Callable[..., Any]] = {"floor": np.floor, "ceil": np.ceil, "round": np.rint}
_PLAIN: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": lambda base, exponent: np.power(base, exponent) + 0 * base,
    "negative": np.negative,
    "positive": np.positive,
    "abs": np.abs,
    "log": np.log,
    "min": lambda *parts: reduce(np.minimum, parts),
    "max": lambda *parts: reduce(np.maximum, parts),
    "not": lambda part: 1 - part,
    "if": _chosen,
    **_SNAPS,
}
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
    "if": lambda test, *parts: Number(*(_chosen(test.value, *pair) for pair in zip(*parts, strict=True))),
    **{form: partial(_whole, snap) for form, snap in _SNAPS.items()},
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


def _joined(form: str, truths: Any) -> Floats:
    decisive = float(form == "or")
    undecided = np.where(np.isnan(truths).any(axis=0), np.nan, 1 - decisive)
    return np.where((truths == decisive).any(axis=0), decisive, undecided)


def _plain_step(form: str, parts: list[Any], close_calls: list[Any]) -> Any:
    value = _PLAIN[form](*parts)
    if form in ("+", "-"):
        close_calls.append((np.abs(value) < _CLOSE * np.abs(parts[0])) & (value != 0))
    elif form in _SNAPS:
        off = np.abs(2 * parts[0] - np.rint(2 * parts[0]))
        close_calls.append((off < _CLOSE * (1 + _CLOSE * np.abs(value))) & (off != 0))
    elif form in ("*", "/", "**", "log"):
        close_calls.append(np.isinf(value))
    return value


@dataclass(frozen=True)
class Term:
    """A leaf is a "number", the "amount", or a position in the row ("column") or the original ("old")."""

    form: str
    parts: tuple["Term", ...] = ()
    value: float = 0.0
    codes: tuple[float, ...] = ()
    """For "level": what each code of its part becomes. Anything else is unknown."""

    def __call__(self, origin: Floats, values: Floats) -> Floats:
        return self.on(Cells.of(origin, values))

    def on(self, cells: Cells) -> Floats:
        """One number a row, which may be a view of the cells. A condition gives 1, 0 or NaN."""
        close_calls: list[Any] = []
        with np.errstate(all="ignore"):
            value = self._plain(cells, close_calls)
            value = value if np.ndim(value) else np.full(cells.size, value)
            if close_calls and (is_close := reduce(np.logical_or, close_calls)).any():
                at, value = np.flatnonzero(np.broadcast_to(is_close, value.shape)), value.copy()
                value[at] = self._evaluate(cells.take(at)).value
        return np.asarray(value)

    def as_meant(self, cells: Cells) -> Floats:
        """For a value that is kept: 0.3 for 0.1 + 0.2."""
        value = self.on(cells)
        return denoised(*self.with_error(cells)) if self.parts and (value != np.rint(value)).any() else value

    def with_error(self, cells: Cells) -> Number:
        with np.errstate(all="ignore"):
            return self._evaluate(cells)

    def _leaf(self, cells: Cells) -> Any:
        if self.form == "amount":
            return cells.amount
        return (cells.now if self.form == "column" else cells.old)[int(self.value)]

    def _recoded(self, codes: Any) -> Floats:
        is_known = (codes >= 0) & (codes < len(self.codes)) & (codes == np.rint(codes))
        return np.append(self.codes, np.nan)[np.where(is_known, codes, -1).astype(np.int64)]

    def _plain(self, cells: Cells, close_calls: list[Any]) -> Any:
        if not self.parts:
            return np.float64(self.value) if self.form == "number" else self._leaf(cells)
        parts = [part._plain(cells, close_calls) for part in self.parts]
        if self.form in COMPARISONS:
            return _compared(self.form, _plain_step("-", parts, close_calls))
        if self.form in ("and", "or"):
            return _joined(self.form, np.array(np.broadcast_arrays(*parts)))
        if self.form == "level":
            return self._recoded(parts[0])
        if " " not in self.form:
            return _plain_step(self.form, parts, close_calls)
        for operator, part in zip(self.form.split(), parts[1:], strict=True):
            parts[0] = _plain_step(operator, [parts[0], part], close_calls)
        return parts[0]

    def _evaluate(self, cells: Cells) -> Number:
        if self.form == "number":
            return Number(np.full(cells.size, float(self.value)), self._noise)
        if not self.parts:
            return Number(own := self._leaf(cells), noise(own))
        parts = [part._evaluate(cells) for part in self.parts]
        if self.form in COMPARISONS:
            return Number(_compared(self.form, difference(*parts).value))
        if self.form in ("and", "or"):
            return Number(_joined(self.form, np.array([part.value for part in parts])))
        if self.form == "level":
            return Number(self._recoded(parts[0].value))
        value, error = _arithmetic(self.form, parts)
        return Number(np.where(np.isfinite(value), value, np.nan), error)

    @cached_property
    def _noise(self) -> float:
        return float(rounding(np.array(float(self.value))))

    @cached_property
    def _gap(self) -> "Term":
        return Term("-", self.parts)

    def shortfall(self, origin: Floats, values: Floats, *, wanted: bool = True) -> Floats:
        """How far a condition is from being `wanted`: 0 where it is, and infinite where that is unknown."""
        if self.form == "not":
            return self.parts[0].shortfall(origin, values, wanted=not wanted)
        if self.form in ("and", "or"):
            parts = [part.shortfall(origin, values, wanted=wanted) for part in self.parts]
            return reduce(np.add if (self.form == "and") == wanted else np.minimum, parts)
        if self.form == "if":
            parts = [part.shortfall(origin, values, wanted=wanted) for part in self.parts[1:]]
            chosen = _chosen(self.parts[0](origin, values), *parts)
            return np.where(np.isnan(chosen), np.inf, chosen)
        gap = self._gap(origin, values)
        holds, is_unknown = COMPARISONS[self.form](gap, 0) == wanted, np.isnan(gap)
        if holds.all() and not is_unknown.any():
            return np.zeros(len(gap))
        has_distance = self.form not in ("is", "!=" if wanted else "==")
        short = np.where(holds, 0.0, clipped(np.abs(gap), _BARELY, 1 / _BARELY) if has_distance else 1.0)
        if len(at := is_unknown.nonzero()[0]):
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
        return self.form not in ("and", "or", "if") and all(part._is_strict for part in self.parts)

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

    @cached_property
    def degree(self) -> int:
        """0 if the amount does not matter, 1 if it is a straight line in the amount, and otherwise 2."""
        degrees = [part.degree for part in self.parts] or [int(self.form == "amount")]
        if self.form == "if" and not degrees[0]:
            return max(degrees)
        if not set(operators := self.form.split()) <= {"+", "-", "*", "/"}:
            return degrees[0] if self.form in ("amount", "negative", "positive") else 2 * any(degrees)
        degree = degrees[0]
        for operator, other in zip(operators, degrees[1:], strict=True):
            degree = {"*": degree + other, "/": degree + 2 * other}.get(operator, max(degree, other))
        return min(degree, 2)

    def is_never_negative(self, amount: bool) -> bool:
        """Whether its form alone shows that. `amount` says whether it is so of the amount."""
        if not self.parts:
            return amount if self.form == "amount" else self.form == "number" and self.value >= 0
        parts = [part.is_never_negative(amount) for part in self.parts]
        if self.form == "abs" or self.form in COMPARISONS:
            return True
        if self.form == "max":
            return any(parts)
        return all(parts) and not {"-", "negative", "log"} & set(self.form.split())
