"""BOSS: a search over causal orders, in which each feature picks its parents from those before it.

causal-learn's `boss` takes neither categories nor knowledge, and shuffles with the global generator. So its
grow-shrink trees and its move are driven from here, with a score that has both.
"""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from causallearn.search.PermutationBased.BOSS import better_mutation
from causallearn.search.PermutationBased.gst import GST

from wayforward.arrays import Bools, Floats
from wayforward.discovery.directions import Draft, colliders, implied_directions
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.sample import Evidence, Sample

_SHAKES = 30
_MOST_FEATURES_FOR_ALL_SHAKES = 15


class _Family:
    """One feature's choice of parents. The methods' names are those that causal-learn calls."""

    def __init__(self, child: int, evidence: Evidence, knowledge: Knowledge) -> None:
        self.data = knowledge.required  # The tree reads only the number of columns.
        self._evidence = evidence
        self._required = np.flatnonzero(knowledge.required[:, child]).tolist()
        self._earlier = set(np.flatnonzero(knowledge.precedes[:, child]).tolist())
        self._tree = GST(child, self)
        self._tree.forbidden = {*np.flatnonzero(knowledge.forbidden[:, child]).tolist(), *self._required}

    def score_nocache(self, child: int, parents: list[int]) -> float:
        return self._evidence.score(child, [*self._required, *parents])

    def trace(self, prefix: Sequence[int]) -> float:
        """The best score with parents from `prefix`."""
        return float(self._tree.trace(prefix)) if self._earlier.issubset(prefix) else -np.inf

    def parents(self, prefix: Sequence[int]) -> list[int]:
        chosen: list[int] = []
        self._tree.trace(prefix, chosen)
        return [*self._required, *chosen]


def boss(sample: Sample, knowledge: Knowledge, rng: np.random.Generator) -> Draft:
    families = _families(sample, knowledge)
    edges = _edges(families, _best_order(families, knowledge, rng))
    return Draft(edges, implied_directions(edges, colliders(edges, knowledge), knowledge))


def edges_along(order: list[int], sample: Sample, knowledge: Knowledge) -> Bools:
    """The best edges that follow a given causal order."""
    return _edges(_families(sample, knowledge), order)


def _families(sample: Sample, knowledge: Knowledge) -> list[_Family]:
    evidence = Evidence(sample)
    return [_Family(child, evidence, knowledge) for child in range(len(sample.blocks))]


def _best_order(families: list[_Family], knowledge: Knowledge, rng: np.random.Generator) -> list[int]:
    """One climb often stops at a local best, so the best order so far is shaken and climbed again."""
    size, constraints = len(families), nx.DiGraph(knowledge.precedes)

    def climb_from(places: Floats) -> list[int]:
        return _climb(families, list(nx.lexicographical_topological_sort(constraints, key=places.item)), rng)

    # Features that few others may cause start early, where they most likely belong.
    best = climb_from(rng.random(size) - knowledge.forbidden.sum(axis=0))
    for _ in range(int(_SHAKES * min(_MOST_FEATURES_FOR_ALL_SHAKES / size, 1) ** 3)):
        shaken = climb_from(np.argsort(best) + rng.normal(scale=size / 4, size=size))
        best = max(shaken, best, key=lambda order: _score(families, order))
    return best


def _climb(families: list[_Family], order: list[int], rng: np.random.Generator) -> list[int]:
    improved = True
    while improved:
        moved = [better_mutation(node, order, families) for node in rng.permutation(len(order)).tolist()]
        improved = any(moved)
    return order


def _score(families: list[_Family], order: list[int]) -> float:
    """Rounded, so that equivalent graphs tie and the first one wins."""
    return round(sum(families[node].trace(order[:place]) for place, node in enumerate(order)), 3)


def _edges(families: list[_Family], order: list[int]) -> Bools:
    edges = np.zeros((len(order), len(order)), dtype=bool)
    for place, node in enumerate(order):
        edges[families[node].parents(order[:place]), node] = True
    return edges
