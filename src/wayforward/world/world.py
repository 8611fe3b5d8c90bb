"""The one place that knows what an action does, what it costs, and when it is open."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, clipped, rows_of
from wayforward.causal.mechanisms import LevelMechanism, Mechanism, NumberMechanism
from wayforward.rules.grid import Grid
from wayforward.rules.limits import Implication, Limits
from wayforward.tables.noise import differs
from wayforward.tables.schema import Kind
from wayforward.world.effects import Effects, mean_noise
from wayforward.world.implications import least_sufficient
from wayforward.world.state import NO_ACTION, Plans, RowBounds, State

_PROBABILITY_NOISE = 1e-14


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
    """Methods take a `State` and `at`, the positions in it that they concern.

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
        self.schema = limits.schema
        self.fitted_limits = limits
        self.limits = tightened or limits
        self.mechanisms = mechanisms
        self.grid = Grid(self.limits)
        self.effects = Effects(self.schema, mechanisms if effects else {}, limits.formulas)
        self.actionable: Ints = np.flatnonzero(limits.settable)
        """The features that the fitted rules let plans act on. One that has no cost yet is closed."""
        self.most_actions = min(len(self.actionable), self.limits.max_actions or len(self.actionable))
        self.most_queries_a_state = 2 if mechanisms else 1
        """A state with a stopped effect is scored without the stop too."""
        features = self.schema.features
        self.sd: Floats = np.array([feature.sd for feature in features])
        self.is_category: Bools = np.array([feature.kind is Kind.CATEGORY for feature in features])
        self.has_levels: Bools = np.array([feature.has_levels for feature in features])
        self._levelled = [feature for feature in self.actionable.tolist() if self.has_levels[feature]]
        self._all_whole = all(features[feature].whole for feature in self.actionable.tolist())
        self._mean_noise = {child: mean_noise(self.schema, one) for child, one in mechanisms.items()}
        self._implications = self._settling_order()
        self.refuses_ends = self._refuses_ends()
        """Whether open actions can lead to a row that is refused, `implies` aside."""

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
        low, high = self.limits.acceptable(origin)
        features = np.arange(origin.shape[1])
        first, last = self.grid.ceiling(features, low), self.grid.floor(features, high)
        possible, most_actions = self.fitted_limits.possible(origin), np.full(len(origin), self.most_actions)
        certain = self.fitted_limits.certain(origin) if self.mechanisms else possible
        return RowBounds(origin, (low, high), possible, certain, first, last, most_actions, {})

    def start(self, row_bounds: RowBounds, rows: Ints) -> State:
        values = rows_of(row_bounds.origin, rows)
        return State(
            row_bounds=row_bounds,
            rows=rows,
            values=values,
            used=np.zeros(values.shape, dtype=bool),
            anchors=self.effects.anchors(values),
            stopped=np.zeros(len(rows), dtype=bool),
            cost=np.zeros(len(rows)),
            n_steps=np.zeros(len(rows), dtype=np.int64),
            plans=Plans.empty(len(rows)),
        )

    def free(self, state: State, at: Ints, features: Ints) -> Bools:
        """Whether each feature can still be acted on, whatever the value."""
        known = ~np.isnan(state.values[at, features])
        unused = ~state.used[at, features] & (state.steps_left(at) > 0)
        return np.asarray(self.limits.actionable[features] & known & unused)

    def causes(self, state: State, at: Ints, child: int) -> tuple[Floats, Bools]:
        """A child's parents in the states where all of them are known, and which states those are."""
        parents = state.values[at[:, None], self.mechanisms[child].parents]
        known = np.asarray(~np.isnan(parents).any(axis=1))
        return parents[known], known

    def span(self, state: State, at: Ints, features: Ints, *, banded: bool = True) -> tuple[Floats, Floats]:
        """The first and last open grid index. A number's band is eq. 7, widened to its present value."""
        rows = state.rows[at]
        first, last = state.row_bounds.first[rows, features], state.row_bounds.last[rows, features]
        for child, mechanism in self.mechanisms.items() if banded else ():
            if isinstance(mechanism, NumberMechanism) and len(own := np.flatnonzero(features == child)):
                parents, known = self.causes(state, at[own], child)
                if len(own := own[known]):
                    mean = mechanism.mean(parents)
                    reach = self.limits.band * mechanism.sd(parents) + self._mean_noise[child]
                    present = state.values[at[own], child]
                    low, high = np.minimum(mean - reach, present), np.maximum(mean + reach, present)
                    first[own] = np.maximum(first[own], self.grid.ceiling(features[own], low))
                    last[own] = np.minimum(last[own], self.grid.floor(features[own], high))
        return first, last

    def levels(self, state: State, at: Ints, feature: int, *, banded: bool = True) -> Bools:
        """Which levels an action could set, other than the present one."""
        rows = state.rows[at]
        start = np.fmax(state.row_bounds.origin[rows, feature], 0).astype(np.int64)
        # Levels by states, since NumPy is quick along the longer axis.
        codes = np.arange(len(self.schema.features[feature].levels), dtype=np.float64)[:, None]
        within = (codes >= state.row_bounds.first[rows, feature]) & (
            codes <= state.row_bounds.last[rows, feature]
        )
        within &= codes != state.values[at, feature]
        levels: Bools = rows_of(self.limits.moves[feature], start) & within.T
        if feature in state.row_bounds.barred:
            levels &= ~state.row_bounds.barred[feature][rows]
        if banded and isinstance(mechanism := self.mechanisms.get(feature), LevelMechanism):
            parents, known = self.causes(state, at, feature)
            if known.any():
                levels[known] &= self.likely(mechanism, parents)
        return levels

    def likely(self, mechanism: LevelMechanism, parents: Floats) -> Bools:
        """Rows by levels: which are inside the band."""
        return mechanism.probabilities(parents) >= self.limits.min_probability - _PROBABILITY_NOISE

    def options(self, state: State, at: Ints) -> Options:
        shape = (len(at), len(self.actionable))
        each, features = at.repeat(shape[1]), self.actionable[None].repeat(shape[0], axis=0).ravel()
        first, last = self.span(state, each, features)
        elsewhere = (first < last) | (
            (first == last) & (self.grid.value(features, first) != state.values[each, features])
        )
        is_open = (self.free(state, each, features) & elsewhere).reshape(shape)
        levels = {feature: self.levels(state, at, feature) for feature in self._levelled}
        for feature, open_levels in levels.items():
            is_open[:, self.actionable.searchsorted(feature)] &= open_levels.any(axis=1)
        return Options(is_open, first.reshape(shape), last.reshape(shape), levels)

    def can_act(self, row_bounds: RowBounds, rows: Ints) -> Bools:
        """Which rows have any action open at the start, and no `require` that no action could meet."""
        can = np.asarray(self.options(self.start(row_bounds, rows), np.arange(len(rows))).open.any(axis=1))
        for condition in self.limits.conditions:
            movable = self.limits.actionable | self.effects.reaches[self.limits.actionable].any(axis=0)
            can &= ~condition.term.is_hopeless(rows_of(row_bounds.origin, rows), movable)
        return can

    def in_breach(self, origin: Floats) -> Bools:
        """Which rows begin by breaking a `require`."""
        breach = np.zeros(len(origin), dtype=bool)
        for condition in self.limits.conditions:
            breach |= condition.excess(origin, origin) > 0
        return breach

    def nearest(
        self, state: State, at: Ints, features: Ints, values: Floats, *, banded: bool = True
    ) -> Floats:
        """The open value nearest to each wanted one. NaN if none lies that way from the present one.

        From 0.29999999999999993 it is not 0.3: no proposal means a step that only takes away noise.
        """
        chosen = self._nearest(state, at, features, values, banded=banded)
        if self._all_whole:
            return chosen
        return np.where(differs(chosen, state.values[at, features]), chosen, np.nan)

    def _nearest(self, state: State, at: Ints, features: Ints, values: Floats, *, banded: bool) -> Floats:
        present = state.values[at, features]
        first, last = self.span(state, at, features, banded=banded)
        indices = clipped(np.rint(self.grid.position(features, values)), first, last)
        if self.limits.codes:
            indices = self.grid.past_codes(features, indices, np.where(values < present, -1, 1))
        chosen = self.grid.value(features, indices)
        levelled = np.where(self.has_levels[features] & ~np.isnan(values), features, NO_ACTION)
        for feature in self._levelled:
            if len(own := (levelled == feature).nonzero()[0]):
                levels = self.levels(state, at[own], feature, banded=banded)
                chosen[own] = _nearest_level(levels, values[own], present[own], not self.is_category[feature])
        towards = ((values > present) & (chosen > present)) | ((values < present) & (chosen < present))
        is_open = self.free(state, at, features) & (indices >= first) & (indices <= last) & towards
        return np.where(is_open, chosen, np.nan)

    def permits(
        self, state: State, at: Ints, features: Ints, values: Floats, *, banded: bool = True
    ) -> Bools:
        """Whether each action is legal exactly as it stands."""
        return np.asarray(self._nearest(state, at, features, values, banded=banded) == values)

    def price(self, features: Ints, before: Floats, after: Floats) -> Floats:
        distance = np.where(
            self.is_category[features], after != before, np.abs(after - before) / self.sd[features]
        )
        return np.asarray(self.limits.weights[features] * distance)

    def dearest(self, plans: Plans, count: int) -> Bools:
        """Which steps of plans that were played are among the `count` that cost most."""
        prices = np.where(plans.taken, self.price(plans.levers, plans.before, plans.values), -1.0)
        return np.asarray(plans.taken & (np.argsort(np.argsort(-prices.round(9), kind="stable")) < count))

    def within_budget(self, features: Ints, present: Floats, budget: Floats) -> tuple[Floats, Floats]:
        """The first and last grid index that an action reaches within `budget`; for a category, all."""
        reach = np.where(
            self.is_category[features], np.inf, budget * self.sd[features] / self.limits.weights[features]
        )
        return self.grid.ceiling(features, present - reach), self.grid.floor(features, present + reach)

    def step(self, state: State, at: Ints, features: Ints, values: Floats) -> None:
        """Take one action in each state, without asking whether it is open."""
        if not len(at):
            return
        steps = state.n_steps[at]
        state.plans = state.plans.widened(int(steps.max()) + 1)
        state.plans.levers[at, steps], state.plans.values[at, steps] = features, values
        state.plans.before[at, steps] = before = state.values[at, features]
        state.cost[at] += self.price(features, before, values)
        state.values[at, features] = values
        state.used[at, features] = True
        state.n_steps[at] += 1
        self.effects.apply(state, at, features)

    def forgo(self, state: State, at: Ints, features: Ints) -> None:
        """Close features without changing them."""
        state.used[at, features] = True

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
        """Which states keep every rule on the end state."""
        rows, (low, high) = state.rows[at], state.row_bounds.acceptable
        bounds = rows_of(low, rows), rows_of(high, rows)
        return self.limits.kept(
            *state.origin_and_values(at), bounds, settled=settled, mended=mended, stepped=True
        )

    def play(self, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
        """Follow each plan as closely as the rules let it, and settle what it owes."""
        state = self.start(row_bounds, rows)
        for features, wanted in zip(plans.levers.T, plans.values.T, strict=True):
            if len(at := (features != NO_ACTION).nonzero()[0]):
                values = self.nearest(state, at, features[at], wanted[at])
                can = ~np.isnan(values)
                self.step(state, at[can], features[at[can]], values[can])
        self.settle(state)
        return state

    def follow(self, row_bounds: RowBounds, rows: Ints, plans: Plans) -> State:
        """Take each plan's actions to the letter, without asking whether they are open."""
        state = self.start(row_bounds, rows)
        for features, values in zip(plans.levers.T, plans.values.T, strict=True):
            at = (features != NO_ACTION).nonzero()[0]
            self.step(state, at, features[at], values[at])
        return state

    def unstopped(self, row_bounds: RowBounds, rows: Ints, plans: Plans) -> Floats:
        """Where plans would end if effects stopped only at the bounds that are certain."""
        return self.follow(replace(row_bounds, possible=row_bounds.certain), rows, plans).values

    def actions_towards(self, row_bounds: RowBounds, rows: Ints, ends: Floats) -> Plans:
        """An end state as actions in topological order. `play` skips those that effects make needless."""
        order = np.array(
            [node for node in self.effects.order if self.limits.actionable[node]], dtype=np.int64
        )
        wanted = ends[:, order]
        return Plans.of(
            np.where(np.isnan(row_bounds.origin[np.ix_(rows, order)] + wanted), NO_ACTION, order), wanted
        )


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
