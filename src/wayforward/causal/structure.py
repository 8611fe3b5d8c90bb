"""Joins a `CausalModel` to a table: checks it, fits it, and saves and restores the result."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from wayforward.arrays import Floats
from wayforward.causal.curves import (
    Constant,
    Encoder,
    FittedMean,
    FittedProbabilities,
    FittedSpread,
    Predictor,
)
from wayforward.causal.equations import Equation, FunctionCurve, LinearEquation, LinearMean, linear_mean
from wayforward.causal.findings import Findings
from wayforward.causal.mechanisms import Choice, Curve, LevelMechanism, Mechanism, NumberMechanism
from wayforward.causal.model import CausalModel, ChildReport, Report
from wayforward.causal.order import topological_order
from wayforward.errors import GraphError, quoted
from wayforward.networks.dense import Dense
from wayforward.tables.schema import Kind, Schema

_CURVES: dict[str, Callable[..., Curve]] = {
    "constant": Constant,
    "linear_equation": LinearMean,
    "mean": FittedMean,
    "probabilities": FittedProbabilities,
    "spread": FittedSpread,
}


def resolve_edges(model: CausalModel, schema: Schema) -> list[tuple[int, int]]:
    """The sorted (cause, effect) positions, after every check that needs no rows."""
    edges = sorted({_resolve_edge(cause, effect, schema) for cause, effect in model.edges})
    # Dummy columns merge into one feature, which can close a cycle that the names did not have.
    topological_order(len(schema.features), edges, [feature.name for feature in schema.features])
    parents = _parents_by_child(edges)
    for child, equation in _equations_by_child(model, schema).items():
        if child not in parents:
            raise GraphError(
                f"There is an equation for {quoted(schema.features[child].name)}, which has no parents "
                "in the graph. Add an edge into it, or remove the equation."
            )
        if isinstance(equation, LinearEquation):
            linear_mean(equation, schema, child, parents[child])
    return edges


def fit_mechanisms(
    model: CausalModel, schema: Schema, values: Floats, *, seed: int, skip: Collection[int] = ()
) -> dict[int, Mechanism]:
    """A mechanism for each child that is not in `skip`, from the encoded training table."""
    # Imported here so that loading a saved file does not load SciPy.
    from threadpoolctl import threadpool_limits

    from wayforward.causal.fitting import draw_sample, fit_mechanism

    families = _parents_by_child(resolve_edges(model, schema))
    equations = _equations_by_child(model, schema)
    samples = [
        draw_sample(
            schema, values, child, parents, equations.get(child), np.random.default_rng([seed, child])
        )
        for child, parents in families.items()
        if child not in skip
    ]
    # The matrices are too small to gain from threads, and one thread sums in the same order everywhere.
    with threadpool_limits(limits=1, user_api="blas"):
        return {sample.child: fit_mechanism(sample) for sample in samples}


def fitted_copy(
    model: CausalModel,
    schema: Schema,
    mechanisms: Mapping[int, Mechanism],
    labels: Mapping[str, str],
    findings: Findings | None = None,
) -> CausalModel:
    """The same graph and equations, able to report what was fitted. Its plot shows the features' `labels`."""
    names = [feature.name for feature in schema.features]
    features = {node: names[at] for node, at in schema.positions.items()}
    children = tuple(
        ChildReport(names[child], tuple(names[parent] for parent in mechanism.parents), mechanism.choice)
        for child, mechanism in sorted(mechanisms.items())
    )
    fitted = copy.copy(model)
    shown = {node: labels[name] for node, name in features.items() if name in labels}
    fitted._report = Report(children, findings, features, shown)
    return fitted


def findings_of(model: CausalModel | None) -> Findings | None:
    return None if model is None or model._report is None else model._report.findings


def mechanisms_state(mechanisms: Mapping[int, Mechanism]) -> dict[str, Any]:
    """JSON values and arrays. A Python function leaves only a note that it is needed."""
    return {"mechanisms": [mechanism_state(mechanism) for mechanism in mechanisms.values()]}


def restore_mechanisms(
    state: Mapping[str, Any], schema: Schema, given: CausalModel | None
) -> dict[int, Mechanism]:
    """The saved mechanisms, with their Python functions taken from `given`."""
    equations = {} if given is None else _equations_by_child(given, schema)
    return {
        saved["child"]: mechanism_from_state(saved, schema, equations.get(saved["child"]))
        for saved in state["mechanisms"]
    }


def graph_state(model: CausalModel) -> dict[str, Any]:
    """The edges and linear equations as JSON values, including those of children without a mechanism."""
    return {
        "edges": [[*edge, stated.attributes()] for edge, stated in model._edges.items()],
        "equations": {
            child: None if callable(known) else asdict(known) for child, known in model._equations.items()
        },
    }


def restore_graph(state: Mapping[str, Any], schema: Schema, given: CausalModel | None) -> CausalModel:
    """The saved graph, not yet fitted. `given` adds its functions, and must otherwise agree."""
    linear = {child: known for child, known in state["equations"].items() if known is not None}
    saved = CausalModel(state["edges"], equations=linear)
    if given is None:
        return saved
    _refuse_other_edges(saved, given, schema)
    saved_equations = _equations_by_child(saved, schema)
    needs_function = {schema.positions[child] for child in state["equations"].keys() - linear.keys()}
    for child, equation in _equations_by_child(given, schema).items():
        name = schema.features[child].name
        if callable(equation) and child in needs_function:
            saved._equations[name] = equation
        elif equation != saved_equations.get(child):
            raise GraphError(f"The equation for {quoted(name)} is not the saved one. Fit again to change it.")
    return saved


def _refuse_other_edges(saved: CausalModel, given: CausalModel, schema: Schema) -> None:
    differing = set(resolve_edges(saved, schema)) ^ set(resolve_edges(given, schema))
    if differing:
        edge = " -> ".join(quoted(schema.features[end].name) for end in min(differing))
        raise GraphError(f"This graph and the saved one differ in the edge {edge}. Fit again to change it.")


def _resolve_edge(cause: object, effect: object, schema: Schema) -> tuple[int, int]:
    ends = graph_node(cause, schema), graph_node(effect, schema)
    if ends[0] == ends[1]:
        raise GraphError(
            f"The edge {quoted(cause)} -> {quoted(effect)} joins {quoted(schema.features[ends[0]].name)} "
            "to itself: its dummy columns are one feature."
        )
    return ends


def graph_node(name: object, schema: Schema, subject: str = "The graph") -> int:
    position = schema.position(name, GraphError, f"{subject} names {{}}, which is not a column.")
    if schema.features[position].kind is Kind.OPAQUE:
        raise GraphError(
            f"{subject} names {quoted(name)}, which holds text, dates or identifiers. "
            "Only numbers, ordinals and categories can be causes or effects."
        )
    return position


def _parents_by_child(edges: list[tuple[int, int]]) -> dict[int, tuple[int, ...]]:
    children = sorted({effect for _, effect in edges})
    return {child: tuple(cause for cause, effect in edges if effect == child) for child in children}


def _equations_by_child(model: CausalModel, schema: Schema) -> dict[int, Equation]:
    equations: dict[int, Equation] = {}
    for name, equation in model._equations.items():
        child = graph_node(name, schema)
        if child in equations:
            raise GraphError(
                f"There are two equations for {quoted(schema.features[child].name)}: "
                "its dummy columns are one feature."
            )
        equations[child] = equation
    return equations


def mechanism_state(mechanism: Mechanism) -> dict[str, Any]:
    choice = asdict(mechanism.choice)
    # Pairs keep the order in which candidates were tried, even in a file that sorts its keys.
    choice["log_likelihoods"] = [list(pair) for pair in mechanism.choice.log_likelihoods.items()]
    state = {"child": mechanism.child, "parents": list(mechanism.parents), "choice": choice}
    if isinstance(mechanism, NumberMechanism):
        return state | {"mean": _curve_state(mechanism.mean), "sd": _curve_state(mechanism.sd)}
    assert isinstance(mechanism, LevelMechanism)
    return state | {"probabilities": _curve_state(mechanism.probabilities), "ordinal": mechanism.ordinal}


def mechanism_from_state(state: Mapping[str, Any], schema: Schema, equation: Equation | None) -> Mechanism:
    """`equation` is needed for a child whose equation is a Python function."""
    child, parents = state["child"], tuple(state["parents"])
    choice = Choice(**{**state["choice"], "log_likelihoods": dict(state["choice"]["log_likelihoods"])})

    def curve(key: str) -> Curve:
        if state[key]["type"] != "function":
            return _saved_curve(state[key])
        if not callable(equation):
            raise GraphError(
                f"The equation for {quoted(schema.features[child].name)} is a Python function, which a saved "
                "file cannot hold. Pass it again: "
                "wf.load(path, model, graph=wf.CausalModel(edges, equations=...))."
            )
        return FunctionCurve(equation, schema, child, parents)

    if "mean" in state:
        return NumberMechanism(child, parents, choice, curve("mean"), curve("sd"))
    return LevelMechanism(child, parents, choice, curve("probabilities"), state["ordinal"])


def _curve_state(curve: Curve) -> dict[str, Any]:
    if isinstance(curve, FunctionCurve):
        return {"type": "function"}
    state: dict[str, Any] = vars(curve) | {
        "type": next(name for name, kind in _CURVES.items() if type(curve) is kind)
    }
    if "predictor" in state:
        state["predictor"] = [
            {"encoder": vars(encoder) | {"widths": list(encoder.widths)}, "dense": dense.state()}
            for encoder, dense in state["predictor"].terms
        ]
    return state


def _saved_curve(state: Mapping[str, Any]) -> Curve:
    fields = dict(state)
    if "predictor" in fields:
        terms = (
            (term["encoder"] | {"widths": tuple(term["encoder"]["widths"])}, term["dense"])
            for term in fields["predictor"]
        )
        fields["predictor"] = Predictor(
            tuple((Encoder(**encoder), Dense(**dense)) for encoder, dense in terms)
        )
    return _CURVES[fields.pop("type")](**fields)
