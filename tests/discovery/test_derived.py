"""A derived column's parents are its formula's inputs, so that `fit` takes the draft as it is."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.methods.relations import dag_gnn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::wayforward.WayforwardWarning")

ALGORITHMS = ["boss", "pc", "lingam"]
RULES = wf.Rules(immutable=["height"], derived={"bmi": "weight / height ** 2", "obese": "bmi >= 30"})


def patients():
    """Pressure follows the body mass index, and the table lists effects before their causes."""
    height, weight, pressure = np.random.default_rng(0).uniform(-1, 1, (3, 800))
    height, weight = 1.7 + 0.2 * height, 80 + 10 * height + 25 * weight
    bmi = weight / height**2
    columns = {"obese": bmi >= 30, "bmi": bmi, "weight": weight, "height": height}
    return pd.DataFrame({"pressure": 70 + 2 * bmi + 5 * pressure, **columns})


def assert_obeys_formulas(graph):
    assert set(graph.pred["bmi"]) == {"height", "weight"} and set(graph.pred["obese"]) == {"bmi"}
    assert graph.edges["weight", "bmi"] == {"stability": 1.0, "settled": True}
    assert nx.is_directed_acyclic_graph(graph)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_derived_column_has_its_inputs_as_parents_and_may_be_a_cause(algorithm):
    graph = wf.discover_graph(patients(), rules=RULES, algorithm=algorithm)
    assert_obeys_formulas(graph)
    assert graph.has_edge("bmi", "pressure")


def test_formulas_overrule_dag_gnn(monkeypatch):
    monkeypatch.setattr(dag_gnn, "learn_adjacency", lambda inputs, seed: np.triu(np.ones((5, 5)), 1))
    assert_obeys_formulas(wf.discover_graph(patients(), rules=RULES, algorithm="dag-gnn"))


def test_fit_takes_the_draft_under_the_same_rules():
    table = patients()
    graph = wf.discover_graph(table, rules=RULES)
    explainer = wf.Explainer(
        lambda rows: rows["pressure"], target=wf.AtMost(120), rules=RULES, graph=graph, method="search"
    )
    assert set(explainer.fit(table).causal_model_.edges) == set(graph.edges)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("cause", ["wage", "income"])
def test_an_exact_total_and_its_parts_do_not_hide_each_other(algorithm, cause):
    wage, rent, noise = np.random.default_rng(0).uniform(-1, 1, (3, 800))
    table = pd.DataFrame({"income": wage + rent, "wage": wage, "rent": rent})
    table["spend"] = table[cause] + noise
    graph = wf.discover_graph(
        table,
        rules=wf.Rules(derived={"income": "wage + rent"}),
        tiers=[["income", "wage", "rent"], ["spend"]],
        algorithm=algorithm,
    )
    assert set(graph.edges) == {("wage", "income"), ("rent", "income"), (cause, "spend")}


def test_a_column_that_a_formula_repeats_needs_no_warning():
    table = patients()[["weight"]].assign(grams=lambda rows: 1000 * rows["weight"])
    graph = wf.discover_graph(table, rules=wf.Rules(derived={"grams": "1000 * weight"}))
    assert list(graph.edges) == [("weight", "grams")]


def test_a_formula_may_read_its_own_original_value():
    payment, noise = np.random.default_rng(0).uniform(0, 1, (2, 300))
    table = pd.DataFrame({"balance": 3 * noise - payment, "payment": payment})
    rules = wf.Rules(derived={"balance": "old.balance - (payment - old.payment)"})
    assert list(wf.discover_graph(table, rules=rules).edges) == [("payment", "balance")]


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("pressure", "bmi")]}, "is required, but it contradicts the formula"),
        ({"required": [("bmi", "weight")]}, "is required, but it contradicts the formula"),
        ({"required": [("obese", "weight")]}, "form a cycle through the formula for"),
        ({"forbidden": [("weight", "bmi")]}, "formula, but it is also forbidden"),
        ({"tiers": [["bmi"], ["weight"]]}, "formula, but it leads from a later tier"),
    ],
)
def test_knowledge_that_contradicts_a_formula_is_explained(knowledge, message):
    with pytest.raises(wf.GraphError, match=message):
        wf.discover_graph(patients(), rules=RULES, **knowledge)
