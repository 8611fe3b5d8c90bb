"""The algorithms, behind one signature. Each imports what is heavy only when it runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wayforward.discovery.directions import Draft, implied_directions
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.orders import boss, edges_along
from wayforward.discovery.sample import RIDGE, Evidence, Sample
from wayforward.errors import WayforwardError, quoted, suggestion

_PC_SIGNIFICANCE = 0.01
_PC_LARGEST_CONDITION = 3
_LINGAM_MOST_ROWS = 5000
_DAG_GNN_THRESHOLD = 0.3


@dataclass(frozen=True)
class Algorithm:
    search: Callable[[Sample, Knowledge, np.random.Generator], Draft]
    rounds: int
    """Bootstrap rounds. Slower algorithms get fewer."""


class _IndependenceTest:
    """In the form that causal-learn calls."""

    method = "blocks"

    def __init__(self, sample: Sample, knowledge: Knowledge) -> None:
        self._evidence = Evidence(sample)
        self._joined = knowledge.required | knowledge.required.T

    def __call__(self, first: int, second: int, given: Iterable[int]) -> float:
        return 0.0 if self._joined[first, second] else self._evidence.p_value(first, second, given)


def _pc(sample: Sample, knowledge: Knowledge, rng: np.random.Generator) -> Draft:
    from causallearn.utils.PCUtils.SkeletonDiscovery import skeleton_discovery
    from causallearn.utils.PCUtils.UCSepset import uc_sepset

    skeleton = skeleton_discovery(
        np.empty((0, len(sample.blocks))),  # Only its width is read: the test holds the data.
        _PC_SIGNIFICANCE,
        _IndependenceTest(sample, knowledge),
        show_progress=False,
        max_k=_PC_LARGEST_CONDITION,
    )
    skeleton.set_ind_test(None)  # Orienting copies the graph, and would copy the sample with it.
    marks = uc_sepset(skeleton, priority=2).G.graph
    joined = marks != 0
    arrows = implied_directions(joined, (marks == -1) & (marks.T == 1), knowledge)
    return Draft(joined & ~arrows.T, arrows)


def _lingam(sample: Sample, knowledge: Knowledge, rng: np.random.Generator) -> Draft:
    """DirectLiNGAM gives the order. Edges come from the score, which sees every level of a category."""
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    inputs = rng.permutation(sample.one_column_each())[:_LINGAM_MOST_ROWS]
    # It divides by the spread of residuals, which a constant or repeated column would make zero.
    inputs += rng.normal(scale=np.sqrt(RIDGE), size=inputs.shape)
    paths = np.where(knowledge.precedes.T, 1, -1) if knowledge.precedes.any() else None
    order = DirectLiNGAM(prior_knowledge=paths).fit(inputs).causal_order_
    edges = edges_along([int(node) for node in order], sample, knowledge)
    return Draft(edges, edges)


def _dag_gnn(sample: Sample, knowledge: Knowledge, rng: np.random.Generator) -> Draft:
    """Its directions on standardised data are little better than chance, so none counts as compelled."""
    from wayforward.methods.relations.dag_gnn import learn_adjacency

    varying = np.flatnonzero(sample.widths)
    weights = np.zeros(knowledge.required.shape)
    if len(varying) > 1:
        learned = learn_adjacency(sample.one_column_each()[:, varying], int(rng.integers(2**31)))
        weights[np.ix_(varying, varying)] = np.abs(learned)
    edges = (weights > _DAG_GNN_THRESHOLD) & (weights >= weights.T)
    return Draft(edges, np.zeros_like(edges))


ALGORITHMS = {
    "boss": Algorithm(boss, rounds=20),
    "pc": Algorithm(_pc, rounds=10),
    "lingam": Algorithm(_lingam, rounds=10),
    "dag-gnn": Algorithm(_dag_gnn, rounds=3),
}
_BEST_MEASURED = "boss"


def choose_algorithm(name: object) -> Algorithm:
    names = ["auto", *ALGORITHMS]
    if not isinstance(name, str) or name not in names:
        raise WayforwardError(f"There is no algorithm {quoted(name)}. {suggestion(name, names)}")
    return ALGORITHMS[_BEST_MEASURED if name == "auto" else name]
