"""How one child follows its parents, and what it would have been had they been different.

Every `parents` argument is an encoded (n, len(mechanism.parents)) matrix. A curve takes none with NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.curves import sigmoid
from wayforward.causal.ensemble import FITTED, Ensemble, Members, logit
from wayforward.causal.levels import (
    chances_at_same_quantile,
    chances_under_gumbel_max,
    level_at_same_quantile,
    level_under_gumbel_max,
)
from wayforward.tables.hashing import distinct_rows

_LARGEST_LOG_SPREAD = 3.0

Curve = Callable[[Floats], Floats]
"""A function of the parents: a mean, a standard deviation or a row of level probabilities."""


@dataclass(frozen=True)
class Choice:
    """What fitting chose for a child, and on what evidence."""

    form: str
    rows: int
    spread: str | None = None
    log_likelihoods: dict[str, float] = field(default_factory=dict)
    """Each candidate's mean over the held-out rows."""


@dataclass(frozen=True, eq=False)
class Mechanism(ABC):
    """`counterfactual` is what a plan shows. `outcome` is what may happen, by one member of the ensemble."""

    child: int
    parents: tuple[int, ...]
    choice: Choice
    _: KW_ONLY
    ensemble: Ensemble | None = None
    """None for a known equation, and in a saved file of format 1."""
    stand_ins: Floats | None = None
    """Made-up rows of parents, to average an unknown one over. Each column has that parent's quantiles."""
    unclear: tuple[Bools, ...] = ()
    """For each parent, whether the data cannot tell its effect from zero; for a category, from by to."""
    signs: tuple[Floats | None, ...] = ()
    """For each parent with a stated sign: that sign, times what it is about at each level."""
    unsized: tuple[int, ...] = ()
    """Features whose stated sign the data do not show. They have an effect, but of no known size."""
    banded: bool = True
    """Whether there were enough rows to say which of the child's values are usual."""
    guessed: tuple[int, ...] = ()
    """Features among its parents whose edge may run the other way."""
    backwards: tuple["Mechanism | None", ...] = ()
    """For each of those that can change: how it would then follow its own parents and this child."""

    @property
    def is_exact(self) -> bool:
        """Whether the counterfactual is all that can happen, as under a known equation for a number."""
        return False

    @property
    def ignored(self) -> list[int]:
        """The features among its parents whose effects are all unclear."""
        pairs = zip(self.parents, self.unclear, strict=False)
        return [parent for parent, moves in pairs if moves.all() and parent not in self.unsized]

    def expected(self, parents: Floats, members: Members = FITTED) -> Floats:
        """Rows by members by outputs: the mean, or each level's probability. A NaN is averaged out."""
        return self._averaged(self._expected, parents, members)

    def counterfactual(self, anchor: Floats, anchor_parents: Floats, parents: Floats) -> Floats:
        """The child's value under `parents`, given that it was `anchor` under `anchor_parents`."""
        values = np.array(anchor, dtype=np.float64)
        before, now = self._moves(anchor_parents, parents, FITTED, self.unclear)
        if (moved := np.flatnonzero(_differ(before, now) & ~np.isnan(values))).size:
            values[moved] = self._follow(values[moved], before[moved], now[moved])
        return values

    def outcome(
        self, anchor: Floats, anchor_parents: Floats, parents: Floats, member: int | Ints, luck: Floats
    ) -> tuple[Floats, Floats]:
        """A value drawn by `luck`, which is uniform, and rows by outputs, what is to be expected.

        Every effect counts, however unclear. No anchor may be NaN.
        """
        members = slice(member, member + 1) if isinstance(member, int) else member
        return self._outcome(anchor, *self._moves(anchor_parents, parents, members, ()), members, luck)

    def _moves(
        self, before: Floats, now: Floats, members: Members, unclear: tuple[Bools, ...]
    ) -> tuple[Floats, Floats]:
        """The parents before and now, where those whose move does not count have stayed put."""
        now = now.copy()
        if (unknown := np.isnan(before + now)).any():
            before, now = np.where(unknown, np.nan, before), np.where(unknown, np.nan, now)
        for at, moves in enumerate(unclear):
            if moves.any():
                ends = (np.nan_to_num(side[:, at]).astype(np.int64) for side in (before, now))
                held = moves[tuple(ends)] if moves.size > 1 else slice(None)
                now[held, at] = before[held, at]
        for at, sign in enumerate(self.signs):
            if sign is not None and (rows := np.flatnonzero(_differ(before[:, [at]], now[:, [at]]))).size:
                without = now[rows]
                without[:, at] = before[rows, at]
                own = _of_rows(members, rows)
                change = (self.expected(now[rows], own) - self.expected(without, own))[:, 0, 0]
                wrong = rows[change * direction(sign, before[rows, at], now[rows, at]) < 0]
                now[wrong, at] = before[wrong, at]
        return before, now

    def _averaged(
        self, function: Callable[[Floats, Members], Floats], parents: Floats, members: Members
    ) -> Floats:
        if not len(unknown := np.flatnonzero(np.isnan(parents).any(axis=1))):
            return function(parents, members)
        assert self.stand_ins is not None
        values, own = (
            function(np.where(np.isnan(parents), self.stand_ins[0], parents), members),
            parents[unknown],
        )
        filled = np.where(np.isnan(own[:, None]), self.stand_ins, own[:, None]).reshape(-1, own.shape[1])
        each = function(filled, _of_rows(members, unknown.repeat(len(self.stand_ins))))
        values[unknown] = each.reshape(len(own), len(self.stand_ins), *values.shape[1:]).mean(axis=1)
        return values

    @abstractmethod
    def _expected(self, parents: Floats, members: Members) -> Floats:
        """For known parents. With no ensemble, there is one member whichever are asked for."""

    @abstractmethod
    def _follow(self, anchor: Floats, before: Floats, now: Floats) -> Floats:
        """The counterfactual of rows in which a parent changed."""

    @abstractmethod
    def _outcome(
        self, anchor: Floats, before: Floats, now: Floats, members: Members, luck: Floats
    ) -> tuple[Floats, Floats]:
        """For the moves that count."""


def _of_rows(members: Members, rows: Ints) -> Members:
    return members if isinstance(members, slice) else members[rows]


def _is_fitted(members: Members) -> bool:
    return isinstance(members, slice) and members == FITTED


def _at(curve: Curve, parents: Floats, members: Members) -> Floats:
    """Where each row has its own member, many rows are copies of one."""
    if isinstance(members, slice):
        return curve(parents)
    first, inverse = distinct_rows(parents)
    return curve(parents[first])[inverse]


def _differ(before: Floats, now: Floats) -> Bools:
    return np.asarray((np.abs(now - before) > 0).any(axis=1))


def direction(sign: Floats, before: Floats, now: Floats) -> Floats:
    """Positive where a stated sign says that a parent's move raises the child; zero if it says nothing."""
    if sign.size == 1:
        return np.asarray(sign[0] * (now - before))
    return np.asarray(sign[now.astype(np.int64)] - sign[before.astype(np.int64)])


@dataclass(frozen=True, eq=False)
class NumberMechanism(Mechanism):
    mean: Curve
    sd: Curve
    _: KW_ONLY
    spread_ensemble: Ensemble | None = None
    """There is one where the spread clearly varies."""
    modes: Floats | None = None
    """The shape of its noise, where that is not normal. See modes.py."""

    @property
    def is_exact(self) -> bool:
        return self.ensemble is None and not isinstance(self.mean, TwoPartMean)

    def _expected(self, parents: Floats, members: Members) -> Floats:
        mean = _at(self.mean, parents, members)[:, None, None]
        return (
            mean if self.ensemble is None or _is_fitted(members) else mean + self.ensemble(parents, members)
        )

    def _follow(self, anchor: Floats, before: Floats, now: Floats) -> Floats:
        """CIAR eq. 11: the row keeps its own distance from the conditional mean."""
        return np.asarray(anchor + (self.expected(now) - self.expected(before))[:, 0, 0])

    def _outcome(
        self, anchor: Floats, before: Floats, now: Floats, members: Members, luck: Floats
    ) -> tuple[Floats, Floats]:
        """For a member, that distance grows and shrinks with the spread."""
        old, new = (self.expected(parents, members)[:, 0, 0] for parents in (before, now))
        values = anchor + (new - old)
        if self.spread_ensemble is not None and not _is_fitted(members):
            spreads = [self._averaged(self._spread, one, members) for one in (before, now)]
            values += (anchor - old) * (spreads[1] / spreads[0] - 1)
        return values, values[:, None]

    def _spread(self, parents: Floats, members: Members) -> Floats:
        assert self.spread_ensemble is not None
        corrections = self.spread_ensemble(parents, members)[:, 0, 0]
        factors: Floats = np.exp(corrections.clip(-_LARGEST_LOG_SPREAD, _LARGEST_LOG_SPREAD))
        return _at(self.sd, parents, members) * factors


@dataclass(frozen=True, eq=False)
class LevelMechanism(Mechanism):
    probabilities: Curve
    ordinal: bool

    def _expected(self, parents: Floats, members: Members) -> Floats:
        fitted = _at(self.probabilities, parents, members)[:, None]
        if self.ensemble is None or _is_fitted(members):
            return fitted
        chances = (sigmoid(logit(fitted) + self.ensemble(parents, members)) + np.finfo(float).tiny) * (
            fitted > 0
        )
        return np.asarray(chances / chances.sum(axis=2, keepdims=True))

    def _follow(self, anchor: Floats, before: Floats, now: Floats) -> Floats:
        rule = level_at_same_quantile if self.ordinal else level_under_gumbel_max
        levels = rule(anchor.astype(np.int64), self.expected(before)[:, 0], self.expected(now)[:, 0])
        return levels.astype(np.float64)

    def _outcome(
        self, anchor: Floats, before: Floats, now: Floats, members: Members, luck: Floats
    ) -> tuple[Floats, Floats]:
        rule = chances_at_same_quantile if self.ordinal else chances_under_gumbel_max
        cases = np.column_stack([anchor, before, now, *([] if isinstance(members, slice) else [members])])
        first, inverse = distinct_rows(cases)
        sides = (self.expected(one[first], _of_rows(members, first))[:, 0] for one in (before, now))
        chances = rule(anchor[first].astype(np.int64), *sides)[inverse]
        return (chances.cumsum(axis=1)[:, :-1] < luck[:, None]).sum(axis=1).astype(np.float64), chances


@dataclass(frozen=True, eq=False)
class TwoPartMean:
    presence: LevelMechanism
    """Whether the child is other than zero."""
    amount: NumberMechanism
    """What it is then."""

    def __call__(self, parents: Floats) -> Floats:
        return np.asarray(self.presence.probabilities(parents)[:, 1] * self.amount.mean(parents))


@dataclass(frozen=True, eq=False)
class TwoPartMechanism(NumberMechanism):
    """A number that is zero for many. A shift of its mean would give everyone a little, which nobody has."""

    mean: TwoPartMean
    least: float
    """The smallest amount that is usual. An effect leads no lower, unless to zero."""

    @property
    def ignored(self) -> list[int]:
        return [parent for parent in self.mean.presence.ignored if parent in self.mean.amount.ignored]

    def _expected(self, parents: Floats, members: Members) -> Floats:
        presence, amount = (
            part._expected(parents, members) for part in (self.mean.presence, self.mean.amount)
        )
        return np.asarray(presence[:, :, 1:] * amount)

    def _follow(self, anchor: Floats, before: Floats, now: Floats) -> Floats:
        present = self.mean.presence.counterfactual((anchor != 0) * 1.0, before, now)
        amounts = self.mean.amount.counterfactual(self._amounts(anchor, before, FITTED), before, now)
        return np.asarray(present * self._usual(anchor, amounts))

    def _outcome(
        self, anchor: Floats, before: Floats, now: Floats, members: Members, luck: Floats
    ) -> tuple[Floats, Floats]:
        present, chances = self.mean.presence._outcome((anchor != 0) * 1.0, before, now, members, luck)
        amounts, _ = self.mean.amount._outcome(
            self._amounts(anchor, before, members), before, now, members, luck
        )
        return present * self._usual(anchor, amounts), chances[:, 1:] * amounts[:, None]

    def _amounts(self, anchor: Floats, before: Floats, members: Members) -> Floats:
        """A row with none would have had the mean."""
        return np.where(anchor == 0, self.mean.amount.expected(before, members)[:, 0, 0], anchor)

    def _usual(self, anchor: Floats, amounts: Floats) -> Floats:
        return np.maximum(amounts, np.where(anchor == 0, self.least, np.minimum(anchor, self.least)))
