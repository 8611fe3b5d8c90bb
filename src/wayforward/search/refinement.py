"""Making a plan that works cheaper: dropping actions, and shrinking them."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.search import TIE, Search
from wayforward.world.state import NO_ACTION, Plans

_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Actions:
    """The actions of some rows' best plans, flattened."""

    rows: Ints
    steps: Ints
    features: Ints
    before: Floats
    after: Floats

    def take(self, at: Ints) -> "Actions":
        return Actions(self.rows[at], self.steps[at], self.features[at], self.before[at], self.after[at])


def best_actions(search: Search, rows: Ints) -> Actions:
    plans = search.best.plans.take(rows)
    at, steps = np.nonzero(plans.taken)
    return Actions(rows[at], steps, plans.levers[at, steps], plans.before[at, steps], plans.values[at, steps])


def _with_values(search: Search, actions: Actions, values: Floats) -> Plans:
    """For each action, its row's best plan with that action set to another value, or dropped for NaN."""
    plans, each = search.best.plans.take(actions.rows), np.arange(len(values))
    plans.values[each, actions.steps] = values
    plans.levers[each, actions.steps] = np.where(np.isnan(values), NO_ACTION, actions.features)
    return plans


def shrink(search: Search, rows: Ints) -> None:
    """Drop or shrink actions until none can lose one more increment.

    Each action keeps a bracket: its present amount works, and a smaller one is known to fail. A round
    probes every bracket where the margins say that the boundary lies, which is exact for a smooth model,
    and in the middle, which finds a tree's step.
    """
    world, grid = search.world, search.world.grid
    shape = search.row_bounds.origin.shape
    failed, failed_margin = np.full(shape, np.nan), np.full(shape, np.nan)
    for _ in range(_MOST_ROUNDS if len(rows) else 0):
        actions = best_actions(search, rows)
        cell = actions.rows, actions.features
        sign = np.sign(actions.after - actions.before)
        high = np.rint(grid.position(actions.features, actions.after)) * sign
        floor = np.where(
            sign > 0,
            grid.floor(actions.features, actions.before),
            -grid.ceiling(actions.features, actions.before),
        )
        floor = np.where(world.is_category[actions.features], high - 1, floor)
        fresh = np.isnan(failed[cell])
        low = np.where(fresh, floor, np.clip(failed[cell] * sign, floor, high - 1))
        share = np.nan_to_num(
            failed_margin[cell] / np.minimum(failed_margin[cell] - search.best.margin[actions.rows], -TIE),
            nan=0.5,
        )
        guess = np.clip(np.ceil(low + share.clip(0, 1) * (high - low)), low + 1, high - 1)
        middle = np.floor((low + high) / 2)
        probes = np.where(
            fresh,
            [floor, high - 1, np.nan * low],
            [guess, guess - 1, np.where(high - low > 4, middle, np.nan)],
        )
        useful = (probes < high) & (probes > low)
        useful[0] |= fresh
        kind, at = np.nonzero(useful)
        if not len(at):
            return
        probed = actions.take(at)
        indices = (
            grid.past_codes(probed.features, probes[kind, at] * sign[at], -sign[at].astype(int)) * sign[at]
        )
        values = np.where(indices <= floor[at], np.nan, grid.value(probed.features, indices * sign[at]))
        _, scores = search.attempt(probed.rows, _with_values(search, probed, values))
        # Of an action's failures, the one nearest to its present amount is written last.
        order = np.argsort(indices, kind="stable")
        order = order[~scores.accepted[order]]
        failed[probed.rows[order], probed.features[order]] = (indices * sign[at])[order]
        failed_margin[probed.rows[order], probed.features[order]] = scores.margin[order]
        rows = np.unique(probed.rows)


def drop(search: Search, rows: Ints, droppable: Ints) -> None:
    """Drop the actions on some features, one a round, wherever a plan works without them."""
    while len(rows):
        actions, cost = best_actions(search, rows), search.best.cost[rows]
        actions = actions.take(np.flatnonzero(np.isin(actions.features, droppable)))
        search.attempt(actions.rows, _with_values(search, actions, np.full(len(actions.rows), np.nan)))
        rows = rows[search.best.cost[rows] < cost]
