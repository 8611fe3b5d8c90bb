"""What the user already knows about the graph, checked and turned into matrices."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import connected_components

from wayforward.arrays import Bools
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import graph_node
from wayforward.errors import GraphError, listing, quoted
from wayforward.rules.binding import flags
from wayforward.rules.kinds import bind
from wayforward.rules.spec import Rules
from wayforward.tables.schema import Kind, Schema


@dataclass(frozen=True)
class Knowledge:
    """In each matrix, [i, j] is about the edge i -> j."""

    required: Bools
    forbidden: Bools
    precedes: Bools
    """No path may lead from j back to i."""
    formulas: Bools
    """i is an input of the derived feature j. These edges are required too."""

    @cached_property
    def derived(self) -> Bools:
        return np.asarray(self.formulas.any(axis=0))

    @cached_property
    def kin(self) -> Bools:
        """Whether formulas tie two features together, directly or through others."""
        group = connected_components(self.formulas, directed=False)[1]
        return np.asarray(group[:, None] == group)


class Nodes:
    """The features that can be causes or effects."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.positions = [at for at, feature in enumerate(schema.features) if feature.kind is not Kind.OPAQUE]
        self.features = [schema.features[at] for at in self.positions]
        self.names = [f.name if f.has_dummies else schema.columns[f.columns[0]].name for f in self.features]

    def __len__(self) -> int:
        return len(self.positions)

    def find(self, name: object, argument: str) -> int:
        return self.positions.index(graph_node(name, self.schema, f"`{argument}`"))

    def path(self, nodes: Iterable[int]) -> str:
        return " -> ".join(quoted(self.names[node]) for node in nodes)


def read_knowledge(nodes: Nodes, rules: Rules, *, tiers: Any, forbidden: Any, required: Any) -> Knowledge:
    needed, earlier = _edges(nodes, required, "required"), _earlier(nodes, tiers)
    inputs, against_formulas = _formulas(nodes, rules)
    bans = {
        "it is also forbidden": _edges(nodes, forbidden, "forbidden"),
        "it leads from a later tier to an earlier one": earlier.T,
        "it gives an immutable feature a parent that can change": _into_immutable(nodes, rules),
        "it contradicts the formula of a derived column": against_formulas,
    }
    for source, edges in {"is required": needed, "is part of a derived column's formula": inputs}.items():
        for reason, banned in bans.items():
            if len(clashes := np.argwhere(edges & banned)):
                raise GraphError(f"The edge {nodes.path(clashes[0])} {source}, but {reason}.")
    precedes = _closure(nodes, needed | earlier, inputs)
    banned = np.any([*bans.values(), precedes.T, np.eye(len(nodes))], axis=0)
    return Knowledge(needed | inputs, banned, precedes, inputs)


def _formulas(nodes: Nodes, rules: Rules) -> tuple[Bools, Bools]:
    """The edges that formulas give, and those they rule out: others into the column, or back from it."""
    inputs, against = np.zeros((2, *(len(nodes.schema.features),) * 2), dtype=bool)
    for at, formula in bind(Rules(derived=rules.derived), nodes.schema).formulas.items():
        inputs[formula.inputs, at] = against[:, at] = True
        against[at, formula.inputs + formula.term.reads("old")] = True
    among = np.ix_(nodes.positions, nodes.positions)
    return inputs[among], (against & ~inputs)[among]


def _edges(nodes: Nodes, pairs: Any, argument: str) -> Bools:
    edges = np.zeros((len(nodes), len(nodes)), dtype=bool)
    if isinstance(pairs, nx.DiGraph):
        pairs = pairs.edges
    for pair in () if pairs is None else _items(pairs, f"`{argument}` is a list of (cause, effect) pairs"):
        # One at a time, since forbidden edges may well form a cycle.
        cause, effect = (nodes.find(name, argument) for name in _pair(pair, argument))
        if cause == effect:
            raise GraphError(
                f"`{argument}` joins {quoted(nodes.names[cause])} to itself: dummy columns are one feature."
            )
        edges[cause, effect] = True
    return edges


def _pair(pair: Any, argument: str) -> tuple[object, object]:
    try:
        return CausalModel([pair]).edges[0]
    except GraphError as error:
        raise GraphError(f"In `{argument}`: {error}") from None


def _earlier(nodes: Nodes, tiers: Any) -> Bools:
    expected = "`tiers` is a list of lists of column names, earliest first"
    if isinstance(tiers, Mapping | Set):
        raise GraphError(f"{expected}, not a {type(tiers).__name__}.")
    ranks = np.full(len(nodes), np.nan)
    for rank, tier in enumerate(() if tiers is None else _items(tiers, expected)):
        for name in _items(tier, expected):
            node = nodes.find(name, "tiers")
            if ranks[node] < rank:
                raise GraphError(f"{quoted(nodes.names[node])} is in more than one tier.")
            ranks[node] = rank
    return ranks[:, None] < ranks


def _items(collection: Any, expected: str) -> list[Any]:
    if isinstance(collection, str | bytes) or not isinstance(collection, Iterable):
        raise GraphError(f"{expected}; {quoted(collection)} is not a list.")
    return list(collection)


def _into_immutable(nodes: Nodes, rules: Rules) -> Bools:
    immutable = flags(nodes.schema, "immutable", rules.immutable)[nodes.positions]
    return np.outer(~immutable, immutable)


def _closure(nodes: Nodes, stated: Bools, inputs: Bools) -> Bools:
    graph = nx.DiGraph(stated | inputs)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = nx.find_cycle(graph)
        derived = [nodes.names[effect] for cause, effect in cycle if inputs[cause, effect]]
        through = f" through the formula for {listing(derived)}" if derived else ""
        path = nodes.path([cycle[0][0], *(effect for _, effect in cycle)])
        raise GraphError(f"The required edges and the order of the tiers form a cycle{through}: {path}.")
    return np.asarray(nx.to_numpy_array(nx.transitive_closure_dag(graph), weight=None) > 0)
