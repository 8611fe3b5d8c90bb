"""The kinds of rule on columns, each a class that binds, tightens, checks and describes itself.

They are bound and described in the order in which they stand here, after action_kinds.py and phrases.py.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import TypeVar

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.errors import MOST_JOINED, RuleError, joined, quoted, suggestion
from wayforward.rules import action_kinds, phrases  # noqa: F401 - Defining a rule puts it in force.
from wayforward.rules.binding import encode_value, entries, flags, locate, loosening, named_level
from wayforward.rules.expressions.compiling import compile_condition, compile_number, is_yes_or_no
from wayforward.rules.expressions.syntax import explaining
from wayforward.rules.formulas import Condition, Formula
from wayforward.rules.grid import Grid
from wayforward.rules.limits import ROW, Checks, Ends, Implication, Limits, Refusals, Rule, Sentences
from wayforward.rules.spec import OVERSHOOT, Rules, implication_text, parse_amount
from wayforward.tables import numbers
from wayforward.tables.cells import LevelFinder, numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import as_meant, noise_of_sum
from wayforward.tables.rarity import FEWEST_ROWS
from wayforward.tables.schema import Feature, Kind, Level, Schema

T = TypeVar("T")

_ORDERED = (Kind.NUMBER, Kind.ORDINAL)
_LEVELLED = (Kind.ORDINAL, Kind.CATEGORY)
_READABLE = (Kind.NUMBER, *_LEVELLED)
_SIGNS = {"up": 1, "down": -1}
_VERBS = ("lower", "raise")


def bind(rules: Rules, schema: Schema) -> Limits:
    """Check the rules against the schema. Where they are silent, a plan keeps to what training saw."""
    features = schema.features
    moves = {at: np.ones((len(one.levels),) * 2, bool) for at, one in enumerate(features) if one.has_levels}
    limits = Limits(
        schema,
        rules,
        tuple(kind() for kind in Rule.__subclasses__()),
        settable=np.ones(len(features), dtype=bool),
        priced=np.array([one.has_natural_cost for one in features]),
        may_rise=np.ones(len(features), dtype=bool),
        may_fall=np.ones(len(features), dtype=bool),
        low=np.array([one.low for one in features]),
        high=np.array([one.high for one in features]),
        most_change=np.full((2, len(features)), np.inf),
        most_share=np.full((2, len(features)), np.inf),
        moves=moves,
        weights=np.ones(len(features)),
        band=rules.band,
        min_probability=rules.min_probability,
        overshoot=np.zeros(len(features)),
        confidence=rules.confidence,
    )
    for rule in limits.rules:
        rule.bind(rules, limits)
    return limits


def tighten(fitted: Limits, request: Rules) -> Limits:
    """The limits that keep both: sets unite, limits intersect and costs override."""
    shared = (
        fitted.schema,
        fitted.stated,
        *fitted.formulas.values(),
        *fitted.conditions,
        fitted.actions,
        fitted.policy,
    )
    limits = deepcopy(replace(fitted), {id(part): part for part in shared})  # `replace` drops what is cached.
    for rule in limits.rules:
        rule.tighten(request, limits, fitted)
    return limits


def describe(limits: Limits, *, banded: bool, doubted: bool = False) -> list[str]:
    """Every rule in force, with those on one feature together.

    `banded`: some action has causes. `doubted`: there are effects or rivals for `confidence` to be about.
    """
    said: list[tuple[int, str]] = []
    for rule in limits.rules:
        if isinstance(rule, Ranges):  # The first that speaks of one feature at a time.
            first = len(said)
        if (banded or not isinstance(rule, Band)) and (doubted or not isinstance(rule, Confidence)):
            said += rule.describe(limits)
    said[first:] = sorted(said[first:], key=lambda one: (one[0] == ROW, one[0]))
    return list(dict.fromkeys(text for at, text in said if at == ROW or limits.mutable[at]))


class Reading(Rule):
    """The keys that went into the schema. A request may repeat any of their entries, and add none."""

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        for key in (
            "categorical",
            "ordinal",
            "one_hot",
            "thermometer",
            "context",
            "special",
            "increments",
            "derived",
        ):
            if not self._entries(request, key) <= self._entries(fitted.stated, key):
                raise RuleError(f"The rule {key} changes how the table is read, so it needs a new fit.")
        for key in ("actions", "each_month"):
            if not self._entries(request, key) <= self._entries(fitted.stated, key):
                raise RuleError(
                    f"The rule {key} changes what a step does, so it needs a new fit. "
                    "To close an action or change its cost, name it under actionable or costs."
                )

    def _entries(self, rules: Rules, key: str) -> set[object]:
        rule = getattr(rules, key)
        if key == "special":
            return {(name, code) for name, codes in rule.items() for code in codes}
        if key == "actions":
            return {json.dumps(action.model_dump(), sort_keys=True) for action in rule}
        if key == "one_hot":
            return set(map(frozenset, rule))
        return set(rule.items() if isinstance(rule, dict) else rule)


class MaxActions(Rule):
    turn = 2

    def bind(self, rules: Rules, limits: Limits) -> None:
        if rules.max_actions and limits.max_actions and rules.max_actions > limits.max_actions:
            raise loosening("max_actions")
        limits.max_actions = rules.max_actions or limits.max_actions

    def check(self, limits: Limits, ends: Ends) -> Checks:
        if limits.max_actions and ends.n_actions is not None:
            yield ROW, 0, ends.n_actions > limits.max_actions

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return (
            f"A plan has at most {limits.max_actions} {'action' if limits.max_actions == 1 else 'actions'}."
        )

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, self.sentence(limits, ROW, 0))] if limits.max_actions else []


class Immutable(Rule):
    freezes = True

    def bind(self, rules: Rules, limits: Limits) -> None:
        frozen = flags(limits.schema, "immutable", rules.immutable)
        frozen |= [feature.kind is Kind.OPAQUE for feature in limits.schema.features]
        limits.settable[frozen] = limits.may_rise[frozen] = limits.may_fall[frozen] = False

    def narrow(self, limits: Limits, origin: Floats, low: Floats, high: Floats) -> None:
        for at in (~limits.mutable).nonzero()[0]:
            low[:, at] = high[:, at] = origin[:, at]

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return _cannot("change", limits.name(at))

    def refusals(self, limits: Limits, at: int, values: Floats) -> Refusals:
        yield self.sentence(limits, at, 0), not limits.mutable[at]

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, _cannot("change", names)) for names in _in_batches(limits, ~limits.mutable)]


class Actionable(Rule):
    """`actionable` and `indirect`: which of the features that can change a plan may set."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        self._keep(rules, limits, lists_actions=bool(_of_actions(rules.actionable or (), limits)))
        if limits.actions and rules.actionable is None:
            limits.settable[:] = False

    def _keep(self, rules: Rules, limits: Limits, *, lists_actions: bool) -> None:
        schema, named = limits.schema, _of_actions(rules.actionable or (), limits)
        columns = [name for name in rules.actionable or () if name not in named]
        _check_names("actionable", columns, limits)
        listed = {"immutable": rules.immutable, "indirect": rules.indirect, "actionable": columns}
        roles = {key: flags(schema, key, names) for key, names in listed.items()}
        # Two dummy columns have different names but are one feature, so it takes a schema to see this.
        for first, second in combinations(roles, 2):
            if (both := roles[first] & roles[second]).any():
                raise RuleError(
                    f"The rules contradict each other: {quoted(schema.features[both.argmax()].name)} is both "
                    f"{first} and {second}. Its dummy columns are one feature."
                )
        limits.settable &= ~roles["indirect"]
        if rules.actionable is not None:
            limits.settable &= flags(schema, "actionable", columns, _READABLE)
        if lists_actions and rules.actionable is not None:
            limits.open_actions = {name: own for name, own in limits.open_actions.items() if name in named}

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        """A list leaves open what it names and no more, unless the request repeats the fitted actions."""
        named = _of_actions(request.actionable or (), limits)
        self._keep(request, limits, lists_actions=bool(named) or not request.actions)
        for key, may in (("actionable", fitted.settable), ("indirect", fitted.mutable)):
            for name in getattr(request, key) or ():
                if not (name in fitted.open_actions if name in named else may[limits.schema.positions[name]]):
                    raise loosening(key, name)

    def refusals(self, limits: Limits, at: int, values: Floats) -> Refusals:
        yield _cannot("set", f"{limits.name(at)} directly"), not limits.settable[at]
        yield unpriced(limits.name(at)), not limits.priced[at]

    def describe(self, limits: Limits) -> Sentences:
        for names in _in_batches(limits, limits.mutable & ~limits.settable):
            yield ROW, _cannot("set", f"{names} directly")
        for names in _in_batches(limits, limits.settable & ~limits.priced):
            yield ROW, unpriced(names)


class OneWay(Rule):
    """`increase_only` and `decrease_only`."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        limits.may_rise &= ~flags(limits.schema, "decrease_only", rules.decrease_only, _ORDERED)
        limits.may_fall &= ~flags(limits.schema, "increase_only", rules.increase_only, _ORDERED)

    def narrow(self, limits: Limits, origin: Floats, low: Floats, high: Floats) -> None:
        for bound, may in ((low, limits.may_fall), (high, limits.may_rise)):
            for at in (limits.mutable & ~may).nonzero()[0]:
                bound[:, at] = origin[:, at]

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return _cannot(_VERBS[clause], limits.name(at))

    def describe(self, limits: Limits) -> Sentences:
        for verb, may in zip(_VERBS, (limits.may_fall, limits.may_rise), strict=True):
            yield from ((ROW, _cannot(verb, names)) for names in _in_batches(limits, limits.mutable & ~may))


class Ranges(Rule):
    """A row that begins outside its range may stay, or move towards it."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        low, high = limits.low, limits.high
        for at, values in Allowed.numbers(rules, limits.schema).items():
            low[at], high[at] = min(low[at], values[0]), max(high[at], values[-1])
        for at, feature, _ in entries(limits.schema, "derived", rules.derived, _READABLE):
            if feature.kind is Kind.NUMBER:  # A formula goes where its inputs take it.
                low[at], high[at] = -np.inf, np.inf
        for at in np.flatnonzero(limits.written).tolist():
            if limits.schema.features[at].kind in _ORDERED and at not in Allowed.numbers(
                rules, limits.schema
            ):
                low[at], high[at] = -np.inf, np.inf
        self._overwrite(rules, limits)

    def _overwrite(self, rules: Rules, limits: Limits) -> None:
        low, high, listed = limits.low, limits.high, Allowed.numbers(rules, limits.schema)
        for at, feature, (start, end) in entries(limits.schema, "ranges", rules.ranges, _ORDERED):
            if start is not None:
                low[at] = encode_value(feature, "ranges", start)
            if end is not None:
                high[at] = encode_value(feature, "ranges", end)
            if low[at] > high[at]:
                raise RuleError(
                    f"The range ({quoted(start)}, {quoted(end)}) for {quoted(feature.name)} holds no value: "
                    "the lower end comes first, and an open end means the end of the training range."
                )
            if at in listed and not ((listed[at] >= low[at]) & (listed[at] <= high[at])).any():
                raise RuleError(
                    f"The rules contradict each other: no allowed {quoted(feature.name)} is in its range."
                )

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        self._overwrite(request, limits)
        for name in request.ranges:
            at = limits.schema.positions[name]
            old, new = (np.array([-one.low[at], one.high[at]]) for one in (fitted, limits))
            if _only_wider(old, new):
                raise loosening("ranges", name)
            if limits.low[at] > fitted.high[at] or limits.high[at] < fitted.low[at]:
                raise RuleError(f"The range for {quoted(name)} lies outside the fitted one.")
        limits.low, limits.high = np.maximum(fitted.low, limits.low), np.minimum(fitted.high, limits.high)

    def narrow(self, limits: Limits, origin: Floats, low: Floats, high: Floats) -> None:
        np.minimum(np.maximum(low, limits.ranges[0], out=low), origin, out=low)
        np.maximum(np.minimum(high, limits.ranges[1], out=high), origin, out=high)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        feature = limits.schema.features[at]
        low, high = self._inwards(feature, limits.low[at], 1), self._inwards(feature, limits.high[at], -1)
        return f"A plan keeps {limits.name(at)} {limits.between(at, low, high)}."

    def _inwards(self, feature: Feature, bound: float, sign: int) -> float:
        """The end of a training range may have a dozen digits."""
        if numbers.is_short(bound := as_meant(bound)):
            return bound
        increment = Decimal(repr(feature.increment))
        return float(sign * math.ceil(sign * Decimal(bound) / increment) * increment)

    def describe(self, limits: Limits) -> Sentences:
        stated = flags(limits.schema, "ranges", limits.stated.ranges)
        for at, feature in enumerate(limits.schema.features):
            ends = limits.low[at], limits.high[at]
            if (stated[at] or ends != (feature.low, feature.high)) and np.isfinite(ends).any():
                yield at, self.sentence(limits, at, 0)
        but = ", but for what an action's formula sets" * bool(limits.actions)
        yield ROW, f"Where no range is given, a plan keeps to the range of the training rows{but}."


class MaxChange(Rule):
    def bind(self, rules: Rules, limits: Limits) -> None:
        most = np.stack([limits.most_change, limits.most_share])
        for at, feature, sides in entries(limits.schema, "max_change", rules.max_change, _ORDERED):
            new = np.full((2, 2), np.inf)
            for side, amount in enumerate(sides):
                if amount is None:
                    continue
                size, relative = parse_amount(amount)
                if relative and feature.kind is Kind.ORDINAL:
                    raise RuleError(
                        f"The rule max_change for {quoted(feature.name)} counts ranks, not {quoted(amount)}."
                    )
                new[int(relative), side] = abs(size)
            if _only_wider(most[..., at][np.isfinite(new)], new[np.isfinite(new)]):
                raise loosening("max_change", feature.name)
            most[..., at] = np.minimum(most[..., at], new)
        limits.most_change, limits.most_share = most

    def _clauses(self, limits: Limits) -> Iterable[tuple[int, int]]:
        return zip(*np.isfinite(np.minimum(limits.most_change, limits.most_share)).nonzero(), strict=True)

    def narrow(self, limits: Limits, origin: Floats, low: Floats, high: Floats) -> None:
        for side, at in self._clauses(limits):
            sign, bound, start = 2 * side - 1, (low, high)[side], origin[:, at]
            room = np.full(len(start), limits.most_change[side, at])
            if np.isfinite(share := limits.most_share[side, at]):
                room = np.minimum(room, share * np.abs(start))
            furthest = np.where(
                room > 0, sign * start + room + noise_of_sum(start, sign * room), sign * start
            )
            bound[:, at] = sign * np.minimum(sign * bound[:, at], furthest)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        size, share = limits.most_change[clause, at], limits.most_share[clause, at]
        if not size or not share:
            return _cannot(_VERBS[clause], limits.name(at))
        bounds = [_distance(limits, at, size)] if np.isfinite(size) else []
        bounds += [f"{100 * share:.12g}%"] if np.isfinite(share) else []
        return f"A plan can {_VERBS[clause]} {limits.name(at)} by at most {' and at most '.join(bounds)}."

    def describe(self, limits: Limits) -> Sentences:
        may = limits.may_fall, limits.may_rise
        return [(at, self.sentence(limits, at, side)) for side, at in self._clauses(limits) if may[side][at]]


class Allowed(Rule):
    """A number's list takes the place of its increment. A list of levels closes `Transitions` to the rest."""

    @staticmethod
    def numbers(rules: Rules, schema: Schema) -> dict[int, Floats]:
        listed = {}
        for at, feature, values in entries(schema, "allowed", rules.allowed, _READABLE):
            if feature.kind is not Kind.NUMBER:
                continue
            listed[at] = own = np.array(sorted(_encoded(feature, "allowed", values)), dtype=np.float64)
            dtype = training_dtype(schema.columns[feature.columns[0]])
            fits = np.isfinite(own) & ((own == np.rint(own)) | (numpy_dtype(dtype).kind not in "iu"))
            if not fits.all():
                raise RuleError(
                    f"The rule allowed for {quoted(feature.name)} has {own[~fits][0]:g}, "
                    f"which a column of {dtype} cannot hold."
                )
            if special := [value for value in values if LevelFinder(feature.special)(value) >= 0]:
                raise RuleError(
                    f"The rules contradict each other: {quoted(special[0])} is both allowed and special "
                    f"for {quoted(feature.name)}."
                )
        return listed

    def bind(self, rules: Rules, limits: Limits) -> None:
        for at, values in self.numbers(rules, limits.schema).items():
            limits.listed[at] = np.intersect1d(limits.listed.get(at, values), values)
        for at, feature, levels in entries(limits.schema, "allowed", rules.allowed, _READABLE):
            if feature.has_levels:
                limits.moves[at] &= _level_flags(feature, "allowed", levels)

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        self.bind(request, limits)
        old = {limits.schema.positions[name]: values for name, values in fitted.stated.allowed.items()}
        for at, feature, values in entries(limits.schema, "allowed", request.allowed, _READABLE):
            _refuse_looser_list(feature, "allowed", old.get(at, values), values)
        for at in sorted(
            limits.listed.keys() - fitted.listed.keys()
        ):  # It may open no value that was closed.
            if len(off := _off_the_grid(fitted, at, limits.listed[at])):
                feature = limits.schema.features[at]
                raise RuleError(
                    f"The rule allowed for {quoted(feature.name)} has {quoted(off[0])}, which is no multiple "
                    f"of its increment, {feature.increment:g}. Fit again to allow it."
                )

    def check(self, limits: Limits, ends: Ends) -> Checks:
        for at, values in limits.listed.items():
            if (broken := _moved(ends, at)).any():
                broken[broken] = ~np.isin(ends.values[broken, at], values)
                yield at, 0, broken

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return _choices(limits, at, limits.listed[at])

    def refusals(self, limits: Limits, at: int, values: Floats) -> Refusals:
        if at in limits.listed:
            yield self.sentence(limits, at, 0), ~np.isin(values, limits.listed[at])

    def describe(self, limits: Limits) -> Sentences:
        return [(at, self.sentence(limits, at, 0)) for at in limits.listed]


class Increments(Rule):
    """An action sets a number to a multiple of its increment. An effect may end anywhere."""

    def _applies(self, limits: Limits, at: int) -> bool:
        return limits.schema.features[at].kind is Kind.NUMBER and at not in limits.listed

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        increment = limits.amount(at, limits.schema.features[at].increment)
        return f"A plan sets {limits.name(at)} to a multiple of {increment}."

    def refusals(self, limits: Limits, at: int, values: Floats) -> Refusals:
        if self._applies(limits, at):
            yield self.sentence(limits, at, 0), np.isin(values, _off_the_grid(limits, at, values))

    def describe(self, limits: Limits) -> Sentences:
        actionable = np.flatnonzero(limits.actionable).tolist()
        return [(at, self.sentence(limits, at, 0)) for at in actionable if self._applies(limits, at)]


class Special(Rule):
    def check(self, limits: Limits, ends: Ends) -> Checks:
        for at, codes in limits.codes.items():
            if (moved := _moved(ends, at)).any():
                yield at, 0, moved & np.isin(ends.values[:, at], codes)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return _cannot("end on a special code of", limits.name(at))


class Transitions(Rule):
    """A clause is the level that a row began at. It may always stay, and reaches no rare or unseen level."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        for at, feature, table in entries(limits.schema, "transitions", rules.transitions, _LEVELLED):
            for start, ends in table.items():
                level = named_level(feature, "transitions", start)
                limits.moves[at][level] &= _level_flags(feature, "transitions", ends)
        for at, moves in limits.moves.items():
            if not limits.written[at]:  # A formula goes where it says. World keeps a column lever from them.
                moves[:, [*limits.schema.features[at].unseen, *limits.schema.features[at].rare]] = False
            np.fill_diagonal(moves, True)
        self._restricted = [at for at, moves in limits.moves.items() if not moves.all()]

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        self.bind(request, limits)
        old = self._lists(fitted.stated, limits.schema)
        for (at, start), ends in self._lists(request, limits.schema).items():
            _refuse_looser_list(limits.schema.features[at], "transitions", old.get((at, start), ends), ends)

    def _lists(self, rules: Rules, schema: Schema) -> dict[tuple[int, float], list[Level]]:
        return {
            (at, encode_value(feature, "transitions", start)): [start, *ends]
            for at, feature, table in entries(schema, "transitions", rules.transitions, _LEVELLED)
            for start, ends in table.items()
        }

    def check(self, limits: Limits, ends: Ends) -> Checks:
        for at in self._restricted:
            if (broken := _moved(ends, at)).any():
                start, end = ends.origin[broken, at].astype(int), ends.values[broken, at].astype(int)
                broken[broken] = closed = ~limits.moves[at][start, end]
                for level in set(start[closed].tolist()):
                    yield at, level, broken & (ends.origin[:, at] == level)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        ends = np.flatnonzero(limits.moves[at][clause])
        return _choices(limits, at, ends[ends != clause], f"From {limits.amount(at, clause)}, a plan")

    def describe(self, limits: Limits) -> Sentences:
        for at in self._restricted:
            moves, rare = limits.moves[at], limits.schema.features[at].rare
            reachable = (moves & ~np.eye(len(moves), dtype=bool)).any(axis=0)
            if rare and rare == tuple(np.flatnonzero(~reachable)):
                few = f"a level that under {FEWEST_ROWS} training rows have"
                yield at, f"No plan changes {limits.name(at)} to {few}."
            elif not reachable.all():
                yield at, _choices(limits, at, np.flatnonzero(reachable))
            for start in np.flatnonzero((reachable & ~moves).any(axis=1)).tolist():
                yield at, self.sentence(limits, at, start)


class Implications(Rule):
    """`implies`. A clause is a place in `Limits.implications`."""

    turn = 1

    def bind(self, rules: Rules, limits: Limits) -> None:
        for rule in rules.implies:
            when, then = (
                locate(limits.schema, "implies", name, _ORDERED) for name, _ in (rule.when, rule.then)
            )
            whole = limits.schema.features[when].whole and limits.schema.features[then].whole
            one = Implication(when, _SIGNS[rule.when[1]], then, _SIGNS[rule.then[1]], rule.per_unit, whole)
            limits.implications = tuple(dict.fromkeys([*limits.implications, one]))

    def check(self, limits: Limits, ends: Ends) -> Checks:
        for clause, rule in enumerate(limits.implications if ends.settled else ()):
            yield ROW, clause, rule.unmet(ends.origin, ends.values)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        rule = limits.implications[clause]
        when, then = (
            (limits.name(rule.when), rule.when_sign > 0),
            (limits.name(rule.then), rule.then_sign > 0),
        )
        size = _distance(limits, rule.then, rule.per_unit) if rule.per_unit else ""
        return f"I{implication_text(when, then, size)[1:]}."

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, self.sentence(limits, ROW, clause)) for clause in range(len(limits.implications))]


class Derived(Rule):
    """A clause is the position of a derived feature."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        schema = limits.schema
        for at, feature, text in entries(schema, "derived", rules.derived, _READABLE):
            if feature.kind is not Kind.NUMBER and not is_yes_or_no(feature):
                raise RuleError(
                    f"The rule derived is for numbers and booleans, and {quoted(feature.name)} has levels."
                )
            with explaining(f"The rule derived for {quoted(feature.name)}"):
                term = (compile_condition if feature.has_levels else compile_number)(text, schema)
            limits.formulas[at], limits.settable[at] = Formula.of(schema, at, term, text), False
        try:
            TopologicalSorter({at: formula.inputs for at, formula in limits.formulas.items()}).prepare()
        except CycleError as error:
            cycle = " -> ".join(quoted(schema.features[at].name) for at in error.args[1])
            raise RuleError(
                f"The derived columns depend on themselves: {cycle}. For an original value, write old.name."
            ) from None

    def check(self, limits: Limits, ends: Ends) -> Checks:
        for at, formula in limits.formulas.items():
            yield ROW, at, (formula.stale if ends.stepped else formula.broken)(ends.origin, ends.values)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return f"The value of {limits.name(clause)} is worked out as {limits.formulas[clause].text}."

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, self.sentence(limits, ROW, at)) for at in limits.formulas]


class Require(Rule):
    """A clause is a place in `Limits.conditions`."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        for text in rules.require:
            with explaining("The rule require"):
                parts = [Condition(term, text) for term in compile_condition(text, limits.schema).conjuncts()]
            if not any(part.inputs for part in parts):
                raise RuleError(
                    f"The rule require has {quoted(text)}, which reads nothing that a plan could change."
                )
            limits.conditions = tuple(dict.fromkeys([*limits.conditions, *parts]))

    def check(self, limits: Limits, ends: Ends) -> Checks:
        rows = ends.origin, ends.values
        for clause, condition in enumerate(limits.conditions):
            yield ROW, clause, condition.excess(*rows) > 0 if ends.mended else condition.worsens(*rows)

    def sentence(self, limits: Limits, at: int, clause: int) -> str:
        return f"After a plan, this must hold: {limits.conditions[clause].text}."

    def describe(self, limits: Limits) -> Sentences:
        return [(ROW, self.sentence(limits, ROW, clause)) for clause in range(len(limits.conditions))]


class Band(Rule):
    """`band` and `min_probability`. World checks them, since they hold when a step is taken."""

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        for key, sign in (("band", 1), ("min_probability", -1)):
            if key in request.model_fields_set:
                if sign * getattr(request, key) > sign * getattr(fitted, key):
                    raise loosening(key)
                setattr(limits, key, getattr(request, key))

    def describe(self, limits: Limits) -> Sentences:
        number = f"a number within {limits.band:g} standard deviations of what they predict"
        level = f"a level at least {100 * limits.min_probability:g}% likely"
        yield ROW, f"An action must be usual, given its causes: {number}, {level}."


class Overshoot(Rule):
    """The goal checks it. A column that a table of windows leaves out has the default, or the fitted one."""

    def bind(self, rules: Rules, limits: Limits) -> None:
        limits.overshoot = self._windows(rules, limits, self._in_sds(OVERSHOOT, limits))
        default = np.outer([OVERSHOOT, 0], [action.has_amount for action in limits.actions])
        limits.action_overshoot = self._of_actions(rules, limits, default, adds=False)

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        if "overshoot" in request.model_fields_set:
            asked = self._windows(request, limits, fitted.overshoot)
            of_actions = self._of_actions(request, limits, fitted.action_overshoot, adds=True)
            if _only_wider(
                -np.append(fitted.overshoot, fitted.action_overshoot), -np.append(asked, of_actions)
            ):
                raise loosening("overshoot")
            limits.overshoot = np.maximum(fitted.overshoot, asked)
            limits.action_overshoot = np.maximum(fitted.action_overshoot, of_actions)

    def _windows(self, rules: Rules, limits: Limits, otherwise: Floats) -> Floats:
        if not isinstance(rules.overshoot, dict):
            return self._in_sds(rules.overshoot, limits)
        windows, sizes = otherwise.copy(), _of_columns("overshoot", rules.overshoot, limits)
        for at, _, size in entries(limits.schema, "overshoot", sizes, [Kind.NUMBER]):
            windows[at] = size
        return windows

    def _of_actions(self, rules: Rules, limits: Limits, otherwise: Floats, *, adds: bool) -> Floats:
        """A size cannot be compared with standard deviations that differ by row, so a request keeps both."""
        if not isinstance(rules.overshoot, dict):
            return np.outer([rules.overshoot, 0.0], [action.has_amount for action in limits.actions])
        windows = otherwise.copy()
        for at, action in enumerate(limits.actions):
            if (size := rules.overshoot.get(action.name)) is not None:
                if size and not action.has_amount:
                    raise RuleError(
                        f"The rule overshoot names the action {quoted(action.name)}, which has no amount."
                    )
                windows[:, at] = windows[0, at] * bool(adds and size), size
        return windows

    def _in_sds(self, size: float, limits: Limits) -> Floats:
        return np.array([size * one.sd if one.kind is Kind.NUMBER else 0.0 for one in limits.schema.features])

    def describe(self, limits: Limits) -> Sentences:
        for at in np.flatnonzero(limits.actionable).tolist():
            increment = limits.schema.features[at].increment
            if size := as_meant(as_meant(limits.overshoot[at] / increment) // 1 * increment):
                further = f"{limits.name(at)} goes up to {limits.amount(at, size)} further than asked"
                yield at, f"Where it can, a plan still works if {further}."
        for action, (sds, size) in zip(limits.actions, limits.action_overshoot.T.tolist(), strict=True):
            sizes = [f"{sds:g} standard deviations"] * bool(sds) + [numbers.stated(size)] * bool(size)
            if sizes and action.name in limits.open_actions:
                further = f"{action.name} goes up to {joined(sizes, 'or')} further than asked"
                yield ROW, f"Where it can, a plan still works if {further}."


class Confidence(Rule):
    """The goal checks it."""

    def tighten(self, request: Rules, limits: Limits, fitted: Limits) -> None:
        if "confidence" in request.model_fields_set:
            if request.confidence < fitted.confidence:
                raise loosening("confidence")
            limits.confidence = request.confidence

    def describe(self, limits: Limits) -> Sentences:
        if limits.confidence:
            yield ROW, f"A plan is chosen to have a chance of a yes of at least {100 * limits.confidence:g}%."


class Costs(Rule):
    def bind(self, rules: Rules, limits: Limits) -> None:
        for at, _, weight in entries(
            limits.schema, "costs", _of_columns("costs", rules.costs, limits), _READABLE
        ):
            limits.weights[at], limits.priced[at] = weight, True
        limits.open_actions |= {name: own for name, own in rules.costs.items() if name in limits.open_actions}
        if "plausibility" in rules.model_fields_set or rules.plausibility:
            limits.plausibility = rules.plausibility

    def describe(self, limits: Limits) -> Sentences:
        if limits.actionable.any() or not limits.actions:
            subject = "Setting a column" if limits.actions else "An action"
            yield (
                ROW,
                f"{subject} costs 1 for each standard deviation of change, or for a change of category.",
            )
        for at in np.flatnonzero(limits.actionable & (limits.weights != 1)).tolist():
            yield ROW, f"Changing {limits.name(at)} costs {limits.weights[at]:g} times that."
        if limits.plausibility:
            unlikely = "how unlikely its value is, given its causes"
            yield ROW, f"Setting a column also costs {limits.plausibility:g} times {unlikely}."


def _of_actions(names: Iterable[str], limits: Limits) -> list[str]:
    known = {action.name for action in limits.actions}
    return [name for name in names if name in known]


def _of_columns(key: str, rule: Mapping[str, T], limits: Limits) -> dict[str, T]:
    """Without the entries for actions."""
    named = _of_actions(rule, limits)
    _check_names(key, rule.keys() - named, limits)
    return {name: value for name, value in rule.items() if name not in named}


def _check_names(key: str, names: Iterable[str], limits: Limits) -> None:
    if limits.actions and (unknown := sorted(set(names) - limits.schema.positions.keys())):
        hint = suggestion(unknown[0], [*(action.name for action in limits.actions), *limits.schema.positions])
        raise RuleError(
            f"The rule {key} names {quoted(unknown[0])}, which is no column and no action. {hint}"
        )


def _only_wider(old: Floats, new: Floats) -> bool:
    return bool((new >= old).all() and (new > old).any())


def _encoded(feature: Feature, key: str, values: Iterable[Level]) -> set[float]:
    return {encode_value(feature, key, value) for value in values}


def _level_flags(feature: Feature, key: str, levels: Iterable[Level]) -> Bools:
    return np.isin(np.arange(len(feature.levels)), list(_encoded(feature, key, levels)))


def _refuse_looser_list(feature: Feature, key: str, fitted: Iterable[Level], asked: Iterable[Level]) -> None:
    """A list is compared with the fitted list of its own rule, so that repeating a rule is never an error."""
    old, new = _encoded(feature, key, fitted), _encoded(feature, key, asked)
    if new > old:
        raise loosening(key, feature.name)
    if not new & old:
        raise RuleError(f"The rule {key} for {quoted(feature.name)} shares no value with the fitted one.")


def _off_the_grid(limits: Limits, at: int, values: Floats) -> Floats:
    grid, features = Grid(limits), np.full(len(values), at)
    return np.asarray(values[grid.value(features, grid.floor(features, values)) != values])


def _moved(ends: Ends, at: int) -> Bools:
    """From one known value to another. No bounds let a cell become known or unknown."""
    return np.asarray(np.abs(ends.values[:, at] - ends.origin[:, at]) > 0)


def _cannot(verb: str, names: str) -> str:
    return f"A plan cannot {verb} {names}."


def unpriced(names: str) -> str:
    reason = "with one value in every training row, a change has no cost until the rule costs gives one"
    return _cannot("set", f"{names}: {reason}")


def _in_batches(limits: Limits, chosen: Bools) -> Iterator[str]:
    """The names of some features, so few at a time that no column's rule is lost in "and 5 more"."""
    positions = np.flatnonzero(chosen).tolist()
    return (limits.name(*positions[at : at + MOST_JOINED]) for at in range(0, len(positions), MOST_JOINED))


def _distance(limits: Limits, at: int, size: float) -> str:
    return numbers.ranks(size) if limits.schema.features[at].has_levels else limits.amount(at, size)


def _choices(limits: Limits, at: int, values: Iterable[float], subject: str = "A plan") -> str:
    if not (named := [limits.amount(at, value) for value in values]):
        return f"{subject} cannot change {limits.name(at)}."
    return f"{subject} can change {limits.name(at)} only to {joined(named, 'or')}."
