"""Rules as the user writes them, checked for everything that needs no table."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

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
from wayforward.rules import texts
from wayforward.rules.expressions.syntax import explaining, parse
from wayforward.rules.files import read_keys
from wayforward.rules.texts import Text

OVERSHOOT = 0.5
MOST_CONFIDENCE = 0.999
MOST_ACTIONS = 200
MONEY = "money"
"""In `units`, the name of what actions spend."""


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


def _formula(value: Any) -> Any:
    value = _plain(value)
    if not isinstance(value, str) and not (isinstance(value, int | float) and abs(value) <= 1e300):
        raise ValueError("expected a number, or an expression as text")
    return value


def _quantity(value: Any) -> Any:
    if isinstance(value := _formula(value), bool):
        raise ValueError("expected a number, or an expression as text")
    return value


def _never_negative(value: Any) -> Any:
    if not isinstance(value := _quantity(value), str) and value < 0:
        raise ValueError("it cannot be negative")
    return value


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
Formula = Annotated[StrictBool | StrictInt | StrictFloat | StrictStr, BeforeValidator(_formula)]
Quantity = Annotated[StrictInt | StrictFloat | StrictStr, BeforeValidator(_quantity)]
Size = Annotated[StrictInt | StrictFloat | StrictStr, BeforeValidator(_never_negative)]
Phrase = Annotated[str, BeforeValidator(texts.phrase)]


class Expression(NamedTuple):
    subject: str
    """Where it stands, as the start of a sentence."""
    text: str
    sets: str | None = None


class _Checked(BaseModel):
    """A frozen record that reports a mistake as one `RuleError`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **keys: Any) -> None:
        known = type(self).model_fields
        for key in keys:
            if key not in known:
                is_misplaced = isinstance(self, Action) and key in Rules.model_fields
                hint = "It is a rule of its own: in a file, put it above the first table."
                raise RuleError(
                    f"{self._lacks(keys, key)}. {hint if is_misplaced else suggestion(key, known)}"
                )
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise self._first_mistake(error, keys) from None

    @classmethod
    def _lacks(cls, keys: dict[str, Any], key: str) -> str:
        return f"There is no rule called {quoted(key)}"

    @classmethod
    def _subject(cls, keys: dict[str, Any]) -> str:
        return "The rule"

    @classmethod
    def _first_mistake(cls, error: ValidationError, keys: dict[str, Any]) -> RuleError:
        mistake = error.errors()[0]
        cause = mistake.get("ctx", {}).get("error")
        if isinstance(cause, RuleError):
            return cause
        key, *path = mistake["loc"]
        if mistake["type"] == "missing":
            return RuleError(f"An implication needs {quoted(key)}: a column and 'up' or 'down'.")
        place = f"{key} for {quoted(path[0])}" if path and isinstance(keys.get(str(key)), Mapping) else key
        reason = str(cause) if cause else mistake["msg"].replace("Input should be", "expected")
        return RuleError(f"{cls._subject(keys)} {place} cannot be {quoted(mistake['input'])}: {reason}.")

    def __repr__(self) -> str:
        given = (f"{key}={getattr(self, key)!r}" for key in self.model_dump(exclude_unset=True))
        return f"{type(self).__name__}({', '.join(given)})"


class Implies(_Checked):
    """If one feature ends up higher or lower than it began, another must too.

    An effect can trigger the rule, or meet it. A shortfall is met by one last action on the `then` column,
    the smallest that is enough once its own effects are counted. That action is charged, banded and counted.
    If the column is closed, missing or already used, the plan is refused.

    Args:
        when: A number or an ordinal, and "up" or "down".
        then: Another, and the way that it must go.
        per_unit: How far, for each unit or rank of the first. Without it, any move is enough.

    Examples:
        >>> import wayforward as wf
        >>> two_years_a_level = wf.Implies(when=("education", "up"), then=("age", "up"), per_unit=2)
        >>> wf.Rules(implies=[two_years_a_level]).implies[0].then
        ('age', 'up')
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


class Action(_Checked):
    """Something that a person can do. In TOML it is an `[[actions]]` table with a `name`.

    Each argument but `name`, `step` and `say` may be an expression, which reads the row just before the step.
    `old.x` is the original row's cell, and `action.amount` the amount, anywhere but in `when` and `amount`.

    Args:
        name: What results and other rules call it.
        when: A condition under which it is open.
        amount: The least and the most. Without it, the action is taken or not. A training row may have up to
            1,000,000 amounts, and for a later row only so many are open.
        step: An amount is the least plus a whole number of these. The default is 1.
        sets: The new value of each column that it changes at once. A level goes in quotes of its own. Setting
            a dummy column to 1 sets its whole group.
        each_month: The same, for each month that it takes. These win over the rules' own.
        cost: The effort, which plans keep as low as they can; 1 by default. Of amounts that cost the same, a
            plan asks for the least.
        money: What it takes of `max_money`. It is negative if it brings money in, and that step then comes
            first where the order makes no other difference.
        months: How many whole months it takes.
        say: The advice. `{amount}`, `{money}` and `{months}` stand for their numbers. An amount has the unit
            that `units` gives the action, or that stands beside it here, or else that of the column which it
            is added to. For letters in several languages, give a table such as `{"en": ..., "de": ...}`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> pay = wf.Action(
        ...     "pay",
        ...     amount=(500, "debt"),
        ...     step=500,
        ...     sets={"debt": "debt - action.amount"},
        ...     cost="action.amount / 1000",
        ...     say="Pay ${amount} off your debt",
        ... )
        >>> result = explainer.set_params(rules=wf.Rules(actions=[pay])).fit(X).explain(X)
        >>> result.steps["amount"].dropna().tolist()
        [4000.0]
    """

    name: Phrase
    when: StrictStr | None = None
    amount: Annotated[tuple[Quantity, Quantity], BeforeValidator(_pair)] | None = None
    step: Positive = 1.0
    sets: dict[Name, Formula] = {}
    each_month: dict[Name, Formula] = {}
    cost: Size = 1
    money: Quantity = 0
    months: Size = 0
    say: Annotated[Text, BeforeValidator(texts.saying)] | None = None

    def __init__(self, /, name: str | None = None, **keys: Any) -> None:
        if name is None:
            raise RuleError("An action needs a name.")
        super().__init__(name=name, **keys)

    @classmethod
    def _lacks(cls, keys: dict[str, Any], key: str) -> str:
        return f"{cls._subject(keys)} there is no key {quoted(key)}"

    @classmethod
    def _subject(cls, keys: dict[str, Any]) -> str:
        return f"In the action {quoted(keys['name'])},"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        says_amount = any("{amount}" in line for line in texts.lines_in(self.say))
        if self.amount is None and ("step" in self.model_fields_set or says_amount):
            key = "step" if "step" in self.model_fields_set else "say"
            raise RuleError(f"{place_in(self, key)} needs an amount, such as amount=(100, 5000).")
        if self.each_month and self.months == 0:
            raise RuleError(
                f"{place_in(self, 'each_month')} would never apply: say how many months it takes."
            )
        if not self.sets and self.months == 0:
            raise RuleError(f"The action {quoted(self.name)} changes nothing: give it sets, or months.")
        _parse_all(_expressions_of(self))
        return self


def place_in(action: Action, key: str, column: str | None = None) -> str:
    """For a message, as the start of a sentence."""
    return f"In the action {quoted(action.name)}, {key}{'' if column is None else f' for {quoted(column)}'}"


def _expressions_of(action: Action) -> Iterator[Expression]:
    for key in ("when", "amount", "cost", "money", "months"):
        for given in own if isinstance(own := getattr(action, key), tuple) else [own]:
            if isinstance(given, str):
                yield Expression(place_in(action, key), given)
    for key in ("sets", "each_month"):
        yield from (
            Expression(place_in(action, key, name), str(one), name)
            for name, one in getattr(action, key).items()
        )


def _parse_all(expressions: Iterable[Expression]) -> None:
    for subject, text, _ in expressions:
        with explaining(subject):
            parse(text)


def _actions(value: Any) -> Any:
    if isinstance(value, Mapping):
        raise RuleError(
            "The rule actions is a list. In a file, begin each action with [[actions]] and a name."
        )
    if len(actions := _sequence(value)) > MOST_ACTIONS:
        raise RuleError(f"The rules have {len(actions):,} actions, past the limit of {MOST_ACTIONS}.")
    return actions


class Rules(_Checked):
    """What a plan may change, how far, and at what cost. Every key is optional, and is a TOML key too.

    Args:
        immutable: Columns that never change, even as an effect.
        indirect: Columns that cannot be acted on, but follow their causes.
        actionable: The columns that can be acted on. Every other is indirect, unless immutable. With
            `actions`, no column can unless it is listed, and if any action is listed, the others are closed.
        increase_only: Columns that never end below the original row's value.
        decrease_only: Columns that never end above it.
        ranges: By column, ends that take the place of the training range, as in `{"hours": (1, 60)}`. They
            may be wider. An end of None is the training range's; in TOML, write `inf` or `-inf`. An ordinal's
            ends are levels.
        max_change: By column, how far from the original row: either way, or (down, up), as in `{"age": 10,
            "amount": ("-30%", 0)}`. Ordinals count ranks.
        increments: By column: an action sets a multiple of this. The default is the power of ten at or below
            a hundredth of the standard deviation, and no finer than the data. A few stray values count for
            neither.
        allowed: By column, the only values to move to. For a number, they take the place of the increment.
        transitions: By column, where a listed original level may go, as in `{"savings": {"none": ["low"]}}`.
        categorical: Numbers that are really labels.
        ordinal: By column, its levels, lowest first. One that no training row has counts as a rank, but no
            plan leads there.
        one_hot: Lists of dummy columns that are one category, with or without a dropped level. In other
            rules, any of them names the group, and the column names are its levels.
        thermometer: Lists of dummy columns that are one ordinal, lowest first. Its levels are `none of these`
            and the column names. A row with a gap among them cannot be read.
        special: By column, codes that are not quantities, such as -9. They count as missing, and no plan ends
            on one.
        implies: A list of `Implies`.
        derived: By column, the expression that works it out after every action. It is free, never acted on,
            and never clipped or banded. It keeps the row's own difference from the formula, and is rounded
            only in an integer column, or in a whole one where the row's own cell was. A formula that most
            training rows contradict, zeros aside, is an error, and fewer give a warning.
        require: Conditions that every plan meets, also for a row that starts in breach. To ask only that it
            gets no worse, write `debt <= max(5000, old.debt)`.
        context: Columns that rules and targets may read, and actions may set, but that the model never sees.
        actions: Up to 200 of `Action`.
        each_month: By column, its new value in each month that an action takes.
        max_money: The most that a plan's actions may take: a number, or an expression on the original row.
            One that is unknown or negative allows nothing.
        max_months: The same, for months. A plan takes 600 at most.
        policy: By name, conditions that a yes needs as well as the model's. One that is unknown fails.
        costs: By column or action, a weight on its cost. The default is 1. A column with one training value
            moves only if it is named here, at that cost for each unit or rank.
        max_actions: The most actions in a plan.
        band: How many standard deviations from what its causes predict an action may set a number: 2.5.
        min_probability: How likely, given its causes, a level that an action sets must be: 0.01.
        overshoot: How much further a person may go and still get a yes: 0.5 standard deviations. Or by column
            or action, in its own units, and the others keep 0.5. With 0, it is off.
        confidence: The chance of a yes that a plan needs, over the doubt in effects and over rivals: 0.95,
            and at most 0.999. With 0, it is off.
        plausibility: The weight of a further cost on setting a value that is unusual given its causes: 0.
        names: By column or action, what advice, letters, plots and reports call it, as in mid-sentence.
        units: By column or action, or for `money`: `"months"`, `"${}"`, `"{:.0%}"` or `"{:,.1f} kg"`. Braces
            mark the number's place, and a format's decimals are the fewest to write.
        verbs: By column, a letter's verbs for `up` and `down`, as in `{"debt": {"down": "Pay off"}}`. One
            verb alone stands for both, and for a change of level.
        levels: By column, a letter's words for its levels.
        outcome: The words for `yes` and `no`, as in `{"yes": "Approved", "no": "Declined"}`.
        reasons: By code, a `text` and either the `columns` that it groups or the `policy` that it words.

    Raises:
        RuleError: A rule is malformed or contradicts another. One that does not fit the table raises at
            `fit`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> rules = wf.Rules(require=["debt >= old.debt - 3500"])
        >>> explainer.explain(X, rules=rules).counterfactuals
             age  income  debt  credit_score
        ben   31   45000  5500           655
    """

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
    thermometer: Annotated[tuple[Names, ...], BeforeValidator(_sequence)] = ()
    special: dict[Name, Values] = {}
    implies: Annotated[tuple[Implies, ...], BeforeValidator(_sequence)] = ()
    derived: dict[Name, StrictStr] = {}
    require: Annotated[tuple[StrictStr, ...], BeforeValidator(_sequence)] = ()
    context: Names = ()
    actions: Annotated[tuple[Action, ...], BeforeValidator(_actions)] = ()
    each_month: dict[Name, Formula] = {}
    max_money: Size | None = None
    max_months: Size | None = None
    policy: dict[Phrase, StrictStr] = {}
    costs: dict[Name, Positive] = {}
    max_actions: Annotated[int, Field(ge=1, strict=True), BeforeValidator(_plain)] | None = None
    band: Positive = 2.5
    min_probability: Annotated[float, Field(ge=0, lt=1, strict=True), BeforeValidator(_plain)] = 0.01
    overshoot: Annotated[float | dict[str, float], BeforeValidator(_sizes)] = OVERSHOOT
    confidence: Annotated[float, BeforeValidator(_level_of_confidence)] = 0.95
    plausibility: Annotated[float, Field(le=1e6), BeforeValidator(_size)] = 0.0
    names: dict[Name, Annotated[Text, BeforeValidator(texts.text)]] = {}
    units: dict[Name, Annotated[Text, BeforeValidator(texts.unit)]] = {}
    verbs: dict[Name, Annotated[dict[str, Text], BeforeValidator(texts.verb)]] = {}
    levels: dict[Name, Annotated[dict[str, Text], BeforeValidator(texts.level_names)]] = {}
    outcome: Annotated[dict[str, Text], BeforeValidator(texts.outcome)] = {}
    reasons: dict[Name, Annotated[dict[str, Any], BeforeValidator(texts.reason)]] = {}

    if TYPE_CHECKING:  # Or a checker would ask for the fields' tuples, where lists and dicts will do.

        def __init__(self, /, **keys: Any) -> None: ...

    @classmethod
    def from_toml(cls, path: str | PathLike[str]) -> Self:
        """Read rules from a TOML file with the same keys.

        Args:
            path: A file of up to 10 MiB.

        Examples:
            >>> import wayforward as wf
            >>> from pathlib import Path
            >>> _ = Path("rules.toml").write_text("max_actions = 3")
            >>> wf.Rules.from_toml("rules.toml")
            Rules(max_actions=3)
        """
        keys = read_keys(Path(path), cls.model_fields)
        try:
            return cls(**keys)
        except RuleError as error:
            raise RuleError(f"{path}: {error}") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        groups = {key: getattr(self, key) for key in ("one_hot", "thermometer")}
        dummies = {key: [name for group in own for name in group] for key, own in groups.items()}
        _exclusive(immutable=self.immutable, indirect=self.indirect, actionable=self.actionable or ())
        _exclusive(derived=self.derived, immutable=self.immutable)
        _exclusive(derived=self.derived, actionable=self.actionable or ())
        _parse_all(expressions_in(self))
        _distinct((action.name for action in self.actions), "The rule actions")
        _exclusive(increase_only=self.increase_only, decrease_only=self.decrease_only)
        _exclusive(categorical=self.categorical, ordinal=self.ordinal, **dummies)
        for key, own in groups.items():
            _distinct(dummies[key], f"The rule {key}")
            if not all(own):
                raise RuleError(f"The rule {key} has an empty group.")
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


def expressions_in(rules: Rules) -> Iterator[Expression]:
    for key in ("derived", "policy", "each_month"):
        for name, text in getattr(rules, key).items():
            yield Expression(
                f"The rule {key} for {quoted(name)}", str(text), name if key == "each_month" else None
            )
    yield from (Expression("The rule require", text) for text in rules.require)
    for key in ("max_money", "max_months"):
        if isinstance(text := getattr(rules, key), str):
            yield Expression(f"The rule {key}", text)
    for action in rules.actions:
        yield from _expressions_of(action)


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
