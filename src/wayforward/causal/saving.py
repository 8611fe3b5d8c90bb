"""A graph and its mechanisms as JSON values and arrays, and back."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from wayforward.causal.curves import (
    Constant,
    Encoder,
    FittedMean,
    FittedProbabilities,
    FittedSpread,
    Predictor,
)
from wayforward.causal.ensemble import Basis, Ensemble
from wayforward.causal.equations import Equation, FunctionCurve, LinearMean, PartlyStatedMean
from wayforward.causal.mechanisms import (
    Choice,
    LevelMechanism,
    Mechanism,
    NumberMechanism,
    TwoPartMean,
    TwoPartMechanism,
)
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import equations_by_child, findings_of, resolve_edges, statements
from wayforward.errors import GraphError, quoted
from wayforward.networks.dense import Dense
from wayforward.tables.schema import Schema

_TYPES: dict[str, type] = {
    "number": NumberMechanism,
    "level": LevelMechanism,
    "two_part": TwoPartMechanism,
    "two_part_mean": TwoPartMean,
    "constant": Constant,
    "linear_equation": LinearMean,
    "partly_stated": PartlyStatedMean,
    "mean": FittedMean,
    "probabilities": FittedProbabilities,
    "spread": FittedSpread,
    "ensemble": Ensemble,
    "basis": Basis,
    "encoder": Encoder,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def mechanisms_state(mechanisms: Mapping[int, Mechanism]) -> dict[str, Any]:
    """A Python function leaves only a note that it is needed."""
    return {"mechanisms": _state(list(mechanisms.values()))}


def _state(part: Any) -> Any:
    if isinstance(part, list | tuple):
        return [_state(one) for one in part]
    if isinstance(part, FunctionCurve):
        return {"type": "function"}
    if isinstance(part, Choice):
        # Pairs keep the order in which candidates were tried, even in a file that sorts its keys.
        return asdict(part) | {"log_likelihoods": [list(pair) for pair in part.log_likelihoods.items()]}
    if isinstance(part, Predictor):
        return [{"encoder": _state(encoder), "dense": dense.state()} for encoder, dense in part.terms]
    if type(part) in _NAMES:
        return {"type": _NAMES[type(part)]} | {
            one.name: _state(getattr(part, one.name)) for one in fields(part)
        }
    return part


def restore_mechanisms(
    state: Mapping[str, Any], schema: Schema, given: CausalModel | None
) -> dict[int, Mechanism]:
    """The saved mechanisms, with their Python functions taken from `given`."""
    equations = {} if given is None else equations_by_child(given, schema)
    return {
        saved["child"]: _mechanism(saved, schema, equations.get(saved["child"]))
        for saved in state["mechanisms"]
    }


def _mechanism(saved: Mapping[str, Any], schema: Schema, equation: Equation | None) -> Mechanism:
    child, parents = saved["child"], tuple(saved["parents"])

    def restored(key: str, state: Any) -> Any:
        if key == "choice":
            return Choice(**{**state, "log_likelihoods": dict(state["log_likelihoods"])})
        if key == "predictor":
            terms = ((term["encoder"] | {"type": "encoder"}, term["dense"]) for term in state)
            return Predictor(tuple((restored("", encoder), Dense(**dense)) for encoder, dense in terms))
        if key == "backwards":
            return tuple(restored("", one) for one in state)
        if not isinstance(state, Mapping):
            return (
                tuple(state)
                if isinstance(state, list) and key not in ("seen", "terms", "by_level")
                else state
            )
        if state["type"] != "function":
            return _TYPES[state["type"]](
                **{key: restored(key, part) for key, part in state.items() if key != "type"}
            )
        if not callable(equation):
            raise GraphError(
                f"The equation for {quoted(schema.features[child].name)} is a Python function, which a saved "
                "file cannot hold. Pass it again: "
                "wf.load(path, model, graph=wf.CausalModel(edges, equations=...))."
            )
        return FunctionCurve(equation, schema, child, parents)

    mechanism: Mechanism = restored("", saved if "type" in saved else _from_format_1(saved, schema))
    return mechanism


def _from_format_1(saved: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """It has no quantiles, so an unknown parent stands at its mean, or at each of its levels in turn."""
    causes = [schema.features[parent] for parent in saved["parents"]]
    levels = [[code for code in range(len(one.levels)) if code not in one.unseen] for one in causes]
    count = max(1, *map(len, levels))
    columns = [
        np.resize(own or [round(one.mean) if one.whole else one.mean], count)
        for one, own in zip(causes, levels, strict=True)
    ]
    kind = "number" if "mean" in saved else "level"
    return {**saved, "type": kind, "stand_ins": np.column_stack(columns).astype(np.float64)}


def graph_state(model: CausalModel) -> dict[str, Any]:
    """The edges and linear equations as JSON values, including those of children without a mechanism."""
    return {
        "edges": [[*edge, stated.attributes()] for edge, stated in model._edges.items()],
        "findings": None
        if (findings := findings_of(model)) is None
        else findings.model_dump(exclude_defaults=True),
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
    saved_equations = equations_by_child(saved, schema)
    needs_function = {schema.positions[child] for child in state["equations"].keys() - linear.keys()}
    for child, equation in equations_by_child(given, schema).items():
        name = schema.features[child].name
        if callable(equation) and child in needs_function:
            saved._equations[name] = equation
        elif equation != saved_equations.get(child):
            raise GraphError(f"The equation for {quoted(name)} is not the saved one. Fit again to change it.")
    return saved


def _refuse_other_edges(saved: CausalModel, given: CausalModel, schema: Schema) -> None:
    resolve_edges(given, schema)
    if differing := [
        edge for edge, _ in statements(saved, schema).items() ^ statements(given, schema).items()
    ]:
        edge = " -> ".join(quoted(schema.features[end].name) for end in min(differing))
        raise GraphError(f"This graph and the saved one differ in the edge {edge}. Fit again to change it.")
