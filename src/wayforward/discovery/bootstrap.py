"""Running an algorithm again on resampled rows, to see which of its edges last and which need checking."""

import time
from dataclasses import dataclass

import networkx as nx
import numpy as np
from threadpoolctl import threadpool_limits

from wayforward.arrays import Bools, Floats
from wayforward.discovery.algorithms import Algorithm
from wayforward.discovery.directions import Draft, enforce
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.sample import Sample
from wayforward.progress import progress_bar, say

_AGREEMENT = 0.8
_MOST_FEATURES_FOR_ALL_ROUNDS = 20
_FEWEST_ROUNDS = 5
_STABLE = 0.8
_LONG_WAIT_SECONDS = 10.0


@dataclass(frozen=True)
class Findings:
    """In each matrix, [i, j] is about the edge i -> j."""

    edges: Bools
    stability: Floats
    """The share of rounds that joined the pair, in either direction."""
    settled: Bools


def find_edges(
    algorithm: Algorithm, sample: Sample, knowledge: Knowledge, rng: np.random.Generator, verbose: bool
) -> Findings:
    n_searches, drafts = 1 + _n_rounds(algorithm, len(sample.blocks)), []
    started, owes_estimate = time.monotonic(), verbose
    # The matrices are too small to gain from threads, and one thread sums in the same order everywhere.
    with (
        threadpool_limits(limits=1, user_api="blas"),
        progress_bar("Finding a graph", shown=verbose) as progress,
    ):
        for done in range(1, n_searches + 1):
            rows = sample if done == 1 else sample.take(rng.integers(len(sample), size=len(sample)))
            drafts.append(enforce(algorithm.search(rows, knowledge, rng), knowledge))
            progress(done / n_searches)
            spent = time.monotonic() - started
            left = spent * (n_searches - done) / done
            if owes_estimate and min(spent, left) > _LONG_WAIT_SECONDS:
                say(f"{done} of {n_searches} searches took {spent:.0f} s, so roughly {left:.0f} s are left.")
                owes_estimate = False
    return _summed_up(drafts[0], drafts[1:], knowledge)


def _summed_up(whole: Draft, rounds: list[Draft], knowledge: Knowledge) -> Findings:
    joined = np.sum([each.edges | each.edges.T for each in rounds], axis=0)
    # No edge may enter a derived feature, yet its effect could be a cause of its inputs instead. So the
    # rounds that did not join the two count against the direction.
    from_derived = knowledge.derived[:, None]
    voters = np.where(from_derived, len(rounds), np.maximum(joined, 1))
    agreeing = np.sum([each.compelled for each in rounds], axis=0) / voters
    known = np.where(from_derived, knowledge.precedes, knowledge.forbidden.T)
    return Findings(whole.edges, joined / len(rounds), whole.compelled & ((agreeing >= _AGREEMENT) | known))


def _n_rounds(algorithm: Algorithm, n_features: int) -> int:
    """A round's work grows steeply with the number of features, so wide tables get fewer."""
    affordable = round(algorithm.rounds * (_MOST_FEATURES_FOR_ALL_ROUNDS / n_features) ** 2)
    return min(algorithm.rounds, max(affordable, _FEWEST_ROUNDS))


def edges_to_check(graph: nx.DiGraph) -> list[str]:
    """A line for each doubtful edge, the least stable first."""
    edges = sorted(graph.edges(data=True), key=lambda edge: edge[2]["stability"])
    return [
        f"{cause} -> {effect}: {'; '.join(doubts)}"
        for cause, effect, found in edges
        if (doubts := _doubts(**found))
    ]


def _doubts(stability: float, settled: bool) -> list[str]:
    rare = [f"found in only {stability:.0%} of resamples"] if stability < _STABLE else []
    return rare if settled else [*rare, "the direction is a guess"]
