"""`require` as something that a gradient can follow."""

import numpy as np

from wayforward.arrays import Floats
from wayforward.methods.relations.embedding import Embedding
from wayforward.world.world import World

_NUDGE = 1e-3
_FURTHEST = 5.0


def breach(world: World, embedding: Embedding, origin: Floats, change: Floats) -> tuple[Floats, Floats]:
    """How far each changed row is outside the conditions, in standard deviations, and which way is out.

    Slopes are finite differences of the rules themselves, so there is no second copy of the language.
    """
    before = embedding.embed(origin)
    ends = embedding.moved(origin, before, before + change)
    world.effects.derive(origin, ends)
    distance, direction = np.zeros(len(origin)), np.zeros(change.shape)
    for condition in world.limits.conditions:
        excess = condition.excess(origin, ends)
        at = np.flatnonzero((excess > 0) & np.isfinite(excess))
        matters = np.array(world.effects.reaches[:, condition.inputs].any(axis=1))
        matters[condition.inputs] = True
        slopes = np.zeros((len(at), embedding.size))
        for column in np.flatnonzero(matters[embedding.features] & ~embedding.is_level) if len(at) else ():
            nudged = ends[at]
            nudged[:, embedding.features[column]] += _NUDGE * embedding.sd[column]
            world.effects.derive(origin[at], nudged)
            slopes[:, column] = (condition.excess(origin[at], nudged) - excess[at]) / _NUDGE
        slopes = np.nan_to_num(slopes, posinf=0.0)
        steepness = np.linalg.norm(slopes, axis=1)
        # A condition on categories alone has no slope, but it still counts against the head that breaks it.
        distance[at] += np.minimum(excess[at] / np.where(steepness > 0, steepness, 1.0), _FURTHEST)
        direction[at] += slopes / np.where(steepness > 0, steepness, 1.0)[:, None]
    return distance, direction
