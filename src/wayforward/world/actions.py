"""Named actions as levers. Such a lever stands at 0, and is pulled to the number of an amount, from 1."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.rules.actions import MOST_AMOUNTS, MOST_MONTHS, BoundAction, typical_rows
from wayforward.rules.expressions.evaluation import Cells, Term
from wayforward.rules.limits import Limits
from wayforward.tables.cells import numpy_dtype
from wayforward.tables.columns import training_dtype
from wayforward.tables.noise import denoised, noise, rounding
from wayforward.tables.schema import Kind
from wayforward.world.effects import Effects
from wayforward.world.levers import Levers
from wayforward.world.state import State

_NOISE = 1e-9
# As a share of a step. A bound that only prunes errs on the open side.
_SLACK = 1e-6
_UNKNOWN_COUNT = 10.0


class _Columns(dict[int, Floats]):
    """Some rows of a table. A column is gathered when it is first read."""

    def __init__(self, table: Floats, at: Ints) -> None:
        self._table, self._at = table, at

    def __missing__(self, column: int) -> Floats:
        self[column] = self._table[self._at, column]
        return self[column]


def _cells(state: State, at: Ints) -> Cells:
    return Cells(_Columns(state.values, at), _Columns(state.row_bounds.origin, state.rows[at]), len(at))


class NamedActions(Levers):
    """A step that cannot be carried out as its formulas say leaves its state `lapsed`, which no plan may be.

    `moving` is actions by features: what the other levers can change before each one's turn.
    """

    def __init__(self, limits: Limits, effects: Effects, moving: Bools) -> None:
        self._limits, self._actions, self._effects = limits, limits.actions, effects
        schema, count = limits.schema, len(limits.actions)
        self.reads = np.zeros((count, len(schema.features)), dtype=bool)
        self.increment, self.low, self.cost_floor = np.ones(count), np.ones(count), np.zeros(count)
        self.sd, self.high = np.ones(count), np.full(count, float(MOST_AMOUNTS))
        self.is_still: Bools = np.ones(count, dtype=bool)
        """Whether no other lever changes how many amounts each has."""
        self.has_moving_low = False
        self.brings_money: Bools = np.zeros(count, dtype=bool)
        """Whether each does so for a typical row. It only orders steps, so it need be no proof."""
        rows = typical_rows(schema) if count else np.zeros((0, 0))
        typical = Cells.of(rows, rows)
        for index, action in enumerate(self._actions):
            self.reads[index, action.reads] = True
            ends = Term("-", (action.high, action.low))
            counts = action.count(typical).clip(max=MOST_AMOUNTS)
            self.sd[index] = max(np.median(counts[counts > 0]) if counts.any() else _UNKNOWN_COUNT, 3) / 3
            if not ends.reads() and not ends.reads("old"):
                self.high[index] = counts[0]
            money = action.money.on(typical._replace(amount=action.high.on(typical)))
            self.brings_money[index] = (money[counts > 0] < 0).any()
            self.is_still[index] = not moving[index, ends.reads()].any()
            self.has_moving_low |= bool(moving[index, action.low.reads()].any())
        self._weights = [limits.open_actions.get(action.name, 1.0) for action in self._actions]
        self._n_refunds = sum(action.may_refund for action in self._actions)
        self._is_integer = {
            at: numpy_dtype(training_dtype(schema.columns[schema.features[at].columns[0]])).kind in "iub"
            and schema.features[at].kind is Kind.NUMBER
            for at in np.flatnonzero(limits.written).tolist()
        }

    def _each(self, state: State, at: Ints, which: Ints) -> Iterator[tuple[int, BoundAction, Ints, Cells]]:
        for index in np.flatnonzero(np.bincount(which)).tolist():
            own = np.flatnonzero(which == index)
            yield index, self._actions[index], own, _cells(state, at[own])

    def _chosen(
        self, state: State, at: Ints, which: Ints, values: Floats
    ) -> Iterator[tuple[int, BoundAction, Ints, Cells]]:
        """`_each`, with the amounts."""
        for index, action, own, cells in self._each(state, at, which):
            low, step = self._low(state, at[own], index, cells), action.stated.step
            amount = low + (values[own] - 1) * step
            if (amount != np.rint(amount)).any():
                amount = denoised(amount, noise(low) + noise(amount) + noise(amount - low))
            yield index, action, own, cells._replace(amount=amount)

    def _low(self, state: State, at: Ints, index: int, cells: Cells) -> Floats:
        low = self._actions[index].low.on(cells)
        return (
            np.where(np.isnan(state.lows[at, index]), low, state.lows[at, index])
            if self.has_moving_low
            else low
        )

    def most(self, origin: Floats) -> Floats:
        """Rows by actions: a number that no amount's is above, in any state. 0 where a cell is unknown."""
        most, cells = np.tile(self.high, (len(origin), 1)), Cells.of(origin, origin)
        for index, action in enumerate(self._actions):
            if self.is_still[index]:
                most[:, index] = action.count(cells).clip(max=MOST_AMOUNTS)
            most[np.isnan(origin[:, action.needs]).any(axis=1), index] = 0
        return most

    def counts(self, state: State, at: Ints, which: Ints) -> Floats:
        """How many amounts there are now, whatever `when` and the budgets say."""
        counts = np.empty(len(at))
        for _, action, own, cells in self._each(state, at, which):
            counts[own] = action.count(cells)
        return counts.clip(max=MOST_AMOUNTS)

    def options(self, state: State, at: Ints, which: Ints, *, thrifty: bool = False) -> tuple[Floats, Floats]:
        """A plan may overspend on the way if a later action could bring money in, unless it is `thrifty`."""
        last = np.empty(len(at))
        for _, action, own, cells in self._each(state, at, which):
            keeps_to_money = thrifty or self._n_refunds == action.may_refund
            most = self._budgeted(action, cells, state.left[at[own]], keeps_to_money)
            most = np.minimum(action.count(cells), most)
            last[own] = most if action.when is None else np.where(action.when.on(cells) == 1, most, 0)
        return np.ones(len(at)), np.where(state.lapsed[at], 0, last)

    def budgeted(self, state: State, at: Ints, which: Ints) -> Floats:
        """A number past which every amount is over what is left of a budget, whatever comes after it."""
        most = np.empty(len(at))
        for _, action, own, cells in self._each(state, at, which):
            most[own] = self._budgeted(
                action, cells, state.left[at[own]], self._n_refunds == action.may_refund
            )
        return most

    def _budgeted(self, action: BoundAction, cells: Cells, left: Floats, keeps_to_money: bool) -> Floats:
        most = np.full(cells.size, np.inf)
        if action.takes_time:
            most = _within(action, action.months, cells, left[:, 1])
        if keeps_to_money and "max_money" in self._limits.budgets and action.money != Term("number"):
            most = np.minimum(most, _within(action, action.money, cells, left[:, 0]))
        return most

    def affordable(self, state: State, at: Ints, which: Ints, budget: Floats) -> Floats:
        """A number past which every amount costs more than the budget."""
        most = np.empty(len(at))
        for index, action, own, cells in self._each(state, at, which):
            most[own] = _within(action, action.cost, cells, budget[own] / self._weights[index])
        return most

    def spend(self, state: State, at: Ints, which: Ints, values: Floats) -> Floats:
        costs = np.empty(len(at))
        for index, action, own, cells in self._chosen(state, at, which, values):
            costs[own] = self._weights[index] * action.cost.on(cells)
        return np.fmax(costs, 0.0)

    def quote(self, state: State, at: Ints, which: Ints, values: Floats) -> Floats:
        """Each pull's amount, money and months."""
        quotes = np.full((len(at), 3), np.nan)
        for _, action, own, cells in self._chosen(state, at, which, values):
            quotes[own, 0] = cells.amount if action.has_amount else np.nan
            quotes[own, 1], quotes[own, 2] = action.money.as_meant(cells), np.rint(action.months.on(cells))
        return quotes

    def numbers(self, state: State, at: Ints, which: Ints, amounts: Floats) -> Floats:
        """The inverse of an amount. One that lies between two steps has a fraction."""
        numbers = np.ones(len(at))
        for index, action, own, cells in self._each(state, at, which):
            if action.has_amount:
                numbers[own] += (amounts[own] - self._low(state, at[own], index, cells)) / action.stated.step
        return np.where(np.abs(numbers - np.rint(numbers)) < _NOISE, np.rint(numbers), numbers)

    def is_open(self, state: State, at: Ints, which: Ints, values: Floats) -> Bools:
        """For a plan that is followed in other circumstances: whether `when` and the ends still allow it."""
        is_open = np.empty(len(at), dtype=bool)
        for _, action, own, cells in self._chosen(state, at, which, values):
            slack = _NOISE * action.stated.step
            is_open[own] = (action.low.on(cells) - slack <= cells.amount) & (
                cells.amount <= action.high.on(cells) + slack
            )
            if action.when is not None:
                is_open[own] &= action.when.on(cells) == 1
        return is_open

    def windows(self, state: State, at: Ints, which: Ints) -> Floats:
        """How many steps further than asked a person may go."""
        sds, sizes = self._limits.action_overshoot[:, which]
        sd = np.sqrt((self.counts(state, at, which) ** 2 - 1).clip(min=0) / 12)
        steps = np.array([action.stated.step for action in self._actions])[which]
        return np.asarray(np.maximum(sds * sd, sizes / steps))

    def apply(self, state: State, at: Ints, which: Ints, values: Floats) -> None:
        for index, action, own, cells in self._chosen(state, at, which, values):
            some, money, months = at[own], action.money.on(cells), action.months.on(cells)
            if self.has_moving_low:
                state.lows[some, index] = self._low(state, some, index, cells)
            is_timed = (np.abs(months - np.rint(months)) <= _NOISE) & (months >= 0) & (months <= MOST_MONTHS)
            months = np.where(is_timed, np.rint(months), 0.0)
            state.left[some, 0] -= np.nan_to_num(money)
            state.left[some, 1] -= months
            state.lapsed[some] |= (
                ~(is_timed & (action.cost.on(cells) >= 0)) | np.isnan(money) | (state.left[some, 1] < 0)
            )
            self._write(state, some, {column: term.as_meant(cells) for column, term in action.sets.items()})
            if action.monthly and months.any():
                order = np.argsort(-months, kind="stable")[: np.count_nonzero(months)]
                self._pass_months(action, state, some[order], cells.amount[order], months[order])

    def _pass_months(
        self, action: BoundAction, state: State, at: Ints, amount: Floats, months: Floats
    ) -> None:
        """The longest come first, so that those still under way are always a slice.

        Effects go by their anchors, so they need follow only the last month, unless a formula reads one.
        """
        start = _cells(state, at)._replace(amount=amount)
        read = {column for term in action.monthly.values() for column in term.reads()} - action.monthly.keys()
        followed = [column for column in read if self._effects.reaches[list(action.monthly), column].any()]
        rates = {} if followed else action.rates
        formulas = {column: term for column, term in action.monthly.items() if column not in rates}
        old = {column: start.old[column] for term in formulas.values() for column in term.reads("old")}
        now = {column: start.now[column] for column in read | action.monthly.keys()}
        ends = {column: np.empty(len(at)) for column in formulas}
        counts = np.searchsorted(-months, -np.arange(1, months[0] + 2), side="right").tolist()
        for count, going_on in pairwise(counts if formulas else ()):
            now, old = ({column: cells[:count] for column, cells in part.items()} for part in (now, old))
            cells = Cells(now, old, count, amount[:count])
            now = now | {column: term.on(cells) for column, term in formulas.items()}
            if followed:
                self._write(
                    state,
                    at[:count],
                    {
                        column: self._completed(column, start.now[column][:count], now[column])
                        for column in formulas
                    },
                )
                now |= {column: state.values[at[:count], column] for column in followed}
            for column, end in ends.items() if going_on < count else ():
                end[going_on:count] = now[column][going_on:]
        ends |= {column: start.now[column] + months * rate.on(start) for column, rate in rates.items()}
        for column, end in ends.items():
            if (drift := months * rounding(end)).any():
                ends[column] = denoised(end, noise(start.now[column]) + noise(end) + drift)
        self._write(
            state,
            at,
            {column: self._completed(column, start.now[column], end) for column, end in ends.items()},
        )

    def _completed(self, column: int, start: Floats, end: Floats) -> Floats:
        """An integer moves only by the whole units that the months complete: half a year is no birthday."""
        return start + np.trunc((end - start).round(9)) if self._is_integer[column] else end

    def _write(self, state: State, at: Ints, cells: dict[int, Floats]) -> None:
        """A cell that is unknown stays so. A known one needs a result that its column can hold."""
        for column, new in cells.items():
            feature, present = self._limits.schema.features[column], state.values[at, column]
            fails = ~np.isfinite(new)
            if feature.pool is not None:  # That level stands for many, so it has no name to write.
                fails |= (new == len(feature.levels) - 1) & (new != present)
            if self._is_integer[column]:
                new = np.rint(new)
            is_unknown = np.isnan(present)
            state.lapsed[at[fails & ~is_unknown]] = True
            cells[column] = np.where(fails | is_unknown, present, new + 0.0)
        self._effects.write(state, at, cells)


def _within(action: BoundAction, term: Term, cells: Cells, most: Floats) -> Floats:
    """The number of the last amount at which a formula is at most so much. Only a line can say."""
    if term.degree > 1:
        return np.full(cells.size, np.inf)
    low = action.low.on(cells)
    first = term.on(cells._replace(amount=low))
    slope = term.on(cells._replace(amount=low + action.stated.step)) - first if term.degree else 0 * first
    with np.errstate(all="ignore"):
        rising = np.floor((most - first) / slope + _SLACK) + 1
    return np.where(slope > 0, rising, np.where((slope == 0) & (first > most), 0, np.inf))
