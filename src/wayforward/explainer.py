"""The way in from Python: fit once, then explain any rows."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wayforward import portfolio, storage
from wayforward.causal.model import CausalModel
from wayforward.errors import WayforwardError, quoted, seed_from, suggestion, warn
from wayforward.methods.custom import as_given
from wayforward.methods.registry import AUTO, fresh_method, settings_of
from wayforward.pipeline.alternatives import with_alternatives
from wayforward.pipeline.blockers import Lifter
from wayforward.pipeline.explain import solve
from wayforward.pipeline.fit import Fitted, fit
from wayforward.pipeline.recheck import recheck
from wayforward.pipeline.recording import join, record_chunk, wording_for
from wayforward.pipeline.request import PROOF_LIMIT, Request
from wayforward.render.provenance import describe
from wayforward.result import Result, record_of
from wayforward.rules.spec import Rules, checked_rules
from wayforward.simulation import Simulation, simulate
from wayforward.tables.frames import as_pandas, collected, like
from wayforward.tables.table import Table


class NotFittedError(WayforwardError, AttributeError):
    """Also an AttributeError, so that `hasattr(explainer, "method_")` is simply false before fitting."""


class Explainer:
    """Finds the cheapest realistic way from a model's no to its yes.

    Args:
        model: A fitted model, or a function from a table, of the kind given to `fit`, to one score a row.
        target: The class label that counts as a yes or a list of them, or `AtLeast`, `AtMost` or `Between`.
        rules: What may change, how far, and at what cost. What they leave open is guessed from the table.
        graph: (cause, effect) pairs, a `networkx.DiGraph`, a `CausalModel`, or None for no effects.
        method: A method's name, or a configured method, which fitting copies. "auto" takes "exact" where
            its engine can answer, and otherwise "ciar".
        random_state: The seed. With None, one is drawn at each fit.
        verbose: Whether fitting says what it understood and guessed, and shows a progress bar.
    """

    def __init__(
        self,
        model: Any,
        *,
        target: Any,
        rules: Rules | None = None,
        graph: Any = None,
        method: Any = "auto",
        random_state: int | None = 0,
        verbose: bool = True,
    ) -> None:
        self.model = model
        self.target = target
        self.rules = rules
        self.graph = graph
        self.method = method
        self.random_state = random_state
        self.verbose = verbose
        self._fit: Fitted | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. With `deep`, a configured method's too, as `method__hidden`."""
        params = {name: getattr(self, name) for name in signature(Explainer).parameters}
        if deep and not isinstance(self.method, type):
            params |= {f"method__{name}": value for name, value in settings_of(self.method).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change arguments, or the method's settings. The explainer must then be fitted again."""
        own = {name: value for name, value in params.items() if not name.startswith("method__")}
        known = list(self.get_params(deep=False))
        if len(own) < len(params):
            method = fresh_method(own.get("method", self.method))
            known += [f"method__{name}" for name in settings_of(method)]
        if unknown := [name for name in params if name not in known]:
            raise WayforwardError(
                f"There is no parameter {quoted(unknown[0])}. {suggestion(unknown[0], known)}"
            )
        if settings := {name.removeprefix("method__"): params[name] for name in params.keys() - own.keys()}:
            own["method"] = type(as_given(method))(**settings_of(method) | settings)
        vars(self).update(own)
        if own.keys() - {"verbose"}:
            self._fit = None  # Its plans would be those of the old model or the old rules.
        return self

    def __sklearn_clone__(self) -> Self:
        """Unfitted, around the same model. Left to itself, `clone` would unfit the model too."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from rows like those that the model was trained on. `y` is ignored: no labels are needed."""
        rules, method = checked_rules(self.rules) or Rules(), fresh_method(self.method)
        seed, graph = seed_from(self.random_state), _causal_model(self.graph)
        self._fit = fit(
            self.model,
            X,
            method,
            target=self.target,
            rules=rules,
            graph=graph,
            seed=seed,
            verbose=self.verbose,
            tries_exact=isinstance(self.method, str) and self.method == AUTO,
        )
        return self

    @property
    def _fitted(self) -> Fitted:
        if self._fit is None:
            raise NotFittedError("This explainer is not fitted. Call fit first.")
        return self._fit

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return np.array(self._fitted.world.schema.column_names, dtype=object)

    @property
    def causal_model_(self) -> CausalModel | None:
        """The graph with what was fitted for each child, or None without a graph."""
        return copy.copy(self._fitted.causal_model)  # So that `add_edge` leaves this fit as it is.

    @property
    def method_(self) -> Any:
        """The fitted copy of the method."""
        return as_given(self._fitted.method)

    def explain(
        self,
        X: Any,
        *,
        effort: str = "balanced",
        n_plans: int = 1,
        rules: Rules | None = None,
        margin: float = 0.0,
        proof_limit: int = PROOF_LIMIT,
        rivals: Any = None,
        reasons: int = 0,
        reference: Any = None,
    ) -> Result:
        """A verified plan, or the reason why there is none, for each row.

        Args:
            X: Rows with the training table's columns, in any order. Other columns come back untouched.
                A pandas, Polars or Arrow table, a NumPy array, a list of dicts, or one dict or Series.
            effort: "fast" for one greedy pass, "balanced" to search on for cheaper plans, or "thorough"
                for nearly the cheapest that there are.
            n_plans: The most plans to give each row. They differ in their features or in a category.
            rules: Limits for these rows alone. They can tighten the fitted rules and change costs.
            margin: How far past the target's cutoff a plan must take the score.
            proof_limit: With "thorough", a row that is left without a plan has all of its plans tried,
                if it has no more than this many.
            rivals: A list of other models that take the same columns, such as past versions or those from
                `retrained`. Half of them choose plans at the rules' `confidence`, and half state the chance.
            reasons: The most reasons to give for each refusal: failed policies, and then the factors on
                which the row falls furthest short.
            reference: A table of the people that it falls short of. By default, they stand for the training
                rows at or just past the cutoff.
        """
        fitted, given = self._fitted, collected(X)
        frame = as_pandas(given, fitted.world.schema.column_names)
        request = Request(
            effort=effort, n_plans=n_plans, margin=margin, proof_limit=proof_limit, reasons=reasons
        )
        if n_plans > 1 and fitted.method.is_baseline:
            raise WayforwardError(f"The method {quoted(fitted.method.name)} makes one plan a row.")
        world = fitted.world_under(checked_rules(rules))
        request = replace(
            request,
            rivals=fitted.rivals(rivals),
            reference=fitted.reference(reference, is_needed=reasons > 0),
        )
        lifter = None if effort == "fast" or fitted.method.is_baseline else Lifter(fitted, rules, request)
        wording, origin = (
            wording_for(fitted, world, request),
            partial(describe, fitted, world.limits, request),
        )
        size = request.rows_a_chunk(world.n_features)
        chunks = []
        for start in range(0, max(len(frame), 1), size):
            table = Table(world.schema, frame.iloc[start : start + size] if len(frame) > size else frame)
            outcome = solve(fitted.method, world, fitted.target_model, table, request, fitted.seed)
            if n_plans > 1:
                outcome = with_alternatives(fitted.method, outcome, request, fitted.seed)
            blocked = {} if lifter is None else lifter.notes(outcome)
            chunks.append(record_chunk(outcome, request, start, wording, origin, blocked))
        return Result(join(chunks, given, world.schema))

    def blockers(self, X: Any, *, rules: Rules | None = None, margin: float = 0.0, rivals: Any = None) -> Any:
        """For each limit but `immutable`: how many of the rows with no plan would get one if it were lifted.

        Nothing is fitted again. The arguments are as for `explain`. Returns a table, with the most first:
        `rule` is the key, `feature` its column, action or expression, and `freed` the count.
        """
        given = collected(X)
        return like(given, portfolio.blockers(self._fitted, given, checked_rules(rules), margin, rivals))

    def levers(
        self,
        X: Any,
        k: int = 3,
        *,
        max_cost: float | None = None,
        rules: Rules | None = None,
        margin: float = 0.0,
        rivals: Any = None,
    ) -> Any:
        """The `k` shared changes that between them free the most refused rows, at the least cost.

        Each is verified for each row that it covers, and with `max_cost`, costs that row no more. The other
        arguments are as for `explain`. Returns a table, with the most first: `lever` and `change` as
        `simulate` takes them, the rows `covered`, each counted once, their mean `cost`, and `text`.
        """
        given = collected(X)
        table = portfolio.levers(self._fitted, given, k, max_cost, checked_rules(rules), margin, rivals)
        return like(given, table)

    def recheck(self, result: Result, new_model: Any) -> Any:
        """Which plans another model accepts, under this explainer's target.

        Returns a table with one row for each plan, alternatives included: `row`, `plan`, `holds` and `score`.
        """
        fitted = self._fitted
        if not isinstance(result, Result):
            raise WayforwardError(f"recheck takes a result of explain, not a {type(result).__name__}.")
        record = record_of(result)
        if (made_to := record.provenance.goal) != (goal := fitted.target_model.decoder.goal):
            warn(f"These plans were made to {made_to}, but hold here only if they {goal}.")
        table = Table(fitted.world.schema, as_pandas(record.found.ends, fitted.world.schema.column_names))
        return result._in_kind(recheck(record.found.steps, table, fitted.world, new_model, fitted.target))

    def simulate(
        self, X: Any, changes: Mapping[Any, Any] | str, *, by: Any = None, rules: Rules | None = None
    ) -> Simulation:
        """What would happen if these columns were set to these values, in the order given.

        A value may also be one for each row, as in a Series; a share such as "-20%"; or an expression such
        as "debt - 0.1 * income". A key may be a named action, with its amount, or True if it has none.
        A change that breaks a rule is made all the same, and the rule is named. `X` and `rules` are as
        for `explain`. `by` splits the simulation's `totals` into groups: it is a column's name, a list of
        names, or one label for each row.
        """
        fitted = self._fitted
        world = fitted.world_under(checked_rules(rules))
        return simulate(world, fitted.target_model, wording_for(fitted, world), collected(X), changes, by)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything but the model to one file, which `load` opens."""
        storage.write(self._fitted, path)

    def __repr__(self) -> str:
        state = "not fitted" if self._fit is None else f"fitted; plans {self._fit.target_model.decoder.goal}"
        return f"<Explainer for a {type(self.model).__name__}, {state}>"


def load(path: str | os.PathLike[str], model: Any, *, graph: Any = None) -> Explainer:
    """Open a saved explainer. `graph` is needed only to pass again equations that are Python functions."""
    fitted = storage.read(path, model, _causal_model(graph))
    explainer = Explainer(
        model,
        target=fitted.target,
        rules=fitted.rules,
        graph=copy.copy(fitted.causal_model),
        method=fresh_method(fitted.method),
        random_state=fitted.seed,
    )
    explainer._fit = fitted
    return explainer


def fitted_of(explainer: Explainer) -> Fitted:
    """How the command line, the service and Spark read what was fitted. It is not public."""
    return explainer._fitted


def _causal_model(graph: Any) -> CausalModel | None:
    return graph if graph is None or isinstance(graph, CausalModel) else CausalModel(graph)
