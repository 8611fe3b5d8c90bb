"""Joins a `CausalModel` to a table: checks it and fits it."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Floats
from wayforward.causal.equations import Equation, LinearEquation, linear_mean
from wayforward.causal.findings import Effect, Findings, Source
from wayforward.causal.mechanisms import Mechanism
from wayforward.causal.model import CausalModel, ChildReport, Report
from wayforward.causal.order import reach, topological_order
from wayforward.causal.statements import Correction, Statement, correction
from wayforward.errors import GraphError, quoted
from wayforward.tables.schema import Kind, Schema


@dataclass(frozen=True)
class FittedGraph:
    mechanisms: dict[int, Mechanism]
    effects: tuple[Effect, ...]
    """Every edge has at least one."""
    tangled: dict[int, list[int]]
    """By child, parents that repeat each other, so that none of their effects is applied."""
    strays: dict[int, int]
    """By child, how many rows were left out for a stray value."""


def resolve_edges(model: CausalModel, schema: Schema) -> list[tuple[int, int]]:
    """The sorted (cause, effect) positions, after every check that needs no rows."""
    edges = sorted({_resolve_edge(cause, effect, schema) for cause, effect in model.edges})
    # Dummy columns merge into one feature, which can close a cycle that the names did not have.
    topological_order(len(schema.features), edges, [feature.name for feature in schema.features])
    parents = _parents_by_child(edges)
    for child, equation in equations_by_child(model, schema).items():
        if child not in parents:
            raise GraphError(
                f"There is an equation for {quoted(schema.features[child].name)}, which has no parents "
                "in the graph. Add an edge into it, or remove the equation."
            )
        if isinstance(equation, LinearEquation):
            linear_mean(equation, schema, child, parents[child])
    _corrections_by_child(model, schema)
    return edges


def fit_graph(
    model: CausalModel,
    schema: Schema,
    values: Floats,
    *,
    seed: int,
    skip: Collection[int] = (),
    derived: Mapping[int, Sequence[int]] | None = None,
) -> FittedGraph:
    """From the encoded training table. Children in `skip` or in `derived` are not fitted."""
    # Imported here so that loading a saved file does not load SciPy.
    from threadpoolctl import threadpool_limits

    from wayforward.causal.family import fit_family
    from wayforward.causal.sample import draw_sample

    edges, derived = resolve_edges(model, schema), derived or {}
    parents = {
        child: own for child, own in _parents_by_child(edges).items() if child not in {*skip, *derived}
    }
    equations, corrections = equations_by_child(model, schema), _corrections_by_child(model, schema)
    follows = reach(len(schema.features), {**parents, **derived})
    # The matrices are too small to gain from threads, and one thread sums in the same order everywhere.
    with threadpool_limits(limits=1, user_api="blas"):
        samples = [
            draw_sample(
                schema,
                values,
                child,
                own,
                equations.get(child),
                corrections.get(child, {}),
                np.random.default_rng([seed, child]),
            )
            for child, own in parents.items()
        ]
        families = {sample.child: fit_family(sample, follows) for sample in samples if sample.parents}
        mechanisms = {child: family.mechanism for child, family in families.items()}
        for (cause, child), stated in statements(model, schema).items():
            if (
                stated.settled is False
                and child in mechanisms
                and cause in (own := mechanisms[child]).parents
            ):
                causes, is_fixed = (*parents.get(cause, ()), child), cause in {*skip, *derived}
                back = None if is_fixed else _backwards(schema, values, cause, causes, seed)
                mechanisms[child] = replace(
                    own, guessed=(*own.guessed, cause), backwards=(*own.backwards, back)
                )
    found: dict[tuple[str, str], list[Effect]] = {}
    for effect in (effect for family in families.values() for effect in family.effects):
        found.setdefault((effect.cause, effect.effect), []).append(effect)

    def effects_of(edge: tuple[int, int]) -> list[Effect]:
        """An edge with nothing to show says why."""
        (cause, effect), child = (schema.features[end].name for end in edge), edge[1]
        source: Source = "derived" if child in derived else "immutable" if child in skip else "too few rows"
        if child in parents and child in equations:
            source = "equation"
        rows = int(np.isfinite(values[:, edge]).all(axis=1).sum()) * (source == "too few rows")
        blank = Effect(cause=cause, effect=effect, source=source, rows=rows, applied=source == "equation")
        return found.get((cause, effect), [blank])

    return FittedGraph(
        mechanisms,
        tuple(
            effect.model_copy(update={"settled": stated.settled is not False})
            for edge, stated in statements(model, schema).items()
            for effect in effects_of(edge)
        ),
        {child: family.tangled for child, family in families.items() if family.tangled},
        {sample.child: sample.n_strays for sample in samples if sample.n_strays},
    )


def _backwards(
    schema: Schema, values: Floats, child: int, parents: tuple[int, ...], seed: int
) -> Mechanism | None:
    """The mechanism that `child` would have if its last parent were one. None with too few rows for it."""
    from wayforward.causal.fitting import fit_mechanism
    from wayforward.causal.sample import draw_sample

    if not np.isfinite(values[:, [child, *parents]]).all(axis=1).any():
        return None
    sample = draw_sample(
        schema, values, child, parents, None, {}, np.random.default_rng([seed, child, *parents])
    )
    return fit_mechanism(sample) if parents[-1] in sample.parents and sample.spare_rows > 0 else None


def statements(model: CausalModel, schema: Schema) -> dict[tuple[int, int], Statement]:
    """By the edge's positions, in the order given. Of a one-hot group's edges, the first with a statement."""
    by_edge: dict[tuple[int, int], Statement] = {}
    for (cause, effect), stated in model._edges.items():
        if by_edge.get(edge := _resolve_edge(cause, effect, schema), Statement()) == Statement():
            by_edge[edge] = stated
    return by_edge


def _corrections_by_child(model: CausalModel, schema: Schema) -> dict[int, dict[int, Correction]]:
    corrections: dict[int, dict[int, Correction]] = {}
    equations = equations_by_child(model, schema)
    for (cause, effect), stated in model._edges.items():
        if stated.corrects:
            parent, child = _resolve_edge(cause, effect, schema)
            edge = f"The edge {quoted(cause)} -> {quoted(effect)} has a sign or a coefficient"
            if child in equations:
                raise GraphError(f"{edge}, and {quoted(effect)} has an equation too. Give one or the other.")
            if parent in (own := corrections.setdefault(child, {})):
                raise GraphError(
                    f"{edge}, and so has another dummy column of {quoted(schema.features[parent].name)}. "
                    "Only one can: for more, give the child a linear equation."
                )
            own[parent] = correction(str(cause), schema.features[parent], schema.features[child], stated)
    return corrections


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


def equations_by_child(model: CausalModel, schema: Schema) -> dict[int, Equation]:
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
