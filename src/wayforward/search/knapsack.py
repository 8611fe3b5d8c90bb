"""Candidates from estimated gains: at most one action a lever, for the most margin at each cost.

A profile says what each action would do for a row's margin while the rest of one plan, the anchor, stays as
it is. A method may forecast profiles. Otherwise they are measured.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.search.edits import reach, with_action
from wayforward.search.repair import play_within_rules
from wayforward.search.search import TIE, Candidates, Search, places
from wayforward.world.keys import combine, uniforms
from wayforward.world.state import Plans, State
from wayforward.world.world import World

_BANDS = 32
# Costs and margins are whole numbers of these, so that rounding never picks between two plans.
_COST_UNITS = 2**20
_MARGIN_UNIT = 2.0**-16
_LARGEST_GAIN = 2**22
# A plan that saves nothing as it stands may still shrink.
_LEAST_SAVING = 0.02
# As a share of the best cost. A plan that is expected to save less is not worth a query.
_LEAST_WORTH = 0.002
_NONE = -1
_RUNGS = (2, 32)
# Small moves are cheap, so the rungs lie closer together near the present value.
_SPACING = 1.6
_GOLDEN = 0.618
_MEASURED_ERROR = 0.05


@dataclass(frozen=True)
class Profiles:
    """Actions for some rows. A plan's cost and margin are taken to be sums over its actions."""

    rows: Ints
    floor: Floats
    """For each row, the margin that the gains add to."""
    error: float
    """How far such a sum typically lies from the model's margin."""
    at: Ints
    """For each action, the position of its row in `rows`."""
    levers: Ints
    values: Floats
    cost: Floats
    gain: Floats
    """Both against leaving that lever alone."""


class Forecaster(Protocol):
    """A method's own profiles around each row's best plan, which cost no queries."""

    @property
    def error(self) -> float: ...
    @property
    def n_values(self) -> int:
        """The most actions that a profile has for one row."""

    def profiles(self, search: Search, rows: Ints) -> Profiles: ...


def probe(search: Search, rows: Ints, anchors: Plans, levers: Ints, values: Floats) -> tuple[State, Floats]:
    """Each anchor with one action set, added or, for NaN, dropped, and its margin.

    A probe may cost more than the best plan, or have an action too many.
    """
    world, row_bounds = search.world, search.row_bounds
    unlimited = replace(row_bounds, most_actions=row_bounds.most_actions + 1)
    state = play_within_rules(world, unlimited, rows, with_action(anchors, levers, values))
    return state, search.score(state, np.full(len(row_bounds.origin), np.inf), measuring=True).margin


def measure(
    search: Search, rows: Ints, anchors: Plans, *, probes: int, turn: int, favoured: Bools
) -> Profiles:
    """Ask the model about a ladder of values for each lever. Each turn puts rungs between the earlier ones.

    Each row gets up to `probes` in each direction. Where they cannot serve every lever, the anchor's own
    come first, then the `favoured`, then others in turn, so a wide table takes no more than a narrow one.
    """
    world, each = search.world, np.arange(len(rows))
    own, step = np.nonzero(anchors.taken)
    pulled = anchors.levers[own, step]
    count = min(len(world.order), probes // _RUNGS[0] // 2)
    turns = (uniforms(combine(search.keys[rows], -3), len(world.sd)) + turn * count / len(world.order)) % 1
    priority = np.where(world.usable, favoured + turns, -1)
    priority[own, pulled] += 2
    chosen = np.sort(np.argsort(-priority, axis=1)[:, :count])
    at, levers, values = _ladders(search, rows, chosen, int(np.clip(probes // count, *_RUNGS)), turn)
    at, levers = np.append(own, at), np.append(pulled, levers)
    values = np.append(anchors.values[own, step], values)
    # Then each anchor without each of its actions, and as it is.
    every = np.concatenate([at, own, each])
    dropped = np.concatenate([levers, pulled, np.full(len(rows), _NONE)])
    state, margin = probe(
        search,
        rows[every],
        anchors.take(every),
        dropped,
        np.append(values, np.full(len(own) + len(rows), np.nan)),
    )
    tried, without, whole = np.split(np.array([state.cost, margin]), [len(at), len(at) + len(own)], axis=1)
    alone = whole[:, :, None].repeat(len(world.sd), axis=2)
    alone[:, own, pulled] = without
    cost, gain = tried - alone[:, at, levers]
    floor = whole[1] - np.nansum(whole[1, :, None] - alone[1], axis=1)
    legal = np.flatnonzero(state.n_steps <= search.row_bounds.most_actions[state.rows])
    search.offer(state.take(legal))
    return Profiles(rows, floor, _MEASURED_ERROR, at, levers, values, cost, gain)


def _ladders(search: Search, rows: Ints, chosen: Ints, rungs: int, turn: int) -> tuple[Ints, Ints, Floats]:
    """For each row's chosen levers, values that may alone cost less than its best plan."""
    world, at, levers = search.world, np.arange(len(rows)).repeat(chosen.shape[1]), chosen.ravel()
    present, first, last = (part[:, None] for part in reach(search, rows[at], levers))
    below, above = (snap(levers[:, None], present) for snap in (world.grid.floor, world.grid.ceiling))
    steps = np.arange(1, rungs + 1)
    shares = ((steps - _GOLDEN * turn % 1) / rungs) ** _SPACING
    rising = below + np.maximum(np.ceil((last - below) * shares), steps)
    falling = above - np.maximum(np.ceil((above - first) * shares), steps)
    codes, n_levels = np.arange(2 * rungs), world.n_levels[levers, None]
    codes = np.where(codes < n_levels, (codes + 2 * rungs * turn) % n_levels.clip(1), np.nan)
    indices = np.where(world.is_category[levers, None], codes, np.hstack([rising, falling]))
    pair, rung = np.nonzero((indices >= first) & (indices <= last))
    return at[pair], levers[pair], world.grid.value(levers[pair], indices[pair, rung])


def pack(search: Search, profiles: Profiles, *, plans: int, lanes: int = 1) -> Candidates:
    """Each row's `plans` with the greatest expected saving; for a row with no plan yet, the greatest margin.

    One partial plan is kept for each band of cost and each lane. A plan's levers and categories decide its
    lane, so more lanes keep more kinds of plan.
    """
    world, rows = search.world, profiles.rows
    solved = search.solved(rows)
    actions = _Actions.of(world, profiles, search.best.cost[rows])
    limit = search.row_bounds.most_actions[rows]
    lengths = world.most_actions + 1 if world.most_actions < len(world.actionable) else 1
    at = np.arange(len(rows))
    cost, gain, kind, length = np.zeros((4, len(rows)), dtype=np.int64)
    trail = []
    for lever in world.order[np.isin(world.order, actions.levers)]:
        own = np.flatnonzero(actions.levers == lever)
        parent, action = _pairs(at, actions.at[own], len(rows))
        action = own[action]
        fits = (cost[parent] + actions.cost[action] < _COST_UNITS) & (length < limit[at])[parent]
        parent, action = parent[fits], action[fits]
        cost, gain, kind = (
            np.append(total, total[parent] + part[action])
            for total, part in ((cost, actions.cost), (gain, actions.gain), (kind, actions.kind))
        )
        length = np.append(length, length[parent] + 1)
        parent, action = np.append(np.arange(len(at)), parent), np.append(np.full(len(at), _NONE), action)
        at = at[parent]
        slots = (at * _BANDS + cost * _BANDS // _COST_UNITS) * lanes
        if lanes > 1:
            slots += kind % lanes
        if lengths > 1:
            slots = slots * lengths + length
        kept = _winners(slots, gain)
        at, cost, gain, kind, length = (part[kept] for part in (at, cost, gain, kind, length))
        trail.append((parent[kept], action[kept]))
    margin = profiles.floor[at] + gain * _MARGIN_UNIT
    saving = np.log(1 - cost / _COST_UNITS + _LEAST_SAVING)
    worth = np.where(solved[at], saving - np.logaddexp(0, -np.nan_to_num(margin) / profiles.error), gain)
    chosen = np.flatnonzero((length > 0) & (worth >= np.log(_LEAST_WORTH)))
    chosen = chosen[np.lexsort([-worth[chosen].round(6), at[chosen]])]
    chosen = chosen[places(at[chosen]) < plans]
    return rows[at[chosen]], _plans(actions, trail, chosen)


@dataclass(frozen=True)
class _Actions:
    """By row. Costs are shares of the row's budget."""

    at: Ints
    levers: Ints
    values: Floats
    cost: Ints
    gain: Ints
    kind: Ints

    @classmethod
    def of(cls, world: World, profiles: Profiles, budget: Floats) -> "_Actions":
        """Only the actions that gain something, and of a number's only those that no cheaper one matches."""
        useful = np.flatnonzero((profiles.gain > _MARGIN_UNIT) & (profiles.cost < budget[profiles.at] - TIE))
        at, levers, values = profiles.at[useful], profiles.levers[useful], profiles.values[useful]
        prices = profiles.cost[useful].clip(min=0)
        dearest = np.zeros((len(budget), len(world.sd)))
        np.maximum.at(dearest, (at, levers), prices)
        budget = np.where(np.isfinite(budget), budget, dearest.sum(axis=1) + 1)
        cost = np.rint(prices / budget[at] * _COST_UNITS).astype(np.int64)
        gain = np.rint((profiles.gain[useful] / _MARGIN_UNIT).clip(max=_LARGEST_GAIN)).astype(np.int64)
        group, is_category = at * len(world.sd) + levers, world.is_category[levers]
        order = np.argsort(group * 2 * _COST_UNITS + cost, kind="stable")
        records = np.maximum.accumulate((group * 2 * _LARGEST_GAIN + gain)[order])
        kept = order[(np.diff(records, prepend=-1) > 0) | is_category[order]]
        kind = (levers + 1) ** 3 + np.where(is_category, values, 0).astype(np.int64)
        return cls(at[kept], levers[kept], values[kept], cost[kept], gain[kept], kind[kept])


def _pairs(left: Ints, right: Ints, n_rows: int) -> tuple[Ints, Ints]:
    """The positions of every two entries that have the same row. `right` is sorted."""
    counts = np.bincount(right, minlength=n_rows)
    repeats = counts[left]
    shift = (np.cumsum(counts) - counts)[left] - (np.cumsum(repeats) - repeats)
    return np.repeat(np.arange(len(left)), repeats), np.arange(repeats.sum()) + np.repeat(shift, repeats)


def _winners(slots: Ints, gain: Ints) -> Ints:
    """For each slot in turn, its entry of the greatest gain; of equal ones, the first."""
    size = int(slots.max(initial=0)) + 1
    greatest, first = np.full(size, -1), np.full(size, len(slots))
    np.maximum.at(greatest, slots, gain)
    tops = np.flatnonzero(gain == greatest[slots])
    np.minimum.at(first, slots[tops], tops)
    return first[first < len(slots)]


def _plans(actions: _Actions, trail: list[tuple[Ints, Ints]], chosen: Ints) -> Plans:
    """Follow the trail back from the chosen plans, and close the gaps between their steps."""
    steps = np.empty((len(chosen), len(trail)), dtype=np.int64)
    for step, (parent, action) in reversed(list(enumerate(trail))):
        steps[:, step], chosen = action[chosen], parent[chosen]
    at = np.nonzero(steps != _NONE)[0]
    action, place = steps[steps != _NONE], places(at)
    plans = Plans.empty(len(steps), int(place.max(initial=0)) + 1)
    plans.levers[at, place], plans.values[at, place] = actions.levers[action], actions.values[action]
    return plans
