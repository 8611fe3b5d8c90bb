"""Every legal plan of a row, where rules that relate columns leave few of all the mixtures.

Columns that rules link form a block. Each block's legal values are listed once, a column at a time, dropping
a mixture as soon as a rule that it settles refuses it. The plans are the product of the blocks.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, batches
from wayforward.rules.formulas import Condition
from wayforward.search.search import TIE, Search
from wayforward.world.state import NO_ACTION, Plans
from wayforward.world.world import World

_MOST_MIXTURES = 20_000_000
"""That are looked at in one step, or 200 for each plan that is allowed, if that is fewer."""
_CELLS_AT_A_TIME = 2_000_000


class _Link(NamedTuple):
    levers: frozenset[int]
    breaks: Callable[[Floats, Floats], Bools]


class _Listed(NamedTuple):
    """Mixtures of some levers' values."""

    levers: list[int]
    values: Floats
    cost: Floats
    actions: Ints


def has_blocks(world: World) -> bool:
    limits = world.limits
    return bool(limits.conditions or limits.implications or limits.formulas) and not world.has_order


def _links(search: Search, row: int) -> list[_Link]:
    world, (low, high) = search.world, (bound[row] for bound in search.row_bounds.acceptable)

    def link(features: list[int], breaks: Callable[[Floats, Floats], Bools]) -> _Link:
        return _Link(
            frozenset(np.flatnonzero(world.usable & world.effects.moves[:, features].any(axis=1)).tolist()),
            breaks,
        )

    def exceeds(condition: Condition, origin: Floats, values: Floats) -> Bools:
        return np.asarray(condition.excess(origin, values) > 0)

    def leaves(at: int, _: Floats, values: Floats) -> Bools:
        return np.asarray((values[:, at] < low[at]) | (values[:, at] > high[at]))

    links = [link(one.inputs, partial(exceeds, one)) for one in world.limits.conditions]
    links += [link([rule.when, rule.then], rule.unmet) for rule in world.limits.implications]
    links += [
        link([at], partial(leaves, at))
        for at in world.limits.formulas
        if np.isfinite([low[at], high[at]]).any()
    ]
    return [one for one in links if one.levers]


def legal_plans(search: Search, row: int, limit: int) -> Plans | None:
    """Those cheaper than the row's best. None if there are over `limit`, or it takes too long to say."""
    links, left, whole = _links(search, row), search.world.order.tolist(), _nothing()
    most = min(_MOST_MIXTURES, 200 * limit)
    while left:
        block, lever = _nothing(), left[0]
        while lever is not None:
            left.remove(lever)
            have = {*block.levers, lever}
            settled = [one for one in links if lever in one.levers and one.levers <= have]
            own = _values_of(search, row, lever, most)
            if own is None or (grown := _product(search, row, block, own, settled, most, most // 10)) is None:
                return None
            # Next is a column of the rule that is nearest to being settled.
            open_links = [one.levers - have for one in links if one.levers & have and one.levers - have]
            block, lever = grown, min(sorted(open_links, key=len)[0]) if open_links else None
        if (grown := _product(search, row, whole, block, [], most, limit + 1)) is None:
            return None
        whole = grown
    values = whole.values[whole.actions > 0]
    moved = np.abs(values - search.row_bounds.origin[row, whole.levers]) > 0
    order = [whole.levers.index(lever) for lever in search.world.order.tolist()]
    return Plans.of(np.where(moved, whole.levers, NO_ACTION)[:, order], values[:, order])


def _nothing() -> _Listed:
    return _Listed([], np.zeros((1, 0)), np.zeros(1), np.zeros(1, dtype=np.int64))


def _values_of(search: Search, row: int, lever: int, most: int) -> _Listed | None:
    """Its own first."""
    world, start, own = search.world, search.start(np.array([row])), np.array([lever])
    present = start.values[0, own]
    low, high = world.within_budget(own, present, search.best.cost[[row]])
    first, last = (
        max(search.row_bounds.first[row, lever], low[0]),
        min(search.row_bounds.last[row, lever], high[0]),
    )
    if last - first > most:
        return None
    indices = np.arange(first, last + 1) if first <= last else np.empty(0)
    at, levers = np.zeros(len(indices), dtype=np.int64), own.repeat(len(indices))
    values = world.grid.value(levers, indices)
    kept = world.permits(start, at, levers, values)
    cost = world.spend(start, at[kept], levers[kept], values[kept])
    return _Listed(
        [lever],
        np.append(present, values[kept])[:, None],
        np.append(0, cost),
        1 * (np.arange(len(cost) + 1) > 0),
    )


def _product(
    search: Search, row: int, first: _Listed, second: _Listed, links: list[_Link], most: int, most_kept: int
) -> _Listed | None:
    world, origin, levers = search.world, search.row_bounds.origin[row], first.levers + second.levers
    if (count := len(first.cost) * len(second.cost)) > most:
        return None
    parts, n_kept = [(np.zeros((0, len(levers))), np.zeros(0), np.zeros(0, dtype=np.int64))], 0
    for numbers in batches(np.arange(count), _CELLS_AT_A_TIME // len(origin)):
        one, other = np.divmod(numbers, len(second.cost))
        cost, actions = first.cost[one] + second.cost[other], first.actions[one] + second.actions[other]
        kept = np.flatnonzero(
            (cost < search.best.cost[row] - TIE) & (actions <= search.row_bounds.most_actions[row])
        )
        values = np.hstack([first.values[one[kept]], second.values[other[kept]]])
        if links:
            starts = np.tile(origin, (len(kept), 1))
            ends = starts.copy()
            ends[:, levers] = values
            world.effects.derive(starts, ends)
            is_legal = ~np.any([link.breaks(starts, ends) for link in links], axis=0)
            kept, values = kept[is_legal], values[is_legal]
        parts.append((values, cost[kept], actions[kept]))
        if (n_kept := n_kept + len(kept)) > most_kept:
            return None
    return _Listed(levers, *map(np.concatenate, zip(*parts, strict=True)))
