import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load, save

from tests.causal.tables import Levels, ordinal, table
from wayforward.causal.mechanisms import NumberMechanism
from wayforward.causal.model import CausalModel
from wayforward.causal.order import topological_order
from wayforward.causal.saving import graph_state, mechanisms_state, restore_graph, restore_mechanisms
from wayforward.causal.structure import fit_graph, fitted_copy, resolve_edges
from wayforward.errors import GraphError
from wayforward.tables.schema import Column, Feature, Kind, Schema

EDGES = [("x", child) for child in ("curved", "grade", "job", "line", "given")] + [("job", "curved")]
EQUATIONS = {"line": {"x": 2.0}, "given": lambda parents: parents["x"] ** 3}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, *noise = rng.normal(size=(4, 777))
    return table(
        {
            "x": x,
            "curved": 3 * x**2 + np.exp(x / 2) * noise[0],
            "grade": ordinal(np.digitize(x + noise[1], [-1, 1]), "CBAS"),
            "job": Levels(np.digitize(x + noise[2], [0]), ("job_a", "job_b"), one_hot=True),
            "line": 2 * x + noise[1],
            "given": x**3 + noise[2],
            9: noise[0],
        }
    )


@pytest.fixture(scope="module")
def model():
    return CausalModel(EDGES, equations=EQUATIONS)


@pytest.fixture(scope="module")
def mechanisms(data, model):
    return fit_graph(model, *data, seed=0).mechanisms


def through_a_file(state):
    """Strict JSON for the structure, and safetensors for the arrays."""
    arrays = {}

    def set_aside(array):
        assert isinstance(array, np.ndarray)
        assert len(array) < 100, "training rows must not be saved"
        key = str(len(arrays))
        arrays[key] = array
        return {"array": key}

    text = json.dumps(state, default=set_aside, allow_nan=False, sort_keys=True)
    stored = load(save(arrays))
    return json.loads(text, object_hook=lambda item: stored[item["array"]] if "array" in item else item)


def test_edges_resolve_by_text_dummy_name_and_without_repeats(data):
    edges = [("x", np.int64(9)), ["x", "9"], ("job_a", "x"), ("job_b", "x")]
    assert CausalModel(iter(edges)).edges == [("x", 9), ("job_a", "x"), ("job_b", "x")]
    assert resolve_edges(CausalModel(edges), data[0]) == [(0, 6), (3, 0)]


def test_a_digraph_is_read_and_not_kept():
    graph = nx.DiGraph([("a", "b", {"weight": 2})])
    model = CausalModel(graph)
    graph.add_edge("b", "c")
    assert model.edges == [("a", "b")]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("x", "line"), ("line", "job"), ("job", "x"), (9, "x")], "cycle: 'x' -> 'line' -> 'job' -> 'x'"),
        ([("job_a", "x"), ("x", "job_b")], "cycle: 'x' -> 'job' -> 'x'"),
        ([(9, "9")], "edge from 9 to itself"),
        ([("job_a", "job_b")], "joins 'job' to itself"),
        ([("x", "grdae")], "names 'grdae', which is not a column. Did you mean 'grade'"),
        (("ab", "cd"), r"pair, not 'ab'"),
        ([("x", "line", "job")], "pair, not"),
        ([{"x", "line"}], "pair, not"),
        ("edges.csv", "not a str"),
        (None, "not a NoneType"),
        (nx.Graph([("x", "line")]), "undirected"),
    ],
)
def test_a_bad_graph_is_named(data, edges, message):
    with pytest.raises(GraphError, match=message):
        resolve_edges(CausalModel(edges), data[0])


def test_an_opaque_node_is_refused():
    schema = Schema(
        columns=[Column(name="note", dtype="str"), Column(name="x", dtype="float64")],
        features=[
            Feature(name="note", kind=Kind.OPAQUE, columns=[0]),
            Feature(name="x", kind=Kind.NUMBER, columns=[1]),
        ],
    )
    with pytest.raises(GraphError, match="'note', which holds text"):
        resolve_edges(CausalModel([("note", "x")]), schema)


def test_topological_order_ignores_how_edges_are_listed():
    edges = [(4, 2), (2, 0), (4, 1), (3, 0)]
    assert topological_order(6, edges, "abcdef") == [3, 4, 5, 1, 2, 0]
    assert topological_order(6, edges[::-1] * 2, "abcdef") == [3, 4, 5, 1, 2, 0]


def test_the_fitted_copy_reports_and_the_original_stays_unfitted(data, model, mechanisms):
    fitted = fitted_copy(model, data[0], mechanisms, {})
    summary = fitted.summary.set_index("child")
    assert summary["form"].tolist() == [
        "network",
        "ordered linear",
        "linear",
        "known linear",
        "known function",
    ]
    assert summary.loc["curved", "parents"] == ("x", "job")
    assert summary.loc["curved", "loglik_network"] > summary.loc["curved", "loglik_linear"]
    assert "line <- x: known linear mean, constant spread (777 rows)" in str(fitted)
    assert repr(model) == "<CausalModel: 6 edges, 2 known equations, not fitted>"
    assert "job -> curved" in str(model)
    with pytest.raises(GraphError, match="not fitted"):
        _ = model.summary


def test_a_fitted_copy_can_be_fitted_again(data, model, mechanisms):
    schema, values = data
    again = fit_graph(fitted_copy(model, schema, mechanisms, {}), schema, values[:50], seed=1).mechanisms
    assert (again[5].choice.form, again[5].choice.rows) == ("known function", 50)


def test_an_empty_graph(data):
    model = CausalModel([])
    assert fit_graph(model, *data, seed=0).mechanisms == {}
    assert fitted_copy(model, data[0], {}, {}).summary.shape == (0, 5)


def test_state_round_trip(data, model, mechanisms):
    schema, values = data
    restored = restore_mechanisms(through_a_file(mechanisms_state(mechanisms)), schema, model)
    assert restored.keys() == mechanisms.keys()
    for child, mechanism in mechanisms.items():
        parents = values[:, list(mechanism.parents)]
        for method in ("mean", "sd") if isinstance(mechanism, NumberMechanism) else ("probabilities",):
            np.testing.assert_array_equal(
                getattr(restored[child], method)(parents), getattr(mechanism, method)(parents)
            )
        change = values[:, child], parents, parents[::-1]
        np.testing.assert_array_equal(
            restored[child].counterfactual(*change), mechanism.counterfactual(*change)
        )

    graph = restore_graph(through_a_file(graph_state(model)), schema, model)
    assert graph_state(graph) == graph_state(model)
    pd.testing.assert_frame_equal(
        fitted_copy(graph, schema, restored, {}).summary, fitted_copy(model, schema, mechanisms, {}).summary
    )


def test_linear_equations_need_not_be_passed_again(data, model, mechanisms):
    restored = restore_mechanisms(through_a_file(mechanisms_state({4: mechanisms[4]})), data[0], None)
    assert np.diff(restored[4].mean(np.array([[0.0], [1.0]]))) == pytest.approx(2)
    graph = restore_graph(through_a_file(graph_state(model)), data[0], None)
    assert graph.edges == EDGES
    assert list(graph_state(graph)["equations"]) == ["line"]


@pytest.mark.parametrize(
    "given", [None, CausalModel(EDGES), CausalModel(EDGES, equations={"given": {"x": 1}})]
)
def test_functions_must_be_passed_again(data, mechanisms, given):
    with pytest.raises(GraphError, match=r"'given' is a Python function.*wf\.load\(path, model, graph="):
        restore_mechanisms(mechanisms_state(mechanisms), data[0], given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (CausalModel(EDGES[:-1]), "differ in the edge 'job' -> 'curved'"),
        (CausalModel(EDGES, equations={"line": {"x": 3.0}}), "'line' is not the saved one"),
        (CausalModel(EDGES, equations={"curved": len}), "'curved' is not the saved one"),
    ],
)
def test_a_graph_passed_again_must_be_the_saved_one(data, model, given, message):
    with pytest.raises(GraphError, match=message):
        restore_graph(graph_state(model), data[0], given)


def test_running_a_causal_model_imports_no_training_library():
    code = (
        "import sys, wayforward.causal.structure;"
        "print([name for name in ('torch', 'sklearn', 'scipy', 'networkx') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
