"""From a model, a table and rules to everything that explaining needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wayforward.causal.findings import Findings
from wayforward.causal.model import CausalModel
from wayforward.causal.modes import with_modes
from wayforward.causal.order import topological_order
from wayforward.causal.sentences import what_was_found
from wayforward.causal.structure import FittedGraph, fit_graph, fitted_copy, resolve_edges
from wayforward.errors import (
    GraphError,
    ModelError,
    RuleError,
    WayforwardError,
    joined,
    listing,
    quoted,
    warn,
)
from wayforward.methods.exact import Exact
from wayforward.methods.protocol import Method, Task
from wayforward.models.adapters.choice import adapt
from wayforward.models.adapters.columns import ColumnError
from wayforward.models.calibration import calibrate, give_scorer
from wayforward.models.decoder import Scores
from wayforward.models.failures import CannotScoreError
from wayforward.models.fingerprint import Fingerprint, take_fingerprint
from wayforward.models.rivals import Rivals
from wayforward.models.structure.heads import UnreadableError
from wayforward.models.target_model import TargetModel
from wayforward.progress import progress_bar, say
from wayforward.reasons.reference import Summaries
from wayforward.reasons.shortfalls import checked_reference
from wayforward.rules.defaults import (
    describe,
    guess_changes,
    in_force,
    read_columns,
    with_bare_plans,
    with_rare_levels,
)
from wayforward.rules.kinds import bind, tighten
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules
from wayforward.rules.trials import check_actions
from wayforward.tables.frames import as_pandas, container_of
from wayforward.tables.schema import Container, Schema
from wayforward.tables.table import Table
from wayforward.world.questions import under_policy
from wayforward.world.world import World

# Ranges, scales and levels come from every row; the rest of fitting gains nothing from more than this.
_MOST_ROWS = 40_000


@dataclass(frozen=True)
class Fitted:
    rules: Rules
    """As stated."""
    guessed: Rules
    target: Any
    seed: int
    world: World
    target_model: TargetModel
    method: Method
    causal_model: CausalModel | None
    fingerprint: Fingerprint
    summaries: Summaries | None
    """The default reference for reasons. Format 1 has none."""
    loaded_with: Fingerprint | None = None
    """The fingerprint of the model that a saved file was opened with, if that is another one."""
    has_ensemble: bool = True
    """Not if it was first saved in format 1."""

    def rivals(self, given: Any) -> Rivals:
        return Rivals.of(given, self.world.schema, self.target_model, self.world.movable)

    def reference(self, given: Any, *, is_needed: bool) -> Summaries | pd.DataFrame | None:
        if given is not None and not is_needed:
            raise WayforwardError(
                "A reference is for reasons to be measured against. Ask for some, as with reasons=4."
            )
        if given is not None:
            return checked_reference(given, self.world.schema, self.target_model)
        if is_needed and self.summaries is None:
            raise WayforwardError(
                "This explainer was saved by version 0.1.0, which kept nothing to measure reasons against. "
                "Give a reference, or refit the explainer."
            )
        return self.summaries

    def world_under(self, rules: Rules | None) -> World:
        """With the rules of one request on top of the fitted ones."""
        if rules is None:
            return self.world
        if "confidence" in rules.model_fields_set and rules.confidence and not self.has_ensemble:
            raise RuleError(
                "This explainer was saved by version 0.1.0, which kept nothing for confidence to rest on. "
                "To ask for it, refit the explainer."
            )
        return World(
            self.world.limits,
            self.world.mechanisms,
            tightened=tighten(self.world.limits, rules),
        )


def fit(
    model: Any,
    data: Any,
    method: Method,
    *,
    target: Any,
    rules: Rules,
    graph: CausalModel | None,
    seed: int,
    verbose: bool,
    tries_exact: bool = False,
) -> Fitted:
    """Every mistake in the set-up is raised before training. With `tries_exact`, `method` is the fallback."""
    if method.joint and graph is not None:
        raise GraphError(
            f"The method {quoted(method.name)} learns its own relations and takes no graph. "
            "Leave the graph out, or use the method 'ciar'."
        )
    frame = as_pandas(data)
    guessed, limits = _bound_rules(frame, container_of(data), rules, graph, bare=method.makes_bare_plans)
    schema = limits.schema
    method.check_can_use(limits, target)
    try:
        target_model = TargetModel(adapt(model, schema), target)
        target_model.check_cutoffs(schema)
        table, scores = _scored_sample(frame, limits, target_model, seed)
    except (ColumnError, CannotScoreError) as error:
        if not rules.context:
            raise
        raise ModelError(
            f"The rule context hides {listing(rules.context)} from the model. {error}"
        ) from error
    if verbose:
        for line in filter(None, (_understood(scores, target_model), describe(schema, guessed))):
            say(line)
    fingerprint = take_fingerprint(target_model, schema)
    with progress_bar("Fitting", shown=verbose) as progress:
        fitted = _fitted_graph(method, graph, table, limits, rules, seed)
        world = World(limits, {at: with_modes(one, table.values) for at, one in fitted.mechanisms.items()})
        if limits.actions:  # On every row, since an action may be for a few that a sample lacks.
            check_actions(limits, Table(schema, frame).values, frame.index, world.moved_before)
        causal_model = (
            None if graph is None else _reported(graph, fitted, table, world, seed, verbose=verbose)
        )
        task = Task(world, target_model, table, scores, seed, progress)
        exact = _exact_if_it_answers(task, method, verbose=verbose) if tries_exact else None
        if exact is None:
            _train(method, task)
        method = exact or method
    if not method.is_baseline:
        give_scorer(target_model, schema, world.movable)
    summaries = Summaries.of(table, scores)
    return Fitted(
        rules, guessed, target, seed, world, target_model, method, causal_model, fingerprint, summaries
    )


def _train(method: Method, task: Task) -> None:
    try:
        method.fit(task)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise WayforwardError(
            f"The method {quoted(method.name)} trains with PyTorch, which is not installed. "
            "Install torch, or use the method 'search', which trains nothing."
        ) from error


def _exact_if_it_answers(task: Task, otherwise: Method, *, verbose: bool) -> Method | None:
    exact = Exact()
    try:
        exact.fit_to_answer(task)
    except UnreadableError as error:
        if verbose:
            say(f"Using the method {quoted(otherwise.name)}. The exact engine cannot answer, since {error}.")
        return None
    if verbose:
        say(
            "Using the method 'exact': the model was read, so plans can be proved cheapest, with no training."
        )
    return exact


def _bound_rules(
    frame: pd.DataFrame, container: Container, rules: Rules, graph: CausalModel | None, *, bare: bool
) -> tuple[Rules, Limits]:
    """What was guessed, and all the rules in force."""
    edges = [] if graph is None else [(str(cause), str(effect)) for cause, effect in graph.edges]
    equations = {} if graph is None else graph._equations
    numbers = {name for edge in edges if edge[1] in equations for name in edge}
    schema, guessed = read_columns(frame, rules, container, numbers=numbers)
    guessed = guess_changes(frame, schema, rules, guessed, edges)
    guessed = with_bare_plans(guessed) if bare else guessed
    schema = with_rare_levels(schema, frame, in_force(rules, guessed), _in_functions(graph, schema))
    limits = bind(in_force(rules, guessed), schema)
    if graph is not None:
        _check_graph(resolve_edges(graph, schema), limits)
    return guessed, limits


def _scored_sample(
    frame: pd.DataFrame, limits: Limits, target_model: TargetModel, seed: int
) -> tuple[Table, Scores]:
    if len(frame) > _MOST_ROWS:
        frame = frame.take(np.sort(np.random.default_rng(seed).choice(len(frame), _MOST_ROWS, replace=False)))
    table = Table(limits.schema, frame)
    for formula in limits.formulas.values():
        formula.check_against(table.values, frame.index)
    if unusable := target_model.without_cutoff(table):
        if len(unusable) == len(table):
            raise ModelError(f"No training row has a cutoff that can be used. {unusable[0]}")
        frame = frame.take(np.delete(np.arange(len(frame)), list(unusable)))
        table = Table(limits.schema, frame)
    scores = under_policy(
        limits, calibrate(target_model, table.unchanged, len(table)), table.values, table.values
    )
    if np.isnan(scores.score).any():
        answered = np.flatnonzero(~np.isnan(scores.score))
        table, scores = Table(limits.schema, frame.take(answered)), scores.take(answered)
    if scores.accepted.all():
        raise ModelError(
            f"The model accepts every training row, so there is nothing to learn from. Plans would "
            f"{target_model.decoder.goal}: check the target, and fit on rows that include rejected ones."
        )
    return table, scores


def _understood(scores: Scores, target_model: TargetModel) -> str:
    rejected = 1 - scores.accepted.mean()
    share = f"{rejected:.0%}" if 0.01 <= rejected <= 0.99 or rejected == 1 else f"{rejected:.2%}"
    return f"{share} of these rows are rejected; plans {target_model.decoder.goal}."


def _in_functions(graph: CausalModel | None, schema: Schema) -> set[int]:
    """The features that an equation which is a Python function takes or gives."""
    if graph is None:
        return set()
    children = {schema.positions.get(child) for child, known in graph._equations.items() if callable(known)}
    return {end for edge in resolve_edges(graph, schema) if edge[1] in children for end in edge}


def _check_graph(edges: list[tuple[int, int]], limits: Limits) -> None:
    """A derived feature follows its formula alone, and its inputs count as its causes."""
    names = [feature.name for feature in limits.schema.features]
    inputs = [(parent, child) for child, parents in limits.inputs.items() for parent in parents]
    causal = [edge for edge in edges if edge[1] not in limits.formulas]
    topological_order(len(names), causal + inputs, names)
    if ignored := [
        f"{names[cause]} -> {names[effect]}"
        for cause, effect in edges
        if (cause, effect) not in causal + inputs
    ]:
        warn(f"A derived column follows only its formula, so these edges have no effect: {listing(ignored)}.")


def _fitted_graph(
    method: Method, graph: CausalModel | None, table: Table, limits: Limits, rules: Rules, seed: int
) -> FittedGraph:
    schema, immutable = table.schema, np.flatnonzero(~limits.mutable).tolist()
    edges, fitted = method.learn_graph(table, limits, seed) or graph, FittedGraph({}, (), {}, {})
    if edges is not None:
        fitted = fit_graph(edges, schema, table.values, seed=seed, skip=immutable, derived=limits.inputs)
    children = {*fitted.mechanisms, *limits.formulas, *np.flatnonzero(limits.written).tolist()}
    if orphans := [name for name in rules.indirect if schema.positions[name] not in children]:
        lack = "are related to no other" if method.joint else "have no causes in the graph"
        warn(f"These columns are indirect but {lack}, so they never change: {listing(orphans)}.")
    return fitted


def _reported(
    graph: CausalModel, fitted: FittedGraph, table: Table, world: World, seed: int, *, verbose: bool
) -> CausalModel:
    """The graph with its effects and its checks. What plans will have to do without is a warning."""
    from wayforward.causal.checks import check_graph  # It loads SciPy.

    schema, limits, movable = world.schema, world.limits, world.movable
    names = [feature.name for feature in schema.features]
    for child, tangled in fitted.tangled.items():
        if set(tangled) & set(movable):
            warn(
                f"As causes of {quoted(names[child])}, the columns {listing(names[at] for at in tangled)} "
                "all but repeat each other. The data cannot say which of them moves it, so no plan counts on "
                "them. Remove an edge or give it a coefficient or, if one column follows from another, say "
                "so under derived."
            )
    if few := {f"{one.cause} -> {one.effect}": 0 for one in fitted.effects if one.source == "too few rows"}:
        warn(
            f"Too few training rows have both ends of these edges, so no plan counts on them: {listing(few)}."
        )
    checks = check_graph(schema, table.values, resolve_edges(graph, schema), derived=limits.inputs, seed=seed)
    findings = Findings(effects=fitted.effects, checks=checks)
    if verbose:
        movers = {names[at] for at in movable}
        for line in what_was_found(findings, movable=movers, names=limits.names, units=limits.units):
            say(line)
        if fitted.strays:
            counts = (f"{count:,} for {limits.name(child)}" for child, count in fitted.strays.items())
            say(f"Rows with a stray value were left out in fitting the effects: {joined(counts)}.")
    return fitted_copy(graph, schema, fitted.mechanisms, limits.names, findings)
