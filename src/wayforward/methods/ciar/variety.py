"""Personal limits, drawn at random in training, so that the policy stays good under a request's own rules."""

from dataclasses import replace

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.world.state import RowBounds
from wayforward.world.world import World

# Of the people with a limit; some get several kinds.
_FROZEN = 0.7
_CAPPED = 0.3
_SHORTENED = 0.15


def with_random_limits(
    world: World, row_bounds: RowBounds, rows: Ints, usage: Floats, generator: np.random.Generator
) -> RowBounds:
    """The same people, where `rows` have a feature frozen, a number capped, or fewer actions.

    A limit teaches nothing unless it gets in the way, so features are drawn by their `usage` in plans.
    """
    first, last, most_actions = (
        row_bounds.first.copy(),
        row_bounds.last.copy(),
        row_bounds.most_actions.copy(),
    )

    def draw(share: float) -> tuple[Ints, Ints]:
        some = rows[generator.random(len(rows)) < share]
        return some, generator.choice(len(usage), len(some), p=usage / usage.sum())

    some, features = draw(_CAPPED)
    present, reach = row_bounds.origin[some, features], generator.exponential(0.7, len(some))
    low, high = world.within_budget(features, present, reach * world.limits.weights[features])
    first[some, features] = np.maximum(first[some, features], low)
    last[some, features] = np.minimum(last[some, features], high)
    frozen = draw(_FROZEN)
    first[frozen], last[frozen] = 1, 0
    some, _ = draw(_SHORTENED)
    most_actions[some] = np.minimum(most_actions[some], generator.integers(1, 4, len(some)))
    return replace(row_bounds, first=first, last=last, most_actions=most_actions)
