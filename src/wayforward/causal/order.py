"""The order in which effects travel."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from wayforward.arrays import Bools
from wayforward.errors import GraphError, quoted


def topological_order(n_nodes: int, edges: Iterable[tuple[int, int]], names: Sequence[object]) -> list[int]:
    """Every node, causes before their effects. The order in which edges are listed does not matter."""
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(n_nodes), ()))
    for cause, effect in sorted(set(edges)):
        sorter.add(effect, cause)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        cycle = " -> ".join(quoted(names[node]) for node in error.args[1])
        raise GraphError(f"The graph has a cycle: {cycle}. Remove one of these edges.") from None


def reach(n_nodes: int, parents: Mapping[int, Sequence[int]]) -> Bools:
    """Nodes by nodes: whether a path leads from the first to the second. `parents` go by child."""
    reaches = np.zeros((n_nodes, n_nodes), dtype=bool)
    for child in TopologicalSorter(parents).static_order():
        own = list(parents.get(child, ()))
        reaches[:, child] = reaches[:, own].any(axis=1)
        reaches[own, child] = True
    return reaches
