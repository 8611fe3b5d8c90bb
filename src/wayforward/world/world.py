"""The one place that knows what an action does, what it costs, and when it is open."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, clipped, rows_of
from wayforward.causal.mechanisms import Mechanism
from wayforward.rules.grid import Grid
from wayforward.rules.limits import Implication, Limits
from wayforward.tables.noise import differs, noise
from wayforward.tables.schema import Kind
from wayforward.world.actions import NamedActions
from wayforward.world.effects import Effects
from wayforward.world.implications import least_sufficient
from wayforward.world.levers import Columns, Levers
from wayforward.world.state import NO_ACTION, Plans, RowBounds, State

# Of plans that cost the same, the search must keep the one that asks for least. No result shows this.
_LEAN = 3e-9


@dataclass(frozen=True)
class Options:
    """What is open in each of some states. Columns follow `World.actionable`."""

    open: Bools
    first: Floats
    last: Floats
    """The lowest and highest grid index."""
    levels: dict[int, Bools]
    """For each actionable feature with levels, by position: which of them are open."""

    def take(self, at: Bools) -> "Options":
        if at.all():
            return self
        levels = {feature: mask[at] for feature, mask in self.levels.items()}
        return Options(self.open[at], self.first[at], self.last[at], levels)


class World:
    """Levers are numbered: the features first, then the named actions. Arrays have an entry each.

    Methods take a `State` and `at`, the positions in it that they concern.

    Args:
        limits: The fitted rules.
        mechanisms: One for each child that can change.
        tightened: One request's own rules. They close actions and refuse end states, but never alter effects.
        effects: Whether actions reach descendants. Off only for the papers' ablations.
    """

    def __init__(
        self,
        limits: Limits,
        mechanisms: Mapping[int, Mechanism],
        *,
        tightened: Limits | None = None,
        effects: bool = True,
    ) -> None:
        self.schema, self.mechanisms, features = limits.schema, mechanisms, limits.schema.features
        self.fitted_limits, self.limits = limits, tightened or limits
        self.n_features, named = len(features), limits.actions
        self.has_actions = bool(named)
        self.has_order = bool(mechanisms) or self.has_actions
        """Whether the order of steps can matter, so that a plan is more than its end state."""
        self.prices_surprise = bool(mechanisms) and self.limits.plausibility > 0
        """Whether going further can be cheaper, as it is towards a usual value."""
        self.writes: Bools = np.eye(len(features) + len(named), len(features), dtype=bool)
        """Levers by features: what each sets itself."""
        for lever, action in enumerate(named, len(features)):
            self.writes[lever, action.writes] = True
        self.effects = Effects(self.schema, mechanisms if effects else {}, limits.formulas, self.writes)
        self.actionable: Ints = np.flatnonzero(
            [*limits.settable, *(one.name in limits.open_actions for one in named)]
        )
        """The levers that the fitted rules let plans pull."""
        moves = self.effects.moves * np.isin(np.arange(len(self.writes)), self.actionable)[:, None]
        self.moved_before: Bools = moves.sum(axis=0) > moves[len(features) :]
        """Named actions by features: what the other levers can change before each one's turn."""
        self.columns = Columns(limits, self.limits, mechanisms, self.effects)
        self.actions = NamedActions(self.limits, self.effects, self.moved_before)
        self.increment, self.sd, self.low, self.high, self._cost_floor = map(
            self._joined, ("increment", "sd", "low", "high", "cost_floor")
        )
        self.rank: Ints = np.arange(len(self.sd)) - len(self.sd) * np.pad(
            self.actions.brings_money, (len(features), 0)
        )
        """Of two steps that commute, the lower goes first: money comes in before it is spent."""
        self.grid = Grid(self.limits, self.increment)
        self.n_levels: Ints = self._padded([len(feature.levels) for feature in features], 0)
        self.has_levels: Bools = self._padded([feature.has_levels for feature in features], False)
        self.is_category: Bools = self._padded([feature.kind is Kind.CATEGORY for feature in features], False)
        self.has_size: Bools = (
            np.append(~self.is_category[: len(features)], [one.has_amount for one in named]) > 0
        )
        """Whether each lever can be pulled further or less far."""
        self.has_window: Bools = (
            np.append(self.limits.overshoot, self.limits.action_overshoot.max(axis=0)) > 0
        )
        self._lean = np.append(np.zeros(len(features)), [one.cost.degree != 1 for one in named])
        self.usable: Bools = np.array(
            [*self.limits.actionable, *(one.name in self.limits.open_actions for one in named)]
        )
        """Those of them that have a cost and effects of known size, and that the request leaves open."""
        unsized = [cause for mechanism in mechanisms.values() for cause in mechanism.unsized]
        self.unsized: Bools = self.usable & self.effects.moves[:, unsized].any(axis=1)
        """Levers that are closed only because they have an effect of a known sign, but of no known size."""
        self.usable &= ~self.unsized
        self.most_actions = min(len(self.actionable), self.limits.max_actions or len(self.actionable))
        self.most_queries_a_state = 2 if mechanisms else 1
        """A state with a stopped effect is scored without the stop too."""
        self._levelled = [lever for lever in self.actionable.tolist() if self.has_levels[lever]]
        self._all_whole = self._padded([feature.whole for feature in features], False)[self.actionable].all()
        self._implications = self._settling_order()
        self.refuses_ends = self.has_actions or self._refuses_ends()
        """Whether open actions can lead to a row that is refused, `implies` aside."""

    def _joined(self, name: str) -> Any:
        return np.concatenate([getattr(kind, name) for kind in (self.columns, self.actions)])

    def _padded(self, by_feature: Any, rest: Any) -> Any:
        return np.append(by_feature, np.full(len(self.limits.actions), rest))

    def _by_kind(self, levers: Ints) -> Iterator[tuple[Levers, Any, Ints]]:
        """Each kind, the positions of its own among `levers`, and their numbers within it."""
        if not self.has_actions:
            yield self.columns, slice(None), levers
            return
        if len(own := np.flatnonzero(levers < self.n_features)):
            yield self.columns, own, levers[own]
        if len((named := self._named(levers))[0]):
            yield self.actions, *named

    def _named(self, levers: Ints) -> tuple[Ints, Ints]:
        """The positions of the named actions among `levers`, and which each is."""
        own = np.flatnonzero(levers >= self.n_features)
        return own, levers[own] - self.n_features

    @cached_property
    def names(self) -> list[str]:
        return [one.name for one in self.schema.features] + [one.name for one in self.limits.actions]

    @property
    def movable(self) -> list[int]:
        """The features that the rules let plans change, by a lever or by its effects."""
        return [*np.flatnonzero(self.effects.moves[self.usable | self.unsized].any(axis=0)).tolist()]

    @cached_property
    def feeds(self) -> Bools:
        """Levers by levers: whether the first changes what the second may do, or costs."""
        return _overlap(self.effects.moves, self._joined("reads"))

    @cached_property
    def commute(self) -> Bools:
        """Levers by levers: which give the same row at the same cost in either order, in every draw."""
        moves = (self.effects.may_move if self.limits.confidence else self.effects.moves).copy()
        feeds = _overlap(moves, self._joined("reads"))
        moves[:, list(self.limits.formulas)] = False  # A derived cell depends on the end state alone.
        clash = (feeds | feeds.T | _overlap(moves, moves)) & self.usable & self.usable[:, None]
        return np.asarray(~clash)

    @cached_property
    def order(self) -> Ints:
        """The usable levers, each after those that feed it. What `implies` asks for is last if it can be."""
        asked = [rule.then for rule in self.limits.implications if not self.effects.reaches[rule.then].any()]
        order = np.lexsort([self.rank, self.feeds.sum(axis=0), np.isin(np.arange(len(self.sd)), asked)])
        return np.asarray(order[self.usable[order]])

    def _refuses_ends(self) -> bool:
        limits, fitted, features = self.limits, self.fitted_limits, self.schema.features
        narrowed = (
            (limits.low > np.minimum(fitted.low, [feature.low for feature in features]))
            | (limits.high < np.maximum(fitted.high, [feature.high for feature in features]))
            | (np.isfinite(limits.most_change) | np.isfinite(limits.most_share)).any(axis=0)
            | (limits.may_rise != fitted.may_rise)
            | (limits.may_fall != fitted.may_fall)
        )
        narrowed[[*limits.listed, *(at for at, moves in limits.moves.items() if not moves.all())]] = True
        return bool(
            limits.conditions or limits.formulas or (narrowed & self.effects.reaches.any(axis=0)).any()
        )

    def row_bounds(self, origin: Floats) -> RowBounds:
        low, high = acceptable = self.limits.acceptable(origin)
        levers, budgets = np.arange(len(self.sd)), origin[:, :0]
        if self.has_actions:
            least, most, counts = self.columns.low, self.columns.high, self.actions.most(origin)
            low = np.hstack(
                [np.maximum(low, np.minimum(least - noise(least), origin)), np.ones(counts.shape)]
            )
            high = np.hstack([np.minimum(high, np.maximum(most + noise(most), origin)), counts])
            budgets = self.limits.budgets_of(origin)
        first, last = self.grid.ceiling(levers, low), self.grid.floor(levers, high)
        possible, most_actions = self.fitted_limits.possible(origin), np.full(len(origin), self.most_actions)
        certain = self.fitted_limits.certain(origin) if self.mechanisms else possible
        return RowBounds(origin, acceptable, possible, certain, first, last, most_actions, {}, budgets)

    def furthest(self, row_bounds: RowBounds) -> Floats:
        """`row_bounds.last`, as far as it is worth looking. For a named action it is a guess, and no bound.

        Its amounts at the start are added to by all that each other lever could add, pulled to an end.
        """
        last, each = row_bounds.last.copy(), np.arange(len(row_bounds.origin))
        if not self.has_actions:
            return last
        start, count = self.start(row_bounds, each), len(self.limits.actions)
        cells = each.repeat(count), np.tile(np.arange(count), len(each))
        counts = self.actions.counts(start, *cells).reshape(len(each), count)
        gains, moving = np.zeros(counts.shape), self.n_features + np.flatnonzero(~self.actions.is_still)
        for lever in np.flatnonzero(self.usable & self.feeds[:, moving].any(axis=1)).tolist():
            is_named = lever >= self.n_features
            ends = (
                [counts[:, lever - self.n_features].clip(min=1)]
                if is_named
                else [row_bounds.first[:, lever], last[:, lever]]
            )
            for end in ends:
                trial, at = self.start(row_bounds, each), np.flatnonzero(np.isfinite(end))
                levers = np.full(len(at), lever)
                self.step(trial, at, levers, self.grid.value(levers, end[at]))
                gains += (self.actions.counts(trial, *cells).reshape(counts.shape) - counts).clip(min=0)
        most = np.minimum(counts + gains, self.actions.budgeted(start, *cells).reshape(counts.shape))
        last[:, self.n_features :] = np.minimum(last[:, self.n_features :], most.clip(min=1))
        return last

    def start(self, row_bounds: RowBounds, rows: Ints) -> State:
        values = rows_of(row_bounds.origin, rows)
        return State(
            row_bounds=row_bounds,
            rows=rows,
            values=values,
            used=np.zeros((len(rows), len(self.sd)), dtype=bool),
            anchors=self.effects.anchors(values),
            stopped=np.zeros(len(rows), dtype=bool),
            cost=np.zeros(len(rows)),
            n_steps=np.zeros(len(rows), dtype=np.int64),
            plans=Plans.empty(len(rows)),
            lapsed=np.zeros(len(rows), dtype=bool),
            left=rows_of(row_bounds.budgets, rows),
            lows=np.full((len(rows), len(self.limits.actions) * self.actions.has_moving_low), np.nan),
        )

    def resting(self, values: Floats) -> Floats:
        """Rows by levers: where each stands in rows with these values, before it is pulled."""
        return np.pad(values, [(0, 0), (0, len(self.sd) - values.shape[1])]) if self.has_actions else values

    def settings(self, state: State) -> tuple[Floats, Floats]:
        """Plans by levers: where each stands now, and where it would without the plan's own pull."""
        now, plans = self.resting(state.values).copy(), state.plans
        at, step = np.nonzero(plans.levers >= state.values.shape[1])
        now[at, plans.levers[at, step]] = plans.values[at, step]
        without, (at, step) = now.copy(), np.nonzero(plans.taken)
        without[at, plans.levers[at, step]] = plans.before[at, step]
        return now, without

    def present(self, state: State, at: Ints, levers: Ints) -> Floats:
        """Where each lever stands, before it is pulled."""
        if not self.has_actions:
            return state.values[at, levers]
        is_column = levers < self.n_features
        return np.where(is_column, state.values[at, levers * is_column], 0.0)

    def free(self, state: State, at: Ints, levers: Ints) -> Bools:
        """Whether each lever can still be pulled, whatever the value."""
        unused = ~state.used[at, levers] & (state.steps_left(at) > 0)
        return np.asarray(self.usable[levers] & ~np.isnan(self.present(state, at, levers)) & unused)

    def span(
        self, state: State, at: Ints, levers: Ints, *, banded: bool = True, thrifty: bool = False
    ) -> tuple[Floats, Floats]:
        """The first and last open grid index. If `thrifty`, no action counts on money that is yet to come."""
        rows = state.rows[at]
        first, last = state.row_bounds.first[rows, levers], state.row_bounds.last[rows, levers]
        for kind, own, which in self._by_kind(levers):
            if kind is self.actions:
                last[own] = np.minimum(
                    last[own], self.actions.options(state, at[own], which, thrifty=thrifty)[1]
                )
            elif banded and self.mechanisms:
                low, high = kind.options(state, at[own], which)
                first[own] = np.maximum(first[own], self.grid.ceiling(levers[own], low))
                last[own] = np.minimum(last[own], self.grid.floor(levers[own], high))
        return first, last

    def levels(self, state: State, at: Ints, feature: int, *, banded: bool = True) -> Bools:
        """Which levels an action could set, other than the present one."""
        rows = state.rows[at]
        start = np.fmax(state.row_bounds.origin[rows, feature], 0).astype(np.int64)
        # Levels by states, since NumPy is quick along the longer axis.
        codes = np.arange(self.n_levels[feature], dtype=np.float64)[:, None]
        within = (codes >= state.row_bounds.first[rows, feature]) & (
            codes <= state.row_bounds.last[rows, feature]
        )
        within &= codes != state.values[at, feature]
        levels: Bools = rows_of(self.limits.moves[feature], start) & within.T
        if self.limits.written[feature]:
            levels[:, [*self.schema.features[feature].unseen, *self.schema.features[feature].rare]] = False
        if feature in state.row_bounds.barred:
            levels &= ~state.row_bounds.barred[feature][rows]
        return levels & self.columns.likely(state, at, feature) if banded and self.mechanisms else levels

    def options(self, state: State, at: Ints) -> Options:
        shape = (len(at), len(self.actionable))
        each, levers = at.repeat(shape[1]), self.actionable[None].repeat(shape[0], axis=0).ravel()
        first, last = self.span(state, each, levers)
        elsewhere = (first < last) | (
            (first == last) & (self.grid.value(levers, first) != self.present(state, each, levers))
        )
        is_open = (self.free(state, each, levers) & elsewhere).reshape(shape)
        levels = {feature: self.levels(state, at, feature) for feature in self._levelled}
        for feature, open_levels in levels.items():
            is_open[:, self.actionable.searchsorted(feature)] &= open_levels.any(axis=1)
        return Options(is_open, first.reshape(shape), last.reshape(shape), levels)

    def can_act(self, row_bounds: RowBounds, rows: Ints) -> Bools:
        """Which rows have any action open at the start, and no `require` or policy that none could meet."""
        can = np.asarray(self.options(self.start(row_bounds, rows), np.arange(len(rows))).open.any(axis=1))
        for term in [one.term for one in self.limits.conditions] + [one.term for one in self.limits.policy]:
            movable = np.asarray(self.effects.moves[self.usable].any(axis=0))
            can &= ~term.is_hopeless(rows_of(row_bounds.origin, rows), movable)
        return can

    def in_breach(self, origin: Floats) -> Bools:
        """Which rows begin by breaking a `require`."""
        breach = np.zeros(len(origin), dtype=bool)
        for condition in self.limits.conditions:
            breach |= condition.excess(origin, origin) > 0
        return breach

    def nearest(self, state: State, at: Ints, levers: Ints, values: Floats, *, banded: bool = True) -> Floats:
        """The open value nearest to each wanted one. NaN if none lies that way from the present one.

        From 0.29999999999999993 it is not 0.3: no proposal means a step that only takes away noise.
        """
        chosen = self._nearest(state, at, levers, values, banded=banded, thrifty=True)
        if self._all_whole:
            return chosen
        return np.where(differs(chosen, self.present(state, at, levers)), chosen, np.nan)

    def _nearest(
        self, state: State, at: Ints, levers: Ints, values: Floats, *, banded: bool, thrifty: bool = False
    ) -> Floats:
        present = self.present(state, at, levers)
        first, last = self.span(state, at, levers, banded=banded, thrifty=thrifty)
        indices = clipped(np.rint(self.grid.position(levers, values)), first, last)
        if self.limits.codes:
            indices = self.grid.past_codes(levers, indices, np.where(values < present, -1, 1))
        chosen = self.grid.value(levers, indices)
        levelled = np.where(self.has_levels[levers] & ~np.isnan(values), levers, NO_ACTION)
        for feature in self._levelled:
            if len(own := (levelled == feature).nonzero()[0]):
                levels = self.levels(state, at[own], feature, banded=banded)
                chosen[own] = _nearest_level(levels, values[own], present[own], not self.is_category[feature])
        towards = ((values > present) & (chosen > present)) | ((values < present) & (chosen < present))
        is_open = self.free(state, at, levers) & (indices >= first) & (indices <= last) & towards
        return np.where(is_open, chosen, np.nan)

    def permits(self, state: State, at: Ints, levers: Ints, values: Floats, *, banded: bool = True) -> Bools:
        """Whether each action is legal exactly as it stands."""
        return np.asarray(self._nearest(state, at, levers, values, banded=banded) == values)

    def spend(self, state: State, at: Ints, levers: Ints, values: Floats) -> Floats:
        """What each action would cost."""
        costs = np.empty(len(at))
        for kind, own, which in self._by_kind(levers):
            costs[own] = kind.spend(state, at[own], which, values[own])
        return costs

    def least_cost(self, levers: Ints, before: Floats, after: Floats) -> Floats:
        """A floor under the cost of each move, in any state."""
        units = np.where(self.is_category[levers], after != before, np.abs(after - before) / self.sd[levers])
        return np.asarray(self._cost_floor[levers] * units)

    def within_budget(self, levers: Ints, present: Floats, budget: Floats) -> tuple[Floats, Floats]:
        """Grid indices beyond which `least_cost` alone is over the budget. Those between may be too."""
        floor = self._cost_floor[levers]
        reach = np.where(
            self.is_category[levers] | (floor == 0), np.inf, budget * self.sd[levers] / floor.clip(1e-300)
        )
        return self.grid.ceiling(levers, present - reach), self.grid.floor(levers, present + reach)

    def affordable(self, state: State, at: Ints, levers: Ints, budget: Floats) -> tuple[Floats, Floats]:
        """`within_budget`, in some states. There, a named action's cost may be known to be a line."""
        first, last = self.within_budget(levers, self.present(state, at, levers), budget)
        own, which = self._named(levers)
        last[own] = self.actions.affordable(state, at[own], which, budget[own])
        return first, last

    def windows(self, state: State, at: Ints, levers: Ints) -> Floats:
        """How much further than asked a person may go with each lever."""
        windows, (own, which) = self._padded(self.limits.overshoot, 0.0)[levers], self._named(levers)
        windows[own] = self.actions.windows(state, at[own], which)
        return np.asarray(windows)

    def quote(self, state: State, at: Ints, levers: Ints, values: Floats) -> Floats:
        """Each action's amount, money and months. Setting a column has no amount, and takes neither."""
        quotes, (own, which) = np.tile([np.nan, 0.0, 0.0], (len(at), 1)), self._named(levers)
        quotes[own] = self.actions.quote(state, at[own], which, values[own])
        return quotes

    def as_pulled(self, state: State, at: Ints, levers: Ints, stated: Floats) -> Floats:
        """Values as levers take them, from a column's value or a named action's amount."""
        values, (own, which) = stated.copy(), self._named(levers)
        values[own] = self.actions.numbers(state, at[own], which, stated[own])
        return values

    def step(self, state: State, at: Ints, levers: Ints, values: Floats) -> None:
        """Take one action in each state, without asking whether it is open."""
        if not len(at):
            return
        steps = state.n_steps[at]
        state.plans = plans = state.plans.widened(int(steps.max()) + 1)
        plans.levers[at, steps], plans.values[at, steps] = levers, values
        plans.before[at, steps] = self.present(state, at, levers)
        plans.costs[at, steps] = costs = self.spend(state, at, levers, values)
        for kind, own, which in self._by_kind(levers):
            kind.apply(state, at[own], which, values[own])
        if self.has_actions:
            costs = costs + _LEAN * ((levers >= self.n_features) + self._lean[levers] * values)
        state.cost[at] += costs
        state.used[at, levers] = True
        state.n_steps[at] += 1

    def forgo(self, state: State, at: Ints, levers: Ints) -> None:
        """Close levers without pulling them."""
        state.used[at, levers] = True

    def owed(self, state: State, at: Ints) -> tuple[Ints, Floats]:
        """The next action that `implies` asks for: `NO_ACTION` if none, and a NaN value if it is not open."""
        features, values = np.full(len(at), NO_ACTION), np.full(len(at), np.nan)
        if not self.limits.implications:
            return features, values
        origin, present = state.origin_and_values(at)
        for rule in self._implications:
            own = ((features == NO_ACTION) & rule.unmet(origin, present)).nonzero()[0]
            if len(own):
                features[own] = rule.then
                values[own] = self._least_enough(state, at[own], rule.then, rule.then_sign)
        return features, values

    def _settling_order(self) -> list[Implication]:
        """A feature is settled after those whose own settling could move it or ask more of it."""
        waiting, order = list(self.limits.implications), []
        while waiting:
            ready = (
                rule for rule in waiting if not any(self._stirs(other.then, rule.then) for other in waiting)
            )
            order.append(next(ready, waiting[0]))
            waiting.remove(order[-1])
        return order

    def _stirs(self, acted: int, owing: int) -> bool:
        watched = [owing, *(rule.when for rule in self.limits.implications if rule.then == owing)]
        return acted != owing and (acted in watched or bool(self.effects.reaches[acted, watched].any()))

    def _least_enough(self, state: State, at: Ints, feature: int, sign: int) -> Floats:
        rules = [rule for rule in self.limits.implications if (rule.then, rule.then_sign) == (feature, sign)]
        features = np.full(len(at), feature)
        indices = self._asked(rules, state, at)
        if any(self.effects.reaches[feature, rule.when] for rule in rules):
            indices = self._asked_after_feedback(rules, state, at, indices)
        values = self.grid.value(features, self.grid.past_codes(features, sign * indices, sign))
        if self.has_levels[feature]:
            levels = self.levels(state, at, feature)
            levels &= sign * np.arange(levels.shape[1]) >= sign * values[:, None]
            values = _nearest_level(
                levels, np.nan_to_num(values, posinf=0, neginf=0), np.full(len(at), np.inf), True
            )
        return np.where(self.permits(state, at, features, values), values, np.nan)

    def _asked(self, rules: list[Implication], state: State, at: Ints) -> Floats:
        """The grid index that rules with one `then` ask for, times their sign, so that more is higher."""
        feature, sign = rules[0].then, rules[0].then_sign
        origin, present = state.origin_and_values(at)
        goal = sign * np.fmax.reduce([sign * rule.goal(origin, present) for rule in rules])
        snap = self.grid.ceiling if sign > 0 else self.grid.floor
        return sign * snap(np.full(len(at), feature), goal)

    def _asked_after_feedback(
        self, rules: list[Implication], state: State, at: Ints, indices: Floats
    ) -> Floats:
        """`_asked`, given that the action itself moves a `when` feature."""
        feature, sign = rules[0].then, rules[0].then_sign
        features, rows = np.full(len(at), feature), state.rows[at]
        behind = self.grid.floor if sign > 0 else self.grid.ceiling
        ends = sign * state.row_bounds.first[rows, feature], sign * state.row_bounds.last[rows, feature]
        low, high = ends if sign > 0 else ends[::-1]
        low = np.maximum(low, sign * behind(features, state.values[at, feature]) + 1)
        # Without a rate no more is ever asked, so the least possible move needs no trial.
        own = np.flatnonzero((indices > low) | any(rule.per_unit for rule in rules))

        def demand(some: Ints, tried: Floats) -> Floats:
            trial, each = state.take(at[own[some]]), np.arange(len(some))
            self.step(trial, each, features[some], self.grid.value(features[some], sign * tried))
            return self._asked(rules, trial, each)

        if len(own):
            indices[own] = least_sufficient(demand, indices[own], low[own], high[own])
        return indices

    def settle(self, state: State) -> None:
        """Meet each shortfall under `implies` with one last action, where that action is open."""
        at = np.arange(len(state))
        while len(at) and self.limits.implications:
            features, values = self.owed(state, at)
            can = ~np.isnan(values)
            at = at[can]
            self.step(state, at, features[can], values[can])

    def acceptable(self, state: State, at: Ints, *, settled: bool = True, mended: bool = True) -> Bools:
        """Which states keep the budgets, and every rule on the end state."""
        rows, (low, high) = state.rows[at], state.row_bounds.acceptable
        bounds = rows_of(low, rows), rows_of(high, rows)
        kept = self.limits.kept(
            *state.origin_and_values(at), bounds, settled=settled, mended=mended, stepped=True
        )
        return kept & state.is_carried_out(at) if self.has_actions else kept

    def play(self, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
        """Follow each plan as closely as the rules let it, and settle what it owes.

        A named action that is closed at its turn gets another at the end, since a later step may open it.
        """
        state, plans = self.start(row_bounds, rows), self._money_first(plans)
        waiting = plans.taken
        for _ in range(1 + self.has_actions):
            for step in np.flatnonzero(waiting.any(axis=0)).tolist():
                at = waiting[:, step].nonzero()[0]
                levers = plans.levers[at, step]
                values = self.nearest(state, at, levers, plans.values[at, step])
                can = ~np.isnan(values)
                self.step(state, at[can], levers[can], values[can])
                waiting[at, step] = ~can & (levers >= self.n_features)
        self.settle(state)
        return state

    def _money_first(self, plans: Plans) -> Plans:
        """A step that brings money in goes to the front, if it commutes with all that it passes."""
        if not self.actions.brings_money.any():
            return plans
        is_early = plans.taken & (self.rank[plans.levers] < 0)
        for step in range(1, plans.n_steps):
            passes = (
                self.commute[plans.levers[:, step, None], plans.levers[:, :step]] | ~plans.taken[:, :step]
            )
            is_early[:, step] &= passes.all(axis=1)
        order = np.argsort(~is_early, axis=1, kind="stable")
        return Plans(*(np.take_along_axis(part, order, axis=1) for part in plans.parts))

    def follow(self, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
        """Take each plan's actions to the letter. A named action that is not open leaves its state lapsed."""
        return self._follow(self.start(row_bounds, rows), plans)

    def vary(self, row_bounds: RowBounds, rows: Ints, plans: Plans, shown: Plans) -> State:
        """`follow` plans that go further than those `shown`. What `implies` then asks for is added."""
        state = self._follow(self._pinned(self.start(row_bounds, rows), row_bounds, shown), plans)
        owed = self.owed(state, np.arange(len(rows)))[0]
        if len(at := np.flatnonzero(owed != NO_ACTION)):
            rest = plans.take(at)
            rest.levers[rest.levers == owed[at, None]] = NO_ACTION
            again = self._follow(replace(self.start(row_bounds, rows[at]), lows=state.lows[at]), rest)
            self.settle(again)
            state.put(at, again)
        return state

    def drawn(self, row_bounds: RowBounds, rows: Ints, plans: Plans, members: Ints, luck: Floats) -> Floats:
        """Where each plan ends by its member and its luck. Effects stop only at bounds that are certain."""
        state = self._pinned(
            self.start(replace(row_bounds, possible=row_bounds.certain), rows), row_bounds, plans
        )
        return self._outcome(self._follow(replace(state, members=members, luck=luck), plans))

    def _pinned(self, state: State, row_bounds: RowBounds, shown: Plans) -> State:
        """An amount counts from where it did in the plans as they were shown."""
        if self.actions.has_moving_low:
            state.lows = self.follow(row_bounds, state.rows, shown).lows
        return state

    def _follow(self, state: State, plans: Plans) -> State:
        for levers, values in zip(plans.levers.T, plans.values.T, strict=True):
            if self.has_actions:
                at, which = self._named(levers)
                state.lapsed[at] |= ~self.actions.is_open(state, at, which, values[at])
            at = (levers != NO_ACTION).nonzero()[0]
            self.step(state, at, levers[at], values[at])
        return state

    def _outcome(self, state: State) -> Floats:
        """A plan that turns out not to be possible leaves its row as it was, which is a no."""
        if self.has_actions and len(at := np.flatnonzero(~state.is_carried_out(np.arange(len(state))))):
            state.values[at] = state.row_bounds.origin[state.rows[at]]
        return state.values

    def unstopped(self, state: State) -> Floats:
        """Where the plans would end if effects stopped only at the bounds that are certain."""
        ends = state.values.copy()
        if len(at := state.stopped.nonzero()[0]):
            again = self.start(replace(state.row_bounds, possible=state.row_bounds.certain), state.rows[at])
            ends[at] = self._outcome(self._follow(replace(again, lows=state.lows[at]), state.plans.take(at)))
        return ends

    def actions_towards(self, row_bounds: RowBounds, rows: Ints, ends: Floats) -> Plans:
        """An end state as actions in topological order. `play` skips those that effects make needless."""
        order = np.array([node for node in self.effects.order if self.usable[node]], dtype=np.int64)
        wanted = ends[:, order]
        return Plans.of(
            np.where(np.isnan(row_bounds.origin[np.ix_(rows, order)] + wanted), NO_ACTION, order), wanted
        )


def _overlap(first: Bools, second: Bools) -> Bools:
    """For two different levers, whether one's features in `first` meet the other's in `second`."""
    return np.asarray((first.astype(np.float32) @ second.T > 0) & ~np.eye(len(first), dtype=bool))


def _nearest_level(levels: Bools, wanted: Floats, present: Floats, ordered: bool) -> Floats:
    if not ordered:
        codes = clipped(np.rint(wanted), 0, levels.shape[1] - 1)
        return np.where(
            (codes == wanted) & levels[np.arange(len(codes)), codes.astype(np.int64)], codes + 0.0, np.nan
        )
    distance = np.where(levels, np.abs(np.arange(levels.shape[1]) - wanted[:, None]), np.inf)
    nearest = distance.argmin(axis=1)
    least = distance[np.arange(len(nearest)), nearest]
    near_enough = np.isfinite(least) & (least <= np.abs(present - wanted))
    return np.where(near_enough, nearest, np.nan)
