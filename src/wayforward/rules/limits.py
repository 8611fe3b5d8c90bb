"""What a rule does, and `Limits`: all the rules in force, as arrays over a schema's features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import joined
from wayforward.rules.actions import MOST_MONTHS, BoundAction, Clause
from wayforward.rules.expressions.evaluation import Term
from wayforward.rules.formulas import Condition, Formula
from wayforward.rules.spec import Rules
from wayforward.rules.texts import Phrasing
from wayforward.tables import numbers
from wayforward.tables.cells import level_text, read_number
from wayforward.tables.noise import noise, noise_of_sum
from wayforward.tables.schema import Kind, Schema

ROW = -1
"""In place of a feature's position, for what concerns no single feature."""
BUDGETS = ("max_money", "max_months")
_BUDGET_NOISE = 1e-12

Checks = Iterable[tuple[int, int, Bools]]
"""A feature or `ROW`, a number that tells the rule's clauses apart, and the rows that break that clause."""
Sentences = Iterable[tuple[int, str]]
"""A feature or `ROW`, and what is said of it. No sentence starts with a name, whose case is the user's."""
Refusals = Iterable[tuple[str, Bools | bool]]
"""A sentence, and the values that it is said of."""


class Ends(NamedTuple):
    """End states to check, and the rows that they began as."""

    origin: Floats
    values: Floats
    settled: bool = True
    """If not, a state may still owe an action under `implies`."""
    mended: bool = True
    """If not, it may still break a `require` that its row began by breaking, if by no more."""
    stepped: bool = False
    """Whether World stepped to it, and so has worked out its derived cells already."""
    n_actions: Ints | None = None
    """For plans that World did not hold to `max_actions`."""


class Rule:
    """One kind of rule. Every subclass is in force, and overrides what it needs; see kinds.py."""

    turn: ClassVar[int] = 0
    """Breaches are listed by this, and then in the order in which the rules are described."""
    freezes: ClassVar[bool] = False
    """Only such a rule is named when a feature that cannot change does."""

    def bind(self, rules: Rules, limits: "Limits") -> None:
        """Check its keys against the schema. Write what World reads to `limits`, and keep the rest."""

    def tighten(self, request: Rules, limits: "Limits", fitted: "Limits") -> None:
        """Add a request's keys to `limits`, which began as a copy of `fitted`. Refuse any that loosen."""
        self.bind(request, limits)

    def narrow(self, limits: "Limits", origin: Floats, low: Floats, high: Floats) -> None:
        """For a rule that bounds each cell: move the bounds in, never past `origin`. Clause 0 is `low`."""

    def check(self, limits: "Limits", ends: Ends) -> Checks:
        """For any other rule on the end state."""
        return ()

    def sentence(self, limits: "Limits", at: int, clause: int) -> str:
        """One clause that `narrow` or `check` found broken."""
        raise NotImplementedError

    def refusals(self, limits: "Limits", at: int, values: Floats) -> Refusals:
        """Why no action sets this feature to some of these values, whatever the row."""
        return ()

    def describe(self, limits: "Limits") -> Sentences:
        return ()


class Breach(NamedTuple):
    rule: Rule
    feature: int
    clause: int
    rows: Bools


@dataclass(frozen=True)
class Implication:
    when: int
    when_sign: int
    then: int
    then_sign: int
    per_unit: float | None
    whole: bool
    """Whether both features hold whole numbers or ranks, in which any difference is a real one."""

    def _moved(self, origin: Floats, values: Floats, feature: int, sign: int) -> Bools:
        start, end = origin[:, feature], values[:, feature]
        return np.asarray((end - start) * sign > (0 if self.whole else noise_of_sum(end, -start)))

    def goal(self, origin: Floats, values: Floats) -> Floats:
        """The nearest value of the `then` feature that is enough; NaN where the rule asks for nothing."""
        start, sign = origin[:, self.then], self.then_sign
        if self.per_unit is None:
            goal = np.nextafter(start if self.whole else start + 3 * sign * noise(start), sign * np.inf)
        else:
            before, now = origin[:, self.when], values[:, self.when]
            asked = sign * self.per_unit * self.when_sign * (now - before)
            slack = noise_of_sum(start, asked) + self.per_unit * noise_of_sum(now, -before)
            goal = start + asked - sign * slack
        # A missing value cannot move, so nothing is enough.
        goal = np.where(np.isnan(start), sign * np.inf, goal)
        return np.where(self._moved(origin, values, self.when, self.when_sign), goal, np.nan)

    def unmet(self, origin: Floats, values: Floats) -> Bools:
        if self.per_unit is None:  # Any move will do, so there is no goal to work out.
            moved = self._moved(origin, values, self.when, self.when_sign)
            return moved & ~self._moved(origin, values, self.then, self.then_sign)
        goal = self.goal(origin, values)
        short: Bools = ~np.isnan(goal) & ~((values[:, self.then] - goal) * self.then_sign >= 0)
        return short


@dataclass
class Limits:
    """Arrays have one entry a feature. An ordinal's are in ranks. Only binding changes any of it."""

    schema: Schema
    stated: Rules
    """The rules that were in force at fitting."""
    rules: tuple[Rule, ...]
    settable: Bools
    """The features that the rules let a plan set."""
    priced: Bools
    """Those whose change has a cost: a natural one, or one from the rule `costs`."""
    may_rise: Bools
    may_fall: Bools
    low: Floats
    high: Floats
    most_change: Floats
    """Shape (2, features): the largest fall and the largest rise."""
    most_share: Floats
    """The same, as shares of the row's own value."""
    moves: dict[int, Bools]
    """For a feature with levels: from the original level (row), where it may end (column)."""
    weights: Floats
    band: float
    min_probability: float
    overshoot: Floats
    """How much further than asked a person may go with each number, in its own units."""
    confidence: float
    plausibility: float = 0.0
    max_actions: int | None = None
    listed: dict[int, Floats] = field(default_factory=dict)
    """For a number with a list of allowed values: those, sorted."""
    implications: tuple[Implication, ...] = ()
    formulas: dict[int, Formula] = field(default_factory=dict)
    """For each derived feature."""
    conditions: tuple[Condition, ...] = ()
    names: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    """By feature, for those that have them: how sentences in English name it, and write its amounts."""
    phrasing: Phrasing = field(default_factory=Phrasing)
    actions: tuple[BoundAction, ...] = ()
    open_actions: dict[str, float] = field(default_factory=dict)
    """Those that a plan may take, each with what its cost is multiplied by."""
    action_overshoot: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    """Shape (2, actions): a window in standard deviations of a row's amounts, and one as an amount."""
    budgets: dict[str, dict[str, Term]] = field(default_factory=dict)
    """For those of `BUDGETS` that are stated: each limit, by its text."""
    policy: tuple[Clause, ...] = ()

    @cached_property
    def written(self) -> Bools:
        """The features that some action's formula sets."""
        return np.isin(np.arange(len(self.low)), [at for action in self.actions for at in action.writes])

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """`low` and `high` for column levers and effects, which keep the range that a formula may leave."""
        trained = np.array([[one.low, one.high] for one in self.schema.features]).T
        low, high = np.where(self.written & np.isinf([self.low, self.high]), trained, [self.low, self.high])
        return low, high

    def budgets_of(self, origin: Floats) -> Floats:
        """Rows by `BUDGETS`, with room for float noise. One that is unknown or negative allows nothing."""
        most = np.tile([np.inf, MOST_MONTHS], (len(origin), 1))
        for at, key in enumerate(BUDGETS):
            for term in self.budgets.get(key, {}).values():
                most[:, at] = np.minimum(most[:, at], np.fmax(term(origin, origin), 0.0))
        return np.asarray(most + _BUDGET_NOISE * (1 + most))

    def short_of_policy(self, origin: Floats, values: Floats) -> Floats:
        """0 for the rows that meet it, and otherwise how far they are from that."""
        return sum((clause.shortfall(origin, values) for clause in self.policy), np.zeros(len(values)))

    @property
    def inputs(self) -> dict[int, list[int]]:
        """For each derived feature, those that its formula reads."""
        return {child: list(formula.inputs) for child, formula in self.formulas.items()}

    @cached_property
    def actionable(self) -> Bools:
        return self.settable & self.priced

    @property
    def mutable(self) -> Bools:
        return self.may_rise | self.may_fall

    @cached_property
    def codes(self) -> dict[int, Floats]:
        """For a number, its special codes. They are not quantities, so no plan ends on one."""
        codes = {}
        for position, feature in enumerate(self.schema.features):
            read = np.array([read_number(code) for code in feature.special], dtype=np.float64)
            if feature.kind is Kind.NUMBER and np.isfinite(read).any():
                codes[position] = read[np.isfinite(read)]
        return codes

    def possible(self, origin: Floats) -> tuple[Floats, Floats]:
        """The bounds that describe the world. Effects are clipped to them."""
        low, high = self._widest
        return (
            np.where(self.may_fall, np.minimum(low, origin), origin),
            np.where(self.may_rise, np.maximum(high, origin), origin),
        )

    def certain(self, origin: Floats) -> tuple[Floats, Floats]:
        """Those of them that are beyond doubt: no change, the ends of a scale, and zero if none is below."""
        features, (low, high) = self.schema.features, self._widest
        is_flag = np.array([one.whole for one in features]) & (low == 0) & (high == 1)
        is_scale = is_flag | [one.has_levels for one in features]
        floor = np.where((low >= 0) & (origin >= 0), 0.0, -np.inf)
        low = np.where(is_scale, np.minimum(low, origin), floor)
        high = np.where(is_scale, np.maximum(high, origin), np.inf)
        return np.where(self.mutable, low, origin), np.where(self.mutable, high, origin)

    @cached_property
    def _widest(self) -> tuple[Floats, Floats]:
        features = self.schema.features
        low = np.minimum(self.reach[0], [feature.low for feature in features])
        high = np.maximum(self.reach[1], [feature.high for feature in features])
        whole = [feature.whole for feature in features]
        return np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """`low` and `high`, with room for float noise."""
        return self.low - noise(self.low), self.high + noise(self.high)

    def acceptable(self, origin: Floats, rules: Iterable[Rule] = ()) -> tuple[Floats, Floats]:
        """The bounds that an end state must keep, under these `rules` or all. NaN for a cell that is."""
        low, high = np.full_like(origin, -np.inf), np.full_like(origin, np.inf)
        for rule in rules or self.rules:
            rule.narrow(self, origin, low, high)
        return low, high

    def kept(
        self,
        origin: Floats,
        values: Floats,
        bounds: tuple[Floats, Floats] | None = None,
        *,
        settled: bool = True,
        mended: bool = True,
        stepped: bool = False,
        n_actions: Ints | None = None,
    ) -> Bools:
        """Which end states keep every rule. `bounds` are `acceptable(origin)`; `Ends` explains the rest."""
        low, high = bounds or self.acceptable(origin)
        inside = ((values >= low) & (values <= high)) | (np.isnan(values) & np.isnan(origin))
        sound = np.asarray(np.asfortranarray(inside).all(axis=1))
        ends = Ends(origin, values, settled, mended, stepped, n_actions)
        for rule in self.rules:
            for _, _, broken in rule.check(self, ends):
                sound &= ~broken
        return sound

    def breaches(self, ends: Ends) -> Iterator[Breach]:
        """What `kept` finds, clause by clause."""
        for rule in sorted(self.rules, key=lambda rule: rule.turn):
            low, high = self.acceptable(ends.origin, [rule])
            beyond = np.stack([ends.values < low, ends.values > high])
            bounds = [
                (at, side, beyond[side, :, at]) for side, at in np.argwhere(beyond.any(axis=1)).tolist()
            ]
            for at, clause, rows in (*bounds, *rule.check(self, ends)):
                if rows.any() and (at == ROW or self.mutable[at] or rule.freezes):
                    yield Breach(rule, at, clause, rows)

    def name(self, *positions: int, word: str = "or") -> str:
        """Features as sentences call them."""
        names = (self.schema.features[at].name for at in positions)
        return joined((self.names.get(name, name) for name in names), word)

    def amount(self, at: int, value: float, *, in_full: bool = True) -> str:
        feature = self.schema.features[at]
        if feature.has_levels:
            return level_text(feature.levels[int(value)])
        return numbers.amount(value, feature.increment, self.units.get(feature.name), in_full=in_full)

    def between(self, at: int, low: float, high: float) -> str:
        if not np.isfinite(low):
            return f"at or below {self.amount(at, high)}"
        if not np.isfinite(high):
            return f"at or above {self.amount(at, low)}"
        return f"between {self.amount(at, low, in_full=False)} and {self.amount(at, high)}"
