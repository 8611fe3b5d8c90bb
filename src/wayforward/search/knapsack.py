"""From profiles to plans: at most one action a feature, for the most margin at each cost."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.moves import Candidates
from wayforward.search.profiles import Profiles
from wayforward.search.search import TIE, Search, places
from wayforward.world.state import Plans
from wayforward.world.world import World

# Costs and margins are whole numbers of these, so that rounding never picks between two plans.
_COST_UNITS = 2**20
_MARGIN_UNIT = 2.0**-16
_LARGEST_GAIN = 2**22
# A plan that saves nothing as it stands may still shrink.
_LEAST_SAVING = 0.02
_NONE = -1


@dataclass(frozen=True)
class Breadth:
    bands: int
    """One plan is kept for each band of cost, up to that of the best plan."""
    lanes: int
    """And for each lane. The features and categories of a plan decide its lane, so more keep more kinds."""
    plans: int
    """How many of them to return."""


def pack(search: Search, profiles: Profiles, breadth: Breadth) -> Candidates:
    """Each row's plans with the greatest expected saving; for a row with no plan yet, the greatest margin."""
    world, rows = search.world, profiles.rows
    solved = search.solved(rows)
    actions = _Actions.of(world, profiles, search.best.cost[rows])
    limit = search.row_bounds.most_actions[rows]
    lengths = world.most_actions + 1 if world.most_actions < len(world.actionable) else 1
    at = np.arange(len(rows))
    cost, gain, kind, length = np.zeros((4, len(rows)), dtype=np.int64)
    trail = []
    for feature in _order(world):
        own = np.flatnonzero(actions.features == feature)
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
        slots = (at * breadth.bands + cost * breadth.bands // _COST_UNITS) * breadth.lanes
        if breadth.lanes > 1:
            slots += kind % breadth.lanes
        if lengths > 1:
            slots = slots * lengths + length
        kept = _winners(slots, gain)
        at, cost, gain, kind, length = (part[kept] for part in (at, cost, gain, kind, length))
        trail.append((parent[kept], action[kept]))
    margin = profiles.floor[at] + gain * _MARGIN_UNIT
    saving = np.log(1 - cost / _COST_UNITS + _LEAST_SAVING)
    worth = np.where(solved[at], saving - np.logaddexp(0, -np.nan_to_num(margin) / profiles.error), gain)
    chosen = np.flatnonzero(length > 0)
    chosen = chosen[np.lexsort([-worth[chosen].round(6), at[chosen]])]
    chosen = chosen[places(at[chosen]) < breadth.plans]
    return rows[at[chosen]], _plans(actions, trail, chosen)


@dataclass(frozen=True)
class _Actions:
    """By row. Costs are shares of the row's budget."""

    at: Ints
    features: Ints
    values: Floats
    cost: Ints
    gain: Ints
    kind: Ints

    @classmethod
    def of(cls, world: World, profiles: Profiles, budget: Floats) -> "_Actions":
        """Only the actions that gain something, and of a number's only those that no cheaper one matches."""
        useful = np.flatnonzero((profiles.gain > _MARGIN_UNIT) & (profiles.cost < budget[profiles.at] - TIE))
        at, features, values = profiles.at[useful], profiles.features[useful], profiles.values[useful]
        prices = profiles.cost[useful].clip(min=0)
        dearest = np.zeros((len(budget), len(world.sd)))
        np.maximum.at(dearest, (at, features), prices)
        budget = np.where(np.isfinite(budget), budget, dearest.sum(axis=1) + 1)
        cost = np.rint(prices / budget[at] * _COST_UNITS).astype(np.int64)
        gain = np.rint((profiles.gain[useful] / _MARGIN_UNIT).clip(max=_LARGEST_GAIN)).astype(np.int64)
        group, is_category = at * len(world.sd) + features, world.is_category[features]
        order = np.argsort(group * 2 * _COST_UNITS + cost, kind="stable")
        records = np.maximum.accumulate((group * 2 * _LARGEST_GAIN + gain)[order])
        kept = order[(np.diff(records, prepend=-1) > 0) | is_category[order]]
        kind = (features + 1) ** 3 + np.where(is_category, values, 0).astype(np.int64)
        return cls(at[kept], features[kept], values[kept], cost[kept], gain[kept], kind[kept])


def _order(world: World) -> list[int]:
    """Causes come before their effects. What `implies` may ask for comes last, where that costs nothing."""
    asked = {rule.then for rule in world.limits.implications if not world.effects.reaches[rule.then].any()}
    features = (feature for feature in world.effects.order if world.limits.actionable[feature])
    return sorted(features, key=asked.__contains__)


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
    plans.levers[at, place], plans.values[at, place] = actions.features[action], actions.values[action]
    return plans
