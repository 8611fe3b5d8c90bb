"""What is found in tables whose causes are known."""

import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.discovery import discover
from wayforward.methods.relations import dag_gnn

TRUTH = {("a", "c"), ("b", "c"), ("c", "d")}


def collider(n_rows=1000):
    """a -> c <- b and c -> d, with the uniform noise that LiNGAM needs."""
    a, b, c_noise, d_noise = np.random.default_rng(0).uniform(-1, 1, (4, n_rows))
    return pd.DataFrame({"d": a + b + c_noise + d_noise, "c": a + b + c_noise, "b": b, "a": a})


def jobs():
    """job -> pay -> spend. Pay is highest for the middle level, so codes would show no trend."""
    rng = np.random.default_rng(0)
    job = rng.choice(["x", "y", "z"], 900)
    pay = 2.0 * (job == "y") + rng.normal(size=900)
    return pd.DataFrame({"job": job, "pay": pay, "spend": pay + rng.normal(size=900)})


def skeleton(graph):
    return {"-".join(sorted(edge)) for edge in graph.edges}


def described(graph):
    return list(graph.edges(data=True))


@pytest.mark.parametrize("algorithm", ["auto", "pc", "lingam"])
def test_a_collider_and_its_child_are_found_and_settled(algorithm):
    graph = wf.discover_graph(collider(), algorithm=algorithm)
    assert set(graph.edges) == TRUTH
    assert all(found == {"stability": 1.0, "settled": True} for *_, found in described(graph))


@pytest.mark.parametrize("algorithm", ["boss", "pc"])
def test_a_chain_is_unsettled_until_its_start_is_known(algorithm):
    graph = wf.discover_graph(jobs(), algorithm=algorithm)
    assert skeleton(graph) == {"job-pay", "pay-spend"}
    assert graph.in_degree("pay") < 2
    assert not any(nx.get_edge_attributes(graph, "settled").values())
    known = wf.discover_graph(jobs(), algorithm=algorithm, rules=wf.Rules(immutable=["job"]))
    assert nx.get_edge_attributes(known, "settled") == {("job", "pay"): True, ("pay", "spend"): True}


def test_dag_gnn_is_thresholded_made_acyclic_and_never_settled(monkeypatch):
    cycle = np.array([[0, 0.9, 0, 0.1], [0, 0, -0.8, 0], [0.7, 0, 0, 0], [0, 0, 0, 0]])
    monkeypatch.setattr(dag_gnn, "learn_adjacency", lambda inputs, seed: cycle)
    graph = wf.discover_graph(collider(), algorithm="dag-gnn", required=[("b", "d")])
    assert skeleton(graph) == {"c-d", "b-c", "b-d"}
    assert nx.is_directed_acyclic_graph(graph)
    assert [(cause, effect) for cause, effect, found in described(graph) if found["settled"]] == [("b", "d")]


@pytest.mark.parametrize("algorithm", ["boss", "pc", "lingam"])
def test_units_and_level_names_change_nothing(algorithm):
    table = jobs()
    other = table.assign(job=table["job"].map({"x": 7, "y": 1, "z": 3}), pay=table["pay"] * 1e6 + 40)
    changed = wf.discover_graph(other, algorithm=algorithm, rules=wf.Rules(categorical=["job"]))
    assert described(changed) == described(wf.discover_graph(table, algorithm=algorithm))
    assert skeleton(changed) == {"job-pay", "pay-spend"}


def test_dummy_columns_are_one_node():
    rules = wf.Rules(one_hot=[["job_x", "job_y", "job_z"]], immutable=["job_y"])
    graph = wf.discover_graph(pd.get_dummies(jobs()), rules=rules)
    assert set(graph.edges) == {("job", "pay"), ("pay", "spend")}


@pytest.mark.parametrize("gap", [np.nan, -999])
def test_gaps_in_a_mediator_make_no_edge_around_it(gap):
    table = collider(3000)
    table.loc[::3, "c"] = gap
    assert set(wf.discover_graph(table, rules=wf.Rules(special={"c": [-999]})).edges) == TRUTH


@pytest.mark.parametrize("algorithm", ["boss", "pc", "lingam"])
def test_constant_and_repeated_columns_are_named(algorithm):
    table = collider(300)[["a", "b"]].assign(same=1.0, twice=lambda rows: 2 * rows["a"])
    with pytest.warns(wf.WayforwardWarning) as caught:
        graph = wf.discover_graph(table, algorithm=algorithm)
    constant, repeated = (str(warning.message) for warning in caught)
    assert "'same'" in constant and "('a', 'twice')" in repeated
    assert list(graph) == list(table) and skeleton(graph) == {"a-twice"}


def test_identifiers_are_no_nodes_and_integer_names_stay_integers():
    table = collider(300)[["a", "c"]].set_axis([0, 1], axis=1).assign(user_id=range(300))
    with pytest.warns(wf.WayforwardWarning, match="user_id"):
        graph = wf.discover_graph(table, tiers=[[1], [0]])
    assert list(graph) == [0, 1] and list(graph.edges) == [(1, 0)]


@pytest.mark.parametrize("algorithm", ["boss", "pc", "lingam"])
def test_a_seed_repeats_quietly_and_global_generators_are_untouched(algorithm, capfd):
    def next_draws():
        return random.getstate(), repr(np.random.get_state())  # noqa: NPY002

    before = next_draws()
    first, second = (
        wf.discover_graph(collider(60), algorithm=algorithm, random_state=3, verbose=False) for _ in range(2)
    )
    assert described(first) == described(second) != []
    assert next_draws() == before
    assert capfd.readouterr() == ("", "")


def test_large_tables_are_sampled(monkeypatch):
    monkeypatch.setattr(discover, "_MOST_ROWS", 500)
    sizes, find_edges = [], discover.find_edges
    monkeypatch.setattr(
        discover, "find_edges", lambda *given: sizes.append(len(given[1])) or find_edges(*given)
    )
    assert set(wf.discover_graph(collider(5000)).edges) == TRUTH
    assert sizes == [500]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (collider(12), {}, "at least 30 rows, and there are 12"),
        (collider(), {"algorithm": "bos"}, "Did you mean 'boss'"),
        (collider(), {"random_state": -1}, "random_state is a whole number"),
        (collider(), {"rules": {"immutable": ["a"]}}, "not as a dict"),
    ],
)
def test_mistakes_are_explained(table, options, message):
    with pytest.raises(wf.WayforwardError, match=message):
        wf.discover_graph(table, **options)
