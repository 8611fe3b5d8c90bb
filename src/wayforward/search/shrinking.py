"""Finding the least amounts that work: dropping actions, shrinking them, and extending a near miss."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints, rows_of
from wayforward.search.search import TIE, Search
from wayforward.world.state import NO_ACTION, Plans

_MOST_ROUNDS = 60
# A straight line between two scores is a rough guide, so aim this much further than it says.
_CAUTION = 1.5
_LEAST_SAVING = 0.03
_EXTENSIONS = (1.03, 1.1, 1.25, 1.6, 2.5)


@dataclass(frozen=True)
class Actions:
    """The actions of some rows' best plans, flattened."""

    rows: Ints
    steps: Ints
    levers: Ints
    before: Floats
    after: Floats

    def take(self, at: Ints) -> "Actions":
        return Actions(self.rows[at], self.steps[at], self.levers[at], self.before[at], self.after[at])


def best_actions(search: Search, rows: Ints) -> Actions:
    plans = search.best.plans.take(rows)
    at, steps = np.nonzero(plans.taken)
    return Actions(rows[at], steps, plans.levers[at, steps], plans.before[at, steps], plans.values[at, steps])


def _with_values(search: Search, actions: Actions, values: Floats) -> Plans:
    """For each action, its row's best plan with that action set to another value, or dropped for NaN."""
    plans, each = search.best.plans.take(actions.rows), np.arange(len(values))
    plans.values[each, actions.steps] = values
    plans.levers[each, actions.steps] = np.where(np.isnan(values), NO_ACTION, actions.levers)
    return plans


def shrink(search: Search, rows: Ints) -> None:
    """Drop or shrink actions until none can lose one more increment.

    Each action keeps a bracket: its present amount works, and a smaller one is known to fail. A round
    probes every bracket where the margins say that the boundary lies, which is exact for a smooth model,
    and in the middle, which finds a tree's step.
    """
    world, grid = search.world, search.world.grid
    shape = search.row_bounds.first.shape
    failed, failed_margin = np.full(shape, np.nan), np.full(shape, np.nan)
    for _ in range(_MOST_ROUNDS if len(rows) else 0):
        actions = best_actions(search, rows)
        cell = actions.rows, actions.levers
        sign = np.sign(actions.after - actions.before)
        high = np.rint(grid.position(actions.levers, actions.after)) * sign
        floor = np.where(
            sign > 0,
            grid.floor(actions.levers, actions.before),
            -grid.ceiling(actions.levers, actions.before),
        )
        floor = np.where(world.is_category[actions.levers], high - 1, floor)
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
            grid.past_codes(probed.levers, probes[kind, at] * sign[at], -sign[at].astype(int)) * sign[at]
        )
        values = np.where(indices <= floor[at], np.nan, grid.value(probed.levers, indices * sign[at]))
        _, scores = search.attempt(probed.rows, _with_values(search, probed, values))
        # Of an action's failures, the one nearest to its present amount is written last.
        order = np.argsort(indices, kind="stable")
        order = order[~scores.accepted[order]]
        failed[probed.rows[order], probed.levers[order]] = (indices * sign[at])[order]
        failed_margin[probed.rows[order], probed.levers[order]] = scores.margin[order]
        rows = np.unique(probed.rows)


def extend(search: Search, rows: Ints, plans: Plans) -> None:
    """Take all the amounts of plans that were played further and further, until they work."""
    grid, is_amount = search.world.grid, plans.taken & search.world.has_size[plans.levers]
    for factor in _EXTENSIONS:
        if not len(at := np.flatnonzero(~search.solved(rows) & is_amount.any(axis=1))):
            return
        own = plans.take(at)
        wanted = own.before + factor * (own.values - own.before)
        indices = np.where(
            wanted > own.before, grid.ceiling(own.levers, wanted), grid.floor(own.levers, wanted)
        )
        values = np.where(is_amount[at], grid.value(own.levers, indices), own.values)
        search.attempt(rows[at], Plans.of(own.levers, values))


def scan(search: Search, rows: Ints, cuts: int) -> None:
    """Shrinking stops at the first dip of a bumpy model, so try each amount at `cuts` even shares too.

    Where going further can be cheaper, the shares go on to twice the amount.
    """
    world, grid = search.world, search.world.grid
    shares = np.setdiff1d(np.arange(1, cuts * (1 + world.prices_surprise)), cuts) / max(cuts, 1)
    while len(rows) and cuts:
        actions, cost = best_actions(search, rows), search.best.cost[rows]
        actions = actions.take(np.flatnonzero(world.has_size[actions.levers]).repeat(len(shares)))
        levers, move = actions.levers, actions.after - actions.before
        wanted = actions.before + move * np.resize(shares, len(move))
        values = grid.value(
            levers, np.where(move > 0, grid.floor(levers, wanted), grid.ceiling(levers, wanted))
        )
        search.attempt(actions.rows, _with_values(search, actions, values))
        rows = rows[search.best.cost[rows] < cost]
        shrink(search, rows)


def drop(search: Search, rows: Ints, droppable: Ints) -> None:
    """Drop the actions on some levers, one a round, wherever a plan works without them."""
    while len(rows):
        actions, cost = best_actions(search, rows), search.best.cost[rows]
        actions = actions.take(np.flatnonzero(np.isin(actions.levers, droppable)))
        search.attempt(actions.rows, _with_values(search, actions, np.full(len(actions.rows), np.nan)))
        rows = rows[search.best.cost[rows] < cost]


def second_try(search: Search, rows: Ints) -> None:
    """One more query for a plan whose last step went well past the boundary, or made up for a near miss.

    It aims where the last number would just have crossed: the one that did, or the one just before. Only the
    end of the plan changes, so the scores on the way there stay known.
    """
    if not len(rows):
        return
    plans, cost = search.best.plans.take(rows), search.best.cost[rows]
    lengths = plans.taken.sum(axis=1)
    margins = _last_margins(search, rows, plans, lengths)
    trimmed, extended = (
        _aimed(search, plans, lengths - back, margins[back], margins[back - 1]) for back in (1, 2)
    )
    savings = [cost - _least_cost(search, option) for option in (trimmed, extended)]
    longer = np.flatnonzero(savings[1] > savings[0])
    at = np.flatnonzero(np.maximum(*savings) > _LEAST_SAVING * cost)
    if len(at):
        tried = trimmed.with_rows(longer, extended.take(longer)).take(at)
        search.offer_within(search.world.play(search.row_bounds, rows[at], tried), plans.take(at))


def _last_margins(search: Search, rows: Ints, plans: Plans, lengths: Ints) -> Floats:
    """The margin at the end of each plan, one step before, and two steps before; NaN where unknown."""
    state, margins = search.start(rows), np.full((3, len(rows)), np.nan)
    margins[0] = search.best.margin[rows]
    for step in range(int(lengths.max(initial=0))):
        at = np.flatnonzero((lengths > step) & (lengths <= step + 2))
        if len(at):
            margins[lengths[at] - step, at] = search.cache.recall(rows[at], rows_of(state.values, at)).margin
        at = np.flatnonzero(lengths > step + 1)
        search.world.step(state, at, plans.levers[at, step], plans.values[at, step])
    return margins


def _aimed(search: Search, plans: Plans, steps: Ints, before: Floats, after: Floats) -> Plans:
    """The plans cut off after that step, with its number aimed at the boundary. Others stay as they are."""
    world, aimed, each = search.world, plans.take(np.arange(len(plans))), np.arange(len(plans))
    at = np.flatnonzero(
        (steps >= 0) & (after > before) & (before < 0) & world.has_size[plans.levers[each, steps]]
    )
    cell = at, steps[at]
    levers, start, move = plans.levers[cell], plans.before[cell], plans.values[cell] - plans.before[cell]
    share = before[at] / (before[at] - after[at])
    wanted = start + move * np.where(share < 1, share ** (1 / _CAUTION), share**_CAUTION)
    indices = np.where(move > 0, world.grid.ceiling(levers, wanted), world.grid.floor(levers, wanted))
    aimed.values[cell] = world.grid.value(levers, indices)
    aimed.levers[at] = np.where(np.arange(plans.n_steps) > steps[at, None], NO_ACTION, aimed.levers[at])
    return aimed


def _least_cost(search: Search, plans: Plans) -> Floats:
    return np.asarray(
        np.where(plans.taken, search.world.least_cost(plans.levers, plans.before, plans.values), 0.0).sum(
            axis=1
        )
    )
