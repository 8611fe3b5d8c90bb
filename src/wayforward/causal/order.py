"""The order in which effects travel."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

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
