"""Named actions and the clauses of a policy, bound to a schema."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wayforward.arrays import Floats
from wayforward.errors import RuleError, listing, quoted, suggestion
from wayforward.rules.expressions.compiling import compile_condition, compile_number, compile_value
from wayforward.rules.expressions.evaluation import Cells, Term
from wayforward.rules.expressions.syntax import explaining, parse
from wayforward.rules.spec import Action, place_in
from wayforward.tables.schema import Feature, Kind, Schema

MOST_AMOUNTS = 1_000_000
MOST_MONTHS = 600
_TYPICAL_ROWS = 64
_NOISE = 1e-9
_FURTHEST = 1e6
_BARELY = 1e-6


def typical_rows(schema: Schema) -> Floats:
    """Encoded rows made up from the schema alone, so that a scale is the same after loading."""
    features = schema.features
    shares = np.arange(1, _TYPICAL_ROWS + 1)[:, None] * np.sqrt(4 * np.arange(len(features)) + 2) % 1
    mean, sd, low, high = np.array([[one.mean, one.sd, one.low, one.high] for one in features]).T
    numbers, n_levels = (
        np.clip(mean + (4 * shares - 2) * sd, low, high),
        [len(one.levels) for one in features],
    )
    return np.asarray(np.where(n_levels, np.floor(shares * n_levels), numbers))


@dataclass(frozen=True)
class BoundAction:
    """Its amounts are numbered from 1. An action with no amount has one, which nothing reads."""

    stated: Action
    when: Term | None
    low: Term
    high: Term
    cost: Term
    money: Term
    months: Term
    sets: dict[int, Term]
    own_months: dict[int, Term]
    calendar: dict[int, Term]
    """By feature: its own `each_month`, and the rules' if it takes any time."""

    @classmethod
    def of(cls, action: Action, calendar: dict[int, Term], schema: Schema) -> Self:
        has_amount = action.amount is not None

        def number(key: str, given: object, has_amount: bool) -> Term:
            with explaining(place_in(action, key)):
                return compile_number(str(given), schema, has_amount=has_amount)

        with explaining(place_in(action, "when")):
            when = None if action.when is None else compile_condition(action.when, schema)
        low, high = (number("amount", end, False) for end in action.amount or (1, 1))
        cost, money, months = (
            number(key, getattr(action, key), has_amount) for key in ("cost", "money", "months")
        )
        sets, own = (
            assignments(getattr(action, key), schema, place_in(action, key), has_amount=has_amount)
            for key in ("sets", "each_month")
        )
        return cls(
            action,
            when,
            low,
            high,
            cost,
            money,
            months,
            sets,
            own,
            {} if months == Term("number") else calendar,
        )

    @property
    def name(self) -> str:
        return self.stated.name

    @property
    def has_amount(self) -> bool:
        return self.stated.amount is not None

    @cached_property
    def takes_time(self) -> bool:
        return self.months != Term("number")

    @cached_property
    def monthly(self) -> dict[int, Term]:
        return self.calendar | self.own_months

    @cached_property
    def rates(self) -> dict[int, Term]:
        """For each counter that no other monthly formula reads or moves: what one month adds to it."""
        rates = {}
        for at, term in self.monthly.items():
            rate, own = replace(term, parts=(Term("number"), *term.parts[1:])), Term("column", value=at)
            is_counter = term.parts[:1] == (own,) and set(term.form.split()) <= {"+", "-"}
            is_read = any(at in other.reads() for key, other in self.monthly.items() if key != at)
            if is_counter and not is_read and not self.monthly.keys() & rate.reads():
                rates[at] = rate
        return rates

    @cached_property
    def writes(self) -> list[int]:
        return sorted({*self.sets, *self.monthly})

    @cached_property
    def terms(self) -> list[Term]:
        own = [self.low, self.high, self.cost, self.money, self.months, *self.sets.values()]
        return [*own, *self.own_months.values(), *([] if self.when is None else [self.when])]

    @cached_property
    def reads(self) -> list[int]:
        return sorted({at for term in (*self.terms, *self.monthly.values()) for at in term.reads()})

    @cached_property
    def needs(self) -> list[int]:
        """The cells that must be known. One that only the rules' own `each_month` moves may stay unknown."""

        def read(term: Term) -> set[int]:
            return {*term.reads(), *term.reads("old")}

        shared = (read(term) - {at} for at, term in self.calendar.items() if at not in self.own_months)
        return sorted({*self.sets, *self.own_months}.union(*map(read, self.terms), *shared))

    @cached_property
    def may_refund(self) -> bool:
        return not self.money.is_never_negative(self.low.is_never_negative(False))

    def count(self, cells: Cells) -> Floats:
        """How many amounts there are in each row, whether or not the action is open."""
        steps = (self.high.on(cells) - self.low.on(cells)) / self.stated.step
        return np.asarray(np.fmax(np.floor(steps + _NOISE) + 1, 0))


def assignments(
    formulas: Mapping[str, object], schema: Schema, subject: str, *, has_amount: bool = False
) -> dict[int, Term]:
    """By feature. `subject` is the start of a sentence about them."""
    by_feature: dict[int, dict[str, str]] = {}
    for name, formula in formulas.items():
        if name not in schema.positions:
            hint = suggestion(name, schema.positions)
            raise RuleError(f"{subject} names {quoted(name)}, which is no column. {hint}")
        by_feature.setdefault(schema.positions[name], {})[name] = str(formula)
    terms = {}
    for at, own in by_feature.items():
        feature, (name, text) = schema.features[at], next(iter(own.items()))
        if feature.kind is Kind.OPAQUE:
            raise RuleError(f"{subject} names {quoted(name)}, which holds free text, dates or identifiers.")
        with explaining(f"{subject} for {quoted(name)}"):
            if own.keys() & set(feature.dummies):
                terms[at] = _by_dummies(feature, at, own, subject)
            else:
                terms[at] = compile_value(text, schema, feature, has_amount=has_amount)
    return terms


def flag_of(formula: object) -> bool | None:
    """None unless the formula is a plain 0 or 1."""
    node = parse(str(formula))
    return bool(node.value) if node.form == "number" and node.value in (0, 1) else None


def _by_dummies(feature: Feature, at: int, formulas: dict[str, str], subject: str) -> Term:
    """A group's level, from some of its dummies set to 0 or 1. The others follow."""
    codes = np.arange(len(feature.levels))
    for name, text in formulas.items():
        flag = flag_of(text) if name in feature.dummies else None
        codes = (
            codes[:0] if flag is None else codes[feature.is_on(feature.dummies.index(name), codes) == flag]
        )
    if len(codes) == 1:
        return Term("number", value=float(codes[0]))
    if not len(codes) or not feature.thermometer:
        raise RuleError(
            f"{subject} leaves {quoted(feature.name)} unclear: {listing(feature.dummies)} are one feature. "
            f"Set one to 1, or set {quoted(feature.name)} to a level, such as \"'{feature.dummies[0]}'\"."
        )
    raised = Term("max", (Term("column", value=at), Term("number", value=float(codes[0]))))
    return Term("min", (raised, Term("number", value=float(codes[-1]))))


@dataclass(frozen=True)
class Clause:
    """One named condition of the policy."""

    name: str
    text: str
    term: Term
    scale: float
    """How far a typical row is from where the condition turns."""

    @classmethod
    def of(cls, name: str, text: str, schema: Schema) -> Self:
        with explaining(f"The rule policy for {quoted(name)}"):
            term = compile_condition(text, schema)
        rows = typical_rows(schema)
        gaps = term.shortfall(rows, rows) + term.shortfall(rows, rows, wanted=False)
        gaps = gaps[np.isfinite(gaps) & (gaps > _NOISE)]
        return cls(name, text, term, float(np.median(gaps)) if len(gaps) else 1.0)

    def shortfall(self, origin: Floats, values: Floats) -> Floats:
        """0 only where it is known to hold. Otherwise how far off that is, on the scale of a margin."""
        gaps = np.zeros(len(values))
        if len(at := np.flatnonzero(self.term(origin, values) != 1)):
            gaps[at] = np.arcsinh(
                (self.term.shortfall(origin[at], values[at]) / self.scale).clip(_BARELY, _FURTHEST)
            )
        return gaps
