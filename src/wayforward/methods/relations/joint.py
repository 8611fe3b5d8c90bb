"""A decoded counterfactual as one joint change that keeps the rules."""

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.world.state import Plans, RowBounds
from wayforward.world.world import World

# A move smaller than this share of the largest is noise; for a dear feature, in proportion.
_NEGLIGIBLE = 0.002
# An increment of at most this many standard deviations is small enough to take for the sake of a direction.
_FINE = 0.1


def joint_plans(world: World, row_bounds: RowBounds, rows: Ints, ends: Floats) -> Plans:
    """Round each change to its grid, meet `implies`, and keep the largest that `max_actions` allows."""
    origin = row_bounds.origin[rows]
    sizes = np.nan_to_num(np.where(world.is_category, ends != origin, np.abs(ends - origin) / world.sd))
    sizes = np.where(world.limits.actionable & ~np.isnan(origin), sizes, 0.0)
    worth = sizes / world.limits.weights
    real = (worth > _NEGLIGIBLE * worth.max(axis=1, keepdims=True)) & (sizes > 1e-9)
    ends = np.where(real, _on_grid(world, origin, ends), origin)
    sizes = np.where(ends != origin, sizes, 0.0)
    ranks = np.argsort(np.argsort(-np.round(sizes, 9), axis=1, kind="stable"), axis=1)
    allowance = np.full((len(rows), 1), world.most_actions)
    for _ in range(len(world.limits.implications) + 1):
        kept = _with_implied(world, origin, np.where(ranks < allowance, ends, origin))
        too_many = _changed(origin, kept).sum(axis=1, keepdims=True) > world.most_actions
        if not too_many.any():
            break
        allowance -= too_many
    return world.actions_towards(row_bounds, rows, np.where(_changed(origin, kept), kept, np.nan))


def _changed(origin: Floats, ends: Floats) -> Bools:
    return np.asarray((ends != origin) & ~np.isnan(origin))


def _on_grid(world: World, origin: Floats, ends: Floats) -> Floats:
    """The nearest grid values. A finely divided feature moves at least one increment its own way."""
    grid, features = world.grid, np.broadcast_to(np.arange(ends.shape[1]), ends.shape)
    sign = np.sign(ends - origin)
    indices = np.rint(grid.position(features, ends))
    least = np.where(sign > 0, grid.floor(features, origin) + 1, grid.ceiling(features, origin) - 1)
    short = (indices - least) * sign < 0
    fine = np.abs(grid.value(features, least) - origin) <= _FINE * world.sd
    return np.where(short, np.where(fine, grid.value(features, least), origin), grid.value(features, indices))


def _with_implied(world: World, origin: Floats, ends: Floats) -> Floats:
    """World would refuse a `then` feature that was moved too little, so move it far enough to begin with."""
    rules = [rule for rule in world.limits.implications if world.limits.actionable[rule.then]]
    for rule in rules * len(rules):
        at = np.flatnonzero(rule.unmet(origin, ends) & ~np.isnan(origin[:, rule.then]))
        features, snap = (
            np.full(len(at), rule.then),
            world.grid.ceiling if rule.then_sign > 0 else world.grid.floor,
        )
        ends[at, rule.then] = world.grid.value(features, snap(features, rule.goal(origin[at], ends[at])))
    return ends
