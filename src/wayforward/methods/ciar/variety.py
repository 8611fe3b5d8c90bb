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
    """The same people, where `rows` have a lever frozen, a number capped, or fewer actions.

    A limit teaches nothing unless it gets in the way, so levers are drawn by their `usage` in plans.
    """
    first, last, most_actions = (
        row_bounds.first.copy(),
        row_bounds.last.copy(),
        row_bounds.most_actions.copy(),
    )

    def draw(share: float) -> tuple[Ints, Ints]:
        some = rows[generator.random(len(rows)) < share]
        return some, generator.choice(len(usage), len(some), p=usage / usage.sum())

    some, levers = draw(_CAPPED)
    present = world.resting(row_bounds.origin)[some, levers]
    reach = generator.exponential(0.7, len(some)) * np.where(world.is_category, np.inf, world.sd)[levers]
    low, high = world.grid.ceiling(levers, present - reach), world.grid.floor(levers, present + reach)
    first[some, levers] = np.maximum(first[some, levers], low)
    last[some, levers] = np.minimum(last[some, levers], high)
    frozen = draw(_FROZEN)
    first[frozen], last[frozen] = 1, 0
    some, _ = draw(_SHORTENED)
    most_actions[some] = np.minimum(most_actions[some], generator.integers(1, 4, len(some)))
    return replace(row_bounds, first=first, last=last, most_actions=most_actions)
