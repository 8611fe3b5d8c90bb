"""BOSS: a search over causal orders, in which each feature picks its parents from those before it.

causal-learn's `boss` takes neither categories nor knowledge, shuffles with the global generator, and keeps
every score that it has computed. So only its move is used, with a score that has both and a bounded memory.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import networkx as nx
import numpy as np
from causallearn.search.PermutationBased.BOSS import better_mutation

from wayforward.arrays import Bools, Floats
from wayforward.discovery.directions import Draft, colliders, implied_directions
from wayforward.discovery.evidence import MOST_REMEMBERED, Evidence, Features
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.sample import Sample

_SHAKES = 30
_MOST_FEATURES_FOR_ALL_SHAKES = 15
_MOST_FEATURES_FOR_REPEATS = 18


class _Family:
    """One feature's choice of parents, by grow-shrink. causal-learn calls `trace`."""

    def __init__(self, child: int, evidence: Evidence, knowledge: Knowledge) -> None:
        size = len(knowledge.required)
        cached = lru_cache(MOST_REMEMBERED // size)
        choose = partial(
            _choose,
            tuple(np.flatnonzero(knowledge.required[:, child]).tolist()),
            cached(partial(_additions, evidence, knowledge, child)),
            cached(partial(_shrunk, evidence, knowledge, child)),
        )
        # In a wide table the sets of earlier features are large, and seldom come twice.
        self.choose = cached(choose) if size <= _MOST_FEATURES_FOR_REPEATS else choose
        self._earlier = frozenset(np.flatnonzero(knowledge.precedes[:, child]).tolist())

    def trace(self, prefix: Sequence[int]) -> float:
        """The best score with parents from `prefix`."""
        allowed = frozenset(prefix)
        return self.choose(allowed)[0] if self._earlier <= allowed else -np.inf


def _choose(
    parents: Features,
    additions: Callable[[Features], Features],
    shrunk: Callable[[Features], tuple[float, Features]],
    allowed: frozenset[int],
) -> tuple[float, Features]:
    while (best := next(filter(allowed.__contains__, additions(parents)), None)) is not None:
        parents = tuple(sorted((*parents, best)))
    return shrunk(parents)


def _additions(evidence: Evidence, knowledge: Knowledge, child: int, parents: Features) -> Features:
    """The features that would raise the score as one more parent, the best first."""
    gains = evidence.gains(child, parents)
    useful = np.flatnonzero((gains > 0) & ~knowledge.forbidden[:, child])
    return tuple(useful[np.argsort(-gains[useful], kind="stable")].tolist())


def _shrunk(
    evidence: Evidence, knowledge: Knowledge, child: int, parents: Features
) -> tuple[float, Features]:
    """The score and the parents, once those that lower it are gone."""
    while True:
        fewer = [
            parents[:place] + parents[place + 1 :]
            for place, parent in enumerate(parents)
            if not knowledge.required[parent, child]
        ]
        best = max([parents, *fewer], key=partial(evidence.score, child))
        if best == parents:
            return evidence.score(child, parents), parents
        parents = best


def boss(sample: Sample, knowledge: Knowledge, rng: np.random.Generator) -> Draft:
    families = _families(sample, knowledge)
    edges = _edges(families, _best_order(families, knowledge, rng))
    return Draft(edges, implied_directions(edges, colliders(edges, knowledge), knowledge))


def edges_along(order: list[int], sample: Sample, knowledge: Knowledge) -> Bools:
    """The best edges that follow a given causal order."""
    return _edges(_families(sample, knowledge), order)


def _families(sample: Sample, knowledge: Knowledge) -> list[_Family]:
    evidence = Evidence(sample, knowledge)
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
        edges[list(families[node].choose(frozenset(order[:place]))[1]), node] = True
    return edges
