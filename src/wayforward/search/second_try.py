"""One more query for a plan whose last step went well past the boundary, or made up for a near miss.

Only the end of the plan changes, so the scores on the way there stay known.
"""

import numpy as np

from wayforward.arrays import Floats, Ints, rows_of
from wayforward.search.search import Search
from wayforward.world.state import NO_ACTION, Plans

# A straight line between two scores is a rough guide, so aim this much further than it says.
_CAUTION = 1.5
_LEAST_SAVING = 0.03


def second_try(search: Search, rows: Ints) -> None:
    """Find where the last number would just have crossed: the one that did, or the one just before."""
    if not len(rows):
        return
    plans, cost = search.best.plans.take(rows), search.best.cost[rows]
    lengths = plans.taken.sum(axis=1)
    margins = _last_margins(search, rows, plans, lengths)
    trimmed, extended = (
        _aimed(search, plans, lengths - back, margins[back], margins[back - 1]) for back in (1, 2)
    )
    savings = [cost - _cost(search, option) for option in (trimmed, extended)]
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
        (steps >= 0) & (after > before) & (before < 0) & ~world.is_category[plans.levers[each, steps]]
    )
    cell = at, steps[at]
    features, start, move = plans.levers[cell], plans.before[cell], plans.values[cell] - plans.before[cell]
    share = before[at] / (before[at] - after[at])
    wanted = start + move * np.where(share < 1, share ** (1 / _CAUTION), share**_CAUTION)
    indices = np.where(move > 0, world.grid.ceiling(features, wanted), world.grid.floor(features, wanted))
    aimed.values[cell] = world.grid.value(features, indices)
    aimed.levers[at] = np.where(np.arange(plans.n_steps) > steps[at, None], NO_ACTION, aimed.levers[at])
    return aimed


def _cost(search: Search, plans: Plans) -> Floats:
    return np.asarray(
        np.where(plans.taken, search.world.price(plans.levers, plans.before, plans.values), 0.0).sum(axis=1)
    )
