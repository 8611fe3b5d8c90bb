"""Rules as the user writes them, checked for everything that needs no table."""

import math
import sys
from collections.abc import Iterable, Mapping
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)

from wayforward.errors import RuleError, listing, quoted, suggestion
from wayforward.rules.expressions.syntax import explaining, parse
from wayforward.rules.files import read_keys

OVERSHOOT = 0.5
MOST_CONFIDENCE = 0.999


def _plain(value: Any) -> Any:
    """NumPy scalars as Python's own."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _name(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("expected a column name")
    return str(value)


def _sequence(value: Any) -> Any:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ValueError("expected a list")
    return tuple(sorted(value, key=str) if isinstance(value, set | frozenset) else value)


def _level(value: Any) -> Any:
    value = _plain(value)
    if hasattr(value, "left") and hasattr(value, "right"):
        return str(value)
    if not isinstance(value, bool | int | float | str) or value != value:
        raise ValueError("expected a number or a level's name")
    return value


def _bound(value: Any) -> Any:
    value = _plain(value)
    return None if value is None or value in (math.inf, -math.inf) else _level(value)


def _pair(value: Any) -> tuple[Any, ...]:
    pair = () if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) else tuple(value)
    if len(pair) != 2:
        raise ValueError("expected a pair")
    return pair


def _ends(value: Any) -> tuple[Any, ...]:
    low, high = pair = _pair(value)
    if (isinstance(low, float) and low == math.inf) or (isinstance(high, float) and high == -math.inf):
        raise ValueError("put the lower end first")
    return pair


def parse_amount(amount: Any) -> tuple[float, bool]:
    """The size of one side of `max_change`, and whether it is a share of the row's own value."""
    relative = isinstance(amount, str) and amount.strip().endswith("%")
    try:
        if isinstance(amount, bool) or (isinstance(amount, str) and not relative):
            raise ValueError
        size = float(amount.strip()[:-1]) / 100 if relative else float(amount)
    except (TypeError, ValueError):
        size = math.nan
    if not math.isfinite(size):
        raise ValueError('expected a number or a percentage such as "30%"')
    return size, relative


def _change(value: Any) -> tuple[Any, Any]:
    value = _plain(value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        size, relative = parse_amount(value)
        if size < 0:
            raise ValueError("one amount limits both ways, so it cannot be negative; or give (down, up)")
        return (f"-{str(value).strip().lstrip('+-')}", value) if relative else (-size, size)
    down, up = (_bound(side) for side in _ends(value))
    if (down is not None and parse_amount(down)[0] > 0) or (up is not None and parse_amount(up)[0] < 0):
        raise ValueError("in (down, up), down is zero or negative and up is zero or positive")
    return down, up


def _size(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= sys.float_info.max:
        raise ValueError("expected a number from 0 up")
    return value


def _sizes(value: Any) -> Any:
    """Checked here, since a union would report the mistake against its first branch."""
    return (
        {_name(name): _size(size) for name, size in value.items()}
        if isinstance(value, Mapping)
        else _size(value)
    )


def _level_of_confidence(value: Any) -> Any:
    if not (value := _size(value)) <= MOST_CONFIDENCE:
        raise ValueError(f"expected a share from 0 to {MOST_CONFIDENCE}, such as 0.95")
    return value


def _phrase(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or len(value.splitlines()) > 1:
        raise ValueError("expected one line of text")
    return value.strip()


def _unit(value: Any) -> str:
    if (unit := _phrase(value)).count("{}") > 1:
        raise ValueError("{} stands for the number, so it can appear only once")
    return unit


def implication_text(when: tuple[str, bool], then: tuple[str, bool], rate: str) -> str:
    """Each end is a name, and whether it rises."""
    first, second = (f"{name} {'rises' if rises else 'falls'}" for name, rises in (when, then))
    return f"if {first}, {second}{f' by at least {rate} for each unit' if rate else ''}"


Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_sequence)]
Value = Annotated[StrictBool | StrictInt | StrictFloat | StrictStr, BeforeValidator(_level)]
Values = Annotated[tuple[Value, ...], BeforeValidator(_sequence)]
Bound = Annotated[StrictBool | StrictInt | StrictFloat | StrictStr | None, BeforeValidator(_bound)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True), BeforeValidator(_plain)]
Move = Annotated[tuple[Name, Literal["up", "down"]], BeforeValidator(_pair)]


class _Checked(BaseModel):
    """A frozen record that reports a mistake as one `RuleError`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **keys: Any) -> None:
        known = type(self).model_fields
        for key in keys:
            if key not in known:
                raise RuleError(f"There is no rule called {quoted(key)}. {suggestion(key, known)}")
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise _first_mistake(error, keys) from None

    def __repr__(self) -> str:
        given = (f"{key}={getattr(self, key)!r}" for key in self.model_dump(exclude_unset=True))
        return f"{type(self).__name__}({', '.join(given)})"


def _first_mistake(error: ValidationError, keys: dict[str, Any]) -> RuleError:
    mistake = error.errors()[0]
    cause = mistake.get("ctx", {}).get("error")
    if isinstance(cause, RuleError):
        return cause
    key, *path = mistake["loc"]
    if mistake["type"] == "missing":
        return RuleError(f"An implication needs {quoted(key)}: a column and 'up' or 'down'.")
    place = f"{key} for {quoted(path[0])}" if path and isinstance(keys.get(str(key)), Mapping) else key
    reason = str(cause) if cause else mistake["msg"].replace("Input should be", "expected")
    return RuleError(f"The rule {place} cannot be {quoted(mistake['input'])}: {reason}.")


class Implies(_Checked):
    """If one feature ends up higher or lower than it began, another must too.

    `Implies(when=("education", "up"), then=("age", "up"), per_unit=2)` asks for two years of age with
    each level of education. Without `per_unit`, any move in the stated direction is enough.
    """

    when: Move
    then: Move
    per_unit: Positive | None = None

    @model_validator(mode="after")
    def _two_features(self) -> Self:
        if self.when[0] == self.then[0]:
            raise RuleError(f"An implication relates two columns, but both are {quoted(self.when[0])}.")
        return self

    def __str__(self) -> str:
        when, then = ((name, way == "up") for name, way in (self.when, self.then))
        return implication_text(when, then, f"{self.per_unit:g}" if self.per_unit else "")


class Rules(_Checked):
    """What a plan may change, how far, and at what cost. Every key is optional; see docs/rules.md."""

    immutable: Names = ()
    indirect: Names = ()
    actionable: Names | None = None
    increase_only: Names = ()
    decrease_only: Names = ()
    ranges: dict[Name, Annotated[tuple[Bound, Bound], BeforeValidator(_ends)]] = {}
    max_change: dict[Name, Annotated[tuple[Bound, Bound], BeforeValidator(_change)]] = {}
    increments: dict[Name, Positive] = {}
    allowed: dict[Name, Values] = {}
    transitions: dict[Name, dict[Value, Values]] = {}
    categorical: Names = ()
    ordinal: dict[Name, Values] = {}
    one_hot: Annotated[tuple[Names, ...], BeforeValidator(_sequence)] = ()
    special: dict[Name, Values] = {}
    implies: Annotated[tuple[Implies, ...], BeforeValidator(_sequence)] = ()
    derived: dict[Name, StrictStr] = {}
    require: Annotated[tuple[StrictStr, ...], BeforeValidator(_sequence)] = ()
    costs: dict[Name, Positive] = {}
    max_actions: Annotated[int, Field(ge=1, strict=True), BeforeValidator(_plain)] | None = None
    band: Positive = 2.5
    min_probability: Annotated[float, Field(ge=0, lt=1, strict=True), BeforeValidator(_plain)] = 0.01
    overshoot: Annotated[float | dict[str, float], BeforeValidator(_sizes)] = OVERSHOOT
    confidence: Annotated[float, BeforeValidator(_level_of_confidence)] = 0.95
    names: dict[Name, Annotated[str, BeforeValidator(_phrase)]] = {}
    units: dict[Name, Annotated[str, BeforeValidator(_unit)]] = {}

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read rules from a TOML file with the same keys."""
        keys = read_keys(Path(path), cls.model_fields)
        try:
            return cls(**keys)
        except RuleError as error:
            raise RuleError(f"{path}: {error}") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        dummies = [name for group in self.one_hot for name in group]
        _exclusive(immutable=self.immutable, indirect=self.indirect, actionable=self.actionable or ())
        _exclusive(derived=self.derived, immutable=self.immutable)
        _exclusive(derived=self.derived, actionable=self.actionable or ())
        for name, formula in self.derived.items():
            with explaining(f"The rule derived for {quoted(name)}"):
                parse(formula)
        for condition in self.require:
            with explaining("The rule require"):
                parse(condition)
        _exclusive(increase_only=self.increase_only, decrease_only=self.decrease_only)
        _exclusive(categorical=self.categorical, ordinal=self.ordinal, one_hot=dummies)
        _distinct(dummies, "The rule one_hot")
        if any(not group for group in self.one_hot):
            raise RuleError("The rule one_hot has an empty group.")
        for name, levels in self.ordinal.items():
            _distinct(levels, f"The rule ordinal for {quoted(name)}")
        for name, values in self.allowed.items():
            if not values:
                raise RuleError(f"The rule allowed for {quoted(name)} is empty; make the column immutable.")
        for name, (low, high) in self.ranges.items():
            numbers = isinstance(low, int | float) and isinstance(high, int | float)
            if numbers and name not in self.ordinal and low > high:  # type: ignore[operator]
                raise RuleError(f"The range for {quoted(name)} is ({low}, {high}): put the lower end first.")
        for first, second in combinations(self.implies, 2):
            if (first.when, first.then[0]) == (second.when, second.then[0]) and first.then != second.then:
                raise RuleError(f"These rules contradict each other: {first}; and {second}.")
        return self


def checked_rules(rules: object) -> Rules | None:
    if rules is not None and not isinstance(rules, Rules):
        raise RuleError(
            f"Rules are given as wf.Rules(...) or wf.Rules.from_toml(path), not as a {type(rules).__name__}."
        )
    return rules


def _exclusive(**groups: Iterable[str]) -> None:
    for (first, one), (second, other) in combinations(groups.items(), 2):
        if shared := sorted(set(one) & set(other)):
            raise RuleError(
                f"The rules contradict each other: {listing(shared)} is both {first} and {second}."
            )


def _distinct(items: Iterable[object], subject: str) -> None:
    seen = set()
    for item in items:
        if item in seen:
            raise RuleError(f"{subject} lists {quoted(item)} twice.")
        seen.add(item)
