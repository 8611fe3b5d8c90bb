"""Tiers, forbidden and required edges and immutable features hold, whatever the data says."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.discovery.directions import Draft, enforce
from wayforward.discovery.knowledge import Nodes, read_knowledge
from wayforward.tables.inference import infer_schema

ALGORITHMS = ["boss", "pc", "lingam"]


@pytest.fixture
def table():
    """a -> b -> c, and d on its own."""
    a, b_noise, c_noise, d = np.random.default_rng(0).uniform(-1, 1, (4, 400))
    return pd.DataFrame({"a": a, "b": 2 * a + b_noise, "c": 2 * a + b_noise + c_noise, "d": d})


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_forbidden_edge_is_absent(table, algorithm):
    pair = table[["a", "b"]]
    one_way = wf.discover_graph(pair, algorithm=algorithm, forbidden=[("a", "b")])
    assert ("a", "b") not in one_way.edges
    assert not wf.discover_graph(pair, algorithm=algorithm, forbidden=[("a", "b"), ("b", "a")]).edges


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_knowledge_overrules_the_data(table, algorithm):
    graph = wf.discover_graph(table, algorithm=algorithm, tiers=[["c"], ["a"]], required=[("d", "b")])
    assert graph.edges["d", "b"] == {"stability": 1.0, "settled": True}
    assert not nx.has_path(graph, "a", "c")
    assert nx.has_path(graph.to_undirected(), "a", "c")


def test_an_immutable_feature_has_only_immutable_parents(table):
    graph = wf.discover_graph(table, rules=wf.Rules(immutable=["b", "c"]), tiers=[["c"], ["b"]])
    assert set(graph.edges) == {("c", "b"), ("b", "a")}


def test_any_draft_is_made_acyclic_and_obedient(table):
    rules, rng = wf.Rules(immutable=["c"]), np.random.default_rng(0)
    nodes = Nodes(infer_schema(table, rules))
    knowledge = read_knowledge(
        nodes, rules, tiers=[["d"], ["a"]], forbidden=[("c", "a")], required=[("b", "d")]
    )
    for edges in rng.random((200, 4, 4)) < 0.5:
        graph = nx.relabel_nodes(
            nx.DiGraph(enforce(Draft(edges, edges), knowledge).edges), dict(enumerate(table))
        )
        assert nx.is_directed_acyclic_graph(graph)
        assert graph.has_edge("b", "d") and not graph.has_edge("c", "a")
        assert graph.in_degree("c") == 0 and not nx.has_path(graph, "a", "d")


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (
            {"required": [("a", "b")], "forbidden": [("a", "b")]},
            "'a' -> 'b' is required, but it is also forbidden",
        ),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "from a later tier"),
        ({"required": [("a", "b")], "rules": wf.Rules(immutable=["b"])}, "an immutable feature"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"required": [("a", "b"), ("b", "c")], "tiers": [["c"], ["a"]]}, "cycle: 'a' -> 'b' -> 'c' -> 'a'"),
        ({"tiers": [["a"], ["a", "b"]]}, "'a' is in more than one tier"),
        ({"tiers": ["a", "b"]}, "list of lists"),
        ({"tiers": [["aa"]]}, "`tiers` names 'aa', which is not a column. Did you mean 'a'"),
        ({"forbidden": [("a", "e")]}, "`forbidden` names 'e'"),
        ({"forbidden": ("a", "b")}, "In `forbidden`: Each edge must be a"),
        ({"required": [("a", "a")]}, "to itself"),
    ],
)
def test_contradictions_and_unknown_names_are_explained(table, knowledge, message):
    with pytest.raises(wf.GraphError, match=message):
        wf.discover_graph(table, **knowledge)
