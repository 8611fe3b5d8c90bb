"""Rules as sentences."""

import math
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal

import numpy as np

from wayforward.render import numbers
from wayforward.rules.limits import Implication, Limits
from wayforward.rules.spec import implication_text
from wayforward.tables.cells import level_text
from wayforward.tables.noise import as_meant
from wayforward.tables.rarity import FEWEST_ROWS
from wayforward.tables.schema import Kind

_MOST_LISTED = 20


def joined(parts: Iterable[str], word: str = "and") -> str:
    *first, last = parts
    if len(first) >= _MOST_LISTED:
        first, last = first[:_MOST_LISTED], f"{len(first) + 1 - _MOST_LISTED:,} more"
    return f"{', '.join(first)} {word} {last}" if first else last


def unpriced(names: Iterable[str]) -> str:
    reason = "with one value in every training row, a change has no cost until the rule costs gives one"
    return f"A plan cannot set {joined(names, 'or')}: {reason}."


def _in_batches(positions: list[int]) -> list[list[int]]:
    """So that no column's rule is lost in "and 5 more"."""
    return [positions[start : start + _MOST_LISTED] for start in range(0, len(positions), _MOST_LISTED)]


class RuleText:
    """Methods take a feature's position. No sentence starts with a name, whose case is the user's."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._features = limits, limits.schema.features

    def name(self, at: int) -> str:
        return self._limits.names.get(self._features[at].name, self._features[at].name)

    def names(self, positions: Iterable[int], word: str = "and") -> str:
        return joined(map(self.name, positions), word)

    def value(self, at: int, value: float, *, in_full: bool = True) -> str:
        feature = self._features[at]
        if feature.has_levels:
            return level_text(feature.levels[int(value)])
        return numbers.amount(value, feature.increment, self._limits.units.get(feature.name), in_full=in_full)

    def between(self, at: int, low: float, high: float) -> str:
        if not np.isfinite(low):
            return f"at or below {self.value(at, high)}"
        if not np.isfinite(high):
            return f"at or above {self.value(at, low)}"
        return f"between {self.value(at, low, in_full=False)} and {self.value(at, high)}"

    def _distance(self, at: int, size: float) -> str:
        return numbers.ranks(size) if self._features[at].has_levels else self.value(at, size)

    def frozen(self, positions: Iterable[int]) -> str:
        return f"A plan cannot change {self.names(positions, 'or')}."

    def indirect(self, positions: Iterable[int]) -> str:
        return f"A plan cannot set {self.names(positions, 'or')} directly."

    def unpriced(self, positions: Iterable[int]) -> str:
        return unpriced(map(self.name, positions))

    def one_way(self, positions: Iterable[int], verb: str) -> str:
        return f"A plan cannot {verb} {self.names(positions, 'or')}."

    def range(self, at: int) -> str:
        low, high = self._inwards(at, self._limits.low[at], 1), self._inwards(at, self._limits.high[at], -1)
        return f"A plan keeps {self.name(at)} {self.between(at, low, high)}."

    def _inwards(self, at: int, bound: float, sign: int) -> float:
        """The end of a training range may have a dozen digits."""
        if numbers.is_short(bound := as_meant(bound)):
            return bound
        increment = Decimal(repr(self._features[at].increment))
        return float(sign * math.ceil(sign * Decimal(bound) / increment) * increment)

    def most_change(self, at: int, side: int) -> str:
        size, share = self._limits.most_change[side, at], self._limits.most_share[side, at]
        verb = ("lower", "raise")[side]
        if not size or not share:
            return self.one_way([at], verb)
        bounds = [self._distance(at, size)] if np.isfinite(size) else []
        bounds += [f"{100 * share:.12g}%"] if np.isfinite(share) else []
        return f"A plan can {verb} {self.name(at)} by at most {' and at most '.join(bounds)}."

    def increment(self, at: int) -> str:
        return f"A plan sets {self.name(at)} to a multiple of {self.value(at, self._features[at].increment)}."

    def choices(self, at: int, values: Iterable[float], start: int | None = None) -> str:
        subject = "A plan" if start is None else f"From {self.value(at, start)}, a plan"
        if not (named := [self.value(at, value) for value in values]):
            return f"{subject} cannot change {self.name(at)}."
        return f"{subject} can change {self.name(at)} only to {joined(named, 'or')}."

    def moves_from(self, at: int, start: int) -> str:
        ends = np.flatnonzero(self._limits.moves[at][start])
        return self.choices(at, ends[ends != start], start)

    def implies(self, rule: Implication) -> str:
        when, then = (self.name(rule.when), rule.when_sign > 0), (self.name(rule.then), rule.then_sign > 0)
        size = self._distance(rule.then, rule.per_unit) if rule.per_unit else ""
        return f"I{implication_text(when, then, size)[1:]}."

    def formula(self, at: int) -> str:
        return f"The value of {self.name(at)} is worked out as {self._limits.formulas[at].text}."

    def condition(self, text: str) -> str:
        return f"After a plan, this must hold: {text}."

    def most_actions(self) -> str:
        count = self._limits.max_actions
        return f"A plan has at most {count} {'action' if count == 1 else 'actions'}."

    def sentences(self, *, banded: bool, ranged: Collection[int]) -> list[str]:
        """Every rule in force. `banded`: some action has causes. `ranged`: the user wrote these ranges."""
        limits = self._limits
        changing = np.flatnonzero(limits.mutable).tolist()
        sentences = [
            *([self.most_actions()] if limits.max_actions else []),
            *self._roles(changing),
            *(sentence for at in changing for sentence in self._bounds(at, stated=at in ranged)),
            "Where no range is given, a plan keeps to the range of the training rows.",
            *map(self.implies, limits.implications),
            *map(self.formula, limits.formulas),
            *(self.condition(condition.text) for condition in limits.conditions),
            *([self._band()] if banded else []),
            *self._costs(),
        ]
        return list(dict.fromkeys(sentences))

    def _roles(self, changing: list[int]) -> Iterator[str]:
        limits = self._limits
        yield from map(self.frozen, _in_batches(np.flatnonzero(~limits.mutable).tolist()))
        yield from map(self.indirect, _in_batches([at for at in changing if not limits.settable[at]]))
        yield from map(self.unpriced, _in_batches(np.flatnonzero(limits.settable & ~limits.priced).tolist()))
        for verb, may in (("lower", limits.may_fall), ("raise", limits.may_rise)):
            for closed in _in_batches([at for at in changing if not may[at]]):
                yield self.one_way(closed, verb)

    def _bounds(self, at: int, *, stated: bool) -> Iterator[str]:
        limits, feature = self._limits, self._features[at]
        ends = limits.low[at], limits.high[at]
        if (stated or ends != (feature.low, feature.high)) and np.isfinite(ends).any():
            yield self.range(at)
        for side, may in enumerate((limits.may_fall, limits.may_rise)):
            if may[at] and np.isfinite([limits.most_change[side, at], limits.most_share[side, at]]).any():
                yield self.most_change(at, side)
        if at in limits.listed:
            yield self.choices(at, limits.listed[at])
        elif feature.kind is Kind.NUMBER and limits.actionable[at]:
            yield self.increment(at)
        elif at in limits.moves:
            yield from self._moves(at)

    def _moves(self, at: int) -> Iterator[str]:
        moves = self._limits.moves[at]
        elsewhere = ~np.eye(len(moves), dtype=bool)
        reachable = (moves & elsewhere).any(axis=0)
        if (rare := self._features[at].rare) and rare == tuple(np.flatnonzero(~reachable)):
            yield f"No plan changes {self.name(at)} to a level that under {FEWEST_ROWS} training rows have."
        elif len(moves) > 1 and not reachable.all():
            yield self.choices(at, np.flatnonzero(reachable))
        for start in np.flatnonzero((reachable & ~moves).any(axis=1)).tolist():
            yield self.moves_from(at, start)

    def _band(self) -> str:
        least = 100 * self._limits.min_probability
        return (
            f"An action must be usual, given its causes: a number within {self._limits.band:g} standard "
            f"deviations of what they predict, a level at least {least:g}% likely."
        )

    def _costs(self) -> Iterator[str]:
        weights = self._limits.weights
        yield "An action costs 1 for each standard deviation of change, or for a change of category."
        for at in np.flatnonzero(self._limits.actionable & (weights != 1)).tolist():
            yield f"Changing {self.name(at)} costs {weights[at]:g} times that."
