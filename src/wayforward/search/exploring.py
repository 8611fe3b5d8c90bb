"""Moving on to the neighbour with the most promise, which is not always the cheapest."""

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.search.moves import Candidates
from wayforward.search.refinement import shrink
from wayforward.search.repair import play_within_rules
from wayforward.search.search import TIE, Search, least
from wayforward.world.state import Plans, State

# How far a plan's spare margin is trusted to turn into a saving: 1 would take the model for linear.
_TRUST = 0.7


class Exploration:
    """Neighbours cost about the same, so the one to shrink is the one that clears the boundary by most."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._cheapest: list[State] = []

    def move(self, *batches: Candidates) -> Ints:
        """Score all the candidates in one call, and return the rows whose best plan changed."""
        search, best = self._search, self._search.best
        rows = np.concatenate([rows for rows, _ in batches])
        state = play_within_rules(
            search.world, search.row_bounds, rows, Plans.stack([plans for _, plans in batches])
        )
        scores = search.score(state)
        works = np.flatnonzero(scores.accepted)
        self._cheapest.append(state.take(least(rows, state.cost, works)))
        promise = self._promise(rows, state.cost, scores.margin)
        better = (
            promise[works]
            < self._promise(rows[works], best.cost[rows[works]], best.margin[rows[works]]) - TIE
        )
        chosen = least(rows, promise, works[better])
        best.update(state, chosen, scores)
        return rows[chosen]

    def _promise(self, rows: Ints, cost: Floats, margin: Floats) -> Floats:
        gap = np.maximum(-self._search.before.margin[rows], TIE)
        return np.asarray(cost * (gap / (gap + margin.clip(min=0))) ** _TRUST)

    def settle(self, rows: Ints) -> None:
        """Shrink the best plans. Where one that was passed over is still cheaper, shrink that instead."""
        search = self._search
        shrink(search, rows)
        cost = search.best.cost.copy()
        while self._cheapest:
            search.offer(self._cheapest.pop())
        shrink(search, np.flatnonzero(search.best.cost < cost))
