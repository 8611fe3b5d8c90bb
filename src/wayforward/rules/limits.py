"""Rules as arrays over a schema's features, and the check of an end state against them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.rules.formulas import Condition, Formula
from wayforward.tables.cells import read_number
from wayforward.tables.noise import noise, noise_of_sum
from wayforward.tables.schema import Kind, Schema


@dataclass(frozen=True)
class Implication:
    when: int
    when_sign: int
    then: int
    then_sign: int
    per_unit: float | None
    text: str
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


@dataclass(frozen=True)
class Limits:
    """Arrays have one entry a feature. An ordinal's are in ranks."""

    schema: Schema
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
    listed: dict[int, Floats]
    """For a number with a list of allowed values: those, sorted."""
    implications: tuple[Implication, ...]
    formulas: dict[int, Formula]
    """For each derived feature."""
    conditions: tuple[Condition, ...]
    weights: Floats
    max_actions: int | None
    band: float
    min_probability: float
    names: dict[str, str]
    units: dict[str, str]
    """By feature, for those that have them: how sentences name it, and write its amounts."""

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
            numbers = np.array([read_number(code) for code in feature.special], dtype=np.float64)
            if feature.kind is Kind.NUMBER and np.isfinite(numbers).any():
                codes[position] = numbers[np.isfinite(numbers)]
        return codes

    def _around(self, origin: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A range widened to each row's own value, and closed in a direction that is ruled out."""
        return (
            np.where(self.may_fall, np.minimum(low, origin), origin),
            np.where(self.may_rise, np.maximum(high, origin), origin),
        )

    def possible(self, origin: Floats) -> tuple[Floats, Floats]:
        """The bounds that describe the world. Effects are clipped to them."""
        return self._around(origin, *self._widest)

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
        low = np.minimum(self.low, [feature.low for feature in features])
        high = np.maximum(self.high, [feature.high for feature in features])
        whole = [feature.whole for feature in features]
        return np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """`low` and `high`, with room for float noise."""
        return self.low - noise(self.low), self.high + noise(self.high)

    def acceptable(self, origin: Floats) -> tuple[Floats, Floats]:
        """The bounds that an end state must keep, with room for noise. Both are NaN for a cell that is."""
        low, high = self._around(origin, *self.ranges)
        for side, sign, bound in ((0, -1, low), (1, 1, high)):
            for feature in np.flatnonzero(
                np.isfinite(self.most_change[side]) | np.isfinite(self.most_share[side])
            ):
                start = origin[:, feature]
                room = np.full(len(start), self.most_change[side, feature])
                if np.isfinite(share := self.most_share[side, feature]):
                    room = np.minimum(room, share * np.abs(start))
                furthest = sign * start + room + noise_of_sum(start, sign * room)
                furthest = np.where(room > 0, furthest, sign * start)
                bound[:, feature] = sign * np.minimum(sign * bound[:, feature], furthest)
        return low, high

    def breaches(
        self,
        origin: Floats,
        values: Floats,
        bounds: tuple[Floats, Floats] | None = None,
        *,
        settled: bool = True,
        mended: bool = True,
        stepped: bool = False,
    ) -> Iterator[tuple[str, Bools]]:
        """Each rule on the end state that some row breaks: what is wrong, and in which rows.

        A state that is not yet `settled` may still owe an action under `implies`. One that is not yet
        `mended` may still break a `require` that its row began by breaking, if by no more. One that World has
        `stepped` to has its derived cells worked out already.
        """
        low, high = bounds or self.acceptable(origin)
        changed = np.asfortranarray((values != origin) & ~(np.isnan(values) & np.isnan(origin)))
        outside = changed & np.asfortranarray(~((values >= low) & (values <= high)))
        for position in np.flatnonzero(changed.any(axis=0)).tolist():
            broken = outside[:, position]
            if position in self.moves or position in self.listed or position in self.codes:
                rows = (changed[:, position] & ~broken).nonzero()[0]
                broken[rows] = self._barred(position, origin[rows, position], values[rows, position])
            if broken.any():
                yield self._complaint(position), broken
        for formula in self.formulas.values():
            if (broken := (formula.stale if stepped else formula.broken)(origin, values)).any():
                yield f"{formula.feature.name} is {formula.text}", broken
        for condition in self.conditions:
            broken = condition.excess(origin, values) > 0 if mended else condition.worsens(origin, values)
            if broken.any():
                yield condition.text, broken
        for implication in self.implications if settled else ():
            if (broken := implication.unmet(origin, values)).any():
                yield implication.text, broken

    def _barred(self, position: int, start: Floats, end: Floats) -> Bools:
        """Which changes of one feature, all within its bounds, end where they may not."""
        if position in self.moves:
            return np.asarray(~self.moves[position][start.astype(int), end.astype(int)])
        barred = np.isin(end, self.codes[position]) if position in self.codes else np.zeros(len(end), bool)
        return barred | ~np.isin(end, self.listed[position]) if position in self.listed else barred

    def _complaint(self, position: int) -> str:
        feature = self.schema.features[position]
        if not self.mutable[position]:
            return f"{feature.name} cannot change"
        end = "take that value" if feature.kind is Kind.NUMBER else "reach that level"
        return f"{feature.name} cannot {end}"

    def kept(
        self,
        origin: Floats,
        values: Floats,
        bounds: tuple[Floats, Floats] | None = None,
        *,
        settled: bool = True,
        mended: bool = True,
        stepped: bool = False,
    ) -> Bools:
        """Which end states keep every rule."""
        sound = np.ones(len(origin), dtype=bool)
        for _, broken in self.breaches(
            origin, values, bounds, settled=settled, mended=mended, stepped=stepped
        ):
            sound &= ~broken
        return sound
