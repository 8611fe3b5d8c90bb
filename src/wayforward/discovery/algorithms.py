"""The algorithms, behind one signature. Each imports what is heavy only when it runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np

from wayforward.discovery.directions import Draft, implied_directions
from wayforward.discovery.evidence import Evidence
from wayforward.discovery.knowledge import Knowledge
from wayforward.discovery.orders import boss, edges_along
from wayforward.discovery.sample import RIDGE, Sample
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
    most_features: int
    """Past this width the searches would take more than some minutes."""


class _IndependenceTest:
    """In the form that causal-learn calls."""

    method = "blocks"

    def __init__(self, sample: Sample, knowledge: Knowledge) -> None:
        self._evidence = Evidence(sample, knowledge)
        self._joined = knowledge.required | knowledge.required.T
        self._kin = knowledge.kin
        self._separators: dict[frozenset[int], set[int]] = {}

    def __call__(self, first: int, second: int, given: Iterable[int]) -> float:
        pair, others = frozenset((first, second)), set(given)
        # causal-learn stores a record for each set that separates a pair, but uses only their union.
        is_covered = pair in self._separators and others <= self._separators[pair]
        if is_covered or self._joined[first, second]:
            return 0.0
        p_value = self._evidence.p_value(first, second, others)
        if p_value > _PC_SIGNIFICANCE:
            if self._is_masked(first, second, others) or self._is_masked(second, first, others):
                return 0.0
            self._separators.setdefault(pair, set()).update(others)
        return p_value

    def _is_masked(self, feature: int, other: int, given: set[int]) -> bool:
        """Whether a feature only seems to add nothing, because a formula works it out from those given.

        A total is independent of everything given its parts, and so is a part given the total and the
        rest. The score says which of them `other` really depends on.
        """
        kin = {one for one in given if self._kin[feature, one]}
        if not kin:
            return False
        family = sorted({feature, *kin})
        choices = (some for size in range(len(family) + 1) for some in combinations(family, size))
        return feature in max(choices, key=lambda some: self._evidence.score(other, [*(given - kin), *some]))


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
    edges = edges_along(_derived_early(order, knowledge), sample, knowledge)
    return Draft(edges, edges)


def _derived_early(order: list[int], knowledge: Knowledge) -> list[int]:
    """A derived feature has no noise to be placed by, so it comes as soon as it may."""
    places = np.where(knowledge.derived, -1, np.argsort(order))
    return list(nx.lexicographical_topological_sort(nx.DiGraph(knowledge.precedes), key=places.item))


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
    "boss": Algorithm(boss, rounds=20, most_features=200),
    "pc": Algorithm(_pc, rounds=10, most_features=100),
    "lingam": Algorithm(_lingam, rounds=10, most_features=50),
    "dag-gnn": Algorithm(_dag_gnn, rounds=3, most_features=100),
}
_BEST_MEASURED = "boss"


def choose_algorithm(name: object) -> Algorithm:
    names = ["auto", *ALGORITHMS]
    if not isinstance(name, str) or name not in names:
        raise WayforwardError(f"There is no algorithm {quoted(name)}. {suggestion(name, names)}")
    return ALGORITHMS[_BEST_MEASURED if name == "auto" else name]
