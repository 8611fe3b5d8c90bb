"""Neighbours of each row's best plan that cost a little less than it does."""

import numpy as np

from wayforward.arrays import Ints
from wayforward.search.search import TIE, Search
from wayforward.world.state import NO_ACTION, Plans

Candidates = tuple[Ints, Plans]
"""Plans to try, and the row of each."""

_MOST_GIVERS = 5


def trades(search: Search, rows: Ints, shares: tuple[float, ...]) -> Candidates:
    """Take a share off one action, and spend a little less than that saves on another in the same plan."""
    world, grid = search.world, search.world.grid
    plans = search.best.plans.take(rows)
    growable = plans.taken & ~world.is_category[plans.levers]
    at, giver, taker = np.nonzero(
        world.dearest(plans, _MOST_GIVERS)[:, :, None]
        & growable[:, None, :]
        & ~np.eye(plans.n_steps, dtype=bool)
    )
    share = np.tile(shares, len(at))
    at, giver, taker = (np.repeat(part, len(shares)) for part in (at, giver, taker))
    each, traded = np.arange(len(at)), plans.take(at)
    features, before, after = (
        traded.levers[each, giver],
        traded.before[each, giver],
        traded.values[each, giver],
    )
    sign = np.sign(after - before)
    wanted = after - share * (after - before)
    less = grid.value(
        features, np.where(sign > 0, grid.floor(features, wanted), grid.ceiling(features, wanted))
    )
    dropped = world.is_category[features] | ((less - before) * sign <= 0)
    saving = world.price(features, np.where(dropped, before, less), after)
    traded.values[each, giver] = less
    traded.levers[each[dropped], giver[dropped]] = NO_ACTION
    features, before, after = (
        traded.levers[each, taker],
        traded.before[each, taker],
        traded.values[each, taker],
    )
    first, last = world.within_budget(features, after, saving - 2 * TIE)
    traded.values[each, taker] = more = grid.value(features, np.where(after > before, last, first))
    grown = np.flatnonzero(more != after)
    return rows[at[grown]], traded.take(grown)


def swaps(search: Search, rows: Ints, most_features: int) -> Candidates:
    """Drop the dearest action, and spend a little less than it cost on a number that the plan leaves alone.

    Each way of each feature is one query, so only the `most_features` with the lowest weights are tried.
    """
    world, plans = search.world, search.best.plans.take(rows)
    numbers = np.flatnonzero(world.limits.actionable & ~world.is_category)
    numbers = numbers[np.argsort(world.limits.weights[numbers], kind="stable")[:most_features]]
    if not len(rows):
        return rows, plans
    prices = np.where(plans.taken, world.price(plans.levers, plans.before, plans.values), 0.0)
    dearest = np.rint(prices / TIE).argmax(axis=1)
    at, column = np.nonzero((plans.levers[:, :, None] != numbers).all(axis=1))
    features, present = numbers[column], search.row_bounds.origin[rows[at], numbers[column]]
    ends = world.within_budget(features, present, prices[at, dearest[at]] - 2 * TIE)
    at, features = np.tile(at, 2), np.tile(features, 2)
    values = world.grid.value(features, np.concatenate(ends))
    low, high = (bound[rows[at], features] for bound in search.row_bounds.acceptable)
    moves = np.abs(np.clip(values, low, high) - np.tile(present, 2)) > 0
    at, swapped = at[moves], plans.take(at[moves])
    each = np.arange(len(at)), dearest[at]
    swapped.levers[each], swapped.values[each] = features[moves], values[moves]
    return rows[at], swapped
