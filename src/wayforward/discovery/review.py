"""Which edges of a draft graph a person should check."""

import networkx as nx

_STABLE = 0.8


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
