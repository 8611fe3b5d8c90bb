"""Scaling a joint change against the real model until the row just crosses."""

from collections.abc import Callable

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.search import TIE, Search
from wayforward.world.state import Plans

Path = Callable[[Ints, Floats], Plans]
"""From some of the rows, by position among them, and a scale for each, to the plans at those scales."""

_LARGEST_SCALE = 200.0
_GROWTH = (1.15, 3.0)
_CLOSE_ENOUGH = 1e-4


def scale_to_cross(search: Search, rows: Ints, path: Path, rounds: int) -> None:
    """Start at scale 1, grow until the model says yes, then close in on the boundary. One query a round.

    A scale that breaks a rule, or costs more than the best plan so far, counts as too far.
    """
    grid, n_rows = search.world.grid, len(rows)
    low, high, scale = np.zeros(n_rows), np.full(n_rows, np.inf), np.ones(n_rows)
    low_margin, high_margin = search.before.margin[rows], np.full(n_rows, np.nan)
    features = np.broadcast_to(
        np.arange(search.row_bounds.origin.shape[1]), (n_rows, search.row_bounds.origin.shape[1])
    )
    low_place, high_place = (
        grid.position(features, search.row_bounds.origin[rows]),
        np.full(features.shape, np.inf),
    )
    acted_on = search.world.limits.actionable
    at = np.arange(n_rows)
    for turn in range(rounds):
        if not len(at):
            return
        state, scores = search.attempt(rows[at], path(at, scale[at]))
        place = grid.position(features[at], state.values)
        beyond = scores.accepted | np.isnan(scores.margin)
        over, under = at[beyond], at[~beyond]
        slope = (scores.margin - low_margin[at]) / (scale[at] - low[at])
        high[over], high_margin[over], high_place[over] = scale[over], scores.margin[beyond], place[beyond]
        low[under], low_margin[under], low_place[under] = scale[under], scores.margin[~beyond], place[~beyond]
        reach = 1.05 * (low[at] - low_margin[at] / np.maximum(np.nan_to_num(slope), TIE))
        grown = np.clip(reach, _GROWTH[0] * low[at], _GROWTH[1] * low[at])
        share = low_margin[at] / np.minimum(low_margin[at] - high_margin[at], -TIE)
        # Aim a little past the estimate, away from the side that just moved; every third round, halve.
        share = np.clip(np.nan_to_num(share, nan=0.5) + np.where(beyond, -0.02, 0.02), 0.04, 0.96)
        width = high[at] - low[at]
        scale[at] = np.where(
            np.isinf(width), grown, low[at] + np.nan_to_num(width) * (0.5 if turn % 3 == 2 else share)
        )
        apart = np.nan_to_num(np.abs(high_place[at] - low_place[at])[:, acted_on]).max(axis=1) > 1 + 1e-6
        at = at[apart & (width > _CLOSE_ENOUGH * low[at]) & (scale[at] < _LARGEST_SCALE)]
