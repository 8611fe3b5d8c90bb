"""Trying every legal sequence of actions, where there are few. Only this proves that no plan exists."""

from collections.abc import Iterator

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.search import TIE, Search
from wayforward.world.state import State
from wayforward.world.stops import either_way

_BLOCK = 50_000


def exhaust(search: Search, rows: Ints, limit: int) -> None:
    """Score every plan cheaper than the best so far, for the rows that have at most `limit` of them."""
    if len(rows := rows[~search.exhausted[rows]]):
        _try_all(search, rows[count_sequences(search, rows) <= limit])


def prove(search: Search, rows: Ints, limit: int) -> None:
    """`exhaust` for a long proof. One row is then a large batch, and its answers need not be kept."""
    rows = rows[~search.exhausted[rows]]
    for row in rows[count_sequences(search, rows) <= min(limit, 2**62)]:
        with search.cache.aside():
            _try_all(search, np.array([row]))


def _try_all(search: Search, rows: Ints) -> None:
    """Small blocks wait for each other, so that a short proof is one call of the model."""
    if not len(rows):
        return
    ceilings, waiting = search.best.cost.copy(), []
    search.unscored[rows] = False
    for block in _extensions(search, search.start(rows), ceilings):
        waiting.append(block)
        if sum(map(len, waiting)) >= _BLOCK:
            _offer(search, State.stack(waiting), ceilings)
            waiting.clear()
    if waiting:
        _offer(search, State.stack(waiting), ceilings)
    search.exhausted[rows] = ~search.unscored[rows]


def _offer(search: Search, state: State, ceilings: Floats) -> None:
    """A score only suggests what `predict` will say, so that has the last word for a row with no plan."""
    scores, cache = search.offer(state, ceilings), search.cache
    if cache.ask or not cache.target_model.has_own_decision:
        return
    still_matters = np.isinf(ceilings[state.rows]) & (state.cost < search.best.cost[state.rows] - TIE)
    if len(at := np.flatnonzero(still_matters & ~np.isnan(scores.score))):
        labels = either_way(cache.label, search.world, state, at)
        search.unscored[state.rows[at[np.isnan(labels.score)]]] = True
        scores.accepted[at] = labels.accepted
        search.keep_best(state, scores)


def count_sequences(search: Search, rows: Ints) -> Floats:
    """An upper bound on the sequences that `exhaust` would try for each row."""
    world, row_bounds = search.world, search.row_bounds
    ordered = bool(world.mechanisms)
    by_length = np.zeros((world.most_actions + 1, len(rows)))
    by_length[0] = 1
    for feature in np.flatnonzero(world.limits.actionable).tolist():
        first, last = row_bounds.first[rows, feature], row_bounds.last[rows, feature]
        moved_by_effects = world.effects.reaches[:, feature].any()
        if not moved_by_effects:
            features, present = np.full(len(rows), feature), row_bounds.origin[rows, feature]
            first, last = _affordable(search, features, present, search.best.cost[rows], first, last)
            stays = world.grid.floor(features, present)
            last = last - (
                (world.grid.value(features, stays) == present) & (stays >= first) & (stays <= last)
            )
        with np.errstate(over="ignore", invalid="ignore"):
            by_length[1:] += by_length[:-1] * np.nan_to_num(np.maximum(last - first + 1, 0))
    with np.errstate(over="ignore", invalid="ignore"):
        orders = (
            np.cumprod(np.arange(1.0, world.most_actions + 1)) if ordered else np.ones(world.most_actions)
        )
        return np.asarray(np.where(by_length[1:] > 0, by_length[1:] * orders[:, None], 0).sum(axis=0))


def _affordable(
    search: Search, features: Ints, present: Floats, budget: Floats, first: Floats, last: Floats
) -> tuple[Floats, Floats]:
    low, high = search.world.within_budget(features, present, budget)
    return np.maximum(first, low), np.minimum(last, high)


def _extensions(search: Search, state: State, ceilings: Floats) -> Iterator[State]:
    """Every one-step extension of the states, then the extensions of those in turn, a block at a time.

    `ceilings` stay as they were at the start, so that what a row tries never depends on how blocks fall.
    """
    world = search.world
    parents, features, first, counts = _openings(search, state, ceilings)
    ends = np.cumsum(counts)
    for start in range(0, int(ends[-1]) if len(ends) else 0, _BLOCK):
        numbers = np.arange(start, min(start + _BLOCK, ends[-1]))
        opening = np.searchsorted(ends, numbers, side="right")
        at, feature = parents[opening], features[opening]
        values = world.grid.value(feature, first[opening] + (numbers - (ends - counts)[opening]))
        cost = state.cost[at] + world.price(feature, state.values[at, feature], values)
        keep = world.permits(state, at, feature, values) & (cost < ceilings[state.rows[at]] - TIE)
        children = state.take(at[keep])
        world.step(children, np.arange(len(children)), feature[keep], values[keep])
        yield children
        yield from _extensions(search, children, ceilings)


def _openings(search: Search, state: State, ceilings: Floats) -> tuple[Ints, Ints, Floats, Ints]:
    """Each state and feature with an affordable action: its first grid index, and how many follow."""
    world = search.world
    options = world.options(state, np.arange(len(state)))
    is_open = options.open
    if not world.mechanisms:
        # Without effects or bands the order of actions makes no difference, so one order will do.
        is_open &= world.actionable > state.plans.levers.max(axis=1, initial=-1)[:, None]
    at, column = np.nonzero(is_open)
    features, budget = world.actionable[column], ceilings[state.rows[at]] - state.cost[at]
    span = options.first[at, column], options.last[at, column]
    first, last = _affordable(search, features, state.values[at, features], budget, *span)
    return at, features, first, np.maximum(last - first + 1, 0).astype(np.int64)
