"""A long search: measure what each feature would do around one plan, and try the best mixtures."""

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.knapsack import Breadth, pack
from wayforward.search.refinement import shrink
from wayforward.search.search import TIE, Search, least
from wayforward.search.sweeps import sweep
from wayforward.world.state import State

_BREADTH = Breadth(bands=32, lanes=7, plans=96)
_MOST_ROUNDS = 8
_IDLE_ROUNDS = 3
_IDLE_ROUNDS_WITHOUT_PLAN = 6
_LEAST_SAVING = 0.005


def recombine(search: Search, rows: Ints) -> None:
    """Features interact, so a round that gains nothing is followed by one around a far-off near miss."""
    world, best = search.world, search.best
    rows = rows[~search.exhausted[rows]]
    anchors = search.best_or_closest(rows)
    idle, visited = np.zeros(len(rows), dtype=np.int64), []
    for turn in range(_MOST_ROUNDS):
        if not len(rows):
            return
        cost = best.cost[rows]
        visited.append(world.play(search.row_bounds, rows, anchors).values)
        tried, scores = search.attempt(*pack(search, sweep(search, rows, anchors, turn), _BREADTH))
        shrink(search, rows[best.cost[rows] < cost])
        idle = np.where(best.cost[rows] < cost * (1 - _LEAST_SAVING), 0, idle + 1)
        at = np.searchsorted(rows, tried.rows)
        interest = _interest(search, tried, scores.margin, [ends[at] for ends in visited])
        chosen = least(at, -interest, np.flatnonzero((idle[at] > 0) & ~np.isnan(interest)))
        anchors = search.best_or_closest(rows).with_rows(at[chosen], tried.plans.take(chosen))
        going = idle < np.where(search.solved(rows), _IDLE_ROUNDS, _IDLE_ROUNDS_WITHOUT_PLAN)
        rows, anchors, idle = rows[going], anchors.take(going), idle[going]
        visited = [ends[going] for ends in visited]


def _interest(search: Search, tried: State, margin: Floats, visited: list[Floats]) -> Floats:
    """The way to the nearest earlier anchor, as a share of the cost, less the share of the gap left."""
    features = np.arange(tried.values.shape[1])
    ends = np.nan_to_num(tried.values)
    distances = [search.world.price(features, np.nan_to_num(other), ends).sum(axis=1) for other in visited]
    scale = np.where(search.solved(tried.rows), search.best.cost[tried.rows], tried.cost.clip(min=TIE))
    gap = np.maximum(-search.before.margin[tried.rows], TIE)
    return np.asarray(np.min(distances, axis=0) / scale + margin.clip(max=0) / gap)
