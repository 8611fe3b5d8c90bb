"""From what an algorithm found to an acyclic graph that obeys the user's knowledge."""

from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools
from wayforward.discovery.knowledge import Knowledge


@dataclass(frozen=True)
class Draft:
    """In each matrix, [i, j] is about the edge i -> j."""

    edges: Bools
    """Both [i, j] and [j, i] where the algorithm has no view on the direction."""
    compelled: Bools
    """The directions that the algorithm has evidence for."""


def colliders(edges: Bools, knowledge: Knowledge) -> Bools:
    """The edges that meet head to head from two features with no edge between them."""
    return np.asarray(edges & (_apart(edges, knowledge) @ edges))


def implied_directions(edges: Bools, arrows: Bools, knowledge: Knowledge) -> Bools:
    """The arrows, those that knowledge gives, and those that follow from both by Meek's first three rules."""
    allowed = (edges | edges.T) & ~knowledge.forbidden
    arrows = allowed & (arrows | ~allowed.T)
    apart = _apart(edges, knowledge)
    while True:
        loose = allowed & ~arrows & ~arrows.T
        forced = loose & ((arrows.T @ apart) | (arrows @ arrows) | _beside_collider(loose, arrows, apart))
        if not forced.any():
            return np.asarray(arrows & ~arrows.T)
        arrows = arrows | forced


def _apart(edges: Bools, knowledge: Knowledge) -> Bools:
    """Pairs that the data separated. An edge that was ruled out both ways is evidence of nothing."""
    return np.asarray(~(edges | edges.T) & ~(knowledge.forbidden & knowledge.forbidden.T))


def _beside_collider(loose: Bools, arrows: Bools, apart: Bools) -> Bools:
    forced = np.zeros_like(loose)
    for cause, effect in np.argwhere(loose):
        between = loose[cause] & arrows[:, effect]
        forced[cause, effect] = apart[np.ix_(between, between)].any()
    return forced


def enforce(draft: Draft, knowledge: Knowledge) -> Draft:
    """Every edge gets one direction. One that is forbidden turns round if it may, and goes if it may not."""
    allowed = (draft.edges | draft.edges.T | knowledge.required) & ~knowledge.forbidden
    wanted = allowed & (draft.edges | ~allowed.T)
    edges = allowed & _ordering(wanted, knowledge.precedes)
    return Draft(edges, edges & (draft.compelled | knowledge.forbidden.T))


def _ordering(wanted: Bools, precedes: Bools) -> Bools:
    """Whether i comes before j. Built from the end, reversing few arrows and making few new colliders."""
    arrows, loose = wanted & ~wanted.T, wanted & wanted.T
    apart = ~(wanted | wanted.T | np.eye(len(wanted), dtype=bool))
    left = np.ones(len(wanted), dtype=bool)
    before = np.zeros_like(wanted)

    def harm_if_last(node: int) -> tuple[int, int, int, int]:
        parents = wanted[:, node] & left
        new_colliders = apart[np.ix_(loose[node] & left, parents)].sum()
        return precedes[node, left].sum(), arrows[node, left].sum(), new_colliders, -node

    while left.any():
        last = min(np.flatnonzero(left).tolist(), key=harm_if_last)
        left[last] = False
        before[:, last] = left
    return before
